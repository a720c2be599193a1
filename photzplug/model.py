"""A fitted model, and the pure function that applies it to a chunk of rows."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import guards
from photzplug.catalog import CatalogSpec
from photzplug.catalog.tables import path_of
from photzplug.chain import Chain, Estimates, MemberInfo, complete, withhold
from photzplug.contracts import Selector
from photzplug.coverage import Coverage
from photzplug.errors import ConfigError, InputError, suggest
from photzplug.external import External, for_another_file
from photzplug.flags import raise_flags
from photzplug.folds import UNSEEN, Folds
from photzplug.grid import Grid
from photzplug.inputs import Input, Partition, Reading
from photzplug.join import Joined
from photzplug.panel import Panel
from photzplug.parallel import map_on_threads
from photzplug.pdfs import PDFs
from photzplug.result import Result
from photzplug.scoring import Explanation, Validation
from photzplug.sources import Sources
from photzplug.zero_points import zero_point_doubts

_BLOCK_CELLS = 3_000_000  # rows x nodes x members that go through the stages together, in cache
_CHUNK_CELLS = 6_000_000  # rows x nodes that are read and written together


@dataclass(frozen=True)
class Block:
    """Sources that share a chain. `places` are their rows in the chunk."""

    places: np.ndarray | slice
    chain: Chain
    estimates: Estimates
    panel: Panel

    def conclude(self, name: str) -> tuple[PDFs, dict[str, np.ndarray]]:
        """The named consensus, and its summary columns."""
        consensus = self.chain.consensuses[name]
        panel = self.panel.only(consensus.fitted + consensus.unfitted)
        pdfs = consensus.combine(panel)
        columns = pdfs.summarise()
        columns["n_members"] = panel.present.sum(axis=1)
        columns["flags"] = raise_flags(panel, pdfs, columns)
        return pdfs, columns


@dataclass(eq=False)
class Model:
    """All that is needed to give sources a P(z). Threads may share it, and it can be pickled.

    `metrics` has the scores on held-out rows, and `notes` what the fit decided. `validation` has
    the rows behind those scores, and is not saved.
    """

    settings: dict[str, Any]
    spec: CatalogSpec
    columns: list[str]
    grid: Grid
    selectors: dict[str, Selector]
    members: list[MemberInfo]
    coverage: Coverage
    median_magnitudes: dict[str, float]
    folds: Folds
    fold_chains: list[Chain]
    final_chain: Chain
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, Any] | None = None
    units: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.validation: Validation | None = None

    def predict(
        self,
        catalog: Any,
        external: Mapping[str, Any] | None = None,
        *,
        absent: Sequence[str] = (),
        workers: int | None = 1,
    ) -> Result:
        """P(z) for every row of a file, astropy Table, DataFrame, Arrow table or dict of arrays.

        `external` gives the external members for these rows, by name; any left out are absent.
        `absent` names the bands or columns that the catalogue lacks.
        """
        entries, notes = self.external_for(catalog, external or {})
        partition = Partition("", catalog, {name: [entry] for name, entry in entries.items()})
        return self.predict_input(partition.open(self.reading(absent, catalog)), workers, notes)

    def predict_input(
        self, opened: Input, workers: int | None, notes: Sequence[str] = ()
    ) -> Result:
        size = rows_per_chunk(self.grid)

        def work(start: int) -> Result:
            return self.apply(opened, start, start + size, [self.output])[self.output]

        parts = map_on_threads(work, range(0, max(len(opened), 1), size), workers)
        joins = [
            f"{name} was left out: {joined.mismatch}"
            if joined.mismatch
            else f"{name}: read as {joined.describe()}: {joined.n_matched:,} rows matched"
            for name, joined in opened.joined.items()
        ]
        return Result.concatenate(parts, len(opened), [*notes, *joins, *self.doubts(opened)])

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model as one HDF5 file, whole or not at all."""
        from photzplug.modelfile import save

        save(self, Path(path), overwrite)

    @cached_property
    def output(self) -> str:
        """The name of the consensus of all members."""
        return next(iter(self.final_chain.consensuses))

    def reading(self, absent: Sequence[str] = (), catalog: Any = None) -> Reading:
        """How to read `catalog`, by default the training catalogue."""
        own = catalog is None or self._was_trained_on(catalog)
        spec = self.spec if own else self.spec.for_another_catalog()
        return Reading(spec, self.columns, strict=False, absent=absent, units=self.units)

    def _was_trained_on(self, catalog: Any) -> bool:
        path, trained_on = path_of(catalog), path_of(self.settings["catalog"])
        return bool(path and trained_on and path.resolve() == trained_on.resolve())

    def external_for(
        self, catalog: Any, given: Mapping[str, Any]
    ) -> tuple[dict[str, External], list[str]]:
        """The entries to use with a catalogue, and notes. The training files serve only its own."""
        stored = self.settings["external"]
        for name in given:
            if name not in stored:
                raise ConfigError(
                    f"the model has no external member {name!r}. {suggest(name, stored)}"
                )
        same = self._was_trained_on(catalog)
        entries = {}
        for name, settings in stored.items():
            if name in given or (same and "path" in settings):
                entry = given.get(name, settings)
                if isinstance(entry, str | os.PathLike):
                    entry = for_another_file(settings) | {"path": entry}
                entries[name] = External.parse(entry, f"external.{name}", Path.cwd())
        lacking = ", ".join(name for name in stored if name not in entries)
        if lacking and not entries and all(member.external for member in self.members):
            raise InputError(f"this model only combines other codes' files: give {lacking}")
        return entries, [f"No P(z) were given for {lacking}: left out."] if lacking else []

    def doubts(self, opened: Input) -> list[str]:
        """Sentences on signs that the catalogue is not on the training catalogue's scale."""
        if not self.median_magnitudes or len(opened) < 200:
            return []
        starts = np.unique(np.linspace(0, max(len(opened) - 500, 0), 8).astype(int) // 500 * 500)
        sample = Sources.concatenate([opened.catalog.read(start, start + 500) for start in starts])
        return zero_point_doubts(self.median_magnitudes, sample)

    def apply(
        self, opened: Input, start: int, stop: int, names: Sequence[str]
    ) -> dict[str, Result]:
        """The named consensuses for rows `start` to `stop`."""
        sources, tally = opened.read(start, stop)
        sources = guards.with_populations(self.selectors, sources)
        n_rows, folds = len(sources), self.folds.of(sources, opened.catalog.has_ids)
        results = {name: Result.blank(self.grid, sources, self._kept(sources)) for name in names}
        counts = dict.fromkeys((member.name for member in self.members), 0)
        for block in self.blocks(sources, folds, opened.joined, start + np.arange(n_rows)):
            complete(block.panel)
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
        folds: np.ndarray,
        joined: Mapping[str, Joined],
        rows: np.ndarray,
        spare_last: bool = True,
    ) -> Iterator[Block]:
        """The calibrated members, fold by fold. `rows` are the sources' places in the joins."""
        magnitude, novelty = self.coverage.locate(sources)
        size = max(_BLOCK_CELLS // (len(self.grid) * (len(self.members) + 1)), 16)

        def block(fold: int, places: np.ndarray | slice) -> Block:
            chain = self.final_chain if fold == UNSEEN else self.fold_chains[fold]
            chosen = sources[places]
            prior = chain.prior(chosen, self.grid)
            estimates = chain.estimate(self.members, chosen, joined, rows[places], self.grid)
            members = chain.calibrate(self.members, estimates, chosen, prior, magnitude[places])
            if fold != UNSEEN:
                withhold(self.members, members, chosen, spare_last)
            panel = Panel(chosen, members, prior, magnitude[places], novelty[places])
            return Block(places, chain, estimates, panel)

        for fold in np.unique(folds).tolist():
            in_fold = np.flatnonzero(folds == fold)
            for start in range(0, len(in_fold), size):
                yield block(fold, _as_slice(in_fold[start : start + size]))

    def explain(
        self, sources: Sources, folds: np.ndarray, joined: Mapping[str, Joined], rows: np.ndarray
    ) -> Explanation:
        """The members behind some sources' consensus. Their `rows` may be in any order."""
        parts = []
        for block in self.blocks(sources, folds, joined, rows):
            as_given = block.panel[np.arange(len(block.panel))]
            consensus = block.chain.consensuses[self.output].combine(complete(block.panel))
            parts.append((block.places, Explanation(as_given, consensus)))
        return Explanation.assemble(sources, parts)

    def _kept(self, sources: Sources) -> list[str]:
        return [
            name
            for name in dict.fromkeys(("ra", "dec", *self.spec.keep))
            if name in sources.columns
        ]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"validation": None}


def rows_per_chunk(grid: Grid) -> int:
    return _CHUNK_CELLS // max(len(grid), 500)


def _as_slice(rows: np.ndarray) -> np.ndarray | slice:
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows
