"""Inputs in which the answer is hidden are refused, and honest ones like them are not."""

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

import photzplug
from photzplug import Gaussians, Grid, InputError, PDFs
from photzplug.demo import simulate
from photzplug.fitting.leaks import copies_redshifts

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
    "column", [np.round(PHOTO_Z, 2), np.where(FIELD.catalog["i_mag"] < 21, Z**0.1, np.nan)]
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
    with pytest.raises(InputError, match=r"external\.run gives each source.*FIX_ZSPEC"):
        fit(external={"run": fixed})


def test_a_run_that_is_as_sharp_without_spectra_is_not():
    assert "run" in fit(external={"run": on_one_node(Z)}).metrics["member"]
