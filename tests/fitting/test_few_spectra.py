"""The default recipe with filters, on the simulation, when spectra are few or stop short."""

import numpy as np
import pytest
from in_memory import SETTINGS

import photzplug
from photzplug.demo import FIT_GRID, LIBRARIES, chi_square, simulate
from photzplug.testing import example_sources

TRAINING, NEW = simulate(600, seed=0), simulate(600, seed=10, first_id=10_001)
FILTERS = example_sources(10).filters
BANDS = {band: entry | {"filter": FILTERS[band]} for band, entry in SETTINGS["bands"].items()}


def poor_fits(field):
    """Overconfident, and from photometry whose zero points are off."""
    flux = field.flux * np.linspace(0.6, 1.6, len(BANDS))
    chi2 = {name: chi_square(flux, field.error, name) for name in LIBRARIES}
    return {name: photzplug.PDFs.from_ln_likelihood(FIT_GRID, -x / 2) for name, x in chi2.items()}


def fit(known):
    catalog = TRAINING.catalog | {"z_spec": np.where(known, TRAINING.z_true, -99.0)}
    settings = SETTINGS | {"bands": BANDS, "catalog": catalog, "external": poor_fits(TRAINING)}
    return photzplug.fit(settings, workers=1)


def consensus_and_sed(model):
    catalog = NEW.catalog | {"z_spec": np.full(len(NEW.z_true), -99.0)}
    kept = {"sed": model.final_chain.estimators["sed"]}
    consensus = model.predict(catalog, poor_fits(NEW)).pdfs
    model.final_chain.estimators = kept
    model.final_chain.consensuses[model.output].recalibration = None
    return consensus, model.predict(catalog).pdfs


def crps(pdfs):
    return pdfs.scores(NEW.z_true)["crps"].mean()


@pytest.mark.parametrize("n_spectra", [0, 10, 70])
def test_with_few_spectra_poor_files_do_not_spoil_the_sed_model(n_spectra):
    consensus, sed = consensus_and_sed(fit(np.arange(600) < n_spectra))
    assert crps(consensus) < 1.03 * crps(sed)


def test_sources_past_the_last_spectrum_are_found_as_the_sed_model_finds_them():
    consensus, sed = consensus_and_sed(fit(TRAINING.z_true < 1.2))
    far = NEW.z_true > 2
    found, by_sed = (pdfs.probability(1.5, 7)[far].mean() for pdfs in (consensus, sed))
    assert found > 0.9 * by_sed > 0.5
    assert crps(consensus) < 1.03 * crps(sed)
