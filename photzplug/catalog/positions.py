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
    """Where a table keeps its sky positions.

    Args:
        columns: The columns of right ascension and declination.
        degrees: The size of each one's unit, in degrees.
    """

    columns: tuple[str, str]
    degrees: tuple[float, float]

    @classmethod
    def find(
        cls, table: TableReader, ra: str | None, dec: str | None, where: str
    ) -> Positions | None:
        """Find a table's position columns.

        Args:
            table: The open table.
            ra: The column of right ascension. If neither column is named, a pair of numeric
                columns with usual names is sought.
            dec: The column of declination.
            where: What to call the table in an error.

        Returns:
            The columns, or None if none was named and none found.
        """
        if ra is None and dec is None:
            if (usual := _usual_columns(table)) is None:
                return None
            ra, dec = usual
        ra, dec = find_column(table, ra or "ra", where), find_column(table, dec or "dec", where)
        sizes = units.degrees(table.units.get(ra, "")), units.degrees(table.units.get(dec, ""))
        return cls((ra, dec), sizes)

    def read(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Read the positions of some rows.

        Args:
            cells: Those rows of the table.

        Returns:
            Right ascension and declination in degrees, both NaN if either is out of range.
        """
        ra = cells.floats(self.columns[0]) * self.degrees[0]
        dec = cells.floats(self.columns[1]) * self.degrees[1]
        nowhere = ~((np.abs(ra) <= 360) & (np.abs(dec) <= 90))
        ra[nowhere] = dec[nowhere] = np.nan
        return ra, dec


def read_positions(
    table: TableReader, ra: str | None, dec: str | None, where: str
) -> tuple[np.ndarray, np.ndarray]:
    """Read the sky position of every row of a table.

    Args:
        table: A table from `photzplug.open_table`.
        ra: The column of right ascension, or None to look for the usual names.
        dec: The column of declination, likewise.
        where: What to call the table in an error.

    Returns:
        Right ascension and declination in degrees, both NaN if either is empty or out of range.

    Raises:
        InputError: If no position columns are found.
    """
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
