"""One member's P(z) for a block of sources, as it arrives and before it is calibrated."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from photzplug.data.forms import Densities, Gaussians, Histograms, Mixture, Quantiles, Samples
from photzplug.data.grid import Grid
from photzplug.data.pdfs import PDFs


class RawPz:
    """Row i of `densities` is for source `places[i]` of the block; by default, for source i."""

    def __init__(
        self, densities: Densities, grid: Grid, n_rows: int, places: np.ndarray | None = None
    ) -> None:
        # Gridded rows are tempered on their own nodes, before resampling can blur or cut them.
        keep = isinstance(densities, PDFs | Gaussians)
        self.densities = densities if keep else densities.on(grid)
        self.as_given = densities
        self.columns: dict[str, np.ndarray] = {}  # an estimator's own, for the same rows
        self._grid, self._n_rows, self._places = grid, n_rows, places

    @property
    def is_gaussian(self) -> bool:
        return isinstance(self.densities, Gaussians)

    @property
    def places(self) -> np.ndarray | slice:
        return slice(None) if self._places is None else self._places

    def own_step(self) -> float | None:
        """The typical spacing of the nodes or bins that it came on, below z = 1, if it had any."""
        given = self.as_given
        if not isinstance(given, PDFs | Histograms):
            return None
        nodes = given.grid.z if isinstance(given, PDFs) else np.asarray(given.edges)
        return float(np.median(np.diff(nodes[: max(np.searchsorted(nodes, 1.0), 2)])))

    def off_grid(self) -> np.ndarray | None:
        """Each source's probability at the redshifts that the grid lacks; None if there is none."""
        given, (first, last) = self.as_given, self._grid.z_range
        low, high = getattr(given, "z_range", None) or (0.0, np.inf)
        if max(low, 0) >= first and 1 + high <= 1.03 * (1 + last):
            return None
        lost = probability_above(given, last)
        if first > 0:
            lost = lost + probability_above(given, 0.0) - probability_above(given, first)
        shares = np.zeros(self._n_rows)
        shares[self.places] = lost
        return shares

    def broadened(self, factor: ArrayLike | None, prior: PDFs | None) -> PDFs:
        """Fresh densities on the grid, raised to 1/factor, times the prior if they lack one."""
        source, places = self.densities, self._places
        if isinstance(source, PDFs):
            rows = None
            if places is not None:
                rows = np.full(self._n_rows, -1)
                rows[places] = np.arange(len(places))
            power = None if factor is None else np.divide(1, factor)
            return source.resampled(self._grid, power, prior if source.likelihood else None, rows)
        if isinstance(source, Gaussians) and factor is not None:
            factor = (
                np.asarray(factor)[places] if np.ndim(factor) and places is not None else factor
            )
            source = Gaussians(source.mean, np.sqrt(factor) * np.asarray(source.sigma))
        pdfs = source.on(self._grid)
        return pdfs if places is None else PDFs.assemble(self._n_rows, [(places, pdfs)])


def probability_above(densities: Densities, z: float) -> np.ndarray:
    """P(redshift > z) of each row in any form, to about 0.01 or a tenth of itself; 0 if absent."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(_above(densities, z))


def _above(densities: Densities, z: float) -> np.ndarray:
    match densities:
        case PDFs():
            above = np.diff(np.maximum(densities.grid.cell_edges, z)).astype(np.float32)
            first = int(np.argmax(above > 0))
            return densities.density().values[:, first:] @ above[first:]
        case Gaussians():
            return _normal_tail(np.subtract(z, densities.mean) / np.asarray(densities.sigma))
        case Mixture():
            gaps = np.subtract(np.log1p(z) if densities.log1p else z, densities.means)
            tails = np.nan_to_num(_normal_tail(gaps / np.asarray(densities.sigmas)))
            return np.sum(densities.weights * tails, axis=1) / np.sum(densities.weights, axis=1)
        case Samples():
            draws = np.asarray(densities.draws)
            return (draws > z).sum(axis=1) / np.isfinite(draws).sum(axis=1)
        case Histograms():
            edges, density = np.asarray(densities.edges), np.asarray(densities.density)
            return density @ np.diff(np.maximum(edges, z)) / (density @ np.diff(edges))
        case Quantiles():
            n_above = (np.asarray(densities.redshifts) > z).sum(axis=1)
            levels = np.asarray(densities.levels)
            return 1 - np.r_[1, ((levels[1:] + levels[:-1]) / 2)[::-1], 0][n_above]


def _normal_tail(x: np.ndarray) -> np.ndarray:
    """1 - Phi(x) after Page (1977), which spares the import of scipy.special."""
    return 1 / (1 + np.exp(1.5976 * x * (1 + 0.04417 * x * x)))
