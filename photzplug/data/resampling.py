"""The linear map that moves a density from one grid to another and conserves its probability."""

from functools import lru_cache

import numpy as np

from photzplug.data.grid import Grid

TILE = 16  # as in ext/rows.h


@lru_cache(maxsize=128)
def resampling_matrix(source: Grid, target: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The map by tiles of target nodes: each one's first source node, and its rows of factors.

    A target node gets the mean density in its cell. If the target has every node of the source,
    plain interpolation conserves probability too and blurs nothing, so it is used instead.
    """
    cuts = np.union1d(source.z, target.cell_edges)
    cuts = cuts[(cuts >= max(source.z[0], target.z[0])) & (cuts <= min(source.z[-1], target.z[-1]))]
    middles, widths = (cuts[1:] + cuts[:-1]) / 2, np.diff(cuts)
    cells = np.searchsorted(target.cell_edges[1:-1], middles)
    positions = target.z[cells] if _has_nodes_of(target, source) else middles
    steps = np.searchsorted(source.z[1:-1], positions)
    along = np.clip((positions - source.z[steps]) / np.diff(source.z)[steps], 0, 1)
    shares = widths / np.diff(target.cell_edges)[cells]

    tiles, lanes = np.divmod(cells, TILE)
    n_tiles = -(-len(target) // TILE)
    first, last = np.full(n_tiles, len(source) - 1), np.zeros(n_tiles, int)
    np.minimum.at(first, tiles, steps)
    np.maximum.at(last, tiles, steps + 2)
    starts = np.r_[0, np.cumsum(np.maximum(last - first, 0))]
    factors = np.zeros((starts[-1] + 1, TILE))
    entries = starts[tiles] + steps - first[tiles]
    np.add.at(factors, (entries, lanes), shares * (1 - along))
    np.add.at(factors, (entries + 1, lanes), shares * along)
    factors[factors < 1e-7] = 0
    return first.astype(np.int32), starts.astype(np.int32), factors.astype(np.float32)


def _has_nodes_of(target: Grid, source: Grid) -> bool:
    shared = source.z[(source.z >= target.z[0]) & (source.z <= target.z[-1])]
    nearest = np.searchsorted(target.cell_edges[1:-1], shared)
    # The tolerance admits grids that were stored as float32.
    return bool(np.allclose(target.z[nearest], shared, rtol=0, atol=1e-6))
