"""Checking a join of two tables against the sky positions that both give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from photzplug.astro.match import ARCSEC, unit_vectors
from photzplug.catalog.cells import Cells
from photzplug.catalog.positions import Positions
from photzplug.catalog.tables import spans
from photzplug.contracts import TableReader
from photzplug.data.ids import NO_MATCH
from photzplug.errors import InputError

_MOST_PAIRS = 10_000
# Arcseconds, and the share of pairs that may lie further apart. A radio or X-ray position can be
# well off its host's, and a compilation of spectra has a few wrong names.
_ALLOWED = ((10.0, 0.1), (120.0, 0.01))


@dataclass(frozen=True)
class Sky:
    """The positions of some tables' rows, end to end. `name` is what errors call them."""

    name: str
    parts: Sequence[tuple[TableReader, Positions]]

    @classmethod
    def find(
        cls, name: str, tables: Sequence[TableReader], ra: str | None = None, dec: str | None = None
    ) -> Sky | None:
        """Those in the columns `ra` and `dec`, or of usual names. None if a table has none."""
        parts = [(t, found) for t in tables if (found := Positions.find(t, ra, dec, name))]
        return cls(name, parts) if parts and len(parts) == len(tables) else None

    def __len__(self) -> int:
        return sum(table.n_rows for table, _ in self.parts)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Right ascension and declination in degrees, a chunk at a time."""
        for table, positions in self.parts:
            for span in spans(table.n_rows):
                yield positions.read(Cells(table, self.name, positions.columns, *span))

    def at(self, rows: np.ndarray) -> np.ndarray:
        """The right ascensions and the declinations of these `rows`, which are in any order."""
        found, start = np.full((2, len(rows)), np.nan), 0
        for ra, dec in self:
            within = (rows >= start) & (rows < start + len(ra))
            found[:, within] = ra[rows[within] - start], dec[rows[within] - start]
            start += len(ra)
        found[:, found[0] == found[1]] = np.nan  # such as 0, 0 or -1, -1 for no position
        return found


def require_same_places(
    one: Sky | None, other: Sky | None, rows: np.ndarray | None, by: str
) -> None:
    """Refuse a join that pairs rows at different places on the sky.

    Args:
        one: The positions of one side, or None if it has none.
        other: Those of the other side, likewise.
        rows: The row of `other` for each of `one`, or `NO_MATCH`. None pairs them in order.
        by: What the rows were paired by, for the message.
    """
    if one is None or other is None:
        return
    if rows is None:
        ours = theirs = np.arange(0, len(one), len(one) // _MOST_PAIRS + 1)
    else:
        paired = np.flatnonzero(rows != NO_MATCH)
        ours = paired[:: len(paired) // _MOST_PAIRS + 1]
        theirs = rows[ours]
    here, there = one.at(ours), other.at(theirs)
    chords = np.linalg.norm(unit_vectors(*here) - unit_vectors(*there), axis=1)
    known = np.isfinite(chords)
    apart = 2 * np.arcsin(np.minimum(chords[known] / 2, 1)) / ARCSEC
    slack = _rounding(here[:, known]) + _rounding(there[:, known])
    for limit, share in _ALLOWED:
        if (far := apart > limit + slack).sum() > max(share * len(apart), 1):
            raise InputError(
                f"{one.name} and {other.name} were joined by {by}, but their sky positions "
                f"disagree: {far.sum():,} of {len(apart):,} pairs checked lie apart, typically by "
                f"{np.median(apart[far]):,.0f} arcsec. Give both the same ids for the same "
                "sources. If the join is right, correct the positions or state their unit"
            )


def _rounding(degrees: np.ndarray) -> float:
    """In arcseconds, how far positions of three decimals or fewer may have been moved."""
    steps = (
        s for s in (0.1, 0.01, 0.001) if (abs(degrees / s - np.round(degrees / s)) < 0.02).all()
    )
    return 3600 * next(steps, 0.0)
