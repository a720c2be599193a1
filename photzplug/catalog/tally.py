"""Counts of how a catalogue's cells were read, so that a run can say what it assumed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from photzplug.data.sources import Cell


@dataclass
class Tally:
    """`bands[band][state][marker]` and `redshifts[outcome]` are counts. Tallies of chunks add up.

    The states are "measured" (whose marker is ""), "upper limit" and "not observed".
    `unmatchable_spectra` are the rows of a second table that have no usable id or position. Every
    chunk gives the whole table's count.
    """

    rows: int = 0
    excluded: int = 0
    bands: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)
    redshifts: dict[str, int] = field(default_factory=dict)
    unmatchable_spectra: int = 0

    def count_cells(self, band: str, counts: Mapping[tuple[Cell, str], int]) -> None:
        for (state, marker), count in counts.items():
            if count:
                self._add(band, _label(state), marker, count)

    def cells(self, band: str, state: Cell) -> int:
        """How many of a band's cells have this state."""
        return sum(self.bands[band].get(_label(state), {}).values())

    def __add__(self, other: Tally) -> Tally:
        redshifts = dict(Counter(self.redshifts) + Counter(other.redshifts))
        rows, excluded = self.rows + other.rows, self.excluded + other.excluded
        unmatchable = max(self.unmatchable_spectra, other.unmatchable_spectra)
        total = Tally(rows, excluded, {band: {} for band in self.bands}, redshifts, unmatchable)
        for band, states in (*self.bands.items(), *other.bands.items()):
            for state, counts in states.items():
                for marker, count in counts.items():
                    total._add(band, state, marker, count)
        return total

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_dict(cls, counts: Mapping[str, Any]) -> Tally:
        return cls(**counts)

    def lines(self) -> list[str]:
        """A line for each band that has markers, one for the rest, and one for the redshifts."""
        whole = [band for band in self.bands if self.cells(band, Cell.MEASURED) == self.rows]
        lines = [f"{', '.join(whole)}: all {self.rows:,} measured"] if whole else []
        for band, states in self.bands.items():
            if band not in whole:
                parts = [_describe(s, states[s]) for s in map(_label, Cell) if s in states]
                lines.append(f"{band}: {', '.join(parts)}")
        if self.redshifts:
            outcomes = sorted(self.redshifts, key=lambda outcome: (outcome != "usable", outcome))
            counted = (f"{self.redshifts[outcome]:,} {outcome}" for outcome in outcomes)
            lines.append(f"z_spec: {', '.join(counted)}")
        if self.unmatchable_spectra:
            lines.append(
                f"spectra skipped for want of an id or position: {self.unmatchable_spectra:,}"
            )
        if self.excluded:
            lines.append(f"excluded from training: {self.excluded:,}")
        return lines

    def _add(self, band: str, state: str, marker: str, count: int) -> None:
        counts = self.bands.setdefault(band, {}).setdefault(state, {})
        counts[marker] = counts.get(marker, 0) + count


def _label(state: Cell) -> str:
    return state.name.lower().replace("_", " ")


def _describe(state: str, counts: Mapping[str, int]) -> str:
    if len(counts) > 1:
        causes = ", ".join(f"{count:,} by {marker}" for marker, count in sorted(counts.items()))
    else:
        causes = next(iter(counts))
    return f"{sum(counts.values()):,} {state}" + (f" ({causes})" if causes else "")
