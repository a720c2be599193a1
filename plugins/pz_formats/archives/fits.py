"""The arrays of a FITS file: an image is named "HDU", and a table's column "HDU/column".

An HDU with no name goes by its number. astropy would warn of a truncated file instead of refusing
it, and would map the arrays into memory, so the few cards that place them are read here.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from photzplug import InputError, open_table

from ..stored import Column, RawArray, Stored
from .base import MAX_NAMES, Archive

RECORD, CARD = 2880, 80
MAX_HEADER_RECORDS = 2000
PIXELS = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
VALUE = re.compile(r"= *(?:'((?:[^']|'')*)'|([^/]*))")


@dataclass(frozen=True)
class _Unit:
    number: int
    cards: dict[str, str]
    data: RawArray


class Fits(Archive):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._places: dict[str, tuple[_Unit, str | None]] = {}
        for unit in _units(path):
            name = unit.cards.get("EXTNAME") or str(unit.number)
            name = str(unit.number) if name in self._places else name
            if unit.cards.get("XTENSION", "IMAGE") == "IMAGE":
                self._places |= {name: (unit, None)} if unit.data.shape[0] else {}
            else:
                columns = [text for key, text in unit.cards.items() if key.startswith("TTYPE")]
                self._places |= {f"{name}/{column}": (unit, column) for column in columns}
            if len(self._places) > MAX_NAMES:
                break
        self.names = list(self._places)

    def array(self, name: str) -> Stored:
        if self.path.stat().st_size % RECORD and not self.has(name):
            raise InputError(f"{self.path} is truncated: it ends before the array {name}")
        return super().array(name)

    def _array(self, name: str) -> Stored:
        unit, column = self._places[name]
        if column is not None:
            return Column(open_table(self.path, "fits", {"hdu": unit.number}), column)
        scale, zero = (float(unit.cards.get(k, x)) for k, x in [("BSCALE", 1), ("BZERO", 0)])
        return unit.data if (scale, zero) == (1, 0) else _Scaled(unit.data, scale, zero)


class _Scaled(Stored):
    def __init__(self, stored: RawArray, scale: float, zero: float) -> None:
        self.stored, self.scale, self.zero, self.shape = stored, scale, zero, stored.shape

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        values = self.stored[rows]
        if (values.dtype, self.scale, self.zero) == (np.int64, 1, 2.0**63):
            return values.view(np.uint64) ^ np.uint64(1 << 63)  # A float would lose an id's digits.
        return values.astype(np.float64) * self.scale + self.zero


def _units(path: Path) -> Iterator[_Unit]:
    with path.open("rb") as file:
        for number in range(MAX_NAMES):
            if file.peek(8)[:8] not in (b"SIMPLE  ", b"XTENSION"):
                return
            cards = _cards(path, file)
            axes = range(min(_count(path, cards, "NAXIS"), 999), 0, -1)
            shape = tuple(_count(path, cards, f"NAXIS{axis}") for axis in axes) or (0,)
            dtype = np.dtype(PIXELS[int(cards["BITPIX"])])
            yield _Unit(number, cards, RawArray(path, file.tell(), dtype, shape))
            heap = _count(path, cards, "PCOUNT") if "PCOUNT" in cards else 0
            file.seek(-(-(math.prod(shape) + heap) * dtype.itemsize // RECORD) * RECORD, 1)


def _cards(path: Path, file: BinaryIO) -> dict[str, str]:
    cards: dict[str, str] = {}
    for _ in range(MAX_HEADER_RECORDS):
        record = file.read(RECORD).decode("latin-1")
        if len(record) < RECORD:
            break
        for start in range(0, RECORD, CARD):
            key = record[start : start + 8].strip()
            if key == "END":
                return cards
            if value := VALUE.match(record, start + 8, start + CARD):
                cards[key] = (value[1] or value[2] or "").replace("''", "'").strip()
    raise InputError(f"{path} is truncated or damaged: a FITS header has no end")


def _count(path: Path, cards: dict[str, str], key: str) -> int:
    if not re.fullmatch(r"\+?[0-9]+", cards.get(key, "")):
        raise InputError(f"{path} is damaged: a FITS header has {key} = {cards.get(key)}")
    return int(cards[key])
