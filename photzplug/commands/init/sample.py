"""A catalogue's column names, and some rows by which to check what the names suggest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.astro.column_names import columns_named, usable_numbers
from photzplug.catalog import Catalog, CatalogSpec, units
from photzplug.commands.spread import Spread, readable
from photzplug.contracts import TableReader
from photzplug.data.ids import require_unique
from photzplug.data.sources import Sources, concatenate_column
from photzplug.errors import InputError

_SPANS, _SPAN_ROWS = 10, 2000


class _Remembering(TableReader):
    """A table that keeps the spans that it is told to, as each trial of a band reads them again."""

    def __init__(self, table: TableReader) -> None:
        self.columns, self.units, self.n_rows = table.columns, table.units, table.n_rows
        self._table, self._kept = table, dict[tuple[int, int], dict[str, np.ndarray]]()

    def keep(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        cells = self._table.read(columns, start, stop)
        self._kept.setdefault((start, stop), {}).update(cells)
        return cells

    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        kept = self._kept.get((start, stop), {})
        if all(name in kept for name in columns):
            return {name: kept[name] for name in columns}
        return self._table.read(columns, start, stop)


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
        self._tables = {file: _Remembering(t) for file, t in spread.tables.items() if t.n_rows}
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
        found = readable([name for name in names if name in common], self._read)
        if not found:
            self.table.read(self.table.columns, *self._spans[0][1:])  # to raise the file's fault
        self._typical: dict[tuple[str, int | None], float] = {}
        self.cells = {name: cells for name, cells in found.items() if cells.ndim == 1}
        self.vectors = {name: cells for name, cells in found.items() if cells.ndim == 2}

    def named(self, *patterns: str) -> list[str]:
        """The columns that fit one of the `patterns`, as `columns_named` finds them."""
        return columns_named(self.cells, *patterns)

    def numbers(self, name: str, element: int | None = None) -> np.ndarray:
        """The values that are numbers, and not markers, in the column `name` or an `element`."""
        cells = self.cells[name] if element is None else self.vectors[name][:, element]
        return usable_numbers(cells)

    def typical(self, name: str, element: int | None = None) -> float:
        """The median of the positive values in the column `name` or an `element`, or NaN."""
        if (name, element) not in self._typical:
            numbers = self.numbers(name, element)
            positive = numbers[numbers > 0]
            self._typical[name, element] = float(np.median(positive)) if len(positive) else np.nan
        return self._typical[name, element]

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

    def _read(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        parts = [self._tables[file].keep(names, *span) for file, *span in self._spans]
        return {name: np.ma.concatenate([part[name] for part in parts]) for name in names}
