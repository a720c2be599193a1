"""Averages of the bases, and of their products, over noisy and missing inputs.

A Gaussian mixture, of `components` (as forms) with `shares`, describes the inputs. Under each
component, the missing features of a row are Gaussian given the observed ones.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from photzplug.plugins.gpz import forms
from photzplug.plugins.gpz.blocks import BLOCK_ROWS, group_by_missing, log_values
from photzplug.plugins.gpz.tuning import GPzTuning

VALUES_AT_ONCE = 2**18


def average_over_inputs(
    bases: np.ndarray,
    components: np.ndarray,
    shares: np.ndarray,
    x: np.ndarray,
    sigma: np.ndarray | None,
    linear: np.ndarray,
    quadratic: np.ndarray,
    tuning: GPzTuning,
) -> np.ndarray:
    """The mean of a.phi for each a in `linear`, then of phi' Q phi for each Q in `quadratic`."""
    j, k = np.tril_indices(len(bases))
    products = np.concatenate([bases, bases[j] + bases[k]])
    factors = np.zeros((len(products), len(linear) + len(quadratic)))
    factors[: len(bases), : len(linear)] = linear.T
    factors[len(bases) :, len(linear) :] = (quadratic[:, j, k] + (j != k) * quadratic[:, k, j]).T
    step = BLOCK_ROWS * max(1, VALUES_AT_ONCE // (BLOCK_ROWS * len(products)))

    averages = np.zeros((len(x), factors.shape[1]))
    for missing, group in group_by_missing(x):
        seen, noise = x[:, ~missing][group], None if sigma is None else sigma[:, ~missing][group]
        cases = _cases(
            components,
            shares,
            products,
            missing,
            x[group],
            _take(sigma, group),
            tuning.negligible_share,
        )
        for weights, averaged in cases:
            coefficients = forms.pack(averaged)
            relevant = np.flatnonzero(weights > tuning.negligible_share)
            for start in range(0, len(relevant), step):
                rows = relevant[start : start + step]
                ln_phi = log_values(seen[rows], _take(noise, rows), coefficients)
                phi = np.exp(np.clip(ln_phi, -200, tuning.most_ln_phi))
                averages[group[rows]] += weights[rows, None] * (phi @ factors)
    return averages.T


def _cases(
    components: np.ndarray,
    shares: np.ndarray,
    products: np.ndarray,
    missing: np.ndarray,
    x: np.ndarray,
    sigma: np.ndarray | None,
    negligible: float,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Per component: each row's weight, and `products` as forms in the observed features alone."""
    if not missing.any():
        yield np.ones(len(x)), products
        return
    gaps = [forms.Gap(component, missing) for component in components]
    logs = log_values(x, sigma, forms.pack(np.array([gap.marginal for gap in gaps])))
    with np.errstate(divide="ignore"):
        logs += np.log(shares)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    kept = np.flatnonzero(np.append(True, ~missing))
    for weight, gap in zip(weights.T, gaps, strict=True):
        if weight.max() > negligible:
            yield weight, gap.average(products).forms[:, kept[:, None], kept]


def _take(sigma: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if sigma is None else sigma[rows]
