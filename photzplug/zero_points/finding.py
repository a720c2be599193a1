"""What was found of one catalogue's zero points, and what the user is told of it."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["agrees", "too few rows", "suspect", "differs"]


@dataclass(frozen=True)
class Finding:
    """`shifts` say by how many magnitudes bands are too faint, once `corrected` were added.

    `part` names the rows that show the shifts, if the table as a whole does not.
    """

    rows_judged: int
    verdict: Verdict
    shifts: dict[str, float] = field(default_factory=dict)
    corrected: dict[str, float] = field(default_factory=dict)
    accepted: bool = False
    part: str = ""

    @property
    def stops(self) -> bool:
        """Whether the run must not go on."""
        return self.verdict == "differs" and not self.accepted

    @property
    def corrections(self) -> dict[str, float]:
        """The magnitudes to add to each band as the file has it, those already added included."""
        bands = self.corrected | self.shifts
        return {b: round(self.corrected.get(b, 0) - self.shifts.get(b, 0), 2) for b in bands}

    def describe(self) -> str:
        """Such as "ch1, ch2 are 1.10 mag too bright"."""
        bands: dict[float, list[str]] = {}
        for band, shift in self.shifts.items():
            bands.setdefault(shift, []).append(band)
        return (f"in {self.part}, " if self.part else "") + "; ".join(
            f"{', '.join(names)} {'are' if len(names) > 1 else 'is'} {abs(shift):.2f} mag too "
            + ("faint" if shift > 0 else "bright")
            for shift, names in bands.items()
        )

    def notes(self, where: str) -> list[str]:
        """What to say of shifts in the catalogue `where` that did not stop the run."""
        if not self.shifts:
            return []
        outcome = "Accepted" if self.accepted else "Check the zero points"
        return [f"{where}: compared with the model's catalogue, {self.describe()}. {outcome}."]

    def refusal(self, where: str, partition: str) -> str:
        """The message that stops a prediction on `where`. `partition` is "" if that is whole."""
        accept = "If the magnitudes are right, pass --accept-zero-points (accept_zero_points=True)"
        if self.part:
            return (
                f"part of {where} is not on the model's zero points: {self.describe()}. The rows "
                f"around those may be too. Correct them in the file.\n{accept}"
            )
        prefix = f"{partition}:" if partition else ""
        wanted = {prefix + band: offset for band, offset in self.corrections.items()}
        options = " ".join(f"--zero-point {shlex.quote(f'{k}={v:+g}')}" for k, v in wanted.items())
        scope = f' Without "{prefix}" they apply to every partition.' if partition else ""
        given = " with the corrections given" if self.corrected else ""
        return (
            f"{where} is not on the model's zero points:{given} {self.describe()}.\n"
            f"To correct that, add these magnitudes in `predict`: {options}\n"
            f"(in Python, zero_points={wanted}). They are estimates: use the true values if you "
            f"know them.{scope}\n{accept}"
        )
