"""GPz's prediction averaged over noisy and missing inputs.

A Gaussian mixture describes the inputs. Under each of its components, the missing features of a row
are Gaussian given the observed ones, so the means of the bases and of their products are exact.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from photzplug._ext.gpz_averages import Averager
from photzplug.plugins.gpz import forms
from photzplug.plugins.gpz.blocks import log_values

if TYPE_CHECKING:
    from photzplug.plugins.gpz.model import GPzModel

ROWS_AT_ONCE = 2048
LEAST_ALIKE = 8  # Fewer rows with one pattern of missing features do not repay a table for it.


class Moments(NamedTuple):
    """Per row: the mean of phi' K phi, and the means and variances of z and of ln noise."""

    density: np.ndarray
    z_variance: np.ndarray
    ln_noise_variance: np.ndarray
    z: np.ndarray
    ln_noise: np.ndarray


def average_over_inputs(model: GPzModel, x: np.ndarray, sigma: np.ndarray | None) -> Moments:
    """For standardised features `x`, which are NaN where missing, with 1-sigma noise or None."""
    missing = np.isnan(x)
    counts = missing.sum(axis=1)
    order, groups, alike = _grouped(missing, counts, sigma is not None)
    bases = forms.square(forms.roots_of(model.centres, model.shapes, model.rotation))
    stacked = np.concatenate([bases, model.components + forms.RIDGE * np.eye(x.shape[1] + 1)])
    averager = _averager(model, stacked, counts.max() if sigma is None else x.shape[1])
    coefficients, sums = forms.pack(stacked), np.empty((len(Moments._fields), len(x)))
    for start in range(0, len(x), ROWS_AT_ONCE):
        span = slice(start, start + ROWS_AT_ONCE)
        rows = order[span]
        starts = np.flatnonzero(np.diff(groups[span], prepend=-1))
        some, found = np.ascontiguousarray(x[rows]), np.zeros((len(sums), len(rows)))
        averager.average(
            some,
            None if sigma is None else np.ascontiguousarray(sigma[rows]),
            log_values(some, coefficients),
            np.append(starts, len(rows)),
            alike[span][starts].view(np.uint8),
            found,
        )
        sums[:, rows] = found
    density, z_squared, ln_noise_squared, z, ln_noise = sums
    return Moments(
        np.maximum(density, 0),
        np.maximum(z_squared - z**2, 0),
        np.maximum(ln_noise_squared - ln_noise**2, 0),
        model.z_mean + np.where(missing, 0, x) @ model.trend + z,
        model.b + ln_noise,
    )


def _grouped(
    missing: np.ndarray, counts: np.ndarray, noisy: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An order for the rows and, in that order, each one's group and whether that is `alike`.

    A common pattern of missing features is a group. Other rows are grouped by how many they lack.
    """
    groups = counts.copy()
    if not noisy:
        patterns = np.packbits(missing, axis=1)
        order = np.lexsort(patterns.T)
        numbers = np.append(0, np.cumsum(np.diff(patterns[order], axis=0).any(axis=1)))
        common = np.bincount(numbers)[numbers] >= LEAST_ALIKE
        groups[order[common]] = missing.shape[1] + 1 + numbers[common]
    order = np.argsort(groups, kind="stable")
    return order, groups[order], groups[order] > missing.shape[1]


def _averager(model: GPzModel, stacked: np.ndarray, most: int) -> Averager:
    w, v, trend = (np.ascontiguousarray(a, np.float64) for a in (model.w, model.v, model.trend))
    j, k = np.tril_indices(len(w))
    squares = np.stack([model.w_covariance, np.outer(w, w), np.outer(v, v)], axis=2)
    weights = np.ascontiguousarray(squares[j, k] + (j != k)[:, None] * squares[k, j])
    curvatures = stacked[len(w) :, 1:, 1:]
    with np.errstate(divide="ignore"):
        ln_shares = np.log(model.shares) + np.linalg.slogdet(curvatures)[1] / 2
    negligible = model.tuning.negligible_share
    return Averager(stacked, ln_shares, w, v, trend, weights, most, forms.RIDGE, negligible)
