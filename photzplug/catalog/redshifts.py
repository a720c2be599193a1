"""Spectroscopic redshifts, from the catalogue's own column or joined from a second table."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from photzplug.catalog.cells import Cells
from photzplug.catalog.positions import read_positions
from photzplug.catalog.spec import RedshiftSpec
from photzplug.catalog.tables import find_column, name_of, open_table
from photzplug.contracts import TableReader
from photzplug.errors import InputError
from photzplug.ids import NO_MATCH, IdIndex, as_ids
from photzplug.sky import SkyIndex

LOWEST = 0.002  # below this are stars, and markers such as 0
HIGHEST = 20.0  # above any spectrum yet taken, and below markers such as 99
OUTCOMES = ("usable", "none", f"below {LOWEST}", "failed the quality cut")
USABLE, NONE, TOO_LOW, POOR = range(4)
_MARKERS = np.array([9.9, 9.99, 9.999, 9.9999, 9.99999], np.float32)
_DEFAULT_RADIUS_ARCSEC = 1.0

Sky = Iterable[tuple[np.ndarray, np.ndarray]]


class RedshiftColumn:
    """A column of redshifts and the cuts that they must pass."""

    def __init__(self, table: TableReader, spec: RedshiftSpec, name: str) -> None:
        where = f"{name}: z_spec"
        self._column = find_column(table, spec.column, where)
        self._cuts = [replace(c, column=find_column(table, c.column, where)) for c in spec.quality]
        self.columns = [self._column, *(cut.column for cut in self._cuts)]

    def read(self, cells: Cells, start: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The redshifts, NaN unless usable, and each row's place in `OUTCOMES`."""
        z = cells.floats(self._column)
        outcomes = np.zeros(len(z), np.uint8)
        for cut in self._cuts:
            outcomes[~cells.passes(cut, surely=True)] = POOR
        outcomes[z < LOWEST] = TOO_LOW
        outcomes[~((z > -0.1) & (z < HIGHEST))] = NONE
        if len(high := np.flatnonzero((z > 9.8) & (z < 10))):
            outcomes[high[np.isin(z[high].astype(np.float32), _MARKERS)]] = NONE
        z[outcomes != USABLE] = np.nan
        return z, outcomes


class JoinedRedshifts:
    """A second table's redshifts, matched once to the catalogue's rows.

    `ids` and `sky` give the catalogue's ids, and its positions chunk by chunk.
    """

    def __init__(self, spec: RedshiftSpec, ids: Callable[[], np.ndarray], sky: Sky) -> None:
        name = name_of(spec.catalog)
        table = open_table(spec.catalog, spec.catalog_format, spec.catalog_options)
        column = RedshiftColumn(table, spec, name)
        z, outcomes = column.read(Cells(table, name, column.columns, 0, table.n_rows))
        if spec.id:
            rows, distances = _match_ids(table, spec.id, name, ids(), outcomes)
        else:
            rows, distances = _match_sky(table, spec, name, sky)
        # Where several spectra fall on a source, it gets the nearest of those that are usable.
        order = np.lexsort((distances, outcomes != USABLE, rows))
        order = order[rows[order] != NO_MATCH]
        self._rows, first = np.unique(rows[order], return_index=True)
        self._z, self._outcomes = z[order[first]], outcomes[order[first]]
        self.n_matched = len(self._rows)
        self.columns: list[str] = []

    def read(self, cells: Cells, start: int) -> tuple[np.ndarray, np.ndarray]:
        z, outcomes = np.full(cells.n_rows, np.nan), np.full(cells.n_rows, NONE, np.uint8)
        within = slice(*self._rows.searchsorted([start, start + cells.n_rows]))
        rows = self._rows[within] - start
        z[rows], outcomes[rows] = self._z[within], self._outcomes[within]
        return z, outcomes


def _match_ids(
    table: TableReader, column: str, name: str, ids: np.ndarray, outcomes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    column = find_column(table, column, f"{name}: z_spec.id")
    theirs = as_ids(table.read([column], 0, table.n_rows)[column], name)
    rows = IdIndex(ids, "the catalogue").rows_of(theirs)
    usable = np.flatnonzero((outcomes == USABLE) & (rows != NO_MATCH))
    _, first, counts = np.unique(rows[usable], return_index=True, return_counts=True)
    if (counts > 1).any():
        raise InputError(
            f"{name}: duplicate ids. Id {theirs[usable[first[counts > 1][0]]]} has more than one "
            "usable redshift; keep one row for each source, or add a `quality` cut"
        )
    return rows, np.zeros(len(rows))


def _match_sky(
    table: TableReader, spec: RedshiftSpec, name: str, sky: Sky
) -> tuple[np.ndarray, np.ndarray]:
    """Each spectrum's nearest source, so that a neighbour never shares its redshift."""
    their_ra, their_dec = read_positions(table, spec.ra, spec.dec, f"{name}: z_spec")
    spectra = SkyIndex(their_ra, their_dec)
    radius = spec.radius_arcsec or _DEFAULT_RADIUS_ARCSEC
    near, start = [], 0
    for ra, dec in sky:
        rows = np.flatnonzero(spectra.match(ra, dec, radius) != NO_MATCH)
        near.append((rows + start, ra[rows], dec[rows]))
        start += len(ra)
    rows, ra, dec = map(np.concatenate, zip(*near, strict=True))
    places, distances = SkyIndex(ra, dec).nearest(their_ra, their_dec, radius)
    return np.append(rows, NO_MATCH)[places], distances
