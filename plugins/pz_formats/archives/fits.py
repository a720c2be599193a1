"""The arrays of a FITS file: an image is named "HDU", and a table's column "HDU/column".

An HDU with no name goes by its number.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from photzplug import InputError, open_table
from photzplug.plugins.files import Content
from photzplug.plugins.fits_headers import RECORD, data_shape, headers

from ..stored import Column, RawArray, Stored
from .base import MAX_NAMES, Archive

PIXELS = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}


class _Unit(NamedTuple):
    number: int
    header: Any
    offset: int


class Fits(Archive):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._places: dict[str, tuple[_Unit, str | None]] = {}
        for number, (header, offset) in enumerate(headers(Content(path))):
            unit, name = _Unit(number, header, offset), str(header.get("EXTNAME") or number).strip()
            name = str(number) if name in self._places else name
            if header.get("XTENSION", "IMAGE") != "IMAGE":
                columns = [str(column).strip() for column in header["TTYPE*"].values()]
                self._places |= {f"{name}/{column}": (unit, column) for column in columns}
            elif any(data_shape(header)[:1]):
                self._places[name] = unit, None
            if max(number, len(self._places)) > MAX_NAMES:
                break
        self.names = list(self._places)

    def array(self, name: str) -> Stored:
        if self.path.stat().st_size % RECORD and not self.has(name):
            raise InputError(f"{self.path} is truncated: it ends before the array {name}")
        return super().array(name)

    def _array(self, name: str) -> Stored:
        (number, header, offset), column = self._places[name]
        if column is not None:
            return Column(open_table(self.path, "fits", {"hdu": number}), column)
        image = RawArray(self.path, offset, np.dtype(PIXELS[header["BITPIX"]]), data_shape(header))
        scale, zero = float(header.get("BSCALE", 1)), float(header.get("BZERO", 0))
        return image if (scale, zero) == (1, 0) else _Scaled(image, scale, zero)


class _Scaled(Stored):
    def __init__(self, stored: RawArray, scale: float, zero: float) -> None:
        self.stored, self.scale, self.zero, self.shape = stored, scale, zero, stored.shape

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        values = self.stored[rows]
        if (values.dtype, self.scale, self.zero) == (np.int64, 1, 2.0**63):
            return values.view(np.uint64) ^ np.uint64(1 << 63)  # A float would lose an id's digits.
        return values.astype(np.float64) * self.scale + self.zero
