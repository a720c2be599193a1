"""Pairing the rows of other codes' files with those of the output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, combinations

import numpy as np

from photzplug.catalog.sky import Sky, require_same_places
from photzplug.contracts import PzReader
from photzplug.data.grid import Grid
from photzplug.data.ids import NO_MATCH, IdIndex, Ids, blocks_of, require_unique, same_ids
from photzplug.data.packed_text import PackedText
from photzplug.data.raw import RawPz
from photzplug.errors import InputError
from photzplug.inputs.member_sky import sky_of
from photzplug.plugin_host import calls

Labelled = tuple[str, Ids]
_LEAST_COUNTED = 10  # fewer ids may run 1, 2, 3 by chance


@dataclass(frozen=True)
class Joined:
    """A reader, and its row for each output row. `rows` is None if they correspond one to one.

    `mismatch` is a sentence, if no id matched. That is no fault in one part of a catalogue.
    """

    reader: PzReader
    rows: np.ndarray | None
    n_matched: int
    by_position: bool = False
    mismatch: str = ""

    @classmethod
    def of(
        cls,
        reader: PzReader,
        label: str,
        ids: Ids | None,
        n_rows: int,
        to: str,
        sky: Sky | None = None,
    ) -> Joined:
        """Join a file to a table, by id if both have ids and else by position.

        Args:
            reader: The file.
            label: What messages call it.
            ids: The table's, which are unique, or None.
            n_rows: The table's length.
            to: What messages call the table.
            sky: The table's sky positions, which the file's must not contradict.

        Returns:
            The join. Its reader no longer holds ids.
        """
        joined = cls._paired(reader, label, ids, n_rows, to)
        if sky is not None:
            by = "row order" if joined.by_position else "id"
            require_same_places(sky, sky_of(reader, label), joined.rows, by)
        return joined

    @classmethod
    def _paired(cls, reader: PzReader, label: str, ids: Ids | None, n_rows: int, to: str) -> Joined:
        own_ids, reader = reader.packed_ids, without_ids(reader)
        if own_ids is None or ids is None:
            if len(reader) != n_rows:
                raise InputError(
                    f"{label if own_ids is None else to} has no ids, so rows can only be paired by "
                    f"position, but {label} has {len(reader):,} and {to} has {n_rows:,}"
                )
            return cls(reader, None, n_rows, by_position=True)
        if same_ids(own_ids, ids):
            return cls(reader, None, n_rows)
        rows = IdIndex(own_ids, label).pair_with(ids, to)
        n_matched = int((rows != NO_MATCH).sum())
        _refuse_row_numbers((label, own_ids), (to, ids), n_matched)
        if n_matched or not n_rows:
            return cls(reader, rows, n_matched)
        mismatch = (
            f"{label} and {to} have no id in common: the first has {_some(own_ids)}, "
            f"and the second {_some(ids)}"
        )
        return cls(reader, rows, 0, mismatch=mismatch)

    def restricted_to(self, rows: np.ndarray) -> Joined:
        """The join of just these output `rows`, which are then numbered from 0."""
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def read(self, rows: np.ndarray, grid: Grid) -> RawPz | None:
        """P(z) for `grid` of these increasing output `rows`, or None if the file has none."""
        wanted = rows if self.rows is None else self.rows[rows].astype(np.int64)
        if not len(wanted) or wanted.max() == NO_MATCH:
            return None
        if wanted[0] != NO_MATCH and (wanted[1:] > wanted[:-1]).all():
            return RawPz(calls.read_rows(self.reader, wanted), grid, len(rows))
        places = np.argsort(wanted)[(wanted == NO_MATCH).sum() :]
        return RawPz(calls.read_rows(self.reader, wanted[places]), grid, len(rows), places)

    def describe(self) -> str:
        """What the file was taken to be, and how it was joined."""
        return f"{self.reader.description}, joined by {'position' if self.by_position else 'id'}"


def require_matches(names: Iterable[str], parts: Iterable[Mapping[str, Joined]]) -> None:
    """Each member must match a row in some part. No part is asked for once they all have.

    Args:
        names: The members.
        parts: Each partition's joins, by member.
    """
    waiting = dict.fromkeys(names, "")
    if not waiting:
        return
    for joins in parts:
        for name in waiting.keys() & joins.keys():
            if joins[name].mismatch:
                waiting[name] = waiting[name] or joins[name].mismatch
            elif joins[name].n_matched:
                del waiting[name]
        if not waiting:
            return
    if mismatch := next(filter(None, reversed(waiting.values())), ""):
        raise InputError(mismatch)


def without_ids(reader: PzReader) -> PzReader:
    """A copy of `reader` with no ids, which would be most of a long run's memory."""
    reader = copy(reader)
    reader.ids = None
    return reader


