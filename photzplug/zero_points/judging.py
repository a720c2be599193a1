"""Telling a wrong zero point from a catalogue that is fainter, deeper or otherwise selected.

A selection can move colours, and another depth moves the errors. A zero point moves both by the
same amount, and moves the colours in a way that selections seldom do: in one sharp step.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from photzplug.data.sources import Sources
from photzplug.zero_points.colour_locus import Likelihood
from photzplug.zero_points.depth import depth_shift, median
from photzplug.zero_points.finding import Finding, Verdict
from photzplug.zero_points.reference import ZeroPoints, log_quartiles, quartiles

_MOST_COLOUR_ROWS = 200
_UNIT_STEP = 7.5  # magnitudes in a factor of 1000


def judge(reference: ZeroPoints | None, sample: Sources) -> Finding:
    """Compare a sample of a catalogue with the reference.

    Args:
        reference: None if the model's catalogue was too small to give one.
        sample: Up to a few thousand rows, spread over the catalogue.

    Returns:
        The verdict, with the shifts if it is "suspect" or "differs".
    """
    if reference is None:
        return Finding(0, "too few rows")
    comparison = _Comparison(reference, *reference.photometry(sample))
    return comparison.finding(*comparison.conclude())


def judge_parts(reference: ZeroPoints | None, parts: Mapping[str, Sources]) -> Finding | None:
    """Look for a part of one table that is on other zero points.

    A table may be sorted by redshift, class or brightness, so colours alone prove nothing here:
    the errors must have moved with them.

    Args:
        reference: None if the model's catalogue was too small to give one.
        parts: Runs of adjacent rows, by what messages call them.

    Returns:
        The finding on the first part that differs grossly, or None.
    """
    if reference is None:
        return None
    # A run of a table sorted by magnitude is a far narrower selection than any catalogue.
    reference = replace(reference, drift=2 * reference.drift)
    for name, part in parts.items():
        comparison = _Comparison(reference, *reference.photometry(part))
        if (shifts := comparison.in_part()).any():
            return replace(comparison.finding("differs", shifts), part=name)
    return None


class _Comparison:
    """`fainter` is how far each band's median has moved, and `deeper` how far its errors have."""

    def __init__(self, reference: ZeroPoints, magnitudes: np.ndarray, errors: np.ndarray) -> None:
        rows = np.isfinite(magnitudes).any(axis=1)
        self.reference, self.magnitudes, self.errors = reference, magnitudes[rows], errors[rows]
        self.counts = np.isfinite(magnitudes).sum(axis=0)
        self.quartiles = quartiles(self.magnitudes)
        self.fainter = self.quartiles[1] - reference.quartiles[1]
        bands = zip(reference.error_curves, magnitudes.T, errors.T, strict=True)
        self.deeper = np.array([depth_shift(*band) for band in bands])
        # Of a band that seldom detects, the reference knows only the brightest sources and some
        # flukes. Those speak only for a catalogue in which it detects as seldom.
        ratios = self.counts / max(len(self.magnitudes), 1) / reference.shares
        alike = (ratios > 2 / 3) & (ratios < 3 / 2)
        self.sure = alike | (reference.completeness > reference.least_completeness)
        self.sure &= self.counts > 0
        flukes = ~alike & (reference.completeness < reference.least_completeness / 2)
        self.deeper[flukes | (self.counts < 3)] = np.nan
        self.none = np.zeros(len(reference.bands))
        coloured = np.flatnonzero(np.isfinite(self.magnitudes).sum(axis=1) >= 2)
        n_rows = min(len(coloured), _MOST_COLOUR_ROWS)
        self.rows = coloured[np.arange(n_rows) * len(coloured) // max(n_rows, 1)]

    def finding(self, verdict: Verdict, shifts: np.ndarray) -> Finding:
        named = zip(self.reference.bands, shifts.round(2).tolist(), strict=True)
        return Finding(len(self.magnitudes), verdict, {b: shift for b, shift in named if shift})

    def in_part(self) -> np.ndarray:
        """Gross shifts that no sorting of the table could give to some of its rows."""
        if len(self.rows) < self.reference.least_rows:
            return self.none
        if (np.abs(self.deeper) > self.reference.gross_shift).any():
            verdict, shifts = self._with_the_errors()
            if verdict == "differs":
                return shifts
        unit, seen = self._other_unit(), self.counts >= self.reference.least_rows
        off = seen & (np.abs(unit) > _UNIT_STEP - 1)
        if not off.any():
            return self.none
        # The ends of a sorted table are far brighter or fainter too, but in every band.
        if (rest := seen & ~off).any():
            sure = np.abs(self.fainter[off, None] - self.fainter[rest]).min() > _UNIT_STEP / 2
        else:
            sure = np.isfinite(self.deeper[off]).any() and not np.ptp(unit[off])
        return unit * off * sure

    def conclude(self) -> tuple[Verdict, np.ndarray]:
        unit, few = self._other_unit(), len(self.rows) < self.reference.least_rows
        if unit[self.counts > 0].any() and (few or unit[self.counts > 0].all()):
            return "differs", unit
        if few:
            return "too few rows", self.none
        if (shifts := self._all_together()).any():
            return "differs", shifts
        verdicts = [self._with_the_errors(), self._by_colours_alone()]
        verdict, shifts = max(verdicts, key=lambda v: (v[0] == "differs", self._gain(v[1]).mean()))
        if (np.abs(shifts[unit != 0]) < self.reference.gross_jump).any():
            return "differs", unit
        return verdict, np.where(self.counts > 0, shifts, 0)

    def _other_unit(self) -> np.ndarray:
        """Bands that are a thousand times too bright or too faint, or more."""
        limit, unknown = self.reference.unit_shift, np.isnan(self.deeper)
        by_errors = (np.abs(self.deeper) > limit) & (np.abs(self.fainter) > limit - 1)
        off = by_errors | (unknown & (np.abs(self.fainter) > limit + 1.5) & (self.counts >= 10))
        moved = np.where(unknown, self.fainter, self.deeper)
        if not off.any():
            return self.none
        if np.nanmin(np.abs(moved)) > limit - 2 and np.nanmax(moved) - np.nanmin(moved) < limit:
            off, moved = self.counts > 0, self.none + np.nanmedian(moved)
        unit = _UNIT_STEP * np.round(moved / _UNIT_STEP)
        return np.where(off, np.where(np.abs(moved - unit) < 0.5, unit, moved), 0)

    def _all_together(self) -> np.ndarray:
        """The reference's own population, with the same colours and S/N, at other magnitudes.

        The sources of a deeper survey are spread otherwise in magnitude, or have other colours.
        """
        limits, enough = self.reference, self.counts >= self.reference.least_rows
        if len(self.magnitudes) < limits.least_rows_for_all or not enough.any():
            return self.none
        known = enough & np.isfinite(self.deeper)
        shift = median(self.deeper[known] if known.any() else self.fainter[enough])
        if abs(shift) < limits.gross_step:
            return self.none

        def strays(ours: np.ndarray, theirs: np.ndarray, allowed: float) -> bool:
            chance = (theirs[2] - theirs[0])[enough] / np.sqrt(self.counts[enough])
            misses = np.abs(ours - theirs)[:, enough] / (allowed + 2 * chance)
            return bool(np.median(misses, axis=1).max() > 1 or misses.max() > 3)

        shares = self.counts / len(self.magnitudes)
        same = not (
            # Errors that are the same for all rows cannot tell a fainter selection.
            np.ptp(limits.error_quartiles[:, enough], axis=0).max() < limits.likeness
            or strays(self.quartiles - shift, limits.quartiles, limits.likeness)
            or strays(log_quartiles(self.errors), limits.error_quartiles, limits.likeness / 2)
            or np.abs(shares - limits.shares)[enough].mean() >= limits.likeness
            or np.ptp(self.deeper[known] if known.any() else 0) > 2 * limits.tolerance
        )
        return np.where(self.counts > 0, shift * same, 0)

    def _with_the_errors(self) -> tuple[Verdict, np.ndarray]:
        """Bands whose errors have moved, if their colours have moved as far."""
        limits = self.reference
        moved = (np.abs(self.deeper) > limits.least_shift) & (self.counts >= limits.least_rows)
        # A selection moves the errors of many bands a little, so the large moves are tried first.
        for least in np.nanmax(np.abs(self.deeper) * moved, initial=0) * np.array([0.3, 0.7]):
            chosen = moved & (np.abs(self.deeper) > least)
            shifts = self._agreed(chosen)
            if self._explains(shifts, limits.least_gain):
                # Both drift where the reference has few sources as bright or as faint.
                drift = limits.drift * abs(median((self.fainter - shifts)[self.counts > 0]))
                size = median(np.abs(shifts[shifts != 0])) - drift
                if size > limits.tolerance:
                    return "differs" if size > limits.gross_shift else "suspect", shifts
        return "agrees", self.none

    def _agreed(self, chosen: np.ndarray) -> np.ndarray:
        """The shifts of those of the `chosen` bands on which colours and errors agree."""
        limits = self.reference
        while chosen.any() and (~chosen & (self.counts > 0)).any():
            start = np.where(chosen, self.deeper, 0)
            shifts = self._likelihood.refine(np.eye(len(chosen))[chosen], start)
            slack = np.minimum(limits.tolerance, np.abs(start) / 2) + 0.1 * np.abs(start)
            if not (apart := np.abs(shifts - start) > slack).any():
                return _level((shifts + start) / 2, limits.least_shift)
            chosen = chosen & ~apart
        return self.none

    def _by_colours_alone(self) -> tuple[Verdict, np.ndarray]:
        """One step in colour that explains nearly all, or a jump that no source has."""
        limits, sure = self.reference, self.sure
        if sure.sum() < 2 or not self._steps:
            return "agrees", self.none
        first, every = self._steps[0], self._steps[-1]
        if len(self._steps) > 1:  # The bands that are off need not be neighbours.
            free = self._likelihood.refine(np.eye(len(first)), np.nan_to_num(self.fainter))
            ordered = np.sort(free[self.counts > 0])
            group = free > ordered[np.diff(ordered).argmax()]
            split = self._likelihood.refine(group[None] * 1.0, group * np.diff(ordered).max())
            first = max(first, split, key=lambda shifts: self._gain(shifts).mean())
            if self._gain(free).mean() > self._gain(every).mean() + limits.firm_gain:
                every = free
        shifts, every = self._anchored(first), self._anchored(every)
        jump = np.abs(np.diff(every[sure])).max()
        missed = self._gain(every).mean() - self._gain(shifts).mean()
        if jump > limits.gross_jump and self._stands(every):
            return "differs", every if missed > limits.least_gain else shifts
        if not np.ptp(shifts[sure]) or not self._stands(shifts):
            return "agrees", self.none
        # A band out of line with those on both sides of it is less like a spectrum than a step.
        around = shifts[sure & (self.counts >= self.counts[shifts != 0].max() / 2)]
        alone = np.count_nonzero(around) == 1 and not around[[0, -1]].any()
        gross = np.ptp(shifts[sure]) > (limits.gross_spike if alone else limits.gross_step)
        return "differs" if gross else "suspect", shifts

    def _stands(self, shifts: np.ndarray) -> bool:
        """Colours must be twice as sure, and more, of a shift that the errors do not share."""
        limits, known = self.reference, np.isfinite(self.deeper)
        theirs = known & (np.abs(shifts) > np.abs(shifts).max() / 2)
        unmoved = theirs.any() and np.median(np.abs(self.deeper[theirs])) < np.ptp(shifts) / 3
        return self._explains(shifts, limits.firm_gain * (3 if unmoved else 1))

    def _explains(self, shifts: np.ndarray, least_gain: float) -> bool:
        """Whether `shifts` gain surely, in most rows, and nearly as much as any others would."""
        if not shifts.any():
            return False
        limits, gains = self.reference, self._gain(shifts)
        most = self._gain(self._steps[-1]).mean() if self._steps else 0.0
        cells = np.where(np.isfinite(self.magnitudes[self.rows]), shifts, np.nan)
        shown = gains[np.nanmax(cells, axis=1) - np.nanmin(cells, axis=1) > np.ptp(shifts) / 3]
        return bool(
            len(shown) >= limits.least_rows
            and gains.mean() > limits.least_share * most - limits.least_gain
            and shown.mean() > least_gain
            and shown.mean() > limits.least_sigmas * shown.std() / np.sqrt(len(shown))
            and (shown > 0).mean() > 0.6
        )

    def _anchored(self, shifts: np.ndarray) -> np.ndarray:
        """Settle which bands are right: the many, whose errors and magnitudes have stayed."""
        seen = self.counts >= np.median(self.counts[self.counts > 0]) / 4
        known = seen & np.isfinite(self.deeper)

        def strain(tried: np.ndarray) -> float:
            errors = (np.abs(self.deeper - tried)[known] > 0.3).sum() / max(known.sum(), 3)
            brightness = abs(np.median((self.fainter - tried)[seen]))
            return errors + brightness / 6 + (np.abs(tried[seen]) > 0.1).mean()

        best = min((shifts - level for level in np.unique(shifts)), key=strain)
        return np.where(np.abs(best) > self.reference.least_shift, best, 0)

    def _gain(self, shifts: np.ndarray) -> np.ndarray:
        if not shifts.any():
            return np.zeros(len(self.rows))
        return self._likelihood.at(shifts)[0] - self._likelihood.at(self.none)[0]

    @cached_property
    def _steps(self) -> list[np.ndarray]:
        return list(self._likelihood.steps(self.reference.least_shift, self.reference.least_gain))

    @cached_property
    def _likelihood(self) -> Likelihood:
        mixture = self.reference.means, self.reference.covariances
        return Likelihood(*mixture, self.magnitudes[self.rows], self.errors[self.rows])


def _level(shifts: np.ndarray, tolerance: float) -> np.ndarray:
    """Give bands one shift if theirs are alike, as those of one instrument will be."""
    moved = shifts != 0
    common = median(shifts[moved])
    return np.where(moved & (np.abs(shifts - common) < tolerance), common, shifts)
