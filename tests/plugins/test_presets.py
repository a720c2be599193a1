"""Tables in each survey's own names and units must read back as the AB magnitudes put in."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

import photzplug
from photzplug.catalog import Catalog
from photzplug.commands.init import draft_config
from photzplug.commands.init.sample import Sample
from photzplug.config.preset import DataModel
from photzplug.filters.libraries import named_curve
from photzplug.plugin_host.registry import registry
from photzplug.testing import check_plugin

N = 40
AB = np.linspace(17, 19, N)
ERR, EBV, IDS = np.full(N, 0.05), np.full(N, 0.1), np.arange(N) + 10**12
PRESETS = [offer.plugin for offer in registry.offers(photzplug.Preset)]


def mags(value, error, bands, shifts=0):
    """`shifts` are what the survey's magnitudes exceed the true AB ones by."""
    columns = {}
    for band, shift in zip(bands, np.broadcast_to(shifts, len(bands)), strict=True):
        columns |= {value.format(band): AB + shift, error.format(band): ERR}
    return columns


def fluxes(value, error, bands, zero_point, shifts=0):
    columns = {}
    for band, shift in zip(bands, np.broadcast_to(shifts, len(bands)), strict=True):
        flux = 10 ** (0.4 * (zero_point - AB - shift))
        noise = (0.05 * flux) ** (-2 if "ivar" in error.lower() else 1)
        columns |= {value.format(band): flux, error.format(band): noise}
    return columns


def each(name, bands, value):
    return {name.format(band): np.full(N, value) for band in bands}


def vectors(columns, **names):
    return {
        name: np.column_stack([v for key, v in columns.items() if key.startswith(start)])
        for name, start in names.items()
    }


