"""The scores of the radio-detected sources."""

from __future__ import annotations

import numpy as np

from photzplug.astro.cosmology import describe, distance_table, radio_luminosity
from photzplug.config.sections import Radio
from photzplug.data.markers import is_marker
from photzplug.data.sources import ALL
from photzplug.metrics import figures as metrics
from photzplug.report import drawing
from photzplug.report.drawing import OUTLIERS, SCATTER, plain, sheet, start_at_zero, title
from photzplug.report.report_data import LEAST_IN_PANEL, LEAST_ROWS, NO_TREND, ReportData, thin
from photzplug.report.section import MissingData, Section
from photzplug.report.statistics import binomial_interval
from photzplug.report.trends import binned_scores, curves_in, medians

N_BINS = 7
_BARS = (
    "Bars are 68% intervals: from the bootstrap for the scatter, and binomial for outliers. "
    "Markers are moved apart for clarity."
)


def radio_flux(study: ReportData) -> np.ndarray:
    """Each source's in `study`, in mJy, with NaN where there is no detection."""
    radio = study.validation.radio
    if radio is None:
        raise MissingData("It needs a [radio] table in the field configuration.")
    flux = study.sources.numbers(radio.flux)
    return np.where((flux > 0) & ~is_marker(flux), flux * radio.mjy, np.nan)


def subsamples(study: ReportData) -> Section:
    """Scatter, outliers and CRPS of the radio sources in each population of `study`."""
    detected = np.isfinite(_detections(study)[0])
    groups = {
        name: thin(np.flatnonzero(detected & study.masks[name]))
        for name in dict.fromkeys([ALL, *study.populations])
    }
    groups = {name: rows for name, rows in groups.items() if len(rows) >= LEAST_ROWS}
    names = [f"{plain(name, 18)}\n(n = {len(rows):,})" for name, rows in groups.items()]
    figure, panels = sheet(
        3, 3, [SCATTER, OUTLIERS, "Mean CRPS"], "", study.legend(markers=True),
        left=1.25, height=0.2 + 0.38 * len(groups),
    )  # fmt: skip
    section = Section(
        "The radio-detected sources of each population. Smaller is better in every panel. "
        "Bars are 68% binomial intervals.",
        figure,
    )
    for place, (name, group) in enumerate(groups.items()):
        for series, shift in zip(study.featured, _shifts(study), strict=True):
            if len(rows := series.among(group)) < LEAST_ROWS:
                continue
            scatter = metrics.sigma_nmad(series.errors[rows])
            outliers = metrics.outlier_share(series.errors[rows])
            crps = series.method.rows["crps"][rows].mean()
            for axes, value in zip(panels, (scatter, 100 * outliers, crps), strict=True):
                axes.plot(value, place + 0.6 * shift, clip_on=False, **study.marked(series))
            low, high = binomial_interval(np.array(outliers), np.array(len(rows)))
            colour = series.style["color"]
            panels[1].hlines(place + 0.6 * shift, 100 * low, 100 * high, colour, linewidth=0.7)
            section.add(
                population=name, method=series.name, n=len(rows), sigma_nmad=scatter,
                outliers=outliers, outliers_low=low, outliers_high=high, crps=crps,
            )  # fmt: skip
    tops = drawing.LEAST_SCATTER, drawing.LEAST_PERCENT, drawing.LEAST_SCATTER
    for axes, least in zip(panels, tops, strict=True):
        axes.set_yticks(range(len(groups)), names if axes is panels[0] else [])
        axes.set(xlim=(0, 1.1 * max(axes.dataLim.x1, least)), ylim=(len(groups) - 0.5, -0.5))
        axes.hlines(np.arange(1, len(groups)) - 0.5, *axes.get_xlim(), "0.85", linewidth=0.6)
    return section


def against_luminosity(study: ReportData) -> Section:
    """Scatter and outliers of the radio sources in `study`, in bins of luminosity."""
    flux, radio = _detections(study)
    rows, power = thin(np.flatnonzero(np.isfinite(flux))), np.full(len(flux), np.nan)
    cosmology, index = study.validation.cosmology, radio.spectral_index
    distances = distance_table(cosmology)
    power[rows] = np.log10(radio_luminosity(flux[rows], study.z[rows], index, distances))
    label = rf"$\log_{{10}}(L_\mathrm{{{radio.frequency_mhz:g}\,MHz}}$ / W Hz$^{{-1}})$"
    caption = (
        "Scatter and outliers against radio luminosity at the true redshift, for a spectral index "
        f"of {index:g} and {describe(cosmology)}."
    )
    return _binned(study, power, "log_luminosity_w_hz", label, caption)


def against_flux(study: ReportData) -> Section:
    """Scatter and outliers of the radio sources in `study`, in bins of flux density."""
    flux, radio = _detections(study)
    label = rf"$\log_{{10}}(S_\mathrm{{{radio.frequency_mhz:g}\,MHz}}$ / mJy$)$"
    caption = "Scatter and outliers against radio flux density."
    return _binned(study, np.log10(flux), "log_flux_mjy", label, caption)


def _detections(study: ReportData) -> tuple[np.ndarray, Radio]:
    flux, radio = radio_flux(study), study.validation.radio
    if radio is None or np.isfinite(flux).sum() < LEAST_IN_PANEL:
        raise MissingData(
            f"It needs {LEAST_IN_PANEL} or more sources with a redshift and a radio flux."
        )
    return flux, radio


def _shifts(study: ReportData) -> np.ndarray:
    """Offsets within -0.5 to 0.5 that keep the methods' markers apart."""
    return (np.arange(len(study.featured)) + 0.5) / len(study.featured) - 0.5


def _binned(study: ReportData, x: np.ndarray, key: str, x_label: str, caption: str) -> Section:
    detected = thin(np.flatnonzero(np.isfinite(x)))
    if not (curves := curves_in(study, detected, x, N_BINS)):
        raise MissingData(f"{NO_TREND} Only those with a radio flux count.")
    bins = max(curves.values(), key=len)
    shifts = 0.35 * np.ptp(medians(x, bins)) / len(bins) * _shifts(study)
    figure, (left, right) = sheet(2, 2, x_label, [SCATTER, OUTLIERS], study.legend(markers=True))
    section = Section(f"{caption} {_BARS}", figure)
    for series, filled in curves.items():
        shift = shifts[study.featured.index(series)]
        centres, scores = medians(x, filled), binned_scores(series, filled)
        del scores["outliers_error"]
        shares = scores["outliers"]
        low, high = binomial_interval(shares, scores["n"])
        style = {**study.marked(series), "elinewidth": 0.7}
        left.errorbar(centres + shift, scores["sigma_nmad"], scores["sigma_nmad_error"], **style)
        bars = 100 * np.array([shares - low, high - shares])
        right.errorbar(centres + shift, 100 * shares, bars, clip_on=False, **style)
        section.add(
            method=series.name, **{key: centres}, **scores, outliers_low=low, outliers_high=high
        )
    for axes, least in ((left, drawing.LEAST_SCATTER), (right, drawing.LEAST_PERCENT)):
        drawing.span_at_least(axes, "dex")
        title(axes, "radio sources", len(detected))
        start_at_zero(axes, least)
    return section
