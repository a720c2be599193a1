"""Forms of P(z) that have no grid of their own. Each can put itself on one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from photzplug._ext import cdfs, gridops
from photzplug.data.grid import Grid
from photzplug.data.masked import unmasked
from photzplug.data.pdfs import PDFs
from photzplug.errors import InputError


@dataclass(frozen=True)
class Mixture:
    """P(z) as sums of Gaussians: p(x) = sum_j w_j Normal(x; mean_j, sigma_j).

    Args:
        weights: Shape (rows, components); each row sums to 1. A row of zeros or NaN is absent.
        means: The components' means in x, of the same shape.
        sigmas: Their standard deviations in x.
        log1p: Whether x is ln(1 + z), so that P(z) = p(x) / (1 + z). Otherwise x is z.
        z_range: The redshifts that the estimator considered; by default all.
    """

    weights: ArrayLike
    means: ArrayLike
    sigmas: ArrayLike
    log1p: bool = False
    z_range: tuple[float, float] | None = None

    def on(self, grid: Grid) -> PDFs:
        """Evaluate the mixtures on a grid.

        Args:
            grid: The redshift nodes.

        Returns:
            Densities that integrate to 1 over the grid.

        Raises:
            InputError: If the shapes differ, or a weight or a sigma is negative.
        """
        with np.errstate(over="ignore"):
            weights, means, sigmas = (
                np.ascontiguousarray(unmasked(array), dtype=np.float32)
                for array in (self.weights, self.means, self.sigmas)
            )
        if weights.ndim != 2 or not weights.shape == means.shape == sigmas.shape:
            raise InputError(
                "a mixture's weights, means and sigmas must share one shape (rows, components), "
                f"not {weights.shape}, {means.shape} and {sigmas.shape}"
            )
        if (weights < 0).any() or (sigmas < 0).any():
            raise InputError("a mixture's weights and sigmas cannot be negative")
        values = gridops.empty(len(weights), len(grid))
        axis, jacobian = _axis(grid, self.log1p)
        present = gridops.mixture(weights, means, sigmas, axis, jacobian, grid.weights, values)
        return PDFs(grid, values, present, self.z_range or grid.z_range)


@lru_cache(maxsize=16)
def _axis(grid: Grid, log1p: bool) -> tuple[gridops.Axis, np.ndarray]:
    z = grid.z.astype(np.float32)
    x, jacobian = (np.log1p(z), 1 / (1 + z)) if log1p else (z, np.ones_like(z))
    return gridops.Axis(x), jacobian


@dataclass(frozen=True)
class Gaussians:
    """P(z) as one Gaussian in redshift for each source.

    Args:
        mean: Shape (rows,). A row with NaN is absent.
        sigma: The standard deviations in z, not divided by 1 + z, of the same shape.
    """

    mean: ArrayLike
    sigma: ArrayLike

    def on(self, grid: Grid) -> PDFs:
        """Evaluate the Gaussians on a grid.

        Args:
            grid: The redshift nodes.

        Returns:
            Densities that integrate to 1 over the grid.

        Raises:
            InputError: If the shapes differ, or a sigma is negative.
        """
        mean, sigma = unmasked(self.mean)[..., None], unmasked(self.sigma)[..., None]
        return Mixture(np.ones(mean.shape), mean, sigma).on(grid)


@dataclass(frozen=True)
class Samples:
    """P(z) as draws of redshift, smoothed by a Gaussian kernel.

    Args:
        draws: Shape (rows, draws). NaN draws are ignored.
        bandwidth: The kernel's sigma, in units of 1 + z. By default each row's sigma follows
            Silverman's rule, 0.9 (IQR / 1.34) n^(-1/5) for n draws with interquartile range IQR.
    """

    draws: ArrayLike
    bandwidth: float | None = None

    def on(self, grid: Grid) -> PDFs:
        """Evaluate the kernel density estimates on a grid.

        Args:
            grid: The redshift nodes.

        Returns:
            Densities that integrate to 1 over the grid.

        Raises:
            InputError: If the draws do not have shape (rows, draws).
        """
        draws = np.asarray(unmasked(self.draws), dtype=np.float64)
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


@dataclass(frozen=True)
class Histograms:
    """P(z) as densities that are constant within redshift bins.

    Args:
        edges: The increasing bin edges that all rows share, of shape (bins + 1,).
        density: Probability per unit redshift (not per bin) on any scale, of shape (rows, bins).
            A row of NaN is absent.
    """

    edges: ArrayLike
    density: ArrayLike

    def on(self, grid: Grid) -> PDFs:
        """Share each bin's probability among the grid cells that it overlaps.

        Args:
            grid: The redshift nodes.

        Returns:
            Densities that integrate to 1 over the grid, with the bins' span as `z_range`.

        Raises:
            InputError: If the shape does not match the edges, or a density is negative.
        """
        bins, density = (
            Grid(unmasked(self.edges)),
            np.ascontiguousarray(unmasked(self.density), dtype=np.float32),
        )
        if density.shape[1:] != (len(bins) - 1,):
            raise InputError(
                f"{len(bins)} bin edges need densities of shape (rows, {len(bins) - 1}), "
                f"not {density.shape}"
            )
        if (density < 0).any():
            raise InputError("a histogram's densities cannot be negative")
        cuts = np.union1d(bins.z, grid.cell_edges)
        cuts = cuts[(cuts >= max(bins.z[0], grid.z[0])) & (cuts <= min(bins.z[-1], grid.z[-1]))]
        cells = np.searchsorted(grid.cell_edges, cuts[:-1], "right") - 1
        sources = np.searchsorted(bins.z, cuts[:-1], "right") - 1
        shares = (np.diff(cuts) / grid.weights[cells]).astype(np.float32)
        values = np.empty((len(density), len(grid)), np.float32)
        cdfs.from_histograms(density, sources, cells, shares, values)
        return PDFs(grid, values, np.ones(len(values), bool), bins.z_range).normalise()


@dataclass(frozen=True)
class Quantiles:
    """P(z) as the redshifts at fixed cumulative probabilities.

    If the levels stop short of 0 or 1, each tail gets the density of the interval next to it.

    Args:
        levels: Two or more increasing probabilities from 0 to 1 that all rows share.
        redshifts: Shape (rows, levels), not decreasing along a row. A row with NaN is absent.
        z_range: The redshifts that the estimator considered; by default all.

    Raises:
        InputError: If the shapes differ, or the levels or the redshifts are out of order.
    """

    levels: ArrayLike
    redshifts: ArrayLike
    z_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        levels, z = unmasked(self.levels), unmasked(self.redshifts)
        if levels.ndim != 1 or len(levels) < 2 or z.shape[1:] != levels.shape:
            raise InputError(
                "quantiles need two or more levels, and redshifts of shape (rows, levels), "
                f"not {levels.shape} and {z.shape}"
            )
        if not (levels[0] >= 0 and levels[-1] <= 1 and (np.diff(levels) > 0).all()):
            raise InputError("the levels of quantiles must increase, and lie from 0 to 1")
        with np.errstate(all="ignore"):
            falls = z[:, 1:] < z[:, :-1] - 1e-5  # Float32 rounding may swap near ties.
        if falls.any():
            raise InputError("the redshifts of quantiles cannot decrease along a row")

    def on(self, grid: Grid) -> PDFs:
        """Turn the quantiles into densities on a grid.

        Args:
            grid: The redshift nodes.

        Returns:
            Densities that integrate to 1 over the grid.
        """
        levels, z = (
            np.asarray(unmasked(array), np.float64) for array in (self.levels, self.redshifts)
        )
        values = np.empty((len(z), len(grid)), np.float32)
        cdfs.from_quantiles(*_with_tails(levels, z), grid.cell_edges, values)
        present = np.ones(len(values), bool)
        return PDFs(grid, values, present, self.z_range or grid.z_range).normalise()


def _with_tails(levels: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles whose ends, if missing or infinite, are extrapolated to the levels 0 and 1."""
    before, after = int(levels[0] > 0), int(levels[-1] < 1)
    if before or after or np.isinf(z[:, [0, -1]]).any():
        levels = np.pad(levels, (before, after), constant_values=(0, 1))
        z = np.pad(z, [(0, 0), (before, after)], constant_values=np.inf)
        if len(levels) > 2:
            _extrapolate_first(levels, z)
            _extrapolate_first(levels[::-1], z[:, ::-1])
    return np.ascontiguousarray(levels), np.ascontiguousarray(z)


def _extrapolate_first(levels: np.ndarray, z: np.ndarray) -> None:
    """Replace an infinite first quantile, in place, by the line through the next two."""
    reach = (levels[0] - levels[1]) / (levels[1] - levels[2])
    with np.errstate(invalid="ignore"):
        extrapolated = z[:, 1] + reach * (z[:, 1] - z[:, 2])
    z[:, 0] = np.where(np.isinf(z[:, 0]), extrapolated, z[:, 0])


Densities = PDFs | Gaussians | Mixture | Samples | Histograms | Quantiles
