"""Single sources: their members, prior and consensus."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from photzplug.data.sed_fit import BestSed
from photzplug.errors import InputError
from photzplug.metrics.validation import Explanation
from photzplug.report import drawing, sed_panel
from photzplug.report.drawing import Style, plain, redshift_ticks, sheet, title
from photzplug.report.report_data import OUTPUT_STYLE
from photzplug.report.section import Section

MOST_SOURCES = 48
_VISIBLE = 0.01  # of a curve's peak
_PRIOR: Style = {"color": drawing.GREY, "linestyle": ":", "linewidth": 1.1, "zorder": 2.5}
# Wide and underneath, so that a member that it follows still shows.
_CONSENSUS: Style = {**OUTPUT_STYLE, "linewidth": 2.0, "zorder": 1.9}
_TRUTH: Style = {"color": drawing.BLACK, "linestyle": "--", "linewidth": 0.9}
_PEAK: Style = {"color": drawing.BLACK, "marker": "v", "markersize": 4, "linestyle": ""}
_SHADE = "0.88"
_Y_LABEL = "$P(z)$ / peak"

Seds = Sequence[Mapping[float, BestSed]]


def check_figure(path: Path, n_sources: int) -> str:
    """The format that the suffix of `path` gives, if a figure of `n_sources` can be drawn so."""
    file_format = drawing.format_of(path)
    if not 0 < n_sources <= MOST_SOURCES:
        raise InputError(f"a figure holds 1 to {MOST_SOURCES} sources, not {n_sources:,}")
    return file_format


def plot_sources(explanation: Explanation, path: Path, seds: Seds = ()) -> None:
    """Draw each source in a panel of its own.

    Args:
        explanation: What `explain` gave.
        path: The figure's file, whose suffix gives its format.
        seds: For each source, its best SED at up to two redshifts, to draw beside its P(z).
    """
    file_format = check_figure(path, len(explanation.panel))
    members = explanation.panel.members
    styles = {member.name: drawing.member_style(place) for place, member in enumerate(members)}
    figure = draw_sources(explanation, "consensus", styles, seds=seds).figure
    assert figure is not None
    drawing.save(figure, path, file_format)


def draw_sources(
    explanation: Explanation,
    name: str,
    styles: Mapping[str, Style],
    caption: str = "",
    seds: Seds = (),
) -> Section:
    """Draw each source's curves in a panel of its own.

    Args:
        explanation: The sources' P(z).
        name: What the legend calls the consensus.
        styles: The members', by name.
        caption: The section's.
        seds: As for `plot_sources`.

    Returns:
        The figure, with the curves as its numbers.
    """
    panel, z = explanation.panel, explanation.panel.grid.z
    curves = [
        ("prior", _PRIOR, panel.prior),
        *((member.name, styles[member.name], member.pdfs) for member in panel.members),
        (name, _CONSENSUS, explanation.consensus),
    ]
    curves = [(label, style, pdfs.density()) for label, style, pdfs in curves if pdfs.present.any()]
    summaries = [pdfs.summarise() for _, _, pdfs in curves]
    peaks, z_spec = explanation.consensus.summarise(), panel.sources.z_spec
    legend = [(plain(label), style) for label, style, _ in curves]
    legend += [("peak's median", _PEAK), ("80% peaks", {"color": _SHADE, "linewidth": 6})]
    legend += [("second peak", {**_PEAK, "mfc": "white"})] if (peaks["z2_area"] > 0).any() else []
    legend += [("true redshift", _TRUTH)] if np.isfinite(z_spec).any() else []
    if any(seds):
        x_labels, y_labels = ["$z$", "Observed wavelength (μm)"], [_Y_LABEL, "AB mag"]
        labels = x_labels * len(panel), y_labels * len(panel)
        figure, panels = sheet(2 * len(panel), 2, *labels, [*legend, *sed_panel.LEGEND])
        for axes, own in zip(panels[1::2], seds, strict=True):
            sed_panel.draw_seds(axes, own)
        panels = panels[::2]
    else:
        figure, panels = sheet(
            len(panel), 2 if len(panel) in (2, 4) else 3, "$z$", _Y_LABEL, legend
        )
    section = Section(caption, figure)
    for row, (axes, source) in enumerate(zip(panels, panel.sources.ids, strict=True)):
        reach = [0.5, np.nan_to_num(z_spec[row])]
        for (label, style, pdfs), summary in zip(curves, summaries, strict=True):
            if not pdfs.present[row]:
                continue
            scaled = pdfs.values[row] / pdfs.values[row].max()
            axes.plot(np.log1p(z), scaled, **style)
            seen = scaled > _VISIBLE
            section.add(id=source, curve=label, z=z[seen], density=pdfs.values[row, seen])
            if style is not _PRIOR:
                reach += [z[scaled > 5 * _VISIBLE][-1], summary["z1_median"][row]]
                marker = {**_PEAK, "color": style["color"]}
                axes.plot(np.log1p(summary["z1_median"][row]), 1.08, **marker)
        for peak in ("z1", "z2"):
            if np.isfinite(median := peaks[f"{peak}_median"][row]):
                limits = np.log1p([peaks[f"{peak}_min"][row], peaks[f"{peak}_max"][row]])
                reach.append(median)
                axes.axvspan(*limits, color=_SHADE, linewidth=0, zorder=0)
                axes.plot(np.log1p(median), 1.08, mfc="white" if peak == "z2" else None, **_PEAK)
        if np.isfinite(z_spec[row]):
            axes.axvline(np.log1p(z_spec[row]), **_TRUTH)
        z_max = 1.15 * (1 + max(reach)) - 1
        redshift_ticks(axes.xaxis, z_max)
        axes.set(xlim=(0, np.log1p(z_max)), ylim=(0, 1.16))
        best = peaks["z1_median"][row]
        title(axes, f"{source}: z₁ = {best:.3f}" if np.isfinite(best) else f"{source}: no P(z)")
    return section
