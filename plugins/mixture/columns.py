"""Features from catalogue columns of any kind: fluxes with markers, classes, text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from photzplug import InputError, Sources, as_words

MARKERS = (0, -1, -9, -99, -99.9, -99.99, -999, -9999, -99999, 99, 99.9, 99.99, 999, 9999, 99999)
BLANKS = ("", "nan", "none", "null", "-", "--", "na", "n/a", "<na>")
MAX_CLASSES = 16
MIN_CLASS_ROWS = 5
N_KNOTS = 33


@dataclass(frozen=True)
class Column:
    """Turns one column into a rank, a logarithmic size, a mark that these are known, and classes.

    Neither rank nor size depends on the units. The classes are the commonest words of a text
    column, the values of a numeric one that has only a few, or else its markers.
    A blank cell, and a class that training never saw, give zeros throughout.
    """

    name: str
    is_text: bool
    classes: list[str] | list[float]
    markers: list[float]
    knots: np.ndarray

    @classmethod
    def fit(cls, name: str, sources: Sources) -> Column:
        try:
            numbers = _numbers(name, sources)
        except InputError:
            words = as_words(_cells(name, sources))
            return cls(name, True, _commonest(words[~np.isin(words, BLANKS)]), [], np.empty(0))
        numbers = numbers[np.isfinite(numbers)]
        distinct = np.unique(numbers)
        ordinary = distinct[~_is_among(distinct, MARKERS)]
        if len(ordinary) < 2:
            return cls(name, False, _commonest(numbers), [], np.empty(0))
        markers = [float(m) for m in MARKERS if not ordinary[0] < m < ordinary[-1]]
        few = len(distinct) <= MAX_CLASSES
        classes = _commonest(numbers if few else numbers[_is_among(numbers, markers)])
        return cls(name, False, classes, markers, np.quantile(ordinary, np.linspace(0, 1, N_KNOTS)))

    def describe(self) -> str:
        if len(self.knots):
            values = np.array(self.classes, float)
            markers = ", ".join(f"{value:g}" for value in values[_is_among(values, self.markers)])
            return f"{self.name} is used as a number{f', apart from {markers}' if markers else ''}."
        if self.classes:
            return f"{self.name} is used as a class: {', '.join(map(str, self.classes))}."
        return f"{self.name} has too few values in the training rows to be used."

    def encode(self, sources: Sources) -> np.ndarray:
        if self.is_text:
            return as_words(_cells(self.name, sources))[:, None] == np.array(self.classes, str)
        numbers = _numbers(self.name, sources)
        marks = _matches(numbers, self.classes)
        if not len(self.knots):
            return marks
        known = np.isfinite(numbers) & ~_is_among(numbers, self.markers)
        rank = np.interp(numbers, self.knots, np.linspace(-2, 2, N_KNOTS))
        softening = np.abs(self.knots[self.knots != 0]).min()
        # The outermost knots may be wild values, so they do not set the scale.
        low, high = np.arcsinh(self.knots[[1, -2]] / softening)
        size = np.interp(np.arcsinh(numbers / softening), [low, high], [-2, 2])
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
    if cells.dtype.kind in "biuf":
        return sources.numbers(name)
    words = as_words(cells)
    for word, number in (("true", "1"), ("false", "0")):
        words = np.where(words == word, number, words)
    try:
        return np.where(np.isin(words, BLANKS), "nan", words).astype(np.float64)
    except ValueError as error:
        raise InputError(f"features: column {name!r} held numbers in training: {error}") from None


def _matches(numbers: np.ndarray, values: Sequence[str | float]) -> np.ndarray:
    # With a tolerance, as -99.9 in a float32 column is not -99.9.
    return np.isclose(numbers[:, None], np.array(values, float), rtol=1e-6, atol=0)


def _is_among(numbers: np.ndarray, values: Sequence[str | float]) -> np.ndarray:
    return np.asarray(_matches(numbers, values).any(axis=1))


def _commonest(values: np.ndarray) -> list:
    distinct, counts = np.unique(values, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:MAX_CLASSES]
    return distinct[order[counts[order] >= MIN_CLASS_ROWS]].tolist()