LEGACY = fluxes("FLUX_{}", "FLUX_IVAR_{}", ["G", "R", "Z", "W1"], 22.5, 2.5 * np.log10(2))
LEGACY |= each("MW_TRANSMISSION_{}", ["G", "R", "Z", "W1"], 0.5) | {"EBV": EBV}
ALLWISE = mags("w{}mpro", "w{}sigmpro", "1234", [-2.699, -3.339, -5.174, -6.620])
SDSS = mags("modelMag_{}", "modelMagErr_{}", "ugriz", 0.2) | each("extinction_{}", "ugriz", 0.2)
TWO_MASS = mags("{}_m", "{}_msigcom", "jhk", [-0.91, -1.39, -1.85])
SLOAN = "sdss_u0 sdss_g0 sdss_r0 sdss_i0 sdss_z0"
WISE = "wise_w1 wise_w2 wise_w3 wise_w4"
CASES = {
    "legacy south": (LEGACY | each("RELEASE", "_", 9010), "decam_g decam_r decam_z wise_w1"),
    "legacy north": (LEGACY | each("RELEASE", "_", 9011), "bass_g bass_r mzls_z wise_w1"),
    "sdss": (mags("psfMag_{}", "psfMagErr_{}", "ugriz", 1) | SDSS, SLOAN),
    "sdss dereddened": (
        mags("dered_{}", "err_{}", "ugriz") | each("extinction_{}", "ugriz", 0.2),
        SLOAN,
    ),
    "sdss vectors": (
        vectors(
            fluxes("f{}", "ivar{}", "ugriz", 22.5, np.arange(5) / 10),
            MODELFLUX="f",
            MODELFLUX_IVAR="ivar",
        )
        | {"EXTINCTION": np.tile(np.arange(5) / 10, (N, 1))},
        SLOAN,
    ),
    "panstarrs": (fluxes("{}FKronFlux", "{}FKronFluxErr", "gy", 8.9), "panstarrs_g panstarrs_y"),
    "des": (
        mags("MAG_AUTO_{}", "MAGERR_AUTO_{}", "GY", [0.3186, 0.1048]) | {"EBV_SFD98": EBV},
        "decam_g decam_Y",
    ),
    "des dereddened": (
        mags("MAG_AUTO_{}", "MAGERR_AUTO_{}", "GY", 1)
        | mags("MAG_AUTO_{}_DERED", "MAGERR_AUTO_{}", "GY")
        | {"EBV_SFD98": EBV},
        "decam_g decam_Y",
    ),
    "hsc": (
        fluxes("{}_cmodel_flux", "{}_cmodel_fluxerr", "gi", 31.4, 0.2) | each("a_{}", "gi", 0.2),
        "hsc_g hsc_i",
    ),
    "hsc in cgs": (
        fluxes("{}_cmodel_flux", "{}_cmodel_fluxerr", "gi", -48.6)
        | mags("{}_cmodel_mag", "{}_cmodel_magerr", "gi"),
        "hsc_g hsc_i",
    ),
    "kids": (
        mags("MAG_GAAP_{}", "MAGERR_GAAP_{}", ["r", "Z", "Ks"]) | each("EXTINCTION_{}", "r", 0.2),
        "None vista_vircam_Z vista_vircam_Ks",
    ),
    "rubin": (
        fluxes("{}_cModelFlux", "{}_cModelFluxErr", "uy", 31.4, [0.4145, 0.1088]) | {"ebv": EBV},
        "lsst2023-u lsst2023-y",
    ),
    "euclid": (
        fluxes("FLUX_{}_2FWHM_APER", "FLUXERR_{}_2FWHM_APER", ["G_EXT_DECAM", "VIS", "H"], 23.9)
        | each("FLUX{}_G_EXT_HSC_2FWHM_APER", ["", "ERR"], np.nan),
        "decam_g Euclid-VIS Euclid-H",
    ),
    "allwise": (
        ALLWISE | mags("{}_m_2mass", "{}_msig_2mass", "k", -1.85),
        f"twomass_Ks {WISE}",
    ),
    "catwise": (mags("w{}mpro_pm", "w{}sigmpro_pm", "12", [-2.699, -3.339]), "wise_w1 wise_w2"),
    "unwise": (
        vectors(fluxes("f{}", "d{}", "12", 22.5, [-2.699, -3.339]), flux="f", dflux="d")
        | {"unwise_objid": IDS},
        "wise_w1 wise_w2",
    ),
    "vista": (
        mags("{}AperMag3", "{}AperMag3Err", ["j", "ks"], [-0.916, -1.827]),
        "vista_vircam_J vista_vircam_Ks",
    ),
    "ukidss": (
        mags("{}AperMag3", "{}AperMag3Err", "jk", [-0.938, -1.9]),
        "ukirt_wfcam_J ukirt_wfcam_K",
    ),
    "galex": (
        mags("{}_mag", "{}_magerr", ["fuv", "nuv"], [0.831, 0.8742]) | {"e_bv": EBV},
        "galex_FUV galex_NUV",
    ),
    "galex counts": (
        fluxes("{}_FLUX_AUTO", "{}_FLUXERR_AUTO", ["FUV", "NUV"], 20.08, [1.26, 0]),
        "galex_FUV galex_NUV",
    ),
    "spitzer": (
        fluxes("i{}_f_ap1", "i{}_df_ap1", "1", 23.9) | fluxes("m{}_f_psf", "m{}_df_psf", "1", 23.9),
        "spitzer_irac_ch1 spitzer_mips_24",
    ),
    "cosmos2020 classic": (
        fluxes("{}_FLUX_AUTO", "{}_FLUXERR_AUTO", ["SC_IA484", "HSC_i"], 23.9, [0.3622, 0.2])
        | fluxes("{}_FLUX", "{}_FLUXERR", ["IRAC_CH1"], 23.9, 0.0163)
        | {"EBV_MW": EBV},
        "suprime-IB484 hsc_i spitzer_irac_ch1",
    ),
    "lotss dr1": (
        fluxes("{}Flux", "{}FluxErr", ["gFAp", "gFKron", "w1"], 23.9) | {"Total_flux": AB},
        "panstarrs_g wise_w1",
    ),
    "lotss dr2": (
        mags("mag_{}", "magerr_{}", ["r", "w1"]) | {"Legacy_ID": IDS, "DEC": AB + 40},
        "bass_r wise_w1",
    ),
    "lotss dr2 luptitudes": (
        mags("lupt_{}", "lupterr_{}", ["z", "w2"]) | each("release", "_", 8000),
        "decam_z wise_w2",
    ),
    "lotss deep": (
        fluxes("{}_flux_corr", "{}_fluxerr_corr", ["g", "g_hsc", "ch1_swire"], 8.9)
        | mags("{}_mag_corr", "{}_magerr_corr", ["g", "g_hsc", "ch1_swire"]),
        "panstarrs_g hsc_g spitzer_irac_ch1",
    ),
    "a cross-match": (
        mags("{}_mag", "{}_magerr", ["nuv"]) | SDSS | TWO_MASS | ALLWISE,
        f"galex_NUV {SLOAN} twomass_J twomass_H twomass_Ks {WISE}",
    ),
    "two surveys of one band, with their names added": (
        mags("sdss_psfMag_{}", "sdss_psfMagErr_{}", "g")
        | mags("{}KronMag_2", "{}KronMagErr_2", "g"),
        "panstarrs_g sdss_g0",
    ),
}