class Union:
    """The first file's ids, then those that only later files have. Files come one at a time."""

    def __init__(self) -> None:
        self.ids: Ids | None = None
        self._label_of_ids = ""
        self._files: dict[str, tuple[str, PzReader]] = {}
        self._rows: dict[str, np.ndarray | None] = {}
        self._examples: dict[str, str] = {}
        self._skies: dict[str, Sky] = {}
        self._were_integers = np.zeros(0, np.int64)  # the rows whose ids have been made text

    def add(self, name: str, label: str, reader: PzReader) -> None:
        """Take in the `reader` of the member `name`, which messages call `label`."""
        self._files[name] = label, without_ids(reader)
        if (sky := sky_of(reader, label)) is not None:
            self._skies[name] = sky
        if (own := reader.packed_ids) is None:
            return
        self._rows[name], self._examples[name] = None, _some(own)
        if self.ids is None:
            require_unique(own, label)
            self.ids, self._label_of_ids = own, label
        elif not same_ids(own, self.ids):
            rows, new = self._rows_in(IdIndex(own, label), self.ids), np.ones(len(own), bool)
            new[rows[rows != NO_MATCH]] = False
            _refuse_row_numbers((label, own), (self._label_of_ids, self.ids), int((~new).sum()))
            self._rows[name] = np.append(rows, np.flatnonzero(new).astype(rows.dtype))
            if new.any():
                self.ids = self._extended(self.ids, own, new)

    def _extended(self, ids: Ids, own: Ids, new: np.ndarray) -> Ids:
        added = (block[new[span]] for span, block in blocks_of(own))
        integers = [part.dtype.kind == "i" for part in (ids, own)]
        if all(integers):
            return np.concatenate([ids, *added])
        if any(integers):
            made_text = np.flatnonzero(np.repeat(integers, [len(ids), new.sum()]))
            self._were_integers = np.append(self._were_integers, made_text)
        parts = chain((block for _, block in blocks_of(ids)), added)
        return PackedText(part.astype(str, copy=False) for part in parts)

    def _rows_in(self, index: IdIndex, ids: Ids) -> np.ndarray:
        """An integer 7 that became the text "7" must still match "007"."""
        rows = index.pair_with(ids, self._label_of_ids)
        again = self._were_integers[rows[self._were_integers] == NO_MATCH]
        rows[again] = index.rows_of(ids[again].astype(np.int64))
        return rows

    @property
    def has_files(self) -> bool:
        return bool(self._files)

    def __len__(self) -> int:
        return len(next(iter(self._files.values()))[1] if self.ids is None else self.ids)

    def joins(self) -> dict[str, Joined]:
        """Each member's join to the rows of the union, by name."""
        first_label, first = next(iter(self._files.values()))
        to, joins = first_label if len(first) == len(self) else "the other files", {}
        for name, (label, reader) in self._files.items():
            if name not in self._rows:
                if any(rows is not None for rows in self._rows.values()):
                    raise InputError(
                        f"{label} has no ids, so its rows can only be paired by position, but the "
                        "other files list their sources in different orders. Give it ids"
                    )
                joins[name] = Joined.of(reader, label, self.ids, len(self), to)
                continue
            rows = self._rows[name]
            if rows is None and len(reader) < len(self):
                rows = np.arange(len(reader))
            if rows is not None and len(rows) < len(self):
                rows = np.pad(rows, (0, len(self) - len(rows)), constant_values=NO_MATCH)
            joins[name] = Joined(reader, rows, len(reader))
        for name, mismatch in self._mismatches({name: joins[name].rows for name in self._rows}):
            joins[name] = replace(joins[name], mismatch=mismatch)
        for one, other in combinations(self._skies, 2):
            self._require_same_places(one, other, joins)
        return joins

    def _require_same_places(self, one: str, other: str, joins: Mapping[str, Joined]) -> None:
        ours, theirs = (
            np.arange(len(self)) if (rows := joins[name].rows) is None else rows
            for name in (one, other)
        )
        paired = np.full(len(self._skies[one]), NO_MATCH)
        paired[ours[ours != NO_MATCH]] = theirs[ours != NO_MATCH]
        by = "id" if {one, other} <= self._rows.keys() else "row order"
        require_same_places(self._skies[one], self._skies[other], paired, by)

    def _mismatches(self, rows: dict[str, np.ndarray | None]) -> Iterator[tuple[str, str]]:
        if len(rows) < 2 or not len(self):
            return
        has = {name: True if own is None else own != NO_MATCH for name, own in rows.items()}
        shared = sum(has.values(), np.zeros(len(self), np.uint8)) > 1
        for name in has:
            if not np.any(shared & has[name]):
                other = next(other for other in has if other != name)
                label, theirs = self._files[name][0], self._files[other][0]
                # Members in memory may share a label, so then their names tell them apart.
                label, theirs = (name, other) if label == theirs else (label, theirs)
                mismatch = (
                    f"{label} has no id in common with any other file: it has "
                    f"{self._examples[name]}, and {theirs} has {self._examples[other]}"
                )
                yield name, mismatch


def _refuse_row_numbers(one: Labelled, other: Labelled, n_matched: int) -> None:
    """Two lists of one length that share only some ids, one of which just counts its rows."""
    n_rows = len(one[1])
    if len(other[1]) != n_rows or n_matched in (0, n_rows) or n_rows < _LEAST_COUNTED:
        return
    for (label, ids), (their_label, theirs) in ((one, other), (other, one)):
        if {ids.dtype.kind, theirs.dtype.kind} != {"i"} or ids[0] not in (0, 1):
            continue
        ids, theirs = np.asarray(ids), np.asarray(theirs)
        # Real ids with a few replaced are either in their places, or shuffled and nearly all there.
        shifted = theirs.max() - theirs.min() == n_rows - 1 or (np.diff(theirs) > 0).all()
        suspect = (ids == theirs).mean() < 0.9 and (shifted or n_matched < 0.9 * n_rows)
        if suspect and (np.diff(ids) == 1).all():
            raise InputError(
                f"the ids of {label} ({_some(ids)}) look like row numbers: {their_label} has as "
                f"many rows, but other ids ({_some(theirs)}). Give both the same ids"
            )


def _some(ids: Ids) -> str:
    return ", ".join(map(repr, ids[:3].tolist())) + (", ..." if len(ids) > 3 else "") or "none"
