"""Checking the arrays that the scikit-learn regressors are given."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

FEATURE_CHECKS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


def unmasked(values: ArrayLike) -> ArrayLike:
    """With NaN in masked cells. scikit-learn would drop the mask, and read what lies beneath."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan)
    return values


def with_shape(name: str, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if values.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {values.shape}")
    return values


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = with_shape("sample_weight", np.asarray(unmasked(sample_weight), float), (n_rows,))
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight must be finite and not negative, and not all weights zero")
    return weights
