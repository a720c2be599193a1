"""How the scores change with redshift and magnitude."""

from __future__ import annotations

import numpy as np

from photzplug.metrics import figures as metrics
from photzplug.report import drawing
from photzplug.report.drawing import OUTLIERS, SCATTER, log_ticks, sheet, start_at_zero, title
from photzplug.report.report_data import LEAST_ROWS, NO_TREND, ReportData, Series
from photzplug.report.section import MissingData, Section
from photzplug.report.statistics import LEAST_BINS, MOST_BINS, binomial_interval, bootstrap, split

_BANDS = "Bands are 68% intervals: from the bootstrap for the scatter, and binomial for outliers."
_LEAST_WIDTH = 1e-4  # keeps a logarithmic axis finite

Curves = dict[Series, list[np.ndarray]]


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
    magnitude = study.magnitude
    groups = _curves_by_group(study, magnitude)
    y_label = r"$z_{1,\mathrm{max}} - z_{1,\mathrm{median}}$"
    figure, panels = sheet(len(groups), 2, study.magnitude_label, y_label, study.legend())
    section = Section(
        "The median distance from the middle of the primary peak to its upper 80% limit. "
        "Where it grows to the width of the prior, the photometry has little to say.",
        figure,
    )
    for axes, (name, curves) in zip(panels, groups.items(), strict=True):
        for series, filled in curves.items():
            width = series.method.rows["z1_max"] - series.method.rows["z1_median"]
            x, y = medians(magnitude, filled), medians(width, filled)
            axes.plot(x, np.maximum(y, _LEAST_WIDTH), marker=".", markersize=4, **series.style)
            section.add(
                population=name, method=series.name, magnitude=x, n=_sizes(filled), upper_width=y
            )
        title(axes, name, len(study.trend_groups[name]))
        drawing.span_at_least(axes, "magnitude")
        log_ticks(axes)
    return section


def curves_in(
    study: ReportData, group: np.ndarray, x: np.ndarray | None, most_bins: int = MOST_BINS
) -> Curves:
    """Bin a group for each featured method that has a P(z) for enough of it to show a trend.

    Args:
        study: Whose methods.
        group: Row numbers.
        x: What to bin by, for every row. Without it, each method's own `z1_median`.
        most_bins: As for `split`.

    Returns:
        For each method, its rows in each bin where it has enough.
    """
    curves = {}
    for series in study.featured:
        bins = split(group, series.method.rows["z1_median"] if x is None else x, most_bins)
        filled = [rows for rows in map(series.among, bins) if len(rows) >= LEAST_ROWS]
        if len(filled) >= LEAST_BINS:
            curves[series] = filled
    return curves


def _curves_by_group(study: ReportData, x: np.ndarray | None) -> dict[str, Curves]:
    groups = {name: curves_in(study, group, x) for name, group in study.trend_groups.items()}
    if not any(groups.values()):
        raise MissingData(NO_TREND)
    return {name: curves for name, curves in groups.items() if curves}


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
    groups = _curves_by_group(study, shared)
    labels = [SCATTER, OUTLIERS] * len(groups)
    figure, panels = sheet(len(labels), 2, [x_label] * len(labels), labels, study.legend())
    section = Section(caption, figure)
    for left, right, (name, curves) in zip(panels[::2], panels[1::2], groups.items(), strict=True):
        for series, filled in curves.items():
            x = series.method.rows["z1_median"] if shared is None else shared
            centres, scores = medians(x, filled), binned_scores(series, filled)
            section.add(population=name, method=series.name, **{key: centres}, **scores)
            scatter = scores["sigma_nmad"] + np.outer([0, -1, 1], scores["sigma_nmad_error"])
            outliers = [scores["outliers"], *binomial_interval(scores["outliers"], scores["n"])]
            for axes, (y, low, high) in ((left, scatter), (right, 100 * np.array(outliers))):
                axes.plot(centres, y, marker=".", markersize=4, **series.style)
                colour = series.style["color"]
                axes.fill_between(centres, low, high, color=colour, alpha=0.15, lw=0)
        for axes, least in ((left, drawing.LEAST_SCATTER), (right, drawing.LEAST_PERCENT)):
            title(axes, name, len(study.trend_groups[name]))
            drawing.span_at_least(axes, "magnitude" if key == "magnitude" else "redshift")
            start_at_zero(axes, least)
    return section
