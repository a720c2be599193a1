"""The reference of a training catalogue, whose partitions must agree with one another."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from photzplug.catalog import Catalog
from photzplug.data.sources import Sources
from photzplug.errors import InputError
from photzplug.zero_points.finding import Finding
from photzplug.zero_points.judging import judge, judge_parts
from photzplug.zero_points.plausible import require_possible
from photzplug.zero_points.reference import ZeroPoints
from photzplug.zero_points.sampling import parts_of, sample_of

_LEAST_ANCHOR_ROWS = 100
_LEAST_OWN_SHIFT = 1.0  # magnitudes. A few hundred adjacent rows are a poor reference.
_MOST_ROWS = 200_000  # of all partitions together


def scale_sample(catalog: Catalog, n_partitions: int) -> Sources:
    """The rows that stand for one partition's scale, once that is seen to be possible.

    Args:
        catalog: The partition.
        n_partitions: How many there are.
    """
    sample = sample_of(catalog)
    require_possible(sample, catalog.name)
    n_rows = min(len(sample), max(_MOST_ROWS // n_partitions, _LEAST_ANCHOR_ROWS))
    return sample[np.arange(n_rows) * len(sample) // max(n_rows, 1)]


def require_one_scale(catalog: Catalog, accept: bool, notes: list[str]) -> None:
    """Compare the runs of rows in a table with those at each of its ends.

    Args:
        catalog: The whole of a fit's catalogue.
        accept: Whether to go on if they differ.
        notes: Gains a sentence if they do.
    """
    parts = parts_of(sample_of(catalog), catalog.n_rows)
    runs, n_runs = list(parts.values()), max(len(parts) // 4, 1)
    for end, chosen in (("first", runs[:n_runs]), ("last", runs[-n_runs:])) if runs else ():
        reference = ZeroPoints.fit(Sources.concatenate(chosen), np.random.default_rng(0))
        if reference is None or (finding := judge_parts(reference, parts)) is None:
            continue
        # The two ends of a table that is sorted by brightness differ in every band.
        shifts = np.abs(list(finding.shifts.values()))
        if len(shifts) < len(reference.bands) and shifts.max() > _LEAST_OWN_SHIFT:
            settle(finding, catalog.name, f"its {end} rows", accept, notes)
            return


def learn_zero_points(
    samples: Mapping[str, Sources], whole: Sources, accept: bool, notes: list[str]
) -> ZeroPoints | None:
    """Learn from the partitions that agree with one another.

    Args:
        samples: The `scale_sample` of each partition, by the name that messages give it.
        whole: Random rows of the whole catalogue. If all partitions agree, only these are learned
            from, so that the reference does not depend on where the catalogue is divided.
        accept: Whether to go on if some partitions differ from the rest.
        notes: Gains a sentence for each partition that was accepted, or is suspect.

    Returns:
        The reference, or None if there are too few rows for one.
    """
    names = sorted(samples, key=lambda name: -len(samples[name]))

    def learn(chosen: list[str]) -> ZeroPoints | None:
        sample = Sources.concatenate([samples[name] for name in samples if name in chosen])
        return ZeroPoints.fit(sample, np.random.default_rng(0))

    def unlike(ranked: list[str]) -> list[str]:
        """Those unlike the first. A reference from all would learn a wrong partition as right."""
        sizes = np.cumsum([len(samples[name]) for name in ranked])
        n_anchors = int(np.searchsorted(sizes, min(_LEAST_ANCHOR_ROWS, sizes[-1] / 2))) + 1
        others = [name for name in names if name not in ranked[:n_anchors]]
        reference = learn(ranked[:n_anchors]) if others else None
        return [name for name in others if judge(reference, samples[name]).shifts]

    odd = unlike(names)
    if sum(len(samples[name]) for name in odd) > sum(map(len, samples.values())) / 2:
        odd = unlike(odd)
    rest = [name for name in names if name not in odd]
    reference = learn(rest) if odd else None
    theirs = rest[0] if len(rest) == 1 else f"{rest[0]} and {len(rest) - 1:,} more"
    findings = {name: judge(reference, samples[name]) for name in odd}
    for name, finding in findings.items():
        settle(finding, name, theirs, accept, notes)
    if not any(finding.shifts for finding in findings.values()):
        return ZeroPoints.fit(whole, np.random.default_rng(0))
    if cleared := [name for name in odd if not findings[name].shifts]:
        return learn(rest + cleared)
    return reference


def settle(finding: Finding, where: str, theirs: str, accept: bool, notes: list[str]) -> None:
    """Stop a fit for a gross shift that is not accepted, and note any other.

    Args:
        finding: What `judge` gave.
        where: The catalogue that was judged.
        theirs: The one that it was compared with.
        accept: Whether to go on even so.
        notes: Gains a sentence if there is a shift.
    """
    found = f"{where}: compared with {theirs}, {finding.describe()}"
    if finding.stops and not accept:
        raise InputError(
            f"{found}. Correct the zero point, in the file or in the band's `unit`, `zero_point` "
            "or `system`. If the magnitudes are right, set accept_zero_points = true"
        )
    if finding.shifts:
        notes.append(f"{found}. {'Accepted.' if finding.stops else 'Check the zero points.'}")
