"""The headers of a FITS file with one binary table (FITS Standard 4.0, sections 4 and 7.3).

astropy writes the same cards, but importing it takes as long as merging 50,000 sources.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from photzplug.errors import ConfigError

BLOCK = 2880
PRIMARY = {"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "EXTEND": True}

_CARD = 80
_MOST_COLUMNS = 999
_LETTERS = {
    "b1": "L", "u1": "B", "i2": "I", "u2": "I", "i4": "J", "u4": "J", "i8": "K", "u8": "K",
    "f4": "E", "f8": "D", "c8": "C", "c16": "M",
}  # fmt: skip


def table_header(name: str, record: np.dtype, n_rows: int) -> dict[str, Any]:
    """The keywords of a table whose rows are of the type `record`."""
    columns = record.names or ()
    if len(columns) > _MOST_COLUMNS:
        raise ConfigError(f"keep: FITS cannot hold {len(columns):,} columns; write Parquet")
    header: dict[str, Any] = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2}
    header |= {"NAXIS1": record.itemsize, "NAXIS2": n_rows, "PCOUNT": 0, "GCOUNT": 1}
    header["TFIELDS"] = len(columns)
    for place, column in enumerate(columns, 1):
        cell, shape = record[column].base, record[column].shape
        is_text = cell.kind == "S"
        axes = (*shape, cell.itemsize) if is_text else shape
        count = math.prod(axes)
        letter = "A" if is_text else _LETTERS[cell.str[1:]]
        header[f"TTYPE{place}"] = column
        header[f"TFORM{place}"] = f"{count if count != 1 or is_text else ''}{letter}"
        if cell.kind == "u" and cell.itemsize > 1:
            header[f"TZERO{place}"] = 1 << (8 * cell.itemsize - 1)
        if shape:
            header[f"TDIM{place}"] = f"({','.join(map(str, axes[::-1]))})"
    return header | {"EXTNAME": name}


def to_bytes(header: Mapping[str, Any]) -> bytes:
    """Each value is a bool, an integer or printable ASCII, alone or in a pair with a comment."""
    cards = []
    for key, entry in header.items():
        value, comment = entry if isinstance(entry, tuple) else (entry, "")
        first, *rest = _fields(value)
        cards += [f"{key:8}= {first}", *(f"CONTINUE  {field}" for field in rest)]
        cards[-1] += f" / {comment}" if comment else ""
    text = "".join(card.ljust(_CARD)[:_CARD] for card in [*cards, "END"])
    return (text + " " * (-len(text) % BLOCK)).encode("ascii")


def _fields(value: Any) -> list[str]:
    """The value as it stands on each of its cards."""
    if not isinstance(value, str):
        return [f"{'FT'[value] if isinstance(value, bool) else value:>20}"]
    text = value.replace("'", "''")
    if len(text) <= _CARD - len("KEYWORD = ''"):
        return [f"'{text:8}'".ljust(20)]
    # A piece ends before a quote or after a pair of them, and never within the pair.
    *pieces, last = re.findall("(?:[^']{1,65}|'')(?:'')?", text)
    return [*(f"'{piece}&'" for piece in pieces), f"'{last}'"]
