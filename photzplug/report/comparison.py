"""Photometric redshift against true redshift, as points and as stacked P(z)."""

from __future__ import annotations

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize, PowerNorm, to_rgb

from photzplug.data.pdfs import PDFs
from photzplug.metrics import figures as metrics
from photzplug.report.drawing import (
    GUIDE,
    Z_PHOT,
    Z_SPEC,
    corner_note,
    redshift_ticks,
    sheet,
    title,
)
from photzplug.report.report_data import LEAST_ROWS, ReportData, Series, thin
from photzplug.report.section import SIGMA, MissingData, Section

MOST_POINTS, N_CELLS = 2000, 60
MOST_STACKED, MOST_STACKS, N_STACK_CELLS, LEAST_STACKED = 1500, 8, 48, 6
_GUIDES = "The dashed line is equality, and the dotted lines are the limits for an outlier."


def point_estimates(study: ReportData) -> Section:
    """Photometric against true redshift, for each population and featured method of `study`."""
    cells = list(product(study.largest_populations(1).items(), study.featured))
    n_columns = len(study.featured) if len(study.featured) > 1 else 3
    figure, panels = sheet(
        len(cells), n_columns if n_columns < 5 else 3, Z_SPEC, Z_PHOT, square=True
    )
    section = Section(
        f"The median of the primary peak against the true redshift. {_GUIDES} Axes are even in "
        "ln(1 + z). Panels of over "
        f"{MOST_POINTS:,} sources are shaded by the logarithm of the count.",
        figure,
    )
    for axes, ((name, group), series) in zip(panels, cells, strict=True):
        z_max, rows = study.z_limit(group, estimates=True), series.among(group)
        z_spec, z_phot = study.z[rows], series.method.rows["z1_median"][rows]
        x, y = np.log1p([z_spec, z_phot])
        counts = np.ones(len(rows), int)
        if len(rows) <= MOST_POINTS:
            size = np.clip(45 / np.sqrt(len(rows) + 1), 1.6, 3.5)
            axes.plot(x, y, "o", color=series.style["color"], markersize=size, mew=0, alpha=0.7)
        else:
            edges = np.linspace(0, np.log1p(z_max), N_CELLS + 1)
            grid = np.histogram2d(x, y, [edges, edges])[0].astype(int)
            _image(axes, np.ma.masked_equal(grid, 0), series, z_max, LogNorm(0.5, grid.max()))
            centres = np.expm1((edges[1:] + edges[:-1]) / 2)
            (z_spec, z_phot), counts = centres[np.argwhere(grid).T], grid[grid > 0]
        section.add(population=name, method=series.name, z_spec=z_spec, z_phot=z_phot, n=counts)
        title(axes, f"{name}: {series.name}")
        corner_note(axes, _scores(series.errors[rows]))
        _frame(axes, z_max)
    return section


def few_spectra(study: ReportData) -> Section:
    """Each source of `study` with its 68% interval, where they are too few for any score."""
    rows, summary = study.output.among(study.all_rows), study.output.method.rows
    z_spec = study.z[rows]
    found = {key: summary[key][rows] for key in ("z1_median", "z_l68", "z_u68")}
    figure, (axes,) = sheet(1, 1, Z_SPEC, Z_PHOT, square=True)
    x, y, low, high = np.log1p([z_spec, *found.values()])
    axes.vlines(x, low, high, color="0.6", linewidth=0.8, zorder=1)
    axes.plot(x, y, "o", color=study.output.style["color"], markersize=3.5, mew=0)
    title(axes, study.output.name, len(rows))
    _frame(axes, np.expm1(1.1 * np.max([x, y, high])) + 0.05)
    section = Section(
        "The median of the primary peak, and the central 68% interval, against the true redshift. "
        f"Each P(z) was made without that source's spectrum. {_GUIDES}",
        figure,
    )
    section.add(id=study.sources.ids[rows], z_spec=z_spec, **found)
    return section


