"""FITS tables. astropy reads the headers, and NumPy views the rows a block at a time.

astropy's own rows would need the headers parsed again for each chunk, or else the file kept
mapped, so that memory grew with it.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from photzplug import InputError, TableReader

from .content import Content, reading

_BLOCK_BYTES = 1 << 20


class _Field(NamedTuple):
    code: str  # the letter of TFORM
    dtype: np.dtype
    offset: int
    decimals: int  # in an ASCII table, the digits that follow a point that is not written
    null: Any
    scale: float
    zero: float


class FitsTable(TableReader):
    def __init__(self, content: Content, hdu: Any) -> None:
        header = hdu.header
        if header.get("ZTABLE"):
            raise InputError("it is a tile-compressed table; unpack it with funpack")
        if not 0 <= header["TFIELDS"] <= 999:
            raise ValueError(f"its header has TFIELDS = {header['TFIELDS']}")
        self._content, self._offset = content, hdu.fileinfo()["datLoc"]
        self._width, self.n_rows = header["NAXIS1"], header["NAXIS2"]
        self._is_ascii = header["XTENSION"] == "TABLE"
        self.columns: list[str] = []
        self.units: dict[str, str] = {}
        self.descriptions: dict[str, str] = {}
        self._fields: dict[str, _Field] = {}
        end = 0
        for n, column in enumerate(hdu.columns, 1):
            name, form = (column.name or f"col{n}").strip(), column.format
            if self._is_ascii:
                start, dtype = column.start - 1, np.dtype(f"S{form.width}")
            else:
                start, dtype = end, _binary_type(form, column.dim)
            end = start + dtype.itemsize
            if start < 0 or end > self._width:
                raise ValueError(f"column {name!r} lies outside the {self._width}-byte row")
            decimals = getattr(form, "precision", None) or 0
            scaling = header.get(f"TSCAL{n}", 1) + 0, header.get(f"TZERO{n}", 0) + 0
            null = header.get(f"TNULL{n}")
            self._fields[name] = _Field(form.format, dtype, start, decimals, null, *scaling)
            self.columns.append(name)
            if unit := str(column.unit or "").strip():
                self.units[name] = unit
            if text := header.get(f"TCOMM{n}"):
                self.descriptions[name] = str(text)
        if end != self._width and not self._is_ascii:
            raise ValueError(f"its columns fill {end} bytes of a {self._width}-byte row")

    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        n_rows = max(min(stop, self.n_rows) - start, 0)
        fields, stored = {name: self._fields[name] for name in columns}, {}
        for name, (code, dtype, *_) in fields.items():
            if code in "CMPQX" or not dtype.itemsize:
                raise InputError(
                    f"{self._content.path}: column {name!r} cannot be read: type {code}"
                )
            stored[name] = np.empty((n_rows, *dtype.shape), dtype.base.newbyteorder("="))
        step = max(_BLOCK_BYTES // (self._width or 1), 1)
        for first in range(0, n_rows if stored else 0, step):
            count = min(step, n_rows - first)
            at = self._offset + (start + first) * self._width
            block = self._content.read(at, count * self._width)
            for name, field in fields.items():
                cells = np.ndarray((count,), field.dtype, block, field.offset, (self._width,))
                stored[name][first : first + count] = cells
        decode = _from_ascii if self._is_ascii else _from_binary
        with reading(self._content.path, "FITS"):
            return {name: decode(fields[name], stored[name]) for name in stored}


def _binary_type(form: Any, dimensions: str | None) -> np.dtype:
    if form.format == "A" or not form.repeat:
        return np.dtype(f"S{form.repeat}")
    dtype = form.dtype.newbyteorder(">")
    shape = tuple(int(n) for n in reversed(re.findall(r"\d+", dimensions or "")))
    return np.dtype((dtype.base, shape)) if math.prod(shape) == math.prod(dtype.shape) else dtype


def _from_binary(field: _Field, stored: np.ndarray) -> np.ndarray:
    if field.code == "A":
        return _as_text(stored)
    if field.code == "L":
        return _masked(stored == ord("T"), stored == 0)
    values = _rescale(stored, field.scale, field.zero)
    if stored.dtype.kind == "f" or not isinstance(field.null, int):
        return values
    # TNULL is a stored value by the standard, but for unsigned integers astropy writes the true
    # one. Writers that follow the standard choose an end of the range, which astropy does not.
    is_true = values.dtype.kind == "u" and field.null >= 0 and field.null != field.zero - 1
    return _masked(values, (values if is_true else stored) == field.null)


def _from_ascii(field: _Field, stored: np.ndarray) -> np.ndarray:
    """Fortran's fields, as in section 7.2.5 of the FITS standard, version 4.0."""
    text = np.strings.strip(_as_text(stored))
    empty = text == ("" if field.null is None else str(field.null).strip())
    if field.code == "A":
        return _masked(text, empty & (text != ""))
    digits = np.where(empty := empty | (text == ""), "0", text)
    if field.code == "I":
        values = digits.astype(np.int64)
    else:
        try:
            values = digits.astype(np.float64)
        except ValueError:  # an exponent may start with D, or with its sign alone
            spelled = (re.sub(r"(?<=[\d.])([Dd]|(?=[+-]))", "E", n, count=1) for n in digits)
            values = np.array(list(spelled), np.float64)
        values = np.where(np.strings.find(digits, ".") < 0, values / 10.0**field.decimals, values)
    return _masked(_rescale(values, field.scale, field.zero), empty)


def _masked(values: np.ndarray, empty: np.ndarray) -> np.ndarray:
    return np.ma.array(values, mask=empty) if empty.any() else values


def _as_text(values: np.ndarray) -> np.ndarray:
    """Text ends at its first NUL, and what follows may be anything."""
    codes = values.view(np.uint8).reshape(len(values), values.itemsize)
    codes = codes * np.logical_and.accumulate(codes != 0, axis=1)
    if codes.max(initial=0) < 128:  # Widening ASCII is many times faster than decoding it.
        return np.strings.rstrip(codes.astype(np.uint32).view(f"U{values.itemsize}")[:, 0])
    return np.strings.rstrip(np.strings.decode(codes.view(values.dtype)[:, 0], "utf-8", "replace"))


def _rescale(values: np.ndarray, scale: float, zero: float) -> np.ndarray:
    if scale == 1 and zero == 0:
        return values
    if scale == 1 and values.dtype.kind == "i" and zero == 2 ** (8 * values.itemsize - 1):
        unsigned = values.view(f"u{values.itemsize}")  # how FITS stores unsigned integers
        return unsigned ^ unsigned.dtype.type(int(zero))
    if scale == 1 and values.dtype.kind in "iu" and zero == int(zero):
        return values.astype(np.int64) + int(zero)
    return values.astype(np.float64) * scale + zero
