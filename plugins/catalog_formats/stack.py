"""Tables of the same columns in one file, such as one for each chip, read as one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from photzplug import InputError, TableReader

from .blocks import Block, joined


def stack(path: Path, tables: dict[str, TableReader], option: str) -> TableReader:
    """The first table, followed by all the others that have its columns.

    Args:
        path: The file, for messages.
        tables: The file's tables in order, by their numbers.
        option: The format's option that picks one table by its number.

    Returns:
        One table. Those of quite other columns, such as a list of filters, are left out.
    """
    (number, first), *others = tables.items()
    parts, names = [first], {name.casefold() for name in first.columns}
    for other, table in others:
        own = {name.casefold() for name in table.columns}
        if own == names and _units(table) == _units(first):
            parts.append(table)
        elif table.n_rows and len(own & names) >= 0.75 * len(own | names):
            what = f"the columns {', '.join(sorted(own ^ names)[:5])}" if own != names else "units"
            raise InputError(
                f"{path}: tables {number} and {other} are alike, but differ in {what}. Make them "
                f"the same, or choose one, as in catalog_options = {{ {option} = {number} }}"
            )
    return _Stack(path, parts) if parts[1:] else first


def _units(table: TableReader) -> dict[str, str]:
    return {name.casefold(): unit for name, unit in table.units.items()}


class _Stack(TableReader):
    def __init__(self, path: Path, parts: list[TableReader]) -> None:
        self._path, self._parts = path, parts
        self._starts = [0, *accumulate(part.n_rows for part in parts)]
        self.columns, self.units, self.n_rows = parts[0].columns, parts[0].units, self._starts[-1]

    def read(self, columns: Sequence[str], start: int, stop: int) -> Block:
        pieces: dict[str, list[np.ndarray]] = {name: [] for name in columns}
        for part, first in zip(self._parts, self._starts, strict=False):
            if (low := max(start - first, 0)) < (high := min(stop - first, part.n_rows)):
                spelled = {name.casefold(): name for name in part.columns}
                own = [n if n in part.columns else spelled[n.casefold()] for n in pieces]
                cells = part.read(own, low, high)
                for name, spelling in zip(pieces, own, strict=True):
                    pieces[name].append(cells[spelling])
        for name, arrays in pieces.items():
            if not arrays:
                return self._parts[0].read(columns, 0, 0)
            if len({(array.dtype.kind in "SU", array.shape[1:]) for array in arrays}) > 1:
                raise InputError(f"{self._path}: its tables differ in the type of column {name!r}")
        return {name: joined(arrays) for name, arrays in pieces.items()}
