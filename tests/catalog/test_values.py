"""Values that are no measurement: fills, wild cells, and markers among the redshifts."""

import json
import tomllib
from dataclasses import asdict, replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from catalog_helpers import open_field, read

from photzplug import Cell, Cut, Gaussians, Grid, InputError, Sources
from photzplug.catalog import Catalog, CatalogSpec, with_ranges
from photzplug.model.novelty import Novelty
from photzplug.model.result import best_redshifts
from photzplug.plugins.mixture.columns import Column
from photzplug.plugins.mixture.photometry import Photometry
from photzplug.plugins.mixture.scaling import Scaling
from photzplug.plugins.mixture.tuning import MixtureTuning
from photzplug.plugins.selectors.infrared import Stern2005
from photzplug.toolkit import find_filter

BANDS = {band: {"flux": band, "err": f"e_{band}", "unit": "uJy"} for band in "gr"}
BANDS["i"] = {"mag": "i", "err": "e_i"}
SPEC = CatalogSpec.parse({"bands": BANDS, "z_spec": "z"})


def survey(n=600, depth=1.0):
    """Sources of 3 to 300 times the noise, which is about `depth` microjansky."""
    rng = np.random.default_rng(0)
    flux, table = depth * 3 * 100 ** rng.random(n), {"z": rng.uniform(0.1, 1.5, n)}
    for band in "gri":
        table[band] = flux * rng.lognormal(0, 0.2, n)
        table[f"e_{band}"] = depth * rng.uniform(0.5, 1.5, n)
    table["e_i"] *= 1.086 / table["i"]
    table["i"] = 23.9 - 2.5 * np.log10(table["i"])
    return table


def changed(table, rows, **cells):
    for column, value in cells.items():
        table[column][rows] = value
    return table


def as_saved(table):
    return CatalogSpec.parse(json.loads(json.dumps(with_ranges(SPEC, [table]).to_dict())))


def as_predicted(table, spec):
    return Catalog(table, spec, strict=False).read_counted(0, 10**6)


WILD = [
    *({"r": value, "e_r": value} for value in (1e20, 1e10, 1e5)),
    *({"r": value} for value in (1e20, 1e10, 1e7, -1e10, -1000)),
    {"e_r": 1e6},
    {"i": 1e-3},
    {"i": 49.9},
    {"i": 1e-3, "e_i": -99},
    {"e_i": 1e7},
]


@pytest.mark.parametrize("cells", WILD, ids=str)
@pytest.mark.parametrize("rows", [slice(1), slice(400)], ids=["once", "in most rows"])
def test_a_wild_cell_is_not_observed(cells, rows):
    table, band = changed(survey(), rows, **cells), next(iter(cells))[-1]
    expected = np.zeros((600, 3), bool)
    expected[rows, "gri".index(band)] = True
    for trained_on in (table, survey()):
        sources, tally = as_predicted(table, as_saved(trained_on))
        assert ((sources.state == Cell.NOT_OBSERVED) == expected).all()
        assert np.isnan(sources.flux[expected]).all()
        assert tally.bands[band]["not observed"] == {"out of range": expected.sum()}


@pytest.mark.parametrize("fill", [32767, -100, 500])
def test_a_repeated_fill_is_learned_and_then_known_in_a_single_row(fill):
    table = changed(survey(), slice(4), g=fill, r=fill)
    sources, _ = as_predicted({key: cells[:1] for key, cells in table.items()}, as_saved(table))
    assert sources.state.tolist() == [[Cell.NOT_OBSERVED, Cell.NOT_OBSERVED, Cell.MEASURED]]


def test_real_extremes_stay_measurements():
    table = changed(survey(), 0, g=2e7, r=3e7, e_g=2e5, e_r=3e5, i=5.0, e_i=0.02)
    changed(table, 1, i=33.0, e_i=4000.0, g=-4.0, r=-60.0)
    changed(table, slice(2, 90), g=0.0)
    rounded = {key: cells.round(1) if key in "gri" else cells for key, cells in survey().items()}
    for trained_on in (table, rounded):
        for other in (table, rounded, survey(depth=1e-3), survey(depth=1e3)):
            assert not as_predicted(other, as_saved(trained_on))[0].state.any()


def test_a_model_without_ranges_refuses_only_the_impossible():
    table = changed(changed(survey(), 0, r=1e20, e_r=1e20, i=49.9), 1, r=1e7)
    assert np.argwhere(as_predicted(table, SPEC)[0].state).tolist() == [[0, 1], [0, 2]]


