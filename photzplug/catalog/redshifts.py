"""Spectroscopic redshifts, from the catalogue's own column or joined from a second table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from photzplug.astro.match import SkyIndex
from photzplug.catalog.aliases import with_id
from photzplug.catalog.cells import Cells
from photzplug.catalog.positions import read_positions
from photzplug.catalog.ranges import Ranges
from photzplug.catalog.sky import Sky, require_same_places
from photzplug.catalog.spec import RedshiftSpec
from photzplug.catalog.tables import find_column, name_of, open_table
from photzplug.contracts import TableReader
from photzplug.data.ids import NO_MATCH, IdIndex, Ids, as_ids
from photzplug.data.markers import BLANK_WORDS, SHORT_NINES, among, as_words, is_marker
from photzplug.errors import InputError

LOWEST = 0.002  # nearer to 0 than this are stars
HIGHEST = 20.0  # above any spectrum yet taken, and below markers such as 99
OUTCOMES = ("usable", "stars", "none", "taken for markers", "failed the quality cut")
USABLE, STAR, NONE, MARKER, POOR = range(5)
_DEFAULT_RADIUS_ARCSEC = 1.0


class Spectra(NamedTuple):
    """Each row's redshift as the table gives it, and its place in `OUTCOMES`."""

    given: np.ndarray
    outcomes: np.ndarray

    @classmethod
    def none(cls, n_rows: int) -> Spectra:
        return cls(np.full(n_rows, np.nan), np.full(n_rows, NONE, np.uint8))

    @property
    def z(self) -> np.ndarray:
        """The redshifts that a fit may use, with NaN elsewhere."""
        return np.where(self.outcomes == USABLE, self.given, np.nan)

    @property
    def z_star(self) -> np.ndarray:
        return np.where(self.outcomes == STAR, self.given, np.nan)


class RedshiftColumn:
    """A column of redshifts, the cuts that they must pass, and their believable range."""

    n_unmatchable = 0

    def __init__(self, table: TableReader, spec: RedshiftSpec, name: str, ranges: Ranges) -> None:
        where = f"{name}: z_spec"
        self._column = find_column(table, spec.column, where)
        self._cuts = [replace(c, column=find_column(table, c.column, where)) for c in spec.quality]
        self._ranges = ranges
        self.columns = [self._column, *(cut.column for cut in self._cuts)]

    def read(self, cells: Cells, start: int = 0) -> Spectra:
        z = cells.floats(self._column)
        outcomes = np.where(z < LOWEST, STAR, USABLE).astype(np.uint8)
        for cut in self._cuts:
            outcomes[~cells.passes(cut, surely=True)] = POOR
        outcomes[~((z > -LOWEST) & (z < HIGHEST)) | (z == 0)] = NONE
        rows = np.flatnonzero(outcomes == USABLE)
        marked = among(z[rows], SHORT_NINES) | self._ranges.z_spec.is_marker(z[rows])
        outcomes[rows[marked]] = MARKER
        return Spectra(z, outcomes)


def read_spectra(spec: RedshiftSpec, ranges: Ranges) -> tuple[TableReader, Spectra]:
    """A second table of spectra, and all its redshifts."""
    name = name_of(spec.catalog)
    table = open_table(spec.catalog, spec.catalog_format, spec.catalog_options)
    column = RedshiftColumn(table, spec, name, ranges)
    return table, column.read(Cells(table, name, column.columns, 0, table.n_rows))


