"""Choosing a grid that holds the P(z): one that reaches as far, and is as fine, as they need."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from photzplug.config.sections import USUAL_Z_MAX, GridSettings
from photzplug.contracts import PzReader
from photzplug.data.forms import Densities, Histograms
from photzplug.data.grid import Grid
from photzplug.data.pdfs import PDFs
from photzplug.data.raw import RawPz, probability_above
from photzplug.errors import InputError
from photzplug.inputs.external import External
from photzplug.inputs.join import without_ids
from photzplug.inputs.joined_catalog import Partition, open_first, open_if_rows
from photzplug.inputs.partitions import rows_by_partition
from photzplug.plugin_host import calls

PROBED_ROWS = 400
_ENDS = (8, 9, 10, 11, 12, 14, 16, 18, 20, 25, 30)
_SCANNED_ROWS = 50_000
_LEAST_RESOLVED = 0.8  # the width, in steps, below which scatter and calibration suffer
_STEPS_PER_WIDTH = 1.25
_MOST_FINE_NODES = 9_000
_LEAST_SPECTRA = 30
_LEAST_MINORITY = 15
_USUAL_OWN_STEP = 0.008  # a member on steps this long holds nothing finer than the usual grid does
_WORKING_STEPS_PER_WIDTH = 2.0
_FEW_SHARP = 0.005  # as a share of the sources

# For a grid: each member's P(z) for some sources, with those sources' redshifts or NaN.
Probe = Callable[[Grid], Iterable[tuple[str, RawPz, np.ndarray]]]
Part = tuple[int, Callable[[], PzReader | None]]  # a partition's length, and what opens it


def reach_of_spectra(z: np.ndarray) -> float:
    """Room for the P(z) of the most distant of them."""
    return float(np.ceil(2 * (1.12 * (1 + z.max(initial=0)) - 1)) / 2)


def reach_of_densities(densities: Densities) -> float:
    """The end of their own grid or, with none, of the last that passes the usual end."""
    if isinstance(densities, PDFs):
        return densities.z_range[1]
    if isinstance(densities, Histograms):
        return float(np.max(densities.edges))
    if z_range := getattr(densities, "z_range", None):
        return z_range[1]
    return reach_of_probability(densities)


def reach_of_probability(densities: Densities) -> float:
    """Where the last of the P(z) that pass the usual end of the grid ends; 0 if none passes it."""
    distant = probability_above(densities, USUAL_Z_MAX) > 0.02
    if distant.any():
        # One that spills far below zero, or past any galaxy, says only that its fit failed.
        distant &= probability_above(densities, 0.0) - probability_above(densities, _ENDS[-1]) > 0.9
    if not distant.any():
        return 0.0
    held = (z for z in _ENDS if (probability_above(densities, z)[distant] < 1e-3).all())
    own_end = (getattr(densities, "z_range", None) or (0, np.inf))[1]
    return float(min(next(held, _ENDS[-1]), own_end))


def has_own_grid(reader: PzReader) -> bool:
    return bool(len(reader)) and isinstance(_read(reader, 0, 1), PDFs | Histograms)


def reach_of_reader(reader: PzReader) -> float:
    """A form with no grid is read whole, which is quick: it has only a few numbers a row."""
    size = 1 if has_own_grid(reader) else _SCANNED_ROWS
    starts = [0] if size == 1 else range(0, len(reader), size)
    return max((reach_of_densities(_read(reader, at, at + size)) for at in starts), default=0.0)


def reach_of_members(partitions: Sequence[Partition]) -> float:
    """A faulty file is reported with its partition, unless that has no sources to need it."""
    reach = 0.0
    for files in (files for partition in partitions for files in partition.external.values()):
        with suppress(InputError):
            reach = max(reach, reach_of_reader(reader) if (reader := _open(files)) else 0)
    return reach


def members_and_grid(
    partitions: Sequence[Partition], settings: GridSettings
) -> tuple[dict[str, PzReader], Grid, Probe]:
    """With no catalogue: each member's first reader, and a grid and a probe for all the P(z)."""
    firsts, members, reach = dict[str, PzReader](), [], 0.0
    for name, first_files in partitions[0].external.items():
        members.append(parts := list[Part]())
        for files in (partition.external[name] for partition in partitions):
            if reader := _open(files):
                again = partial(_open, files) if parts else partial(copy, reader)
                parts.append((len(reader), again))
                firsts.setdefault(name, reader)
                reach = max(reach, reach_of_reader(reader))
        if name not in firsts:
            firsts[name] = open_first(first_files)[1]  # which says what is wrong with it
    return firsts, settings.build(reach), probe_members(members)


def probe_members(members: Sequence[Sequence[Part]]) -> Probe:
    """No partition of a member is opened unless it is probed."""

    @cache
    def read() -> list[tuple[str, Densities, int]]:
        return [
            (str(place), calls.read_rows(reader, rows), len(rows))
            for place, parts in enumerate(members)
            for (_, open_part), rows in zip(parts, spread([n for n, _ in parts]), strict=True)
            if len(rows) and (reader := open_part())
        ]

    return lambda grid: (
        (name, RawPz(densities, grid, n_rows), np.full(n_rows, np.nan))
        for name, densities, n_rows in read()
    )


