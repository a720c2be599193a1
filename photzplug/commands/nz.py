"""The redshift distribution of an output's sources, from one pass over its files."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from photzplug.catalog.redshifts import LOWEST
from photzplug.errors import InputError
from photzplug.model.flags import Flag
from photzplug.model.result import Result
from photzplug.nz import selection
from photzplug.nz.census import Census
from photzplug.nz.distribution import RedshiftDistribution
from photzplug.nz.inference import Inference
from photzplug.nz.rows import Rows

BY = "z1_median"
MOST_BINS = 30
STEPS = (0.002, 0.1)


def infer_nz(
    source: Result | str | os.PathLike[str],
    where: str | ArrayLike | None = None,
    bins: Sequence[float] | None = None,
    *,
    by: str = BY,
    step: float = 0.01,
    seed: int = 0,
) -> RedshiftDistribution:
    """Infer the redshift distribution of a selection, or of bins, with its uncertainty.

    A source with a spectrum counts at `z_spec`. Stars, and sources with no redshift on the grid,
    are left out.

    Args:
        source: An output folder, or a `Result`. Give the whole catalogue, and select with `where`.
        where: A condition on its columns, such as "flags & 3 == 0 and galaxy". For a `Result` it
            may also be a mask of the rows, but then the spectra do not check the P(z).
        bins: Increasing edges. A bin includes its lower edge and not its upper.
        by: The column, or expression, that is binned.
        step: The width of the cells, in ln(1 + z).
        seed: Of the random draws.

    Returns:
        The n(z) of each bin, or of the whole selection.
    """
    limits = _limits(bins)
    if by != BY and not limits:
        raise InputError(f"to bin by {by!r}, give the edges of the bins too, such as 0,0.5,1,2")
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    if not STEPS[0] <= step <= STEPS[1]:
        raise InputError(f"the step in ln(1 + z) must be from {STEPS[0]} to {STEPS[1]}, not {step}")
    rows = Rows.of(source, where)
    edges = np.expm1(step * np.arange(np.floor(np.log1p(rows.reach()) / step) + 2))
    labels = [f"{low:g} ≤ {by} < {high:g}" for low, high in limits]
    labels = labels or [where if isinstance(where, str) else "all" if where is None else "chosen"]

    catalogue, chosen = Census.empty(edges), [Census.empty(edges) for _ in labels]
    rng, left_out, likelihood = np.random.default_rng(seed), Counter[str](), False
    for chunk, wanted, blindly in rows.chunks():
        z_spec, keys = chunk.columns["z_spec"], rng.random(len(chunk))
        looks_stellar = chunk.columns["flags"] & Flag.STAR.value > 0
        stars = np.where(np.isnan(z_spec), looks_stellar, z_spec < LOWEST)
        # What is left of such a P(z) on the grid would count where the source is not.
        off_grid = ~stars & np.isnan(z_spec) & (chunk.columns["flags"] & Flag.OFF_GRID.value > 0)
        usable = ~stars & ~off_grid & (chunk.pdfs.present | (z_spec > 0))
        likelihood = chunk.pdfs.likelihood
        chunk = Result(chunk.pdfs.density(), chunk.columns)
        catalogue.add(chunk, usable, np.zeros(len(chunk), bool), keys)
        left_out["are stars"] += int((wanted & stars).sum())
        left_out["may lie beyond the output's grid"] += int((wanted & off_grid).sum())
        left_out["have no P(z)"] += int((wanted & ~stars & ~off_grid & ~usable).sum())
        masks = _binned(wanted & usable, by, limits, chunk.columns)
        blind = _binned(blindly & usable, by, limits, selection.without_spectra(chunk.columns))
        left_out["are in no bin"] += int((wanted & usable).sum() - np.sum(masks))
        for census, mask, blind_mask in zip(chosen, masks, blind, strict=True):
            census.add(chunk, mask, blind_mask, keys)

    for label, census in zip(labels, chosen, strict=True):
        if not len(census):
            raise InputError(f"no source with a redshift is left in {label!r}; widen the selection")
    inference, widths = Inference(catalogue, likelihood, seed), np.diff(edges)
    expected, draws = zip(*map(inference.counts, chosen), strict=True)
    return RedshiftDistribution(
        labels,
        edges,
        np.array(expected) / widths,
        np.array(draws) / widths,
        np.array([one.stack for one in chosen]) / widths,
        np.array([one.mean_z for one in chosen]),
        counts={
            "n_sources": np.array([len(one) for one in chosen]),
            "n_spectra": np.array([one.spectroscopic.n_rows for one in chosen]),
            "n_outside_training": np.array([one.photometric.n_outside for one in chosen]),
        },
        notes=[f"Left out: {n:,} selected rows that {why}." for why, n in left_out.items() if n],
        settings={
            "output": None if isinstance(source, Result) else Path(source).resolve().name,
            "where": where if isinstance(where, str) else None,
            "bins": labels if limits else None,
            "step": step,
            "seed": seed,
        },
    )


def _binned(
    rows: np.ndarray, by: str, limits: list[tuple[float, float]], columns: Mapping[str, np.ndarray]
) -> list[np.ndarray]:
    if not limits:
        return [rows]
    values = selection.numbers(by, columns)
    return [rows & (low <= values) & (values < high) for low, high in limits]


def _limits(bins: Sequence[float] | None) -> list[tuple[float, float]]:
    if bins is None:
        return []
    edges = np.asarray(bins)
    listed = edges.dtype.kind in "iuf" and edges.ndim == 1 and 2 <= len(edges) <= MOST_BINS + 1
    if not (listed and (edges[1:] > edges[:-1]).all()):
        raise InputError(f"bins must be 2 to {MOST_BINS + 1} increasing edges, such as 0,0.5,1,2")
    return list(pairwise(edges.tolist()))
