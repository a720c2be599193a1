"""A small simulated field that never touches the disk."""

import tomllib

import numpy as np

from photzplug.demo import FIT_GRID, LIBRARIES, chi_square, simulate
from photzplug.demo.field import CONFIGURATION

SETTINGS = tomllib.loads(CONFIGURATION) | {"fitting": {"folds": 2}}
SETTINGS = {key: SETTINGS[key] for key in SETTINGS.keys() - {"catalog", "external", "radio"}}
QUICK_MIXTURE = {"mixture": {"n_steps": 100, "n_members": 2}}
TRAINING, NEW = simulate(500), simulate(120, first_id=1001)


def template_fits(field):
    """The pair (z, densities)."""
    chi2 = chi_square(field.flux, field.error, next(iter(LIBRARIES)))
    return FIT_GRID.z, np.exp((chi2.min(axis=1, keepdims=True) - chi2) / 8)


def assert_same(found, expected, atol=0.0):
    np.testing.assert_allclose(found.pdfs.values, expected.pdfs.values, rtol=atol, atol=atol)
    assert list(found.columns) == list(expected.columns)
    for name in ("id", "n_members"):
        np.testing.assert_array_equal(found.columns[name], expected.columns[name])
    np.testing.assert_allclose(found.columns["z_median"], expected.columns["z_median"], atol=atol)
