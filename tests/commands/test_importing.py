"""Other codes' set-ups, checked by the fluxes that the drafted configuration reads."""

import numpy as np
import pytest
from astropy.table import Table

import photzplug
from photzplug import Cell, InputError, OutputError
from photzplug.catalog import Catalog
from photzplug.commands.init.setups import draft_from_setup
from photzplug.plugins.filters import SedpyFilters
from photzplug.plugins.importers.eazy import EazySetup
from photzplug.plugins.importers.lephare import LePhareSetup
from photzplug.plugins.importers.vega import vega_offset
from photzplug.testing import check_plugin

CENTRES = {"g": 4800, "r": 6200, "K": 22000}
ABSENT, LIMIT = Cell.NOT_OBSERVED, Cell.UPPER_LIMIT


def points(centre):
    return [(centre * x, y) for x, y in ((0.89, 0), (0.9, 1), (1.1, 1), (1.11, 0))]


def imported(path, **keywords):
    field = path.parent / "new" / "field.toml"
    field.parent.mkdir(exist_ok=True)
    page = draft_from_setup(path, field, keywords)
    field.write_text(page.text)
    config = photzplug.load_config(field)
    return page, config, Catalog(config.catalog, config.spec).read(0, 1000)


@pytest.fixture
def eazy(tmp_path):
    def write(rows="1 100 10 1 .1 10 1 0.5\n2 -95 1 2 -1 -3 1 -1\n3 1 1 1 .5 1 .5 -1", **keywords):
        curves = [
            f"4 cam/{name}.dat\n" + "".join(f"1 {x} {y}\n" for x, y in points(centre))
            for name, centre in CENTRES.items()
        ]
        (tmp_path / "FILTER.RES").write_text("".join(curves))
        (tmp_path / "a.cat").write_text(f"# seq f_K e_K F1 E1 r_flux r_err zs\n{rows}\n")
        translate = "f_K F3\ne_K E3\nr_flux F2\nr_err E2\nzs z_spec\nseq id\nunused F9\n"
        (tmp_path / "zphot.translate").write_text(translate)
        keywords = {"CATALOG_FILE": "a.cat", "FILTERS_RES": "FILTER.RES", **keywords}
        lines = (f"{key}  {value}  # a remark\n" for key, value in keywords.items())
        (tmp_path / "zphot.param").write_text("".join(lines))
        return tmp_path / "zphot.param"

    return write


@pytest.fixture
def lephare(tmp_path, monkeypatch):
    def write(rows, **keywords):
        monkeypatch.setenv("LEPHAREDIR", str(tmp_path / "home"))
        (tmp_path / "home/filt/cam").mkdir(parents=True, exist_ok=True)
        for name, centre in CENTRES.items():
            np.savetxt(tmp_path / f"home/filt/cam/{name}.pb", points(centre), header=name)
        (tmp_path / "a.in").write_text(rows)
        listed = ",".join(f"cam/{name}.pb" for name in CENTRES)
        keywords = {"CAT_IN": "a.in", "FILTER_LIST": listed, "INP_TYPE": "M", **keywords}
        (tmp_path / "run.para").write_text("".join(f"{k}\t{v}\n" for k, v in keywords.items()))
        return tmp_path / "run.para"

    return write


def test_eazys_columns_zero_point_and_markers(eazy):
    page, config, sources = imported(eazy(PRIOR_ABZP=26.4, PRIOR_FILTER=3))
    assert not page.todo and sources.bands == ("g", "r", "K") and sources.reference_band == "K"
    np.testing.assert_allclose(sources.flux[0], [0.1, 1, 10], rtol=1e-6)
    assert sources.state[1].tolist() == [ABSENT, Cell.MEASURED, ABSENT]
    assert sources.ids.tolist() == [1, 2, 3] and sources.z_spec[0] == 0.5
    assert config.spec.filters["K"].pivot == pytest.approx(22000, rel=0.01)
    check_plugin(EazySetup, example=eazy())


