"""The decorrelating rotation, from rows that may lack features."""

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


def fill_missing(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardised x with gaps filled by regression, and its covariance.

    This is expectation-maximisation, as a covariance built pair by pair can be indefinite.
    """
    filled = np.insert(np.nan_to_num(x), 0, 1, axis=1)
    second_moments = filled.T @ filled / len(x)
    incomplete = [(missing, rows) for missing, rows in group_by_missing(x) if missing.any()]
    for _ in range(EM_STEPS if incomplete else 0):
        # The inverse of the second moments of [1, x] is the Gaussian's form, up to a constant.
        form = np.linalg.inv(second_moments + NO_VARIANCE * np.eye(len(second_moments)))[None]
        unseen = np.zeros_like(second_moments)
        for missing, rows in incomplete:
            filled[rows] = filled[rows] @ forms.completions(form, missing)[0].T
            lost = 1 + np.flatnonzero(missing)
            scatter = np.linalg.inv(forms.missing_block(form, missing)[0])
            unseen[lost[:, None], lost] += len(rows) * scatter
        second_moments = (filled.T @ filled + unseen) / len(x)
    mean = second_moments[0, 1:]
    return filled[:, 1:], second_moments[1:, 1:] - np.outer(mean, mean)


def principal_axes(covariance: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The spread along each axis, and the axes as rows. An axis with no spread is given 1.

    Few rows understate the narrowest spreads, and whitening by those would magnify noise. So each
    variance is raised by features / rows, which vanishes for a large sample.
    """
    variances, axes = np.linalg.eigh(covariance)
    raised = variances + len(variances) / n_rows
    return np.sqrt(np.where(variances > 100 * NO_VARIANCE, raised, 1.0)), axes.T
