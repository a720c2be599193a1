"""A source's photometry, with the best SED at each peak of its P(z)."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from photzplug.data.sed_fit import BestSed
from photzplug.data.sources import AB_ZERO_POINT
from photzplug.report import drawing
from photzplug.report.drawing import Legend, Style, plain

LIMIT_SIGMA = 2
_PEAK_STYLES: tuple[Style, ...] = (
    {"color": drawing.BLUE, "linewidth": 0.8, "zorder": 1.2},
    {"color": drawing.VERMILION, "linewidth": 0.8, "zorder": 1.1},
)
_MEASURED: Style = {"color": drawing.BLACK, "marker": "o", "markersize": 3, "linestyle": ""}
_LIMIT: Style = {**_MEASURED, "marker": r"$\downarrow$", "markersize": 7, "mew": 0.3}
_SET_ASIDE: Style = {**_MEASURED, "marker": "x", "markersize": 8, "mew": 0.8}
_MODEL: Style = {"marker": "s", "markersize": 5, "mfc": "none", "mew": 0.7, "linestyle": ""}
LEGEND: Legend = [
    ("measured", _MEASURED),
    (f"{LIMIT_SIGMA}\N{GREEK SMALL LETTER SIGMA} limit", _LIMIT),
    ("SED in the band", {**_MODEL, "color": drawing.BLUE}),
]


def draw_seds(axes: Axes, seds: Mapping[float, BestSed]) -> None:
    """Draw on `axes` one source's `seds`, by redshift. The first gives the photometry."""
    if not seds:
        axes.set_axis_off()
        return
    first = next(iter(seds.values()))
    microns, flux, error = first.pivots / 1e4, first.flux, first.error
    detected = flux > LIMIT_SIGMA * error
    shown = _magnitude(np.where(detected, flux, np.maximum(flux, 0) + LIMIT_SIGMA * error))
    bars = [shown - _magnitude(flux + error), _magnitude(flux - error) - shown]
    bars = [bar[detected] for bar in bars]
    axes.errorbar(microns[detected], shown[detected], bars, elinewidth=0.7, **_MEASURED)
    axes.plot(microns[~detected], shown[~detected], **_LIMIT)
    for (z, sed), style in zip(seds.items(), _PEAK_STYLES, strict=False):
        label = f"z = {z:.2f}, {plain(sed.component.replace('_', ' '))}"
        axes.plot(sed.wavelength / 1e4, _magnitude(sed.f_nu), label=label, **style)
        axes.plot(microns, _magnitude(sed.model_flux), color=style["color"], **_MODEL)
        if sed.bad_band is not None and sed is first:
            place = sed.bands.index(sed.bad_band)
            label = f"{plain(sed.bad_band, 14)} is set aside"
            axes.plot(microns[place], shown[place], label=label, **_SET_ASIDE)
    drawing.wavelength_ticks(axes, microns.min() / 1.4, microns.max() * 1.4)
    if len(known := shown[np.isfinite(shown)]):
        margin = 0.5 + 0.1 * np.ptp(known)
        axes.set_ylim(known.max() + margin, known.min() - 2 * margin)
    axes.legend(loc="best", fontsize=drawing.FONT_SIZE - 2, frameon=False, handlelength=1.2)


def _magnitude(microjansky: np.ndarray) -> np.ndarray:
    return AB_ZERO_POINT - 2.5 * np.log10(np.maximum(microjansky, 1e-12))
