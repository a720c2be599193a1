"""Columns under other names, and ids that are made of several columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from photzplug.catalog.tables import find_column, has_column
from photzplug.contracts import TableReader
from photzplug.data.ids import as_ids

_AND = "+"


def _as_one_name(value: Any) -> Any:
    listed = isinstance(value, list | tuple) and value and all(isinstance(v, str) for v in value)
    return _AND.join(value) if listed else value


# The type of a key that names the ids: a column, or a list of them, which is kept as "A+B".
IdColumns = Annotated[str | None, BeforeValidator(_as_one_name)]


def with_id(table: TableReader, name: str | None, where: str) -> TableReader:
    """A table that has its ids as one column, even if they are made of several.

    Args:
        table: The table.
        name: A column, or several as "A+B". Their cells are then joined, as in "9010_17".
        where: Leads the error, if one is missing.
    """
    if not name or _AND not in name or has_column(table, name):
        return table
    return with_aliases(table, {name: name}, where)


def with_aliases(table: TableReader, aliases: Mapping[str, str], where: str) -> TableReader:
    """The table with each key of `aliases` as a name for the column that is its value."""
    found = {}
    for alias, name in aliases.items():
        parts = [name] if has_column(table, name) else name.split(_AND)
        found[alias] = [find_column(table, part.strip(), where) for part in parts]
    return _Aliased(table, found, where) if found else table


class _Aliased(TableReader):
    def __init__(self, table: TableReader, aliases: Mapping[str, list[str]], where: str) -> None:
        self._table, self._aliases, self._where = table, aliases, where
        self.columns = [*(name for name in table.columns if name not in aliases), *aliases]
        sources = {name: aliases.get(name, [name])[0] for name in self.columns}
        self.units, self.descriptions = (
            {name: stated[own] for name, own in sources.items() if own in stated}
            for stated in (table.units, table.descriptions)
        )
        self.n_rows = table.n_rows

    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        parts = {name: self._aliases.get(name, [name]) for name in columns}
        needed = list(dict.fromkeys(own for names in parts.values() for own in names))
        cells = self._table.read(needed, start, stop)
        return {
            name: cells[own[0]] if len(own) == 1 else self._joined(own, cells)
            for name, own in parts.items()
        }

    def _joined(self, names: Sequence[str], cells: Mapping[str, np.ndarray]) -> np.ndarray:
        parts = (as_ids(cells[n], f"{self._where}, column {n!r}").astype(str) for n in names)
        ids = reduce(lambda left, right: np.strings.add(np.strings.add(left, "_"), right), parts)
        return ids.astype(f"U{np.strings.str_len(ids).max(initial=1)}")
