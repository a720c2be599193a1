"""Some rows of a table's columns, taken as numbers, flags or text."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from photzplug.catalog.spec import Cut
from photzplug.contracts import TableReader
from photzplug.errors import InputError

_BLANK = ("", "-", "--", "na", "n/a", "#n/a", "null", "none")
_YES, _NO = ("true", "t", "yes", "y"), ("false", "f", "no", "n")


class Cells:
    """Reads the rows at once. An error names the table, the column, the row and the value."""

    def __init__(
        self, table: TableReader, name: str, columns: Iterable[str], start: int, stop: int
    ) -> None:
        self.raw = table.read(list(dict.fromkeys(columns)), start, stop)
        self.n_rows = stop - start
        self._name, self._start = name, start

    def numbers(self, column: str, element: int | None = None) -> np.ndarray:
        """Numbers in the column's own precision, with NaN in empty cells."""
        values = self._scalars(column, element)
        if values.dtype.kind not in "biuf":
            return self._parsed(column, np.strings.lower(self._text(values)))
        if isinstance(values, np.ma.MaskedArray):
            return np.where(np.ma.getmaskarray(values), np.nan, values.data)
        return values

    def floats(self, column: str) -> np.ndarray:
        return self.numbers(column).astype(np.float64)

    def passes(self, cut: Cut) -> np.ndarray:
        """The rows that meet the cut. An empty cell meets none."""
        values = self._scalars(cut.column, None)
        is_text = values.dtype.kind not in "biuf"
        if cut.values is not None and any(isinstance(value, str) for value in cut.values):
            wanted = [str(value).strip().lower() for value in cut.values]
            return np.isin(np.strings.lower(self._text(values)), wanted)
        if is_text:
            text = np.strings.lower(self._text(values))
            text = np.where(np.isin(text, _YES), "1", np.where(np.isin(text, _NO), "0", text))
            numbers = self._parsed(cut.column, text)
        else:
            numbers = self.numbers(cut.column)
        if cut.values is None and cut.min is None and cut.max is None:
            return np.abs(numbers) > 0
        passed = np.ones(len(numbers), bool)
        # Comparing with a Python number rounds it to the column's precision, as users expect.
        if cut.values is not None:
            passed &= np.any([numbers == value for value in cut.values], axis=0)
        if cut.min is not None:
            passed &= numbers >= cut.min
        if cut.max is not None:
            passed &= numbers <= cut.max
        return passed

    def _scalars(self, column: str, element: int | None) -> np.ndarray:
        values = self.raw[column]
        if values.ndim == 1 and element is None:
            return values
        width = int(np.prod(values.shape[1:]))
        if (element is None and width != 1) or (element or 0) >= width:
            fix = "A band picks one with `element`, counted from 0"
            raise InputError(f"{self._name}: column {column!r} has {width} values a row. {fix}")
        return values.reshape(len(values), width)[:, element or 0]

    @staticmethod
    def _text(values: np.ndarray) -> np.ndarray:
        plain = np.asarray(values)
        text = np.strings.decode(plain, errors="replace") if plain.dtype.kind == "S" else plain
        return np.where(np.ma.getmaskarray(values), "", np.strings.strip(text.astype(str)))

    def _parsed(self, column: str, text: np.ndarray) -> np.ndarray:
        numbers = np.full(len(text), np.nan)
        for row in np.flatnonzero(~np.isin(text, _BLANK)):
            try:
                numbers[row] = float(text[row])
            except ValueError:
                raise InputError(
                    f"{self._name}: column {column!r} must hold numbers, but row "
                    f"{self._start + row + 1:,} has {str(text[row])[:40]!r}. "
                    "Write a plain number, such as 1234.5, or leave the cell empty"
                ) from None
        return numbers
