"""Tables in memory. Each kind is known by its attributes, so its library is never imported here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from photzplug import limits
from photzplug.contracts import TableReader
from photzplug.errors import InputError

IN_MEMORY = "the table in memory"

_ARROW_NUMBERS = {"bool": "bool", "halffloat": "float16", "float": "float32", "double": "float64"}
_ARROW_NUMBERS |= {f"{u}int{n}": f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)}


class MemoryTable(TableReader):
    """An astropy Table, a DataFrame, an Arrow table, a structured array or a dict of arrays."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self.units: dict[str, str] = {}
        self.descriptions: dict[str, str] = {}
        self._ranges: dict[str, range] = {}
        if hasattr(type(table), "colnames"):
            keys = self._adopt(table.columns)
        elif hasattr(table, "iloc"):
            if levels := [n for n in table.index.names if n is not None and n not in table.columns]:
                self._table = table = table.reset_index(levels)
            keys, self.n_rows = list(table.columns), len(table)
        elif hasattr(table, "column_names"):
            self._ranges = _pandas_ranges(table)
            keys, self.n_rows = [*self._ranges, *table.column_names], table.num_rows
            for field in table.schema:
                for key, stated in ((b"unit", self.units), (b"description", self.descriptions)):
                    if text := (field.metadata or {}).get(key):
                        stated[field.name] = text.decode(errors="replace")
        elif isinstance(table, Mapping):
            keys = self._adopt(table)
        elif isinstance(table, np.ndarray) and table.dtype.names:
            keys = self._adopt({name: table[name] for name in table.dtype.names})
        else:
            raise InputError(
                f"a {type(table).__name__} is not a table. Give a path, an astropy Table, "
                "a DataFrame, an Arrow table, a structured array or a dict of arrays"
            )
        self.columns = [str(key) for key in keys]
        self._keys = dict(zip(self.columns, keys, strict=True))

    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        cells = {}
        for name in columns:
            if name in self._ranges:
                part = self._ranges[name][start:stop]
                cells[name] = part.start + part.step * np.arange(len(part))
                continue
            try:
                cells[name] = _as_array(self._table[self._keys[name]], start, stop)
            except ValueError as error:
                raise InputError(f"column {name!r} cannot be read: {error}") from error
        return cells

    def _adopt(self, columns: Mapping[Any, Any]) -> list[Any]:
        self._table = dict(columns)
        self.n_rows = 0
        for place, (key, values) in enumerate(self._table.items()):
            if isinstance(values, str) or not hasattr(values, "__len__"):
                raise InputError(f"{IN_MEMORY}: column {key!r} is one value, not an array")
            if place and len(values) != self.n_rows:
                raise InputError(
                    f"{IN_MEMORY}: column {key!r} has {len(values):,} rows, "
                    f"but those before it have {self.n_rows:,}"
                )
            self.n_rows = len(values)
            if isinstance(values, list | tuple):
                try:
                    self._table[key] = np.asarray(values)
                except ValueError:
                    raise InputError(f"{IN_MEMORY}: {key!r} has rows of unequal length") from None
            elif unit := str(getattr(values, "unit", None) or ""):
                self.units[str(key)] = unit
            if text := getattr(values, "description", None):
                self.descriptions[str(key)] = str(text)
        return list(self._table)


def _pandas_ranges(table: Any) -> dict[str, range]:
    """pandas gives Arrow an index of evenly spaced ids as metadata, and not as a column."""
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (table.schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index["name"] not in (None, *table.column_names)
    }
    # A table that was sliced or filtered keeps metadata that no longer describe it.
    return {name: ids for name, ids in ranges.items() if len(ids) == table.num_rows}


def _as_array(column: Any, start: int, stop: int) -> np.ndarray:
    if hasattr(column, "iloc"):
        values, empty = _from_pandas(column, start, stop)
    elif hasattr(column, "null_count"):
        values, empty = _from_arrow(column[start:stop])
    else:
        values, empty = np.asarray(getattr(column, "unmasked", column))[start:stop], None
        if (mask := getattr(column, "mask", np.ma.nomask)) is not np.ma.nomask:
            empty = np.asarray(mask)[start:stop]
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if values.dtype.kind in "OT":
        values, empty = _from_objects(values, empty)
    return np.ma.array(values, mask=empty) if empty is not None and empty.any() else values


def _from_pandas(series: Any, start: int, stop: int) -> tuple[np.ndarray, np.ndarray | None]:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return series.to_numpy()[start:stop], None
    series = series.iloc[start:stop]
    plain = getattr(series.dtype, "numpy_dtype", np.dtype(object))
    if plain.kind in "biuf":
        # Left to itself, pandas sends integers that have gaps through floats.
        return series.to_numpy(plain, na_value=plain.type(0)), series.isna().to_numpy()
    return series.to_numpy(object), series.isna().to_numpy()


def _from_arrow(column: Any) -> tuple[np.ndarray, np.ndarray | None]:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type) or pa.types.is_decimal(column.type):
        column = column.cast("int64" if getattr(column.type, "scale", 1) == 0 else "float64")
    if str(column.type) in _ARROW_NUMBERS:
        return _from_buffers(column, np.dtype(_ARROW_NUMBERS[str(column.type)]))
    empty = np.asarray(column.is_null()) if column.null_count else None
    values = column.to_numpy(zero_copy_only=False)
    if values.dtype.kind == "O" and column.type in (pa.string(), pa.large_string()):
        values = values if empty is None else np.where(empty, "", values)
        values = values.astype(f"U{_width(values.tolist())}")
    return values, empty


def _from_buffers(column: Any, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray | None]:
    """Arrow's own conversion imports pandas, and sends integers that have gaps through floats."""
    if not len(column):
        return np.empty(0, dtype), None
    if hasattr(column, "chunks"):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    (given, cells), rows = column.buffers(), slice(column.offset, column.offset + len(column))

    def bits(buffer: Any) -> np.ndarray:
        packed = np.frombuffer(buffer, np.uint8, -(-rows.stop // 8))[rows.start // 8 :]
        return np.unpackbits(packed, bitorder="little")[rows.start % 8 :][: len(column)].view(bool)

    values = bits(cells) if dtype.kind == "b" else np.frombuffer(cells, dtype, rows.stop)[rows]
    values.flags.writeable = False
    if not column.null_count:
        return values, None
    empty = ~bits(given)
    return np.where(empty, dtype.type(np.nan if dtype.kind == "f" else 0), values), empty


def _from_objects(values: np.ndarray, empty: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Python objects as the plain type that they share."""
    if empty is None:
        empty = np.array([value is None for value in values.tolist()], bool)
    objects = values[~empty].tolist()
    _width([cell for cell in objects if isinstance(cell, str | bytes)])
    try:
        given = np.array(objects)
    except ValueError:  # lists of unequal lengths
        return values, empty
    if given.dtype.kind == "O" or not len(given):
        given = given.astype(str)
    plain = np.zeros((len(values), *given.shape[1:]), given.dtype)
    plain[~empty] = given
    return plain, np.broadcast_to(empty, plain.T.shape).T


def _width(texts: list[Any]) -> int:
    """The longest text's length. NumPy pads every cell to it, so it is limited."""
    width = max(map(len, texts), default=0)
    if width > limits.MAX_TEXT_CELL:
        raise ValueError(f"a cell has {width:,} characters; the limit is {limits.MAX_TEXT_CELL:,}")
    return width or 1
