"""A catalogue's column names, and some rows by which to check what the names suggest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.astro.column_names import columns_named, usable_numbers
from photzplug.catalog import Catalog, CatalogSpec, open_table, units
from photzplug.data.sources import Sources
from photzplug.errors import InputError

_SPANS, _SPAN_ROWS = 10, 2000


class Sample:
    """`cells` has rows from all through the table, for each column with one value a row."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        self.table = open_table(self.path)
        n_rows = self.table.n_rows
        if not n_rows:
            raise InputError(f"{path} has no rows")
        starts = range(0, n_rows, max(-(-n_rows // _SPANS), _SPAN_ROWS))
        self._spans = [(start, min(start + _SPAN_ROWS, n_rows)) for start in starts]
        readable = self._read([name for name, n in Counter(self.table.columns).items() if n == 1])
        if not readable:
            self.table.read(self.table.columns, *self._spans[0])  # to raise the file's own fault
        self.cells = {name: cells for name, cells in readable.items() if cells.ndim == 1}

    def named(self, *patterns: str) -> list[str]:
        """The columns that fit one of the `patterns`, as `columns_named` finds them."""
        return columns_named(self.cells, *patterns)

    def numbers(self, name: str) -> np.ndarray:
        """The values in the column `name` that are numbers, and not markers."""
        return usable_numbers(self.cells[name])

    def typical(self, name: str) -> float:
        """The median of the positive values in the column `name`, or NaN."""
        numbers = self.numbers(name)
        return float(np.median(numbers[numbers > 0])) if (numbers > 0).any() else np.nan

    def looks_like_magnitudes(self, name: str) -> bool:
        """Whether the values in the column `name` lie where apparent magnitudes do."""
        size = units.magnitudes(self.unit(name))
        numbers = size * self.numbers(name)
        numbers = numbers[numbers > 0]
        return 8 < size * self.typical(name) < 35 and bool(
            np.mean((numbers > 5) & (numbers < 40)) > 0.9
        )

    def unit(self, name: str) -> str:
        """The unit that the file states for the column `name`, or ""."""
        return self.table.units.get(name, "")

    def catalog(self, settings: Mapping[str, Any], columns: Iterable[str] = ()) -> Catalog:
        """The whole table as a run would open it, with these `settings` and further `columns`."""
        return Catalog(self.table, CatalogSpec.parse(settings), columns, name=str(self.path))

    def sources(self, settings: Mapping[str, Any], columns: Iterable[str] = ()) -> Sources:
        """The sampled rows as a run would read them, with these `settings` and `columns`."""
        catalog = self.catalog(settings, columns)
        return Sources.concatenate([catalog.read(*span) for span in self._spans])

    def _read(self, names: list[str]) -> dict[str, np.ndarray]:
        """Halves the list until the columns that cannot be read are left out."""
        try:
            parts = [self.table.read(names, *span) for span in self._spans]
        except InputError:
            half = len(names) // 2
            return self._read(names[:half]) | self._read(names[half:]) if half else {}
        return {name: np.ma.concatenate([part[name] for part in parts]) for name in names}