def test_an_energy_curve_is_bluer_in_both_codes(eazy, lephare):
    def pivot(path):
        return imported(path)[1].spec.filters["K"].pivot

    rows = "1 20 .1 21 .1 22 .1\n2 20 .1 21 .1 22 .1\n"
    assert pivot(eazy(FILTER_FORMAT=0)) == pivot(lephare(rows)) < pivot(eazy())
    assert pivot(lephare(rows, TRANS_TYPE="0,0,1")) == pivot(eazy())


def test_a_band_that_eazy_switched_off_or_cannot_pair_is_named(eazy):
    path = eazy()
    path.with_name("mine.csv").write_text("column,trans,error\nf_K,F3,1\ne_K,E3,1e8\nr_flux,F2,1\n")
    page, _, sources = imported(path, translate_file=str(path.with_name("mine.csv")))
    assert sources.bands == ("g",) and "'r_flux'" in page.todo[0] and "'f_K'" in page.text


def test_eazy_py_may_use_a_filter_twice(eazy):
    path = eazy()
    path.with_name("a.cat").write_text(path.with_name("a.cat").read_text().replace("r_", "g2_"))
    path.with_name("zphot.translate").write_text("g2_flux F1a\ng2_err E1a\n")
    filters = imported(path)[1].spec.filters
    assert list(filters) == ["g", "g2"] and filters["g"].pivot == filters["g2"].pivot


def test_init_takes_a_parameter_file_and_keywords(eazy, cli, tmp_path):
    cli("init", eazy(), "--set", "prior_abzp=23.9", "-o", tmp_path / "f.toml")
    assert photzplug.load_config(tmp_path / "f.toml").spec.bands["K"].zero_point == 23.9
    refused = cli("init", eazy(), "--set", "PRIOR_ZP=1", "-o", tmp_path / "g.toml", expect=2)
    assert "PRIOR_ABZP" in refused.err


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"CATALOG_FILE": "gone.cat"}, "--set CATALOG_FILE=PATH"),
        ({"PRIOR_ABZP": "bright"}, "PRIOR_ABZP should be a number"),
        ({"MAGNITUDES": "maybe"}, "MAGNITUDES should be"),
    ],
)
def test_a_faulty_keyword_is_named(eazy, keywords, message):
    with pytest.raises(InputError, match=message):
        imported(eazy(**keywords))


def test_the_set_up_is_not_overwritten_and_a_catalogue_is_not_one(eazy):
    path = eazy()
    with pytest.raises(OutputError):
        draft_from_setup(path, path.with_name("a.cat"), {})
    assert draft_from_setup(path.with_name("a.cat"), path.with_name("f.toml"), {}) is None


@pytest.mark.parametrize(
    ("order", "row"), [("MEME", "23.9 .1 21.4 .2 18.9 -1"), ("MMEE", "23.9 21.4 18.9 .1 .2 -1")]
)
def test_lephares_orders_and_limits(lephare, order, row):
    path = lephare(f"# a title\n7 {row}\n8 {'-99 ' * 6}\n9 {row}\n", CAT_FMT=order)
    sources = imported(path)[2]
    np.testing.assert_allclose(sources.flux[0, :2], [1, 10], rtol=1e-6)
    np.testing.assert_allclose(sources.error[0, :2], [0.0921, 1.842], rtol=1e-3)
    assert sources.state[0, 2] == LIMIT and (sources.state[1] == ABSENT).all()
    check_plugin(LePhareSetup, example=path)


@pytest.mark.parametrize(
    ("keywords", "used"),
    [
        ({}, ["grK", "gK", "r"]),
        ({"GLB_CONTEXT": 0}, ["grK"] * 3),
        ({"GLB_CONTEXT": 6}, ["rK"] * 3),
        ({"FORB_CONTEXT": 1}, ["rK", "K", "r"]),
    ],
)
def test_lephares_contexts_and_fluxes(lephare, keywords, used):
    rows = "".join(f"{n} {'2e-29 1e-30 ' * 3}{c} 0.{n + 1} x\n" for n, c in enumerate((0, 5, 2)))
    sources = imported(lephare(rows, INP_TYPE="F", CAT_TYPE="LONG", **keywords))[2]
    measured = sources.state == Cell.MEASURED
    assert ["".join(np.array(sources.bands)[row]) for row in measured] == used
    np.testing.assert_allclose(sources.flux[measured], 2, rtol=1e-6)
    np.testing.assert_allclose(sources.z_spec, [0.1, 0.2, 0.3])


