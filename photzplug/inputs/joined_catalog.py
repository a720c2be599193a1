"""A job's input: a catalogue, or one partition of it, joined to its external members."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.catalog import Catalog, CatalogSpec, Tally
from photzplug.contracts import PzReader, TableReader
from photzplug.data.ids import Ids
from photzplug.data.sources import Sources
from photzplug.errors import CompanionError, ConfigError, InputError, NoRowsError, suggest
from photzplug.inputs.column_scales import ColumnScale, require_scales
from photzplug.inputs.external import External
from photzplug.inputs.join import Joined, Union
from photzplug.plugin_host.detect import UnknownFormatError
from photzplug.zero_points import (
    Finding,
    ZeroPoints,
    judge,
    judge_parts,
    parts_of,
    require_possible,
    sample_of,
)
from photzplug.zero_points.corrections import corrections_for


@dataclass(frozen=True)
class ReadSettings:
    """How to read a catalogue. `absent` names bands or `columns` that it is known to lack.

    `units` are those that the training catalogue stated for its `columns`. `zero_points` are
    magnitudes to add, by "BAND" or "PARTITION:BAND". `scales` are those that `columns` must be on.
    `aliases` are the catalogue's own names for columns.
    """

    spec: CatalogSpec
    columns: Sequence[str] = ()
    strict: bool = True
    absent: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    zero_points: Mapping[str, float] = field(default_factory=dict)
    accept_zero_points: bool = False
    scales: Mapping[str, ColumnScale] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        known = [*self.spec.bands, *self.columns]
        for name in self.absent:
            if name not in known:
                raise ConfigError(
                    f"the model has no band or column {name!r}. {suggest(name, known)}"
                )

    def open(self, source: Any, first_row: int = 0) -> Catalog:
        catalog = Catalog(
            source,
            self.spec,
            [name for name in self.columns if name not in self.absent],
            strict=self.strict,
            first_row=first_row,
            absent_bands=[name for name in self.absent if name in self.spec.bands],
            zero_points=self.zero_points,
            aliases=self.aliases,
        )
        catalog.require_units(self.units)
        return catalog

    def fill(self, sources: Sources) -> Sources:
        """Give the absent columns empty cells."""
        if not (lacking := [name for name in self.columns if name not in sources.columns]):
            return sources
        empty = dict.fromkeys(lacking, np.ma.masked_invalid(np.full(len(sources), np.nan)))
        return replace(sources, columns={**sources.columns, **empty})


@dataclass(frozen=True)
class JoinedCatalog:
    """An open partition. Threads may share it. `finding` is there once it has been `checked`."""

    catalog: Catalog
    reading: ReadSettings
    joined: dict[str, Joined]
    key: str = ""
    finding: Finding | None = None

    def __len__(self) -> int:
        return self.catalog.n_rows

    def read(self, start: int, stop: int) -> tuple[Sources, Tally]:
        sources, tally = self.catalog.read_counted(start, stop)
        return self.reading.fill(sources), tally

    def read_rows(self, rows: np.ndarray) -> Sources:
        return self.reading.fill(self.catalog.read_rows(rows))

    def checked(self, reference: ZeroPoints | None) -> JoinedCatalog:
        """This input with the finding on its zero points, unless it or a column stops the run."""
        if not (self.reading.spec.bands or self.reading.scales) or not len(self):
            return self
        sample, name = sample_of(self.catalog), self.catalog.name
        if not self.reading.accept_zero_points:
            require_scales(self.reading.scales, sample, name)
        if not self.reading.spec.bands:
            return self
        finding = judge(reference, sample)
        if not finding.stops:
            finding = judge_parts(reference, parts_of(sample, len(self))) or finding
        finding = replace(finding, corrected=dict(self.reading.zero_points))
        if finding.stops and not self.reading.accept_zero_points:
            raise InputError(finding.refusal(name, self.key))
        require_possible(sample, name)
        return replace(self, finding=replace(finding, accepted=finding.stops))

    @property
    def files(self) -> list[Path]:
        members = [path for joined in self.joined.values() for path in joined.reader.files]
        return [*self.catalog.files, *members]


@dataclass(frozen=True)
class Partition:
    """`key` is "" for an input that is whole. With no `catalog`, the members' ids make the rows.

    Each member has a list of candidates, of which one must open: a folder of partitions holds
    companion files too. An empty partition needs none.
    """

    key: str
    catalog: Any
    external: Mapping[str, Sequence[External]] = field(default_factory=dict)
    first_row: int = 0

    @property
    def paths(self) -> list[Path]:
        members = [entry.source for entries in self.external.values() for entry in entries]
        members += [path for m in members if isinstance(m, PzReader) for path in m.files]
        return [path.absolute() for path in (self.catalog, *members) if isinstance(path, Path)]

    def open(self, reading: ReadSettings) -> JoinedCatalog:
        if self.catalog is None:
            return self._open_members(reading)
        own = corrections_for(self.key, reading.zero_points, list(reading.spec.bands))
        reading = replace(reading, zero_points=own)
        catalog = reading.open(self.catalog, self.first_row)
        ids = catalog.packed_ids() if catalog.has_ids else None
        if self.key and not catalog.n_rows:
            return JoinedCatalog(catalog, reading, {}, self.key)
        joined = {}
        for name, candidates in self.external.items():
            label, reader = open_first(candidates)
            joined[name] = Joined.of(reader, label, ids, catalog.n_rows, catalog.name, catalog.sky)
            del reader  # with its ids, before the next file's are read
        return JoinedCatalog(catalog, reading, joined, self.key)

    def _open_members(self, reading: ReadSettings) -> JoinedCatalog:
        union = Union()
        for name, candidates in self.external.items():
            if opened := (open_if_rows if self.key else open_first)(candidates):
                union.add(name, *opened)
            del opened  # with its ids, before the next file's are read
        if not union.has_files:
            return JoinedCatalog(Catalog(_IdTable(np.arange(0)), CatalogSpec()), reading, {})
        table = _IdTable(np.arange(len(union)) if union.ids is None else union.ids)
        spec = CatalogSpec(id=None if union.ids is None else "id")
        return JoinedCatalog(Catalog(table, spec), reading, union.joins())


class _IdTable(TableReader):
    """A table of nothing but ids, which stay packed."""

    def __init__(self, ids: Ids) -> None:
        self._ids, self.columns, self.units, self.n_rows = ids, ["id"], {}, len(ids)

    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        return dict.fromkeys(columns, self._ids[start:stop])


def open_if_rows(candidates: Sequence[External]) -> tuple[str, PzReader] | None:
    """As `open_first`, for a partition, which may be empty."""
    try:
        return open_first(candidates) if candidates else None
    except NoRowsError:
        return None


def open_first(candidates: Sequence[External]) -> tuple[str, PzReader]:
    """The one P(z) file among the candidates. The others are its companions, or of no use."""
    errors, found, used = [], None, set[Path]()
    for entry in candidates:
        if found and entry.source in used:
            continue
        try:
            reader = entry.open()
        except InputError as error:
            errors.append(error)
            continue
        if found and not used.issuperset(reader.files):
            raise InputError(
                f"{found[0]} and {entry.label} both hold P(z) for one partition; "
                "use a glob to pick one"
            )
        found, used = found or (entry.label, reader), used | set(reader.files)
    if found is None:
        # The fault of the file that should hold the P(z) says more than that of any beside it.
        raise min(errors, key=lambda error: isinstance(error, CompanionError | UnknownFormatError))
    return found
