"""What the stages of a fit share: the rows, their folds, and the model as it grows."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from photzplug.config.field import Config
from photzplug.contracts import Survey
from photzplug.data.grid import Grid
from photzplug.data.ids import NO_MATCH
from photzplug.data.raw import RawPz
from photzplug.data.sources import Sources
from photzplug.fitting.predictions import predict_fold
from photzplug.fitting.training_set import TrainingSet
from photzplug.inputs.join import Joined
from photzplug.model.block import Block
from photzplug.model.chain import Chain
from photzplug.model.folds import UNSEEN, Folds
from photzplug.model.model import Model
from photzplug.model.novelty import Novelty
from photzplug.parallel import Progress, map_by_kind, map_on_threads

T = TypeVar("T")

MOST_HELD_OUT = 12_000
PANEL_BYTES = 120_000_000


class Fit:
    """`labelled` is the catalogue's spectroscopic rows, which have `folds`, then the extra ones.

    Of the rows of one source, only the first is `counted`.
    """

    def __init__(self, config: Config, data: TrainingSet, workers: int | None, progress: Progress):
        self._predicted = np.zeros(len(data.sources), bool)
        self.method, self.derivers, self.data = config.method, config.derivers, data
        self._predictions: list[dict[str, Joined]] = []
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
            Novelty.fit(
                self.labelled[self.counted], self.rng("coverage"), self.method.fitting.unflagged
            ),
            data.zero_points,
            folds,
            [self.chains[fold] for fold in range(n_folds)],
            self.chains[UNSEEN],
            list(data.notes),
            units=data.units,
            files=data.files,
            scales=data.scales,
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

    def survey(self, purpose: str, population: str | None = None) -> Survey:
        sample = self.data.sample
        wanted = ~sample.excluded & (sample.populations[population] if population else True)
        rng = self.rng(f"prepare {purpose}")
        return Survey(sample[wanted].without_spectra(), self.model.grid, rng)

    def predict_once(self, rows: np.ndarray) -> None:
        """Keep the estimators' out-of-fold P(z) of these rows, which several stages will need."""

        def predict(fold: int) -> dict[str, Joined]:
            own = np.sort(rows[self.folds[rows] == fold])
            return predict_fold(self.model, fold, self.data.sources, own)

        self._predictions = self.map(predict, range(len(self.model.fold_chains)), "Predicting")
        self._predicted[rows] = True

    def blocks(
        self, rows: np.ndarray, model: Model | None = None
    ) -> Iterator[tuple[np.ndarray, Block]]:
        """Out-of-fold blocks of training rows, each with its places in `rows`."""
        for inside, joined, at in self.data.split(rows):
            # The estimators' P(z) follow all the sources, and these are numbered anew.
            known, kept = rows[inside], self._predicted[rows[inside]]
            folds = np.where(kept, self.folds[known], UNSEEN)
            for fold in np.unique(folds).tolist():
                chosen, saved = folds == fold, {} if fold == UNSEEN else self._predictions[fold]
                places, own = inside[chosen], known[chosen]
                members = {name: join.restricted_to(at[chosen]) for name, join in joined.items()}
                members |= {name: join.restricted_to(own) for name, join in saved.items()}
                for block in (model or self.model).blocks(
                    self.data.sources[own], own, members, np.arange(len(own)), False
                ):
                    yield places[block.places], block

    def probe(self, rows: np.ndarray, grid: Grid) -> Iterator[tuple[str, RawPz, np.ndarray]]:
        """Each member's P(z) for these training rows or, with none, for a few of the others."""
        model = replace(self.model, grid=grid)
        if len(rows):
            blocks = (block for _, block in self.blocks(rows, model))
        else:
            blocks = (
                block
                for sample, joined in self.data.unlabelled
                for block in model.blocks(
                    sample, np.full(len(sample), NO_MATCH), joined, np.arange(len(sample))
                )
            )
        for block in blocks:
            for name, raw in block.estimates.items():
                if raw:
                    yield name, raw, block.panel.sources.z_spec

    def rng(self, purpose: str, fold: int = UNSEEN) -> np.random.Generator:
        """A stream of its own for each task, so that the order of the tasks does not matter."""
        return np.random.default_rng([self._seed, zlib.crc32(f"{purpose} {fold}".encode())])

    def map(self, work: Callable[[Any], T], items: Sequence[Any], label: str) -> list[T]:
        done = map_on_threads(work, items, self._workers)
        return list(self._progress.track(done, len(items), label))

    def map_by_kind(
        self,
        work: Callable[[Any], T],
        queues: Sequence[Sequence[Any]],
        is_held_up: Callable[[Any], bool],
        label: str,
    ) -> dict[Any, T]:
        done = map_by_kind(work, queues, self._workers, is_held_up)
        return dict(self._progress.track(done, sum(map(len, queues)), label))

    def note(self, text: str) -> None:
        self.model.notes.append(text)