class JoinedRedshifts:
    """A second table's redshifts, matched once to the catalogue's rows.

    `ids` and `sky` give the catalogue's ids, and its positions if it has any.
    `n_unmatchable` counts the table's rows that have no usable id or position.
    """

    def __init__(
        self, spec: RedshiftSpec, ids: Callable[[], Ids], sky: Sky | None, ranges: Ranges
    ) -> None:
        name = name_of(spec.catalog)
        table, (z, outcomes) = read_spectra(spec, ranges)
        if spec.id:
            rows, self.n_unmatchable = _match_ids(table, spec.id, name, ids(), outcomes)
            require_same_places(Sky.find(name, [table], spec.ra, spec.dec), sky, rows, "id")
            distances = np.zeros(len(rows))
        else:
            assert sky is not None
            rows, distances, self.n_unmatchable = _match_sky(table, spec, name, sky)
        # Where several spectra fall on a source, it gets the nearest of those that are sound.
        order = np.lexsort((outcomes, distances, outcomes > STAR, rows))
        order = order[rows[order] != NO_MATCH]
        self._rows, first = np.unique(rows[order], return_index=True)
        self._z, self._outcomes = z[order[first]], outcomes[order[first]]
        self.n_matched = len(self._rows)
        self.columns: list[str] = []

    def read(self, cells: Cells, start: int) -> Spectra:
        spectra = Spectra.none(cells.n_rows)
        within = slice(*self._rows.searchsorted([start, start + cells.n_rows]))
        rows = self._rows[within] - start
        spectra.given[rows], spectra.outcomes[rows] = self._z[within], self._outcomes[within]
        return spectra


def _match_ids(
    table: TableReader, column: str, name: str, ids: Ids, outcomes: np.ndarray
) -> tuple[np.ndarray, int]:
    """Each spectrum's row in the catalogue, and how many have no id that could match."""
    table = with_id(table, column, f"{name}: z_spec.id")
    column = find_column(table, column, f"{name}: z_spec.id")
    cells = table.read([column], 0, table.n_rows)[column]
    given = np.flatnonzero(_could_be_ids(cells.ravel() if cells.size == len(cells) else cells, ids))
    theirs = as_ids(cells[given], name)
    rows = np.full(len(cells), NO_MATCH)
    rows[given] = IdIndex(ids, "the catalogue").rows_of(theirs)
    # 0 or 99 may be an id, but not where it matches nothing, or stands for many spectra.
    n_unmatchable = len(cells) - len(given)
    if theirs.dtype.kind == "i":
        _, places, counts = np.unique(theirs, return_inverse=True, return_counts=True)
        doubted = (rows[given] == NO_MATCH) | ((theirs <= 0) & (counts[places] > 1))
        marked = given[doubted & (np.abs(theirs) < 1e7) & is_marker(theirs, doubtful=True)]
        rows[marked], n_unmatchable = NO_MATCH, n_unmatchable + len(marked)
    usable = np.flatnonzero((outcomes == USABLE) & (rows != NO_MATCH))
    matched, counts = np.unique(rows[usable], return_counts=True)
    if (counts > 1).any():
        raise InputError(
            f"{name}: duplicate ids. Id {ids[matched[counts > 1][0]]} has more than one "
            "usable redshift; keep one row for each source, or add a `quality` cut"
        )
    return rows, n_unmatchable


def _could_be_ids(cells: np.ndarray, ids: Ids) -> np.ndarray:
    """The cells that are not blank and, if the catalogue's `ids` are integers, could be one."""
    if cells.ndim != 1:
        return np.ones(len(cells), bool)  # for `as_ids` to refuse
    if cells.dtype.kind == "f":
        numbers = np.ma.filled(cells, np.nan)
        return (numbers == np.round(numbers)) & (np.abs(numbers) < 2.0**64)
    if cells.dtype.kind in "biu":
        return ~np.ma.getmaskarray(cells)
    words = as_words(cells)
    if ids.dtype.kind == "i":
        return np.strings.isdecimal(np.strings.lstrip(words, "-"))
    return ~np.isin(words, (*BLANK_WORDS, "nan"))


def _match_sky(
    table: TableReader, spec: RedshiftSpec, name: str, sky: Sky
) -> tuple[np.ndarray, np.ndarray, int]:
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
    return np.append(rows, NO_MATCH)[places], distances, int(np.isnan(their_ra).sum())
