"""A column that was learned from must come again, and in the same unit."""

import numpy as np
import pytest
from astropy.table import Table

import photzplug
from photzplug import InputError
from photzplug.demo import simulate


def field(seed):
    simulated, rng = simulate(500, seed), np.random.default_rng(seed)
    table = Table(simulated.catalog)
    table["size"] = rng.lognormal(0, 0.1, 500) / (1 + simulated.z_true)
    table["forced"] = rng.normal(1, 1, 500)
    return table


def fit(table):
    options = {"n_members": 1, "n_steps": 10, "features": ["size", "radio_flux", "forced"]}
    bands = {b: {"mag": f"{b}_mag", "err": f"{b}_magerr"} for b in "gri"}
    keys = {"z_spec": "z_spec", "bands": bands, "fitting": {"folds": 2}}
    return photzplug.fit(keys, catalog=table, estimators={"mixture": options})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    table, path = field(0), tmp_path_factory.mktemp("scales") / "model.hdf5"
    fit(table[table["z_spec"] > 0]).save(path)
    return photzplug.load(path)


@pytest.mark.parametrize(
    ("name", "factor"),
    [("size", 5), ("size", 1 / 60), ("radio_flux", 1e-3), ("radio_flux", 1e3), ("forced", 1e-3)],
)
def test_another_unit_stops_the_run_until_it_is_accepted(model, name, factor):
    table = field(1)
    table[name] *= factor
    with pytest.raises(InputError, match=f"'{name}' is typically.*another unit"):
        model.predict(table)
    assert model.predict(table, accept_zero_points=True).pdfs.present.any()


@pytest.mark.parametrize("name", ["i_mag", "size", "radio_flux", "z_spec"])
def test_another_selection_passes(model, name):
    table = field(1)
    table.sort(name)
    for part in table[:50], table[-50:]:
        assert model.predict(part).pdfs.present.any()


def test_a_blank_column_must_be_declared_absent(model):
    table = field(1)
    table["size"][10:] = np.resize([np.nan, -99], 490)
    with pytest.raises(InputError, match="--absent size"):
        model.predict(table)
    assert model.predict(table, absent=["size"]).pdfs.present.any()


def test_unless_the_fit_saw_blanks_among_sources_without_spectra():
    table, other = field(0), field(1)
    table["size"][::2], other["size"] = np.nan, np.nan
    assert fit(table).predict(other).pdfs.present.any()
