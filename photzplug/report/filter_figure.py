"""A picture of filter curves."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from photzplug.data.filter_curve import FilterCurve
from photzplug.errors import InputError
from photzplug.report import drawing

_VISIBLE = 0.005  # A response that sets the ends of a panel, as a share of the peak.
_LONGEST_LABEL = 12
_LABELS_ACROSS = 30


def draw_filters(curves: Sequence[FilterCurve]) -> Figure:
    """Draws each curve's response per photon, with a panel for each instrument, blue to red.

    Args:
        curves: One or more.

    Returns:
        The figure, for `drawing.save`.
    """
    if not curves:
        raise InputError("there are no filter curves to draw")
    by_instrument: dict[str, list[FilterCurve]] = {}
    for curve in sorted(curves, key=lambda curve: curve.pivot):
        by_instrument.setdefault(curve.instrument, []).append(curve)
    figure, panels = drawing.sheet(len(by_instrument), 2, "Wavelength (μm)", "Response")
    for axes, (instrument, members) in zip(panels, by_instrument.items(), strict=True):
        drawing.title(axes, instrument)
        _draw_panel(axes, members)
    return figure


def _draw_panel(axes: Axes, curves: list[FilterCurve]) -> None:
    seen = np.concatenate([curve.wavelength[curve.response > _VISIBLE] for curve in curves]) / 1e4
    margin = 0.04 * np.ptp(seen) + 0.002 * seen.min()
    axes.set(xlim=(seen.min() - margin, seen.max() + margin), ylim=(0, 1.9), yticks=[0, 0.5, 1])
    free_from = -np.inf
    for place, (curve, label) in enumerate(zip(curves, _short_names(curves), strict=True)):
        style = drawing.member_style(place % len(drawing.MEMBER_COLOURS))
        colour, microns = style["color"], curve.wavelength / 1e4
        axes.plot(microns, curve.response, **style)
        axes.fill_between(microns, curve.response, color=colour, alpha=0.12, linewidth=0)
        at = max(curve.pivot / 1e4, free_from)  # Neighbours' labels stand side by side.
        if at < axes.get_xlim()[1]:
            size = drawing.FONT_SIZE - 2
            axes.text(
                at, 1.04, label, color=colour, size=size, rotation=90, ha="center", va="bottom"
            )
        free_from = at + np.ptp(axes.get_xlim()) / _LABELS_ACROSS


def _short_names(curves: list[FilterCurve]) -> list[str]:
    """The names without their folders, their endings and the words that all share."""
    names = [re.sub(r".*/|\.(?:dat|txt|res|raw|pb)$", "", curve.name) for curve in curves]
    words = [re.split(r"(?<=[_-])", name) for name in names]
    while len(set(names)) > 1 and all(len(w) > 1 and w[0] == words[0][0] for w in words):
        words = [w[1:] for w in words]
    while len(set(names)) > 1 and all(len(w) > 1 and w[-1] == words[0][-1] for w in words):
        words = [w[:-1] for w in words]
    return [drawing.plain("".join(w).rstrip("_-"), _LONGEST_LABEL) for w in words]
