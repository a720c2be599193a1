"""Gathering what a fit needs: the spectroscopic rows, and a bounded sample of the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from photzplug.catalog import CatalogSpec, with_ranges
from photzplug.catalog.redshifts import HIGHEST, LOWEST
from photzplug.config.field import Config
from photzplug.config.method import PluginSpec
from photzplug.config.sections import Radio
from photzplug.contracts import Selector
from photzplug.data.grid import Grid
from photzplug.data.ids import require_unique
from photzplug.data.sources import Sources
from photzplug.errors import ConfigError, TooFewRowsError
from photzplug.fitting import leaks, plugin_checks
from photzplug.fitting.extra_training import read_extra
from photzplug.fitting.input_checks import (
    WAYS_WITHOUT_SPECTRA,
    can_do_without_spectra,
    check_inputs,
)
from photzplug.fitting.members import describe_members
from photzplug.inputs.column_scales import ColumnScale, learn_scales
from photzplug.inputs.field_files import FieldFiles
from photzplug.inputs.identity import KnownSources, originals_of
from photzplug.inputs.join import Joined, require_matches
from photzplug.inputs.joined_catalog import JoinedCatalog, Partition, ReadSettings
from photzplug.inputs.partitions import find_partitions, rows_by_partition
from photzplug.model.chain import MemberInfo
from photzplug.model.grid_choice import (
    PROBED_ROWS,
    Probe,
    members_and_grid,
    reach_of_reader,
    reach_of_spectra,
    spread,
)
from photzplug.plugin_host import calls
from photzplug.zero_points import (
    ZeroPoints,
    learn_zero_points,
    require_one_scale,
    require_plausible,
    scale_sample,
)

SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class TrainingSet:
    """`sources` have spectra. `extra` are those of other catalogues, which only estimators see.

    Each entry of `joins` has one partition's rows of `sources`, in order, and their external
    members, which number them from 0. `originals` has the first row of each row's source.
    `unlabelled` has a few rows with no spectrum, by partition, and their external members. With no
    catalogue, a `probe` reads the members instead.
    """

    spec: CatalogSpec
    sources: Sources
    extra: Sources
    sample: Sources
    known: KnownSources
    originals: np.ndarray
    unlabelled: list[tuple[Sources, dict[str, Joined]]]
    joins: list[tuple[np.ndarray, dict[str, Joined]]]
    members: list[MemberInfo]
    selectors: dict[str, Selector]
    columns: list[str]
    grid: Grid
    notes: list[str]
    radio: Radio | None = None
    units: dict[str, str] = field(default_factory=dict)
    files: FieldFiles = field(default_factory=FieldFiles)
    zero_points: ZeroPoints | None = None
    scales: dict[str, ColumnScale] = field(default_factory=dict)
    probe: Probe | None = None

    def split(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, dict[str, Joined], np.ndarray]]:
        """For each partition: which of `rows` are in it, its joins, and their places in those."""
        partitions = self._partitions[rows]
        for number in np.unique(partitions):
            (own, joined), inside = self.joins[number], np.flatnonzero(partitions == number)
            yield inside, joined, own.searchsorted(rows[inside])

    @cached_property
    def _partitions(self) -> np.ndarray:
        numbers = np.empty(len(self.sources), np.int32)
        for number, (own, _) in enumerate(self.joins):
            numbers[own] = number
        return numbers


def gather(config: Config, rng: np.random.Generator) -> TrainingSet:
    check_inputs(config)
    selectors = plugin_checks.prepare_selectors(config.populations)
    columns = _required_columns(config, selectors)
    radio = [config.radio.flux] if config.radio else []
    partitions = find_partitions(config.catalog, config.external, config.spec.id is None)
    spec = with_ranges(config.spec, [partition.catalog for partition in partitions])
    accept = config.accept_zero_points
    reading = ReadSettings(spec, list(dict.fromkeys(columns + radio)), accept_zero_points=accept)

    labelled, sampled, parts, unlabelled, scaled = [], [], [], [], {}
    n_labelled = n_rows = 0
    for partition, drawn in zip(partitions, _draw_sample(partitions, reading, rng), strict=True):
        opened = partition.open(reading)
        sample, drawn = _read_in_order_of_id(opened, drawn)
        sampled.append(sample)
        scaled[opened.catalog.name] = scale_sample(opened.catalog, len(partitions))
        n_rows += len(opened)
        few = np.flatnonzero(np.isnan(sample.z_spec))
        few = few[:: len(few) // PROBED_ROWS + 1]
        unlabelled.append((sample[few], _restricted(opened.joined, drawn[few])))
        sources, rows = _read_in_order_of_id(opened, opened.catalog.rows_with_spectra())
        labelled.append(sources[~sources.excluded])
        rows = rows[~sources.excluded]
        parts.append((n_labelled + np.arange(len(rows)), _restricted(opened.joined, rows)))
        n_labelled += len(rows)
    require_matches(config.external, (joined for _, joined in parts))
    catalog = opened.catalog
    units = catalog.units_of(columns)
    sources = calls.with_populations(selectors, Sources.concatenate(labelled))
    sample = calls.with_populations(selectors, Sources.concatenate(sampled))
    # Both are put in the order that they would have had in one table.
    sample, order = sample[np.argsort(sample.ids, kind="stable")], np.argsort(sources.ids)
    sources, places = sources[order], np.argsort(order)
    joins = [
        (np.sort(places[own]), _restricted(joined, np.argsort(places[own])))
        for own, joined in parts
    ]
    whole = config.catalog if len(partitions) > 1 else "the catalogue"
    require_unique(sources.ids, f"the spectroscopic rows of {whole}")

    notes: list[str] = []
    if len(partitions) == 1:
        require_one_scale(catalog, accept, notes)
    zero_points = learn_zero_points(scaled, sample, accept, notes)
    if not accept:
        require_plausible(sample, sources, str(whole))
    known = KnownSources.of(sources, catalog.has_ids)
    extras, earlier = [sources[:0]], [(known, sources.z_spec)]
    for name, entry in config.extra_training.items():
        added, theirs = read_extra(
            name, entry, earlier, sample, zero_points, replace(reading, units=units), notes
        )
        earlier.append((theirs, added.z_spec))
        extras.append(calls.with_populations(selectors, added))
    extra = Sources.concatenate(extras)
    if spec.z_spec and not (len(sources) + len(extra) or can_do_without_spectra(config)):
        raise TooFewRowsError(
            f"{catalog.name} has no spectroscopic redshifts to fit on: no row has a z_spec from "
            f"{LOWEST} to {HIGHEST:g} that passes any `quality` cut and is not excluded. "
            + WAYS_WITHOUT_SPECTRA
        )

    few_sources, few_joins = max(unlabelled, key=lambda part: len(part[0]))
    readers = {name: join.reader for _, joined in joins for name, join in joined.items()}
    reaches = [reach_of_reader(join.reader) for _, joined in joins for join in joined.values()]
    originals = originals_of(sources, known)
    learned = _learned_columns(config)
    grid = config.grid.build(
        max(reach_of_spectra(np.r_[sources.z_spec, extra.z_spec]), *reaches, 0)
    )
    most_rows, most_joins = max(joins, key=lambda part: len(part[0]))
    leaks.require_honest_columns(learned, radio, sources, sample, n_rows)
    leaks.require_pure_spectra(partition.catalog, spec)
    leaks.require_free_members((sources[most_rows], most_joins), (few_sources, few_joins), grid)
    return TrainingSet(
        spec=spec.keeping(config.radio.flux) if config.radio else spec,
        sources=sources,
        extra=extra,
        sample=sample,
        known=known,
        originals=originals,
        unlabelled=_probed(unlabelled, [len(part) for part in sampled], selectors),
        joins=joins,
        members=describe_members(config, readers, sources, originals),
        selectors=selectors,
        columns=columns,
        grid=grid,
        notes=notes,
        units=units,
        zero_points=zero_points,
        scales=learn_scales(learned, Sources.concatenate([sample, sources])),
        radio=config.radio and config.radio.as_stated(catalog.unit_of(config.radio.flux)),
        files=FieldFiles.record(config.to_dict(), reading),
    )


def gather_nothing(config: Config) -> TrainingSet:
    """For a merge with no catalogue: the members, and no rows to fit on."""
    partitions = find_partitions(None, config.external, False)
    readers, grid, probe = members_and_grid(partitions, config.grid)
    empty = calls.with_populations({}, Sources.from_ids(np.zeros(0, np.int64)))
    no_rows = np.zeros(0, int)
    return TrainingSet(
        spec=config.spec,
        sources=empty,
        extra=empty,
        sample=empty,
        known=KnownSources.of(empty, False),
        originals=no_rows,
        unlabelled=[],
        joins=[],
        members=describe_members(config, readers, empty, no_rows),
        selectors={},
        columns=[],
        grid=grid,
        notes=[],
        files=FieldFiles.named_in(config.to_dict()),
        probe=probe,
    )


def _probed(
    parts: Sequence[leaks.WithMembers], sizes: Sequence[int], selectors: Mapping[str, Selector]
) -> list[tuple[Sources, dict[str, Joined]]]:
    """Of each partition's few rows, as many as its size calls for."""
    probed = []
    for (sources, joined), wanted in zip(parts, map(len, spread(sizes)), strict=True):
        if n_rows := min(wanted, len(sources)):
            rows = np.arange(n_rows) * len(sources) // n_rows
            probed.append(
                (calls.with_populations(selectors, sources[rows]), _restricted(joined, rows))
            )
    return probed


