"""Fitting densities whose logarithm is a weighted sum of terms, with weights that vary by source.

The pool and the consensus calibration are both of this form. ext/loglinear.pyx makes the terms.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from photzplug._ext.loglinear import Terms
from photzplug.data.grid import Grid
from photzplug.data.panel import Panel

# The columns of `context`. One per population, galaxies aside, follows them.
CONSTANT, MAGNITUDE, SHARPNESS, NEAR_EDGE, PAST_EDGE = range(5)

Link = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class ContextTuning:
    """The limits that keep a wild source from getting wild weights. They are saved with the scales.

    They were set while developing on the samples of docs/accuracy.md, and not measured one by one.

    Attributes:
        least_peak: A P(z) with a lower peak counts as no flatter than this.
        most_deviations: Magnitude and sharpness count up to this many standard deviations.
        most_novelty: Novelty counts up to this.
        least_spread: The least standard deviation by which either is divided.
    """

    least_peak: float = 0.1
    most_deviations: float = 2.0
    most_novelty: float = 30.0
    least_spread: float = 0.1


def context_scales(panel: Panel, peaks: np.ndarray) -> list[float]:
    """What `context` needs to know of the training sources. Save it with the coefficients.

    Args:
        panel: The training sources.
        peaks: The height of each one's P(z).

    Returns:
        The mean and spread of the magnitudes, the same of ln `peaks`, and then the first three
        limits of `ContextTuning`.
    """
    tuning = ContextTuning()
    columns = panel.magnitude, np.log(peaks.clip(tuning.least_peak))
    moments = [float(x) for c in columns for x in (c.mean(), max(c.std(), tuning.least_spread))]
    return [*moments, tuning.least_peak, tuning.most_deviations, tuning.most_novelty]


def context(panel: Panel, peaks: np.ndarray, scales: list[float]) -> np.ndarray:
    """What weights may depend on: a row per source, with columns of order 1."""
    least_peak, most, most_novelty = scales[4:]
    flags = list(panel.sources.populations.values())[:-1]
    columns = np.ones((PAST_EDGE + 1 + len(flags), len(panel)))
    columns[MAGNITUDE] = (panel.magnitude - scales[0]) / scales[1]
    columns[SHARPNESS] = (np.log(np.maximum(peaks, least_peak)) - scales[2]) / scales[3]
    np.minimum(np.maximum(columns, -most, out=columns), most, out=columns)  # quicker than clip
    columns[NEAR_EDGE] = np.minimum(panel.novelty, 1)
    columns[PAST_EDGE] = np.log(np.minimum(np.maximum(panel.novelty, 1), most_novelty))
    for column, flag in enumerate(flags, PAST_EDGE + 1):
        columns[column] = flag
    return columns.T


def spread_table(spreads: np.ndarray, n_columns: int) -> np.ndarray:
    """A row per column of `context`, from three: for the constant, populations and the rest."""
    return spreads[[0, *[2] * PAST_EDGE, *[1] * (n_columns - PAST_EDGE - 1)]]


def logistic(ln_odds: np.ndarray) -> np.ndarray:
    """The probability that has these `ln_odds`."""
    return np.asarray(1 / (1 + np.exp(-ln_odds.clip(-700), dtype=np.float64)))


def maximise(
    terms: Terms,
    rows: np.ndarray,
    z: np.ndarray,
    grid: Grid,
    span: tuple[int, int],
    features: np.ndarray,
    link: Link,
    expected: np.ndarray,
    spread: np.ndarray,
) -> np.ndarray:
    """The coefficients that make the redshifts `z` of `rows` most probable, by Gauss-Newton.

    `link(features @ coefficients)` gives the weights, and their derivatives of shape (rows, terms,
    outputs). Coefficients have a Gaussian prior about `expected`. Only the nodes of `span` count.
    """
    steps = np.clip(np.searchsorted(grid.z, z) - 1, span[0], span[1] - 2)
    along = np.clip((z - grid.z[steps]) / np.diff(grid.z)[steps], 0, 1).astype(np.float32)
    n_features, n_outputs = expected.shape
    pairs = (features[:, :, None] * features[:, None, :]).reshape(len(rows), -1).astype(np.float32)
    precision = spread.ravel() ** -2.0

    def measure(coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        weights, jacobian = (np.asarray(x, np.float32, "C") for x in link(features @ coefficients))
        ln_p, slope, covariance = terms.derivatives(weights, rows, steps, along, span)
        offset = (coefficients - expected).ravel()
        score = ln_p.sum() - 0.5 * precision @ offset**2
        gradient = (features.T @ np.einsum("nj,njk->nk", slope, jacobian)).ravel()
        per_row = (jacobian.transpose(0, 2, 1) @ covariance @ jacobian).reshape(len(rows), -1)
        blocks = (pairs.T @ per_row).reshape(n_features, n_features, n_outputs, n_outputs)
        hessian = blocks.transpose(0, 2, 1, 3).reshape(len(offset), -1) + np.diag(precision)
        return score, gradient - precision * offset, hessian

    coefficients = expected
    score, gradient, hessian = measure(coefficients)
    for _ in range(30):
        step = np.linalg.solve(hessian, gradient)
        # What is left to gain is then far below the noise in the fit.
        if step @ gradient < 0.3:
            break
        step = step.reshape(expected.shape) / max(1, np.abs(step).max())
        for _ in range(8):
            trial = measure(coefficients + step)
            if trial[0] > score:
                break
            step /= 3
        else:
            break
        coefficients = coefficients + step
        score, gradient, hessian = trial
    return coefficients
