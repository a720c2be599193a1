"""False alarms of the zero-point check, and the smallest shifts that it catches, on real fields.

Usage: python benchmarks/zero_points.py [--format-1] [FIELD ...]

The thresholds were chosen on the fields in CHOSEN_ON (boss and hdfn only for the rule on bands that
seldom detect), and the others confirm them. A reference never sees the rows that it judges.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from accuracy_fields import Field

from photzplug import Sources
from photzplug.model.migrations import zero_points_of_format_1
from photzplug.model.novelty import Novelty
from photzplug.zero_points import ZeroPoints, judge, require_plausible, require_possible

CHOSEN_ON = ["stripe82", "quasars", "jwst", "zfourge", "sdss_stars", "boss", "hdfn"]
CONFIRMED_ON = ["atlas", "stripe82x", "cosmos2020"]
SDSS = ["stripe82", "quasars", "sdss_stars", "boss", "stripe82x"]
SHIFTS = [0.2, 0.3, 0.5, 0.8, 1.1, 1.4, 2.5, 7.5]
ROWS = 1000


@cache
def load(name: str) -> Sources:
    sources = Field.load(name).sources
    return sources[np.random.default_rng(0).permutation(len(sources))[:20_000]]


def shifted(sources: Sources, shifts: np.ndarray) -> Sources:
    factor = 10 ** (-0.4 * shifts)
    return replace(sources, flux=sources.flux * factor, error=sources.error * factor)


def learn(sources: Sources, format_1: bool) -> ZeroPoints | None:
    rng = np.random.default_rng(0)
    if not format_1:
        return ZeroPoints.fit(sources, rng)
    coverage = Novelty.fit(sources[np.isfinite(sources.z_spec)], rng)
    return zero_points_of_format_1(coverage, sources.bands)


def selections(sources: Sources) -> Iterator[tuple[str, Sources]]:
    """Parts of a catalogue, all on its own zero points."""
    magnitudes, z = sources.magnitudes, sources.z_spec
    colour = magnitudes[:, 1] - magnitudes[:, len(sources.bands) * 2 // 3]
    masks = {
        "all": np.ones(len(sources), bool),
        "red": colour > np.nanquantile(colour, 0.8),
        "blue": colour < np.nanquantile(colour, 0.2),
        "high z": z > np.nanquantile(z, 0.9),
        "low z": z < np.nanquantile(z, 0.2),
        "no spectra": np.isnan(z),
        **sources.populations,
    }
    if "spec_class" in sources.columns:
        classes = np.asarray(sources.columns["spec_class"])
        masks |= {str(name): classes == name for name in np.unique(classes)}
    yield from ((name, sources[mask][:ROWS]) for name, mask in masks.items() if mask.any())
    rng = np.random.default_rng(1)
    for size in (10, 10, 20, 20, 30, 30, 100, 160, 300, 1000):
        yield f"{size} rows", sources[rng.permutation(len(sources))[:size]]


def trials(name: str) -> Iterator[tuple[str, Sources, Sources]]:
    """A label, the reference's rows, and others."""
    sources = load(name)
    bright = sources.magnitude() < np.nanmedian(sources.magnitude())
    yield "random half", sources[::2], sources[1::2]
    yield "bright half", sources[bright], sources[~bright]
    yield "faint half", sources[~bright], sources[bright]
    for other in SDSS if name in SDSS else []:
        if other != name:
            yield f"ugriz, on {other}", ugriz(sources), ugriz(load(other))


def ugriz(sources: Sources) -> Sources:
    places = sources.band_indices("ugriz")
    cut = {key: getattr(sources, key)[:, places] for key in ("flux", "error", "state")}
    return replace(sources, bands=tuple("ugriz"), **cut)


