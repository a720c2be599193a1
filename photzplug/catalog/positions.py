"""A table's sky positions, in degrees."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.catalog import units
from photzplug.catalog.cells import Cells
from photzplug.catalog.tables import find_column
from photzplug.contracts import TableReader
from photzplug.errors import InputError

_USUAL_NAMES = (
    ("ra", "dec"),
    ("ra_deg", "dec_deg"),
    ("radeg", "dedeg"),
    ("raj2000", "dej2000"),
    ("raj2000", "decj2000"),
    ("ra_j2000", "dec_j2000"),
    ("_raj2000", "_dej2000"),
    ("ra_icrs", "de_icrs"),
    ("alpha_j2000", "delta_j2000"),
    ("alphawin_j2000", "deltawin_j2000"),
    ("coord_ra", "coord_dec"),
    ("ramean", "decmean"),
    ("right_ascension", "declination"),
    ("ra", "decl"),
    ("ra", "de"),
)


@dataclass(frozen=True)
class Positions:
    """The columns of right ascension and declination, and the `degrees` in each one's unit."""

    columns: tuple[str, str]
    degrees: tuple[float, float]

    @classmethod
    def find(
        cls, table: TableReader, ra: str | None, dec: str | None, where: str
    ) -> Positions | None:
        """The named columns, or else a pair with the usual names that holds numbers."""
        if ra is None and dec is None:
            if (usual := _usual_columns(table)) is None:
                return None
            ra, dec = usual
        ra, dec = find_column(table, ra or "ra", where), find_column(table, dec or "dec", where)
        sizes = units.degrees(table.units.get(ra, "")), units.degrees(table.units.get(dec, ""))
        return cls((ra, dec), sizes)

    def read(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Right ascension and declination, NaN where the cells hold no place on the sky."""
        ra = cells.floats(self.columns[0]) * self.degrees[0]
        dec = cells.floats(self.columns[1]) * self.degrees[1]
        nowhere = ~((np.abs(ra) <= 360) & (np.abs(dec) <= 90))
        ra[nowhere] = dec[nowhere] = np.nan
        return ra, dec


def read_positions(
    table: TableReader, ra: str | None, dec: str | None, where: str
) -> tuple[np.ndarray, np.ndarray]:
    """Every row's position in degrees. Unnamed columns are sought by their usual names."""
    positions = Positions.find(table, ra, dec, where)
    if positions is None:
        raise InputError(f"{where}: found no positions in degrees; name the `ra` and `dec` columns")
    return positions.read(Cells(table, where, positions.columns, 0, table.n_rows))


def _usual_columns(table: TableReader) -> tuple[str, str] | None:
    spellings = {column.casefold(): column for column in reversed(table.columns)}
    for ra, dec in _USUAL_NAMES:
        if ra in spellings and dec in spellings:
            pair = spellings[ra], spellings[dec]
            first_row = table.read(pair, 0, min(table.n_rows, 1)).values()
            if all(cell.dtype.kind in "fiu" and cell.ndim == 1 for cell in first_row):
                return pair
    return None
