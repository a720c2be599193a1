"""The output for the whole catalogue, whether or not its sources have spectra."""

from __future__ import annotations

import numpy as np

from photzplug.data.sources import ALL
from photzplug.model.flags import Flag
from photzplug.report import drawing
from photzplug.report.drawing import Style, plain, sheet, start_at_zero, title
from photzplug.report.overview import Overview
from photzplug.report.report_data import LEAST_IN_PANEL, MOST_POPULATIONS, NO_TREND, OUTPUT_STYLE
from photzplug.report.section import MissingData, Section, flag_label
from photzplug.report.statistics import split

_SPREAD: Style = {"color": "0.85", "linewidth": 6}
_SPREAD_LEGEND = [("median", OUTPUT_STYLE), ("16% to 84%", _SPREAD)]


def distribution(overview: Overview) -> Section:
    """The sum of the P(z) in `overview`, for all sources and for each population."""
    grid, counts = overview.grid, {n: s @ overview.grid.weights for n, s in overview.stacks.items()}
    names = [name for name in counts if round(counts[name]) >= LEAST_IN_PANEL]
    if ALL not in names:
        raise MissingData(f"It needs {LEAST_IN_PANEL} or more sources with a P(z).")
    names.remove(ALL)
    names = [ALL, *(names[: MOST_POPULATIONS - 1] if len(names) > 1 else [])]
    figure, panels = sheet(len(names), 3, "$z$", "$n(z)$, unit area")
    section = Section(
        "The sum of the sources' P(z), weighted by 1 - p_star where there is one. It is "
        "broader than the true distribution, and follows the prior where the photometry says "
        "little. Each axis holds 99% of the probability.",
        figure,
    )
    for axes, name in zip(panels, names, strict=True):
        below = np.r_[0, np.cumsum(overview.stacks[name] * grid.weights)] / counts[name]
        z_max = np.interp(0.99, below, grid.cell_edges)
        edges = np.linspace(0, z_max, int(np.clip(counts[name] ** 0.5, 8, 60)))
        density = np.diff(np.interp(edges, grid.cell_edges, below)) / np.diff(edges)
        axes.stairs(density, edges, **OUTPUT_STYLE)
        section.add(population=name, low=edges[:-1], high=edges[1:], density=density)
        title(axes, name, round(counts[name]))
        axes.set_xlim(0, z_max)
        start_at_zero(axes, 0.1)
    return section


def widths(overview: Overview) -> Section:
    """The widths of the P(z) in `overview`, against magnitude and redshift."""
    caption = (
        "The width of the central 68% interval, divided by 1 + z. This is what the P(z) claim: "
        "only spectra can show whether they are right."
    )
    return _trends(overview, {"Width of P(z)": overview.widths}, caption)


def chi_squares(overview: Overview) -> Section:
    """The chi-square of the best SEDs in `overview`, against magnitude and redshift."""
    if not (found := overview.chi_squares):
        raise MissingData("It needs an estimator that fits SEDs and gives a column chi2.")
    caption = (
        "The chi-square of each source's best fit, per colour. Values far above 1 mean that the "
        "errors are too small, or that the model lacks such sources."
    )
    return _trends(overview, {f"{plain(n, 14)} χ²": chi2 for n, chi2 in found.items()}, caption)


def flags(overview: Overview) -> Section:
    """How many of the sources in `overview` have each flag that is raised."""
    raised = overview.columns["flags"]
    section = Section("How many sources have each flag. Flags that no source has are not listed.")
    masks = {flag_label(flag): raised & int(flag) > 0 for flag in Flag}
    for label, mask in {"none": raised == 0, **masks}.items():
        if mask.any():
            section.add(flag=label, n=mask.sum(), share=mask.mean())
    return section


def _trends(overview: Overview, quantities: dict[str, np.ndarray], caption: str) -> Section:
    against = {"z1_median": (drawing.Z_PHOT, overview.columns["z1_median"])}
    if overview.reference_band:
        label = f"{plain(overview.reference_band, 14)} (AB mag)"
        against = {"magnitude": (label, overview.magnitude), **against}
    cells = [
        (quantity, key, bins)
        for quantity, y in quantities.items()
        for key, (_, x) in against.items()
        if (bins := split(np.flatnonzero(y > 0), x))
    ]
    if not cells:
        raise MissingData(NO_TREND)
    x_labels, y_labels = [against[key][0] for _, key, _ in cells], [cell[0] for cell in cells]
    figure, panels = sheet(len(cells), 2, x_labels, y_labels, _SPREAD_LEGEND)
    section = Section(caption, figure)
    for axes, (quantity, key, bins) in zip(panels, cells, strict=True):
        x, y = np.array([np.median(against[key][1][rows]) for rows in bins]), quantities[quantity]
        low, median, high = np.transpose([np.quantile(y[rows], [0.16, 0.5, 0.84]) for rows in bins])
        axes.fill_between(x, low, high, color=_SPREAD["color"], linewidth=0)
        axes.plot(x, median, **OUTPUT_STYLE)
        drawing.span_at_least(axes, "magnitude" if key == "magnitude" else "redshift")
        drawing.log_ticks(axes)
        sizes = [len(rows) for rows in bins]
        title(axes, ALL, sum(sizes))
        section.add(quantity=quantity, against=key, x=x, n=sizes, low=low, median=median, high=high)
    return section
