"""Arrays that stay on disk and give up any of their rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from photzplug import InputError

from .files import read_spans, reading


class Stored(Protocol):
    """Indexing by increasing rows gives a fresh array, which the caller may change."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class RawArray:
    """An array in C order at a byte `offset`. `stride` is for rows with other data between."""

    path: Path
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]
    stride: int = 0

    def __post_init__(self) -> None:
        with reading(self.path):
            size = self.path.stat().st_size
        end = self.offset + (self.shape[0] - 1) * self._step + self._row_size
        if min(self.shape) < 0 or (self.shape[0] and end > size):
            raise InputError(
                f"{self.path} is truncated or damaged: an array of shape {self.shape} "
                f"would end at byte {end:,}, but the file has {size:,}"
            )

    @property
    def _row_size(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    @property
    def _step(self) -> int:
        return self.stride or self._row_size

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        starts = self.offset + rows.astype(np.int64) * self._step
        raw = read_spans(self.path, starts, np.full(len(rows), self._row_size))
        values = raw.view(self.dtype).reshape(len(rows), *self.shape[1:])
        return values.astype(self.dtype.newbyteorder("="), copy=False)


def whole(array: Stored) -> np.ndarray:
    return array[np.arange(array.shape[0])]
