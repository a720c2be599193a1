"""Photometric redshift against true redshift, as points."""

from __future__ import annotations

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize, to_rgb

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
from photzplug.report.report_data import LEAST_ROWS, ReportData, Series
from photzplug.report.section import SIGMA, Section

MOST_POINTS, N_CELLS = 2000, 60
GUIDES = "The dashed line is equality, and the dotted lines are the limits for an outlier."


def point_estimates(study: ReportData) -> Section:
    """Photometric against true redshift, for each population and featured method of `study`."""
    cells = list(product(study.largest_populations(1).items(), study.featured))
    n_columns = len(study.featured) if len(study.featured) > 1 else 3
    figure, panels = sheet(
        len(cells), n_columns if n_columns < 5 else 3, Z_SPEC, Z_PHOT, square=True
    )
    section = Section(
        f"The median of the primary peak against the true redshift. {GUIDES} Axes are even in "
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
            shade(axes, np.ma.masked_equal(grid, 0), series, z_max, LogNorm(0.5, grid.max()))
            centres = np.expm1((edges[1:] + edges[:-1]) / 2)
            (z_spec, z_phot), counts = centres[np.argwhere(grid).T], grid[grid > 0]
        section.add(population=name, method=series.name, z_spec=z_spec, z_phot=z_phot, n=counts)
        title(axes, f"{name}: {series.name}")
        corner_note(axes, _scores(series.errors[rows]))
        frame(axes, z_max)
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
    frame(axes, np.expm1(1.1 * np.max([x, y, high])) + 0.05)
    section = Section(
        "The median of the primary peak, and the central 68% interval, against the true redshift. "
        f"Each P(z) was made without that source's spectrum. {GUIDES}",
        figure,
    )
    section.add(id=study.sources.ids[rows], z_spec=z_spec, **found)
    return section


def shade(axes: Axes, values: np.ndarray, series: Series, z_max: float, norm: Normalize) -> None:
    """Fill `axes` up to `z_max` with `values`, in the colour of `series` as `norm` scales it."""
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


def frame(axes: Axes, z_max: float) -> None:
    """Run both of `axes` to `z_max` in ln(1 + z), with the lines that `GUIDES` describes."""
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
