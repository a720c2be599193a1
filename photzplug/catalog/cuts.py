"""Tests of one column, which exclude rows, vet spectra and pick out populations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from photzplug.data.markers import TRUTH_WORDS, as_numbers, as_words, is_marker


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


@dataclass(frozen=True)
class Cut:
    """A test of one column. With no bounds and no values, it asks for true or above zero."""

    column: str
    min: float | None = None
    max: float | None = None
    values: Annotated[tuple[bool | int | float | str, ...], BeforeValidator(as_list)] | None = None

    def __post_init__(self) -> None:
        if self.values is not None and self._bounded:
            raise ValueError("give `values`, or `min` and `max`, not both")
        if self.values is not None and not self.values:
            raise ValueError("`values` is empty")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")

    def passes(self, cells: np.ndarray, where: str, start: int = 0) -> np.ndarray:
        """The cells that meet the cut. An empty cell meets none."""
        if self.values is not None:
            return self._listed(cells, self.values)
        return self._within(self._numbers(cells, where, start))

    def surely_passes(self, cells: np.ndarray, where: str, start: int = 0) -> np.ndarray:
        """As `passes`, but a marker such as -99 or 99 does not pass on a side with no bound."""
        if self.values is not None:
            return self._listed(cells, self.values)
        numbers = self._numbers(cells, where, start)
        doubted = np.zeros(len(numbers), bool)
        if self.min is None:
            doubted |= numbers < 0
        if self.max is None and not (self._bounded and cells.dtype.kind in "iu"):  # 99 counts
            doubted |= numbers > 0
        return self._within(numbers) & ~(doubted & is_marker(numbers))

    @property
    def _bounded(self) -> bool:
        return self.min is not None or self.max is not None

    def _numbers(self, cells: np.ndarray, where: str, start: int) -> np.ndarray:
        fix = "To test a column of words, list the `values` that pass"
        return as_numbers(cells, f"{where}column {self.column!r}", start, fix=fix, truths=True)

    def _within(self, numbers: np.ndarray) -> np.ndarray:
        if not self._bounded:
            return numbers > 0
        # Comparing with a Python number rounds it to the column's precision, as users expect.
        above = True if self.min is None else numbers >= self.min
        below = True if self.max is None else numbers <= self.max
        return np.logical_and(above, below)

    @staticmethod
    def _listed(cells: np.ndarray, values: tuple[Any, ...]) -> np.ndarray:
        """A file's format decides whether 3 is a number or text, so either matches either."""
        wanted = {_meaning(str(value).strip().lower()) for value in values}
        if cells.dtype.kind not in "biuf":
            words, places = np.unique(as_words(cells), return_inverse=True)
            return np.array([_meaning(word) in wanted for word in words.tolist()], bool)[places]
        passed = np.zeros(len(cells), bool)
        for number in wanted:
            if not isinstance(number, str):
                passed |= np.asarray(cells) == number
        return passed & ~np.ma.getmaskarray(cells)


def _meaning(word: str) -> str | float:
    for number in (int, float):
        try:
            return number(word)
        except ValueError:
            continue
    return TRUTH_WORDS.get(word, word)
