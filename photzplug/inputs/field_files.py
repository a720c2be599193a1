"""The files that a model was fitted on, known by their content, and where they are now."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.catalog import Catalog
from photzplug.catalog.tables import spans
from photzplug.data.ids import hash_ids
from photzplug.data.sources import Cell, Sources
from photzplug.errors import ConfigError, InputError, suggest
from photzplug.inputs.external import External, for_another_file
from photzplug.inputs.joined_catalog import ReadSettings
from photzplug.inputs.partitions import find_partitions
from photzplug.storage.listing import files_of
from photzplug.storage.stamps import content_digest

_NO_BAND = ""


@dataclass
class FieldFiles:
    """What tells a fit's own catalogue and members from others, under any name or path.

    Attributes:
        home: The folder from which `paths` are saved as relative.
        paths: The files, folders and globs that the configuration names.
        n_rows: Of the catalogue; None if that was in memory.
        bands: Per band, a hash of every row's id and flux, in any order. A model of format 1 has
            none, and knows its catalogue by path and by its training sources.
        members: A hash of each external member's files.
    """

    home: str | None = None
    paths: list[str] = field(default_factory=list)
    n_rows: int | None = None
    bands: dict[str, int] | None = None
    members: dict[str, str] = field(default_factory=dict)

    @classmethod
    def named_in(cls, settings: Mapping[str, Any]) -> FieldFiles:
        """The paths alone, from `settings`. An option such as HDF5's "/table" is not one."""
        paths = [str(path) for path in paths_in(dict(settings)) if _names_files(path)]
        first = settings["catalog"] or next(iter(paths), None)
        return cls(first and str(Path(first).parent), list(dict.fromkeys(paths)))

    @classmethod
    def record(cls, settings: Mapping[str, Any], reading: ReadSettings) -> FieldFiles:
        """The paths in `settings` and hashes of their content, as `reading` reads it."""
        files = cls.named_in(settings)
        if settings["catalog"]:
            catalogs = list(open_partitions(Path(settings["catalog"]), reading))
            files.n_rows, files.bands = sum(c.n_rows for c in catalogs), _hash_bands(catalogs)
            files.members = {
                name: content_digest(files_of(Path(entry["path"])))
                for name, entry in settings["external"].items()
                if "path" in entry
            }
        return files

    def is_catalog(self, catalog: Path, reading: ReadSettings) -> bool:
        """Whether it lists the same sources. One whole band tells, as others may be revised.

        Args:
            catalog: A file, folder or glob.
            reading: How to read it.
        """
        assert self.bands is not None
        catalogs, n_rows = [], 0
        for opened in open_partitions(catalog, reading):
            catalogs.append(opened)
            if (n_rows := n_rows + opened.n_rows) > (self.n_rows or 0):
                return False
        return n_rows == self.n_rows and bool(self.bands.items() & _hash_bands(catalogs).items())

    def places(self, path: str | Path, catalog: Path) -> list[Path]:
        """Where `path` may be: beside `catalog` as it was beside the fit's, or where it was."""
        beside = catalog.absolute().parent.resolve() / self.relative(path)
        return [Path(os.path.normpath(beside)), Path(path)]

    def relative(self, path: str | Path) -> str:
        """A `path` as seen from `home`."""
        path = Path(path)
        return os.path.relpath(path.parent.resolve() / path.name, Path(self.home or ".").resolve())

    def external_for(
        self, stored: Mapping[str, Any], given: Mapping[str, Any], own_catalog: Path | None
    ) -> dict[str, External]:
        """Find the external members for a prediction.

        Args:
            stored: The members' settings in the model.
            given: The user's paths or entries, by member.
            own_catalog: The catalogue if it is the fit's own, whose files then serve for the rest.

        Returns:
            The members that have P(z).
        """
        for name in given:
            if name not in stored:
                hint = suggest(name, stored)
                raise ConfigError(f"the model has no external member {name!r}. {hint}")
        entries = {}
        for name, settings in stored.items():
            if name in given:
                entry = given[name]
                if isinstance(entry, str | os.PathLike):
                    entry = for_another_file(settings, self.paths) | {"path": entry}
            elif own_catalog and "path" in settings:
                entry = self._find_member(name, settings, own_catalog)
            else:
                continue
            entries[name] = External.parse(entry, f"external.{name}", Path.cwd())
        return entries

    def _find_member(self, name: str, settings: Mapping[str, Any], catalog: Path) -> dict[str, Any]:
        places = self.places(settings["path"], catalog)
        for which, place in enumerate(places):
            files = files_of(place)
            if files and self.members.get(name) in (None, content_digest(files)):
                paths = [key for key, value in settings.items() if value in self.paths]
                return {**settings, **{k: self.places(settings[k], catalog)[which] for k in paths}}
        changed = next((place for place in places if files_of(place)), None)
        cause = f"{changed} has changed since" if changed else f"{places[0]} is not there"
        raise InputError(
            f"the model was fitted on this catalogue with the member {name!r}, but {cause}. "
            f"Give the file to use (--external {name}=PATH)"
        )


def paths_in(settings: Any) -> Iterator[Path]:
    """The files that `settings` name, once their paths have been made absolute."""
    if isinstance(settings, dict | list):
        for value in settings.values() if isinstance(settings, dict) else settings:
            yield from paths_in(value)
    elif isinstance(settings, str) and Path(settings).is_absolute():
        yield Path(settings)


def _names_files(path: Path) -> bool:
    return len(path.parts) > 1 and (os.path.exists(path) or glob.has_magic(str(path)))  # noqa: PTH110


def open_partitions(catalog: Path, reading: ReadSettings) -> Iterator[Catalog]:
    """Just the ids and the photometry; with no bands, the catalogue's own redshifts instead.

    Args:
        catalog: A file, folder or glob.
        reading: How a run reads it.

    Yields:
        Each partition, open.
    """
    spec = reading.spec
    own_column = not spec.bands and spec.z_spec and not spec.z_spec.catalog
    spec = replace(spec, z_spec=spec.z_spec if own_column else None, keep=(), exclude=())
    absent = [name for name in reading.absent if name in spec.bands]
    bare = ReadSettings(spec, strict=False, absent=absent, aliases=reading.aliases)
    for partition in find_partitions(catalog, {}, spec.id is None):
        yield bare.open(partition.catalog, partition.first_row)


def read_whole(catalogs: Iterable[Catalog]) -> Iterator[Sources]:
    """Every row of the `catalogs`, a span at a time."""
    return (catalog.read(*span) for catalog in catalogs for span in spans(catalog.n_rows))


def _hash_bands(catalogs: Sequence[Catalog]) -> dict[str, int]:
    totals: dict[str, int] = {}
    for sources in read_whole(catalogs):
        values = np.where(sources.state == Cell.MEASURED, sources.flux, 0)
        if not sources.bands:
            values = np.nan_to_num(sources.z_spec, nan=1)[:, None]
        sums = hash_ids(sources.ids) @ values.astype(np.float32).view(np.uint32).astype(np.uint64)
        for band, part in zip(sources.bands or [_NO_BAND], sums.tolist(), strict=True):
            totals[band] = (totals.get(band, 0) + part) % 2**64
    return {band: total for band, total in totals.items() if total}
