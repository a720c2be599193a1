"""Tests of one column, which exclude rows, vet spectra and pick out populations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from photzplug.data.markers import TRUTH_WORDS, as_numbers, as_words, is_marker

Bit = Annotated[int, Field(ge=0, lt=53)]  # as many as a float holds, where cells are empty


def as_list(value: Any) -> Any:
    """Let a setting be written as one value or as several.

    Args:
        value: The setting.

    Returns:
        A list or a tuple as it is, and anything else in a list of one.
    """
    return value if isinstance(value, list | tuple) else [value]


@dataclass(frozen=True)
class Cut:
    """A test of one catalogue column, as in `exclude`, `quality` and the `column` selector.

    With no bounds and no values, a cell passes if it is true, "yes" or above zero.

    Args:
        column: The column's name.
        min: The lowest value that passes.
        max: The highest value that passes.
        values: The values that pass, in place of bounds. Text is compared in any letter case.
        bits: In place of either, a whole number passes if any of these bits, from 0, is set.

    Raises:
        ValueError: If `values` is empty, two kinds of test are given, or `min` is above `max`.
    """

    column: str
    min: float | None = None
    max: float | None = None
    values: Annotated[tuple[bool | int | float | str, ...], BeforeValidator(as_list)] | None = None
    bits: Annotated[tuple[Bit, ...], BeforeValidator(as_list)] | None = None

    def __post_init__(self) -> None:
        if self.bits is not None and (self._bounded or self.values is not None or not self.bits):
            raise ValueError("give one or more `bits`, with no `values`, `min` or `max`")
        if self.values is not None and self._bounded:
            raise ValueError("give `values`, or `min` and `max`, not both")
        if self.values is not None and not self.values:
            raise ValueError("`values` is empty")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")

    def passes(self, cells: np.ndarray, where: str, start: int = 0) -> np.ndarray:
        """Apply the cut.

        Args:
            cells: The column, or some rows of it.
            where: A prefix for errors, such as "catalog.fits: ".
            start: The first cell's row in its table, counted from 0, for errors.

        Returns:
            A mask of the cells that pass. An empty cell never does.

        Raises:
            InputError: If the cut needs numbers, and a cell holds a word.
        """
        if self.values is not None:
            return self._listed(cells, self.values)
        return self._within(self._numbers(cells, where, start))

    def surely_passes(self, cells: np.ndarray, where: str, start: int = 0) -> np.ndarray:
        """Apply the cut, but fail markers such as -99 and 99 on a side that has no bound.

        With `min` on a column of integers, 99 is an ordinary count and passes.

        Args:
            cells: The column, or some rows of it.
            where: A prefix for errors, such as "catalog.fits: ".
            start: The first cell's row in its table, counted from 0, for errors.

        Returns:
            A mask of the cells that pass.

        Raises:
            InputError: If the cut needs numbers, and a cell holds a word.
        """
        if self.values is not None or self.bits is not None:
            return self.passes(cells, where, start)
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
        if self.bits is not None:
            whole = np.where(np.isfinite(numbers) & (numbers > 0), numbers, 0).astype(np.int64)
            return whole & sum(1 << bit for bit in set(self.bits)) != 0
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
