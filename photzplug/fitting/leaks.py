"""Refusing inputs in which the spectroscopic redshift is hidden. Scores on them would be false."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from photzplug.catalog import Catalog, CatalogSpec, open_table
from photzplug.contracts import TableReader
from photzplug.data.forms import Densities
from photzplug.data.grid import Grid
from photzplug.data.markers import as_words
from photzplug.data.sources import Sources
from photzplug.errors import InputError
from photzplug.fitting.redshift_copies import (
    LEAST_ROWS,
    MANY_BANDS,
    Peaks,
    copies_redshifts,
    follows_other_spectra,
    implied_scatter,
    is_centred_on_redshifts,
    last_digit,
    was_given_redshifts,
)
from photzplug.inputs.column_scales import LEAST_VALUES, blank_cells, quantity_in
from photzplug.inputs.join import Joined
from photzplug.model.grid_choice import PROBED_ROWS
from photzplug.plugin_host import calls

_N_SPANS, _SPAN_ROWS = 4, 4000
_MOST_REGRESSED = 2000

# Sources, and the external members of those rows.
WithMembers = tuple[Sources, Mapping[str, Joined]]


def require_honest_columns(
    columns: Sequence[str], fluxes: Sequence[str], labelled: Sources, sample: Sources, n_rows: int
) -> None:
    """No column that is learned from may give the redshift, or exist only where there is one.

    `fluxes` are further columns from which a luminosity could have been made. `sample` is a random
    draw from all `n_rows` rows of the catalogue.
    """
    others = sample[np.isnan(sample.z_spec) & ~sample.excluded]
    scalar = [name for name in columns if labelled.columns[name].ndim == 1 and len(labelled)]
    for name in scalar:
        values, z = quantity_in(labelled.columns[name]), labelled.z_spec
        if copies_redshifts(values, z) or follows_other_spectra(values, z):
            raise InputError(
                f"column {name!r} holds the spectroscopic redshift of sources that have one, so it "
                "cannot be learned from. Use a purely photometric column"
            )
        if len(others):
            _require_beyond_spectra(name, labelled, others, n_rows / len(sample))
    few = labelled[:: len(labelled) // _MOST_REGRESSED + 1]
    for name in scalar:
        _require_underived(name, [other for other in (*scalar, *fluxes) if other != name], few)


def require_pure_spectra(source: Any, spec: CatalogSpec) -> None:
    """Refuse a `z_spec` that is a photo-z column with the spectra filled in, as `z_best` is."""
    if not spec.z_spec or spec.z_spec.catalog:
        return
    table = open_table(source, spec.catalog_format, spec.catalog_options)
    if not table.n_rows:
        return
    names = _float_columns(table, list(table.columns))
    stride = max(table.n_rows // _N_SPANS, _SPAN_ROWS)
    spans = [(at, min(at + _SPAN_ROWS, table.n_rows)) for at in range(0, table.n_rows, stride)]
    catalog, parts = Catalog(table, spec), [calls.read_cells(table, names, *s) for s in spans]
    z_spec = np.concatenate([catalog.z_spec(*span) for span in spans])
    for name in names:
        values = np.concatenate([quantity_in(part[name]) for part in parts])
        if share := _share_filled_from(values, z_spec):
            raise InputError(
                f"z_spec: column {spec.z_spec.column!r} equals {name!r} in {share:.0%} of the "
                "rows, so it mixes photometric redshifts with the spectra. Name a column of "
                "spectra alone, or pick them with z_spec.quality"
            )


def require_free_members(labelled: WithMembers, unlabelled: WithMembers, grid: Grid) -> None:
    """Refuse a member that was given the answer for some or all of the sources with spectra."""

    def probe(sources: Sources, join: Joined | None) -> tuple[Densities | None, Sources]:
        rows = np.arange(0, len(sources), len(sources) // (2 * PROBED_ROWS) + 1)
        if join is None or (estimate := join.read(rows, grid)) is None:
            return None, sources[:0]
        return estimate.as_given, sources[rows[estimate.places]]

    for name, join in labelled[1].items():
        densities, sources = probe(labelled[0], join)
        others, rest = probe(unlabelled[0], unlabelled[1].get(name))
        if densities is None:
            continue
        peaks, z = Peaks.of(densities, sources.magnitude()), sources.z_spec
        free = None if others is None else Peaks.of(others, rest.magnitude())
        if is_centred_on_redshifts(peaks, z) or was_given_redshifts(
            peaks, z, free, len(sources.bands)
        ):
            raise _fixed_run(name)


def require_free_redshifts(
    name: str, labelled: Densities, z: np.ndarray, others: Densities | None, n_bands: int
) -> None:
    """The same for a file with no magnitudes. `others` are its P(z) where there is no `z`."""
    free = None if others is None else Peaks.of(others, np.nan)
    if was_given_redshifts(Peaks.of(labelled, np.nan), z, free, n_bands):
        raise _fixed_run(name)


def _fixed_run(name: str) -> InputError:
    return InputError(
        f"external.{name} gives sources with a spectrum their spectroscopic redshift, so it "
        "is no photometric estimate. Run that code again with the redshift free (not "
        "FIX_ZSPEC, ZFIX or ONLY_TYPE), or use a column that is purely photometric"
    )


def _require_beyond_spectra(name: str, labelled: Sources, others: Sources, scale: float) -> None:
    """Each of the `others`, which have no spectrum, stands for `scale` rows of the catalogue."""
    words, counts = np.unique(_as_text(others.columns[name]), return_counts=True)
    n_with = int((_as_text(labelled.columns[name]) != words[counts.argmax()]).sum())
    share_with, share_without = n_with / len(labelled), 1 - counts.max() / len(others)
    rare = share_without < 0.1 * share_with and share_with * len(others) >= LEAST_ROWS
    if rare and share_without * len(others) * scale < 0.25 * n_with:
        raise InputError(
            f"column {name!r} has a value for {share_with:.0%} of the sources with a spectrum "
            f"and {share_without:.1%} of the rest, so it comes from the spectra, and scores "
            "with it would be false. Leave it out or, if it is a class, make it a population"
        )


def _require_underived(name: str, partners: Sequence[str], labelled: Sources) -> None:
    """Refuse a column that was computed from the redshift, such as an absolute magnitude."""
    values = quantity_in(labelled.columns[name])
    labelled, values = labelled[np.isfinite(values)], values[np.isfinite(values)]
    if len(np.unique(values)) < LEAST_VALUES:
        return
    z, forms = labelled.z_spec, (values, np.log(np.abs(values)))
    alone = min(implied_scatter(form, z, np.empty((len(z), 0))) for form in forms)
    # A good photo-z needs no help from the photometry, and only many bands make one this good.
    limit = 0.001 if len(labelled.bands) >= MANY_BANDS else 0.004
    limit = min(limit, alone / 3) if alone > 5e-4 else np.inf
    for label, givens in _givens(labelled, partners):
        scatter = min(alone, *(implied_scatter(form, z, givens) for form in forms))
        if scatter < min(limit, 0.05 * np.log1p(z).std()):
            raise InputError(
                f"column {name!r}, with {label}, gives z_spec to {scatter:.1g} (1 + z), so it was "
                "computed from the spectroscopic redshift, as an absolute magnitude or a "
                "luminosity is, and scores with it would be false. Leave it out"
            )


def _givens(sources: Sources, columns: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    """The magnitudes that nearly every source has, then each band and each column singly."""
    magnitudes = sources.magnitudes
    yield "the photometry", magnitudes[:, np.isfinite(magnitudes).mean(axis=0) > 0.9]
    for band, magnitude in zip(sources.bands, magnitudes.T, strict=True):
        yield f"band {band}", magnitude[:, None]
    for name in columns:
        values = quantity_in(sources.columns[name])
        yield f"column {name!r}", np.log(np.abs(values))[:, None]


def _float_columns(table: TableReader, names: list[str]) -> list[str]:
    try:
        first = calls.read_cells(table, names, 0, 1)
    except InputError:  # A column that no setting names may be of a kind that we cannot read.
        halves = (names[::2], names[1::2]) if len(names) > 1 else ()
        return [name for half in halves for name in _float_columns(table, half)]
    return [name for name in names if first[name].ndim == 1 and first[name].dtype.kind == "f"]


def _share_filled_from(values: np.ndarray, z_spec: np.ndarray) -> float:
    """The share of `z_spec` that was taken from these values if they are photo-z, and else 0."""
    known = (values > 0.01) & (values < 20)
    both = known & np.isfinite(z_spec)
    theirs, ours = values[both], z_spec[both]
    if not copies_redshifts(theirs, ours):
        return 0.0
    equal = np.abs(theirs - ours) <= max(1e-4, 0.51 * last_digit(ours))
    if equal.mean() < 0.1 or (~equal).sum() < max(LEAST_ROWS, 0.01 * len(ours)):
        return 0.0
    # Another list of spectra agrees much better than a photo-z where it differs, or not at all.
    if not 0.0025 < np.median((np.abs(theirs - ours) / (1 + ours))[~equal]) < 0.2:
        return 0.0
    # Which was copied into which? A z_best is seldom blank where there is a photo-z, and the shared
    # values have the digits of the column that they came from.
    most_blanks, own = 0.25, last_digit(theirs[~equal])
    if own != last_digit(ours[~equal]):
        most_blanks = float(own == min(last_digit(theirs[equal]), last_digit(ours[equal])))
    return float(equal.mean()) if (known & ~both).sum() < most_blanks * equal.sum() else 0.0


def _as_text(cells: np.ndarray) -> np.ndarray:
    return np.where(blank_cells(cells, doubtful=True), "", as_words(cells))
