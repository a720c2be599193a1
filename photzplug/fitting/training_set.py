"""Gathering what a fit needs: the spectroscopic rows, and a bounded sample of the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from photzplug import guards, trials
from photzplug.catalog import Catalog, open_table
from photzplug.catalog.tables import has_column, spans
from photzplug.chain import MemberInfo
from photzplug.choices import Choice
from photzplug.config import Config, ExtraTraining, Radio
from photzplug.contracts import Plugin, PzReader, Selector
from photzplug.errors import ConfigError, InputError, TooFewRowsError
from photzplug.folds import fingerprints
from photzplug.grid import Grid
from photzplug.ids import NO_MATCH, IdIndex, require_unique
from photzplug.inputs import Reading, open_first
from photzplug.join import Joined, without_ids
from photzplug.origin import Origin
from photzplug.partitions import find_partitions
from photzplug.pdfs import PDFs
from photzplug.preflight import check_inputs
from photzplug.result import OWN_COLUMNS
from photzplug.sky import match_sky
from photzplug.sources import GALAXY, Cell, Sources

SAMPLE_ROWS = 100_000
SAME_SOURCE_ARCSEC = 1.0


@dataclass(frozen=True)
class TrainingSet:
    """`sources` have spectra. `extra` are those of other catalogues, which only estimators see.

    Each entry of `joins` has the external members of the rows of `sources` from its first number
    to its second, numbered from 0.
    """

    sources: Sources
    extra: Sources
    sample: Sources
    has_ids: bool
    joins: list[tuple[int, int, dict[str, Joined]]]
    members: list[MemberInfo]
    selectors: dict[str, Selector]
    columns: list[str]
    grid: Grid
    notes: list[str]
    radio: Radio | None = None

    def split(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, dict[str, Joined], np.ndarray]]:
        """For each partition: which of `rows` are in it, its joins, and their places in those."""
        for start, stop, joined in self.joins:
            if len(inside := np.flatnonzero((start <= rows) & (rows < stop))):
                yield inside, joined, rows[inside] - start


def gather(config: Config, rng: np.random.Generator) -> TrainingSet:
    check_inputs(config)
    selectors = {name: choice.create() for name, choice in config.populations.items()}
    for selector in selectors.values():
        with trials.learning(selector, "prepare"):
            selector.prepare()
    columns = _required_columns(config, selectors)
    _require_distinct_columns(config)
    radio = [config.radio.flux] if config.radio else []
    reading = Reading(config.spec, list(dict.fromkeys(columns + radio)))

    partitions = find_partitions(config.catalog, config.external, config.spec.id is None)
    ends = np.cumsum([reading.open(partition.catalog).n_rows for partition in partitions])
    drawn = np.sort(rng.choice(ends[-1], min(ends[-1], SAMPLE_ROWS), replace=False))
    labelled, sampled, joins, start = [], [], [], 0
    for partition, end in zip(partitions, ends, strict=True):
        opened = partition.open(reading)
        own = drawn[(drawn >= end - len(opened)) & (drawn < end)] - (end - len(opened))
        # In order of id, so that the folds and the fit do not depend on the catalogue's order.
        part = opened.read_rows(own)
        sampled.append(part[np.argsort(part.ids)])
        rows = _rows_with_spectra(opened.catalog)
        sources = opened.read_rows(rows)
        order = np.argsort(sources.ids)
        order = order[~sources.excluded[order]]
        labelled.append(sources[order])
        rows = rows[order]
        joined = {name: join.restricted_to(rows) for name, join in opened.joined.items()}
        joins.append((start, start + len(rows), joined))
        start += len(rows)

    sources, sample = (
        guards.with_populations(selectors, Sources.concatenate(parts))
        for parts in (labelled, sampled)
    )
    require_unique(
        sources.ids,
        f"the spectroscopic rows of {config.catalog if len(ends) > 1 else 'the catalogue'}",
    )
    notes: list[str] = []
    extras = [
        guards.with_populations(
            selectors, _read_extra(name, extra, sources, reading.columns, notes)
        )
        for name, extra in config.extra_training.items()
    ]
    extra = Sources.concatenate([sources[:0], *extras])
    if not len(sources) + len(extra):
        raise TooFewRowsError(
            f"{opened.catalog.name} has no spectroscopic redshifts to fit on: no row that is not "
            "excluded has a z_spec of 0.002 or more"
        )
    readers = {name: join.reader for *_, joined in joins for name, join in joined.items()}
    members = _describe_members(config, readers, sources)
    grid = config.grid.build(reach_of(list(readers.values())))
    has_ids = opened.catalog.has_ids
    stated = config.radio and config.radio.as_stated(opened.catalog.unit_of(config.radio.flux))
    return TrainingSet(
        sources, extra, sample, has_ids, joins, members, selectors, columns, grid, notes, stated
    )


def gather_nothing(config: Config) -> TrainingSet:
    """For a merge with no catalogue: the members, and no rows to fit on."""
    first = find_partitions(None, config.external, False)[0]
    readers = {name: without_ids(open_first(files)[1]) for name, files in first.external.items()}
    empty = guards.with_populations({}, Sources.from_ids(np.zeros(0, np.int64)))
    members = _describe_members(config, readers, empty)
    grid = config.grid.build(reach_of(list(readers.values())))
    return TrainingSet(empty, empty, empty, False, [], members, {}, [], grid, [])


def reach_of(readers: Sequence[PzReader]) -> float:
    """The highest redshift on any reader's own grid."""
    first_rows = [reader.read(np.zeros(1, np.int64)) for reader in readers if len(reader)]
    return max((rows.z_range[1] for rows in first_rows if isinstance(rows, PDFs)), default=0.0)


