"""What a column of shapes says of the classes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from photzplug import InputError
from photzplug.plugins.classifier.settings import Settings
from photzplug.toolkit import BLANK_WORDS, as_numbers, as_words, is_marker

_ALIKE = np.array([[1, 0, 1], [0, 1, 0], [1, 0, 1]])  # stars and quasars are both points


@dataclass(frozen=True)
class Morphology:
    """p(shape | class, magnitude), as a table that expectation-maximisation fills.

    Each source counts toward a class by its probability, so no labels are needed, nor any
    knowledge of which values mean a point. Given the class and the magnitude, the shape is taken
    to be independent of the colours.

    Attributes:
        name: The column's.
        words: The shapes of a text column, in order.
        edges: Those between the shapes of a column of numbers.
        magnitudes: Where the table is given. It is interpolated between them.
        table: Of shape (magnitudes, shapes + 1, classes). The last shape is an unknown one.
    """

    name: str
    words: list[str]
    edges: np.ndarray
    magnitudes: np.ndarray
    table: np.ndarray

    @classmethod
    def fit(
        cls,
        name: str,
        cells: np.ndarray,
        magnitude: np.ndarray,
        chances: np.ndarray,
        settings: Settings,
    ) -> Morphology:
        """`chances` are each row's probabilities before its shape is seen, and given its label."""
        words, edges = _divide(name, cells, settings)
        bright, faint = np.quantile(magnitude, [0.02, 0.98])
        nodes = np.linspace(bright, faint + 0.01, settings.magnitudes)
        n_shapes = len(words) or len(edges) + 1
        found = cls(name, words, edges, nodes, np.ones((len(nodes), n_shapes + 1, 3), np.float32))
        shapes, (node, past) = found._shapes(cells), found._between(magnitude)
        for _ in range(settings.em_steps):
            shares = chances * found._look_up(shapes, magnitude)
            shares /= shares.sum(axis=1, keepdims=True)
            counts = np.zeros(found.table.shape)
            np.add.at(counts, (node, shapes), shares * (1 - past))
            np.add.at(counts, (node + 1, shapes), shares * past)
            table = np.pad(_smoothed(counts[:, :-1], settings), [(0, 0), (0, 1), (0, 0)])
            table[:, -1] = 1
            found = replace(found, table=table.astype(np.float32))
        return found

    def likelihoods(
        self, cells: np.ndarray, magnitude: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of each class, as (rows, classes), and whether the shape is known. If not, all are 1."""
        shapes = self._shapes(cells)
        return self._look_up(shapes, magnitude), shapes >= 0

    def _look_up(self, shapes: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
        node, past = self._between(magnitude)
        return np.asarray(
            self.table[node, shapes] * (1 - past) + self.table[node + 1, shapes] * past
        )

    def _between(self, magnitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        place = np.interp(magnitude, self.magnitudes, np.arange(len(self.magnitudes)))
        node = np.minimum(place.astype(int), len(self.magnitudes) - 2)
        return node, (place - node)[:, None]

    def _shapes(self, cells: np.ndarray) -> np.ndarray:
        if not self.words:
            numbers = _numbers(self.name, cells)
            return np.where(is_marker(numbers), -1, np.searchsorted(self.edges, numbers))
        distinct, places = np.unique(np.asarray(cells), return_inverse=True)
        known = [self.words.index(w) if w in self.words else -1 for w in as_words(distinct)]
        return np.where(np.ma.getmaskarray(cells), -1, np.array(known, int)[places])


def _numbers(name: str, cells: np.ndarray) -> np.ndarray:
    where, fix = f"classes.morphology: column {name!r}", "It held numbers in training"
    return np.asarray(as_numbers(cells, where, fix=fix, truths=True), np.float64)


def _divide(name: str, cells: np.ndarray, settings: Settings) -> tuple[list[str], np.ndarray]:
    """The commonest words, or else edges that are finest at the ends, where points are found."""
    if cells.ndim != 1:
        raise InputError(f"classes.morphology: column {name!r} must hold one value per row")
    try:
        values = _numbers(name, cells)
        values = values[~is_marker(values)]
    except InputError:
        values = as_words(cells)
        values = values[~np.isin(values, (*BLANK_WORDS, "nan"))]
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        raise InputError(
            f"classes.morphology: column {name!r} has fewer than two different values, so it "
            "tells no sources apart. Name another column, or remove the key"
        )
    if values.dtype.kind == "U":
        commonest = np.argsort(-counts, kind="stable")[: settings.most_shapes]
        return distinct[commonest].tolist(), np.empty(0)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > settings.most_shapes:
        levels = np.r_[settings.quantiles, 0.5, 1 - np.array(settings.quantiles)]
        below = np.searchsorted(np.cumsum(counts), levels * len(values))
        below = np.unique(below.clip(max=len(distinct) - 2))
    return [], (distinct[below] + distinct[below + 1]) / 2


def _smoothed(counts: np.ndarray, settings: Settings) -> np.ndarray:
    """Each table leans on a coarser one: all sources, points or not, a class, then a magnitude."""
    by_class = counts.sum(axis=0)
    table = by_class.sum(axis=1, keepdims=True) + 1
    table /= table.sum()
    for finer in (by_class @ _ALIKE, by_class, counts):
        table = finer + settings.table_rows * table
        table /= table.sum(axis=-2, keepdims=True)
    return np.asarray(table)
