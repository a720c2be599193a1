"""The rows by which a catalogue's scale is judged."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from photzplug.catalog import Catalog
from photzplug.data.sources import Cell, Sources

_N_BLOCKS, _BLOCK_ROWS = 8, 125


def sample_of(catalog: Catalog) -> Sources:
    """Up to 1,000 rows from all along `catalog`, the same ones however it is split into chunks.

    A band in a wrong unit is out of range in most rows. Here it keeps those cells, to be judged.
    """
    spans = [(0, catalog.n_rows)]
    if catalog.n_rows > _N_BLOCKS * _BLOCK_ROWS:
        starts = np.linspace(0, catalog.n_rows - _BLOCK_ROWS, _N_BLOCKS).astype(int).tolist()
        spans = [(start, start + _BLOCK_ROWS) for start in starts]

    def read(screened: bool) -> Sources:
        return Sources.concatenate([catalog.read(*span, screened=screened) for span in spans])

    sample = read(True)
    kept = sample.state == Cell.MEASURED
    if (2 * kept.sum(axis=0) > len(sample)).all():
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
