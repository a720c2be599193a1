"""The columns of `[compare]`. They are read apart from the sources, so no member can see them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from photzplug.config.field import Config
from photzplug.data.ids import IdIndex
from photzplug.data.sources import Sources
from photzplug.errors import ConfigError, InputError, naming
from photzplug.fitting.redshift_copies import copies_redshifts
from photzplug.fitting.training_set import TrainingSet
from photzplug.inputs.joined_catalog import ReadSettings
from photzplug.inputs.partitions import find_partitions
from photzplug.metrics.points import PointEstimates


def read_compared(config: Config, data: TrainingSet) -> list[PointEstimates]:
    """Each entry's photo-z for the spectroscopic rows."""
    columns = [column for entry in config.compare.values() for column in entry.columns]
    inputs = [*data.columns, *(band.value for band in data.spec.bands.values())]
    if used := [c for c in columns if c.casefold() in map(str.casefold, inputs)]:
        raise ConfigError(
            f"compare: column {used[0]!r} is also an input of the model, so it is no independent "
            "rival. Remove it from one or the other"
        )
    if not columns or not len(data.sources):
        return []
    reading, parts = ReadSettings(replace(data.spec, keep=()), list(dict.fromkeys(columns))), []
    with naming("compare"):
        for partition in find_partitions(config.catalog, {}, data.spec.id is None):
            catalog = reading.open(partition.catalog, partition.first_row)
            sources = catalog.read_rows(catalog.rows_with_spectra())
            parts.append(sources[~sources.excluded])
        sources = Sources.concatenate(parts)
        sources = sources[IdIndex(sources.ids, "the catalogue").rows_of(data.sources.ids)]
        found = [PointEstimates.read(*item, sources.columns) for item in config.compare.items()]
        for points in found:
            require_photometric(points.name, points.z, sources.z_spec)
    return found


def require_photometric(name: str, z: np.ndarray, z_spec: np.ndarray) -> None:
    if copies_redshifts(z, z_spec):
        raise InputError(
            f"{name} has the true redshift itself for some or all of its sources, so its "
            "scores would be false. Give purely photometric redshifts, not a column such as z_best"
        )
