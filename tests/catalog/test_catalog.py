"""From cells to `Sources`: units, markers, extinction, ids and redshifts."""

import json
import pickle

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.table import MaskedColumn, QTable, Table
from catalog_helpers import open_field, read

from photzplug import Cell, ConfigError, InputError, Sources
from photzplug.catalog import Catalog, CatalogSpec, Tally

MEASURED, LIMIT, ABSENT = Cell
NAN = np.nan


def one_cell(value, error, kind="mag", band="g", unit_in_file=None, error_key="err", **options):
    table = Table({"x": [value], "e": [error]}, units={"x": unit_in_file})
    sources = read(table, bands={band: {kind: "x", error_key: "e", **options}})
    return sources.state[0, 0], sources.flux[0, 0], sources.error[0, 0]


def close(*expected):
    return pytest.approx(expected, rel=2e-3, nan_ok=True)


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (23.9, 0.1, (MEASURED, 1, 0.0921)),
        (23.9, 120, (MEASURED, 1, 110.5)),
        (23.9, -99, (LIMIT, 0, 0.5)),
        (23.9, NAN, (LIMIT, 0, 0.5)),
        (23.9, 99, (LIMIT, 0, NAN)),
        (99, 26.4, (LIMIT, 0, 0.1)),
        (99, 99, (LIMIT, 0, NAN)),
        (np.inf, 0.1, (LIMIT, 0, NAN)),
        *[(marker, 0.1, (ABSENT, NAN, NAN)) for marker in (0, -99, -999, 9999, NAN)],
        (23.9, 0, (ABSENT, NAN, NAN)),
        (9.999, 9.999, (ABSENT, NAN, NAN)),
        (9.9, 0.1, (MEASURED, 3.981e5, 3.667e4)),
    ],
)
def test_magnitude_markers(value, error, expected):
    assert one_cell(value, error) == close(*expected)


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (-3, 2, (MEASURED, -3, 2)),
        (99, 2, (MEASURED, 99, 2)),
        (-150, 99, (MEASURED, -150, 99)),
        (4, -1, (LIMIT, 0, 2)),
        *[(marker, 2, (ABSENT, NAN, NAN)) for marker in (-99, np.float32(-99.9), NAN, np.inf)],
        *[(0, marker, (ABSENT, NAN, NAN)) for marker in (0, -99, NAN, np.inf)],
    ],
)
def test_flux_markers(value, error, expected):
    assert one_cell(value, error, "flux", unit="uJy") == close(*expected)


def test_markers_can_be_overridden():
    assert one_cell(30, 0.1, not_observed=30)[0] == ABSENT
    assert one_cell(-99, 23.9, non_detection=[-99], limit_sigma=5) == close(LIMIT, 0, 0.2)
    assert one_cell(23.9, -1, err_not_observed=-1)[0] == ABSENT
    assert one_cell(23.9, NAN, err_not_observed=NAN)[0] == ABSENT
    assert one_cell(23.9, 9.99, err_upper_limit=9.99, limit_sigma=5) == close(LIMIT, 0, 0.2)
    assert one_cell(-99, 50, "flux", unit="nJy", measured=-99) == close(MEASURED, -0.099, 0.05)


def test_units_and_systems():
    assert one_cell(2, 1, "flux", unit_in_file="mJy") == close(MEASURED, 2000, 1000)
    assert one_cell(2, 1, "flux", zero_point=31.4) == close(MEASURED, 0.002, 0.001)
    assert one_cell(1, 4, "flux", error_key="ivar", unit="nanomaggy") == close(0, 3.631, 1.815)
    assert one_cell(1, 0, "flux", error_key="ivar", unit="nanomaggy")[0] == ABSENT
    # WISE's W1 has 309.54 Jy at Vega magnitude 0.
    assert one_cell(15, 0.1, band="W1", system="Vega")[1] == pytest.approx(309.54, rel=0.03)
    assert one_cell(22.9, 0.1, system="vega", vega_offset=1)[1] == pytest.approx(1)


