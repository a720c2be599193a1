"""The linear map that moves a density from one grid to another and conserves its probability."""

from functools import lru_cache

import numpy as np

from photzplug._ext import gridops
from photzplug.data.grid import Grid

TILE = 16  # RUN in ext/rows.h

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # target nodes, source nodes, factors


class Thinned(Grid):
    """Some of the nodes of a `whole` grid. A density on them is the same curve on all of it."""

    def __init__(self, whole: Grid, kept: list[int]) -> None:
        super().__init__(whole.z[kept])
        self.whole = whole


@lru_cache(maxsize=32)
def thinned(grid: Grid, ln_step: float) -> Grid:
    """Without the nodes that steps of `ln_step` in ln(1 + z) can do without."""
    u = np.log1p(grid.z)
    furthest = (np.searchsorted(u, u + ln_step, "right") - 1).tolist()
    kept = [0]
    while kept[-1] < len(u) - 1:
        kept.append(max(furthest[kept[-1]], kept[-1] + 1))
    # Loops are quickest on whole vectors.
    kept += np.setdiff1d(np.arange(len(u)), kept)[: -len(kept) % TILE].tolist()
    return grid if len(kept) == len(grid) else Thinned(grid, sorted(kept))


def resampling_matrix(source: Grid, target: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The map by tiles of target nodes: each one's first source node, and its rows of factors."""
    return _matrix(source, target, target.whole if isinstance(target, Thinned) else target)


@lru_cache(maxsize=128)
def _matrix(source: Grid, target: Grid, whole: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    entries = _cell_means(source, whole)
    nodes, sources, values = entries if whole == target else _shared_out(entries, whole, target)
    nodes, sources, values = (column[values > 0] for column in (nodes, sources, values))
    tiles, lanes = np.divmod(nodes, TILE)
    n_tiles = -(-len(target) // TILE)
    first, last = np.full(n_tiles, len(source) - 1), np.zeros(n_tiles, int)
    np.minimum.at(first, tiles, sources)
    np.maximum.at(last, tiles, sources + 1)
    starts = np.r_[0, np.cumsum((np.maximum(last - first, 0) + 1) // 2 * 2)]  # taken in pairs
    factors = np.zeros((starts[-1] + 1, TILE))
    np.add.at(factors, (starts[tiles] + sources - first[tiles], lanes), values)
    aligned = gridops.empty(*factors.shape)
    aligned[:] = np.where(factors < 1e-7, 0, factors)
    return first.astype(np.int32), starts.astype(np.int32), aligned


def _cell_means(source: Grid, target: Grid) -> Entries:
    """A target node gets the mean density in its cell.

    If the target has every node of the source, plain interpolation conserves probability too and
    blurs nothing, so it is used instead.
    """
    cuts = np.union1d(source.z, target.cell_edges)
    cuts = cuts[(cuts >= max(source.z[0], target.z[0])) & (cuts <= min(source.z[-1], target.z[-1]))]
    middles, widths = (cuts[1:] + cuts[:-1]) / 2, np.diff(cuts)
    cells = np.searchsorted(target.cell_edges[1:-1], middles)
    positions = target.z[cells] if _has_nodes_of(target, source) else middles
    steps, factors = _between_nodes(source, positions, widths / np.diff(target.cell_edges)[cells])
    return np.tile(cells, 2), steps, factors


def _shared_out(entries: Entries, whole: Grid, target: Grid) -> Entries:
    """A node that is left out gives its probability to its neighbours, and keeps its mean."""
    nodes, sources, factors = entries
    masses = factors * np.diff(whole.cell_edges)[nodes]
    nodes, masses = _between_nodes(target, whole.z[nodes], masses)
    return nodes, np.tile(sources, 2), masses / np.diff(target.cell_edges)[nodes]


def _between_nodes(grid: Grid, z: np.ndarray, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The node below each redshift, then the one above; and their linear shares of `amounts`."""
    below = np.searchsorted(grid.z[1:-1], z)
    along = np.clip((z - grid.z[below]) / np.diff(grid.z)[below], 0, 1)
    return np.r_[below, below + 1], np.r_[amounts * (1 - along), amounts * along]


def _has_nodes_of(target: Grid, source: Grid) -> bool:
    shared = source.z[(source.z >= target.z[0]) & (source.z <= target.z[-1])]
    nearest = np.searchsorted(target.cell_edges[1:-1], shared)
    # The tolerance admits grids that were stored as float32.
    return bool(np.allclose(target.z[nearest], shared, rtol=0, atol=1e-6))
