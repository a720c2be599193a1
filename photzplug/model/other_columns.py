"""Reading, for a model, a catalogue whose columns or units are not the training catalogue's."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.astro.band_names import find_filter
from photzplug.astro.cosmology import distance_table
from photzplug.catalog import CatalogSpec
from photzplug.catalog.tables import path_of
from photzplug.config.derived import Derived
from photzplug.config.field import Config, ConfigLike, load_config
from photzplug.data.filter_curve import FilterCurve
from photzplug.errors import ConfigError, suggest

# Of the response that is not shared. SDSS's two published u curves are 0.06 apart, and its i is
# 0.07 from Pan-STARRS's.
SAME_CURVE, SAME_FILTER = 0.01, 0.065


def catalog_and_field(catalog: Any, field: ConfigLike | None) -> tuple[Any, Config | None]:
    """What to read, and the configuration that says how. A .toml file may stand for both."""
    path = path_of(catalog)
    if path is None or path.suffix.casefold() != ".toml":
        return catalog, None if field is None else load_config(field)
    if field is not None:
        raise ConfigError(f"{path} is a configuration already; give a catalogue, or no `field`")
    config = load_config(path)
    if config.catalog is None:
        raise ConfigError(f"{path}: the key 'catalog' is required")
    return config.catalog, config


def describes(field: Config, catalog: Any) -> bool:
    """Whether the field's members and spectra, which go by id, are those of this catalogue."""
    own, path = path_of(field.catalog), path_of(catalog)
    return own is None or (path is not None and own.resolve() == path.resolve())


def spec_for_model(
    model: CatalogSpec, given: CatalogSpec, absent: Sequence[str], taken: Collection[str]
) -> tuple[CatalogSpec, list[str]]:
    """The model's bands, curves and ranges, with the columns and units that are `given`.

    Args:
        model: How the training catalogue was read.
        given: How the new one is. If it has no bands, they are read as in training.
        absent: Bands that need not be there.
        taken: Columns that the output already has.

    Returns:
        The settings, and notes on what had to be assumed.
    """
    own = {name.casefold() for name in taken} - {"id", "z_spec", "ra", "dec"}
    if clash := [name for name in given.keep if name.casefold() in own]:
        raise ConfigError(f"keep: the output already has a column {clash[0]!r}")
    learned: dict[str, Any] = {"reference_band": model.reference_band, "filters": model.filters}
    if not given.bands:
        return replace(given, bands=model.bands, ebv=model.ebv, ranges=model.ranges, **learned), []
    names = _pair_bands(model, given, absent)
    bands = {
        band: given.bands[names[band]] if band in names else spec
        for band, spec in model.bands.items()
    }
    notes = []
    if unused := [name for name in given.bands if name not in names.values()]:
        notes.append(f"The model does not use the bands {', '.join(unused)}.")
    unchecked = []
    for band, name in names.items():
        if band in model.filters and name in given.filters:
            notes += _compare_filters(band, model.filters[band], given.filters[name])
        else:
            unchecked.append(band)
    notes += _assumed_same(unchecked)
    ranges = model.ranges
    if ranges is not None:
        # A fill is a number as the training file had it, and means nothing on another scale.
        rescaled = [
            band for band in ranges.bands if _scale(bands[band]) != _scale(model.bands[band])
        ]
        bare = {band: replace(ranges.bands[band], fills=()) for band in rescaled}
        ranges = replace(ranges, bands=ranges.bands | bare)
    return replace(given, bands=bands, ranges=ranges, **learned), notes


def require_same_derived(fitted: Mapping[str, Any], asked: Derived) -> None:
    """The derived columns are settled by the fit, so a later field may not ask for others."""
    if asked.cosmology is not None and not np.allclose(
        distance_table(asked.cosmology), distance_table(fitted.get("cosmology")), rtol=0, atol=1e-4
    ):
        raise ConfigError(
            f"derived.cosmology is {asked.cosmology}, but the model has "
            f"{fitted.get('cosmology') or 'the default'}. Remove the key, or fit again with it"
        )
    for name, curve in asked.rest_frame.items():
        if fitted.get("rest_frame", {}).get(name) != curve:
            raise ConfigError(
                f"the model was not fitted with this derived.rest_frame.{name}. "
                "Remove it, or fit again with it"
            )