def test_asinh_magnitudes():
    # SDSS gives 24.80 as the r magnitude of no flux, and 22.29 as that of 10 softenings.
    softening = 1.2e-10 * 3631e6
    assert one_cell(24.80, 1, band="r", system="asinh")[1] == pytest.approx(0, abs=0.01 * softening)
    assert one_cell(22.29, 1, band="r", system="asinh")[1] == pytest.approx(
        10 * softening, rel=0.01
    )
    assert one_cell(26, 1, band="r", system="asinh")[1] < 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "flux"}, "has no unit"),
        ({"kind": "flux", "unit": "uJy", "unit_in_file": "mJy"}, "in mJy"),
        ({"unit_in_file": "mJy"}, "configured as a magnitude"),
        ({"system": "vega"}, "vega_offset"),
        ({"extinction": 3.1}, "`ebv`"),
        ({"sytem": "ab"}, "Did you mean 'system'"),
    ],
)
def test_doubtful_bands_are_refused(options, cause):
    with pytest.raises((ConfigError, InputError), match=cause):
        one_cell(20, 0.1, **options)


def test_extinction():
    table = {"m": [23.9] * 2, "ebv": [0.25, -99], "t": [0.5, 0], "a": [2.5, NAN]}
    dust = {"g": {"extinction": 10}, "r": {"transmission": "t"}, "i": {"extinction": "a"}}
    bands = {name: {"mag": "m", "err": 0.1, **options} for name, options in dust.items()}
    sources = read(table, ebv="ebv", bands=bands)
    assert sources.flux[0] == close(10, 2, 10)
    assert sources.magnitude_errors[0] == close(0.1, 0.1, 0.1)
    assert (sources.state[1] == ABSENT).all()


def test_the_real_fields_markers(shared):
    def against_file(field):
        return open_field(shared, field).read(0, 10**6), Table.read(
            shared / "fields" / field / "catalog.fits"
        )

    sources, table = against_file("stripe82")
    limits = table["w3_magerr"] == -99
    assert (sources.state[:, 7] == np.where(limits, LIMIT, MEASURED)).all()
    two_sigma = 23.9 - 2.5 * np.log10(2 * sources.error[limits, 7])
    np.testing.assert_allclose(two_sigma, table["w3_mag"][limits], atol=1e-4)
    assert sources.detected[:, :5].all()
    sources, table = against_file("atlas")
    assert ((sources.state[:, 0] == LIMIT) == (table["g_magerr"] == 99)).all()
    assert (sources.state[table["mips24_flux"] == -999, 8] == ABSENT).all()
    sources, table = against_file("quasars")
    assert ((sources.state[:, 0] == ABSENT) == (table["u_mag"] == 0)).all()
    assert np.isfinite(sources.z_spec).sum() == 54_201


def test_chunks_and_their_tallies_add_up(shared):
    catalog = pickle.loads(pickle.dumps(open_field(shared, "stripe82")))
    whole, total = catalog.read_counted(0, 4000)
    parts, tallies = zip(
        *(catalog.read_counted(n, n + 700) for n in range(0, 3500, 700)), strict=True
    )
    np.testing.assert_array_equal(Sources.concatenate(parts).flux, whole.flux)
    assert sum(tallies, Tally()) == total == Tally.from_dict(total.to_dict())
    assert "w3: 1,470 measured, 1,535 upper limit (err -99)" in total.lines()
    assert (catalog.read_rows([3, 2999]).ids == whole.ids[[3, 2999]]).all()


BIG = [2**60 + 1, 2**60 + 2]


@pytest.mark.parametrize(
    "table",
    [
        {"id": BIG, "f": [5.0, None]},
        Table({"ID": BIG, "F": MaskedColumn([5, 7], mask=[0, 1])}),
        QTable(Table({"id": BIG, "f": MaskedColumn([5.0, 7], mask=[0, 1], unit=u.uJy)})),
        pd.DataFrame({"id": BIG, "f": pd.array([5, None])}).set_index("id"),
        pa.table({"id": list(map(str, BIG)), "f": [5, None]}),
        np.array([(BIG[0], 5), (BIG[1], NAN)], [("id", ">i8"), ("f", ">f4")]),
    ],
    ids=lambda table: type(table).__name__,
)
def test_tables_in_memory(table):
    sources = read(table, id="id", bands={"g": {"flux": "f", "err": 1, "unit": "uJy"}})
    assert sources.ids.tolist() == BIG
    assert sources.flux[:, 0] == close(5, NAN)


