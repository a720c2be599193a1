"""The arrays of a FITS file: an image is named "HDU", and a table's column "HDU/column".

An HDU with no name goes by its number.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import InputError, open_table

from .archive import MAX_NAMES, Archive
from .content import FITS, Content
from .stored import RawArray, Sliced, Stored, column

RECORD_BYTES = 2880
PIXELS = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}


@contextmanager
def open_fits(path: Path, **options: bool) -> Iterator[Any]:
    """astropy's HDUs. It only warns of a file that is cut short or damaged, so that is checked."""
    from astropy.io import fits

    if (content := Content(path)).read(0, len(FITS)) != FITS:
        raise InputError(f"{path} is not a FITS file")
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        hdus = fits.open(file, memmap=False, **options)
        for number, hdu in enumerate(hdus):
            place = hdu.fileinfo()
            if not 0 <= min(hdu.size, place["datSpan"]) <= content.size - place["datLoc"]:
                raise ValueError(f"HDU {number} promises {hdu.size:,} bytes of data")
        if content.read(place["datLoc"] + place["datSpan"], 1) == b"X":
            raise ValueError(f"the header of HDU {number + 1} cannot be read")
        yield hdus


class Fits(Archive):
    def __init__(self, path: Path, hdus: Any) -> None:
        self.path, self._hdus = path, hdus
        self._places: dict[str, tuple[int, str | None]] = {}
        for number, hdu in enumerate(islice(hdus, MAX_NAMES)):
            name = str(hdu.header.get("EXTNAME") or number).strip()
            name = str(number) if name in self._places else name
            if not hdu.is_image:
                fields = [str(field).strip() for field in hdu.header["TTYPE*"].values()]
                self._places |= {f"{name}/{field}": (number, field) for field in fields}
            elif any(hdu.shape[:1]):
                self._places[name] = number, None
        self.names = list(self._places)

    def attributes(self, group: str = "/") -> Mapping[str, Any]:
        """The header of the HDU that holds the array `group`."""
        numbers = [self._places[name][0] for name in self._spellings(group)]
        return self._hdus[numbers[0] if numbers else 0].header

    def array(self, name: str) -> Stored:
        if self.path.stat().st_size % RECORD_BYTES and not self.has(name):
            raise InputError(f"{self.path} is truncated: it ends before the array {name}")
        return super().array(name)

    def _array(self, name: str) -> Stored:
        from astropy.io.fits import CompImageHDU

        number, field = self._places[name]
        if field is not None:
            return column(open_table(self.path, "fits", {"hdu": number}), field)
        hdu, header = self._hdus[number], self._hdus[number].header
        scaled = (header.get("BSCALE", 1), header.get("BZERO", 0)) != (1, 0)
        if scaled or isinstance(hdu, CompImageHDU):
            return Sliced(partial(_image, self.path, number), hdu.shape)
        pixel = np.dtype(PIXELS[header["BITPIX"]])
        return RawArray(self.path, hdu.fileinfo()["datLoc"], pixel, hdu.shape)


@contextmanager
def _image(path: Path, number: int) -> Iterator[Any]:
    from astropy.io import fits  # not `open_fits`, whose filter of warnings is unsafe in threads

    with fits.open(path, memmap=False) as hdus:
        yield hdus[number].section
