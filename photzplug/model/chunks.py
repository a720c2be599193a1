"""How many rows are worked on together."""

import ctypes
import sys
from functools import cache

from photzplug.data.grid import Grid

_BLOCK_CELLS = 3_000_000  # rows x nodes x members that go through the stages together, in cache
_CHUNK_CELLS = 6_000_000  # rows x nodes that are read and written together
_CELLS_PER_BAND = 10  # its flux, error and their copies take the room of this many nodes
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # as in malloc.h


def rows_per_block(grid: Grid, n_members: int) -> int:
    return max(_BLOCK_CELLS // (len(grid) * (n_members + 1)), 16)


def rows_per_chunk(grid: Grid, n_bands: int = 0) -> int:
    return _CHUNK_CELLS // max(len(grid) + _CELLS_PER_BAND * n_bands, 300)


@cache
def keep_freed_memory() -> None:
    """Let glibc keep what a chunk frees, or the next one's memory comes anew from the system.

    These limits are the highest that it reaches by itself. Dask's workers start with 64 KiB.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
