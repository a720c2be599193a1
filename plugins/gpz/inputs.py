"""How the features are distributed, from rows that may lack some: their spreads and a mixture."""

from __future__ import annotations

import numpy as np

from photzplug.plugins.gpz import forms
from photzplug.plugins.gpz.blocks import group_by_missing

EM_STEPS = 20
NO_VARIANCE = 1e-8


def standardisation(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and standard deviation, skipping NaN; 1 for one that does not vary."""
    counts = np.maximum(np.isfinite(features).sum(axis=0), 1)
    mean = np.nansum(features, axis=0) / counts
    spread = np.sqrt(np.nansum((features - mean) ** 2, axis=0) / counts)
    return mean, np.where(spread > 1e-10 * np.abs(mean), spread, 1.0)


def fill_missing(x: np.ndarray, fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardised x with gaps filled by regression on the `fitted` rows, and their covariance.

    This is expectation-maximisation, as a covariance built pair by pair can be indefinite.
    """
    filled = np.insert(np.nan_to_num(x), 0, 1, axis=1)
    second_moments = filled[fitted].T @ filled[fitted] / fitted.sum()
    incomplete = [(missing, rows) for missing, rows in group_by_missing(x) if missing.any()]
    for _ in range(EM_STEPS if incomplete else 0):
        # The inverse of the second moments of [1, x] is the Gaussian's form, up to a constant.
        form = np.linalg.inv(second_moments + NO_VARIANCE * np.eye(len(second_moments)))
        unseen = np.zeros_like(second_moments)
        for missing, rows in incomplete:
            gap = forms.Gap(form, missing)
            filled[rows] = filled[rows] @ gap.fill.T
            unseen[gap.block] += fitted[rows].sum() * np.linalg.inv(gap.curvature)
        second_moments = (filled[fitted].T @ filled[fitted] + unseen) / fitted.sum()
    mean = second_moments[0, 1:]
    return filled[:, 1:], second_moments[1:, 1:] - np.outer(mean, mean)


def mixture(
    filled: np.ndarray, covariance: np.ndarray, z: np.ndarray, n_slices: int
) -> tuple[np.ndarray, np.ndarray]:
    """The forms and shares of one Gaussian per slice of redshift, to draw missing features from.

    GPz++ has the bases serve for this, but they are far broader than the data.
    """
    n, d = filled.shape
    slices = np.array_split(np.argsort(z), n_slices)
    unseen = covariance - _covariance(filled) + 100 * NO_VARIANCE * np.eye(d)
    means = np.array([filled[rows].mean(axis=0) for rows in slices])
    # Each slice borrows d rows' worth of the whole covariance, so that it is never singular.
    pooled = [(len(r) * _covariance(filled[r]) + d * covariance) / (len(r) + d) for r in slices]
    shares = np.array([len(rows) / n for rows in slices])
    return forms.gaussians(means, pooled + unseen), shares


def _covariance(x: np.ndarray) -> np.ndarray:
    return np.atleast_2d(np.cov(x, rowvar=False, bias=True))


def principal_axes(covariance: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The spread along each axis, and the axes as rows. An axis with no spread is given 1.

    Few rows understate the narrowest spreads, and whitening by those would magnify noise. So each
    variance is raised by features / rows, which vanishes for a large sample.
    """
    variances, axes = np.linalg.eigh(covariance)
    raised = variances + len(variances) / n_rows
    return np.sqrt(np.where(variances > 100 * NO_VARIANCE, raised, 1.0)), axes.T
