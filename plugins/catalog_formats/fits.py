"""FITS tables, whose rows are read directly, a block at a time."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import CatalogFormat, InputError, TableReader
from photzplug.plugins.files import Content, reading, starts_with
from photzplug.plugins.fits_headers import headers, whole_number

_BLOCK_BYTES = 1 << 20
_TYPES = {"L": "u1", "B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_OTHER_WIDTHS = {"C": 8, "M": 16, "P": 8, "Q": 16, "X": 1 / 8}


@dataclass
class Fits(CatalogFormat):
    """A FITS table, binary or ASCII, gzipped or not.

    `hdu` is the table's number or name; by default the first table is read.
    """

    name = "fits"
    hdu: int | str | None = None

    @classmethod
    def identify(cls, path: Path) -> bool:
        return starts_with(path, b"SIMPLE  =")

    def open(self, path: Path) -> TableReader:
        if not self.identify(path):
            raise InputError(f"{path} is not a FITS file")
        content, others = Content(path), []
        with reading(path, "FITS"):
            for number, (header, offset) in enumerate(headers(content)):
                if header.get("XTENSION") not in ("BINTABLE", "TABLE") or header.get("ZIMAGE"):
                    continue
                name = str(header.get("EXTNAME", ""))
                if self.hdu is None and name == "LDAC_IMHEAD":  # SExtractor's copy of a header
                    continue
                if self.hdu is None or str(self.hdu).upper() in (str(number), name.upper()):
                    return FitsTable(content, header, offset)
                others.append(f"{number} {name}".strip())
        if others:
            raise InputError(
                f"{path}: HDU {self.hdu} is not a table. These are: {', '.join(others)}"
            )
        raise InputError(f"{path} is a FITS file with no table in it")


@dataclass(frozen=True)
class _Field:
    """`code` is the letter of TFORM. `dtype` is None for the kinds that catalogues do not use."""

    code: str
    dtype: np.dtype | None
    offset: int
    null: Any
    scale: float
    zero: float


class FitsTable(TableReader):
    def __init__(self, content: Content, header: Any, offset: int) -> None:
        if header.get("ZTABLE"):
            raise InputError(f"{content.path} is a tile-compressed table; unpack it with funpack")
        self._content, self._offset = content, offset
        self._width, self.n_rows = header["NAXIS1"], header["NAXIS2"]
        self._is_ascii = header["XTENSION"] == "TABLE"
        self.columns: list[str] = []
        self.units: dict[str, str] = {}
        self._fields: dict[str, _Field] = {}
        end = 0
        for n in range(1, whole_number(header, "TFIELDS", 999) + 1):
            name = str(header.get(f"TTYPE{n}") or f"col{n}").strip()
            start = whole_number(header, f"TBCOL{n}") - 1 if self._is_ascii else end
            code, dtype, width = self._parse_form(header[f"TFORM{n}"], header.get(f"TDIM{n}"))
            end = start + width
            if start < 0 or end > self._width:
                raise ValueError(f"column {name!r} lies outside the {self._width}-byte row")
            scale, zero = header.get(f"TSCAL{n}", 1) + 0, header.get(f"TZERO{n}", 0) + 0
            self._fields[name] = _Field(code, dtype, start, header.get(f"TNULL{n}"), scale, zero)
            self.columns.append(name)
            if unit := str(header.get(f"TUNIT{n}") or "").strip():
                self.units[name] = unit
        if not self._width or (end != self._width and not self._is_ascii):
            raise ValueError(f"its columns fill {end} bytes of a {self._width}-byte row")

    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        n_rows = max(min(stop, self.n_rows) - start, 0)
        stored = {}
        for name in columns:
            dtype = self._fields[name].dtype
            if dtype is None:
                raise InputError(
                    f"{self._content.path}: column {name!r} is of FITS type "
                    f"{self._fields[name].code}, which cannot be read"
                )
            stored[name] = np.empty((n_rows, *dtype.shape), dtype.base.newbyteorder("="))
        step = max(_BLOCK_BYTES // self._width, 1)
        for first in range(0, n_rows if stored else 0, step):
            count = min(step, n_rows - first)
            at = self._offset + (start + first) * self._width
            block = self._content.read(at, count * self._width)
            for name, values in stored.items():
                field = self._fields[name]
                cells = np.ndarray((count,), field.dtype, block, field.offset, (self._width,))
                values[first : first + count] = cells
        with reading(self._content.path, "FITS"):
            return {name: self._decode(self._fields[name], stored[name]) for name in stored}

    def _parse_form(self, form: str, dimensions: str | None) -> tuple[str, np.dtype | None, int]:
        pattern = r"(?P<code>[AIFED])(?P<n>\d+)" if self._is_ascii else r"(?P<n>\d*)(?P<code>[A-Z])"
        found = re.match(pattern, str(form).strip().upper())
        if found is None:
            raise ValueError(f"{form!r} is not a column format")
        code, repeat = found["code"], int(found["n"] or 1)
        if self._is_ascii or code == "A":
            return code, np.dtype(f"S{repeat}") if repeat else None, repeat
        if code not in _TYPES or not repeat:
            return code, None, math.ceil(repeat * _OTHER_WIDTHS[code]) if repeat else 0
        shape = tuple(int(n) for n in reversed(re.findall(r"\d+", dimensions or "")))
        if math.prod(shape) != repeat:
            shape = (repeat,)
        dtype = np.dtype((_TYPES[code], shape))
        return code, dtype, dtype.itemsize

    def _decode(self, field: _Field, values: np.ndarray) -> np.ndarray:
        empty = None
        if field.code == "A":
            return _as_text(values)
        if self._is_ascii:
            text = np.strings.strip(_as_text(values))
            empty = (text == "") | (text == str(field.null).strip())
            digits = np.where(empty, "0", np.strings.replace(text, "D", "E") if len(text) else text)
            values = digits.astype(np.int64 if field.code == "I" else np.float64)
        elif field.code == "L":
            values, empty = values == ord("T"), values == 0
        elif values.dtype.kind in "iu" and isinstance(field.null, int):
            empty = values == field.null
        if field.scale != 1 or field.zero != 0:
            values = _rescale(values, field.scale, field.zero)
        return np.ma.array(values, mask=empty) if empty is not None and empty.any() else values


def _as_text(values: np.ndarray) -> np.ndarray:
    """Text ends at its first NUL, and what follows may be anything."""
    codes = values.view(np.uint8).reshape(len(values), values.itemsize)
    codes = codes * np.logical_and.accumulate(codes != 0, axis=1)
    if codes.max(initial=0) < 128:  # Widening ASCII is many times faster than decoding it.
        return np.strings.rstrip(codes.astype(np.uint32).view(f"U{values.itemsize}")[:, 0])
    return np.strings.rstrip(np.strings.decode(codes.view(values.dtype)[:, 0], "utf-8", "replace"))


def _rescale(values: np.ndarray, scale: float, zero: float) -> np.ndarray:
    if scale == 1 and values.dtype.kind == "i" and zero == 2 ** (8 * values.itemsize - 1):
        unsigned = values.view(f"u{values.itemsize}")  # how FITS stores unsigned integers
        return unsigned ^ unsigned.dtype.type(int(zero))
    if scale == 1 and values.dtype.kind in "iu" and zero == int(zero):
        return values.astype(np.int64) + int(zero)
    return values.astype(np.float64) * scale + zero