def check_mapping(
    spec: CatalogSpec, inputs: Sequence[str], columns: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """The `columns` keyed as the model spells them, and notes. It also reads the `inputs`."""
    read = [spec.id, spec.ra or "ra", spec.dec or "dec", spec.ebv, *spec.keep, *inputs]
    read += [cut.column for cut in spec.exclude]
    if spec.z_spec and not spec.z_spec.catalog:
        read += [spec.z_spec.column, *(cut.column for cut in spec.z_spec.quality)]
    for band in spec.bands.values():
        read += [band.value, band.ivar]
        read += [c for c in (band.err, band.extinction, band.transmission) if isinstance(c, str)]
    known = [name for name in read if name]
    spellings, mapping = {name.casefold(): name for name in known}, {}
    for name, column in columns.items():
        if name.casefold() not in spellings:
            raise ConfigError(
                f"the model reads no column {name!r}. {suggest(name, known)} A mapping goes from "
                "the training catalogue's name to the new one"
            )
        mapping[name if name in known else spellings[name.casefold()]] = column
    moved = {
        name: mapping[band.value] for name, band in spec.bands.items() if band.value in mapping
    }
    for name, column in moved.items():
        ours, theirs = find_filter(name), find_filter(column)
        if ours and theirs and abs(np.log(ours.wavelength / theirs.wavelength)) > 0.03:
            raise ConfigError(
                f"band {name!r} cannot be read from {column!r}, which is named after another "
                f"filter. {_ways_on(name)}"
            )
    return mapping, _assumed_same(list(moved))


def settings_of(spec: CatalogSpec) -> dict[str, Any]:
    """A field that reads the same columns again, without the files of its curves."""
    bands = {name: replace(band, filter=None) for name, band in spec.bands.items()}
    z_spec = spec.z_spec
    if z_spec and isinstance(z_spec.catalog, Path):
        z_spec = replace(z_spec, catalog=z_spec.catalog.absolute())
    return replace(spec, bands=bands, z_spec=z_spec, ranges=None).to_dict()


def unshared_response(one: FilterCurve, other: FilterCurve) -> float:
    """Half the integral of the difference of two normalised curves: 0 if alike, 1 if apart."""
    both = np.log(np.r_[one.wavelength, other.wavelength])
    edges = np.linspace(both.min(), both.max(), 2000)
    return float(np.abs(one.weights(edges) - other.weights(edges)).sum() / 2)


def _pair_bands(model: CatalogSpec, given: CatalogSpec, absent: Sequence[str]) -> dict[str, str]:
    """The given name of each of the model's bands: the same, or else that of the same curve."""
    names = {band: band for band in model.bands if band in given.bands}
    for band in (band for band in model.bands if band not in names and band not in absent):
        spare = [name for name in given.bands if name not in names.values()]
        curve = model.filters.get(band)
        alike = [name for name in spare if name.casefold() == band.casefold()] or [
            name
            for name in spare
            if curve
            and name in given.filters
            and unshared_response(curve, given.filters[name]) <= SAME_CURVE
        ]
        if len(alike) != 1:
            raise ConfigError(
                f"the field has no band {band!r}, which the model uses. Give one of its bands "
                f"that name, or declare it absent (--absent {band})"
            )
        names[band] = alike[0]
    return {band: name for band, name in names.items() if band not in absent}


def _compare_filters(band: str, ours: FilterCurve, theirs: FilterCurve) -> list[str]:
    """Refuse another filter, and give a note on one that is only nearly the same."""
    apart = unshared_response(ours, theirs)
    found = (
        f"{band!r} is {theirs.name} here, but the model was fitted with {ours.name}, and "
        f"{apart:.0%} of their response is not shared."
    )
    if apart > SAME_FILTER:
        raise ConfigError(
            f"band {found} {_ways_on(band)}. If the photometry is already converted to the "
            "model's filter, name that one"
        )
    return [f"Band {found} They are taken for one filter."] if apart > SAME_CURVE else []


def _ways_on(band: str) -> str:
    return f"Leave it out (--absent {band}), or fit this catalogue itself with `photzplug run`"


def _assumed_same(bands: Sequence[str]) -> list[str]:
    said = f"With no two curves to compare, {', '.join(bands)} are taken for the model's filters."
    return [said] if bands else []


def _scale(band: Any) -> tuple[Any, ...]:
    return bool(band.mag), band.unit, band.zero_point, band.system
