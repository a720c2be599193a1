"""A change of any tuned default must leave a saved model as it was."""

import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from in_memory import SETTINGS, TRAINING, template_fits

import photzplug
from photzplug.astro.band_names import VEGA_OFFSETS
from photzplug.catalog.rules import SDSS_SOFTENING, ReadingRules

FORMAT_1 = Path(__file__).parents[1] / "fixtures/model1-output1"
GPZ = {"plugin": "gpz", "n_basis": 3, "max_iter": 10, "missing": "marginalise"}
MIXTURE = {"n_steps": 40, "n_members": 1, "features": ["radio_flux"]}


def tuning_classes():
    modules = [module for name, module in sys.modules.copy().items() if name.startswith("photzp")]
    found = {x for m in modules for name, x in vars(m).items() if name.endswith("Tuning")}
    return {ReadingRules, *found}


def nudged(value):
    if isinstance(value, tuple):
        return tuple(map(nudged, value))
    return 0.9 * value if isinstance(value, float) else value


def removed(value):
    """Any use of the default then fails, even where these sources would not show its value."""


def retune(monkeypatch, change):
    for cls in tuning_classes():
        defaults = cls.__init__.__defaults__
        changed = [change(x) if isinstance(x, int | float | tuple) else x for x in defaults]
        monkeypatch.setattr(cls.__init__, "__defaults__", tuple(changed))
    for table in (VEGA_OFFSETS, SDSS_SOFTENING):
        for band, value in table.items():
            monkeypatch.setitem(table, band, 0.9 * value)


def in_other_systems(catalog):
    """With a band in Vega magnitudes, and one with limits in its value column."""
    flux = np.where(catalog["ch1_flux"] > 0, catalog["ch1_flux"], np.nan)
    errors = np.where(np.arange(len(flux)) % 5, catalog["g_magerr"], -1)
    return catalog | {"ch1_mag": 21.1 - 2.5 * np.log10(flux), "g_magerr": errors}


def fit(**changes):
    bands = SETTINGS["bands"] | {"ch1": {"mag": "ch1_mag", "err": 0.05, "system": "vega"}}
    bands["z"] = bands["z"] | {"system": "asinh"}
    return photzplug.fit(
        SETTINGS | {"bands": bands, "grid": {"step": 0.02}},
        catalog=in_other_systems(TRAINING.catalog),
        external={"stellar": template_fits(TRAINING)},
        estimators={"mixture": MIXTURE, "gpz": GPZ},
        workers=1,
        **changes,
    )


def predict(model):
    """Faint and far-off sources, on which the most numbers act."""
    with np.load(FORMAT_1 / "hard/catalog.npz") as f, np.load(FORMAT_1 / "hard/stellar.npz") as sed:
        stellar = photzplug.PDFs.from_ln_likelihood(photzplug.Grid(sed["z"]), sed["ln_likelihood"])
        catalog = dict(f) if model.spec.bands["ch1"].flux else in_other_systems(dict(f))
    return model.predict(catalog, {"stellar": stellar}).pdfs.values


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    fit().save(folder / "pool")
    fit(combiner="hierarchical").save(folder / "hierarchical")
    fit(combiner="bmc").save(folder / "bmc")
    old = {"old default": FORMAT_1 / "output", "old paper": FORMAT_1 / "hard/duncan2018.hdf5"}
    return old | {path.name: path for path in folder.iterdir()}


@pytest.mark.parametrize("change", [nudged, removed])
@pytest.mark.parametrize("name", ["old default", "old paper", "pool", "hierarchical", "bmc"])
def test_a_saved_model_ignores_todays_defaults(saved, name, change, monkeypatch):
    expected = predict(photzplug.load(saved[name]))
    retune(monkeypatch, change)
    np.testing.assert_array_equal(predict(photzplug.load(saved[name])), expected)


def test_a_new_fit_follows_them(saved, monkeypatch):
    retune(monkeypatch, nudged)
    assert np.abs(predict(fit()) - predict(photzplug.load(saved["pool"]))).max() > 0.1


def test_every_tuned_number_is_explained(saved):
    assert len(tuning_classes()) >= 11
    for cls in tuning_classes():
        assert [f.name for f in fields(cls) if f" {f.name}: " not in cls.__doc__] == []