@pytest.fixture
def draft(tmp_path):
    def draft(columns, *presets):
        Table(columns).write(tmp_path / "cat.fits", overwrite=True)
        draft.page = draft_config(tmp_path / "cat.fits", tmp_path / "field.toml", presets)
        draft.todo = " ".join(draft.page.todo)
        (tmp_path / "field.toml").write_text(draft.page.text)
        return tomllib.loads(draft.page.text)

    return draft


@pytest.mark.parametrize("case", CASES)
def test_a_surveys_table_is_read_on_ab_without_dust(draft, tmp_path, case):
    columns, filters = CASES[case]
    bands = draft(columns)["bands"]
    assert [str(band.get("filter")) for band in bands.values()] == filters.split()
    config = photzplug.load_config(tmp_path / "field.toml")
    sources = Catalog(config.catalog, config.spec).read(0, N)
    assert np.abs(sources.magnitudes - AB[:, None]).max() < 0.002
    assert np.abs(sources.magnitude_errors - 0.05).max() < 0.005
    assert "guess" not in draft.todo


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.name)
def test_every_filter_exists_and_the_manual_lists_the_preset(preset):
    check_plugin(preset)
    assert f"| `{preset.name}` |" in (Path(__file__).parents[2] / "docs/presets.md").read_text()


def test_vega_offsets_and_extinction_agree_with_the_curves():
    from sedpy.observate import Filter

    for model in (DataModel.of(preset()) for preset in PRESETS):
        for band in (band for band in model.bands.values() if band.filter):
            if band.vega_offset is not None:
                # W3's and W4's published offsets include corrections of the curves.
                bound = 0.07 if band.filter in ("wise_w3", "wise_w4") else 0.05
                assert abs(band.vega_offset + Filter(band.filter).ab_to_vega) < bound, band
            if band.extinction and 0.35 < (microns := named_curve(band.filter).pivot / 1e4) < 2.3:
                law = 3.1 * (microns / 0.55) ** (-1.1 if microns < 0.55 else -1.6)
                assert 0.75 < band.extinction / law < 1.2, band


def test_ids_masks_and_grades_of_spectra(draft):
    is_bad = np.arange(N) < 3
    extra = {"objID": IDS, "clean": 1 - is_bad, "z": AB / 20, "zWarning": 4 * is_bad}
    settings = draft(SDSS | extra)
    assert (settings["id"], settings["exclude"]) == ("objID", [{"column": "clean", "max": 0}])
    assert settings["z_spec"] == {"column": "z", "quality": {"column": "zWarning", "values": [0]}}
    assert "exclude" not in draft(SDSS | {"clean": 0 * IDS}) and "most rows" in draft.todo


