"""Populations that someone has already listed, in a column or in another catalogue."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from photzplug import Cut, InputError, Selector, Sources, TableSource, open_table
from photzplug.toolkit import SkyIndex, as_words, columns_named, read_positions, usable_numbers

# Nothing freer, as a name such as highz_qso would tell the redshift.
_FLAGS = r"(is_?)?((opt|optical|ir|xray|radio)_?)?(agn|qso|quasar)(_?flag)?", "flag_(agn|qso)"
_CLASSES = "(spec_?|obj_?|source_?)?(class|type)"


@dataclass(frozen=True)
class ColumnCut(Cut, Selector):
    """Rows where a column is true, holds one of `values`, or lies from `min` to `max`."""

    name = "column"
    proposal_order = 1  # a measurement is preferred to a flag

    @classmethod
    def propose(
        cls, bands: Sequence[str], columns: Mapping[str, np.ndarray]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """A population for each of the `columns` that flags AGN, or has them as a class."""
        for name in columns_named(columns, *_FLAGS):
            numbers = usable_numbers(columns[name])
            if np.isin(numbers[numbers >= 0], (0, 1)).all():
                kind = next((k for k in ("xray", "radio", "ir") if k in name.lower()), "optical")
                yield f"{kind}_agn", {"column": name}
        for name in columns_named(columns, _CLASSES):
            if values := np.intersect1d(as_words(columns[name]), ("qso", "quasar", "agn")).tolist():
                yield "optical_agn", {"column": name, "values": values}

    def required_columns(self) -> Sequence[str]:
        """The column that is cut on."""
        return (self.column,)

    def select(self, sources: Sources) -> np.ndarray:
        """Which `sources` pass the cut. One with an empty cell does not."""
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
        """The sources' positions."""
        return ("ra", "dec")

    def prepare(self) -> None:
        """Read the list's positions, which are then saved with the model."""
        name = str(self.catalog) if isinstance(self.catalog, Path) else "the list in memory"
        ra, dec = read_positions(open_table(self.catalog), self.ra, self.dec, name)
        usable = np.isfinite(ra)
        if not usable.any():
            raise InputError(f"{name}: no row has a position in degrees")
        self.ra_, self.dec_ = ra[usable], dec[usable]
        self._index: SkyIndex | None = None

    def select(self, sources: Sources) -> np.ndarray:
        """Which `sources` lie within the radius of a listed position."""
        # Threads that race here build equal indexes, and any of them will do.
        index = getattr(self, "_index", None) or SkyIndex(self.ra_, self.dec_)
        self._index = index
        return index.match(sources.numbers("ra"), sources.numbers("dec"), self.radius_arcsec) >= 0