def test_a_check_of_units_sees_the_cells_that_are_out_of_range():
    catalog = Catalog(survey(depth=1e-9), as_saved(survey()), strict=False)
    assert catalog.read(0, 9).state.all()
    assert not catalog.read(0, 9, screened=False).state.any()


@pytest.mark.parametrize("ebv", [9.99, 50, 1e20, -1e20])
def test_a_wild_extinction_is_not_applied(ebv):
    bands = {"g": {"mag": "g", "err": 0.1, "extinction": 3.3}}
    assert read({"g": [20.0], "e": [ebv]}, ebv="e", bands=bands).state == Cell.NOT_OBSERVED


@pytest.mark.parametrize("field", ["atlas", "jwst", "stripe82", "stripe82x", "zfourge", "hdfn"])
def test_real_fields_lose_nothing(shared, field):
    plain = open_field(shared, field)
    before = plain.read(0, 10**6)
    after = Catalog(plain.files[0], with_ranges(plain.spec, plain.files)).read(0, 10**6)
    np.testing.assert_array_equal(after.state, before.state)
    np.testing.assert_array_equal(after.z_spec, before.z_spec)


def test_round_redshifts_far_above_the_rest_are_markers():
    given = [9, 10, 9.999, 5, 9.9, 8.88, 8.88, 8.88, 10.603, 13.2, 1]
    table = changed(survey(), slice(11), z=np.float32(given))
    sources, tally = as_predicted(table, as_saved(table))
    np.testing.assert_allclose(sources.z_spec[:11], [np.nan] * 8 + given[8:], rtol=1e-6)
    assert tally.redshifts == {"usable": 592, "taken for markers": 8}


def test_a_round_redshift_among_others_is_real_unless_it_piles_up():
    table = changed(survey(), slice(31), z=[10] + [9] * 30)
    table["z"][31:] *= 9
    assert np.isnan(as_predicted(table, as_saved(table))[0].z_spec[:2]).tolist() == [False, True]


def test_a_stars_redshift_is_reported_but_not_trained_on():
    table = {"z": [2e-4, -2e-4, 0, 2e-4, 0.5], "q": [4, 4, 4, 1, 4]}
    sources = read(table, z_spec={"column": "z", "quality": {"column": "q", "min": 3}})
    assert np.isfinite(sources.z_spec).tolist() == [0, 0, 0, 0, 1]

    pdfs = Gaussians(np.ones(5), np.full(5, 0.1)).on(Grid.uniform())
    best = best_redshifts(Sources.concatenate([sources[:2], sources[2:]]), pdfs.summarise())
    np.testing.assert_allclose(best, [2e-4, -2e-4, 1, 1, 0.5], rtol=1e-3)


@pytest.mark.parametrize(
    "join",
    [
        {"obj": MaskedColumn([1, 1, 2, 7], mask=[1, 1, 1, 0])},
        {"obj": [np.nan, -99.9, -99, 7]},
        {"obj": ["", "--", "serendip", "007"]},
        {"obj": [0, 0, -1, 7]},
        {"ra": [np.nan, -999, 1e20, 17], "dec": [0, 0, 0, 0]},
    ],
)
def test_spectra_that_can_match_nothing_are_counted_and_skipped(join):
    table = {"id": np.arange(8), "ra": 10.0 + np.arange(8), "dec": np.zeros(8)}
    z_spec = {"catalog": Table({"z": [0.1, 0.2, 0.3, 0.4], **join}), "column": "z"}
    spec = CatalogSpec.parse(
        {"id": "id", "z_spec": z_spec | ({"id": "obj"} if "obj" in join else {})}
    )
    catalog = Catalog(table, with_ranges(spec, [table]))
    np.testing.assert_array_equal(catalog.z_spec(0, 8), [np.nan] * 7 + [0.4])
    assert (catalog.read_counted(0, 4)[1] + catalog.read_counted(4, 8)[1]).unmatchable_spectra == 3


def feature(values):
    return replace(Sources.from_ids(np.arange(len(values))), columns={"c": np.asarray(values)})


