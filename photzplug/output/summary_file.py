"""photoz.fits and photoz.parquet, written from parts so that memory does not grow with the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.contracts import OutputColumn
from photzplug.data.packed_text import to_utf8
from photzplug.errors import ConfigError
from photzplug.output import fits_header, metadata
from photzplug.storage.names import OUTPUT_FORMAT_VERSION

Columns = dict[str, np.ndarray]
Parts = Callable[[], Iterator[Columns]]

_FITS_NAME_LENGTH = 68
_PARTS_PER_ROW_GROUP = 16


def write_fits(
    path: Path, parts: Parts, n_rows: int, described: Mapping[str, OutputColumn]
) -> None:
    record, nulls = _fits_layout(parts)
    header = fits_header.table_header("PHOTOZ", record, n_rows)
    header["PZFORMAT"] = OUTPUT_FORMAT_VERSION, "photzplug output format"
    metadata.add_to_header(header, list(next(parts())), described)
    for place in nulls:
        header[f"TNULL{place + 1}"] = np.iinfo(record[place].base).min
    with path.open("wb") as file:
        file.write(fits_header.to_bytes(fits_header.PRIMARY) + fits_header.to_bytes(header))
        for part in parts():
            rows = np.empty(len(part["id"]), record.newbyteorder(">"))
            for name, values in zip(record.names or (), part.values(), strict=True):
                _store(rows[name], values)
            file.write(rows.view(np.uint8).data)
        file.write(bytes(-file.tell() % fits_header.BLOCK))


def write_parquet(
    path: Path, parts: Parts, n_rows: int, described: Mapping[str, OutputColumn]
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.table({name: _for_arrow(v) for name, v in part.items()}) for part in parts())
    group = _next_group(tables)
    schema = metadata.described_schema(group[0].schema, described)
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        while group:
            writer.write_table(pa.concat_tables([table.cast(schema) for table in group]))
            group = _next_group(tables)


WRITERS = {"fits": write_fits, "parquet": write_parquet}


def _next_group(tables: Iterable[Any]) -> list[Any]:
    return list(islice(tables, _PARTS_PER_ROW_GROUP))


def _fits_layout(parts: Parts) -> tuple[np.dtype, list[int]]:
    """A record that holds every part, and the places of its integer columns with empty cells."""
    forms: dict[str, tuple[np.dtype, tuple[int, ...]]] = {}
    masked, huge = set(), set()
    for part in parts():
        for name, values in part.items():
            dtype = values.dtype if values.dtype.kind in "biufc" else _as_bytes(values).dtype
            forms[name] = np.result_type(forms.get(name, (dtype,))[0], dtype), values.shape[1:]
            if dtype.kind in "iu" and np.ma.is_masked(values):
                masked.add(name)
            if dtype == np.uint64 and np.ma.filled(values >> np.uint64(63), 0).any():
                huge.add(name)
    fields = {}
    for name, (dtype, shape) in forms.items():
        if name in masked:
            # A wider type has a spare value to mark the empty cells with. Only text is wider still.
            dtype = np.dtype("S20" if name in huge else f"i{min(2 * dtype.itemsize, 8)}")
        dtype = np.dtype({"int8": "i2", "float16": "f4"}.get(dtype.name, dtype))
        spelled = name.encode("unicode_escape").decode()[:_FITS_NAME_LENGTH]
        if spelled in fields:
            raise ConfigError(f"keep: FITS cannot tell {name!r} from another; write Parquet")
        fields[spelled] = dtype, shape
    nulls = [place for place, name in enumerate(forms) if name in masked - huge]
    return np.dtype([(name, *form) for name, form in fields.items()]), nulls


def _as_bytes(values: np.ndarray) -> np.ndarray:
    text = np.ma.filled(values if values.dtype.kind == "S" else values.astype(str), "")
    return text if text.dtype.kind == "S" else to_utf8(text)


def _store(column: np.ndarray, values: np.ndarray) -> None:
    kind, size = column.dtype.kind, column.dtype.itemsize
    if kind == "S":
        column[...] = _as_bytes(values)
    elif kind == "b":
        letters = np.where(np.ma.getdata(values), np.uint8(ord("T")), np.uint8(ord("F")))
        column.view(np.uint8)[...] = letters * ~np.ma.getmaskarray(values)
    elif np.ma.is_masked(values):
        empty = np.iinfo(column.dtype).min if kind == "i" else np.nan
        column[...] = np.ma.filled(values.astype(column.dtype), empty)
    else:
        column[...] = values
    if kind == "u" and size > 1:  # stored as signed, less the header's TZERO
        column ^= column.dtype.type(1 << (8 * size - 1))


def _for_arrow(values: np.ndarray) -> Any:
    import pyarrow as pa

    flat = values.ravel()
    cells = np.ma.getdata(flat)
    cells = np.strings.decode(cells, "utf-8", "replace") if cells.dtype.kind == "S" else cells
    array = pa.array(cells, mask=np.ma.getmaskarray(flat) if np.ma.is_masked(flat) else None)
    for width in values.shape[:0:-1]:
        array = pa.FixedSizeListArray.from_arrays(array, width)
    return array
