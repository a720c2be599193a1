"""Figures of the sample itself: its populations, magnitudes and colours."""

from __future__ import annotations

from itertools import product

import numpy as np

from photzplug.data.sources import ALL
from photzplug.metrics.validation import subsets
from photzplug.report import drawing
from photzplug.report.drawing import FONT_SIZE, Style, plain, sheet, title
from photzplug.report.radio import radio_flux
from photzplug.report.report_data import LEAST_IN_PANEL, ReportData, thin
from photzplug.report.section import MissingData, Section

MOST_OVERLAPS = 14
MOST_POINTS = 900
_THIRDS = {"brightest third": "#D8B400", "middle third": "#21918C", "faintest third": "#440154"}


def overlap(study: ReportData) -> Section:
    """How many sources of `study` are in each combination of populations."""
    sets = [(name, mask) for name, mask in study.masks.items() if name != ALL]
    if not sets:
        raise MissingData("It needs sources in two or more [populations].")
    if study.validation.radio is not None and not (loud := np.isfinite(radio_flux(study))).all():
        sets.append(("radio", loud))
    packed = np.packbits(np.column_stack([mask for _, mask in sets]), axis=1)
    patterns = packed.view(f"S{packed.shape[1]}").ravel()
    _, examples, counts = np.unique(patterns, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    labels = [" + ".join(name for name, mask in sets if mask[row]) for row in examples[order]]
    shown, counts = [plain(label, 44) for label in labels[:MOST_OVERLAPS]], counts[order]
    left, height = 0.25 + 0.065 * max(map(len, shown)), 0.2 + 0.2 * len(shown)
    figure, (axes,) = sheet(1, 1, "Sources with a redshift", "", left=left, height=height)
    bars = axes.barh(range(len(shown)), counts[: len(shown)], 0.7, color=drawing.GREY)
    axes.bar_label(bars, fmt="{:,.0f}", padding=2, size=FONT_SIZE - 1)
    axes.set_yticks(range(len(shown)), shown)
    axes.set(xlim=(0, 1.2 * counts[0]), ylim=(len(shown) - 0.4, -0.6))
    caption = f"Each of the {len(study.z):,} sources is counted once, under all that it belongs to."
    if len(labels) > len(shown):
        caption += f" The {len(shown)} commonest combinations are drawn."
    section = Section(caption, figure)
    section.add(populations=labels, n=counts)
    return section


def weighting(study: ReportData) -> Section:
    """Magnitudes of the catalogue and of the spectra in `study`, before and after weighting."""
    sample, weights = study.validation.sample, study.validation.weights
    caption = "Magnitudes of the catalogue, and of the sources with spectra. "
    if sample is None or weights is None or not np.ptp(weights):
        caption += "" if weights is None else "Training was unweighted. "
        weights, how = study.reweighting
        caption += f"The weighted curve has weights that only reweight the scores. {how}"
    else:
        caption += "The weighted curve has the weights that were used in training."
    assert sample is not None
    good = study.good_bands
    bands = list(dict.fromkeys([good[0], study.sources.reference_band or good[0], good[-1]]))
    styles: dict[str, Style] = {
        "catalogue": {"color": drawing.BLUE, "linestyle": "--", "linewidth": 1.1},
        "with spectra": {"color": drawing.BLACK, "linewidth": 0.7},
        "weighted": {"color": drawing.ORANGE, "linewidth": 1.6, "zorder": 0.5},
    }
    cells = list(product(study.populations.items(), bands))
    labels = [f"{plain(band, 14)} (AB mag)" for _, band in cells]
    figure, panels = sheet(
        len(cells), len(bands), labels, "Share per mag", list(styles.items()), height=1.1
    )
    section = Section(caption, figure)
    for axes, ((name, rows), band) in zip(panels, cells, strict=True):
        ours = study.sources.magnitude(band)[rows]
        theirs = sample.magnitude(band)[subsets(sample)[name]]
        seen, theirs = np.isfinite(ours), theirs[np.isfinite(theirs)]
        title(axes, name, seen.sum())
        if min(seen.sum(), len(theirs)) < LEAST_IN_PANEL:
            drawing.leave_blank(axes)
            continue
        low, high = np.quantile(np.r_[ours[seen], theirs], [0.002, 0.998])
        edges = np.linspace(low - 0.1, high + 0.1, int(np.clip(seen.sum() ** 0.45, 6, 40)))
        curves = (theirs, None), (ours[seen], None), (ours[seen], weights[rows][seen])
        for (curve, style), (values, factors) in zip(styles.items(), curves, strict=True):
            counts = np.histogram(values, edges, weights=factors)[0]
            density = counts / (counts.sum() or 1) / np.diff(edges)
            axes.stairs(density, edges, **style)
            section.add(
                population=name, band=band, curve=curve, low=edges[:-1], high=edges[1:],
                share_per_mag=density,
            )  # fmt: skip
    return section


def colours(study: ReportData) -> Section:
    """Up to three colours against true redshift, for the broad groups of `study`."""
    good, reference = study.good_bands, study.sources.reference_band
    candidates = (good[0], reference), (reference, good[-1]), (good[-2:][0], good[-1])
    pairs = [pair for pair in dict.fromkeys(candidates) if pair[0] != pair[1] and all(pair)]
    if not pairs:
        raise MissingData("It needs two or more [bands].")
    cells, magnitude = list(product(study.broad_groups.items(), pairs)), study.magnitude
    names = [f"{blue} \N{MINUS SIGN} {red}" for _, (blue, red) in cells]
    dots: Style = {"marker": "o", "linestyle": "", "markeredgewidth": 0}
    legend = [(third, {**dots, "color": colour}) for third, colour in _THIRDS.items()]
    labels = [f"{plain(name, 18)} (AB mag)" for name in names]
    figure, panels = sheet(len(cells), len(pairs), drawing.Z_SPEC, labels, legend)
    section = Section(
        "Observed colours, shaded by the reference magnitude. Where a colour changes quickly with "
        f"redshift, a trained estimator has something to learn. At most {MOST_POINTS} sources, "
        "chosen at random, are drawn in a panel.",
        figure,
    )
    for axes, label, ((name, rows), (blue, red)) in zip(panels, names, cells, strict=True):
        colour = study.sources.magnitude(blue) - study.sources.magnitude(red)
        rows = thin(rows[np.isfinite(colour[rows])], MOST_POINTS)
        title(axes, name, len(rows))
        if not len(rows):
            drawing.leave_blank(axes)
            continue
        thirds = np.array_split(rows[np.argsort(magnitude[rows])], 3)
        size = np.clip(50 / np.sqrt(len(rows)), 1.8, 3.5)
        for third, shade in zip(thirds, _THIRDS.values(), strict=True):
            axes.plot(study.z[third], colour[third], color=shade, markersize=size, **dots)
        axes.set(xlim=(0, study.z_limit(rows)), ylim=drawing.holding(colour[rows]))
        section.add(
            population=name, bands=label, z_spec=study.z[rows], colour=colour[rows],
            magnitude=magnitude[rows],
        )  # fmt: skip
    return section
