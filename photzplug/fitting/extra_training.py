"""Spectroscopic rows from other catalogues, brought into the main one's bands and columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from photzplug.catalog import Catalog, open_table, with_ranges
from photzplug.catalog.tables import has_column
from photzplug.config.field import ExtraTraining
from photzplug.data.sources import Cell, Sources
from photzplug.errors import InputError
from photzplug.inputs.identity import KnownSources, originals_of
from photzplug.inputs.joined_catalog import ReadSettings
from photzplug.zero_points import ZeroPoints, judge, require_possible, settle


def read_extra(
    name: str,
    extra: ExtraTraining,
    earlier: Sequence[tuple[KnownSources, np.ndarray]],
    sample: Sources,
    zero_points: ZeroPoints | None,
    reading: ReadSettings,
    notes: list[str],
) -> tuple[Sources, KnownSources]:
    """Another catalogue's spectroscopic rows, in the bands and columns of the main one.

    `earlier` are the sources, with their redshifts, of the main catalogue and those read since.
    `sample` has any of the main one's rows, `zero_points` its scale, and `reading` its columns.
    """
    spec = with_ranges(extra.spec, [extra.catalog])
    table = open_table(extra.catalog, spec.catalog_format, spec.catalog_options)
    catalog = Catalog(extra.catalog, spec, [c for c in reading.columns if has_column(table, c)])
    catalog.require_units(reading.units)
    sources = catalog.read_rows(catalog.rows_with_spectra())
    sources = _like(sample, sources[~sources.excluded])
    known = KnownSources.of(sources, catalog.has_ids)
    repeated = originals_of(sources, known) != np.arange(len(sources))
    # A source that is in both would show a fold its own redshift.
    for theirs, z in earlier:
        repeated[theirs.repeats(z, sources, catalog.has_ids)[0]] = True
    sources = sources[~repeated]
    if not len(sources):
        raise InputError(
            f"extra_training.{name}: {catalog.name} has no new spectroscopic redshift. Check its "
            "`z_spec` and any `quality` cut, or remove it if the field has the same sources"
        )
    notes.append(
        f"Extra training catalogue {name}: {len(sources):,} rows in {', '.join(spec.bands)}; "
        f"{repeated.sum():,} more are known already, and were left out."
    )
    where, finding = f"extra_training.{name}", judge(zero_points, sources)
    require_possible(sources, where)
    settle(finding, where, "the main catalogue", reading.accept_zero_points, notes)
    numbered = replace(sources, ids=np.arange(len(sources)).astype(sample.ids.dtype))
    return numbered, KnownSources.of(sources, catalog.has_ids)


def _like(main: Sources, sources: Sources) -> Sources:
    """The sources with the bands and columns of `main`, empty where they lack them."""
    shape, places = (len(sources), len(main.bands)), main.band_indices(sources.bands)
    flux, error = np.full((2, *shape), np.nan)
    state = np.full(shape, Cell.NOT_OBSERVED, np.uint8)
    flux[:, places], error[:, places], state[:, places] = sources.flux, sources.error, sources.state
    filled = {
        column: sources.columns.get(column, np.ma.masked_all(len(sources), values.dtype))
        for column, values in main.columns.items()
    }
    photometry: dict[str, Any] = {"flux": flux, "error": error, "state": state}
    return replace(
        sources, bands=main.bands, reference_band=main.reference_band, columns=filled, **photometry
    )
