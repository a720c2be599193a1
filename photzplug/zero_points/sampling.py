"""The rows by which a catalogue's scale is judged."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from photzplug.catalog import Catalog
from photzplug.data.sources import Cell, Sources

_N_BLOCKS, _BLOCK_ROWS = 8, 125


def _blocks(n_rows: int) -> list[tuple[int, int]]:
    """Runs of rows from the first to the last. Those of a short table hold all its rows."""
    if n_rows <= _N_BLOCKS * _BLOCK_ROWS:
        edges = np.linspace(0, n_rows, max(round(n_rows / _BLOCK_ROWS), 1) + 1)
        return list(pairwise(edges.astype(int).tolist()))
    starts = np.linspace(0, n_rows - _BLOCK_ROWS, _N_BLOCKS).astype(int).tolist()
    return [(start, start + _BLOCK_ROWS) for start in starts]


def parts_of(sample: Sources, n_rows: int) -> dict[str, Sources]:
    """The runs of adjacent rows in the `sample_of` a table of `n_rows`, if there are several."""
    parts, at = {}, 0
    for start, stop in _blocks(n_rows):
        parts[f"rows {start + 1:,} to {stop:,}"] = sample[at : (at := at + stop - start)]
    return parts if len(parts) > 1 else {}


def sample_of(catalog: Catalog) -> Sources:
    """Up to 1,000 rows from all along `catalog`, the same ones however it is split into chunks.

    A band in a wrong unit is out of range in most rows. Here it keeps those cells, to be judged.
    """

    def read(screened: bool) -> Sources:
        if catalog.n_rows <= _N_BLOCKS * _BLOCK_ROWS:
            return catalog.read(0, catalog.n_rows, screened=screened)
        spans = _blocks(catalog.n_rows)
        return Sources.concatenate([catalog.read(*span, screened=screened) for span in spans])

    sample = read(True)
    kept = sample.state == Cell.MEASURED
    if (kept.sum(axis=0) >= (sample.state == Cell.NOT_OBSERVED).sum(axis=0)).all():
        return sample
    raw = read(False)
    lost = (raw.state == Cell.MEASURED) & ~kept
    # A fill value counts once, however many rows hold it.
    n_lost = [len(np.unique(flux[rows])) for flux, rows in zip(raw.flux.T, lost.T, strict=True)]
    restored = n_lost > np.maximum(kept.sum(axis=0), lost.sum(axis=0) // 10)
    return replace(
        sample,
        flux=np.where(restored, raw.flux, sample.flux),
        error=np.where(restored, raw.error, sample.error),
        state=np.where(restored, raw.state, sample.state),
    )
