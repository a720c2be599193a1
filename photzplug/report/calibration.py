"""Whether P(z) can be taken at its word."""

from __future__ import annotations

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from photzplug.metrics.figures import cumulative_shares
from photzplug.report import drawing
from photzplug.report.drawing import GUIDE, Legend, Style, sheet, start_at_zero, title
from photzplug.report.report_data import LEAST_ROWS, ReportData, thin
from photzplug.report.section import MissingData, Section
from photzplug.report.statistics import binomial_interval

LEVELS = np.linspace(0, 1, 51)
MOST_MEMBERS = 12
_QQ_LABELS = "Credible level $c$", r"Share within, $\hat{F}(c)$"
_QQ_READING = (
    "The share of true redshifts inside the highest-density region of each credible level. "
    "A curve below the diagonal is overconfident, and one above it too cautious."
)
_BEFORE: Style = {"linestyle": "-.", "linewidth": 0.9}
_AFTER: Style = {"linestyle": "-", "linewidth": 1.3}


def qq_members(study: ReportData) -> Section:
    """The Q-Q curve of each member in `study`, before and after its calibration."""
    raw = {one.name: one for one in study.validation.methods if one.role == "uncalibrated"}
    members = [s for s in study.members if s.method.name in raw]
    members = [series for series in members if series.method.present.sum() >= LEAST_ROWS]
    if not (members := members[:MOST_MEMBERS]):
        raise MissingData(
            "It needs members that were calibrated, as in a run or a merge with a field."
        )
    stages = {"before calibration": _BEFORE, "after": _AFTER}
    legend = [(stage, {**style, "color": drawing.GREY}) for stage, style in stages.items()]
    n_columns = 3 if len(members) in (5, 6, 9) else 4
    figure, panels = sheet(len(members), n_columns, *_QQ_LABELS, legend, square=True)
    section = Section(_QQ_READING, figure)
    for axes, series in zip(panels, members, strict=True):
        rows = thin(series.among(study.all_rows))
        methods = raw[series.method.name], series.method
        for (stage, style), method in zip(stages.items(), methods, strict=True):
            shares = cumulative_shares(method.rows["level"][rows], LEVELS)
            axes.plot(LEVELS, shares, color=series.style["color"], **style)
            section.add(method=series.name, stage=stage, n=len(rows), level=LEVELS, share=shares)
        _qq_frame(axes, series.name, len(rows))
    return section


def qq_populations(study: ReportData) -> Section:
    """The Q-Q curves of credible levels in each population of `study` (Wittman et al. 2016)."""
    groups = study.populations
    figure, panels = sheet(len(groups), _columns(study), *_QQ_LABELS, study.legend(), square=True)
    section = Section(_QQ_READING, figure)
    for axes, (name, group) in zip(panels, groups.items(), strict=True):
        for series, rows in study.featured_in(group):
            shares = cumulative_shares(series.method.rows["level"][rows], LEVELS)
            axes.plot(LEVELS, shares, **series.style)
            section.add(
                population=name, method=series.name, n=len(rows), level=LEVELS, share=shares
            )
        _qq_frame(axes, name, len(group))
    return section


def pit(study: ReportData) -> Section:
    """Histograms of the probability integral transform, in each population of `study`."""
    groups = study.populations
    figure, panels = sheet(len(groups), _columns(study), "PIT", "Density", study.legend())
    section = Section(
        "The probability integral transform: the probability that P(z) puts below the true "
        "redshift. It should be flat, within the grey band of two standard deviations. Peaks at "
        "the ends mean outliers or overconfidence, a hump too much caution, and a slope a bias.",
        figure,
    )
    for axes, (name, group) in zip(panels, groups.items(), strict=True):
        n_bins = int(np.clip(np.sqrt(len(group)) / 2, 5, 40))
        edges, noise = np.linspace(0, 1, n_bins + 1), 2 * np.sqrt((n_bins - 1) / len(group))
        axes.axhspan(1 - noise, 1 + noise, color="0.9", linewidth=0, zorder=0)
        bins = {"low": edges[:-1], "high": edges[1:]}
        for series, rows in study.featured_in(group):
            values = np.clip(series.method.rows["pit"][rows], 0, 1)
            density = np.histogram(values, edges, density=True)[0]
            axes.stairs(density, edges, baseline=None, **series.style)
            section.add(population=name, method=series.name, n=len(rows), **bins, density=density)
        title(axes, name, len(group))
        axes.set(xlim=(0, 1), ylim=(0, max(2, axes.get_ylim()[1])))
    return section


def distributions(study: ReportData) -> Section:
    """The stacked P(z) beside the true redshifts, in each population of `study`."""
    groups, grid = study.populations, study.validation.grid
    legend: Legend = [("true", {"color": "0.82", "linewidth": 6}), *study.legend()]
    figure, panels = sheet(len(groups), _columns(study), "$z$", "$n(z)$, unit area", legend)
    section = Section(
        "The sum of the sources' P(z) beside their true redshifts, in the same bins, which are "
        "even in ln(1 + z). Bars are 68% binomial intervals.",
        figure,
    )
    for axes, (name, group) in zip(panels, groups.items(), strict=True):
        z = study.z[study.masks[name]]
        z_max = study.z_limit(np.flatnonzero(study.masks[name]))
        x = np.linspace(0, np.log1p(z_max), int(np.clip(len(z) ** 0.5, 8, 50)))
        edges, middles = np.expm1(x), (x[1:] + x[:-1]) / 2
        shares, widths = np.histogram(z, edges)[0] / len(z), np.diff(edges)
        low, high = binomial_interval(shares, np.array(len(z))) / widths
        axes.stairs(shares / widths, x, fill=True, color="0.82")
        axes.vlines(middles, low, high, "0.45", linewidth=0.6)
        add = partial(section.add, population=name, z=np.expm1(middles))
        add(curve="true", density=shares / widths, low=low, high=high)
        for series, _ in study.featured_in(group):
            below = np.r_[0, np.cumsum(series.method.stacks[name] * grid.weights)]
            density = np.diff(np.interp(edges, grid.cell_edges, below)) / below[-1] / widths
            axes.plot(middles, density, **series.style)
            add(curve=series.name, density=density, low=np.nan, high=np.nan)
        title(axes, name, len(z))
        drawing.redshift_ticks(axes.xaxis, z_max)
        axes.set_xlim(0, x[-1])
        start_at_zero(axes, 0.1)
    return section


def _columns(study: ReportData) -> int:
    return 4 if len(study.populations) == 4 else 3


def _qq_frame(axes: Axes, name: str, n_rows: int) -> None:
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    title(axes, name, n_rows)