def test_ids_of_several_columns_and_morphology(draft):
    columns = {"BRICKID": IDS // 20, "OBJID": IDS % 20, "TYPE": ["PSF", "REX"] * (N // 2)}
    settings = draft(LEGACY | columns | {"SPECTYPE": ["QSO"] * N})
    assert settings["id"] == ["BRICKID", "OBJID"]
    assert settings["classes"] == {"morphology": "TYPE", "column": "SPECTYPE"}
    assert "classes" not in draft(LEGACY | {"TYPE": ["PSF"] * N})
    assert draft(SDSS | {"ID": IDS % 20, "field": IDS // 20})["id"] == ["field", "ID"]


def test_only_the_harmful_mask_bits_exclude_a_row(draft, tmp_path):
    masks = np.ma.array([2, 2**12 + 1, 2**11, 2**13, *[0] * (N - 4)], mask=np.arange(N) == 3)
    draft(LEGACY | {"MASKBITS": masks})
    config = photzplug.load_config(tmp_path / "field.toml")
    assert np.flatnonzero(Catalog(config.catalog, config.spec).read(0, N).excluded).tolist() == [
        0,
        1,
    ]


def test_filters_stand_in_for_spectra(draft):
    draft(SDSS | {"objID": IDS})
    assert not draft.todo


def test_photometry_that_is_not_used_is_named(draft):
    draft(
        SDSS
        | ALLWISE
        | mags("petroMag_{}", "petroMagErr_{}", "ug")
        | {"Jmag": AB, "SKYFLUX": np.ones((N, 3))}
    )
    assert re.search("# Jmag = |# j = .*Jmag", draft.page.text)
    assert draft.page.text.endswith("not used:\n# petroMag_u, petroMag_g, SKYFLUX\n")


def test_both_cameras_in_one_table(draft):
    draft(LEGACY | {"RELEASE": np.where(np.arange(N) < 10, 9011, 9010)})
    assert "25% of the rows are from BASS and MzLS" in draft.todo


def test_a_dust_column_that_some_rows_lack_is_not_used(draft):
    columns = mags("{}_mag", "{}_magerr", ["nuv"]) | mags("psfMag_{}", "psfMagErr_{}", "gr")
    assert "ebv" not in draft(columns | {"e_bv": np.where(AB < 18, EBV, np.nan)})
    assert "'e_bv' may give Galactic extinction" in draft.todo


def test_a_surveys_id_does_not_claim_another_surveys_photometry(draft):
    bands = draft(mags("{}", "err_{}", "grz") | {"specObjID": IDS})["bands"]
    assert not any("filter" in band for band in bands.values())
    bands = draft(mags("{}Mag", "{}MagErr", ["i", "w1"]) | {"AllWISE": IDS})["bands"]
    assert "system" not in bands["w1"] and "taken as AB" in draft.todo


def test_the_manuals_preset_serves_as_a_file_and_as_a_plugin(draft, tmp_path):
    page = (Path(__file__).parents[2] / "docs/presets.md").read_text()
    (file := tmp_path / "mine.toml").write_text(re.search(r"(?s)```toml\n(# My .*?)```", page)[1])
    columns = fluxes("{}_total", "{}_noise", "GR", 31.4, [0.3186, 0.214]) | {"DUST": EBV}
    by_file = draft(columns, str(file))
    assert by_file["bands"]["g"]["filter"] == "decam_g" and by_file["ebv"] == "DUST"
    with photzplug.register(photzplug.Preset.from_file(file)):
        assert draft(columns) == by_file


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("source = ", "cannot be read"),
        ('source = ""\nbands.g = { filtre = "x" }', "bands.g: unknown key 'filtre'"),
        ('source = ""\nbands.g.filter = "absent_g"', "no filter is named 'absent_g'"),
        (
            'source = ""\nbands.g = {}\nphotometry = [{ mag = "m", err = "e", system = "vega" }]',
            "vega_offset",
        ),
    ],
)
def test_a_faulty_preset_is_named_and_stops_only_those_who_chose_it(draft, tmp_path, text, fault):
    (file := tmp_path / "faulty.toml").write_text(text)
    with pytest.raises(photzplug.ConfigError, match=f"preset faulty.*{fault}"):
        draft(SDSS, str(file))
    with photzplug.register(photzplug.Preset.from_file(file)):
        assert len(draft(SDSS)["bands"]) == 5 and fault in draft.todo


def read_back(tmp_path, columns, presets=()):
    """A table's draft, its bands, and by how much each is read as fainter than `AB`."""
    Table(columns).write(path := tmp_path / "joined.ecsv")
    page = draft_config(path, tmp_path / "field.toml", presets)
    bands = tomllib.loads(page.text)["bands"]
    read = Sample(path).sources({"bands": bands}).magnitudes
    return page, bands, dict(zip(bands, np.median(read - AB[:, None], axis=0), strict=True))


def vizier(bands, mark="", shifts=0):
    return mags("{}mag" + mark, "e_{}mag" + mark, bands, shifts)


def test_capitals_of_other_surveys_are_not_taken_for_sdss(tmp_path):
    columns = {"SDSS12": IDS} | vizier("GRIZ", shifts=-1) | vizier("ugriz")
    page, bands, _ = read_back(tmp_path, columns)
    assert tomllib.loads(page.text)["id"] == "SDSS12"
    assert [bands[band]["mag"] for band in "ugriz"] == [f"{band}mag" for band in "ugriz"]


@pytest.mark.parametrize(("own", "other"), [("_1", "_2"), ("_2", "_1"), ("_y", "_x"), ("_3", "_1")])
def test_of_joined_tables_with_the_same_names_the_surveys_own_is_taken(tmp_path, own, other):
    sdss = {"SDSS12": IDS} | vizier("u") | vizier("griz", own)
    panstarrs = {"objID": IDS} | vizier("griz", other, 1) | vizier("y")
    page, _, errors = read_back(tmp_path, sdss | panstarrs if own < other else panstarrs | sdss)
    assert [errors[band] for band in "ugriz"] == pytest.approx([0] * 5, abs=0.01)
    assert any(line.startswith("For g, r, i, z: two of the joined") for line in page.todo)


def test_ukidss_joined_to_vista_keeps_each_ones_filters(tmp_path):
    def table(mark, own):
        shared = mags("{}AperMag3" + mark, "{}AperMag3Err" + mark, "jh")
        return shared | mags("{}AperMag3", "{}AperMag3Err", [own])

    _, bands, _ = read_back(tmp_path, table("_1", "k") | table("_2", "ks"))
    filters = {band["mag"]: band["filter"] for band in bands.values()}
    assert (filters["jAperMag3_1"], filters["jAperMag3_2"]) == ("ukirt_wfcam_J", "vista_vircam_J")


@pytest.mark.parametrize(("band", "redshift"), [("z_1", "z_2"), ("z_2", "z_1")])
def test_a_join_parts_the_z_band_from_the_redshift(tmp_path, band, redshift):
    photometry = mags("{}", "err_{}", "ugri") | {band: AB, "err_z": ERR}
    spectra = {redshift: AB - 16.9}
    page, bands, _ = read_back(
        tmp_path, photometry | spectra if band < redshift else spectra | photometry
    )
    assert (bands["z"]["mag"], bands["z"]["filter"]) == (band, "sdss_z0")
    assert tomllib.loads(page.text)["z_spec"] == redshift


@pytest.mark.parametrize(
    ("unit", "zero_point"),
    [("_mJy", 16.4), (" (uJy)", 23.9), ("nJy", 31.4), ("_microJy", 23.9), ("Jy", 8.9)],
)
def test_a_unit_in_a_columns_name_keeps_its_prefix(tmp_path, unit, zero_point):
    columns = fluxes("{}_flux" + unit, "{}_err_flux" + unit, "gri", zero_point)
    assert read_back(tmp_path, columns)[2] == pytest.approx(dict.fromkeys("gri", 0), abs=0.01)


def test_a_flux_scaled_by_vega_magnitudes_is_put_on_ab(tmp_path):
    """As in SDSS's DR16 quasar catalogue."""
    wise, shifts = ["W1", "W2"], np.array([-2.699, -3.339]) - 1
    columns = mags("modelMag_{}", "modelMagErr_{}", "ugriz")
    columns |= fluxes("{}_FLUX", "{}_FLUX_IVAR", wise, 22.5, shifts)
    columns |= {"W1_MAG": AB + shifts[0], "W2_MAG": AB + shifts[1]}
    page, _, errors = read_back(tmp_path, columns)
    assert [errors["w1"], errors["w2"]] == pytest.approx([-1, -1], abs=0.01)
    assert any("suggest Vega" in line for line in page.todo)


def test_vistas_y_is_on_the_system_of_its_other_bands(tmp_path):
    columns = mags("hsc_{}_mag", "hsc_{}_magerr", "gri", 1)
    columns |= vizier(["Y", "J", "Ks"], shifts=[-0.6, -0.916, -1.827])
    errors = read_back(tmp_path, columns, ["vista"])[2]
    assert [errors[band] for band in ("y", "j", "ks")] == pytest.approx([0] * 3, abs=0.01)


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        (vizier("BVRI"), "For r, i: the magnitudes are taken as AB"),
        (SDSS | mags("t2_w{}mpro", "t2_w{}sigmpro", "12"), 'mag = "t2_w1mpro"'),
        (mags("hsc_{}", "hsc_{}_err", "gr") | each("A_{}", "gr", 0.1), "'A_g' may give Galactic"),
        (mags("dered_{}", "err_{}", "ugriz") | vizier(["NUV"]), "For nuv: unlike the other"),
    ],
)
def test_what_may_be_wrong_or_left_out_is_said(tmp_path, columns, said):
    assert said in read_back(tmp_path, columns)[0].text


