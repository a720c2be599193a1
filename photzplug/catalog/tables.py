"""Opening a table of any format, and finding its columns."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

from photzplug.catalog.masks import with_masks
from photzplug.catalog.memory import IN_MEMORY, MemoryTable
from photzplug.contracts import CatalogFormat, TableReader
from photzplug.data.ids import Ids, pack_ids
from photzplug.data.sources import concatenate_column
from photzplug.errors import InputError, suggest
from photzplug.plugin_host import detect

SCAN_ROWS = 1 << 14  # rows read at a time by a pass over a whole table


def open_table(
    source: Any, format: str | None = None, options: Mapping[str, Any] | None = None
) -> TableReader:
    """Open a table, to be read a range of rows at a time.

    Args:
        source: A path, or a table in memory.
        format: The name of a catalogue format. By default the file's content decides.
        options: The format's options, such as `hdu`.
    """
    if isinstance(source, TableReader):
        return source
    path = path_of(source)
    if path is None:
        return MemoryTable(source)
    with detect.as_input_error(path):
        if format is None and _is_packed(path) and not detect.recognising(CatalogFormat, path):
            raise InputError(f"{path}: of compressed files, only gzip is read. Unpack it")
        if format is None or path.is_dir():
            format = detect.identify(CatalogFormat, path)
        return with_masks(detect.open_as(CatalogFormat, path, format, options or {}))


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() in (".bz2", ".xz", ".zst", ".zip", ".7z", ".z") and path.is_file()


def find_column(table: TableReader, name: str, where: str = "") -> str:
    """The table's spelling of a column's name.

    Args:
        table: The table to look in.
        name: Matched exactly, or else ignoring case.
        where: Leads the error, if no column or several match.
    """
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
    """The table's spelling of the first of the names that it has, or None.

    Args:
        table: The table to look in.
        names: Lower-case names, the likeliest first.
    """
    spellings = {column.casefold(): column for column in reversed(table.columns)}
    return next((spellings[name] for name in names if name in spellings), None)


def path_of(source: Any) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def name_of(source: Any) -> str:
    return str(path_of(source) or IN_MEMORY)


def _as_source(value: Any) -> Path | TableReader | None:
    if value is None or isinstance(value, str | os.PathLike):
        return path_of(value)
    try:
        return open_table(value)
    except InputError as error:
        raise ValueError(str(error)) from None


# The type of an option that is a path or a table in memory. Only a path is saved with a model.
TableSource = Annotated[
    Any,
    BeforeValidator(_as_source),
    PlainSerializer(lambda source: str(source) if isinstance(source, Path) else None),
    WithJsonSchema({"type": "path or table"}),
]


def spans(n_rows: int) -> Iterator[tuple[int, int]]:
    """Starts and stops that cover a table. An empty table gets one empty span."""
    for start in range(0, max(n_rows, 1), SCAN_ROWS):
        yield start, min(start + SCAN_ROWS, n_rows)


def read_column(table: TableReader, name: str) -> np.ndarray:
    """One whole column.

    Args:
        table: The table to read.
        name: The column, as the table spells it.
    """
    return concatenate_column([table.read([name], *span)[name] for span in spans(table.n_rows)])


def read_ids(table: TableReader, name: str, where: str) -> Ids:
    """A column of ids, as `pack_ids` gives them.

    Args:
        table: The table to read.
        name: The column, as the table spells it.
        where: What messages call the column.
    """
    return pack_ids((table.read([name], *span)[name] for span in spans(table.n_rows)), where)


def _spellings(table: TableReader, name: str) -> list[str]:
    if count := table.columns.count(name):
        return [name] * count
    return [column for column in table.columns if column.casefold() == name.casefold()]