@pytest.mark.parametrize("fill", [-9999.9, 999.9, -999999, 1e20, -1e30, 32767, 3.4e38])
@pytest.mark.parametrize("count", [1, 300])
def test_fills_in_a_feature_are_not_numbers(fill, count):
    values = np.random.default_rng(0).normal(20, 1.5, 200)
    clean, spoilt = (
        Column.fit("c", feature(v), MixtureTuning()) for v in (values, [*values, *[fill] * count])
    )
    np.testing.assert_array_equal(spoilt.knots, clean.knots)
    for column in (clean, spoilt):
        assert not column.encode(feature([fill]), 2)[0, :3].any()


def test_a_column_saved_without_bounds_encodes_as_it_did():
    state = asdict(Column.fit("c", feature(np.linspace(1, 2, 50)), MixtureTuning()))
    del state["bounds"]
    assert Column(**state).encode(feature([1e20]), 2).tolist() == [[2, 2, 1]]


def test_a_luminosity_is_no_marker():
    assert Cut("L", min=1e42).surely_passes(np.array([1e44, np.inf]), "").tolist() == [True, False]


def test_one_cell_does_not_set_the_scale_for_the_others():
    def learned(sources):
        photometry = Photometry.fit(sources.flux, sources.error, 1)
        scaling = Scaling.fit(photometry.features(sources.flux, sources.error, 0.7))
        coverage = Novelty.fit(sources, np.random.default_rng(0))
        return np.linalg.eigvalsh(photometry.covariance), scaling.inverse_spread, coverage.scale

    clean = learned(read(survey(), bands=BANDS))
    spoilt = learned(read(changed(survey(), 0, r=1e20, e_g=1e-20), bands=BANDS))
    for before, after in zip(clean, spoilt, strict=True):
        np.testing.assert_allclose(after, before, rtol=0.15)


@pytest.mark.parametrize(
    ("unit", "size", "ab"),
    [
        ("AB", 1, 15),
        ("Vega", 1, 17.699),
        ("mag(AB)", 1, 15),
        ("VEGAmag", 1, 17.699),
        ("mmag", 1e3, 15),
    ],
)
def test_magnitudes_are_read_and_drafted_in_their_stated_unit(unit, size, ab, tmp_path, cli):
    table = Table({"mag_w1": np.full(9, 15.0 * size), "magerr_w1": np.full(9, 0.1 * size)})
    table.write(tmp_path / "c.fits")
    for number in (1, 2):
        fits.setval(tmp_path / "c.fits", f"TUNIT{number}", value=unit, ext=1)
    cli("init", tmp_path / "c.fits", "-o", tmp_path / "field.toml")
    bands = tomllib.loads((tmp_path / "field.toml").read_text())["bands"]
    sources = read(tmp_path / "c.fits", bands=bands)
    assert (sources.magnitudes[0, 0], sources.magnitude_errors[0, 0]) == pytest.approx((ab, 0.1))


def test_st_magnitudes_are_refused():
    with pytest.raises(InputError, match="ST magnitudes"):
        read(Table({"g": [20.0]}, units={"g": "mag(ST)"}), bands={"g": {"mag": "g", "err": 0.1}})


@pytest.mark.parametrize("name", ["zspec_or_zphot", "z_best", "z_spec_or_phot", "zspec_best"])
def test_a_blend_of_redshifts_is_not_drafted_as_z_spec(name, tmp_path, cli):
    Table({"OBJECTID": [1, 2], name: [0.3, 0.4], "g_mag": [20.0, 21]}).write(tmp_path / "c.fits")
    cli("init", tmp_path / "c.fits", "-o", tmp_path / "field.toml")
    drafted = tomllib.loads((tmp_path / "field.toml").read_text())
    assert (drafted["id"], drafted.get("z_spec")) == ("OBJECTID", None)


def test_vega_colours_reach_the_wedge_as_they_were_given():
    table = {"ch1": [15.0] * 2, "ch2": [14.4] * 2, "ch3": [14.0] * 2, "ch4": [13.395, 13.405]}
    sources = read(table, bands={b: {"mag": b, "err": 0.1, "system": "vega"} for b in table})
    assert Stern2005().select(sources).tolist() == [True, False]
    assert sources.flux[0, 0] == pytest.approx(280.9, rel=1e-3)


def test_the_centres_of_narrow_and_long_pass_filters():
    microns = {"F323N": 3.237, "F405N": 4.052, "F466N": 4.654, "F470N": 4.708, "F380M": 3.825}
    microns |= {"F200LP": 0.497, "F350LP": 0.587, "F212N": 2.121, "F656N": 0.656, "F467M": 0.468}
    assert {band: find_filter(band).wavelength for band in microns} == pytest.approx(microns, 0.01)
