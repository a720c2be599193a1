"""Which of a FITS file's tables make up the catalogue."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import CatalogFormat, InputError, TableReader
from photzplug.plugins._io.content import FITS, Content, first_bytes, reading
from photzplug.plugins._io.fits import open_fits
from photzplug.plugins._io.fits_table import FitsTable

from .blocks import stack


@dataclass
class Fits(CatalogFormat):
    """A FITS table, binary or ASCII, gzipped or not.

    `hdu` is a table's number or name. By default the first table is read, and then all the
    others that have its columns.
    """

    name = "fits"
    hdu: int | str | None = None

    @classmethod
    def identify(cls, path: Path) -> bool:
        return first_bytes(path, len(FITS)) == FITS

    def open(self, path: Path) -> TableReader:
        with reading(path, "FITS"), open_fits(path, disable_image_compression=True) as hdus:
            names = {
                number: hdu.name.upper()
                for number, hdu in enumerate(hdus)
                if hdu.header.get("XTENSION") in ("BINTABLE", "TABLE")
                and not hdu.header.get("ZIMAGE")
            }
            chosen = {
                n: FitsTable(Content(path), hdus[n]) for n in names if self._wants(n, names[n])
            }
            if chosen:
                _require_other_sources(chosen, names)
                return stack(path, chosen, "hdu")
        if self.hdu is None or not names:
            raise InputError(f"{path} is a FITS file with no table in it")
        others = ", ".join(f"{number} {name}".strip() for number, name in names.items())
        raise InputError(f"{path}: HDU {self.hdu} is not a table. These are: {others}")

    def _wants(self, number: int, name: str) -> bool:
        if self.hdu is None:
            return name != "LDAC_IMHEAD"  # SExtractor's copy of the image's header
        return str(self.hdu).upper() in (str(number), name)


def _require_other_sources(tables: dict[int, FitsTable], names: dict[int, str]) -> None:
    """Tables of different names may measure the same sources, as in several apertures."""
    (number, first), *others = tables.items()
    for n, other in others:
        if names[n] == names[number] or (other.columns, other.n_rows) != (
            first.columns,
            first.n_rows,
        ):
            continue
        ours, theirs = (t.read(first.columns[:1], 0, 1000).popitem()[1] for t in (first, other))
        if len(np.unique(ours)) > 1 and np.array_equal(ours, theirs):
            raise InputError(
                f"the tables {names[number]!r} and {names[n]!r} seem to hold the same sources. "
                f"Choose one, as in catalog_options = {{ hdu = {number} }}"
            )
