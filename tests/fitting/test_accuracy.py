"""The default recipe's accuracy on the simulation, for sources that the fit never saw."""

import numpy as np
import pytest
from in_memory import SETTINGS

import photzplug
from photzplug.demo import FIT_GRID, LIBRARIES, chi_square, simulate
from photzplug.metrics.figures import ks_distance, outlier_share, scaled_errors, sigma_nmad

N_ROWS = 1500
# Three simulations gave 0.035-0.037, 0.059-0.064, 0.078-0.081, 0.026-0.032 and 0.026-0.032.
# The bounds leave room for another machine's rounding, which acts like another seed.
BOUNDS = {"sigma_nmad": 0.041, "outliers": 0.08, "crps": 0.09, "ks_hpd": 0.06, "ks_pit": 0.06}


def template_fits(field):
    chi2 = {name: chi_square(field.flux, field.error, name) for name in LIBRARIES}
    return {name: photzplug.PDFs.from_ln_likelihood(FIT_GRID, -x / 2) for name, x in chi2.items()}


def figures(pdfs, z):
    assert pdfs.present.all()
    errors, scores = scaled_errors(pdfs.summarise()["z1_median"], z), pdfs.scores(z)
    return {
        "sigma_nmad": sigma_nmad(errors),
        "outliers": outlier_share(errors),
        "crps": scores["crps"].mean(),
        "ks_hpd": ks_distance(scores["level"]),
        "ks_pit": ks_distance(scores["pit"]),
    }


@pytest.fixture(scope="module")
def model():
    field = simulate(N_ROWS, seed=0)
    settings = {key: value for key, value in SETTINGS.items() if key != "fitting"}
    return photzplug.fit(settings, catalog=field.catalog, external=template_fits(field), workers=1)


@pytest.fixture(scope="module")
def fresh(model):
    """The figures of the hybrid, of the mixture without templates, and of each template fit."""
    field = simulate(N_ROWS, seed=10, first_id=10_001)
    catalog, templates = field.catalog | {"z_spec": np.full(N_ROWS, -99.0)}, template_fits(field)
    methods = {name: fits.density() for name, fits in templates.items()}
    methods["hybrid"] = model.predict(catalog, templates).pdfs
    methods["mixture"] = model.predict(catalog).pdfs
    return {name: figures(pdfs, field.z_true) for name, pdfs in methods.items()}


@pytest.mark.parametrize("figure", BOUNDS)
def test_the_hybrid_meets_a_bound_that_the_best_template_fails(fresh, figure):
    best_template = min(fresh[name][figure] for name in LIBRARIES)
    assert fresh["hybrid"][figure] < BOUNDS[figure] < best_template


@pytest.mark.parametrize("figure", ["sigma_nmad", "crps"])
def test_the_hybrid_is_no_worse_than_its_best_member(fresh, figure):
    assert fresh["hybrid"][figure] <= min(fresh[name][figure] for name in ("mixture", *LIBRARIES))


def test_it_is_no_worse_than_any_calibrated_member_on_held_out_spectra(model):
    members = model.metrics["member"].values()
    assert len(members) == 3
    hybrid = model.metrics["consensus"]["hybrid"]["all"]
    assert hybrid["crps"] <= min(member["all"]["crps"] for member in members)
