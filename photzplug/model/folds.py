"""Which fold each training source is in, so that it never meets a model that saw its redshift."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.data.sources import Sources
from photzplug.inputs.identity import KnownSources, first_of_group

UNSEEN = -1


@dataclass
class Folds:
    """The fold of each of the `known` sources. `n_sources` counts each repeated one once."""

    known: KnownSources
    folds: np.ndarray
    n_sources: int

    @classmethod
    def deal(
        cls,
        sources: Sources,
        known: KnownSources,
        originals: np.ndarray,
        n_folds: int,
        rng: np.random.Generator,
    ) -> Folds:
        """Share each population out evenly. `originals` has the first row of each row's source.

        Rows that a later catalogue could confuse, having the very same fluxes, stay together too.
        """
        rows = np.arange(len(sources))
        order = rng.permutation(rows[originals == rows])
        order = order[np.argsort(sources.groups[order], kind="stable")]
        folds = np.zeros(len(sources), np.int8)
        folds[order] = np.arange(len(order)) % n_folds
        _, first, inverse = np.unique(known.prints, return_index=True, return_inverse=True)
        twins = np.where(known.prints != 0, first[inverse], rows)
        leaders = first_of_group(len(rows), (np.r_[rows, rows], np.r_[originals, twins]))
        return cls(known, folds[leaders], len(order))

    def training_ids(self, rows: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The ids that these known rows had in the fit. If those were not kept, their `ids`."""
        kept = self.known.ids
        return ids if kept is None or (rows >= len(kept)).any() else kept[rows]

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        """The fold of each known row, and `UNSEEN` for `NO_MATCH`."""
        if not len(self.folds):
            return np.full(len(rows), UNSEEN)
        return np.where(rows < 0, UNSEEN, self.folds[rows])