def false_alarms(name: str, format_1: bool) -> None:
    verdicts, flagged = [], []
    for label, ours, theirs in trials(name):
        if (reference := learn(ours, format_1)) is None:
            continue
        for selection, rows in selections(theirs):
            require_possible(rows, selection)
            require_plausible(rows, rows, selection)
            finding = judge(reference, rows)
            verdicts.append(finding.verdict)
            if finding.shifts:
                print(f"  {label}, {selection}: {finding.verdict}: {finding.describe()[:100]}")
            if selection == "all" and "half" in label:
                flagged.append(f"{label} {reference.flag(theirs, finding.shifts).mean():.1%}")
        # The same sky, observed three times as deep or as shallow.
        for factor in (1 / 3, 3) if "half" in label else ():
            finding = judge(reference, replace(theirs, error=theirs.error * factor)[:ROWS])
            verdicts.append(finding.verdict)
            if finding.shifts:
                print(f"  {label}, errors x {factor:.2f}: {finding.verdict}: {finding.describe()}")
    print(
        f"  {len(verdicts)} clean trials: {verdicts.count('differs')} stopped, "
        f"{verdicts.count('suspect')} suspect. Rows flagged: {', '.join(flagged)}"
    )


def smallest_caught(name: str, format_1: bool) -> None:
    """The shift from which on both signs stop the run, with the worst error of its estimate."""
    sources = load(name)
    reference, rows = learn(sources[::2], format_1), sources[1::2][:ROWS]
    if reference is None:
        return
    places = np.arange(n_bands := len(sources.bands))
    groups = {
        "first": places == 0,
        "middle": places == n_bands // 2,
        "last": places == n_bands - 1,
        "red half": places > n_bands // 2,
        "every other": places % 2 == 1,
        "all": places >= 0,
    }
    bright = sources.magnitude() < np.nanmedian(sources.magnitude())
    other_depths = replace(rows, error=rows.error * 2.0 ** (places % 3 - 1))
    for label, judged_by, observed in (
        ("same survey", reference, rows),
        ("199 rows", reference, rows[:199]),
        ("other depths", reference, other_depths),
        ("faint half", learn(sources[bright], format_1), sources[~bright][:ROWS]),
    ):
        found = []
        for group, mask in groups.items():
            smallest, miss = "none", 0.0
            for size in reversed(SHIFTS):
                truths = [sign * size * mask for sign in (1, -1)]
                findings = [judge(judged_by, shifted(observed, truth)) for truth in truths]
                if not all(finding.stops for finding in findings):
                    break
                for finding, truth in zip(findings, truths, strict=True):
                    estimate = [finding.shifts.get(band, 0.0) for band in sources.bands]
                    miss = max(miss, np.abs(estimate - truth)[observed.detected.any(axis=0)].max())
                smallest = f"{size} (±{miss:.1f})"
            found.append(f"{group} {smallest}")
        print(f"  Caught, {label}: {', '.join(found)}")
    small = shifted(rows, 0.3 * groups["middle"])
    share = reference.flag(small, judge(reference, small).shifts).mean()
    many = sources[np.arange(12_000) % len(sources)]
    times = []
    for work in (lambda: judge(reference, rows[:100]), lambda: judge(reference, rows[:])):
        times.append(min(seconds(work) for _ in range(3)))
    per_row = min(seconds(lambda: reference.flag(many, {})) for _ in range(3)) / len(many)
    print(
        f"  0.3 mag in the middle band flags {share:.0%}. {1e3 * times[0]:.1f} ms for 100 rows, "
        f"{1e3 * times[1]:.1f} ms for {len(rows)}; flags take {1e6 * per_row:.2f} us a row"
    )


def seconds(work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fields", nargs="*", default=CHOSEN_ON + CONFIRMED_ON)
    parser.add_argument("--format-1", action="store_true", help="as models of format 1 are checked")
    arguments = parser.parse_args()
    for field in arguments.fields:
        print(field)
        false_alarms(field, arguments.format_1)
        smallest_caught(field, arguments.format_1)
