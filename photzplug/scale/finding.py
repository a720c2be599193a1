"""What was found of one catalogue's zero points, and what the user is told of it."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["agrees", "too few rows", "suspect", "differs"]


@dataclass(frozen=True)
class Finding:
    """`shifts` say by how many magnitudes bands are too faint, once `corrected` were added."""

    rows_judged: int
    verdict: Verdict
    shifts: dict[str, float] = field(default_factory=dict)
    corrected: dict[str, float] = field(default_factory=dict)
    accepted: bool = False

    @property
    def stops(self) -> bool:
        return self.verdict == "differs" and not self.accepted

    @property
    def corrections(self) -> dict[str, float]:
        """The magnitudes to add to each band as the file has it, those already added included."""
        bands = self.corrected | self.shifts
        total = {b: round(self.corrected.get(b, 0) - self.shifts.get(b, 0), 2) for b in bands}
        return {band: offset for band, offset in total.items() if offset}

    def describe(self) -> str:
        """Such as "ch1, ch2 are 1.10 mag too bright"."""
        bands: dict[float, list[str]] = {}
        for band, shift in self.shifts.items():
            bands.setdefault(shift, []).append(band)
        return "; ".join(
            f"{', '.join(names)} {'are' if len(names) > 1 else 'is'} {abs(shift):.2f} mag too "
            + ("faint" if shift > 0 else "bright")
            for shift, names in bands.items()
        )

    def options(self) -> str:
        """The options of `photzplug predict` that would correct the shifts."""
        pairs = (shlex.quote(f"{band}={offset:+g}") for band, offset in self.corrections.items())
        return " ".join(f"--zero-point {pair}" for pair in pairs)
