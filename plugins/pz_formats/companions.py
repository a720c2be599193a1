"""Checking a code's other outputs against the P(z) that they describe."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from photzplug import InputError, open_table
from photzplug.toolkit import ID_NAMES, as_ids, as_numbers, first_present

from .files import require_rows
from .gridded import GridReader
from .stored import Column

# A longer file is sampled, in runs of adjacent rows so that a cold disk seeks little.
N_RUNS, RUN_ROWS = 64, 64
ROUNDING = 6e-4  # of a redshift written with three decimals
# For estimates that a code refines or smooths: the share of rows that may disagree.
INEXACT_SHARE = 0.05


def sample_rows(n_rows: int, run_rows: int = RUN_ROWS) -> np.ndarray:
    """All rows of a short file, or runs that are spread from the first row to the last."""
    starts = np.linspace(0, max(n_rows - run_rows, 0), N_RUNS).astype(np.int64)
    return np.unique(starts[:, None] + np.arange(min(run_rows, n_rows)))


def off_peak(
    reader: GridReader, rows: np.ndarray, z: np.ndarray, exact: bool, height: float = 0.99
) -> np.ndarray:
    """Whether P(z) stays below `height` times its peak at `z`, for each row that can tell.

    An `exact` z is a node of the grid. Otherwise the nodes on either side of it count too.
    """
    pdfs, nodes = reader.read(rows), reader.grid.z
    usable = pdfs.present & (z > -1) & (z < np.inf)
    values, z = pdfs.values[usable], z[usable, None]
    values = np.exp(values) if pdfs.likelihood else values
    near = np.abs(nodes - z) <= ROUNDING + (0 if exact else np.gradient(nodes))
    return values.max(axis=1, where=near, initial=0) < height * values.max(axis=1)


def off_median(reader: GridReader, rows: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Whether the median of P(z) is over half a step from `z`, for each row that can tell."""
    pdfs, nodes = reader.read(rows).on(reader.grid), reader.grid.z
    off = np.abs(pdfs.quantiles(0.5)[:, 0] - z) > np.interp(z, nodes, np.gradient(nodes)) / 2
    return off[pdfs.present & (z > -1)]


def disagreement(off: np.ndarray, column: str, allowed: float = 0.0) -> str | None:
    """A clause for an error, if over the `allowed` share of the rows are `off`."""
    if off.sum() <= allowed * len(off):
        return None
    return f"its {column} does not fit the P(z) in {off.sum():,} of the {len(off):,} rows checked"


def shared_rows(reader: GridReader, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the sources that are also in `ids`: their rows in the reader, and in `ids`."""
    own = np.asarray(reader.ids)
    if own.dtype.kind != ids.dtype.kind:
        own, ids = own.astype(str), ids.astype(str)
    rows = places = np.arange(len(own))
    if not np.array_equal(own, ids):
        _, rows, places = np.intersect1d(own, ids, return_indices=True)
    picked = np.argsort(rows)[sample_rows(len(rows))]
    return rows[picked], places[picked]


def require_same_run(path: Path, other: Path, fault: str | None) -> None:
    """Refuse the companion `other` of `path` if there is a `fault`, which is a clause."""
    if fault:
        raise InputError(
            f"{other} does not belong with {path}: {fault}. It was sorted or edited, or comes "
            "from another run. Use the files as one run wrote them"
        )


def is_on(setting: Any) -> bool:
    """Whether a code's switch is set: 1, y, yes, T or true, in any letter case."""
    word = setting.decode("latin-1") if isinstance(setting, bytes) else str(setting)
    return word.strip().lower().startswith(("1", "y", "t"))


def refuse_fixed_redshifts(record: Path, code: str, switch: str, off: str) -> NoReturn:
    raise InputError(
        f"{record}: this run of {code} had {switch} on, which fixes each source at its "
        f"spectroscopic redshift, so it gives no photo-z. Run it again with {switch} {off}"
    )


class Listing:
    """A table beside the P(z) of `path`, with a row for each of theirs, in the same order."""

    def __init__(self, listing: Path, path: Path, n_rows: int) -> None:
        self._path, self._table = listing, open_table(listing)
        require_rows(path, n_rows, listing, self._table.n_rows)
        name = first_present(self._table, ID_NAMES)
        if name is None:
            raise InputError(f"{listing} should hold the ids of {path}, but it has no column 'id'")
        self.ids = as_ids(Column(self._table, name).whole(), str(listing))

    def numbers(self, column: str, rows: np.ndarray) -> np.ndarray | None:
        """The rows of a column, or None if the table lacks it."""
        name = first_present(self._table, [column])
        if name is None:
            return None
        return as_numbers(Column(self._table, name)[rows], f"{self._path}: column {name!r}")
