"""Inputs in which the answer is hidden are refused, and honest ones like them are not."""

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

import photzplug
from photzplug import Gaussians, Grid, InputError, PDFs
from photzplug.demo import FIT_GRID, chi_square, simulate
from photzplug.fitting.redshift_copies import copies_redshifts
from photzplug.fitting.training_set import gather

FIELD = simulate(400)
Z, HAS = FIELD.z_true, FIELD.catalog["z_spec"] > 0
PHOTO_Z = Z + 0.03 * (1 + Z) * np.random.default_rng(0).standard_normal(400)
KEYS = {"id": "id", "z_spec": "z_spec", "fitting": {"folds": 2}}
KEYS["bands"] = {b: {"mag": f"{b}_mag", "err": f"{b}_magerr"} for b in "gri"}


def fit(column=None, **changes):
    options = {"n_members": 1, "n_steps": 10, "features": [] if column is None else ["x"]}
    catalog = Table(FIELD.catalog | ({} if column is None else {"x": column}))
    return photzplug.fit(KEYS | {"estimators": {"mixture": options}, "catalog": catalog} | changes)


@pytest.mark.parametrize("blank", [np.nan, -99, 0])
def test_a_feature_that_only_spectra_give_is_refused(blank):
    with pytest.raises(InputError, match=r"'x' has a value.*comes from the spectra"):
        fit(np.where(HAS, np.log10(FIELD.catalog["radio_flux"] * Z**2), blank))


def test_so_is_a_spectroscopic_class():
    with pytest.raises(InputError, match="make it a population"):
        fit(np.where(HAS, np.where(FIELD.catalog["is_quasar"], "QSO", "GALAXY"), ""))


@pytest.mark.parametrize("decimals", [2, 3, 8])
def test_a_feature_that_mixes_in_the_spectra_is_refused(decimals):
    with pytest.raises(InputError, match="'x' holds the spectroscopic redshift"):
        fit(np.round(np.where(HAS, Z, PHOTO_Z), decimals))


@pytest.mark.parametrize(
    "column", [np.round(PHOTO_Z, 2), np.where(FIELD.catalog["i_mag"] < 21, PHOTO_Z**2, np.nan)]
)
def test_a_photo_z_or_a_column_for_bright_sources_is_no_leak(column):
    assert fit(column).columns == ["x"]


@given(
    st.integers(0, 99), st.sampled_from([0.002, 0.01, 0.05]), st.integers(2, 7), st.integers(3, 7)
)
def test_no_honest_estimate_is_taken_for_a_copy(seed, scatter, decimals, their_decimals):
    rng = np.random.default_rng(seed)
    z = rng.uniform(0, 2, 2000)
    if scatter > 10.0**-decimals / 2:
        estimate = np.round(z + scatter * rng.standard_normal(2000), decimals)
        assert not copies_redshifts(estimate, np.round(z, their_decimals))


def test_a_z_spec_that_is_filled_with_photo_z_is_refused():
    catalog = FIELD.catalog | {"z_phot": PHOTO_Z, "z_best": np.where(HAS, Z, PHOTO_Z)}
    with pytest.raises(InputError, match="'z_best' equals 'z_phot'"):
        fit(catalog=catalog, z_spec="z_best")
    assert fit(catalog=catalog | {"z_phot": catalog["z_best"]}).metrics


def on_one_node(z):
    grid = Grid(np.expm1(np.arange(0.01, 2.1, 0.01)))
    return PDFs.from_density(grid, np.eye(len(grid))[np.abs(grid.z - z[:, None]).argmin(axis=1)])


@pytest.mark.parametrize(
    "fixed",
    [on_one_node(np.where(HAS, Z, 0.01)), Gaussians(np.where(HAS, Z, PHOTO_Z), 0 * Z + 0.1)],
)
def test_a_run_fixed_at_z_spec_is_refused(fixed):
    with pytest.raises(InputError, match=r"external\.run gives sources.*FIX_ZSPEC"):
        fit(external={"run": fixed})


def test_a_run_that_is_as_sharp_without_spectra_is_not():
    assert "run" in fit(external={"run": on_one_node(Z)}).metrics["member"]


def check(column=None, **changes):
    """The checks of a fit, without the fit."""
    options = {"features": [] if column is None else ["x"]}
    catalog = FIELD.catalog | ({} if column is None else {"x": column})
    keys = KEYS | {"estimators": {"mixture": options}, "catalog": catalog} | changes
    return gather(photzplug.load_config(keys), np.random.default_rng(0))


def noise(sigma, seed=1):
    return np.random.default_rng(seed).normal(0, sigma, 400)


def some(share):
    return np.random.default_rng(2).random(400) < share


def bells(centre, sigma):
    return -0.5 * ((FIT_GRID.z - centre[:, None]) / np.reshape(sigma, (-1, 1))) ** 2


