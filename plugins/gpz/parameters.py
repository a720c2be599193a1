"""The six covariance kinds, and how each lays its free parameters out in one vector."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

# Global or Variable (one per basis); then a Length, a Diagonal or a full Covariance.
Covariance = Literal["GL", "VL", "GD", "VD", "GC", "VC"]


class Parameters(NamedTuple):
    """Basis j is exp(-|shapes_j (x - centres_j)|^2 / 2). The rest are named in objective.py."""

    centres: np.ndarray
    shapes: np.ndarray
    ln_alpha: np.ndarray
    b: float
    v: np.ndarray
    ln_tau: np.ndarray


@dataclass(frozen=True)
class Layout:
    covariance: Covariance
    n_basis: int
    n_features: int
    heteroscedastic: bool

    @property
    def diagonal(self) -> bool:
        return self.covariance[1] != "C"

    def unpack(self, point: np.ndarray) -> Parameters:
        m, d = self.n_basis, self.n_features
        start = 1 + (3 if self.heteroscedastic else 1) * m
        v, ln_tau = point[1 + m : start].reshape(2, m) if self.heteroscedastic else np.zeros((2, m))
        centres = point[start : start + m * d].reshape(m, d)
        free = point[start + m * d :].reshape(m if self.covariance[0] == "V" else 1, -1)
        shapes = free[:, :, None] * np.eye(d) if self.diagonal else free.reshape(-1, d, d)
        if len(shapes) < m:
            shapes = shapes.repeat(m, axis=0)
        return Parameters(centres, shapes, point[1 : 1 + m], point[0], v, ln_tau)

    def pack(self, parameters: Parameters) -> np.ndarray:
        """The nearest point of this kind: tied entries take their mean."""
        ties = self._free(np.ones_like(parameters.shapes))
        return self._join(parameters, self._free(parameters.shapes) / ties)

    def pack_slopes(self, slopes: Parameters) -> np.ndarray:
        """The gradient: tied entries add their slopes."""
        return self._join(slopes, self._free(slopes.shapes))

    def _free(self, shapes: np.ndarray) -> np.ndarray:
        if self.diagonal:
            shapes = shapes.diagonal(axis1=1, axis2=2)
        if self.covariance[1] == "L":
            shapes = shapes.sum(axis=1)
        return shapes if self.covariance[0] == "V" else shapes.sum(axis=0)

    def _join(self, parts: Parameters, free: np.ndarray) -> np.ndarray:
        noise = [parts.v, parts.ln_tau] if self.heteroscedastic else []
        return np.concatenate([parts.b, parts.ln_alpha, *noise, parts.centres, free], axis=None)