def test_lephare_takes_a_tables_columns_by_their_order(lephare):
    path = lephare("")
    values = [[1, 2], *[[23.9] * 2, [0.1] * 2] * 3, [3, 0], [1.5, -99]]
    Table(values, names=list("abcdefghi")).write(path.with_name("t.fits"))
    sources = imported(path, CAT_IN=str(path.with_name("t.fits")), CAT_TYPE="long")[2]
    np.testing.assert_allclose(sources.flux, [[1, 1, np.nan], [1, 1, 1]], rtol=1e-6)


def test_too_few_columns_for_the_filters(lephare):
    with pytest.raises(InputError, match="has 7 columns, but 3 filters and CAT_TYPE LONG need 9"):
        imported(lephare("1 20 .1 21 .1 22 .1\n2 20 .1 21 .1 22 .1\n", CAT_TYPE="LONG"))


def test_vega_magnitudes(lephare):
    # Blanton & Roweis (2007), table 1.
    for name, offset in (("twomass_Ks", 1.85), ("sdss_g0", -0.08), ("bessell_V", 0.02)):
        assert vega_offset(SedpyFilters().curve(name)) == pytest.approx(offset, abs=0.03)
    path = lephare("1 20 .1 21 .1 22 .1\n2 20 .1 21 .1 22 .1\n", CAT_MAG="VEGA")
    assert imported(path)[2].flux[0, 2] == pytest.approx(10 ** (0.4 * (23.9 - 22 - 1.85)), rel=0.03)


def test_each_codes_output_becomes_a_member(eazy, lephare, shared, tmp_path):
    (tmp_path / "OUTPUT").symlink_to(shared / "samples/eazy_c/prior")
    ids = photzplug.read_pz(tmp_path / "OUTPUT/photz.pz").ids
    assert list(imported(eazy("\n".join(f"{i}{' 1 .1' * 3} -1" for i in ids)))[1].external) == [
        "eazy"
    ]
    page, config, _ = imported(eazy("77777 1 .1 1 .1 1 .1 -1\n77778 1 .1 1 .1 1 .1 -1"))
    assert not config.external and "Left out the P(z) of eazy" in page.todo[0]
    run = shared / "samples/lephare/hdfn"
    path = lephare("".join(f"{i}{' 20 .1' * 3}\n" for i in ids), PDZ_OUT=run, CAT_OUT=f"{run}.out")
    assert imported(path)[1].external["lephare"].source.name == "hdfn_BAY_ZG.prob"


@pytest.mark.parametrize("magnitudes", ["n", "y"])
def test_eazys_zero_point_file(eazy, magnitudes):
    rows = "1 20 .1 20 .1 20 .1 -1\n2 21 .1 21 .1 21 .1 -1"
    plain = imported(path := eazy(rows, MAGNITUDES=magnitudes))[2]
    path.with_name("zphot.zeropoint").write_text("F1 1.1\nF2 -1\nM3 2.5\n")
    page, _, unasked = imported(path)
    assert "GET_ZP_OFFSETS is off" in page.todo[0] and (unasked.flux == plain.flux).all()
    shifted = imported(path, GET_ZP_OFFSETS="y")[2]
    np.testing.assert_allclose(shifted.flux / plain.flux, [[1.1, 1, 0.1]] * 2, rtol=1e-4)
    np.testing.assert_allclose(shifted.error / plain.error, [[1.1, 1, 0.1]] * 2, rtol=1e-4)


def test_lephares_shifts_are_taken_from_the_observed_magnitudes(lephare):
    path = lephare(f"1{' 23.9 .1' * 3}\n2{' 23.9 .1' * 3}\n", APPLY_SYSSHIFT="2.5,0,-2.5")
    np.testing.assert_allclose(imported(path)[2].flux[0], [10, 1, 0.1], rtol=1e-6)