def _restricted(joined: Mapping[str, Joined], rows: np.ndarray) -> dict[str, Joined]:
    return {name: join.restricted_to(rows) for name, join in joined.items()}


def _draw_sample(
    partitions: Sequence[Partition], reading: ReadSettings, rng: np.random.Generator
) -> list[np.ndarray]:
    """Each partition's rows in one random sample of the whole catalogue."""
    sizes = [reading.open(partition.catalog).n_rows for partition in partitions]
    drawn = rng.choice(sum(sizes), min(sum(sizes), SAMPLE_ROWS), replace=False)
    return rows_by_partition(np.sort(drawn), sizes)


def _read_in_order_of_id(opened: JoinedCatalog, rows: np.ndarray) -> tuple[Sources, np.ndarray]:
    """The sources and their rows, sorted so that the fit does not rest on the catalogue's order."""
    sources = opened.read_rows(rows)
    order = np.argsort(sources.ids)
    return sources[order], rows[order]


def _learned_columns(config: Config) -> list[str]:
    """The columns that any plugin but a selector asks for."""
    method = config.method
    choices: list[PluginSpec[Any]] = [
        method.weighting,
        method.combiner,
        method.cautious_combiner,
        *method.priors.values(),
        *method.baselines.values(),
        *filter(None, [method.classifier]),
        *(entry.choice for entry in method.estimators.values()),
    ]
    return list(dict.fromkeys(n for choice in choices for n in choice.create().required_columns()))


def _required_columns(config: Config, selectors: Mapping[str, Selector]) -> list[str]:
    selected_by = [name for selector in selectors.values() for name in selector.required_columns()]
    columns = list(dict.fromkeys(selected_by + _learned_columns(config)))
    derivers = (choice.create() for choice in config.method.derivers.values())
    columns += [n for deriver in derivers for n in deriver.required_columns() if n not in columns]
    z_spec = config.spec.z_spec
    if z_spec and not z_spec.catalog and z_spec.column.casefold() in map(str.casefold, columns):
        raise ConfigError(f"the column {z_spec.column!r} is the answer, so it cannot be an input")
    return columns
