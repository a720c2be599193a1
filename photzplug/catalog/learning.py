"""Learning a catalogue's plausible ranges, once, before a model is fitted to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from photzplug.catalog.ranges import BandRange, Ranges, RedshiftRange
from photzplug.catalog.reader import Catalog
from photzplug.catalog.redshifts import read_spectra
from photzplug.catalog.spec import CatalogSpec
from photzplug.catalog.tables import spans

_SAMPLE_ROWS, _SPANS = 100_000, 20


def with_ranges(spec: CatalogSpec, partitions: Sequence[Any]) -> CatalogSpec:
    """The settings, with the ranges of the catalogue's bands and spectroscopic redshifts.

    Args:
        spec: How to read the catalogue.
        partitions: Its paths, or its tables in memory.
    """
    joined = spec.z_spec if spec.z_spec and spec.z_spec.catalog is not None else None
    anything = Ranges(z_spec=RedshiftRange(fills=()))
    unscreened = replace(spec, ranges=anything, z_spec=None if joined else spec.z_spec)
    redshifts = [read_spectra(joined, anything)[1].z] if joined else []
    cells = []
    for partition in partitions:
        catalog = Catalog(partition, unscreened)
        share = max(_SAMPLE_ROWS // len(partitions), 1)
        cells += [catalog.measurements(*span) for span in _sampled(catalog.n_rows, share)]
        for span in spans(catalog.n_rows):
            z = catalog.z_spec(*span)
            redshifts.append(z[np.isfinite(z)])
    values, flux, error = (np.concatenate(parts) for parts in zip(*cells, strict=True))
    bands = {}
    for place, name in enumerate(spec.bands):
        rows = np.isfinite(values[:, place] + flux[:, place] + error[:, place])
        if band := BandRange.learn(values[rows, place], flux[rows, place], error[rows, place]):
            bands[name] = band
    z = np.concatenate(redshifts)
    return replace(spec, ranges=Ranges(bands, RedshiftRange.learn(z[np.isfinite(z)])))


def _sampled(n_rows: int, share: int) -> list[tuple[int, int]]:
    """Spans all through a table, with about `share` rows in all."""
    if n_rows <= share:
        return [(0, n_rows)]
    length = -(-share // _SPANS)
    return [(start, start + length) for start in range(0, n_rows, -(-n_rows // _SPANS))]
