"""Finding a code's other outputs, and checking them against the P(z) that they describe.

A check gives a fault, which is a clause for `require_same_run`, or None.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from photzplug import CompanionError, InputError, open_table
from photzplug.plugins._io.stored import column
from photzplug.toolkit import ID_NAMES, Ids, as_numbers, first_present, read_ids, same_ids

from .readers import GridReader, require_rows

# A longer file is sampled, in runs of adjacent rows so that a cold disk seeks little.
N_RUNS, RUN_ROWS = 64, 64
ROUNDING = 6e-4  # of a redshift written with three decimals
# For estimates that a code refines or smooths: the share of rows that may disagree.
INEXACT_SHARE = 0.05


def companion(other: Path, holding: str, option: str) -> Path:
    """A file that the P(z) cannot be read without."""
    if not other.is_file():
        raise InputError(
            f"its companion {other}, which holds {holding}, is missing. "
            f"Put it there, or give its path as the option {option!r}"
        )
    return other.absolute()


def refuse_companion(path: Path, what: str, instead: Sequence[str], fix: str) -> NoReturn:
    """Say that a code's other output was given, and which file beside it holds the P(z)."""
    right = next(filter(Path.exists, map(path.with_name, instead)), fix)
    raise CompanionError(f"{path} is {what}, which holds no P(z). Give {right} instead")


def require_same_run(path: Path, other: Path, fault: str | None) -> None:
    if fault:
        raise InputError(
            f"{other} does not belong with {path}: {fault}. It was sorted or edited, or comes "
            "from another run. Use the files as one run wrote them"
        )


def require_free_redshifts(record: Path, switch: str, setting: Any, off: str) -> None:
    """Refuse a run whose `switch`, as its file `record` has it, held the fits at the spectra."""
    if is_on(setting):
        raise InputError(
            f"{record}: this run had {switch} on, which fixes each source at its "
            f"spectroscopic redshift, so it gives no photo-z. Run it again with {switch} {off}"
        )


def is_on(setting: Any) -> bool:
    """Whether a code's switch is set: 1, y, yes, T or true, in any letter case."""
    word = setting.decode("latin-1") if isinstance(setting, bytes) else str(setting)
    return word.strip().lower().startswith(("1", "y", "t"))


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
    z, leeway = z[usable, None], ROUNDING + np.gradient(nodes) * (not exact)
    reach = min(2 + int(ROUNDING / np.diff(nodes).min()), len(nodes))
    around = (nodes.searchsorted(z) + np.arange(-reach, reach + 1)).clip(0, len(nodes) - 1)
    values, peaks = pdfs.values[np.flatnonzero(usable)[:, None], around], pdfs.peaks[usable]
    if pdfs.likelihood:
        values, peaks = np.exp(values), np.exp(peaks)
    near = np.abs(nodes[around] - z) <= leeway[around]
    return values.max(axis=1, where=near, initial=0) < height * peaks


def disagreement(off: np.ndarray, name: str, allowed: float = 0.0) -> str | None:
    """The fault if, by the column `name`, over the `allowed` share of the rows are `off`."""
    if off.sum() <= allowed * len(off):
        return None
    return f"its {name} does not fit the P(z) in {off.sum():,} of the {len(off):,} rows checked"


def fault_by_id(reader: GridReader, ids: Ids, z: np.ndarray, name: str) -> str | None:
    """Check a catalogue in any order. Its column `name` is a median, such as Z_MED, or a mode."""
    own = reader.packed_ids
    assert own is not None
    if same_ids(own, ids):
        rows = places = sample_rows(len(own))
    else:
        own, ids = np.asarray(own), np.asarray(ids)
        if own.dtype.kind != ids.dtype.kind:
            own, ids = own.astype(str), ids.astype(str)
        _, rows, places = np.intersect1d(own, ids, return_indices=True)
        if not len(rows):
            return "they have no id in common"
        picked = np.argsort(rows)[sample_rows(len(rows))]
        rows, places = rows[picked], places[picked]
    z = z[places]
    if not name.endswith("MED"):
        return disagreement(off_peak(reader, rows, z, exact=False), name, INEXACT_SHARE)
    pdfs, nodes = reader.read(rows).on(reader.grid), reader.grid.z
    off = np.abs(pdfs.quantiles(0.5)[:, 0] - z) > np.interp(z, nodes, np.gradient(nodes)) / 2
    return disagreement(off[pdfs.present & (z > -1)], name, INEXACT_SHARE)


class Listing:
    """A table with a row for each of the reader's, in the same order. It gives them their ids."""

    def __init__(self, path: Path, reader: GridReader) -> None:
        self._path, self._table, self.rows = path, open_table(path), sample_rows(len(reader))
        require_rows(len(reader), path, self._table.n_rows)
        if (name := first_present(self._table, ID_NAMES)) is None:
            raise InputError(f"{path} should hold the ids, but it has no column 'id'")
        reader.ids = read_ids(self._table, name, str(path))
        reader.files = [*reader.files, path]

    def sample(self, name: str) -> np.ndarray | None:
        """A column's numbers in the sampled `rows`, or None if the table lacks it."""
        if (own := first_present(self._table, [name])) is None:
            return None
        return as_numbers(column(self._table, own)[self.rows], f"{self._path}: column {own!r}")
