"""Tables that come in pieces: blocks that are decoded whole, or several tables in one file."""

from __future__ import annotations

import threading
from abc import abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import InputError, TableReader
from photzplug.plugins._io.content import reading
from photzplug.plugins._io.stored import joined
from photzplug.toolkit import find_column

Block = dict[str, np.ndarray]
_KEPT_BYTES = 32 << 20
_CATALOG_WIDTH = 6  # an id, a position and two bands


def _overlaps(starts: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """The pieces that hold some rows, at least one, each with its own span of those rows."""
    first = min(bisect_right(starts, start), len(starts) - 1) - 1
    last = max(min(bisect_left(starts, stop), len(starts) - 1), first + 1)
    for number in range(first, last):
        low, high = starts[number : number + 2]
        yield number, min(max(start, low), high) - low, min(max(stop, low), high) - low


class BlockTable(TableReader):
    """Keeps the latest blocks, so that chunks read in about their order decode each block once.

    Args:
        path: The file, for messages.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self._kept: dict[tuple[int, tuple[str, ...]], Block] = {}
        self._cursors: dict[Any, Any] = {}  # for decoders that can only go forward

    @abstractmethod
    def block_starts(self) -> Sequence[int]:
        """The first row of each block, then the number of rows. There is at least one block."""

    @abstractmethod
    def decode(self, number: int, columns: tuple[str, ...]) -> Block:
        """One block. It is called by one thread at a time."""

    def read(self, columns: Sequence[str], start: int, stop: int) -> Block:
        parts = []
        with self._lock, reading(self.path):
            for number, low, high in _overlaps(self.block_starts(), start, stop) if columns else ():
                key = number, tuple(dict.fromkeys(columns))
                block = self._kept.get(key) or self.keep(*key, self.decode(*key))
                parts.append({name: values[low:high] for name, values in block.items()})
        return {name: joined([part[name] for part in parts]) for name in columns}

    def keep(self, number: int, columns: tuple[str, ...], block: Block) -> Block:
        self._kept[number, columns] = block
        n_fitting = _KEPT_BYTES // (1 + sum(values.nbytes for values in block.values()))
        for key in list(self._kept)[: -min(max(n_fitting, 3), 32)]:
            del self._kept[key]
        return block

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None, "_kept": {}, "_cursors": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())


def stack(path: Path, tables: Mapping[int, TableReader], option: str) -> TableReader:
    """The first table, followed by all the others that have its columns, such as one a chip.

    Args:
        path: The file, for messages.
        tables: The file's tables in order, by their numbers.
        option: The format's option that picks one table by its number.

    Returns:
        One table. Those of quite other columns, such as a list of filters, are left out.
    """
    (number, first), *others = tables.items()
    parts, units = [first], _units(first)
    for other, table in others:
        own, names = _units(table).keys(), units.keys()
        if _units(table) == units:
            parts.append(table)
        elif table.n_rows and _may_continue(first, table):
            what = f"the columns {', '.join(sorted(own ^ names)[:5])}" if own != names else "units"
            raise InputError(
                f"tables {number} and {other} are alike, but differ in {what}. Make them "
                f"the same, or choose one, as in catalog_options = {{ {option} = {number} }}"
            )
    return _Stack(path, parts) if parts[1:] else first


def _may_continue(first: TableReader, other: TableReader) -> bool:
    """Whether `other` could be more rows of `first`, with columns added, lost or renamed."""
    names, own = _units(first).keys(), _units(other).keys()
    renamed = len(own) == len(names) >= _CATALOG_WIDTH and other.n_rows != first.n_rows
    return renamed or len(own & names) >= min(_CATALOG_WIDTH, 0.75 * len(names))


def _units(table: TableReader) -> dict[str, str | None]:
    return {name.casefold(): table.units.get(name) for name in table.columns}


class _Stack(TableReader):
    def __init__(self, path: Path, parts: list[TableReader]) -> None:
        self._path, self._parts = path, [part for part in parts if part.n_rows] or parts
        self._starts = [0, *accumulate(part.n_rows for part in self._parts)]
        self.columns, self.units, self.n_rows = parts[0].columns, parts[0].units, self._starts[-1]
        self.descriptions = parts[0].descriptions

    def read(self, columns: Sequence[str], start: int, stop: int) -> Block:
        parts = []
        for number, low, high in _overlaps(self._starts, start, stop):
            spelled = {name: find_column(self._parts[number], name) for name in columns}
            cells = self._parts[number].read(list(spelled.values()), low, high)
            parts.append({name: cells[own] for name, own in spelled.items()})
        for name in columns:
            if len({(part[name].dtype.kind in "SU", part[name].shape[1:]) for part in parts}) > 1:
                raise InputError(f"{self._path}: its tables differ in the type of column {name!r}")
        return {name: joined([part[name] for part in parts]) for name in columns}
