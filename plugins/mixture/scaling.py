"""Bringing features to the unit scale that the network expects."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.plugins.robust import is_wild


@dataclass(frozen=True)
class Scaling:
    """Standardises columns, bends outliers smoothly to within a `limit`, and turns NaN into 0."""

    centre: np.ndarray
    inverse_spread: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, least_spread: float = 0.0) -> Scaling:
        known = np.ma.masked_invalid(np.where(is_wild(x), np.nan, x))
        centre, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        # Nothing can be learned about a constant, so its later values must not matter.
        varies = spread > 1e-9 * np.abs(centre)
        return cls(centre, varies / np.where(varies, np.maximum(spread, least_spread), 1))

    def apply(self, x: np.ndarray, limit: float) -> np.ndarray:
        scaled = ((x - self.centre) * self.inverse_spread).clip(-1e6, 1e6).astype(np.float32)
        scaled[np.isnan(scaled)] = 0
        return scaled / np.sqrt(1 + (scaled / limit) ** 2)
