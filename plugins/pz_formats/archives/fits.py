"""The arrays of a FITS file: an image is named "HDU", and a table's column "HDU/column".

An HDU with no name goes by its number.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import InputError, open_table

from ..stored import Column, RawArray, Sliced, Stored
from .base import MAX_NAMES, Archive

RECORD_BYTES = 2880
PIXELS = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}


@contextmanager
def open_fits(path: Path) -> Iterator[Any]:
    from astropy.io import fits

    with path.open("rb") as file:
        yield fits.open(file, memmap=False)


class Fits(Archive):
    def __init__(self, path: Path, units: Any) -> None:
        self.path, self._units = path, units
        self._places: dict[str, tuple[int, str | None]] = {}
        for number, unit in enumerate(islice(units, MAX_NAMES)):
            name = str(unit.header.get("EXTNAME") or number).strip()
            name = str(number) if name in self._places else name
            if not unit.is_image:
                columns = [str(column).strip() for column in unit.header["TTYPE*"].values()]
                self._places |= {f"{name}/{column}": (number, column) for column in columns}
            elif any(unit.shape[:1]):
                self._places[name] = number, None
        self.names = list(self._places)
        # astropy stops at the first damaged HDU, with only a warning.
        last = unit.fileinfo()
        with path.open("rb") as file:
            file.seek(last["datLoc"] + last["datSpan"])
            unread = file.read(8) == b"XTENSION" and number < MAX_NAMES - 1
        if unread or path.stat().st_size < last["datLoc"] + min(unit.size, last["datSpan"]):
            raise InputError(f"{path} is cut short or damaged, at or after HDU {number}")

    def attributes(self, group: str = "/") -> Mapping[str, Any]:
        """The header of the HDU that holds the array `group`."""
        numbers = [self._places[name][0] for name in self._spellings(group)]
        return self._units[numbers[0] if numbers else 0].header

    def array(self, name: str) -> Stored:
        if self.path.stat().st_size % RECORD_BYTES and not self.has(name):
            raise InputError(f"{self.path} is truncated: it ends before the array {name}")
        return super().array(name)

    def _array(self, name: str) -> Stored:
        from astropy.io.fits import CompImageHDU

        number, column = self._places[name]
        if column is not None:
            return Column(open_table(self.path, "fits", {"hdu": number}), column)
        unit = self._units[number]
        if not isinstance(unit, CompImageHDU):
            pixel = np.dtype(PIXELS[unit.header["BITPIX"]])
            raw = RawArray(self.path, unit.fileinfo()["datLoc"], pixel, unit.shape)
            if (unit.header.get("BSCALE", 1), unit.header.get("BZERO", 0)) == (1, 0):
                return raw
        return Sliced(self.path, partial(_image, number), unit.shape)


@contextmanager
def _image(number: int, path: Path) -> Iterator[Any]:
    with open_fits(path) as units:
        yield units[number].section
