"""The files that are scored, each paired with the rows of the truth table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug.commands.evaluate.truth import Truth
from photzplug.config.sections import USUAL_Z_MAX
from photzplug.contracts import PzReader
from photzplug.data.forms import Densities
from photzplug.data.grid import Grid
from photzplug.data.ids import NO_MATCH, IdIndex
from photzplug.data.panel import MemberKind
from photzplug.data.pdfs import PDFs
from photzplug.errors import InputError
from photzplug.inputs.external import External, read_pz
from photzplug.inputs.join import Joined
from photzplug.model.grid_choice import probe_members, reach_of_reader, resolved
from photzplug.storage.listing import files_of
from photzplug.storage.names import PARTS, output_folder, pz_name

FINE_STEP = 0.005  # for P(z) that have no grid of their own


@dataclass(frozen=True)
class Candidate:
    """A file, and its row for each row of the truth. `folder` is set if it is our own output.

    It is scored on its own `grid`, so that no resampling blurs it.
    """

    name: str
    kind: MemberKind
    joined: Joined
    rows: np.ndarray
    ids: np.ndarray | None
    grid: Grid
    folder: Path | None
    unseen: np.ndarray
    notes: list[str]

    @classmethod
    def open(cls, name: str, entry: External, truth: Truth, id_column: str | None) -> Candidate:
        """Open a file, and join it to the truth.

        Args:
            name: What the scores call it.
            entry: The file and its options.
            truth: The true redshifts.
            id_column: The column of ids in its `trained_on` table.

        Returns:
            The file, with notes on how it was read.
        """
        folder = output_folder(entry.source) if isinstance(entry.source, Path) else None
        parts = [p for p in files_of(folder / PARTS) if p.name == pz_name()] if folder else []
        reader = _Chained([read_pz(path) for path in parts]) if parts else entry.open()
        if not len(reader):
            raise InputError(f"{entry.label} has no rows")
        _require_joinable(reader, entry.label, truth)
        joined = Joined.of(reader, entry.label, truth.ids, len(truth.z), truth.name, truth.sky)
        if joined.mismatch:
            raise InputError(joined.mismatch)
        rows = np.arange(len(reader)) if joined.rows is None else joined.rows.astype(np.int64)

        first = reader.read(np.zeros(1, np.int64))
        if isinstance(first, PDFs):
            grid = first.grid
        else:
            z_max = max(USUAL_Z_MAX, 1.2 * np.nanmax(truth.z), reach_of_reader(reader))
            grid = resolved(
                Grid.uniform(0, z_max, FINE_STEP), probe_members([[(len(reader), lambda: reader)]])
            )
        notes = [f"{name}: read as {joined.describe()}: {joined.n_matched:,} rows matched."]
        if isinstance(first, PDFs) and first.likelihood:
            notes.append(f"{name} holds likelihoods, which were scored with a flat prior.")

        kind, unseen = entry.kind or reader.kind, np.ones(len(rows), bool)
        seen, own_ids = entry.origin.seen_ids(id_column), reader.ids
        if seen is not None and own_ids is not None:
            unseen = IdIndex(np.unique(seen), "trained_on").rows_of(own_ids[rows]) == NO_MATCH
            notes.append(f"The sources that {name} was trained on were left out for all files.")
        elif kind == "trained" and not (entry.origin.out_of_fold or reader.out_of_fold):
            notes.append(
                f"{name} comes from a trained code. If it learned from any of these sources, they "
                "are not held out and its scores are too good."
            )
        return cls(name, kind, joined, rows, own_ids, grid, folder, unseen, notes)

    def read(self, rows: np.ndarray) -> PDFs:
        """Densities for these `rows` of the truth, all of which the file must have."""
        found = self.joined.restricted_to(rows).read(np.arange(len(rows)), self.grid)
        assert found is not None
        return found.broadened(None, None)


def _require_joinable(reader: PzReader, label: str, truth: Truth) -> None:
    """With no ids in the truth, position serves only if the file's ids are row numbers."""
    if reader.ids is not None and truth.ids is None:
        counts_rows = any(np.array_equal(reader.ids, np.arange(len(reader)) + n) for n in (0, 1))
        if truth.possible_ids or not counts_rows:
            hint = f", perhaps {truth.possible_ids[0]!r}" if truth.possible_ids else ""
            raise InputError(
                f"{label} has ids, but {truth.name} has no id column of a usual name. "
                f"Give --id-column{hint}"
            )


class _Chained(PzReader):
    """The partitions of one output, end to end."""

    def __init__(self, parts: Sequence[PzReader]) -> None:
        self._parts = parts = sorted(parts, key=lambda part: part.first_row)
        self._starts = np.cumsum([0, *map(len, parts)])
        ids = [part.ids for part in parts if part.ids is not None]
        mixed = len({part.dtype.kind for part in ids}) > 1
        self.ids = np.concatenate([p.astype(str) if mixed else p for p in ids]) if ids else None
        self.n_rows = int(self._starts[-1])
        self.files = [path for part in parts for path in part.files]
        self.kind, self.out_of_fold = parts[0].kind, parts[0].out_of_fold
        self.description = f"{parts[0].description}, in {len(parts):,} partitions"

    def read(self, rows: np.ndarray) -> Densities:
        bounds, found = np.searchsorted(rows, self._starts), []
        for place in np.flatnonzero(np.diff(bounds)).tolist():
            within = slice(bounds[place], bounds[place + 1])
            pdfs = self._parts[place].read(rows[within] - self._starts[place])
            assert isinstance(pdfs, PDFs)
            found.append((within, pdfs))
        return PDFs.assemble(len(rows), found)
