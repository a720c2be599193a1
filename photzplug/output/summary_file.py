"""photoz.fits and photoz.parquet, written from parts so that memory does not grow with the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.versions import OUTPUT_FORMAT_VERSION

Columns = dict[str, np.ndarray]
Parts = Callable[[], Iterator[Columns]]

_FITS_BLOCK = 2880
_PARTS_PER_ROW_GROUP = 16


def write_fits(path: Path, parts: Parts, n_rows: int) -> None:
    from astropy.io import fits

    layout: dict[str, tuple[np.dtype, tuple[int, ...]]] = {}
    nulls: dict[str, bool] = {}
    # Text is as wide as its longest cell in any part.
    for part in parts():
        for name, values in part.items():
            dtype = _for_fits(values).dtype
            layout[name] = np.result_type(layout.get(name, (dtype,))[0], dtype), values.shape[1:]
            nulls[name] = nulls.get(name) or (np.ma.is_masked(values) and dtype.kind == "i")
    names = [name.encode("ascii", "backslashreplace").decode()[:68] for name in layout]
    record = np.dtype([(n, *form) for n, form in zip(names, layout.values(), strict=True)])
    header = fits.BinTableHDU(np.empty(0, record), name="PHOTOZ").header
    header["NAXIS2"] = n_rows
    header["PZFORMAT"] = OUTPUT_FORMAT_VERSION, "photzplug output format"
    for number, (name, (dtype, _)) in enumerate(layout.items(), 1):
        if nulls[name]:
            header[f"TNULL{number}"] = np.iinfo(dtype).min

    with path.open("wb") as file:
        file.write(fits.PrimaryHDU().header.tostring().encode() + header.tostring().encode())
        for part in parts():
            rows = np.empty(len(part["id"]), record.newbyteorder(">"))
            for name, values in zip(names, part.values(), strict=True):
                _store(rows[name], _for_fits(values))
            file.write(rows.tobytes())
        file.write(bytes(-file.tell() % _FITS_BLOCK))


def write_parquet(path: Path, parts: Parts, n_rows: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.table({name: _for_arrow(v) for name, v in part.items()}) for part in parts())
    group = _next_group(tables)
    schema = group[0].schema.with_metadata({"photzplug_format_version": str(OUTPUT_FORMAT_VERSION)})
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        while group:
            writer.write_table(pa.concat_tables([table.cast(schema) for table in group]))
            group = _next_group(tables)


WRITERS = {"fits": write_fits, "parquet": write_parquet}


def _next_group(tables: Iterable[Any]) -> list[Any]:
    return list(islice(tables, _PARTS_PER_ROW_GROUP))


def _for_fits(values: np.ndarray) -> np.ndarray:
    """The values in a type that a FITS table has: no Unicode, no unsigned, no one-byte integer."""
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind in "UM" or (kind == "u" and size == 8):
        text = np.strings.encode(np.ma.filled(values.astype(str), ""), "utf-8")
        return text.astype(np.result_type(text.dtype, "S1"))
    if kind in "iu" and (kind == "u" or size == 1):
        return values.astype(f"i{2 * size}")
    return values.astype(np.float32) if kind == "f" and size < 4 else values


def _store(column: np.ndarray, values: np.ndarray) -> None:
    kind = column.dtype.kind
    if kind == "b":
        letters = np.where(np.ma.getdata(values), ord("T"), ord("F"))
        column.view(np.uint8)[...] = letters * ~np.ma.getmaskarray(values)
    elif np.ma.is_masked(values):
        empty = np.iinfo(column.dtype).min if kind == "i" else np.nan if kind == "f" else b""
        column[...] = np.ma.filled(values.astype(column.dtype), empty)
    else:
        column[...] = values


def _for_arrow(values: np.ndarray) -> Any:
    import pyarrow as pa

    flat = values.ravel()
    cells = np.ma.getdata(flat)
    cells = np.strings.decode(cells, "utf-8", "replace") if cells.dtype.kind == "S" else cells
    array = pa.array(cells, mask=np.ma.getmaskarray(flat) if np.ma.is_masked(flat) else None)
    width = int(np.prod(values.shape[1:]))
    return pa.FixedSizeListArray.from_arrays(array, width) if values.ndim > 1 else array