def stacked(study: ReportData) -> Section:
    """The mean P(z) against true redshift, for the output of `study` and for each member."""
    name, group = next(iter(study.broad_groups.items()))
    rows, z_max = thin(group, MOST_STACKED), study.z_limit(group)
    explanation = study.explain(rows)
    by_name = {member.name: member.pdfs for member in explanation.panel.members}
    shown = [(study.output, explanation.consensus)]
    if study.has_rivals:
        shown += [(one, by_name[one.method.name]) for one in study.members]
    shown = [pair for pair in shown if pair[1].present.sum() >= LEAST_ROWS][:MOST_STACKS]
    if not shown:
        raise MissingData(f"It needs {LEAST_ROWS} or more sources with a P(z).")

    n_columns = 3 if len(shown) in (5, 6) else 4
    figure, panels = sheet(len(shown), n_columns, Z_SPEC, "$z$", square=True)
    section = Section(
        f"The mean P(z) in bins of true redshift (population: {name}). Sparse bins are widened to "
        f"hold {LEAST_STACKED} sources. The shade deepens with the probability in a cell, on one "
        f"scale that ends at 0.25. {_GUIDES}",
        figure,
    )
    n_bins = int(np.clip(np.sqrt(len(rows)), 8, 32))
    x_edges, y_edges = (np.linspace(0, np.log1p(z_max), n + 1) for n in (n_bins, N_STACK_CELLS))
    bins = _widened_bins(np.log1p(study.z[rows]), x_edges)
    for axes, (series, pdfs) in zip(panels, shown, strict=True):
        shares = _stack(pdfs, bins, np.expm1(y_edges))
        _image(axes, shares, series, z_max, PowerNorm(0.6, 0, 0.25))
        title(axes, series.name, pdfs.present.sum())
        _frame(axes, z_max)
        across, up = np.nonzero(shares > 1e-3)
        section.add(
            method=series.name,
            z_spec=np.expm1((x_edges[across] + x_edges[across + 1]) / 2),
            z=np.expm1((y_edges[up] + y_edges[up + 1]) / 2),
            probability=shares[across, up],
        )
    return section


def _widened_bins(x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Which sources count in which bin. A sparse bin within their range borrows the nearest."""
    distances = np.abs(x - (edges[1:, None] + edges[:-1, None]) / 2)
    reach = np.sort(distances, axis=1)[:, :LEAST_STACKED].max(axis=1)
    inside = (edges[1:] > x.min()) & (edges[:-1] < x.max())
    return (distances <= np.maximum(reach, np.diff(edges) / 2)[:, None]) & inside[:, None]


def _stack(pdfs: PDFs, bins: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each bin of sources, their mean probability between each pair of redshift `edges`."""
    chosen = bins & pdfs.present
    mean = chosen.astype(np.float32) @ pdfs.values / np.maximum(chosen.sum(1, keepdims=True), 1)
    below = np.cumsum(mean * pdfs.grid.weights, axis=1)
    return np.diff([np.interp(edges, pdfs.grid.cell_edges, np.r_[0, row]) for row in below])


def _image(axes: Axes, values: np.ndarray, series: Series, z_max: float, norm: Normalize) -> None:
    colour = np.array(to_rgb(series.style["color"]))
    shades = [np.ones(3), (1 + colour) / 2, colour, *([colour / 2] if colour.any() else [])]
    end = np.log1p(z_max)
    axes.imshow(
        values.T,
        LinearSegmentedColormap.from_list("method", shades),
        norm,
        aspect="auto",
        interpolation="none",
        origin="lower",
        extent=(0, end, 0, end),
    )


def _frame(axes: Axes, z_max: float) -> None:
    ends = np.array([0, np.log1p(z_max)])
    axes.plot(ends, ends, **GUIDE)
    for sign in (-1, 1):
        axes.plot(
            ends, ends + np.log1p(sign * metrics.OUTLIER_LIMIT), **{**GUIDE, "linestyle": ":"}
        )
    redshift_ticks(axes.xaxis, z_max)
    redshift_ticks(axes.yaxis, z_max)
    axes.set(xlim=ends, ylim=ends)


def _scores(errors: np.ndarray) -> str:
    if len(errors) < LEAST_ROWS:
        return f"n = {len(errors)}"
    scatter, outliers = metrics.sigma_nmad(errors), metrics.outlier_share(errors)
    return f"n = {len(errors):,}\n{SIGMA} = {scatter:.3f}\n{outliers:.1%} outliers"
