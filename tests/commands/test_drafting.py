import tomllib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

import photzplug
from photzplug.commands.init import draft_config
from photzplug.commands.init.page import Page

RNG = np.random.default_rng(0)
MAG, ERR, Z = RNG.normal(22, 1, 200), RNG.uniform(0.01, 0.2, 200), RNG.uniform(0.1, 3, 200)
FLUX = 10 ** (0.4 * (23.9 - MAG))


@pytest.fixture
def draft(tmp_path):
    def draft(columns):
        Table(columns).write(tmp_path / "cat.ecsv", overwrite=True)
        made = draft_config(tmp_path / "cat.ecsv", tmp_path / "field.toml")
        draft.text, draft.todo = made.text, " ".join(made.todo)
        return tomllib.loads(made.text)

    return draft


@pytest.mark.parametrize("field", ["atlas", "boss", "quasars", "stripe82"])
def test_the_real_fields_get_their_own_configurations(shared, tmp_path, field):
    folder = shared / "fields" / field
    preset = "des" if field == "atlas" else "sdss"
    made = draft_config(folder / "catalog.fits", tmp_path / "field.toml", [preset])
    ours, theirs = tomllib.loads(made.text), tomllib.loads((folder / "field.toml").read_text())
    theirs["bands"] = tomllib.loads((folder / "filters.toml").read_text())["bands"]
    assert (tmp_path / ours["catalog"]).resolve() == (folder / "catalog.fits").resolve()
    assert [ours[key] for key in ("id", "z_spec", "reference_band")] == ["id", "z_spec", "i"]
    assert list(ours["bands"]) == list(theirs["bands"])
    for name, band in ours["bands"].items():
        assert band == {key: value for key, value in theirs["bands"][name].items() if key != "unit"}
    for key in ("populations", "radio"):
        assert theirs.get(key, {}).items() <= ours.get(key, {}).items()
    assert {n: (tmp_path / p).resolve() for n, p in ours.get("external", {}).items()} == {
        n: (folder / p).resolve() for n, p in theirs.get("external", {}).items()
    }
    assert "z_check" not in str(ours)


def test_webb_and_hubble_bands_need_no_preset_to_be_chosen(shared, tmp_path):
    folder = shared / "fields/jwst"
    ours = tomllib.loads(draft_config(folder / "catalog.fits", tmp_path / "field.toml").text)
    theirs = tomllib.loads((folder / "filters.toml").read_text())
    assert all(ours[key] == theirs[key] for key in ("id", "z_spec", "reference_band", "bands"))


@pytest.mark.parametrize(
    ("name", "n_bands", "unit"),
    [
        ("cosmos_cgs_medium_bands", 28, "erg s-1 cm-2 Hz-1"),
        ("sweep_gaia_zeropoint", 3, "nanomaggy"),
        ("swire_names", 10, "uJy"),
    ],
)
def test_public_catalogues(shared, tmp_path, name, n_bands, unit):
    made = draft_config(shared / f"faults/{name}.fits", tmp_path / "field.toml")
    bands = tomllib.loads(made.text)["bands"].values()
    assert (len(bands), {band["unit"] for band in bands if "flux" in band}) == (n_bands, {unit})


def test_an_eazy_catalogue(shared, tmp_path):
    made = draft_config(shared / "samples/input/hdfn122.cat", tmp_path / "field.toml")
    ours = tomllib.loads(made.text)
    assert list(ours["bands"]) == ["f300w", "f450w", "f606w", "f814w", "j", "h", "k"]
    assert ours["bands"]["k"] == {"flux": "f_irimk", "err": "e_irimk", "zero_point": 25}
    assert (ours["z_spec"], ours["reference_band"]) == ("z_spec", "f814w")
    assert "zero_point" in made.todo[0]


@pytest.mark.parametrize(
    ("kind", "value", "error"),
    [
        ("mag", "{}_mag", "{}_magerr"),
        ("mag", "MAG_{}", "MAGERR_{}"),
        ("mag", "mag_{}_lsst", "mag_err_{}_lsst"),
        ("mag", "{}mag", "e_{}mag"),
        ("mag", "{}", "err_{}"),
        ("mag", "{}", "{}_err"),
        ("mag", "modelMag_{}", "modelMagErr_{}"),
        ("mag", "{}MeanKronMag", "{}MeanKronMagErr"),
        ("mag", "{} mag", "{} mag error"),
        ("mag", "{}_mag", "{}_err"),
        ("flux", "f_{}", "e_{}"),
        ("flux", "flux_{}", "flux_ivar_{}"),
        ("flux", "{}_cModelFlux", "{}_cModelFluxErr"),
    ],
)
def test_naming_habits(draft, kind, value, error):
    columns = {
        "z_phot": Z,
        "z_phot_err": ERR,
        "z_check": Z,
        "abs_mag_r": -MAG,
        "abs_mag_r_err": ERR,
    }
    for band in "zgir":
        columns |= {value.format(band): MAG if kind == "mag" else FLUX, error.format(band): ERR}
    settings = draft(columns)
    assert list(settings["bands"]) == list("griz")
    for name, band in settings["bands"].items():
        assert band[kind] == value.format(name)
        assert band["ivar" if "ivar" in error else "err"] == error.format(name)
    assert "z_spec" not in settings
    assert ("`z_spec`" in draft.todo) != ("filter" in settings["bands"]["g"])


def test_numbered_filters_and_vega_catalogues(draft):
    columns = {"F205": FLUX, "E205": ERR, "F36": FLUX, "E36": ERR}
    assert [(b["flux"], b["err"]) for b in draft(columns)["bands"].values()] == [
        ("F205", "E205"),
        ("F36", "E36"),
    ]
    bands = draft({"w1mpro": MAG, "w1sigmpro": ERR, "j_m": MAG, "j_cmsig": ERR})["bands"]
    assert {name: band["vega_offset"] for name, band in bands.items()} == {"j": 0.91, "w1": 2.699}


def test_a_plain_z(draft):
    magnitudes = {"g": MAG, "g_err": ERR, "r": MAG, "r_err": ERR}
    redshift = draft(magnitudes | {"z": Z, "z_err": ERR})
    assert (redshift["z_spec"], list(redshift["bands"])) == ("z", ["g", "r"])
    assert "z_spec" not in draft(magnitudes | {"z": MAG})
    either = draft({"g": Z, "g_err": ERR, "z": Z, "z_err": ERR})
    assert ("z_spec" in either, list(either["bands"])) == (False, ["g"])


def test_one_measurement_of_each_band(draft):
    columns = {
        f"mag{e}_{way}_{b}": ERR if e else MAG
        for way in ("psf", "model")
        for b in "gr"
        for e in ("", "Err")
    }
    columns |= {"i_flux": FLUX * 1000, "i_flux_err": ERR, "i_mag": MAG, "y_mag": MAG}
    columns |= {"halpha_flux": FLUX, "halpha_flux_err": ERR}
    assert draft(columns)["bands"] == {
        "g": {"mag": "mag_model_g", "err": "magErr_model_g"},
        "r": {"mag": "mag_model_r", "err": "magErr_model_r"},
        "i": {"flux": "i_flux", "err": "i_flux_err", "zero_point": 31.4},
    }
    assert "Left out y" in draft.todo


def test_flags_that_could_tell_the_redshift_are_left_out(draft):
    has_spectrum, is_agn = np.arange(200) < 100, np.arange(200) % 3 == 0
    columns = {"i": MAG, "i_err": ERR, "z_spec": np.where(has_spectrum, Z, -99), "highz_qso": Z > 2}
    columns |= {"class": np.where(has_spectrum & is_agn, "QSO", "-"), "fx": is_agn * 1e-14}
    assert draft(columns)["populations"] == {"xray_agn": {"selector": "xray", "flux": "fx"}}
    assert "only rows with spectra" in draft.todo
    assert draft(columns | {"is_qso": is_agn})["populations"]["optical_agn"]["column"] == "is_qso"


def test_files_that_cannot_serve_are_commented_out(shared, tmp_path, draft):
    (tmp_path / "eazy").symlink_to(shared / "fields/atlas/eazy")
    ids = 10**15 + np.arange(200)
    Table({"id": ids, "redshift": Z, "redshift_err": ERR}).write(tmp_path / "spectra.csv")
    assert draft({"id": ids, "i": MAG, "i_err": ERR})["external"] == {}
    assert "no id in common" in draft.todo
    assert "spectra: it may hold" in draft.todo


def test_a_run_is_listed_once(shared, tmp_path):
    for code in ("eazy_c", "eazy_py"):
        (tmp_path / code).symlink_to(shared / "samples" / code / "prior")
    (tmp_path / "x.cat").symlink_to(shared / "samples/input/hdfn122.cat")
    made = draft_config(tmp_path / "x.cat", tmp_path / "field.toml")
    listed = {
        name: path.split("/")[-1] for name, path in tomllib.loads(made.text)["external"].items()
    }
    assert listed == {"eazy_c": "photz.pz", "eazy_py": "photz.h5"}
    assert not any("P(z)" in sentence for sentence in made.todo)


def test_a_band_with_a_stray_word_is_named(draft):
    settings = draft({"g": MAG, "g_err": ERR, "r": [*map(str, MAG[1:]), "faint"], "r_err": ERR})
    assert list(settings["bands"]) == ["g"]
    assert "row 200 has 'faint'" in draft.todo


def test_repeated_ids_are_passed_over(draft):
    assert draft({"id": np.zeros(200, int), "objID": np.arange(200)})["id"] == "objID"


@given(st.text(), st.text())
def test_names_stay_text(tmp_path_factory, key, name):
    page = Page(tmp_path_factory.getbasetemp())
    page.set(key, {"mag": name}, note=name)
    page.set("other", name, off=True)
    page.ask(name)
    assert tomllib.loads(page.text) == {key: {"mag": name}}


def test_a_source_finders_flux_is_the_radio_flux(draft):
    settings = draft({"i": MAG, "i_err": ERR, "E_Total_flux": ERR, "Total_flux": FLUX})
    assert settings["radio"]["flux"] == "Total_flux" and "radio frequency_mhz" in draft.todo


def test_an_earlier_output_is_mentioned_once(cli, draft, tmp_path):
    Table({"id": [1], "z_phot": [1.0], "z_err": [0.1]}).write(tmp_path / ".pz.csv")
    cli("convert", tmp_path / ".pz.csv", "-o", tmp_path / "out")
    draft({"i": MAG, "i_err": ERR})
    assert draft.todo.count("Left out the P(z) file") == 1


def test_an_outside_selector_proposes_itself_and_a_faulty_one_is_named(draft):
    @dataclass
    class Bright(photzplug.Selector):
        name = "bright"
        band: str

        @classmethod
        def propose(cls, bands, columns):
            return [("nearby", {"band": bands[0]})] if "i_err" in columns else []

        def select(self, sources):
            return sources.magnitude(self.band) < 22

    class Faulty(Bright):
        name = "faulty"

        @classmethod
        def propose(cls, bands, columns):
            return columns["absent"]

    with photzplug.register(Bright, Faulty):
        settings = draft({"i": MAG, "i_err": ERR})
    assert settings["populations"] == {"nearby": {"selector": "bright", "band": "i"}}
    assert "'faulty' failed to propose" in draft.todo


def test_a_name_for_an_error_must_be_borne_out_by_the_values(draft):
    bands = draft({"g_mag": MAG, "dg_mag": MAG - 22, "r_mag": MAG, "e_r_mag": MAG})["bands"]
    assert [band["err"] for band in bands.values()] == [0.1, 0.1]
    assert "no error column" in draft.todo


def test_an_unknown_filter_is_asked_for_with_the_likely_ones(draft):
    bands = draft({f"{b}{e}": ERR if e else MAG for b in "ugriz" for e in ("", "_err")})["bands"]
    assert not any("filter" in band for band in bands.values())
    assert "Likely: sdss (sdss_u0, sdss_g0, sdss_r0, sdss_i0, sdss_z0); " in draft.todo


