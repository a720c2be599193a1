"""A catalogue's column names, and some rows by which to check what the names suggest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.astro.column_names import columns_named, usable_numbers
from photzplug.catalog import Catalog, CatalogSpec, units
from photzplug.commands.spread import Spread
from photzplug.data.ids import require_unique
from photzplug.data.sources import Sources, concatenate_column
from photzplug.errors import InputError

_SPANS, _SPAN_ROWS = 10, 2000


class Sample:
    """Rows from all through a table, or through several partitions of a folder or glob.

    Attributes:
        table: The table, or the first of the partitions.
        is_partitioned: Whether `path` is a folder or glob.
        cells: The rows of each column that has one value a row.
        vectors: Those of each column that has several.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        spread = Spread(self.path)
        self.is_partitioned = spread.is_partitioned
        self._tables = {file: table for file, table in spread.tables.items() if table.n_rows}
        if not self._tables:
            raise InputError(f"{path} has no rows")
        self.table = next(iter(self._tables.values()))
        n_spans = max(_SPANS // len(self._tables), 1)
        self._spans = [
            (file, start, min(start + _SPAN_ROWS, table.n_rows))
            for file, table in self._tables.items()
            for start in range(0, table.n_rows, max(-(-table.n_rows // n_spans), _SPAN_ROWS))
        ]
        common = set.intersection(*(set(table.columns) for table in self._tables.values()))
        names = [name for name, n in Counter(self.table.columns).items() if n == 1]
        readable = self._read([name for name in names if name in common])
        if not readable:
            self.table.read(self.table.columns, *self._spans[0][1:])  # to raise the file's fault
        self.cells = {name: cells for name, cells in readable.items() if cells.ndim == 1}
        self.vectors = {name: cells for name, cells in readable.items() if cells.ndim == 2}

    def named(self, *patterns: str) -> list[str]:
        """The columns that fit one of the `patterns`, as `columns_named` finds them."""
        return columns_named(self.cells, *patterns)

    def numbers(self, name: str, element: int | None = None) -> np.ndarray:
        """The values that are numbers, and not markers, in the column `name` or an `element`."""
        cells = self.cells[name] if element is None else self.vectors[name][:, element]
        return usable_numbers(cells)

    def typical(self, name: str, element: int | None = None) -> float:
        """The median of the positive values in the column `name` or an `element`, or NaN."""
        numbers = self.numbers(name, element)
        return float(np.median(numbers[numbers > 0])) if (numbers > 0).any() else np.nan

    def looks_like_magnitudes(self, name: str, brightest: float = 8) -> bool:
        """Whether the column `name` lies where magnitudes do, its median past `brightest`."""
        size = units.magnitudes(self.unit(name))
        numbers = size * self.numbers(name)
        numbers = numbers[numbers > 0]
        return brightest < size * self.typical(name) < 35 and bool(
            np.mean((numbers > brightest - 3) & (numbers < 40)) > 0.9
        )

    def unit(self, name: str) -> str:
        """The unit that the file states for the column `name`, or ""."""
        return self.table.units.get(name, "")

    def ids(self, name: str | list[str]) -> np.ndarray:
        """Every id of the sampled partitions, by one `name` or several, checked to be unique."""
        ids = concatenate_column([self._open(file, {"id": name}).ids() for file in self._tables])
        require_unique(ids, f"{self.path}, column {name!r}")
        return ids

    def sources(self, settings: Mapping[str, Any], columns: Iterable[str] = ()) -> Sources:
        """The sampled rows as a run would read them, with these `settings` and `columns`."""
        catalogs = {file: self._open(file, settings, columns) for file in self._tables}
        return Sources.concatenate([catalogs[file].read(*span) for file, *span in self._spans])

    def _open(
        self, file: Path, settings: Mapping[str, Any], columns: Iterable[str] = ()
    ) -> Catalog:
        return Catalog(self._tables[file], CatalogSpec.parse(settings), columns, name=str(file))

    def _read(self, names: list[str]) -> dict[str, np.ndarray]:
        """Halves the list until the columns that cannot be read are left out."""
        try:
            parts = [self._tables[file].read(names, *span) for file, *span in self._spans]
        except InputError:
            half = len(names) // 2
            return self._read(names[:half]) | self._read(names[half:]) if half else {}
        return {name: np.ma.concatenate([part[name] for part in parts]) for name in names}
