"""A fitted model, and the pure function that applies it to a chunk of rows."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.catalog import Catalog, CatalogSpec
from photzplug.catalog.tables import path_of
from photzplug.config.field import Config, ConfigLike
from photzplug.config.sections import GridSettings
from photzplug.contracts import Deriver, OutputColumn, Selector
from photzplug.data.grid import Grid
from photzplug.data.panel import Panel
from photzplug.data.resampling import thinned
from photzplug.data.sources import GALAXY, Sources
from photzplug.errors import InputError, naming
from photzplug.inputs.column_scales import ColumnScale
from photzplug.inputs.external import External
from photzplug.inputs.field_files import FieldFiles, open_partitions, read_whole
from photzplug.inputs.identity import fingerprints
from photzplug.inputs.join import Joined
from photzplug.inputs.joined_catalog import JoinedCatalog, Partition, ReadSettings
from photzplug.metrics.classes import ClassValidation
from photzplug.metrics.validation import Explanation, Validation
from photzplug.model import other_columns
from photzplug.model.block import Block
from photzplug.model.chain import Chain, MemberInfo, drop_seen_rows
from photzplug.model.chunks import keep_freed_memory, rows_per_block, rows_per_chunk
from photzplug.model.classes import Classes
from photzplug.model.extra_columns import declared_columns
from photzplug.model.flags import FlagRules
from photzplug.model.folds import UNSEEN, Folds
from photzplug.model.grid_choice import reach_of_reader
from photzplug.model.novelty import Novelty
from photzplug.model.outliers import P_OUTLIER
from photzplug.model.result import OWN_COLUMNS, Result
from photzplug.parallel import map_on_threads
from photzplug.plugin_host import calls, options
from photzplug.zero_points import ZeroPoints
from photzplug.zero_points.corrections import parse_corrections


@dataclass(frozen=True)
class Application:
    """How a model meets one catalogue. `own` is whether that is the one that it was fitted on."""

    reading: ReadSettings
    external: dict[str, External]
    own: bool
    notes: list[str]


@dataclass(eq=False)
class Model:
    """All that is needed to give sources a P(z). `fit` and `load` give one.

    Threads may share it, and it can be pickled.

    Attributes:
        grid: The redshifts of its P(z).
        metrics: The scores on held-out rows, as in metrics.json.
        notes: What the fit decided.
        validation: The rows behind those scores. It is not saved.
    """

    settings: dict[str, Any]
    spec: CatalogSpec
    columns: list[str]
    grid: Grid
    selectors: dict[str, Selector]
    members: list[MemberInfo]
    coverage: Novelty
    zero_points: ZeroPoints | None
    folds: Folds
    fold_chains: list[Chain]
    final_chain: Chain
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, Any] | None = None
    units: dict[str, str] = field(default_factory=dict)
    files: FieldFiles = field(default_factory=FieldFiles)
    derivers: dict[str, Deriver] = field(default_factory=dict)
    classes: Classes | None = None
    flag_rules: FlagRules = field(default_factory=FlagRules)
    scales: dict[str, ColumnScale] = field(default_factory=dict)
    end_tolerance: float = 0.03  # in 1 + z: a member that ends this near the grid's end reaches it
    working_step: float = 0.0  # in ln(1 + z)

    def __post_init__(self) -> None:
        self.validation: Validation | None = None
        self.class_validation: ClassValidation | None = None
        self.loaded_from: Path | None = None

    def predict(
        self,
        catalog: Any,
        external: Mapping[str, Any] | None = None,
        *,
        field: ConfigLike | None = None,
        columns: Mapping[str, str] | None = None,
        absent: Sequence[str] = (),
        zero_points: Mapping[str, float] | None = None,
        accept_zero_points: bool = False,
        workers: int | None = 1,
    ) -> Result:
        """Give every row of a catalogue a P(z), in memory.

        Args:
            catalog: A path, astropy Table, DataFrame, Arrow table or dict of arrays; or a .toml
                file, which is then also the `field`.
            external: The external members for these rows, by name. Any left out are absent.
            field: A configuration that says how to read this catalogue, if its columns or units
                are not the training catalogue's. Its filters must be the model's.
            columns: For columns that differ only in name, the new name by the old.
            absent: The bands or columns that the catalogue lacks.
            zero_points: Magnitudes to add to bands.
            accept_zero_points: Go on even if the zero points, or the scale of a column that was
                learned from, differ grossly from the model's.
            workers: Threads; None for every core.

        Returns:
            The P(z) and the summary, in the catalogue's order.
        """
        corrections = parse_corrections(zero_points, list(self.spec.bands))
        catalog, config = other_columns.catalog_and_field(catalog, field)
        plan = self.application(
            catalog, external or {}, absent, corrections, accept_zero_points, config, columns
        )
        members = {name: [entry] for name, entry in plan.external.items()}
        opened = Partition("", catalog, members).open(plan.reading)
        reaches = (reach_of_reader(joined.reader) for joined in opened.joined.values())
        return self.reaching(max(reaches, default=0)).predict_input(opened, workers, plan.notes)

    def predict_input(
        self, opened: JoinedCatalog, workers: int | None, notes: Sequence[str] = ()
    ) -> Result:
        size, opened = self.chunk_rows, self.check(opened)

        def work(start: int) -> Result:
            part = self.apply(opened, start, start + size, [self.output])[self.output]
            return replace(part, pdfs=part.pdfs.on(self.grid))

        parts = map_on_threads(work, range(0, max(len(opened), 1), size), workers)
        joins = [
            f"{name} was left out: {joined.mismatch}"
            if joined.mismatch
            else f"{name}: read as {joined.describe()}: {joined.n_matched:,} rows matched"
            for name, joined in opened.joined.items()
        ]
        doubts = opened.finding.notes(opened.catalog.name) if opened.finding else []
        return Result.concatenate(parts, len(opened), [*notes, *joins, *doubts])

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model as one HDF5 file, whole or not at all.

        Args:
            path: The file.
            overwrite: Replace an earlier model there. No other kind of file is ever replaced.
        """
        from photzplug.model.saving import save

        save(self, Path(path), overwrite)

    @property
    def working_grid(self) -> Grid:
        """The nodes of `grid` on which members are calibrated, combined and summarised."""
        return thinned(self.grid, self.working_step)

    @property
    def chunk_rows(self) -> int:
        return rows_per_chunk(self.working_grid, len(self.spec.bands))

    @cached_property
    def output(self) -> str:
        """The name of the consensus of all members."""
        return next(iter(self.final_chain.consensuses))

    @cached_property
    def extra_columns(self) -> dict[str, OutputColumn]:
        """Those that its plugins add to the output."""
        core = {P_OUTLIER.name: P_OUTLIER} if self.final_chain.outliers else {}
        core |= self.classes.columns if self.classes else {}
        taken = (*self.own_columns, *core)
        return {**core, **declared_columns(self.final_chain.estimators, self.derivers, taken)}

    @property
    def own_columns(self) -> tuple[str, ...]:
        return *OWN_COLUMNS, *self.selectors, GALAXY, "ra", "dec", *self.spec.keep

    def reaching(self, z: float) -> Model:
        """This model, on a grid that goes as far as `z` unless the user set its end."""
        if z <= self.grid.z[-1]:
            return self
        grid = options.parse(GridSettings, self.settings["grid"], "grid").extend(self.grid, z)
        return self if grid is self.grid else replace(self, grid=grid)

    def reading(self, absent: Sequence[str] = (), accept_zero_points: bool = False) -> ReadSettings:
        """How to read the training catalogue."""
        return ReadSettings(
            self.spec,
            self.columns,
            strict=False,
            absent=absent,
            units=self.units,
            accept_zero_points=accept_zero_points,
        )

    def application(
        self,
        catalog: Any,
        given: Mapping[str, Any],
        absent: Sequence[str] = (),
        zero_points: Mapping[str, float] | None = None,
        accept_zero_points: bool = False,
        field: Config | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Application:
        """The fit's own members, and its redshifts joined by id, serve only its own catalogue."""
        path, stored = path_of(catalog), self.settings["external"]
        reading = replace(self.reading(absent, accept_zero_points), zero_points=zero_points or {})
        spec, notes = self.spec, list[str]()
        if field is not None:
            taken = [name for name in self.own_columns if name not in spec.keep]
            with naming(field.file):
                other_columns.require_same_derived(self.settings.get("derived", {}), field.derived)
                spec, notes = other_columns.spec_for_model(
                    spec, field.spec, absent, [*taken, *self.extra_columns]
                )
            if radio := self.settings["radio"]:
                if field.radio is None or options.dump(field.radio) == radio:
                    spec = spec.keeping(radio["flux"])
                else:
                    spec = replace(spec, keep=tuple(k for k in spec.keep if k != radio["flux"]))
                    notes.append("Its [radio] is not the model's, so it gets no luminosities.")
        aliases, assumed = other_columns.check_mapping(spec, self.columns, columns or {})
        reading, notes = replace(reading, spec=spec, aliases=aliases), notes + assumed
        own = catalog is None or (path is not None and self._was_fitted_on(path, reading))
        if field is not None and other_columns.describes(field, catalog):
            listed = {name: e.to_dict() for name, e in field.external.items() if name in stored}
            given = {**{name: e for name, e in listed.items() if "path" in e}, **given}
        elif field is not None or not own:
            spec = spec.for_another_catalog()
        if field is None and path and spec.z_spec and (spectra := path_of(spec.z_spec.catalog)):
            places = self.files.places(spectra, path)[:: 1 if own else -1]
            found = next((place for place in places if place.exists()), spectra)
            spec = replace(spec, z_spec=replace(spec.z_spec, catalog=found))
        entries = self.files.external_for(stored, given, path if own else None)
        lacking = ", ".join(name for name in stored if name not in entries)
        if lacking and not entries and all(member.external for member in self.members):
            raise InputError(f"this model only combines other codes' files: give {lacking}")
        notes += [f"No P(z) were given for {lacking}: left out."] if lacking else []
        return Application(replace(reading, spec=spec, scales=self.scales), entries, own, notes)

    def _was_fitted_on(self, catalog: Path, reading: ReadSettings) -> bool:
        if self.files.bands is not None:
            return self.files.is_catalog(catalog, reading)
        fitted_on, prints = path_of(self.settings["catalog"]), self.folds.known.prints
        if not fitted_on or fitted_on.resolve() != catalog.resolve():
            return False
        chunks = read_whole(open_partitions(catalog, reading))
        found = (np.isin(fingerprints(sources), prints[prints != 0]).any() for sources in chunks)
        return bool(reading.absent) or not prints.any() or any(found)

    def check(self, opened: JoinedCatalog) -> JoinedCatalog:
        """Judge the zero points. `apply` then flags the rows that show any shifts that remain."""
        return opened.checked(self.zero_points)

    def apply(
        self, opened: JoinedCatalog, start: int, stop: int, names: Sequence[str]
    ) -> dict[str, Result]:
        """The named consensuses for rows `start` to `stop`, on the working grid."""
        keep_freed_memory()
        sources, tally = opened.read(start, stop)
        sources = calls.with_populations(self.selectors, sources)
        n_rows, known = len(sources), self.folds.known.rows_of(sources, opened.catalog.has_ids)
        kept, extra = _kept(sources, opened.catalog), self.extra_columns
        results = {name: Result.blank(self.working_grid, sources, kept, extra) for name in names}
        counts = dict.fromkeys((member.name for member in self.members), 0)
        rows, shifts = start + np.arange(n_rows), opened.finding.shifts if opened.finding else None
        has_ids = opened.catalog.has_ids
        for block in self.blocks(sources, known, opened.joined, rows, True, shifts, has_ids):
            block.completed()
            for member in block.panel.members:
                counts[member.name] += int(np.count_nonzero(member.pdfs.present))
            for name, result in results.items():
                result.fill(block.places, *block.conclude(name))
            del block  # The next block can then use the same memory, which is still in the cache.
        for result in results.values():
            result.tally, result.member_counts = tally, counts
        return results

    def blocks(
        self,
        sources: Sources,
        known: np.ndarray,
        joined: Mapping[str, Joined],
        rows: np.ndarray,
        spare_last: bool = True,
        shifts: Mapping[str, float] | None = None,
        has_ids: bool = True,
    ) -> Iterator[Block]:
        """The calibrated members, fold by fold.

        `known` are the sources' rows among the training sources, and `rows` those in the joins.
        `shifts` are those that were found in their catalogue's zero points.
        """
        folds = self.folds.of_rows(known)
        magnitude, novelty, unflagged = self.coverage.locate(sources)
        off_scale = np.zeros(len(sources), bool)
        if self.zero_points:
            off_scale = self.zero_points.flag(sources, shifts or {})
        grid = self.working_grid
        size = rows_per_block(grid, len(self.members))

        def block(fold: int, places: np.ndarray | slice) -> Block:
            chain = self.final_chain if fold == UNSEEN else self.fold_chains[fold]
            chosen = sources[places]
            prior = chain.prior(chosen, grid, unflagged[places])
            estimates = chain.estimate(self.members, chosen, joined, rows[places], grid)
            members = chain.calibrate(self.members, estimates, chosen, prior, magnitude[places])
            if fold != UNSEEN:
                ids = self.folds.training_ids(known[places], chosen.ids)
                drop_seen_rows(self.members, members, ids, spare_last)
            panel = Panel(chosen, members, prior, magnitude[places], novelty[places])
            return Block(places, chain, estimates, panel, self, off_scale[places], has_ids)

        for fold in np.unique(folds).tolist():
            in_fold = np.flatnonzero(folds == fold)
            for start in range(0, len(in_fold), size):
                yield block(fold, _as_slice(in_fold[start : start + size]))

    def explain(
        self, sources: Sources, known: np.ndarray, joined: Mapping[str, Joined], rows: np.ndarray
    ) -> Explanation:
        """The members behind some sources' consensus. Their `rows` may be in any order."""
        parts = []
        for block in self.blocks(sources, known, joined, rows):
            as_given = block.panel[np.arange(len(block.panel))]
            consensus = block.chain.consensuses[self.output].combine(block.completed())
            parts.append((block.places, Explanation(as_given, consensus)))
        return Explanation.assemble(sources, parts).on(self.grid)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"validation": None, "class_validation": None}


def _kept(sources: Sources, catalog: Catalog) -> list[OutputColumn]:
    names = dict.fromkeys(("ra", "dec", *catalog.spec.keep))
    return [catalog.describe(name) for name in names if name in sources.columns]


def _as_slice(rows: np.ndarray) -> np.ndarray | slice:
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows
