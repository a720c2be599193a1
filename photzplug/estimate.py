"""One member's P(z) for a block of sources, as it arrives and before it is calibrated."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from photzplug.densities import Densities, Gaussians
from photzplug.grid import Grid
from photzplug.pdfs import PDFs


class Estimate:
    """Row i of `densities` is for source `places[i]` of the block; by default, for source i."""

    def __init__(
        self, densities: Densities, grid: Grid, n_rows: int, places: np.ndarray | None = None
    ) -> None:
        # Gridded rows are tempered on their own nodes, before resampling can blur or cut them.
        keep = isinstance(densities, PDFs | Gaussians)
        self.densities = densities if keep else densities.on(grid)
        self._grid, self._n_rows, self._places = grid, n_rows, places

    @property
    def is_gaussian(self) -> bool:
        return isinstance(self.densities, Gaussians)

    def broadened(self, factor: ArrayLike | None, prior: PDFs | None) -> PDFs:
        """Fresh densities on the grid, raised to 1/factor, times the prior if they lack one."""
        source, places = self.densities, self._places
        if isinstance(source, PDFs):
            rows = None
            if places is not None:
                rows = np.full(self._n_rows, -1)
                rows[places] = np.arange(len(places))
            power = None if factor is None else np.divide(1, factor)
            return source.carried(self._grid, power, prior if source.likelihood else None, rows)
        if isinstance(source, Gaussians) and factor is not None:
            factor = (
                np.asarray(factor)[places] if np.ndim(factor) and places is not None else factor
            )
            source = Gaussians(source.mean, np.sqrt(factor) * np.asarray(source.sigma))
        pdfs = source.on(self._grid)
        return pdfs if places is None else PDFs.assemble(self._n_rows, [(places, pdfs)])
