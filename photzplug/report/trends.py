"""How the scores change with redshift and magnitude."""

from __future__ import annotations

import numpy as np

from photzplug.metrics import figures as metrics
from photzplug.report import drawing
from photzplug.report.drawing import OUTLIERS, SCATTER, log_ticks, sheet, start_at_zero, title
from photzplug.report.report_data import LEAST_ROWS, ReportData, Series
from photzplug.report.section import Section
from photzplug.report.statistics import binomial_interval, bootstrap, split

_BANDS = "Bands are 68% intervals: from the bootstrap for the scatter, and binomial for outliers."
_LEAST_SCATTER = 1e-4  # keeps a logarithmic axis finite


def against_redshift(study: ReportData) -> Section:
    """Scatter and outliers of `study`, in bins of true redshift."""
    caption = f"Scatter and outliers in bins of true redshift. {_BANDS}"
    return _trend(study, study.z, "z_spec", drawing.Z_SPEC, caption)


def against_photo_z(study: ReportData) -> Section:
    """Scatter and outliers of `study`, in bins of each method's own photometric redshift."""
    caption = (
        "Scatter and outliers in bins of each method's photometric redshift. A sample is selected "
        f"on this, so these outliers are its contamination. {_BANDS}"
    )
    return _trend(study, None, "z_phot", drawing.Z_PHOT, caption)


def against_magnitude(study: ReportData) -> Section:
    """Scatter and outliers of `study`, in bins of the reference magnitude."""
    caption = f"Scatter and outliers in bins of the reference magnitude. {_BANDS}"
    return _trend(study, study.magnitude, "magnitude", study.magnitude_label, caption)


def peak_widths(study: ReportData) -> Section:
    """The upper width of the primary peak in `study`, in bins of the reference magnitude."""
    groups, magnitude = study.broad_groups, study.magnitude
    y_label = r"$z_{1,\mathrm{max}} - z_{1,\mathrm{median}}$"
    figure, panels = sheet(len(groups), 2, study.magnitude_label, y_label, study.legend())
    section = Section(
        "The median distance from the middle of the primary peak to its upper 80% limit. "
        "Where it grows to the width of the prior, the photometry has little to say.",
        figure,
    )
    for axes, (name, group) in zip(panels, groups.items(), strict=True):
        bins = split(group, magnitude)
        for series in study.featured:
            width = series.method.rows["z1_max"] - series.method.rows["z1_median"]
            filled = filled_bins(series, bins)
            x, y = medians(magnitude, filled), medians(width, filled)
            axes.plot(x, np.maximum(y, _LEAST_SCATTER), marker=".", markersize=4, **series.style)
            section.add(
                population=name, method=series.name, magnitude=x, n=_sizes(filled), upper_width=y
            )
        title(axes, name, len(group))
        log_ticks(axes)
    return section


def filled_bins(series: Series, bins: list[np.ndarray]) -> list[np.ndarray]:
    """The rows that `series` has a P(z) for, in those of the `bins` where there are enough."""
    return [rows for rows in map(series.among, bins) if len(rows) >= LEAST_ROWS]


def medians(values: np.ndarray, bins: list[np.ndarray]) -> np.ndarray:
    """The median of the `values` in each of the `bins` of row numbers."""
    return np.array([np.median(values[rows]) for rows in bins])


def binned_scores(series: Series, bins: list[np.ndarray]) -> dict[str, np.ndarray]:
    """The size, scatter and outliers of `series` in each of the `bins`, with their errors."""
    errors = [series.errors[rows] for rows in bins]
    scatter_error, outliers_error = np.reshape([bootstrap(part) for part in errors], (-1, 2)).T
    return {
        "n": _sizes(bins),
        "sigma_nmad": np.array([metrics.sigma_nmad(part) for part in errors]),
        "sigma_nmad_error": scatter_error,
        "outliers": np.array([metrics.outlier_share(part) for part in errors]),
        "outliers_error": outliers_error,
    }


def _sizes(bins: list[np.ndarray]) -> np.ndarray:
    return np.array([len(rows) for rows in bins], int)


def _trend(
    study: ReportData, shared: np.ndarray | None, key: str, x_label: str, caption: str
) -> Section:
    """Against a quantity that is `shared` by the methods, or else each one's `z1_median`."""
    groups = study.broad_groups
    labels = [SCATTER, OUTLIERS] * len(groups)
    figure, panels = sheet(len(labels), 2, [x_label] * len(labels), labels, study.legend())
    section = Section(caption, figure)
    for left, right, (name, group) in zip(panels[::2], panels[1::2], groups.items(), strict=True):
        for series in study.featured:
            x = series.method.rows["z1_median"] if shared is None else shared
            filled = filled_bins(series, split(group, x))
            centres, scores = medians(x, filled), binned_scores(series, filled)
            section.add(population=name, method=series.name, **{key: centres}, **scores)
            scatter = scores["sigma_nmad"] + np.outer([0, -1, 1], scores["sigma_nmad_error"])
            outliers = [scores["outliers"], *binomial_interval(scores["outliers"], scores["n"])]
            for axes, (y, low, high) in ((left, scatter), (right, 100 * np.array(outliers))):
                axes.plot(centres, y, marker=".", markersize=4, **series.style)
                colour = series.style["color"]
                axes.fill_between(centres, low, high, color=colour, alpha=0.15, lw=0)
                if len(centres) == 1:
                    axes.vlines(centres, low, high, colour, alpha=0.25, lw=4)
        for axes, least in ((left, 0.01), (right, 1)):
            title(axes, name, len(group))
            start_at_zero(axes, least)
    return section
