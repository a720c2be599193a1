"""What the stages of a fit share: the rows, their folds, and the model as it grows."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from photzplug.config.field import Config
from photzplug.data.grid import Grid
from photzplug.data.ids import NO_MATCH
from photzplug.data.raw import RawPz
from photzplug.data.sources import Sources
from photzplug.fitting.training_set import TrainingSet
from photzplug.model.chain import Chain
from photzplug.model.folds import UNSEEN, Folds
from photzplug.model.grid_choice import PROBED_ROWS
from photzplug.model.model import Block, Model
from photzplug.model.novelty import Novelty
from photzplug.parallel import Progress, map_on_threads

T = TypeVar("T")

MOST_HELD_OUT = 12_000
PANEL_BYTES = 120_000_000


class Fit:
    """`labelled` is the catalogue's spectroscopic rows, which have `folds`, then the extra ones.

    Of the rows of one source, only the first is `counted`.
    """

    def __init__(self, config: Config, data: TrainingSet, workers: int | None, progress: Progress):
        self.method, self.data = config.method, data
        self._seed, self._workers, self._progress = config.seed, workers, progress
        n_folds = self.method.fitting.folds if len(data.sources) else 0
        folds = Folds.deal(
            data.sources, data.known, data.originals, max(n_folds, 1), self.rng("folds")
        )
        self.folds = folds.folds
        self.chains = {fold: Chain() for fold in (UNSEEN, *range(n_folds))}
        self.labelled = Sources.concatenate([data.sources, data.extra])
        first = data.originals == np.arange(len(data.sources))
        self.counted = np.r_[first, np.ones(len(data.extra), bool)]
        low, high = data.grid.z_range
        on_grid = (low <= data.sources.z_spec) & (data.sources.z_spec <= high)
        self.usable_rows = np.flatnonzero(first & on_grid)
        self.model = Model(
            config.to_dict(),
            data.spec,
            data.columns,
            data.grid,
            data.selectors,
            data.members,
            Novelty.fit(self.labelled[self.counted], self.rng("coverage")),
            data.zero_points,
            folds,
            [self.chains[fold] for fold in range(n_folds)],
            self.chains[UNSEEN],
            list(data.notes),
            units=data.units,
            files=data.files,
        )
        if n_repeats := int((~first).sum()):
            self.note(
                f"{n_repeats:,} spectroscopic rows repeat another row's source, and count once."
            )
        if n_off := int((first & ~on_grid).sum()):
            self.note(
                f"{n_off:,} spectroscopic redshifts lie outside your grid ({low:g} to {high:g}), "
                "and are not scored."
            )

    def draw_held_out(self) -> np.ndarray:
        """The rows to calibrate on, in random order. Rare populations are thinned last."""
        row_bytes = 4 * len(self.model.grid) * (len(self.model.members) + 1)
        most = int(np.clip(PANEL_BYTES // row_bytes, 500, MOST_HELD_OUT))
        rows = self.rng("held out").permutation(self.usable_rows)
        groups, ranks = self.data.sources.groups[rows], np.empty(len(rows), int)
        for group in np.unique(groups):
            ranks[groups == group] = np.arange((groups == group).sum())
        return rows[np.sort(np.argsort(ranks, kind="stable")[:most])]

    def blocks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Block]]:
        """Out-of-fold blocks of training rows, each with its places in `rows`."""
        for inside, joined, places in self.data.split(rows):
            sources = self.data.sources[rows[inside]]
            for block in self.model.blocks(sources, rows[inside], joined, places, False):
                yield inside[block.places], block

    def probe(self, grid: Grid) -> Iterator[tuple[str, RawPz, np.ndarray]]:
        """Each member's P(z) for a few sources, held out if they have spectra."""
        model, data = replace(self.model, grid=grid), self.data
        rows = np.sort(self.rng("probe").permutation(self.usable_rows)[:PROBED_ROWS])
        parts = [(data.sources[rows[i]], rows[i], joined, at) for i, joined, at in data.split(rows)]
        if not parts:
            sample, joined = data.unlabelled
            parts = [(sample, np.full(len(sample), NO_MATCH), joined, np.arange(len(sample)))]
        for part in parts:
            for block in model.blocks(*part):
                for name, estimate in block.estimates.items():
                    if estimate:
                        yield name, estimate, block.panel.sources.z_spec

    def rng(self, purpose: str, fold: int = UNSEEN) -> np.random.Generator:
        """A stream of its own for each task, so that the order of the tasks does not matter."""
        return np.random.default_rng([self._seed, zlib.crc32(f"{purpose} {fold}".encode())])

    def map(self, work: Callable[[Any], T], items: Sequence[Any], label: str) -> list[T]:
        done = map_on_threads(work, items, self._workers)
        return list(self._progress.track(done, len(items), label))

    def note(self, text: str) -> None:
        self.model.notes.append(text)