@pytest.mark.parametrize(
    ("columns", "filters"),
    [
        (["f606w", "f814w", "f450w"], [None] * 3),
        (["f606w", "f435w"], ["acs_wfc_f606w", "acs_wfc_f435w"]),
        (["wfpc2_f606w", "f435w"], [None, "acs_wfc_f435w"]),
        (["uvis_f606w", "acs_f606w"], ["wfc3_uvis_f606w", "acs_wfc_f606w"]),
        (
            ["f200w", "niriss_f200w", "f115wn"],
            ["jwst_f200w", "jwst_niriss_f200w", "jwst_niriss_f115w"],
        ),
        (["uvot_w1", "g", "gHSC", "sdssr"], [None, None, "hsc_g", "sdss_r0"]),
        (["Pan-STARRS_g", "DECam_g"], ["panstarrs_g", "decam_g"]),
        (["VIS", "Y", "K"], ["Euclid-VIS", "Euclid-Y", None]),
    ],
)
def test_filters_that_names_tell(draft, columns, filters):
    table = {f"{c}_mag{e}": ERR if e else MAG for c in columns for e in ("", "err")}
    found = {band["mag"]: band.get("filter") for band in draft(table)["bands"].values()}
    assert found == {f"{c}_mag": name for c, name in zip(columns, filters, strict=True)}


@pytest.mark.parametrize(("offset", "system"), [(0, None), (2.699, "vega")])
def test_colours_tell_vega_from_ab(draft, offset, system):
    columns = {"imag": MAG, "e_imag": ERR, "W1mag": MAG - 1 - offset, "e_W1mag": ERR}
    assert draft(columns)["bands"]["w1"].get("system") == system
    assert "For w1: " in draft.todo


def test_plainly_named_columns_are_all_fluxes_or_all_magnitudes(draft):
    columns = {"g": FLUX, "eg": ERR, "r": FLUX, "er": ERR, "i": MAG, "ei": ERR}
    columns |= {"Skv": FLUX, "eSkv": ERR}
    assert ["flux" in band for band in draft(columns)["bands"].values()] == [True] * 3
    assert draft.text.endswith("not used:\n# Skv\n")


def test_colours_alone_get_advice(draft):
    draft({"iflux": FLUX, "ug": ERR, "gr": ERR})
    assert "ug, gr look like colours" in draft.todo


@pytest.fixture
def hats(tmp_path):
    for pixel in range(12):
        (folder := tmp_path / "hats/dataset/Norder=1/Dir=0").mkdir(parents=True, exist_ok=True)
        rows = np.arange(200 if pixel else 0)
        columns = {
            "objid": rows,
            "source_id": rows + 200 * pixel,
            "i": MAG[rows],
            "i_err": ERR[rows],
        }
        columns |= {"z_spec": Z[rows] if pixel == 11 else np.full(len(rows), -99.0)}
        columns |= {"g": MAG[rows] if pixel > 5 else np.full(len(rows), np.nan), "g_err": ERR[rows]}
        pq.write_table(pa.table(columns), folder / f"Npix={pixel}.parquet")
    (tmp_path / "hats/partition_info.csv").write_text("Norder,Npix\n1,0\n")
    return tmp_path / "hats"


@pytest.mark.parametrize("below", ["", "dataset/*/*/*.parquet"])
def test_partitions_are_sampled_from_all_through(cli, hats, tmp_path, below):
    cli("init", hats / below, "-o", tmp_path / "field.toml")
    config = photzplug.load_config(tmp_path / "field.toml")
    assert (config.catalog, config.spec.id) == (hats / below, "source_id")
    assert (list(config.spec.bands), config.spec.z_spec.column) == (["g", "i"], "z_spec")
    shown = " ".join(cli("inspect", hats / below).out.split())
    assert "partitions 12 rows about 2,160" in shown and "g_err float64" in shown
