"""Features from catalogue columns of any kind: fluxes with markers, classes, text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from photzplug import InputError, Sources
from photzplug.plugins.mixture.tuning import MixtureTuning
from photzplug.toolkit import BLANK_WORDS, as_numbers, as_words, is_marker


@dataclass(frozen=True)
class Column:
    """Turns one column into a rank, a logarithmic size, a mark that these are known, and classes.

    Neither rank nor size depends on the units. The classes are the commonest words of a text
    column, the values of a numeric one that has only a few, or else its markers.
    A blank cell, a number outside `bounds`, and a marker or class that training never saw, give
    zeros throughout. A column saved without `bounds` knows only its `markers`.
    """

    name: str
    is_text: bool
    classes: list[str] | list[float]
    markers: list[float]
    knots: np.ndarray
    bounds: list[float] | None = None

    @classmethod
    def fit(cls, name: str, sources: Sources, tuning: MixtureTuning) -> Column:
        try:
            numbers = _numbers(name, sources)
        except InputError:
            words = as_words(_cells(name, sources))
            words = words[~np.isin(words, (*BLANK_WORDS, "nan"))]
            return cls(name, True, _commonest(words, tuning), [], np.empty(0))
        numbers = numbers[np.isfinite(numbers)]
        distinct, counts = np.unique(numbers, return_counts=True)
        plain = ~is_marker(distinct, doubtful=True)
        if plain.sum() < 2:
            return cls(name, False, _commonest(numbers, tuning), [], np.empty(0))
        low, high = _bounds(distinct[plain], counts[plain], tuning)
        ordinary = distinct[plain & (distinct >= low) & (distinct <= high)]
        markers = _commonest(numbers[(numbers < ordinary[0]) | (numbers > ordinary[-1])], tuning)
        classes = _commonest(numbers, tuning) if len(distinct) <= tuning.most_classes else markers
        knots = np.quantile(ordinary, np.linspace(0, 1, tuning.n_knots))
        return cls(name, False, classes, markers, knots, [low, high])

    def describe(self) -> str:
        if len(self.knots):
            values = np.array(self.classes, float)
            markers = ", ".join(f"{value:g}" for value in values[_is_among(values, self.markers)])
            return f"{self.name} is used as a number{f', apart from {markers}' if markers else ''}."
        if self.classes:
            return f"{self.name} is used as a class: {', '.join(map(str, self.classes))}."
        return f"{self.name} has too few values in the training rows to be used."

    def encode(self, sources: Sources, scale: float) -> np.ndarray:
        """The network's inputs, with rank and size between -`scale` and `scale`."""
        if self.is_text:
            return as_words(_cells(self.name, sources))[:, None] == np.array(self.classes, str)
        numbers = _numbers(self.name, sources)
        marks = _matches(numbers, self.classes)
        if not len(self.knots):
            return marks
        known = np.isfinite(numbers) & ~_is_among(numbers, self.markers)
        if self.bounds is not None:
            unusual = (numbers < self.knots[0]) | (numbers > self.knots[-1])
            known &= ~(unusual & is_marker(numbers, doubtful=True))
            known &= (numbers >= self.bounds[0]) & (numbers <= self.bounds[1])
        numbers = np.where(known, numbers, 0)
        rank = np.interp(numbers, self.knots, np.linspace(-scale, scale, len(self.knots)))
        softening = np.abs(self.knots[self.knots != 0]).min()
        # The outermost knots may be wild values, so they do not set the scale.
        low, high = np.arcsinh(self.knots[[1, -2]] / softening)
        size = np.interp(np.arcsinh(numbers / softening), [low, high], [-scale, scale])
        return np.column_stack([np.where(known, rank, 0), np.where(known, size, 0), known, marks])


def _cells(name: str, sources: Sources) -> np.ndarray:
    if name not in sources.columns:
        raise InputError(f"features: the catalogue has no column {name!r}")
    cells = sources.columns[name]
    if cells.ndim != 1:
        raise InputError(f"features: column {name!r} must hold one value per row")
    return cells


def _numbers(name: str, sources: Sources) -> np.ndarray:
    cells = _cells(name, sources)
    fix = "It held numbers in training"
    numbers = as_numbers(cells, f"features: column {name!r}", fix=fix, truths=True)
    return np.asarray(numbers, np.float64)


def _bounds(distinct: np.ndarray, counts: np.ndarray, tuning: MixtureTuning) -> tuple[float, float]:
    """The limits of a column's real values: on each side, the first wide gap from the median out.

    Args:
        distinct: The column's values, sorted. A fill value counts once here, however common it is.
        counts: How many rows hold each.
        tuning: What counts as wide.
    """
    centre = distinct[(len(distinct) - 1) // 2]
    offsets = np.abs(distinct - centre)
    spread = np.quantile(offsets[offsets > 0], 0.5, method="lower")
    # A value that many rows share, where the others hardly repeat, needs less of a gap.
    piled = counts >= tuning.least_class_rows * np.median(counts)
    piled &= len(distinct) > tuning.most_classes
    reaches = []
    for side in (np.flatnonzero(distinct <= centre)[::-1], np.flatnonzero(distinct >= centre)):
        extent = np.maximum(offsets[side] / spread, 1)
        with np.errstate(over="ignore"):
            # The longer a tail is already, the wider the gaps that it may have.
            allowed = tuning.least_fill_gap * extent**1.5
        allowed[:-1] = np.where(piled[side[1:]], 3 * extent[:-1], allowed[:-1])
        # Many different values beyond a gap are a population, not fill values.
        outer = np.arange(1, len(side)) >= len(side) - max(tuning.most_fills, len(distinct) // 100)
        last = np.argmax(np.append(outer & (extent[1:] > allowed[:-1]), True))
        reaches.append(allowed[last] * spread)
    return float(centre - reaches[0]), float(centre + reaches[1])


def _matches(numbers: np.ndarray, values: Sequence[str | float]) -> np.ndarray:
    # With a tolerance, as -99.9 in a float32 column is not -99.9.
    return np.isclose(numbers[:, None], np.array(values, float), rtol=1e-6, atol=0)


def _is_among(numbers: np.ndarray, values: Sequence[str | float]) -> np.ndarray:
    return np.asarray(_matches(numbers, values).any(axis=1))


def _commonest(values: np.ndarray, tuning: MixtureTuning) -> list:
    distinct, counts = np.unique(values, return_counts=True)
    order = np.argsort(-counts, kind="stable")[: tuning.most_classes]
    return distinct[order[counts[order] >= tuning.least_class_rows]].tolist()
