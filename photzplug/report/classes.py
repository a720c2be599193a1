"""Stars, galaxies and quasars: how many, where they lie, and how the labelled ones fared."""

from __future__ import annotations

import numpy as np

from photzplug.contracts import CLASSES
from photzplug.data.sources import ALL
from photzplug.metrics import classes as metrics
from photzplug.metrics.classes import ClassValidation
from photzplug.report import drawing
from photzplug.report.drawing import Style, plain, sheet, title
from photzplug.report.report_data import LEAST_IN_PANEL, LEAST_ROWS, NO_TREND
from photzplug.report.section import MissingData, Section
from photzplug.report.statistics import LEAST_BINS, LEAST_IN_TREND, binomial_interval, split_at

MOST_POINTS = 3000
LEAST_POINTS = 10
N_MAGNITUDE_BINS = 15

_COLOURS = drawing.ORANGE, drawing.BLUE, "#CC79A7"
_DOTS: Style = {"marker": "o", "linestyle": "", "markeredgewidth": 0}
_LEGEND = [(name, {**_DOTS, "color": c}) for name, c in zip(CLASSES, _COLOURS, strict=True)]


def counts(classes: ClassValidation) -> Section:
    """How many of the catalogue's sources are in each of the `classes`."""
    section = Section(
        "A source is called a star if p_star is over 0.5, and else whichever is likelier of a "
        "galaxy and a quasar. The expected number is the sum of the probabilities. In a large "
        "catalogue both are scaled up from a sample."
    )
    called = np.bincount(classes.verdicts, classes.weights, len(CLASSES))
    section.add(
        kind=CLASSES,
        called=called,
        share=called / called.sum(),
        expected=classes.weights @ classes.probabilities,
    )
    return section


