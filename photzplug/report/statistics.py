"""Bins, uncertainties and weighted scores."""

from __future__ import annotations

import numpy as np

from photzplug.metrics import figures as metrics

N_RESAMPLES, MOST_RESAMPLED = 100, 500
LEAST_PER_BIN, MOST_BINS = 20, 12


def split(rows: np.ndarray, x: np.ndarray, most_bins: int = MOST_BINS) -> list[np.ndarray]:
    """Share rows among equal bins. A sparse bin is joined to its neighbour.

    Args:
        rows: Row numbers. Those with no finite `x` are left out.
        x: What to bin by, for every row.
        most_bins: How many there are before any are joined.

    Returns:
        The rows of each bin, in order of `x`.
    """
    rows = rows[np.isfinite(x[rows])]
    if not len(rows):
        return []
    rows = rows[np.argsort(x[rows])]
    low, high = np.quantile(x[rows], [0.002, 0.998])
    edges = np.linspace(low, high, most_bins + 1)[1:-1]
    starts = [0]
    for start in np.searchsorted(x[rows], edges):
        if min(start - starts[-1], len(rows) - start) >= LEAST_PER_BIN:
            starts.append(start)
    return np.split(rows, starts[1:])


def bootstrap(errors: np.ndarray) -> tuple[float, float]:
    """The standard deviations of the scatter and outlier share of `errors`, under resampling.

    Large samples are resampled at a smaller size, and the result scaled by the root of the ratio.
    """
    size = min(len(errors), MOST_RESAMPLED)
    draws = np.random.default_rng(0).choice(errors, (N_RESAMPLES, size))
    sizes = np.abs(draws)
    scores = [
        metrics.NMAD_SCALE * np.median(sizes, axis=1),
        np.mean(sizes > metrics.OUTLIER_LIMIT, axis=1),
    ]
    scatter, outliers = np.std(scores, axis=1, ddof=1) * np.sqrt(size / len(errors))
    return float(scatter), float(outliers)


def binomial_interval(share: np.ndarray, n_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of Wilson's 68% interval for a `share` of `n_rows`. It has a width at 0 and 1."""
    centre = (share * n_rows + 0.5) / (n_rows + 1)
    half = np.sqrt(share * (1 - share) * n_rows + 0.25) / (n_rows + 1)
    return np.minimum(centre - half, share), np.maximum(centre + half, share)


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    """The least of the `values` at or below which lies half of the `weights`."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