def template_run(pinned=0.0, overconfidence=1):
    ln_p = -overconfidence * chi_square(FIELD.flux, FIELD.error, "stellar") / 2
    ln_p = np.where((HAS & some(pinned))[:, None], bells(Z, 0.003), ln_p)
    return PDFs.from_ln_likelihood(FIT_GRID, ln_p)


OTHER_Z_BEST = np.where(HAS, Z + noise(0.0003), PHOTO_Z)


@pytest.mark.parametrize(
    "member",
    [
        template_run(0.3),
        template_run(0.9),
        Gaussians(OTHER_Z_BEST, np.where(HAS, 0.001, 0.1)),
        Gaussians(OTHER_Z_BEST, np.full(400, 0.1)),
        Gaussians(np.where(some(0.3), OTHER_Z_BEST, PHOTO_Z), np.full(400, 0.1)),
        PDFs.from_ln_likelihood(FIT_GRID, bells(OTHER_Z_BEST, 0.1 * (1 + Z))),
    ],
)
def test_a_member_with_some_of_the_spectra_or_with_others_is_refused(member):
    with pytest.raises(InputError, match=r"external\.run gives sources"):
        check(external={"run": member})


def test_overconfident_and_narrow_band_members_are_not():
    bright = FIELD.catalog["i_mag"] < np.median(FIELD.catalog["i_mag"])
    sigma = 0.0002 * np.hypot(1, 10 ** (0.4 * (FIELD.catalog["i_mag"].clip(0, 26) - 20))) * (1 + Z)
    members = {"sure": template_run(0, 100), "narrow": Gaussians(Z + sigma * noise(1), sigma)}
    for has in HAS, HAS & bright, bright:
        catalog = FIELD.catalog | {"z_spec": np.where(has, Z, -99)}
        assert len(check(catalog=catalog, external=members).members) == 3


@pytest.mark.parametrize("share", [0.3, 1])
def test_a_feature_with_other_spectra_of_the_sources_is_refused(share):
    with pytest.raises(InputError, match="'x' holds the spectroscopic redshift"):
        check(np.where(some(share), OTHER_Z_BEST, PHOTO_Z))


def test_so_is_one_with_the_nearest_node_of_a_fit():
    def snapped(z):
        return np.expm1(0.01 * np.rint(np.log1p(z) / 0.01))

    with pytest.raises(InputError, match="'x' holds the spectroscopic redshift"):
        check(snapped(np.where(HAS, Z, PHOTO_Z)))
    assert check(snapped(Z + noise(0.005) * (1 + Z))).columns == ["x"]


def test_a_spectroscopic_feature_is_refused_though_its_blanks_differ():
    blanks = np.resize([-99, np.nan, -1, 99.9], 400)
    with pytest.raises(InputError, match="comes from the spectra"):
        check(np.where(HAS, noise(1), blanks))


def derived(z):
    distance = z * (1 + z) / (1 + 0.25 * z)
    g, r, i = (FIELD.catalog[f"{band}_mag"] for band in "gri")
    magnitude = np.where((g < 50) & (r < 50) & (i < 50), i + 0.3 * (g - r), np.nan)
    return magnitude - 5 * np.log10(distance) - 43, 10 ** (30 - 0.4 * i) * distance**2


@pytest.mark.parametrize("which", [0, 1], ids=["absolute magnitude", "luminosity"])
def test_a_feature_computed_from_z_best_is_refused_and_from_a_photo_z_is_not(which):
    photo_z = np.abs(PHOTO_Z)
    with pytest.raises(InputError, match="computed from the spectroscopic redshift"):
        check(derived(np.where(HAS, Z, photo_z))[which])
    assert check(derived(photo_z)[which]).columns == ["x"]


def test_a_colour_or_a_narrow_band_photo_z_is_no_leak():
    for column in FIELD.catalog["g_mag"] - FIELD.catalog["r_mag"], Z + noise(0.002) * (1 + Z):
        assert check(column).columns == ["x"]


@pytest.mark.parametrize(("name", "failed"), [("lp_zBEST", 0), ("EZ_z", 0.1)])
def test_z_best_is_told_by_its_values(name, failed):
    z_best = np.where(HAS, Z, np.where(some(failed), -99, PHOTO_Z))
    with pytest.raises(InputError, match=f"'z_spec' equals '{name}'"):
        check(catalog=FIELD.catalog | {name: PHOTO_Z, "z_spec": z_best})


@pytest.mark.parametrize(
    "columns",
    [
        {"z_sdss": np.where(some(0.5), Z, Z + noise(3e-4)), "z_desi": np.where(some(0.5), -99, Z)},
        {"z_phot": np.where(HAS & some(0.5), Z, PHOTO_Z)},
        {"z_phot": np.where(some(0.8), Z, PHOTO_Z).round(4), "z_spec": Z},
        {"z_phot": np.where(some(0.8), Z, PHOTO_Z.round(3)), "z_spec": Z},
    ],
)
def test_merged_spectra_and_a_photo_z_set_to_them_are_pure(columns):
    assert len(check(catalog=FIELD.catalog | columns).sources) >= HAS.sum()
