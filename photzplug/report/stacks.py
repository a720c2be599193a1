"""The mean P(z) in bins of true redshift."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from matplotlib.colors import PowerNorm

from photzplug.data.pdfs import PDFs
from photzplug.report.comparison import GUIDES, frame, shade
from photzplug.report.drawing import Z_SPEC, corner_note, sheet, title
from photzplug.report.report_data import LEAST_ROWS, NO_TREND, ReportData, Series, thin
from photzplug.report.section import MissingData, Section
from photzplug.report.statistics import split

MOST_STACKED = 1500  # in the whole figure, since their P(z) are computed again
MOST_STACKS, MOST_BINS = 8, 32
N_CELLS, N_PIXELS = 48, 192  # up and across


class _Stack(NamedTuple):
    """One method's `pdfs` for sources at redshifts `z`, and their places in each of the `bins`."""

    series: Series
    pdfs: PDFs
    z: np.ndarray
    bins: list[np.ndarray]


def stacked(study: ReportData) -> Section:
    """The mean P(z) of the output and of each member, in the broad groups of `study`."""
    most = MOST_STACKED // len(study.trend_groups)
    groups = {name: _stacks(study, thin(rows, most)) for name, rows in study.trend_groups.items()}
    if not (cells := [(name, stack) for name, stacks in groups.items() for stack in stacks]):
        raise MissingData(NO_TREND)
    most_methods = max(map(len, groups.values()))
    n_columns = {1: 2, 2: 2, 3: 3, 5: 3, 6: 3}.get(most_methods, 4)
    figure, panels = sheet(len(cells), n_columns, Z_SPEC, "$z$", square=True)
    section = Section(
        f"The mean P(z) in bins of true redshift. Sparse bins are joined to hold {LEAST_ROWS} "
        "sources. The shade deepens with the probability in a cell, on one scale that ends at "
        f"0.25. {GUIDES}",
        figure,
    )
    for axes, (name, (series, pdfs, z, bins)) in zip(panels, cells, strict=True):
        z_max = study.z_limit(study.trend_groups[name])
        cell_edges = np.linspace(0, np.log1p(z_max), N_CELLS + 1)
        shares = np.array([_mean_shares(pdfs, rows, np.expm1(cell_edges)) for rows in bins])
        edges = np.array([*(z[rows[0]] for rows in bins), z[bins[-1][-1]]])
        pixels = np.expm1((np.arange(N_PIXELS) + 0.5) / N_PIXELS * np.log1p(z_max))
        image = np.pad(shares, [(1, 1), (0, 0)])[np.searchsorted(_trimmed(edges, z, bins), pixels)]
        shade(axes, image, series, z_max, PowerNorm(0.6, 0, 0.25))
        sizes = np.array([len(rows) for rows in bins])
        title(axes, f"{name}: {series.name}")
        corner_note(axes, f"n = {sizes.sum():,}")
        frame(axes, z_max)
        across, up = np.nonzero(shares > 1e-3)
        section.add(
            population=name,
            method=series.name,
            z_spec_low=edges[across],
            z_spec_high=edges[across + 1],
            n=sizes[across],
            z=np.expm1((cell_edges[up] + cell_edges[up + 1]) / 2),
            probability=shares[across, up],
        )
    return section


def _stacks(study: ReportData, rows: np.ndarray) -> list[_Stack]:
    """Those of the methods that have a P(z) for enough of the `rows`."""
    explanation, z = study.explain(rows), study.z[rows]
    by_name = {member.name: member.pdfs for member in explanation.panel.members}
    shown = [(study.output, explanation.consensus)]
    if study.has_rivals:
        shown += [(one, by_name[one.method.name]) for one in study.members]
    stacks = [
        _Stack(series, pdfs, z, split(np.flatnonzero(pdfs.present), np.log1p(z), MOST_BINS))
        for series, pdfs in shown
    ]
    return [stack for stack in stacks if stack.bins][:MOST_STACKS]


def _trimmed(edges: np.ndarray, z: np.ndarray, bins: list[np.ndarray]) -> np.ndarray:
    """Centre the end bins on their medians. Drawn out to a stray source, they look like a bias."""
    low, high = 2 * np.median(z[bins[0]]) - edges[1], 2 * np.median(z[bins[-1]]) - edges[-2]
    return np.array([max(low, edges[0]), *edges[1:-1], min(high, edges[-1])])


def _mean_shares(pdfs: PDFs, rows: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean probability of some `rows` between each pair of redshift `edges`."""
    below = np.cumsum(pdfs.values[rows].mean(axis=0) * pdfs.grid.weights)
    return np.diff(np.interp(edges, pdfs.grid.cell_edges, np.r_[0, below]))
