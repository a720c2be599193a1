"""LePHARE's contexts: a number for each row, whose bits say which bands to use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import CatalogFormat, InputError, TableReader, open_table
from photzplug.toolkit import as_numbers, find_column


@dataclass
class WithContexts(CatalogFormat):
    """Any table, with the bands that a row's LePHARE context leaves out read as not observed.

    `bits` are the bands' columns of values, from the lowest bit of the column `context` up.
    `names` are those of all the columns, for text that has no header.
    """

    name = "lephare-input"

    context: str = "context"
    bits: tuple[str, ...] = ()
    names: list[str] | None = None

    @classmethod
    def identify(cls, path: Path) -> bool:
        return False

    def open(self, path: Path) -> TableReader:
        table = open_with_names(path, self.names)
        context, *bits = (find_column(table, n, str(path)) for n in (self.context, *self.bits))
        return _Masked(table, context, bits)


def open_with_names(path: Path, names: list[str] | None) -> TableReader:
    return open_table(path, "text", {"names": names}) if names else open_table(path)


def as_contexts(cells: np.ndarray, column: str) -> np.ndarray:
    """Whole numbers, in which -1 has every bit set: a context of 0 or less means all bands."""
    if cells.dtype.kind not in "iu":
        cells = np.nan_to_num(as_numbers(cells, f"column {column!r}"))
        if (cells % 1).any() or (cells >= 2.0 ** (np.finfo(cells.dtype).nmant + 1)).any():
            raise InputError(f"column {column!r} should hold contexts, as exact whole numbers")
    contexts = np.ma.filled(cells, 0).astype(np.int64)
    return np.where(contexts > 0, contexts, -1)


class _Masked(TableReader):
    def __init__(self, table: TableReader, context: str, bits: Sequence[str]) -> None:
        self._table, self._context, self._bits = table, context, bits
        self.columns, self.units, self.n_rows = table.columns, table.units, table.n_rows

    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        cells = self._table.read(list(dict.fromkeys([*columns, self._context])), start, stop)
        contexts = as_contexts(cells[self._context], self._context)
        for bit, name in enumerate(self._bits):
            if name in cells:
                cells[name] = np.ma.masked_where((contexts >> bit) & 1 == 0, cells[name])
        return {name: cells[name] for name in columns}
