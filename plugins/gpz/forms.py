"""Gaussian bases as quadratic forms: phi(x) = exp(-[1, x]' F [1, x] / 2).

In this shape the product of two bases is the sum of their forms, and nothing needs the inverse
of a basis's curvature, which training is free to make singular.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

RIDGE = 1e-12  # keeps a density that is flat along a missing feature solvable


class Averages(NamedTuple):
    """Bases averaged over a `Gap`, as forms in the observed features.

    Each basis, as a weight, moves the missing features by -shifts [1, x] and gives them the
    `covariances`.
    """

    forms: np.ndarray
    shifts: np.ndarray
    covariances: np.ndarray


def roots_of(centres: np.ndarray, shapes: np.ndarray, rotation: np.ndarray | None) -> np.ndarray:
    """R such that R [1, x] = G (rotation x - p), for each basis."""
    linear = shapes if rotation is None else shapes @ rotation
    return np.concatenate([-shapes @ centres[:, :, None], linear], axis=2)


def square(roots: np.ndarray) -> np.ndarray:
    return roots.mT @ roots


def pack(forms: np.ndarray, diagonal: bool = False) -> np.ndarray:
    """The coefficients of ln phi, in the kernels' order of terms."""
    first, second = _terms(forms.shape[-1], diagonal)
    return np.ascontiguousarray(forms[..., first, second] * np.where(first == second, -0.5, -1.0))


def unpack_moments(moments: np.ndarray, size: int, diagonal: bool) -> np.ndarray:
    """Sums over the kernels' terms, as symmetric matrices."""
    first, second = _terms(size, diagonal)
    matrices = np.zeros((*moments.shape[:-1], size, size))
    matrices[..., first, second] = matrices[..., second, first] = moments
    return matrices


def gaussians(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    return square(roots_of(means, np.linalg.inv(np.linalg.cholesky(covariances)), None))


class Gap:
    """The missing features of a row given the others, under one Gaussian `density` of the inputs.

    `lost` are their places in [1, x]. `fill` [1, x] has them at their most likely values, about
    which their precision is `curvature`. `marginal` is the form of the observed features' density.
    """

    def __init__(self, density: np.ndarray, missing: np.ndarray) -> None:
        self.lost = 1 + np.flatnonzero(missing)
        self.block = (..., self.lost[:, None], self.lost)
        ridged = density + RIDGE * np.eye(len(density))
        self.curvature = ridged[self.block]
        self._log_determinant = np.linalg.slogdet(self.curvature)[1]
        self.fill = np.eye(len(density))
        self.fill[self.lost] = -np.linalg.solve(self.curvature, density[self.lost])
        self.fill[:, self.lost] = 0
        self.marginal = self.fill.T @ density @ self.fill
        self.marginal[0, 0] += self._log_determinant - np.linalg.slogdet(ridged[1:, 1:])[1]

    def average(self, forms: np.ndarray) -> Averages:
        filled = forms @ self.fill
        coupling, joint = filled[:, self.lost], forms[self.block] + self.curvature
        covariances = np.linalg.inv(joint)
        shifts = covariances @ coupling
        averaged = self.fill.T @ filled - coupling.mT @ shifts
        averaged[:, 0, 0] += np.linalg.slogdet(joint)[1] - self._log_determinant
        return Averages(averaged, shifts, covariances)

    def complete_moments(self, moments: np.ndarray, averages: Averages) -> np.ndarray:
        """Sums of [1, x] [1, x]' over the observed features, extended to the missing ones."""
        fills = np.tile(self.fill, (len(moments), 1, 1))
        fills[:, self.lost] -= averages.shifts
        completed = fills @ moments @ fills.mT
        completed[self.block] += moments[:, :1, :1] * averages.covariances
        return completed


@cache
def _terms(size: int, diagonal: bool) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.tril_indices(size)
    kept = (second == 0) | (second == first) | (not diagonal)
    return first[kept], second[kept]
