"""A number that many rows share is a fill, unless rounding, a cluster or a limit explains it."""

import numpy as np
import pytest

from photzplug.catalog import Catalog, CatalogSpec, with_ranges
from photzplug.data.sources import Cell

RNG = np.random.default_rng(0)
Z = RNG.gamma(2, 0.5, 600) + 0.02


def learned(table, **settings):
    catalog = Catalog(table, with_ranges(CatalogSpec.parse(settings), [table]))
    return catalog.read(0, catalog.n_rows)


@pytest.mark.parametrize("decimals", [2, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("fill", [5.99, 1.0, 0.01, 0.999, 2.5, 4.44])
def test_a_piled_redshift_is_a_marker(fill, dtype, decimals):
    z = np.r_[Z.round(decimals), [fill] * 300].astype(dtype)
    np.testing.assert_array_equal(np.isnan(learned({"z": z}, z_spec="z").z_spec), z == z[-1])


@pytest.mark.parametrize(
    "more",
    [Z.round(1) + 0.1, Z.round(2), [0.308] * 300, RNG.normal(0.5, 0.005, 300).round(2)],
    ids=["one decimal", "two decimals", "a cluster's own", "cluster members"],
)
def test_real_piles_are_kept(more):
    z = np.r_[Z, more]
    np.testing.assert_array_equal(learned({"z": z}, z_spec="z").z_spec, z)


@pytest.mark.parametrize(
    ("kind", "value", "error", "state"),
    [
        ("mag", 30, 1, Cell.NOT_OBSERVED),
        ("mag", 23, 0.1, Cell.NOT_OBSERVED),
        ("flux", -9, 1, Cell.NOT_OBSERVED),
        ("mag", 23.9, 0.75, Cell.MEASURED),  # the 1-sigma limit, in place of a non-detection
        ("flux", 0, 1, Cell.MEASURED),
    ],
)
def test_piles_in_a_band(kind, value, error, state):
    flux = np.geomspace(2, 300, 500)  # microjansky, with errors of 1
    values, errors = (
        (flux, flux * 0 + 1) if kind == "flux" else (23.9 - 2.5 * np.log10(flux), 1 / flux)
    )
    table = {"v": np.r_[values, [value] * 100], "e": np.r_[errors, [error] * 100]}
    band = {kind: "v", "err": "e"} | ({"unit": "uJy"} if kind == "flux" else {})
    states = learned(table, bands={"r": band}).state[:, 0]
    assert states.tolist() == [Cell.MEASURED] * 500 + [state] * 100