def spread(sizes: Sequence[int]) -> list[np.ndarray]:
    """The rows to probe in partitions of these `sizes`: the same as if they were one table."""
    rows = np.unique(np.linspace(0, sum(sizes) - 1, PROBED_ROWS).astype(np.int64))
    return rows_by_partition(rows, sizes)


def _open(candidates: Sequence[External]) -> PzReader | None:
    return without_ids(opened[1]) if (opened := open_if_rows(candidates)) else None


def resolved(grid: Grid, probe: Probe) -> Grid:
    """The grid or, if its sharpest member falls between its nodes, one with finer steps.

    Those are even in ln(1 + z), and go only a little past the probed sources.
    """
    step = float(grid.z[1] - grid.z[0])
    width, typical_z, last_z = _sharpest(_widths(grid, probe, _USUAL_OWN_STEP))
    if width * (1 + typical_z) >= _LEAST_RESOLVED * step:
        return grid
    width, typical_z, _ = _sharpest(_widths(_refined(grid, 0.0, last_z), probe, _USUAL_OWN_STEP))
    if width * (1 + typical_z) >= _LEAST_RESOLVED * step:
        return grid
    # Round figures, so that the grid does not hang on which sources were probed.
    return _refined(grid, 2 ** np.floor(np.log2(width / _STEPS_PER_WIDTH + 1e-9)), last_z)


def working_step(grid: Grid, probe: Probe) -> float:
    """The longest step in ln(1 + z) that resolves the members, up to the grid's first."""
    first = float(np.diff(np.log1p(grid.z[:2]))[0]) * 1.01  # so that rounding breaks no tie
    members = _widths(grid, probe, np.inf)
    wanted = min(_sharpest(members)[0] / _WORKING_STEPS_PER_WIDTH, first)
    for member in (member for member in members if not member.likelihood):
        # A few sharp sources count too, where such a step would leave out some of their nodes.
        own_steps = np.interp(member.z, grid.z[1:], np.diff(np.log1p(grid.z)))
        wanted = min(wanted, np.quantile(np.maximum(member.claimed, 2 * own_steps), _FEW_SHARP))
    # Round figures, so that the step does not hang on which sources were probed.
    return first * float(2 ** (np.floor(2 * np.log2(wanted / first + 1e-9)) / 2))


def _refined(grid: Grid, ln_step: float, last_z: float) -> Grid:
    start, step = np.log1p(grid.z[0]), grid.z[1] - grid.z[0]
    stop = np.log(min(np.ceil(1.25 * (1 + last_z)), 1 + grid.z[-2]))
    ln_step = max(ln_step, (stop - start) / _MOST_FINE_NODES, 5e-5)
    fine = np.expm1(np.arange(start, min(stop, np.log(step / ln_step)), ln_step))
    if len(fine) < 2:
        return grid
    return Grid(np.r_[grid.z[0], fine[1:], grid.z[grid.z > fine[-1] + step / 4]])


class _Widths(NamedTuple):
    """A member's probed sources, and their widths in ln(1 + z). Only spectra measure one."""

    z: np.ndarray
    claimed: np.ndarray
    measured: np.ndarray
    likelihood: bool


def _widths(grid: Grid, probe: Probe, longest_own_step: float) -> list[_Widths]:
    """Of the members whose own nodes, if they have any, lie under `longest_own_step` apart."""
    by_member: dict[str, list[np.ndarray]] = {}
    likelihoods = set()
    for name, estimate, z_spec in probe(grid):
        if (own_step := estimate.own_step()) is not None and own_step >= longest_own_step:
            continue
        if getattr(estimate.as_given, "likelihood", False):
            likelihoods.add(name)
        summary = estimate.broadened(None, None).summarise()
        z, claimed = summary["z1_median"], (summary["z_u68"] - summary["z_l68"]) / 2
        # A quarter of Gaussian errors are under 0.319 sigma, so both quartiles measure sigma.
        widths = np.maximum([claimed, np.abs(z - z_spec) / 0.319], own_step or 0) / (1 + z)
        by_member.setdefault(name, []).append(np.vstack([z, widths])[:, np.isfinite(z)])
    whole = {name: np.hstack(parts) for name, parts in by_member.items()}
    return [_Widths(t[0], t[1], t[2], name in likelihoods) for name, t in whole.items() if t.size]


def _sharpest(members: Sequence[_Widths]) -> tuple[float, float, float]:
    """The least width of any member, its sources' median redshift, and their highest.

    Spectra show the true width. Without them, the P(z) are taken at their word.
    """
    found = [(np.inf, 0.0, 0.0)]
    for z, claimed, measured, likelihood in members:
        checked = np.isfinite(measured).sum() >= _LEAST_SPECTRA
        width = np.nanquantile(measured if checked else claimed, 0.25)
        found.append((float(width), float(np.median(z)), float(z.max())))
        # The sharpest tenth count too, if they are a class apart and can be believed.
        best = np.argsort(claimed)[: len(z) // 10]
        if len(best) >= _LEAST_MINORITY and (checked or not likelihood):
            least = np.median(claimed[best])
            if checked:
                errors = measured[best][np.isfinite(measured[best])]
                least = max(least, np.quantile(errors, 0.25)) if len(errors) else np.inf
            if least < width / 2:
                found.append((float(least), float(np.median(z[best])), float(z.max())))
    return min(found)


def _read(reader: PzReader, start: int, stop: int) -> Densities:
    return calls.read_rows(reader, np.arange(start, min(stop, len(reader))))
