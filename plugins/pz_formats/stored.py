"""Arrays that stay on disk and give up any of their rows."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import InputError, TableReader
from photzplug.plugins.files import reading

from .files import read_spans

BLOCK_VALUES = 1 << 16  # Rows are converted in blocks that stay in the processor's cache.
SPAN_VALUES = 1 << 21  # The most that is read at once to pick rows from.


class Stored(ABC):
    shape: tuple[int, ...]

    @abstractmethod
    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        """Increasing rows, as a fresh array in C order and native byte order."""

    @cached_property
    def row_values(self) -> int:
        return max(math.prod(self.shape[1:]), 1)

    @property
    def block_rows(self) -> int:
        """How many rows are best asked for at once."""
        return max(BLOCK_VALUES // self.row_values, 1)

    def whole(self) -> np.ndarray:
        n_rows, step = self.shape[0], max(SPAN_VALUES // 8 // self.row_values, 1)
        return _join([self[np.arange(at, min(at + step, n_rows))] for at in range(0, n_rows, step)])

    def blocks(self, rows: np.ndarray) -> Iterator[slice]:
        step = self.block_rows
        return (slice(start, start + step) for start in range(0, len(rows), step))

    def pick(
        self, rows: np.ndarray, read: Callable[[int, int], np.ndarray], max_gap: int
    ) -> np.ndarray:
        """Rows from a source that only reads spans, skipping the gaps wider than `max_gap`."""
        window = max(SPAN_VALUES // self.row_values, max_gap)
        breaks = (np.diff(rows) > max_gap) | (np.diff((rows - rows[0]) // window) > 0)
        parts = []
        for run in np.split(rows, np.flatnonzero(breaks) + 1):
            span = read(int(run[0]), int(run[-1]) + 1)
            parts.append(span if len(span) == len(run) else span[run - run[0]])
        return _join(parts)


@dataclass(frozen=True)
class RawArray(Stored):
    """An array in C order at a byte `offset`."""

    path: Path
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        with reading(self.path):
            size = self.path.stat().st_size
        end = self.offset + math.prod(self.shape) * self.dtype.itemsize
        if min(self.shape) < 0 or end > size:
            raise InputError(
                f"{self.path} is truncated or damaged: an array of shape {self.shape} "
                f"would end at byte {end:,}, but the file has {size:,}"
            )

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        size = self.row_values * self.dtype.itemsize
        if rows[-1] - rows[0] == len(rows) - 1:
            return self._read(np.array([int(rows[0]) * size]), np.array([len(rows) * size]))
        return self._read(rows.astype(np.int64) * size, np.full(len(rows), size))

    def whole(self) -> np.ndarray:
        return self._read(np.array([0]), np.array([math.prod(self.shape) * self.dtype.itemsize]))

    def _read(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        raw = read_spans(self.path, self.offset + starts, lengths)
        return native(raw.view(self.dtype).reshape(-1, *self.shape[1:]))


@dataclass(frozen=True)
class Sliced(Stored):
    """An array that only its library can read, being compressed, scaled or of an unusual type.

    `opened` gives the library's array. Rows nearer than `chunk_rows` are unpacked together.
    """

    path: Path
    opened: Callable[[Path], AbstractContextManager[Any]]
    shape: tuple[int, ...]
    chunk_rows: int = 1

    @property
    def block_rows(self) -> int:
        return max(SPAN_VALUES // self.row_values, 1)  # Each request opens the file afresh.

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        with reading(self.path), self.opened(self.path) as array:
            if array.shape != self.shape:
                raise InputError(f"{self.path} was changed while it was being read")
            max_gap = min(max(self.chunk_rows, 16), self.block_rows)
            return self.pick(rows, lambda start, stop: array[start:stop], max_gap)


class LoadedArray(Stored):
    def __init__(self, values: np.ndarray) -> None:
        self.values, self.shape = values, values.shape

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return native(self.values[rows])


class Column(Stored):
    """A table's column, whose cells may be arrays."""

    def __init__(self, table: TableReader, name: str) -> None:
        self.table, self.name = table, name
        self.shape = (table.n_rows, *self._span(0, min(table.n_rows, 1)).shape[1:])

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.pick(rows, self._span, max_gap=self.block_rows // 8 + 1)

    def _span(self, start: int, stop: int) -> np.ndarray:
        return self.table.read([self.name], start, stop)[self.name]


def _join(parts: list[np.ndarray]) -> np.ndarray:
    if any(np.ma.isMaskedArray(part) for part in parts):
        return np.ma.concatenate(parts)
    return native(parts[0] if len(parts) == 1 else np.concatenate(parts))


def native(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))


def as_floats(path: Path, values: np.ndarray) -> np.ndarray:
    """Numbers as float32 or float64, with NaN in masked cells."""
    if values.dtype.kind not in "fiub":
        raise InputError(f"{path}: P(z) must be given by numbers, but they are {values.dtype}")
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float64)
    return np.ma.filled(values, np.nan)
