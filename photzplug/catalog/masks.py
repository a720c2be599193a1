"""astropy can store the mask of column x as a second column, x.mask, in any format."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from photzplug.contracts import TableReader

_SUFFIX = ".mask"


def with_masks(table: TableReader) -> TableReader:
    names = set(table.columns)
    masked = {name for name in names if name + _SUFFIX in names}
    return _MaskedTable(table, masked) if masked else table


class _MaskedTable(TableReader):
    def __init__(self, table: TableReader, masked: set[str]) -> None:
        self._table, self._masked = table, masked
        masks = {name + _SUFFIX for name in masked}
        self.columns = [name for name in table.columns if name not in masks]
        self.units, self.descriptions, self.n_rows = table.units, table.descriptions, table.n_rows

    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        masks = {name: name + _SUFFIX for name in columns if name in self._masked}
        cells = self._table.read([*columns, *masks.values()], start, stop)
        for name, mask in masks.items():
            empty = cells.pop(mask)
            if empty.dtype.kind in "biu" and empty.shape == cells[name].shape:
                cells[name] = np.ma.array(cells[name], mask=empty)
        return cells
