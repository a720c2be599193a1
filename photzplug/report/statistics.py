"""Bins, uncertainties and weighted scores."""

from __future__ import annotations

import numpy as np

from photzplug.metrics import figures as metrics

N_RESAMPLES, MOST_RESAMPLED = 100, 500
LEAST_PER_BIN, LEAST_BINS, MOST_BINS = 20, 3, 12
LEAST_IN_TREND = LEAST_BINS * LEAST_PER_BIN


def split(rows: np.ndarray, x: np.ndarray, most_bins: int = MOST_BINS) -> list[np.ndarray]:
    """Share rows among the equal bins of a trend. A sparse bin is joined to its neighbour.

    Args:
        rows: Row numbers. Those with no finite `x` are left out.
        x: What to bin by, for every row.
        most_bins: How many there are before any are joined.

    Returns:
        The rows of each bin, in order of `x`. No bins at all if there would be under `LEAST_BINS`.
    """
    rows = rows[np.isfinite(x[rows])]
    if len(rows) < LEAST_IN_TREND:
        return []
    low, high = np.quantile(x[rows], [0.002, 0.998])
    bins = split_at(rows, x, np.linspace(low, high, most_bins + 1)[1:-1])
    if len(bins) < LEAST_BINS:  # A long tail leaves most rows in one bin, so go by their ranks.
        ranks = np.arange(1, LEAST_BINS) * len(rows) // LEAST_BINS
        bins = split_at(rows, x, np.sort(x[rows])[ranks])
    return bins if len(bins) >= LEAST_BINS else []


def split_at(rows: np.ndarray, x: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
    """The `rows` in order of `x`, parted at those of the `edges` that leave no bin sparse."""
    rows, starts = rows[np.argsort(x[rows])], [0]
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