def against_magnitude(classes: ClassValidation) -> Section:
    """The share of each of the `classes`, and each source's p_star, by reference magnitude."""
    magnitude, band = classes.sources.magnitude(), classes.sources.reference_band
    rows = np.flatnonzero(np.isfinite(magnitude))
    if len(rows) < LEAST_IN_TREND:
        raise MissingData(f"{NO_TREND} Only those that a reference_band detects count.")
    labels = ["Mean probability", "p_star"]
    figure, (shares, each) = sheet(2, 2, f"{plain(str(band))} (AB mag)", labels, _LEGEND)
    section = Section(
        "Left: each class's share of the catalogue. Right: sources drawn at random, coloured by "
        "what they are called. Where many lie near the line, stars are hard to tell from the rest.",
        figure,
    )
    n_bins = int(np.clip(len(rows) // LEAST_IN_PANEL, LEAST_BINS, N_MAGNITUDE_BINS))
    bins = np.array_split(rows[np.argsort(magnitude[rows])], n_bins)
    values = np.column_stack([magnitude, classes.probabilities])
    middles, *means = np.transpose([np.average(values[b], 0, classes.weights[b]) for b in bins])
    drawn = _drawn(classes, rows)
    for place, (name, colour) in enumerate(zip(CLASSES, _COLOURS, strict=True)):
        shares.plot(middles, means[place], color=colour, marker="o", markersize=2.5, linewidth=1)
        section.add(kind=name, magnitude=middles, share=means[place])
        own = drawn[classes.verdicts[drawn] == place]
        each.plot(magnitude[own], values[own, 1], color=colour, markersize=1.8, **_DOTS)
    each.axhline(0.5, **drawing.GUIDE)
    for axes, x, n_rows in ((shares, middles, len(rows)), (each, magnitude[drawn], len(drawn))):
        axes.set(xlim=drawing.holding(x), ylim=(-0.03, 1.03))
        title(axes, ALL, n_rows)
    return section


def colour_plane(classes: ClassValidation) -> Section:
    """Two colours of the sources that are called each of the `classes`."""
    sources = classes.sources
    detected = sources.detected.mean(axis=0)
    good = [
        b for b, share in zip(sources.bands, detected, strict=True) if share >= 0.8 * detected.max()
    ]
    if len(good) < 3:
        raise MissingData("It needs three [bands] that detect most of the sources.")
    bands = good[0], good[len(good) // 2], good[-1]
    blue, middle, red = (sources.magnitude(band) for band in bands)
    x, y = blue - middle, middle - red
    rows = np.flatnonzero(np.isfinite(x + y))
    if len(rows) < LEAST_POINTS:
        raise MissingData("It needs more sources that are detected in three bands.")
    names = [plain(band, 12) for band in bands]
    x_label, y_label = (" \N{MINUS SIGN} ".join(names[i : i + 2]) + " (AB mag)" for i in (0, 1))
    figure, panels = sheet(len(CLASSES), len(CLASSES), x_label, y_label, square=True)
    section = Section(
        "The sources that are called each class, over all sources in grey. Stars should trace a "
        f"narrow locus. At most {MOST_POINTS:,} of each, chosen at random, are drawn.",
        figure,
    )
    everyone = _drawn(classes, rows)
    called = [_drawn(classes, rows[classes.verdicts[rows] == k]) for k in range(len(CLASSES))]
    shown = np.concatenate([everyone, *called])
    for place, (axes, name, own) in enumerate(zip(panels, CLASSES, called, strict=True)):
        size = np.clip(40 / np.sqrt(len(own) + 1), 1.4, 3.5)
        axes.plot(x[everyone], y[everyone], color="0.85", markersize=1.4, rasterized=True, **_DOTS)
        axes.plot(x[own], y[own], color=_COLOURS[place], markersize=size, rasterized=True, **_DOTS)
        axes.set(xlim=drawing.holding(x[shown]), ylim=drawing.holding(y[shown]))
        title(axes, name, len(own))
        probability = classes.probabilities[own, place]
        section.add(kind=name, blue_colour=x[own], red_colour=y[own], probability=probability)
    return section


def confusion(classes: ClassValidation) -> Section:
    """What the labelled sources among the `classes` were called."""
    if not (table := classes.confusion()):
        raise MissingData("It needs spectra, or a column of classes in [classes].")
    section = Section(
        "What the labelled sources were called, by models that did not see the label."
    )
    for label, called in table.items():
        n = sum(called.values())
        section.add(label=label, n=n, **{f"as_{name}": count / n for name, count in called.items()})
    return section


def reliability(classes: ClassValidation) -> Section:
    """For each of the `classes` that has labels: how often a source is in it, by probability."""
    decided = {name: classes.decided(place) for place, name in enumerate(CLASSES)}
    decided = {n: d for n, d in decided.items() if min(d[1].sum(), (~d[1]).sum()) >= LEAST_ROWS}
    if not decided:
        raise MissingData(
            f"It needs {LEAST_ROWS} labelled sources in a class, and as many outside."
        )
    figure, panels = sheet(len(decided), 3, "Probability", "Share in the class", square=True)
    section = Section(
        "Held-out labelled sources, in tenths of probability, with 68% intervals. Sparse bins are "
        "joined. The points should follow the diagonal if the labels are a fair sample of the "
        "catalogue. They lie above it for a class that was favoured for labels.",
        figure,
    )
    for axes, (name, (probability, truth)) in zip(panels, decided.items(), strict=True):
        bins = split_at(np.arange(len(truth)), probability, np.arange(1, 10) / 10)
        n = np.array([len(rows) for rows in bins])
        predicted, found = np.transpose([(probability[b].mean(), truth[b].mean()) for b in bins])
        scores, colour = metrics.measure(probability, truth), _COLOURS[CLASSES.index(name)]
        axes.plot([0, 1], [0, 1], **drawing.GUIDE)
        axes.vlines(predicted, *binomial_interval(found, n), color=colour, linewidth=1)
        axes.plot(predicted, found, color=colour, markersize=4, **_DOTS)
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        title(axes, name, len(truth))
        drawing.corner_note(axes, f"Mean gap {scores['calibration_error']:.3f}")
        section.add(kind=name, n=n, predicted=predicted, found=found)
    return section


def _drawn(classes: ClassValidation, rows: np.ndarray) -> np.ndarray:
    """Some of the `rows`, in the proportions of the catalogue."""
    keys = np.random.default_rng(0).exponential(size=len(rows)) / classes.weights[rows]
    return np.asarray(rows[np.argsort(keys)[:MOST_POINTS]])
