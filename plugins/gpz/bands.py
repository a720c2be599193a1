"""Choosing bands by coverage, as in section 3.1 of Duncan et al. (2018b).

`usable` has shape (rows, bands). A set's coverage is the number of rows that have all of it.
"""

from __future__ import annotations

import numpy as np

COVERAGE = 0.8
CORE_SIZE = 5
BEAM_WIDTH = 300


def choose(usable: np.ndarray, start: list[int], n_labelled: int, min_labelled: int) -> list[int]:
    """Grow `start`, then drop bands until enough of the first `n_labelled` rows have them all."""
    chosen, labelled = grow(usable, start), usable[:n_labelled]
    while len(chosen) > 1 and _coverage(labelled, chosen) < min_labelled:
        shorter = ([band for band in chosen if band != dropped] for dropped in chosen)
        chosen = max(shorter, key=lambda bands: _coverage(labelled, bands))
    return chosen


def _coverage(usable: np.ndarray, bands: list[int]) -> int:
    return int(usable[:, bands].all(axis=1).sum())


def grow(usable: np.ndarray, chosen: list[int]) -> list[int]:
    """Add the band that costs the fewest rows, while about 80% of the rows have them all."""
    chosen = list(chosen)
    covered = usable[:, chosen].all(axis=1)
    # A start that is itself poorly covered must not forbid the bands that cost it next to nothing.
    least = max(1.0, min(COVERAGE * len(usable), 0.95 * covered.sum()))
    while True:
        counts = usable[covered].sum(axis=0)
        counts[chosen] = -1
        band = int(counts.argmax())
        if counts[band] < least:
            return sorted(chosen)
        chosen.append(band)
        covered &= usable[:, band]


def best_set(usable: np.ndarray, size: int = CORE_SIZE) -> list[int]:
    """The best-covered set of `size` bands, or of as many as any row has.

    A beam search: exact for up to ten bands, and of a cost that is linear in their number beyond.
    """
    columns = [int.from_bytes(np.packbits(column).tobytes()) for column in usable.T]
    beam: dict[frozenset[int], int] = {frozenset(): -1}  # bands, and a bit for each covered row
    for _ in range(size):
        wider = {
            bands | {band}: both
            for bands, rows in beam.items()
            for band, column in enumerate(columns)
            if band not in bands and (both := rows & column)
        }
        if not wider:
            break
        beam = dict(sorted(wider.items(), key=lambda item: -item[1].bit_count())[:BEAM_WIDTH])
    return sorted(next(iter(beam)))
