"""Forms of P(z) that have no grid of their own. Each can put itself on one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from photzplug._ext import gridops
from photzplug.errors import InputError
from photzplug.grid import Grid
from photzplug.pdfs import PDFs


@dataclass(frozen=True)
class Mixture:
    """Sums of Gaussians in z, or in ln(1 + z) if `log1p`. Arrays have shape (rows, components).

    Each row's weights sum to 1. A row of zero weights or of NaN is absent.
    """

    weights: ArrayLike
    means: ArrayLike
    sigmas: ArrayLike
    log1p: bool = False
    z_range: tuple[float, float] | None = None

    def on(self, grid: Grid) -> PDFs:
        with np.errstate(over="ignore"):
            weights, means, sigmas = (
                np.ascontiguousarray(array, dtype=np.float32)
                for array in (self.weights, self.means, self.sigmas)
            )
        if weights.ndim != 2 or not weights.shape == means.shape == sigmas.shape:
            raise InputError(
                "a mixture's weights, means and sigmas must share one shape (rows, components), "
                f"not {weights.shape}, {means.shape} and {sigmas.shape}"
            )
        if (weights < 0).any() or (sigmas < 0).any():
            raise InputError("a mixture's weights and sigmas cannot be negative")
        z = grid.z.astype(np.float32)
        x, jacobian = (np.log1p(z), 1 / (1 + z)) if self.log1p else (z, np.ones_like(z))
        values = np.empty((len(weights), len(grid)), np.float32)
        gridops.mixture(weights, means, sigmas, x, jacobian, values)
        present = np.ones(len(values), bool)
        return PDFs(grid, values, present, self.z_range or grid.z_range).normalise()


@dataclass(frozen=True)
class Gaussians:
    """One Gaussian in z per row; `sigma` is a standard deviation. A row of NaN is absent."""

    mean: ArrayLike
    sigma: ArrayLike

    def on(self, grid: Grid) -> PDFs:
        mean, sigma = np.asarray(self.mean)[..., None], np.asarray(self.sigma)[..., None]
        return Mixture(np.ones(mean.shape), mean, sigma).on(grid)


@dataclass(frozen=True)
class Samples:
    """Draws of z, of shape (rows, draws), smoothed by a Gaussian kernel. NaN draws are ignored.

    The kernel's width is `bandwidth` (1 + z), or else is set for each row by Silverman's rule.
    """

    draws: ArrayLike
    bandwidth: float | None = None

    def on(self, grid: Grid) -> PDFs:
        draws = np.asarray(self.draws, dtype=np.float64)
        if draws.ndim != 2 or not draws.shape[1]:
            raise InputError(f"samples must have shape (rows, draws), not {draws.shape}")
        valid = np.isfinite(draws)
        counts = np.maximum(valid.sum(axis=1, keepdims=True), 1)
        if self.bandwidth is None:
            ordered = np.sort(np.where(valid, draws, np.nan), axis=1)
            low, high = (np.take_along_axis(ordered, counts * k // 4, axis=1) for k in (1, 3))
            sigmas = np.broadcast_to(0.9 * (high - low) / 1.34 * counts**-0.2, draws.shape)
        else:
            sigmas = self.bandwidth * np.abs(1 + draws)
        return Mixture(valid / counts, draws, sigmas).on(grid)


Densities = PDFs | Gaussians | Mixture | Samples
