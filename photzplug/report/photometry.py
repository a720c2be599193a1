"""How the catalogue's photometry differs from an SED model."""

from __future__ import annotations

import numpy as np

from photzplug.report import drawing
from photzplug.report.drawing import GUIDE, Style, plain, sheet, title, wavelength_ticks
from photzplug.report.overview import Overview
from photzplug.report.report_data import LEAST_ROWS, OUTPUT_STYLE
from photzplug.report.section import MissingData, Section
from photzplug.report.statistics import LEAST_BINS

_DIFFERENCE = "Catalogue \N{MINUS SIGN} model (mag)"
_USED: Style = {"color": drawing.BLACK, "marker": "o", "markersize": 3.5, "linestyle": ""}
_LEFT_OUT: Style = {"color": drawing.VERMILION, "marker": "x", "markersize": 6, "linestyle": ""}
_SPREAD: Style = {"color": "0.85", "linewidth": 6}
_LABELS_ACROSS = 30


def offsets(overview: Overview) -> Section:
    """Each band's offset from each SED model in `overview`, against wavelength."""
    legend = [("offset", _USED), ("scatter beyond the errors", _SPREAD)]
    if any((fit.offsets["error_scale"] == 0).any() for fit in overview.fits.values()):
        legend.append(("left out", _LEFT_OUT))
    x_label = "Observed wavelength (μm)"
    figure, panels = sheet(len(overview.fits), 2, x_label, _DIFFERENCE, legend, height=2.2)
    caption = (
        "A band above zero is fainter than the model expects. The fit allows for the offsets. "
        "They hold the model's faults as well as the zero points', so do not correct a catalogue "
        "by them."
    )
    section = Section(" ".join([caption, *overview.remarks]), figure)
    for axes, (name, fit) in zip(panels, overview.fits.items(), strict=True):
        x, y = fit.offsets["pivot"] / 1e4, fit.offsets["offset"]
        used, scatter = fit.offsets["error_scale"] > 0, fit.offsets["scatter"]
        axes.axhline(0, **GUIDE)
        axes.vlines(x[used], (y - scatter)[used], (y + scatter)[used], zorder=1, **_SPREAD)
        axes.errorbar(x[used], y[used], fit.offsets["error"][used], elinewidth=0.7, **_USED)
        axes.plot(x[~used], y[~used], **_LEFT_OUT)
        tops = y + np.where(used, np.fmax(scatter, fit.offsets["error"]), 0)
        for place in _with_room(np.log(x), np.lexsort([-np.abs(y), used])):
            label, size = plain(fit.bands[place], 12), drawing.FONT_SIZE - 2
            at: Style = {
                "xytext": (0, 5),
                "textcoords": "offset points",
                "ha": "center",
                "va": "bottom",
            }
            axes.annotate(label, (x[place], tops[place]), size=size, rotation=90, **at)
        wavelength_ticks(axes, x.min() / 1.3, x.max() * 1.3)
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, -0.1), max(high + 0.15 * (high - low), 0.1))
        title(axes, name)
        section.add(method=name, band=list(fit.bands), **fit.offsets)
    return section


def _with_room(x: np.ndarray, order: np.ndarray) -> list[int]:
    """Those places in `order` whose labels at `x` would not run into an earlier one."""
    kept: list[int] = []
    for place in order:
        if (np.abs(x[kept] - x[place]) > np.ptp(x) / _LABELS_ACROSS).all():
            kept.append(place)
    return kept


def offset_table(overview: Overview) -> Section:
    """The offset, scatter and factor on the errors of each band in `overview`."""
    section = Section(
        "Offsets and scatters are in magnitudes. The scatter is that about the model, beyond the "
        "catalogue's errors once those are multiplied by the factor."
    )
    for name, fit in overview.fits.items():
        order = np.argsort(fit.offsets["pivot"])
        found = {key: values[order] for key, values in fit.offsets.items()}
        used = found["error_scale"] > 0
        section.add(
            method=name,
            band=np.array(fit.bands)[order],
            pivot_um=found["pivot"] / 1e4,
            offset=found["offset"],
            offset_error=np.where(used, found["error"], np.nan),
            scatter=found["scatter"],
            error_scale=np.where(used, found["error_scale"], np.nan),
            status=np.where(used, "used", "left out"),
        )
    return section


def residuals(overview: Overview) -> Section:
    """The residuals from each SED model in `overview`, against rest-frame wavelength."""
    found = {}
    for name, fit in overview.fits.items():
        if (filled := fit.residuals["count"] >= LEAST_ROWS).sum() >= LEAST_BINS:
            found[name] = {key: values[filled] for key, values in fit.residuals.items()}
    if not found:
        raise MissingData("It needs more sources that are well measured.")
    legend = [("median", OUTPUT_STYLE), ("16% to 84%", _SPREAD)]
    figure, panels = sheet(len(found), 2, "Rest wavelength (μm)", _DIFFERENCE, legend, height=2.2)
    section = Section(
        "Well-measured fluxes less the mean SED of their kind of source, with the offsets taken "
        "out. A feature at one rest wavelength points to the model, and not to a band. In a "
        "shallow band only the brighter sources count, which pulls the curve down. With few "
        "spectra or none, the redshifts are the fit's own, which can hide faults.",
        figure,
    )
    for axes, (name, table) in zip(panels, found.items(), strict=True):
        x = table["wavelength"] / 1e4
        axes.fill_between(x, table["low"], table["high"], color=_SPREAD["color"], linewidth=0)
        axes.axhline(0, **GUIDE)
        axes.plot(x, table["median"], **OUTPUT_STYLE)
        wavelength_ticks(axes, x.min(), x.max())
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, -0.1), max(high, 0.1))
        title(axes, name)
        section.add(method=name, **table)
    return section
