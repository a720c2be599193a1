"""How a band's magnitude errors grow with magnitude. A wrong zero point slides that curve along."""

from __future__ import annotations

import numpy as np

_N_KNOTS = 8
_SKY_SLOPE = 0.4  # dex of magnitude error per magnitude, where the sky's noise is all
_LEAST_SLOPE = 0.2
_MOST_MISS = 0.3  # magnitudes


def error_curve(magnitudes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Median magnitudes and median log10 errors, as two rows, of one band's detections.

    The knots at the bright end, where errors reach their floor and say nothing of the depth, are
    NaN. So are all, if errors do not grow with magnitude.

    Args:
        magnitudes: One band's, with NaN where it does not detect.
        errors: Their errors.
    """
    usable = np.isfinite(magnitudes) & (errors > 0)
    curve = np.full((2, _N_KNOTS), np.nan)
    if (n_knots := min(usable.sum() // 10, _N_KNOTS)) < 2:
        return curve
    points = np.array([magnitudes[usable], np.log10(errors[usable])])
    bins = np.array_split(points[:, np.argsort(points[0])], n_knots, axis=1)
    knots = np.array([np.median(part, axis=1) for part in bins]).T
    kept = [n_knots - 1]
    for knot in range(n_knots - 2, -1, -1):
        run, rise = knots[:, kept[0]] - knots[:, knot]
        if rise > _LEAST_SLOPE * run > 0:
            kept.insert(0, knot)
    if len(kept) > 1:
        curve[:, : len(kept)] = knots[:, kept]
        curve[0] += depth_shift(curve, magnitudes, errors)  # so that its own rows show no shift
    # Fields of unlike depth, or errors with a floor, can give a curve that fits none of its rows.
    quarters = np.array_split(np.flatnonzero(usable)[np.argsort(points[0])], 4)
    misses = [depth_shift(curve, magnitudes[rows], errors[rows]) for rows in quarters]
    return np.full_like(curve, np.nan) if np.any(np.abs(misses) > _MOST_MISS) else curve


def depth_shift(curve: np.ndarray, magnitudes: np.ndarray, errors: np.ndarray) -> float:
    """How much fainter some detections are than the curve's with the same errors.

    Args:
        curve: What `error_curve` gave.
        magnitudes: One band's.
        errors: Their errors.

    Returns:
        The median shift in magnitudes, or NaN if the curve cannot tell.
    """
    knots, logs = curve[:, np.isfinite(curve[0])]
    usable = np.isfinite(magnitudes) & (errors > 0)
    if not len(knots) or not usable.any():
        return np.nan
    found = np.log10(errors[usable])
    if median(found) < logs[0]:
        return np.nan
    beyond = (found - np.minimum(np.maximum(found, logs[0]), logs[-1])) / _SKY_SLOPE
    return median(magnitudes[usable] - np.interp(found, logs, knots) - beyond)


def median(values: np.ndarray) -> float:
    """Of some finite `values`. NumPy's takes five times as long on a few."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2
