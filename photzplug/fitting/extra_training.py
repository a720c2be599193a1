"""Spectroscopic rows from other catalogues, brought into the main one's bands and columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from photzplug.catalog import Catalog, open_table
from photzplug.catalog.tables import has_column
from photzplug.config import ExtraTraining
from photzplug.errors import InputError
from photzplug.folds import fingerprints
from photzplug.ids import NO_MATCH, IdIndex
from photzplug.inputs import Reading
from photzplug.sky import match_sky
from photzplug.sources import Cell, Sources
from photzplug.zero_points import median_magnitudes, zero_point_doubts

SAME_SOURCE_ARCSEC = 1.0


def read_extra(
    name: str,
    extra: ExtraTraining,
    main: Sources,
    sample: Sources,
    reading: Reading,
    notes: list[str],
) -> Sources:
    """Another catalogue's spectroscopic rows, in the bands and columns of the main one.

    `main` has the main catalogue's spectra, `sample` any of its rows, and `reading` its columns.
    """
    spec = extra.spec
    table = open_table(extra.catalog, spec.catalog_format, spec.catalog_options)
    catalog = Catalog(extra.catalog, spec, [c for c in reading.columns if has_column(table, c)])
    catalog.require_units(reading.units)
    sources = catalog.read_rows(catalog.rows_with_spectra())
    # A source that is in both would show a fold its own redshift.
    repeated = _repeats(sources, main)
    sources = sources[~sources.excluded & ~repeated]
    if not len(sources):
        raise InputError(f"extra_training.{name}: {catalog.name} has no new spectroscopic redshift")
    notes.append(
        f"Extra training catalogue {name}: {len(sources):,} rows in {', '.join(spec.bands)}; "
        f"{repeated.sum():,} more are in the main catalogue too, and were left out."
    )
    doubts = zero_point_doubts(median_magnitudes(sample), sources, "the main catalogue")
    notes += [f"Extra training catalogue {name}: {doubt}" for doubt in doubts]
    shape, places = (len(sources), len(main.bands)), main.band_indices(sources.bands)
    flux, error = np.full((2, *shape), np.nan)
    state = np.full(shape, Cell.NOT_OBSERVED, np.uint8)
    flux[:, places], error[:, places], state[:, places] = sources.flux, sources.error, sources.state
    filled = {
        column: sources.columns.get(column, np.ma.masked_all(len(sources), values.dtype))
        for column, values in main.columns.items()
    }
    ids = np.arange(len(sources)).astype(main.ids.dtype)
    return Sources(
        ids,
        main.bands,
        main.reference_band,
        flux,
        error,
        state,
        sources.z_spec,
        sources.excluded,
        filled,
    )


def _repeats(extra: Sources, main: Sources) -> np.ndarray:
    """Which rows are main training sources: by position, by fluxes, or by both id and redshift."""
    if not len(main):
        return np.zeros(len(extra), bool)
    places = main.band_indices(extra.bands)
    prints = fingerprints(replace(main, flux=main.flux[:, places], state=main.state[:, places]))
    repeated = np.isin(fingerprints(extra), prints[prints != 0])
    rows = IdIndex(main.ids, "the catalogue").rows_of(extra.ids)
    repeated |= (rows != NO_MATCH) & (np.abs(main.z_spec[rows] - extra.z_spec) < 1e-4)
    if all("ra" in sources.columns for sources in (extra, main)):
        ours, theirs = extra.columns, main.columns
        rows = match_sky(ours["ra"], ours["dec"], theirs["ra"], theirs["dec"], SAME_SOURCE_ARCSEC)
        repeated |= rows != NO_MATCH
    return repeated
