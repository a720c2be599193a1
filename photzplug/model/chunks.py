"""How many rows are worked on together."""

from functools import cache

import numpy as np

from photzplug.data.grid import Grid

_BLOCK_CELLS = 3_000_000  # rows x nodes x members that go through the stages together, in cache
_CHUNK_CELLS = 6_000_000  # rows x nodes that are read and written together
_CELLS_PER_BAND = 10  # its flux, error and their copies take the room of this many nodes


def rows_per_block(grid: Grid, n_members: int) -> int:
    return max(_BLOCK_CELLS // (len(grid) * (n_members + 1)), 16)


def rows_per_chunk(grid: Grid, n_bands: int = 0) -> int:
    return _CHUNK_CELLS // max(len(grid) + _CELLS_PER_BAND * n_bands, 300)


@cache
def keep_freed_memory() -> None:
    """glibc keeps twice the largest block that was ever freed, for blocks under 32 MiB.

    With less than a chunk needs, each chunk's memory would come anew from the system.
    """
    np.empty(31 << 20, np.uint8)
