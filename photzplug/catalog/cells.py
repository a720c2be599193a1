"""Some rows of a table's columns, taken as numbers, flags or text."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from photzplug.catalog.cuts import Cut
from photzplug.contracts import TableReader
from photzplug.data.markers import as_numbers
from photzplug.errors import InputError
from photzplug.plugin_host import calls


class Cells:
    """Reads the rows at once. An error names the table, the column, the row and the value."""

    def __init__(
        self, table: TableReader, name: str, columns: Iterable[str], start: int, stop: int
    ) -> None:
        self.raw = calls.read_cells(table, list(dict.fromkeys(columns)), start, stop)
        self.n_rows = stop - start
        self._name, self._start = name, start

    def numbers(self, column: str, element: int | None = None) -> np.ndarray:
        """Numbers in the column's own precision, with NaN in empty cells."""
        what = f"{self._name}: column {column!r}"
        return as_numbers(self._scalars(column, element), what, self._start)

    def floats(self, column: str) -> np.ndarray:
        return self.numbers(column).astype(np.float64)

    def passes(self, cut: Cut, *, surely: bool = False) -> np.ndarray:
        test = cut.surely_passes if surely else cut.passes
        return test(self._scalars(cut.column, None), f"{self._name}: ", self._start)

    def _scalars(self, column: str, element: int | None) -> np.ndarray:
        values = self.raw[column]
        if values.ndim == 1 and element is None:
            return values
        width = int(np.prod(values.shape[1:]))
        if (element is None and width != 1) or (element or 0) >= width:
            fix = "A band picks one with `element`, counted from 0"
            raise InputError(f"{self._name}: column {column!r} has {width} values a row. {fix}")
        return values.reshape(len(values), width)[:, element or 0]
