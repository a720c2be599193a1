"""Splitting a block of text into cells, and giving them a type. Arrow does the parsing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from photzplug import InputError
from photzplug.toolkit import BLANK_WORDS

from .text_layout import Layout

# Arrow's own inference would read the ids 007 and 0x10 as 7 and 16, and round those of 20 digits.
# So cells are split as text and then cast. "digits" are those that must stay text.
_NUMBERS = ("int64", "digits", "float64")
_BLANKS = sorted({form for w in BLANK_WORDS for form in (w, w.upper(), w.title())})
_COMMENT = re.compile(rb"\n[ \t]*#[^\n]*")


def split_rows(data: bytes, layout: Layout, places: Sequence[int], first_row: int) -> Any:
    """The columns at `places` as an Arrow table of text, without comments and empty rows."""
    keys = [str(place) for place in range(len(layout.names))]
    wanted = {keys[place]: pa.string() for place in places}
    data = _tidied(data, layout)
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
            f"row {first_row + int(ragged[1]):,}, which starts {ragged[3]!r}, has "
            f"{ragged[2]} values, but the header names {len(keys)} columns. The file is cut short, "
            "a value is missing, or text needs quotes around it"
        ) from None
    # A quote that is never closed would swallow the rows after it.
    for cells in rows.columns if b'"' in data else ():
        for cell in cells.filter(pc.match_substring(cells, "\n")).cast("binary").to_pylist():
            start, _, later = cell.decode(errors="replace").partition("\n")
            if later.count(layout.delimiter) >= len(keys) - 1:
                raise InputError(f"the quote before {start[:40]!r} is never closed")
    return rows


def type_of(cells: Any, decimal: str, earlier: str | None) -> str | None:
    """The type that holds these cells and those of type `earlier`. None is for blanks alone."""
    if earlier == "float64" and decimal == ".":
        with suppress(pa.ArrowInvalid):  # Most have no blanks. Arrow is slow to fail on many.
            cells[:64].cast(earlier)
            cells.cast(earlier)
            return earlier
    if earlier == "string" or not len(given := _without_blanks(cells, _BLANKS).drop_null()):
        return earlier
    wider = _NUMBERS[_NUMBERS.index(earlier) :] if earlier in _NUMBERS else ["bool"]
    for type in wider if earlier else [*_NUMBERS, "bool"]:
        with suppress(pa.ArrowInvalid):  # Arrow is slow to fail, so a few cells are tried first.
            if _holds(type, given[:8], decimal) and _holds(type, given, decimal):
                return type
    return "string"


def convert(cells: Any, type: str | None, decimal: str) -> Any:
    given = _without_blanks(cells, [""] if type == "string" else _BLANKS)
    return _cast(given, type or "float64", decimal)


def _holds(type: str, cells: Any, decimal: str) -> bool:
    if type == "digits":
        return pc.all(pc.ascii_is_decimal(cells)).as_py()
    values = _cast(cells, type, decimal)
    return type == "float64" or values.cast("string").equals(pc.ascii_lower(cells))


def _cast(cells: Any, type: str, decimal: str) -> Any:
    if type != "float64":
        return cells if type == "digits" else cells.cast(type)
    if decimal == ",":  # a point would then group thousands, and must not be read as a fraction
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    with suppress(pa.ArrowInvalid):
        return cells.cast(type)
    cells = pc.replace_substring(cells, "\u2212", "-")  # a typographer's minus, and Fortran's D
    return pc.replace_substring_regex(cells, "[dD]([+-])", r"e\1").cast(type)


def _without_blanks(cells: Any, blanks: Sequence[str]) -> Any:
    cells = pc.ascii_trim_whitespace(cells)
    blank = pc.is_in(cells, pa.array(blanks))
    return pc.if_else(blank, None, cells) if pc.any(blank).as_py() else cells


def _tidied(data: bytes, layout: Layout) -> bytes:
    """Lines that end in LF, with no comments, and with single spaces if those separate cells."""
    delimiter, width = layout.delimiter.encode(), len(layout.names)
    data = b"\n%b\n" % (
        data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
    )
    for comment in _COMMENT.findall(data) if b"#" in data else ():
        if layout.is_other_header(text := comment.decode(errors="replace").strip().lstrip("#")):
            raise InputError(
                f"a second header, {text.strip()[:60]!r}, differs from the first. Keep tables of "
                "different columns in separate files, and name their folder"
            )
        if (
            delimiter != b" "
            and 0 < comment.count(delimiter) == width - 1
            and re.search(rb"\d", comment)
        ):
            raise InputError(
                f"the line {comment.strip()[:40].decode(errors='replace')!r} could be "
                "a comment or a row. Delete it, or put quotes around its first cell"
            )
    data = _COMMENT.sub(b"", data) if b"#" in data else data
    last_line = data[-(1 << 16) :].rstrip().rpartition(b"\n")[2]
    if re.match(rb'(?i)"?(grand )?totals?"?%s' % re.escape(delimiter), last_line):
        raise InputError("a row of totals is not a source; delete it")
    if delimiter == b" ":
        return _single_spaced(data)
    if b'"' in data:  # Arrow sees no quote after a space.
        data = data.replace(delimiter + b' "', delimiter + b'"')
    codes = np.frombuffer(data, np.uint8)
    if not np.isin(codes[1:][codes[:-1] == ord("\n")], list(b' \t"' + delimiter)).any():
        return data  # No line starts as an empty row does.
    return re.sub(rb'\n(?:[ \t%s]|"")++(?=\n)' % re.escape(delimiter), b"", data)


def _single_spaced(data: bytes) -> bytes:
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    spaces = codes == ord(" ")
    if b'"' in data and not data.count(b'"') % 2:
        spaces &= ~np.logical_xor.accumulate(codes == ord('"'))
    kept = np.append(True, ~(spaces[1:] & (spaces[:-1] | (codes[:-1] == ord("\n")))))
    return codes[kept].tobytes().replace(b" \n", b"\n")
