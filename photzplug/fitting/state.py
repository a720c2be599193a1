"""What the stages of a fit share: the rows, their folds, and the model as it grows."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from photzplug.chain import Chain
from photzplug.config import Config
from photzplug.coverage import Coverage
from photzplug.fitting.training_set import TrainingSet
from photzplug.folds import UNSEEN, Folds
from photzplug.model import Block, Model
from photzplug.parallel import Progress, map_on_threads
from photzplug.sources import Sources
from photzplug.zero_points import median_magnitudes

T = TypeVar("T")

MOST_HELD_OUT = 12_000
PANEL_BYTES = 120_000_000


class Fit:
    """`labelled` is the catalogue's spectroscopic rows, which have `folds`, then the extra ones."""

    def __init__(self, config: Config, data: TrainingSet, workers: int | None, progress: Progress):
        self.method, self.data = config.method, data
        self._seed, self._workers, self._progress = config.seed, workers, progress
        n_folds = self.method.fitting.folds if len(data.sources) else 0
        folds = Folds.deal(data.sources, data.has_ids, max(n_folds, 1), self.rng("folds"))
        self.folds = folds.id_folds
        self.chains = {fold: Chain() for fold in (UNSEEN, *range(n_folds))}
        self.labelled = Sources.concatenate([data.sources, data.extra])
        low, high = data.grid.z_range
        self.on_grid = (low <= self.labelled.z_spec) & (self.labelled.z_spec <= high)
        self.model = Model(
            config.to_dict(),
            config.spec,
            data.columns,
            data.grid,
            data.selectors,
            data.members,
            Coverage.fit(self.labelled[self.on_grid], self.rng("coverage")),
            median_magnitudes(data.sample),
            folds,
            [self.chains[fold] for fold in range(n_folds)],
            self.chains[UNSEEN],
            list(data.notes),
            units=data.units,
        )
        if n_off := int((~self.on_grid).sum()):
            self.note(
                f"{n_off:,} spectroscopic redshifts lie outside the grid ({low:g} to {high:g}) "
                "and were not trained on. Widen [grid] if they are real. If they are markers, cut "
                "them with z_spec.quality, or they will be in z_best."
            )

    @property
    def usable_rows(self) -> np.ndarray:
        return np.flatnonzero(self.on_grid[: len(self.folds)])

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
            sources, folds = self.data.sources[rows[inside]], self.folds[rows[inside]]
            for block in self.model.blocks(sources, folds, joined, places, False):
                yield inside[block.places], block

    def rng(self, purpose: str, fold: int = UNSEEN) -> np.random.Generator:
        """A stream of its own for each task, so that the order of the tasks does not matter."""
        return np.random.default_rng([self._seed, zlib.crc32(f"{purpose} {fold}".encode())])

    def map(self, work: Callable[[Any], T], items: Sequence[Any], label: str) -> list[T]:
        done = map_on_threads(work, items, self._workers)
        return list(self._progress.track(done, len(items), label))

    def note(self, text: str) -> None:
        self.model.notes.append(text)
