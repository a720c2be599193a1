"""The reader for every format that tabulates P(z) on a grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from photzplug import Grid, InputError, MemberKind, PDFs, PzReader
from photzplug._ext import pzrows

from .files import require_rows
from .stored import Stored, as_floats

# A probability is that of the bin around a node. Each quantity may be on any scale or offset.
Quantity = Literal["density", "probability", "ln_density", "chi2"]


@dataclass(eq=False)
class GridReader(PzReader):
    """`values` holds a `quantity` per node. `failed` marks the rows that the code gave up on.

    Most codes leave a flat row for a failed fit, so that is absent too, unless `keep_flat`.
    """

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
    keep_flat: bool = False
    z_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.values.shape[1:] != (len(self.grid),):
            raise InputError(
                f"{self.files[0]}: the P(z) values have shape {self.values.shape}, "
                f"but each row must have one for each of the grid's {len(self.grid)} nodes"
            )
        self.n_rows = count_rows(self.files[0], self.values, self.ids)

    def read(self, rows: np.ndarray) -> PDFs:
        out = np.empty((len(rows), len(self.grid)), np.float32)
        present = np.ones(len(rows), bool) if self.failed is None else ~self.failed[rows]
        for block in self.values.blocks(rows):
            self._convert(rows[block], out[block], present[block].view(np.uint8))
        in_logs = self.likelihood or self.quantity in ("chi2", "ln_density")
        pdfs = PDFs(self.grid, out, present, self.z_range or self.grid.z_range, in_logs)
        if not in_logs:
            return pdfs.normalise()
        return pdfs if self.likelihood else pdfs.density()

    def _convert(self, rows: np.ndarray, out: np.ndarray, present: np.ndarray) -> None:
        values = as_floats(self.files[0], self.values[rows])
        if self.quantity in ("density", "probability"):
            if (wrong := pzrows.densities(values, self.keep_flat, out, present)) is not None:
                raise InputError(
                    f"{self.files[0]}: P(z) goes down to {values[wrong].min():g} in row "
                    f"{rows[wrong] + 1}, but a density cannot be negative"
                )
            if self.quantity == "probability":
                widths = np.gradient(self.grid.z)
                out /= widths.astype(np.float32)
                values = values / widths if self.likelihood else values
            if not self.likelihood:
                return
            # From the file's values, whose tails reach far below what float32 holds.
            with np.errstate(divide="ignore", invalid="ignore"):
                np.log(np.maximum(values, 0, out=values), out=values)
        factor = -0.5 / self.chi2_scale if self.quantity == "chi2" else 1.0
        pzrows.ln_likelihoods(values, factor, out, present)


def count_rows(path: Path, values: Stored, ids: np.ndarray | None) -> int:
    n_rows = values.shape[0]
    if not n_rows:
        raise InputError(f"{path} has no rows")
    if ids is not None:
        require_rows(path, n_rows, "its list of ids", len(ids))
    return n_rows


def prior_note(likelihood: bool | None) -> str:
    """For a description. None is for a file that does not say, and is taken to hold a prior."""
    if likelihood is None:
        return "taken to hold a prior"
    return "with no prior" if likelihood else "with a prior"
