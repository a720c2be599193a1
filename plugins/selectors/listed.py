"""Populations that someone has already listed, in a column or in another catalogue."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from photzplug import Cut, InputError, Selector, Sources, TableSource, open_table
from photzplug.toolkit import SkyIndex, read_positions


@dataclass(frozen=True)
class Column(Cut, Selector):
    """Rows where a column is true, holds one of `values`, or lies from `min` to `max`."""

    name = "column"

    def required_columns(self) -> Sequence[str]:
        return (self.column,)

    def select(self, sources: Sources) -> np.ndarray:
        return self.surely_passes(sources.columns[self.column], "")


@dataclass
class Crossmatch(Selector):
    """Sources within `radius_arcsec` of a position in another catalogue, such as a quasar list.

    `ra` and `dec` name that catalogue's columns, if their names are unusual.
    """

    name = "crossmatch"
    catalog: TableSource
    radius_arcsec: Annotated[float, Field(gt=0, le=3600)] = 1.0
    ra: str | None = None
    dec: str | None = None

    def required_columns(self) -> Sequence[str]:
        return ("ra", "dec")

    def prepare(self) -> None:
        name = str(self.catalog) if isinstance(self.catalog, Path) else "the list in memory"
        ra, dec = read_positions(open_table(self.catalog), self.ra, self.dec, name)
        usable = np.isfinite(ra)
        if not usable.any():
            raise InputError(f"{name}: no row has a position in degrees")
        self.ra_, self.dec_ = ra[usable], dec[usable]
        self._index: SkyIndex | None = None

    def select(self, sources: Sources) -> np.ndarray:
        # Threads that race here build equal indexes, and any of them will do.
        index = getattr(self, "_index", None) or SkyIndex(self.ra_, self.dec_)
        self._index = index
        return index.match(sources.numbers("ra"), sources.numbers("dec"), self.radius_arcsec) >= 0
