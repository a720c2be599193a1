"""Pairing the rows of other codes' files with those of the output."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from photzplug import guards
from photzplug.contracts import PzReader
from photzplug.errors import InputError
from photzplug.estimate import Estimate
from photzplug.grid import Grid
from photzplug.ids import NO_MATCH, IdIndex, require_unique, same_ids


@dataclass(frozen=True)
class Joined:
    """A reader, and its row for each output row. `rows` is None if they correspond one to one."""

    reader: PzReader
    rows: np.ndarray | None
    n_matched: int
    by_position: bool = False

    @classmethod
    def of(
        cls, reader: PzReader, label: str, ids: np.ndarray | None, n_rows: int, to: str
    ) -> Joined:
        """Join to the `n_rows` rows of `to`, by their unique `ids` if both sides have some."""
        own_ids = reader.ids
        # The ids would be most of a long run's memory, and are not needed again.
        reader = copy(reader)
        reader.ids = None
        if own_ids is None or ids is None:
            if len(reader) != n_rows:
                raise InputError(
                    f"{label if own_ids is None else to} has no ids, so rows can only be paired by "
                    f"position, but {label} has {len(reader):,} and {to} has {n_rows:,}"
                )
            return cls(reader, None, n_rows, by_position=True)
        if same_ids(own_ids, ids):
            return cls(reader, None, n_rows)
        rows = IdIndex(own_ids, label).rows_of(ids)
        n_matched = int((rows != NO_MATCH).sum())
        if n_rows and not n_matched:
            raise InputError(
                f"{label} and {to} have no id in common: the first has {_some(own_ids)}, "
                f"and the second {_some(ids)}"
            )
        return cls(reader, rows, n_matched)

    def restricted_to(self, rows: np.ndarray) -> Joined:
        """The join of just these output rows, which are then numbered from 0."""
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def read(self, rows: np.ndarray, grid: Grid) -> Estimate | None:
        """The P(z) of the given increasing output rows, or None if the file has none of them."""
        wanted = rows if self.rows is None else self.rows[rows].astype(np.int64)
        if not len(wanted) or wanted.max() == NO_MATCH:
            return None
        if wanted[0] != NO_MATCH and (wanted[1:] > wanted[:-1]).all():
            return Estimate(guards.read_rows(self.reader, wanted), grid, len(rows))
        places = np.argsort(wanted)[(wanted == NO_MATCH).sum() :]
        return Estimate(guards.read_rows(self.reader, wanted[places]), grid, len(rows), places)

    def describe(self) -> str:
        return f"{self.reader.description}, joined by {'position' if self.by_position else 'id'}"


def ids_of_all(readers: Mapping[str, PzReader]) -> np.ndarray | None:
    """The first file's ids, then those that only later files have. Keys label the files."""
    listed = {label: reader.ids for label, reader in readers.items() if reader.ids is not None}
    if not listed:
        return None
    (first, union), *others = listed.items()
    require_unique(union, first)
    for label, ids in others:
        if same_ids(ids, union):
            continue
        require_unique(ids, label)
        new = ids[IdIndex(union, first).rows_of(ids) == NO_MATCH]
        if len(new):
            same_type = new.dtype.kind == union.dtype.kind
            union = np.concatenate(
                [part if same_type else part.astype(str) for part in (union, new)]
            )
    if others and len(union) > min(map(len, listed.values())):
        _require_overlap(listed)
    return union


def _require_overlap(listed: Mapping[str, np.ndarray]) -> None:
    for label, ids in list(listed.items())[::-1]:
        index = IdIndex(ids, label)
        others = {name: theirs for name, theirs in listed.items() if name != label}
        if not any((index.rows_of(theirs) != NO_MATCH).any() for theirs in others.values()):
            name, theirs = next(iter(others.items()))
            raise InputError(
                f"{label} has no id in common with any other file: it has {_some(ids)}, "
                f"and {name} has {_some(theirs)}"
            )


def _some(ids: np.ndarray) -> str:
    return ", ".join(map(repr, ids[:3].tolist())) + (", ..." if len(ids) > 3 else "") or "none"
