"""The linear map that moves a density from one grid to another and conserves its probability."""

from functools import lru_cache

import numpy as np

from photzplug.grid import Grid


@lru_cache(maxsize=128)
def resampling_matrix(source: Grid, target: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The map in CSR form: where each target node starts, its source nodes and their factors.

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

    keys = cells * len(source) + steps
    entries, entry_of = np.unique(np.r_[keys, keys + 1], return_inverse=True)
    factors = np.bincount(entry_of, np.r_[shares * (1 - along), shares * along])
    entries, factors = entries[factors > 1e-9], factors[factors > 1e-9]
    rows, nodes = np.divmod(entries, len(source))
    starts = np.searchsorted(rows, np.arange(len(target) + 1))
    return starts.astype(np.int32), nodes.astype(np.int32), factors.astype(np.float32)


def _has_nodes_of(target: Grid, source: Grid) -> bool:
    shared = source.z[(source.z >= target.z[0]) & (source.z <= target.z[-1])]
    nearest = np.searchsorted(target.cell_edges[1:-1], shared)
    # The tolerance admits grids that were stored as float32.
    return bool(np.allclose(target.z[nearest], shared, rtol=0, atol=1e-6))
