"""Splitting a block of text into cells, and giving them a type. Arrow does the parsing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from photzplug import InputError
from photzplug.toolkit import BLANK_WORDS

from .text_layout import Layout

_BLANKS = sorted({form for w in BLANK_WORDS for form in (w, w.upper(), w.title())})
_TRUTHS = ["true", "false"]
_COMMENT = re.compile(rb"\n[ \t]*#[^\n]*")


class Kind(IntEnum):
    """What a column's cells have all been so far. Each kind of number holds those before it."""

    EMPTY = 0
    TRUTH = 1
    INTEGER = 2
    DIGITS = 3  # padded with zeros or too long for int64, and so kept as text
    FLOAT = 4
    TYPESET = 5  # floats with a typographer's minus sign or Fortran's D
    TEXT = 6


def split_rows(
    data: bytes, layout: Layout, places: Sequence[int], name: str, first_row: int
) -> Any:
    """The columns at `places` as an Arrow table of text, without comments and empty rows."""
    import pyarrow as pa
    from pyarrow import csv

    keys = [str(place) for place in range(len(layout.names))]
    wanted = {keys[place]: pa.string() for place in places}
    data = _tidied(data, layout, name)
    if not data.strip():
        return pa.schema(wanted).empty_table()
    try:
        rows = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True),
            csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        ragged = re.search(r"Row #(\d+): Expected \d+ columns, got (\d+): (.{0,40})", str(error))
        if ragged is None:
            raise
        raise InputError(
            f"{name}: row {first_row + int(ragged[1]):,}, which starts {ragged[3]!r}, has "
            f"{ragged[2]} values, but the header names {len(keys)} columns. The file is cut short, "
            "a value is missing, or text needs quotes around it"
        ) from None
    if b'"' in data:
        _require_closed_quotes(rows, layout, name)
    return rows


def widen(kind: Kind, cells: Any, decimal: str) -> Kind:
    """The narrowest kind that holds both these cells and those that gave `kind`."""
    if kind == Kind.TEXT or not len(given := _without_blanks(cells).drop_null()):
        return kind
    wider = [other for other in Kind if max(kind, Kind.TRUTH) <= other < Kind.TEXT]
    for other in [kind] if kind == Kind.TRUTH else wider:
        # Arrow is slow to fail, so a few cells are tried first.
        if _holds(other, given[:8], decimal) and _holds(other, given, decimal):
            return other
    return Kind.TEXT


def convert(cells: Any, kind: Kind, decimal: str) -> Any:
    return _cast(_without_blanks(cells, [""] if kind == Kind.TEXT else _BLANKS), kind, decimal)


def _holds(kind: Kind, cells: Any, decimal: str) -> bool:
    import pyarrow as pa
    import pyarrow.compute as pc

    if kind == Kind.TRUTH:
        return pc.all(pc.is_in(pc.ascii_lower(cells), pa.array(_TRUTHS))).as_py()
    if kind == Kind.DIGITS:
        return pc.all(pc.ascii_is_decimal(cells)).as_py()
    try:
        numbers = _cast(cells, kind, decimal)
    except pa.ArrowInvalid:
        return False
    return kind != Kind.INTEGER or numbers.cast("string").equals(cells)


def _cast(cells: Any, kind: Kind, decimal: str) -> Any:
    import pyarrow.compute as pc

    if kind in (Kind.DIGITS, Kind.TEXT):
        return cells
    if kind in (Kind.TRUTH, Kind.INTEGER):
        return cells.cast("bool" if kind == Kind.TRUTH else "int64")
    if decimal == ",":  # a point would then group thousands, and must not be read as a fraction
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    if kind == Kind.TYPESET:
        cells = pc.replace_substring(cells, "\u2212", "-")
        cells = pc.replace_substring_regex(cells, "[dD]([+-])", r"e\1")
    return cells.cast("float64")


def _without_blanks(cells: Any, blanks: Sequence[str] = _BLANKS) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = pc.ascii_trim_whitespace(cells)
    blank = pc.is_in(cells, pa.array(blanks))
    return (
        pc.if_else(blank, pa.scalar(None, pa.string()), cells) if pc.any(blank).as_py() else cells
    )


def _tidied(data: bytes, layout: Layout, name: str) -> bytes:
    """Lines that end in LF, with no comments, and with single spaces if those separate cells."""
    data = b"\n" + (data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data)
    data += b"\n"
    delimiter = layout.delimiter.encode()
    if b"#" in data:
        if delimiter != b" ":
            _require_plain_comments(data, layout, name)
        data = _COMMENT.sub(b"", data)
    if re.match(rb'(?i)"?(grand )?totals?"?%s' % re.escape(delimiter), _last_line(data)):
        raise InputError(f"{name}: a row of totals is not a source; delete it")
    if delimiter == b" ":
        return _single_spaced(data)
    if delimiter + b' "' in data:  # Arrow sees a quote only at the very start of a cell
        data = data.replace(delimiter + b' "', delimiter + b'"')
    return re.sub(rb'\n(?:[ \t%s]|"")++(?=\n)' % re.escape(delimiter), b"", data)


def _require_plain_comments(data: bytes, layout: Layout, name: str) -> None:
    """A row whose first cell starts with # must not be dropped as a comment."""
    for comment in _COMMENT.findall(data):
        n_delimiters = comment.count(layout.delimiter.encode())
        if 0 < n_delimiters == len(layout.names) - 1 and re.search(rb"\d", comment):
            raise InputError(
                f"{name}: the line {comment.strip()[:40].decode(errors='replace')!r} could be "
                "a comment or a row. Delete it, or put quotes around its first cell"
            )


def _last_line(data: bytes) -> bytes:
    return data[-(1 << 16) :].rstrip().rpartition(b"\n")[2]


def _single_spaced(data: bytes) -> bytes:
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    spaces = codes == ord(" ")
    if b'"' in data and not data.count(b'"') % 2:
        spaces &= ~np.logical_xor.accumulate(codes == ord('"'))
    kept = np.append(True, ~(spaces[1:] & (spaces[:-1] | (codes[:-1] == ord("\n")))))
    return codes[kept].tobytes().replace(b" \n", b"\n")


def _require_closed_quotes(rows: Any, layout: Layout, name: str) -> None:
    """A quote that is never closed would swallow the rows after it."""
    import pyarrow.compute as pc

    for cells in rows.columns:
        for cell in cells.filter(pc.match_substring(cells, "\n")).cast("binary").to_pylist():
            later = cell.partition(b"\n")[2]
            if later.count(layout.delimiter.encode()) >= len(layout.names) - 1:
                start = cell.partition(b"\n")[0][:40].decode(errors="replace")
                raise InputError(f"{name}: the quote before {start!r} is never closed")
