"""The reader for every format that tabulates P(z) on a grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from photzplug import Grid, InputError, MemberKind, PDFs, PzReader

from .stored import Stored

Quantity = Literal["density", "ln_density", "chi2"]

# Rows are converted in blocks that stay in the processor's cache.
BLOCK_VALUES = 1 << 17
# Interpolation and rounding leave densities slightly below zero, by this share of the peak.
NEGATIVE_TOLERANCE = 0.01


@dataclass(eq=False)
class GridReader(PzReader):
    """`values` holds a `quantity` per node. `failed` marks the rows that the code gave up on."""

    values: Stored
    grid: Grid
    ids: np.ndarray | None
    files: Sequence[Path]
    description: str
    quantity: Quantity = "density"
    likelihood: bool = False
    kind: MemberKind = "template"
    failed: np.ndarray | None = None
    chi2_scale: float = 1.0
    flat_is_failed: bool = True
    z_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        self.n_rows = self.values.shape[0]
        if self.values.shape[1:] != (len(self.grid),):
            raise InputError(
                f"{self.files[0]}: the P(z) values have shape {self.values.shape}, "
                f"but the grid has {len(self.grid)} nodes"
            )
        if not self.n_rows:
            raise InputError(f"{self.files[0]} has no rows")

    def read(self, rows: np.ndarray) -> PDFs:
        values = np.empty((len(rows), len(self.grid)), np.float32)
        present = np.empty(len(rows), bool)
        step = BLOCK_VALUES // len(self.grid)
        for start in range(0, len(rows), step):
            part = self._read_block(rows[start : start + step])
            values[start : start + step], present[start : start + step] = part.values, part.present
        z_range = self.z_range or self.grid.z_range
        return PDFs(self.grid, values, present, z_range, self.likelihood)

    def _read_block(self, rows: np.ndarray) -> PDFs:
        values = self.values[rows]
        if values.dtype.kind != "f":
            values = values.astype(np.float64)
        present = ~is_flat(values) if self.flat_is_failed else np.ones(len(rows), bool)
        if self.failed is not None:
            present &= ~self.failed[rows]
        with np.errstate(all="ignore"):
            if self.quantity == "chi2":
                values *= -0.5 / self.chi2_scale
            elif self.quantity == "density":
                self._clip_negatives(values, present, rows)
                if not self.likelihood:
                    return PDFs.from_density(self.grid, values, present)
                np.log(values, out=values)
            pdfs = PDFs.from_ln_likelihood(self.grid, values, present)
        return pdfs if self.likelihood else pdfs.density()

    def _clip_negatives(self, values: np.ndarray, present: np.ndarray, rows: np.ndarray) -> None:
        if not (values < 0).any():
            return
        lowest = values.min(axis=1)
        wrong = present & (lowest < -NEGATIVE_TOLERANCE * values.max(axis=1))
        if wrong.any():
            raise InputError(
                f"{self.files[0]}: P(z) goes down to {lowest[wrong][0]:g} in row "
                f"{rows[wrong][0] + 1}, but a density cannot be negative"
            )
        np.maximum(values, 0, out=values)


def is_flat(values: np.ndarray) -> np.ndarray:
    """Which rows hold one value throughout."""
    flat = (values[:, 0] == values[:, -1]) & (values[:, 0] == values[:, values.shape[1] // 2])
    suspects = values[flat]
    flat[flat] = (suspects == suspects[:, :1]).all(axis=1)
    return flat
