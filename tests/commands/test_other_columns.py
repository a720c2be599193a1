"""A model applied to the same photometry under other names, units and ids."""

import json

import numpy as np
import pytest
from astropy.table import Table

import photzplug
from photzplug import ConfigError, InputError
from photzplug.catalog import Catalog, CatalogSpec

FILTERS = {"g": "sdss_g0", "r": "sdss_r0", "i": "sdss_i0"}


def sources(seed, n):
    rng = np.random.default_rng(seed)
    z, table = rng.uniform(0.1, 1, n), Table({"id": seed * 1000 + np.arange(n)})
    r = rng.uniform(19, 22, n)
    for band, colour in zip(FILTERS, (0.5 + z, 0, -0.2 - z / 2), strict=True):
        table[band], table[f"{band}_err"] = r + colour + rng.normal(0, 0.03, n), 0.03
    table["z_spec"] = z
    return table


@pytest.fixture(scope="module")
def model():
    bands = {b: {"mag": b, "err": f"{b}_err", "filter": curve} for b, curve in FILTERS.items()}
    estimators = {"gp": {"plugin": "gpz", "n_basis": 3, "max_iter": 10}}
    settings = {"id": "id", "z_spec": "z_spec", "bands": bands, "estimators": estimators}
    return photzplug.fit(
        {"catalog": sources(1, 200), "recipe": "duncan2018", "fitting": {"folds": 2}, **settings},
        workers=1,
    )


@pytest.fixture
def other(tmp_path):
    """`sources(2, 50)` in nanojansky, with an id of two columns."""

    def write(**filters):
        new = sources(2, 50)
        table = Table({"BRICK": np.arange(50) // 7, "OBJ": np.arange(50) % 7, "size": new["r"]})
        lines = ['catalog = "new.fits"', 'id = ["brick", "obj"]', 'keep = "size"', "[bands]"]
        for band in "irg":
            table[f"F_{band}"] = flux = 10 ** (0.4 * (31.4 - new[band]))
            table[f"E_{band}"] = flux * 0.03 * np.log(10) / 2.5
            curve = (FILTERS | filters)[band]
            curve = f', filter = "{curve}"' if curve else ""
            name = "sloan_i" if band == "i" else band
            lines.append(f'{name} = {{ flux = "F_{band}", err = "E_{band}", unit = "nJy"{curve} }}')
        table.write(tmp_path / "new.fits", overwrite=True)
        (tmp_path / "new.toml").write_text("\n".join(lines))
        return tmp_path / "new.toml"

    return write


def assert_same(found, model):
    expected = model.predict(sources(2, 50)).summary["z_median"]
    assert np.ptp(expected) > 0.3
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_second_field_gives_the_same_redshifts(model, other, cli, tmp_path):
    assert_same(model.predict(other()).summary["z_median"], model)
    model.save(tmp_path / "model.hdf5")
    out = tmp_path / "out"
    cli("predict", tmp_path / "model.hdf5", tmp_path / "new.fits", "--field", other(), "-o", out)
    summary = Table.read(out / "photoz.fits")
    assert_same(summary["z_median"], model)
    assert summary["id"][8] == "1_1" and "size" in summary.colnames
    explained = photzplug.explain(out, ["1_1"]).consensus.summarise()["z_median"]
    assert explained[0] == pytest.approx(summary["z_median"][8], abs=1e-4)


def test_a_mapping_may_even_swap_names(model, cli, tmp_path):
    table = sources(2, 50)
    table["g_err"], table["r_err"], table["G_MAG"] = table["g"], table["r_err"], table["g"]
    table["g"] = 0.03
    columns = {"g": "g_mag", "G_ERR": "g"}
    assert_same(model.predict(table, columns=columns).summary["z_median"], model)
    table.write(tmp_path / "t.fits")
    model.save(tmp_path / "model.hdf5")
    options = [f"--column={old}={new}" for old, new in columns.items()]
    cli("predict", tmp_path / "model.hdf5", tmp_path / "t.fits", *options, "-o", tmp_path / "out")
    assert_same(Table.read(tmp_path / "out/photoz.fits")["z_median"], model)
    assert json.loads((tmp_path / "out/provenance.json").read_text())["columns"]["g_err"] == "g"
    for wrong, message in (({"G_MAG": "g"}, "reads no column"), ({"g": "r"}, "another filter")):
        with pytest.raises(ConfigError, match=message):
            model.predict(table, columns=wrong)


def test_another_filter_never_passes_silently(model, other):
    with pytest.raises(ConfigError, match=r"'r' is panstarrs_r here.*--absent r"):
        model.predict(other(r="panstarrs_r"))
    assert len(model.predict(other(r="panstarrs_r"), absent=["r"]).pdfs) == 50
    assert "r are taken for the model's filters" in " ".join(model.predict(other(r="")).notes)
    with pytest.raises(ConfigError, match="no band 'i'"):
        model.predict(other(i="hsc_i"))
    assert not model.predict(other(r="sdss2010-r")).notes


def test_ids_of_several_columns_join_spectra_and_must_be_unique():
    table = {"a": np.array([1, 11, 1]), "b": np.array([11, 1, 2])}
    spectra = {"x": np.array([1.0, 11.0]), "y": np.array(["2", "1"]), "z": np.array([0.3, 0.2])}
    z_spec = {"catalog": spectra, "column": "z", "id": ["x", "y"]}
    catalog = Catalog(table, CatalogSpec.parse({"id": ["a", "b"], "z_spec": z_spec}))
    assert catalog.read(1, 3).ids.tolist() == ["11_1", "1_2"]
    np.testing.assert_equal(catalog.z_spec(0, 3), [np.nan, 0.2, 0.3])
    with pytest.raises(InputError, match="duplicate ids"):
        Catalog(table, CatalogSpec.parse({"id": ["a", "a"]})).ids()
