"""What a saved model keeps of a catalogue's settings and its selectors."""

import numpy as np
import pytest
from astropy.table import Table
from astropy.utils.masked import Masked

import photzplug


def test_a_model_keeps_its_quasar_list_but_not_another_catalogues_redshifts(tmp_path):
    rng = np.random.default_rng(0)
    z, ra = rng.uniform(0.1, 2, 80), np.linspace(10, 11, 80)
    table = Table({"id": np.arange(80), "ra": ra, "dec": 0 * ra, "g": 21 + z, "i": 20 + z / 2})
    table.write(tmp_path / "field.csv")
    table["ra", "dec"][:10].write(tmp_path / "quasars.csv")
    Table({"id": np.arange(80), "z": z}).write(tmp_path / "spectra.csv")
    (tmp_path / "field.toml").write_text("""
        catalog = "field.csv"
        id = "id"
        z_spec = { catalog = "spectra.csv", column = "z", id = "id" }
        bands = { g = { mag = "g", err = 0.05 }, i = { mag = "i", err = 0.05 } }
        populations = { quasar = { selector = "crossmatch", catalog = "quasars.csv" } }
        fitting = { folds = 2 }
    """)
    photzplug.fit(tmp_path / "field.toml").save(tmp_path / "model.hdf5")
    (tmp_path / "quasars.csv").unlink()
    model = photzplug.load(tmp_path / "model.hdf5")

    own = model.predict(tmp_path / "field.csv").summary
    assert own["quasar"].tolist() == [True] * 10 + [False] * 70
    np.testing.assert_allclose(own["z_spec"], z, rtol=1e-6)
    table["g"] += 0.1
    table["i"] += 0.1
    table.write(tmp_path / "other.csv")
    assert np.isnan(model.predict(tmp_path / "other.csv").summary["z_spec"]).all()


def test_the_list_and_the_spectra_may_be_in_memory(tmp_path):
    z, ra = np.random.default_rng(0).uniform(0.1, 2, 80), np.linspace(10, 11, 80)
    table = Table({"id": np.arange(80), "ra": ra, "dec": 0 * ra, "i": 20 + z / 2})
    model = photzplug.fit(
        {"id": "id", "bands": {"i": {"mag": "i", "err": 0.05}}, "fitting": {"folds": 2}},
        catalog=table,
        recipe="duncan2018",
        z_spec={"catalog": {"id": np.arange(80)[::-1], "z": z[::-1]}, "column": "z", "id": "id"},
        populations={"quasar": {"selector": "crossmatch", "catalog": table["ra", "dec"][:10]}},
    )
    model.save(tmp_path / "model.hdf5")
    found = photzplug.load(tmp_path / "model.hdf5").predict(table).columns
    assert found["quasar"].tolist() == [True] * 10 + [False] * 70
    np.testing.assert_allclose(found["z1_median"][10:], z[10:], atol=0.1)


def test_swapped_magnitude_and_error_columns_are_refused(demo_field):
    bands = photzplug.load_config(demo_field).spec.to_dict()["bands"]
    bands["g"] = {"mag": bands["g"]["err"], "err": bands["g"]["mag"]}
    with pytest.raises(photzplug.InputError, match=r"band 'g' has a median magnitude of 0\."):
        photzplug.fit(demo_field, bands=bands)


def test_a_saved_model_knows_its_fill_values(demo_model, demo_field, tmp_path):
    demo_model.save(tmp_path / "model.hdf5")
    rows = Table.read(demo_field.parent / "catalog.fits")[:4]
    rows["z_spec"], rows["r_mag"] = [9, 7.5, 10.603, 2e-4], [1e-3, 49.9, 20, 20]
    result = photzplug.load(tmp_path / "model.hdf5").predict(rows)
    np.testing.assert_allclose(result.columns["z_spec"], [np.nan, np.nan, 10.603, 2e-4], rtol=1e-6)
    assert result.tally.bands["r"]["not observed"] == {"out of range": 2}


def test_a_masked_cell_of_a_member_in_memory_is_absent():
    mean = Masked(np.ones(2), mask=[False, True])
    result = photzplug.merge([photzplug.Gaussians(mean, [0.1, 0.1])])
    assert result.columns["n_members"].tolist() == [1, 0]
