"""Tables that can only be decoded a block of rows at a time."""

from __future__ import annotations

import threading
from abc import abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from photzplug import TableReader

Block = dict[str, np.ndarray]
_KEPT_BYTES = 32 << 20


class BlockTable(TableReader):
    """Keeps the latest blocks, so that chunks read in about their order decode each block once."""

    def __init__(self) -> None:
        self._forget()

    @abstractmethod
    def block_starts(self) -> Sequence[int]:
        """The first row of each block, then the number of rows. There is at least one block."""

    @abstractmethod
    def decode(self, number: int, columns: tuple[str, ...]) -> Block:
        """One block. It is called by one thread at a time."""

    def read(self, columns: Sequence[str], start: int, stop: int) -> Block:
        if not columns:
            return {}
        starts = self.block_starts()
        first = min(bisect_right(starts, start), len(starts) - 1) - 1
        last = max(min(bisect_left(starts, stop), len(starts) - 1), first + 1)
        parts = []
        with self._lock:
            for number in range(first, last):
                key = number, tuple(dict.fromkeys(columns))
                block = self._kept.get(key) or self.keep(*key, self.decode(*key))
                rows = slice(max(start - starts[number], 0), max(stop - starts[number], 0))
                parts.append({name: values[rows] for name, values in block.items()})
        return {name: joined([part[name] for part in parts]) for name in columns}

    def keep(self, number: int, columns: tuple[str, ...], block: Block) -> Block:
        self._kept[number, columns] = block
        sizes = {key: sum(v.nbytes for v in kept.values()) for key, kept in self._kept.items()}
        total = sum(sizes.values())
        for key in list(sizes)[:-3]:
            if total > _KEPT_BYTES or len(self._kept) > 32:
                total -= sizes[key]
                del self._kept[key]
        return block

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[tuple[int, tuple[str, ...]], Block] = {}
        self._cursors: dict[Any, Any] = {}  # for decoders that can only go forward

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None, "_kept": None, "_cursors": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """A copy, so that no caller can change a kept block."""
    masked = any(np.ma.is_masked(part) for part in parts)
    return np.ma.concatenate(parts) if masked else np.concatenate(list(map(np.asarray, parts)))
