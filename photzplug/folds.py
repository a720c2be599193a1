"""Which fold each training source is in, so that it never meets a model that saw its redshift."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from photzplug.ids import NO_MATCH, IdIndex
from photzplug.sources import Cell, Sources

UNSEEN = -1


@dataclass
class Folds:
    """Sources are recognised by their photometry, or else by id, as either may have changed."""

    ids: np.ndarray | None
    id_folds: np.ndarray
    prints: np.ndarray
    print_folds: np.ndarray

    @classmethod
    def deal(cls, sources: Sources, has_ids: bool, n_folds: int, rng: np.random.Generator) -> Folds:
        """Each population is shared out evenly. Sources with the same photometry stay together."""
        order = rng.permutation(len(sources))
        order = order[np.argsort(sources.groups[order], kind="stable")]
        folds = np.empty(len(sources), np.int8)
        folds[order] = np.arange(len(sources)) % n_folds
        prints, first = np.unique(fingerprints(sources), return_index=True)
        ids = sources.ids if has_ids else None
        dealt = cls(ids, folds, prints[prints != 0], folds[first][prints != 0])
        matched = dealt._by_photometry(sources)
        dealt.id_folds = np.where(matched == UNSEEN, folds, matched).astype(np.int8)
        return dealt

    def of(self, sources: Sources, has_ids: bool) -> np.ndarray:
        """Each source's fold, or `UNSEEN`."""
        folds = self._by_photometry(sources)
        if has_ids and self.ids is not None and len(self.ids):
            rows = self._id_index.rows_of(sources.ids)
            folds = np.where((folds == UNSEEN) & (rows != NO_MATCH), self.id_folds[rows], folds)
        return folds

    def _by_photometry(self, sources: Sources) -> np.ndarray:
        if not len(self.prints):
            return np.full(len(sources), UNSEEN)
        prints = fingerprints(sources)
        places = np.minimum(np.searchsorted(self.prints, prints), len(self.prints) - 1)
        return np.where(self.prints[places] == prints, self.print_folds[places], UNSEEN)

    @cached_property
    def _id_index(self) -> IdIndex:
        assert self.ids is not None
        return IdIndex(self.ids, "the training sources")


def fingerprints(sources: Sources) -> np.ndarray:
    """A 64-bit hash of each source's measured fluxes; 0 if it has none."""
    flux = np.where(sources.state == Cell.MEASURED, sources.flux, 0).astype(np.float32)
    multipliers = np.cumprod(np.full(flux.shape[1], 0x9E3779B97F4A7C15, np.uint64))
    return flux.view(np.uint32).astype(np.uint64) @ multipliers