def test_ids_have_one_type_in_every_chunk():
    catalog = Catalog({"id": ["1", "2", "x"]}, CatalogSpec.parse({"id": "id"}))
    assert catalog.read(0, 2).ids.tolist() == ["1", "2"]
    with pytest.raises(InputError, match="duplicate ids"):
        Catalog({"id": [1, 2, 1]}, CatalogSpec.parse({"id": "id"})).ids()


def test_redshifts_and_exclusions():
    table = {"z": [0.5, -99, 0.001, 99, 9.999, 1, 2], "q": [4, 4, 4, 4, 4, 2, 99.0]}
    table |= {"star": [0, 1, -99, 0, 0, 0, 99], "area": list("aabaaaa")}
    z_spec = {"column": "z", "quality": {"column": "q", "min": 3}}
    sources = read(table, z_spec=z_spec, exclude=["star", {"column": "area", "values": "b"}])
    assert sources.z_spec == close(0.5, *[NAN] * 6)
    assert sources.excluded.tolist() == [0, 1, 1, 0, 0, 0, 1]


def test_the_z_band_is_never_the_redshift():
    spec = CatalogSpec.parse({"z_spec": "Z", "bands": {"z": {"mag": "z", "err": 0.1}}})
    assert Catalog({"Z": [1.0], "z": [18.0]}, spec).z_spec(0, 1) == close(1)
    assert Catalog({"z": [18.0]}, spec, strict=False).z_spec(0, 1) == close(NAN)
    with pytest.raises(ConfigError, match="both z_spec and a band"):
        Catalog({"z": [18.0]}, spec)


def test_redshifts_from_a_second_table(tmp_path):
    arcsec = 1 / 3600
    table = {"id": [7, 8, 9], "ra": [10, 10, 20.0], "dec": [0, 0.8 * arcsec, 0]}
    spectra = {"obj": [9, 9, 7, 1], "z": [3, 2, 1, 4.0], "q": [1, 4, 4, 4]}
    spectra |= {"RA": [20, 20, 10, 50.0], "DEC": np.array([0, 0.5, 0.1, 0]) * arcsec}
    Table(spectra).write(path := tmp_path / "spectra.csv")
    z_spec = {"catalog": str(path), "column": "z", "quality": {"column": "q", "min": 3}}
    for join in ({"id": "obj"}, {"radius_arcsec": 1}):
        assert read(table, id="id", z_spec=z_spec | join).z_spec == close(1, NAN, 2)
    by_id = CatalogSpec.parse({"id": "id", "z_spec": z_spec | {"id": "obj"}})
    assert Catalog(table, by_id.for_another_catalog()).z_spec(0, 3) == close(NAN, NAN, NAN)
    with pytest.raises(InputError, match="more than one usable redshift"):
        read(table, id="id", z_spec={"catalog": str(path), "column": "z", "id": "obj"})


def test_a_new_catalogue_must_have_the_bands_or_declare_them_absent():
    bands = {band: {"mag": band, "err": 0.1} for band in "gr"}
    spec = CatalogSpec.parse({"id": "id", "z_spec": "z", "keep": "name", "bands": bands})
    with pytest.raises(InputError, match="lacks the model's band r"):
        Catalog({"g": [20.0]}, spec, strict=False)
    sources = Catalog({"g": [20.0]}, spec, strict=False, absent_bands=["r"]).read(0, 1)
    assert sources.state.tolist() == [[MEASURED, ABSENT]]


def test_settings_survive_json():
    band = {"flux": "f", "ivar": "w", "element": 0, "unit": "nJy", "not_observed": [np.inf, 0]}
    exclude = [{"column": "a", "values": [False, 2, "x"]}, {"column": "b", "max": 0}]
    spec = CatalogSpec.parse({"bands": {"g": band}, "exclude": exclude, "z_spec": "z"})
    assert CatalogSpec.parse(json.loads(json.dumps(spec.to_dict(), allow_nan=False))) == spec
