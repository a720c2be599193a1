"""The readers that formats return: of P(z) on a grid, and of P(z) given by parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from photzplug import Densities, Grid, InputError, MemberKind, NoRowsError, PDFs, PzReader
from photzplug._ext import pzrows
from photzplug.plugins._io.content import reading
from photzplug.plugins._io.stored import LoadedArray, Stored
from photzplug.toolkit import Ids, QpForm, is_marker, limits

Quantity = Literal["density", "probability", "ln_density", "chi2"]
TAKEN = "taken to hold a prior"  # said of a file that does not tell


@dataclass(eq=False)
class GridReader(PzReader):
    """P(z) that a file tabulates on one grid. Rows are read only when they are asked for.

    Args:
        path: The file, which errors name. A format adds its companions to `files`.
        values: A row for each source and a column for each node, on any scale or offset.
        grid: The nodes.
        ids: One for each row, or None if the file has none.
        description: What the file was read as, for the user.
        quantity: What the values are. A probability is that of the bin around a node.
        likelihood: Whether they hold no prior.
        kind: "trained" if the code may have learned from spectra.
        failed: True in the rows that the code marked as failed. They are absent.
        chi2_scale: What chi-square is divided by.
        keep_flat: Whether a constant density is a result. Most codes leave one for a failed fit.
        z_range: The redshifts that were searched, if not the whole grid.
    """

    path: Path
    values: Stored
    grid: Grid
    ids: Ids | None  # type: ignore[assignment]
    description: str
    quantity: Quantity = "density"
    likelihood: bool = False
    kind: MemberKind = "template"
    failed: np.ndarray | None = None
    chi2_scale: float = 1.0
    keep_flat: bool = False
    z_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        require_width(self.values, len(self.grid))
        self.files, self.n_rows = [self.path], _count_rows(self.values, self.packed_ids)

    def note_prior(self, likelihood: bool | None, unsaid: str = "") -> GridReader:
        """Record whether the rows hold no prior. If the file does not say, they are taken to."""
        notes = {True: "with no prior", False: "with a prior", None: f"{TAKEN}{unsaid}"}
        self.likelihood = bool(likelihood)
        self.description += f", {notes[likelihood]}"
        return self

    def read(self, rows: np.ndarray) -> PDFs:
        out = np.empty((len(rows), len(self.grid)), np.float32)
        present = np.ones(len(rows), bool) if self.failed is None else ~self.failed[rows]
        step = self.values.block_rows
        with reading(self.path):
            for block in (slice(at, at + step) for at in range(0, len(rows), step)):
                self._convert(rows[block], out[block], present[block].view(np.uint8))
        in_logs = self.likelihood or self.quantity in ("chi2", "ln_density")
        pdfs = PDFs(self.grid, out, present, self.z_range or self.grid.z_range, in_logs)
        if not in_logs:
            return pdfs.normalise()
        return pdfs if self.likelihood else pdfs.density()

    def _convert(self, rows: np.ndarray, out: np.ndarray, present: np.ndarray) -> None:
        values = self.values.floats(rows)
        if self.quantity in ("density", "probability"):
            if (wrong := pzrows.densities(values, self.keep_flat, out, present)) is not None:
                low, row = values[wrong].min(), rows[wrong] + 1
                raise InputError(f"P(z) goes down to {low:g} in row {row}, but cannot be negative")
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


@dataclass(eq=False)
class ParameterReader(PzReader):
    """Posteriors that a file gives by parameters.

    Args:
        path: The file, which errors name.
        form: What the parameters mean.
        arrays: The form's arrays, all of one shape, with a row for each source.
        ids: One for each row, or None if the file has none.
        description: What the file was read as, for the user.
        kind: "trained" if the code may have learned from spectra.
    """

    path: Path
    form: QpForm
    arrays: Sequence[Stored]
    ids: Ids | None  # type: ignore[assignment]
    description: str
    kind: MemberKind = "trained"

    def __post_init__(self) -> None:
        first, shapes = self.arrays[0], [array.shape for array in self.arrays]
        if len(set(shapes)) > 1 or len(first.shape) > 2 or 0 in first.shape[1:]:
            raise ValueError(f"its parameters have shapes {shapes}")
        if first.row_values > limits.MAX_GRID_NODES:
            raise InputError(f"a row has more parameters than the limit, {limits.MAX_GRID_NODES:,}")
        self.files, self.n_rows = [self.path], _count_rows(first, self.packed_ids)

    def read(self, rows: np.ndarray) -> Densities:
        with reading(self.path):
            return self.form.densities(
                *(a.floats(rows).reshape(len(rows), -1) for a in self.arrays)
            )


def gaussian_reader(
    path: Path, ids: Ids | None, mean: np.ndarray, sigma: np.ndarray, description: str
) -> PzReader:
    """For two columns of a table. They are kept in memory, where they take no more than the ids."""
    usable = (mean > -1) & (sigma > 0) & (np.maximum(mean, sigma) < limits.MAX_REDSHIFT)
    usable &= ~(is_marker(mean) | is_marker(sigma))
    if len(usable) and not usable.any():
        raise InputError(
            "no row has both a redshift and an uncertainty above 0, "
            f"so it gives no P(z). The first row has {mean[0]:g} and {sigma[0]:g}"
        )
    arrays = [LoadedArray(np.where(usable, x, np.nan).astype(np.float32)) for x in (mean, sigma)]
    return ParameterReader(path, QpForm("norm"), arrays, ids, description)


def grid_of(z: ArrayLike | Stored) -> Grid:
    """The grid of these nodes, if it is within the limits."""
    require_nodes(math.prod(z.shape if isinstance(z, Stored) else np.shape(z)))
    with np.errstate(all="ignore"):
        grid = Grid(z.floats(np.arange(z.shape[0])).ravel() if isinstance(z, Stored) else z)
    if (far := max(map(abs, grid.z_range))) > limits.MAX_REDSHIFT:
        raise InputError(f"the grid reaches {far:g}, but must lie below {limits.MAX_REDSHIFT:g}")
    return grid


def require_nodes(n_nodes: int) -> None:
    if not 2 <= n_nodes <= limits.MAX_GRID_NODES:
        raise InputError(f"it claims {n_nodes:,} nodes; a grid has 2 to {limits.MAX_GRID_NODES:,}")


def require_width(values: Stored, width: int) -> None:
    if values.row_values != width or len(values.shape) > 2:
        raise InputError(
            f"each row of P(z) needs {width} values, but they have shape {values.shape}"
        )


def require_rows(n_rows: int, other: Path | str, n_other: int) -> None:
    if n_other != n_rows:
        raise InputError(
            f"it has {n_rows:,} rows but {other} has {n_other:,}: "
            "one of them is truncated, or they come from different runs"
        )


def _count_rows(values: Stored, ids: Ids | None) -> int:
    if not values.shape[0]:
        raise NoRowsError("it has no rows")
    if ids is not None:
        require_rows(values.shape[0], "its list of ids", len(ids))
    return values.shape[0]
