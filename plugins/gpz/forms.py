"""Gaussian bases as quadratic forms: phi(x) = exp(-[1, x]' F [1, x] / 2).

In this shape the product of two bases is the sum of their forms, and nothing needs the inverse
of a basis's curvature, which training is free to make singular.
"""

from __future__ import annotations

from functools import cache

import numpy as np

RIDGE = 1e-12  # keeps a basis that is flat along a missing feature solvable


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


def missing_block(forms: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Each basis's curvature along the missing features."""
    lost = 1 + np.flatnonzero(missing)
    return forms[:, lost[:, None], lost] + RIDGE * np.eye(len(lost))


def completions(forms: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Matrices that fill the missing features of [1, x] with the values where each basis peaks."""
    lost = 1 + np.flatnonzero(missing)
    matrices = np.tile(np.eye(forms.shape[-1]), (len(forms), 1, 1))
    matrices[:, lost] = -np.linalg.solve(missing_block(forms, missing), forms[:, lost])
    matrices[:, :, lost] = 0
    return matrices


def log_heights(forms: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """ln of the factor that makes each completed basis a density over the observed features."""
    whole = np.linalg.slogdet(missing_block(forms, np.ones_like(missing)))[1]
    return (whole - np.linalg.slogdet(missing_block(forms, missing))[1]) / 2


@cache
def _terms(size: int, diagonal: bool) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.tril_indices(size)
    kept = (second == 0) | (second == first) | (not diagonal)
    return first[kept], second[kept]
