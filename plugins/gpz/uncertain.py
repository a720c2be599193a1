"""Averages of the bases, and of their products, over noisy and missing inputs.

The bases double as a Gaussian mixture that describes the inputs. Under each of its components,
the missing features of a row are Gaussian given the observed ones.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from photzplug.plugins.gpz import forms
from photzplug.plugins.gpz.blocks import BLOCK_ROWS, group_by_missing, log_values

NEGLIGIBLE_SHARE = 1e-8
EM_STEPS, EM_TOLERANCE, EM_MAX_ROWS = 100, 1e-4, 20_000
VALUES_AT_ONCE = 2**18


def fit_shares(bases: np.ndarray, x: np.ndarray, sigma: np.ndarray | None) -> np.ndarray:
    """The mixture's weights, by expectation-maximisation."""
    sample = slice(None, None, -(-len(x) // EM_MAX_ROWS))
    x, sigma = x[sample], _take(sigma, sample)
    densities = np.concatenate(
        [
            _relative(_log_densities(bases, missing, x[rows], _take(sigma, rows)))
            for missing, rows in group_by_missing(x)
        ]
    )
    shares = np.full(len(bases), 1 / len(bases))
    for _ in range(EM_STEPS):
        previous, shares = shares, shares * ((1 / (densities @ shares)) @ densities) / len(x)
        if np.abs(shares - previous).max() < EM_TOLERANCE:
            break
    return shares


def average_over_inputs(
    bases: np.ndarray,
    shares: np.ndarray,
    x: np.ndarray,
    sigma: np.ndarray | None,
    linear: np.ndarray,
    quadratic: np.ndarray,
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
        components = _components(bases, shares, products, missing, x[group], _take(sigma, group))
        for weights, averaged in components:
            coefficients = forms.pack(averaged)
            relevant = np.flatnonzero(weights > NEGLIGIBLE_SHARE)
            for start in range(0, len(relevant), step):
                rows = relevant[start : start + step]
                ln_phi = log_values(seen[rows], _take(noise, rows), coefficients)
                phi = np.exp(np.clip(ln_phi, -200, 0))
                averages[group[rows]] += weights[rows, None] * (phi @ factors)
    return averages.T


def _components(
    bases: np.ndarray,
    shares: np.ndarray,
    products: np.ndarray,
    missing: np.ndarray,
    x: np.ndarray,
    sigma: np.ndarray | None,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Per component: each row's weight, and `products` as forms in the observed features alone."""
    if not missing.any():
        yield np.ones(len(x)), products
        return
    with np.errstate(divide="ignore"):
        weights = _relative(np.log(shares) + _log_densities(bases, missing, x, sigma))
    weights /= weights.sum(axis=1, keepdims=True)
    lost, kept = 1 + np.flatnonzero(missing), np.flatnonzero(np.append(True, ~missing))
    completions = forms.completions(bases, missing)[:, :, kept]
    curvatures = forms.missing_block(bases, missing)
    for weight, completion, curvature in zip(weights.T, completions, curvatures, strict=True):
        if weight.max() <= NEGLIGIBLE_SHARE:
            continue
        # Integrate over the missing features' departure from the component's peak.
        completed = products @ completion
        coupling, joint = completed[:, lost], products[:, lost[:, None], lost] + curvature
        averaged = completion.T @ completed - coupling.mT @ np.linalg.solve(joint, coupling)
        averaged[:, 0, 0] += np.linalg.slogdet(joint)[1] - np.linalg.slogdet(curvature)[1]
        yield weight, averaged


def _log_densities(
    bases: np.ndarray, missing: np.ndarray, x: np.ndarray, sigma: np.ndarray | None
) -> np.ndarray:
    """ln of each component's density at the observed features, up to a constant."""
    completions = forms.completions(bases, missing)
    marginal = forms.pack(completions.mT @ bases @ completions)
    return log_values(x, sigma, marginal) + forms.log_heights(bases, missing)


def _relative(logs: np.ndarray) -> np.ndarray:
    """Each row over its largest value, with a floor that keeps later products from underflow."""
    return np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))


def _take(sigma: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if sigma is None else sigma[rows]
