"""Arrays that stay on disk and give up any of their rows."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import InputError, TableReader
from photzplug._ext import pzrows

BLOCK_VALUES = 1 << 16  # Rows are converted in blocks that stay in the processor's cache.
SPAN_VALUES = 1 << 21  # The most that is read at once to pick rows from.


class Stored(ABC):
    """An array of a known `shape`, whose first axis is the rows. It can be pickled."""

    shape: tuple[int, ...]

    @abstractmethod
    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        """Increasing rows, as a fresh array in C order and native byte order."""

    @property
    def row_values(self) -> int:
        return max(math.prod(self.shape[1:]), 1)

    @property
    def block_rows(self) -> int:
        """How many rows are best asked for at once."""
        return max(BLOCK_VALUES // self.row_values, 1)

    def floats(self, rows: np.ndarray) -> np.ndarray:
        """The rows as float32 or float64, with NaN in masked cells."""
        values = self[rows]
        if values.dtype.kind not in "fiub":
            raise InputError(f"P(z) must be given by numbers, but they are {values.dtype}")
        plain = values.dtype in (np.float32, np.float64)
        return np.ma.filled(values if plain else values.astype(np.float64), np.nan)

    def parts(self) -> Iterator[np.ndarray]:
        """Every row, a block at a time."""
        n_rows, step = self.shape[0], max(SPAN_VALUES // 8 // self.row_values, 1)
        return (self[np.arange(at, min(at + step, n_rows))] for at in range(0, n_rows, step))

    def whole(self) -> np.ndarray:
        return joined(list(self.parts()))


@dataclass(frozen=True)
class RawArray(Stored):
    """An array in C order at a byte `offset`."""

    path: Path
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        end = self.offset + math.prod(self.shape) * self.dtype.itemsize
        if min(self.shape) < 0 or end > self.path.stat().st_size:
            raise InputError(f"{self.path} is truncated, inside an array of shape {self.shape}")

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        size = self.row_values * self.dtype.itemsize
        starts = self.offset + rows.astype(np.int64) * size
        raw = read_spans(self.path, starts, np.full(len(rows), size))
        return _native(raw.view(self.dtype).reshape(-1, *self.shape[1:]))


@dataclass(frozen=True)
class Sliced(Stored):
    """An array that only its library can read, being compressed, scaled or of an unusual type.

    `opened` gives the library's array. Rows nearer than `chunk_rows` are unpacked together.
    """

    opened: Callable[[], AbstractContextManager[Any]]
    shape: tuple[int, ...]
    chunk_rows: int = 16

    @property
    def block_rows(self) -> int:
        return max(SPAN_VALUES // self.row_values, 1)  # Each request opens the file afresh.

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        far = np.diff(rows) > max(self.chunk_rows, 16)
        breaks = far | (np.diff((rows - rows[0]) // self.block_rows) > 0)
        parts = []
        with self.opened() as array:
            if array.shape != self.shape:
                raise InputError("it was changed while it was being read")
            for run in np.split(rows, np.flatnonzero(breaks) + 1):
                span = array[int(run[0]) : int(run[-1]) + 1]
                parts.append(span if len(span) == len(run) else span[run - run[0]])
        return joined(parts)


class LoadedArray(Stored):
    def __init__(self, values: np.ndarray) -> None:
        self.values, self.shape = values, values.shape

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return _native(self.values[rows])


class _Cells:
    def __init__(self, table: TableReader, name: str) -> None:
        self.table, self.name = table, name
        self.shape = (table.n_rows, *self[0 : min(table.n_rows, 1)].shape[1:])

    def __getitem__(self, span: slice) -> np.ndarray:
        return self.table.read([self.name], span.start, span.stop)[self.name]


def column(table: TableReader, name: str) -> Stored:
    """A table's column, whose cells may be arrays."""
    cells = _Cells(table, name)
    near = BLOCK_VALUES // 8 // max(math.prod(cells.shape[1:]), 1)
    return Sliced(partial(nullcontext, cells), cells.shape, near)


def read_spans(path: Path, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The given spans of bytes, joined. A memory map would let resident memory grow instead."""
    with path.open("rb", buffering=0) as file:
        spans = np.empty(lengths.sum(), np.uint8)
        if not pzrows.read_spans(file.fileno(), starts, lengths, spans):
            raise InputError(f"{path} was truncated while it was being read")
    return spans


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """A copy of the parts, end to end, which is masked only if some cell is."""
    masked = any(np.ma.is_masked(part) for part in parts)
    return np.ma.concatenate(parts) if masked else _native(np.concatenate(parts))


def _native(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))
