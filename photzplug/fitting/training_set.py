"""Gathering what a fit needs: the spectroscopic rows, and a bounded sample of the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from photzplug import guards, trials
from photzplug.catalog.redshifts import HIGHEST, LOWEST
from photzplug.chain import MemberInfo
from photzplug.choices import Choice
from photzplug.config import Config
from photzplug.contracts import Plugin, PzReader, Selector
from photzplug.errors import ConfigError, InputError, TooFewRowsError
from photzplug.fitting.extra_training import read_extra
from photzplug.grid import Grid
from photzplug.ids import NO_MATCH, IdIndex, require_unique
from photzplug.inputs import Input, Partition, Reading, open_first
from photzplug.join import Joined, require_matches, without_ids
from photzplug.origin import Origin
from photzplug.partitions import find_partitions
from photzplug.pdfs import PDFs
from photzplug.preflight import check_inputs, require_magnitudes
from photzplug.sections import Radio
from photzplug.sources import Sources

SAMPLE_ROWS = 100_000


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
    units: dict[str, str] = field(default_factory=dict)

    def split(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, dict[str, Joined], np.ndarray]]:
        """For each partition: which of `rows` are in it, its joins, and their places in those."""
        for start, stop, joined in self.joins:
            if len(inside := np.flatnonzero((start <= rows) & (rows < stop))):
                yield inside, joined, rows[inside] - start


def gather(config: Config, rng: np.random.Generator) -> TrainingSet:
    check_inputs(config)
    selectors = trials.prepare_selectors(config.populations)
    columns = _required_columns(config, selectors)
    radio = [config.radio.flux] if config.radio else []
    reading = Reading(config.spec, list(dict.fromkeys(columns + radio)))
    partitions = find_partitions(config.catalog, config.external, config.spec.id is None)

    labelled, sampled, joins = [], [], []
    n_labelled = 0
    for partition, drawn in zip(partitions, _draw_sample(partitions, reading, rng), strict=True):
        opened = partition.open(reading)
        sampled.append(_read_in_order_of_id(opened, drawn)[0])
        sources, rows = _read_in_order_of_id(opened, opened.catalog.rows_with_spectra())
        labelled.append(sources[~sources.excluded])
        rows = rows[~sources.excluded]
        joined = {name: join.restricted_to(rows) for name, join in opened.joined.items()}
        joins.append((n_labelled, n_labelled + len(rows), joined))
        n_labelled += len(rows)
    require_matches(config.external, (joined for *_, joined in joins))
    catalog = opened.catalog
    units = catalog.units_of(columns)
    sources = guards.with_populations(selectors, Sources.concatenate(labelled))
    sample = guards.with_populations(selectors, Sources.concatenate(sampled))
    require_magnitudes(config.spec, sample, catalog.name)
    whole = config.catalog if len(partitions) > 1 else "the catalogue"
    require_unique(sources.ids, f"the spectroscopic rows of {whole}")

    notes: list[str] = []
    extras = [sources[:0]]
    for name, entry in config.extra_training.items():
        added = read_extra(name, entry, sources, sample, replace(reading, units=units), notes)
        extras.append(guards.with_populations(selectors, added))
    extra = Sources.concatenate(extras)
    if not len(sources) + len(extra):
        raise TooFewRowsError(
            f"{catalog.name} has no spectroscopic redshifts to fit on: no row has a z_spec from "
            f"{LOWEST} to {HIGHEST:g} that passes any `quality` cut and is not excluded"
        )

    readers = {name: join.reader for *_, joined in joins for name, join in joined.items()}
    return TrainingSet(
        sources=sources,
        extra=extra,
        sample=sample,
        has_ids=catalog.has_ids,
        joins=joins,
        members=_describe_members(config, readers, sources),
        selectors=selectors,
        columns=columns,
        grid=config.grid.build(reach_of(list(readers.values()))),
        notes=notes,
        units=units,
        radio=config.radio and config.radio.as_stated(catalog.unit_of(config.radio.flux)),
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


def _draw_sample(
    partitions: Sequence[Partition], reading: Reading, rng: np.random.Generator
) -> list[np.ndarray]:
    """Each partition's rows in one random sample of the whole catalogue."""
    starts = np.cumsum([0, *(reading.open(partition.catalog).n_rows for partition in partitions)])
    drawn = np.sort(rng.choice(starts[-1], min(starts[-1], SAMPLE_ROWS), replace=False))
    return [drawn[(drawn >= start) & (drawn < stop)] - start for start, stop in pairwise(starts)]


def _read_in_order_of_id(opened: Input, rows: np.ndarray) -> tuple[Sources, np.ndarray]:
    """The sources and their rows, sorted so that the fit does not rest on the catalogue's order."""
    sources = opened.read_rows(rows)
    order = np.argsort(sources.ids)
    return sources[order], rows[order]


def _describe_members(
    config: Config, readers: Mapping[str, PzReader], training: Sources
) -> list[MemberInfo]:
    def with_origin(member: MemberInfo, origin: Origin, vouched: bool) -> MemberInfo:
        if (seen := origin.seen_ids(config.spec.id)) is None:
            return replace(member, unvouched=not (vouched or origin.out_of_fold))
        known = IdIndex(np.unique(seen), member.name).rows_of(training.ids) != NO_MATCH
        if len(seen) and len(training) and not known.any():
            # Ids of the wrong kind would otherwise vouch for every row.
            raise InputError(
                f"{member.name}: trained_on lists no source that has a spectrum here: it has ids "
                f"such as {seen[0]}, and the catalogue such as {training.ids[0]}. List the "
                "catalogue's ids or, if it learned from other sources, set out_of_fold = true"
            )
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
        method.weighting,
        method.combiner,
        method.cautious_combiner,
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