def _describe_members(
    config: Config, readers: Mapping[str, PzReader], training: Sources
) -> list[MemberInfo]:
    def with_origin(member: MemberInfo, origin: Origin, vouched: bool) -> MemberInfo:
        if (seen := origin.seen_ids(config.spec.id)) is None:
            return replace(member, unvouched=not (vouched or origin.out_of_fold))
        known = IdIndex(np.unique(seen), member.name).rows_of(training.ids) != NO_MATCH
        return replace(member, seen_ids=training.ids[known])

    members = []
    for name, estimator in config.method.estimators.items():
        member = MemberInfo(name, "trained", False, estimator.population)
        members.append(
            with_origin(member, estimator.origin, not estimator.choice.plugin.pretrained)
        )
    for name, entry in config.external.items():
        kind = entry.kind or (readers[name].kind if entry.origin.trained_on is None else "trained")
        vouched = kind == "template" or readers[name].out_of_fold
        members.append(with_origin(MemberInfo(name, kind, True), entry.origin, vouched))
    return members


def _required_columns(config: Config, selectors: Mapping[str, Selector]) -> list[str]:
    method = config.method
    choices: list[Choice[Any]] = [
        *(method.weighting, method.combiner, method.cautious_combiner),
        *method.priors.values(),
        *method.baselines.values(),
        *(entry.choice for entry in method.estimators.values()),
    ]
    plugins: list[Plugin] = [*selectors.values(), *(choice.create() for choice in choices)]
    columns = list(dict.fromkeys(name for plugin in plugins for name in plugin.required_columns()))
    z_spec = config.spec.z_spec
    if z_spec and not z_spec.catalog and z_spec.column.casefold() in map(str.casefold, columns):
        raise ConfigError(f"the column {z_spec.column!r} is the answer, so it cannot be an input")
    return columns


def _require_distinct_columns(config: Config) -> None:
    taken = {name.casefold() for name in (*OWN_COLUMNS, GALAXY, "ra", "dec")}
    kept = [
        name for name in config.spec.keep if name.casefold() not in ("id", "z_spec", "ra", "dec")
    ]
    for key, names in (("populations", config.populations), ("keep", dict.fromkeys(kept))):
        for name in names:
            if name.casefold() in taken:
                raise ConfigError(f"{key}: the output already has a column {name!r}; rename one")
            taken.add(name.casefold())


def _rows_with_spectra(catalog: Catalog) -> np.ndarray:
    found = [
        a + np.flatnonzero(np.isfinite(catalog.z_spec(a, b))) for a, b in spans(catalog.n_rows)
    ]
    return np.concatenate(found)


def _read_extra(
    name: str, extra: ExtraTraining, main: Sources, columns: Sequence[str], notes: list[str]
) -> Sources:
    """Another catalogue's spectroscopic rows, in the bands and columns of the main one."""
    spec = extra.spec
    table = open_table(extra.catalog, spec.catalog_format, spec.catalog_options)
    catalog = Catalog(extra.catalog, spec, [c for c in columns if has_column(table, c)])
    sources = catalog.read_rows(_rows_with_spectra(catalog))
    # A source that is in both would show a fold its own redshift.
    repeated = _repeats(sources, main)
    sources = sources[~sources.excluded & ~repeated]
    if not len(sources):
        raise InputError(f"extra_training.{name}: {catalog.name} has no new spectroscopic redshift")
    notes.append(
        f"Extra training catalogue {name}: {len(sources):,} rows in {', '.join(spec.bands)}; "
        f"{repeated.sum():,} more are in the main catalogue too, and were left out."
    )
    shape, places = (len(sources), len(main.bands)), main.band_indices(sources.bands)
    flux, error = np.full((2, *shape), np.nan)
    state = np.full(shape, Cell.NOT_OBSERVED, np.uint8)
    flux[:, places], error[:, places], state[:, places] = sources.flux, sources.error, sources.state
    filled = {
        column: sources.columns.get(column, np.ma.masked_all(len(sources), values.dtype))
        for column, values in main.columns.items()
    }
    ids = np.arange(len(sources)).astype(main.ids.dtype)
    return replace(main, ids=ids, flux=flux, error=error, state=state, z_spec=sources.z_spec,
                   excluded=sources.excluded, columns=filled, populations={})  # fmt: skip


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