def test_fluxes_that_cannot_share_a_unit_are_not_given_one(tmp_path):
    columns = fluxes("{}", "{}_IVAR", ["FUV", "NUV"], 22.5)
    columns |= fluxes("{}_flux", "{}_flux_err", "gri", 23.9)
    columns |= fluxes("{}FLUX", "{}FLUX_ERR", "JK", -48.6)
    errors = read_back(tmp_path, columns)[2]
    assert list(errors.values()) == pytest.approx([0] * 7, abs=0.01)


@pytest.mark.parametrize(
    ("columns", "filters"),
    [
        (vizier(["J", "H", "Ks"]) | {"AllWISE": IDS}, {None}),
        (mags("uvit_{}_mag", "uvit_{}_magerr", ["fuv", "nuv"]), {None}),
        (fluxes("LS10_flux_{}", "LS10_flux_ivar_{}", "gr", 22.5), {"decam_g", "decam_r"}),
        (fluxes("{}_psfflux_flux", "{}_psfflux_fluxerr", "gr", 31.4), {"hsc_g", "hsc_r"}),
    ],
)
def test_a_band_gets_its_own_surveys_filter_or_none(tmp_path, columns, filters):
    assert {band.get("filter") for band in read_back(tmp_path, columns)[1].values()} == filters
