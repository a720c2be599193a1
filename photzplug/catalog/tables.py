"""Opening a table of any format, and finding its columns."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import guards
from photzplug.catalog.masks import with_masks
from photzplug.catalog.memory import IN_MEMORY, MemoryTable
from photzplug.contracts import CatalogFormat, TableReader
from photzplug.errors import InputError, suggest
from photzplug.registry import registry

SCAN_ROWS = 1 << 16  # rows read at a time by a pass over a whole table


def open_table(
    source: Any, format: str | None = None, options: Mapping[str, Any] | None = None
) -> TableReader:
    """Open a file, whose format is told from its content if not given, or a table in memory."""
    if isinstance(source, TableReader):
        return source
    path = path_of(source)
    if path is None:
        return MemoryTable(source)
    try:
        if format is None or not path.is_file() or not path.stat().st_size:
            format = registry.identify(CatalogFormat, path)
        plugin = registry.create(CatalogFormat, format, options or {}, f"{path} as {format}")
        with guards.blaming(plugin, f"open {path}"):
            return with_masks(plugin.open(path.absolute()))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from error


def find_column(table: TableReader, name: str, where: str = "") -> str:
    """The table's spelling of `name`: exact, or else ignoring case. `where` leads the error."""
    prefix = f"{where}: " if where else ""
    found = _spellings(table, name)
    if len(found) > 1:
        raise InputError(
            f"{prefix}the name {name!r} fits {len(found)} columns "
            f"({', '.join(map(repr, found))}); rename one, or give the exact spelling"
        )
    if not found:
        raise InputError(f"{prefix}there is no column {name!r}. {suggest(name, table.columns)}")
    return found[0]


def has_column(table: TableReader, name: str) -> bool:
    return bool(_spellings(table, name))


def first_present(table: TableReader, names: Iterable[str]) -> str | None:
    """The table's spelling of the first of the names that it has."""
    spellings = {column.casefold(): column for column in reversed(table.columns)}
    return next((spellings[name] for name in names if name in spellings), None)


def describe_table(path: str | os.PathLike[str]) -> list[tuple[str, str]]:
    """Pairs of a label and its text: the format, the size, then each column's type and unit."""
    format = registry.identify(CatalogFormat, Path(path))
    table = open_table(path, format)
    lines = [("format", format), ("rows", f"{table.n_rows:,}")]
    lines.append(("columns", f"{len(table.columns):,}"))
    for name in table.columns:
        try:
            values = table.read([name], 0, min(table.n_rows, 1))[name]
            kind = "text" if values.dtype.kind in "SU" else values.dtype.name
            kind += "".join(f"[{length}]" for length in values.shape[1:])
        except InputError:
            kind = "unreadable"
        lines.append((name, f"{kind}, {table.units[name]}" if name in table.units else kind))
    return lines


def path_of(source: Any) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def name_of(source: Any) -> str:
    return str(path_of(source) or IN_MEMORY)


def spans(n_rows: int) -> Iterator[tuple[int, int]]:
    """Starts and stops that cover a table. An empty table gets one empty span."""
    for start in range(0, max(n_rows, 1), SCAN_ROWS):
        yield start, min(start + SCAN_ROWS, n_rows)


def read_column(table: TableReader, name: str) -> np.ndarray:
    parts = [table.read([name], *span)[name] for span in spans(table.n_rows)]
    masked = any(np.ma.isMaskedArray(part) for part in parts)
    return np.ma.concatenate(parts) if masked else np.concatenate(parts)


def _spellings(table: TableReader, name: str) -> list[str]:
    if count := table.columns.count(name):
        return [name] * count
    return [column for column in table.columns if column.casefold() == name.casefold()]
