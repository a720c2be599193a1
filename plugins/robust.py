"""Keeping a few wild values from setting the scale on which all rows are seen."""

from __future__ import annotations

import numpy as np

TAIL = 0.02
FENCE = 2.0  # in spans of the rest: about ten standard deviations from the mean of a Gaussian


def is_wild(x: np.ndarray) -> np.ndarray:
    """The cells of (rows, columns) that lie far outside their column's central 96%. NaN is not."""
    wild = np.zeros(x.shape, bool)
    for place, column in enumerate(x.T):
        known = np.sort(column[np.isfinite(column)])
        if len(known) >= 20:
            tail = max(int(TAIL * len(known)), 1)
            low, high = known[tail], known[-1 - tail]
            margin = FENCE * (high - low) or np.inf  # a rare flag is not wild
            wild[:, place] = (column < low - margin) | (column > high + margin)
    return wild


def has_wild_colour(magnitudes: np.ndarray) -> np.ndarray:
    """The rows with a wild magnitude, or a wild colour between neighbouring bands."""
    return np.asarray(is_wild(np.hstack([magnitudes, np.diff(magnitudes)])).any(axis=1))
