"""A catalogue, read in chunks as `Sources`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from photzplug.catalog import tables, units
from photzplug.catalog.aliases import with_aliases, with_id
from photzplug.catalog.bands import Band
from photzplug.catalog.cells import Cells
from photzplug.catalog.photometry import Photometry
from photzplug.catalog.positions import Positions
from photzplug.catalog.ranges import Ranges
from photzplug.catalog.redshifts import OUTCOMES, JoinedRedshifts, RedshiftColumn, Spectra
from photzplug.catalog.sky import Sky
from photzplug.catalog.spec import CatalogSpec, RedshiftSpec
from photzplug.catalog.tables import find_column, has_column
from photzplug.catalog.tally import Tally
from photzplug.contracts import OutputColumn
from photzplug.data.ids import Ids, as_ids, narrowed, require_unique
from photzplug.data.sources import Cell, Sources
from photzplug.errors import ConfigError, InputError


class Catalog:
    """A path or a table in memory, with the settings that give it meaning. Threads may share it.

    `columns` are wanted beyond the photometry. With `strict=False`, as when a model meets a new
    catalogue, only the bands and `columns` must be there (and a file's ids). `absent_bands` are
    taken as not observed. Without an id column, rows are numbered from `first_row`.
    `zero_points` are magnitudes to add to bands, before cells are judged by their range.
    `name` is what errors call a table that is already open. `aliases` give the table's name for
    columns that it calls otherwise.
    """

    def __init__(
        self,
        source: Any,
        spec: CatalogSpec,
        columns: Iterable[str] = (),
        *,
        strict: bool = True,
        first_row: int = 0,
        absent_bands: Sequence[str] = (),
        zero_points: Mapping[str, float] | None = None,
        name: str | None = None,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        path = tables.path_of(source)
        self.name = name or tables.name_of(source)
        self.files = [path.absolute()] if path else []
        self.spec = spec
        self._strict, self._first_row = strict, first_row
        self._table = with_aliases(self._open(source), aliases or {}, self.name)
        self._table = with_id(self._table, spec.id, f"{self.name}: id")
        self.n_rows = self._table.n_rows

        self._id = None
        if spec.id is not None and (path or self._wanted(spec.id)):
            self._id = self._find(spec.id, "id")
        self._text_ids: bool | None = None
        self._ranges = spec.ranges or Ranges()
        # Before a fit has learned the ranges, the unit itself may be wrong, which a fit must see.
        screen = None if strict and spec.ranges is None else self._ranges
        found, added = self._find_bands(absent_bands), zero_points or {}
        bands = {key: band.fainter_by(added.get(key, 0.0)) for key, band in found.items()}
        self._photometry = Photometry(list(spec.bands), bands, screen)
        self._positions = None
        if self._wanted(spec.ra, spec.dec):
            self._positions = Positions.find(self._table, spec.ra, spec.dec, self.name)
        self._exclusions = [
            replace(cut, column=self._find(cut.column, "exclude"))
            for cut in spec.exclude
            if self._wanted(cut.column)
        ]
        self._extra = {key: self._find(key, "keep") for key in spec.keep if self._wanted(key)}
        for key in columns:
            if self._positions is None or key not in ("ra", "dec"):
                self._extra[key] = self._find_input(key)
        self._redshifts = self._find_redshifts(spec.z_spec) if spec.z_spec else None

        self._needed = [*self._photometry.columns, *self._extra.values()]
        self._needed += [cut.column for cut in self._exclusions]
        self._needed += [self._id] if self._id else []
        for part in (self._positions, self._redshifts):
            self._needed += part.columns if part else ()

    @property
    def has_ids(self) -> bool:
        return self._id is not None

    @property
    def has_positions(self) -> bool:
        return self._positions is not None

    @property
    def sky(self) -> Sky | None:
        return Sky(self.name, [(self._table, self._positions)]) if self._positions else None

    def unit_of(self, column: str) -> str:
        """The unit that the file states for one of the extra columns, or ""."""
        return self._table.units.get(self._extra[column], "")

    def units_of(self, columns: Iterable[str]) -> dict[str, str]:
        """The units that the file states, for those of these columns that it has."""
        return {c: unit for c in columns if c in self._extra and (unit := self.unit_of(c))}

    def describe(self, column: str) -> OutputColumn:
        """One of the columns of its sources, with any unit and description from the file."""
        if column not in self._extra:
            return OutputColumn(column)
        text = self._table.descriptions.get(self._extra[column], "")
        return OutputColumn(column, self.unit_of(column), text)

    def require_units(self, expected: Mapping[str, str]) -> None:
        """Columns are learned from as bare numbers, so another unit would mislead the model."""
        for column, unit in self.units_of(expected).items():
            if not units.same(unit, expected[column]):
                raise InputError(
                    f"{self.name}: column {column!r} is in {unit}, but the training catalogue "
                    f"has it in {expected[column]}. Convert it"
                )

    def ids(self) -> np.ndarray:
        """Every row's id, checked to be unique."""
        return np.asarray(self.packed_ids())

    def packed_ids(self) -> Ids:
        """As `ids`, but text stays compressed."""
        if self._id is None:
            return self._row_numbers(0, self.n_rows)
        where = f"{self.name}, column {self._id!r}"
        ids = tables.read_ids(self._table, self._id, where)
        require_unique(ids, where)
        self._text_ids = ids.dtype.kind == "U"
        return ids

    def z_spec(self, start: int, stop: int) -> np.ndarray:
        """The `z_spec` that `read` would give, without reading the photometry."""
        start, stop = self._clip(start, stop)
        if self._redshifts is None:
            return np.full(stop - start, np.nan)
        return self._redshifts.read(self._cells(self._redshifts.columns, start, stop), start).z

    def rows_with_spectra(self) -> np.ndarray:
        found = [
            start + np.flatnonzero(np.isfinite(self.z_spec(start, stop)))
            for start, stop in tables.spans(self.n_rows)
        ]
        return np.concatenate(found)

    def read(self, start: int, stop: int, *, screened: bool = True) -> Sources:
        """Some rows. A check of units wants them not `screened`: with out-of-range cells kept."""
        return self._read(start, stop, None, screened)

    def read_counted(self, start: int, stop: int) -> tuple[Sources, Tally]:
        """The rows, and how their cells were read."""
        tally = Tally()
        return self._read(start, stop, tally), tally

    def measurements(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's value in the file (NaN for a marker), flux and error, however wild."""
        cells = self._cells(self._photometry.columns, *self._clip(start, stop))
        values, flux, error, state, _ = self._photometry.unscreened(cells)
        return np.where(state == Cell.MEASURED, values, np.nan), flux, error

    def read_rows(self, rows: np.ndarray) -> Sources:
        """The rows with these increasing numbers, in memory that does not grow with the file."""
        rows = np.asarray(rows, np.int64)
        if not len(rows):
            return self.read(0, 0)
        groups = np.split(rows, np.flatnonzero(np.diff(rows // tables.SCAN_ROWS)) + 1)
        parts = [self.read(int(g[0]), int(g[-1]) + 1)[g - g[0]] for g in groups]
        return Sources.concatenate(parts)

    def _read(self, start: int, stop: int, tally: Tally | None, screened: bool = True) -> Sources:
        start, stop = self._clip(start, stop)
        cells = self._cells(self._needed, start, stop)
        flux, error, state = self._photometry.read(cells, tally, screened)
        excluded = np.zeros(cells.n_rows, bool)
        for cut in self._exclusions:
            excluded |= cells.passes(cut)
        redshifts = self._redshifts
        spectra = redshifts.read(cells, start) if redshifts else Spectra.none(cells.n_rows)
        columns = {name: cells.raw[column] for name, column in self._extra.items()}
        if self._positions is not None:
            columns["ra"], columns["dec"] = self._positions.read(cells)
        if tally is not None:
            tally.rows, tally.excluded = cells.n_rows, int(excluded.sum())
        if tally is not None and redshifts is not None:
            counts = zip(OUTCOMES, np.bincount(spectra.outcomes).tolist(), strict=False)
            tally.redshifts = {outcome: count for outcome, count in counts if count}
            tally.unmatchable_spectra = redshifts.n_unmatchable
        ids = self._chunk_ids(cells.raw[self._id]) if self._id else self._row_numbers(start, stop)
        bands, reference = tuple(self.spec.bands), self.spec.reference_band
        return Sources(
            ids,
            bands,
            reference,
            flux,
            error,
            state,
            spectra.z,
            excluded,
            columns,
            z_star=spectra.z_star,
            filters=self.spec.filters,
            units=self.units_of(self._extra),
        )

    def _chunk_ids(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind == "i" and values.ndim == 1 and not np.ma.is_masked(values):
            return np.array(values, np.int64)
        try:
            ids = as_ids(values, self.name)
        except InputError:
            self.packed_ids()  # Its error counts rows from the top of the file.
            raise
        # Whether text is taken for integers rests on every row, not on this chunk's.
        if ids.dtype.kind == "i" and self._text_ids is None:
            self.packed_ids()
        return narrowed(ids.astype(str if self._text_ids else ids.dtype))

    def _row_numbers(self, start: int, stop: int) -> np.ndarray:
        return np.arange(self._first_row + start, self._first_row + stop, dtype=np.int64)

    def _clip(self, start: int, stop: int) -> tuple[int, int]:
        stop = min(stop, self.n_rows)
        return min(start, stop), stop

    def _cells(self, columns: Iterable[str], start: int, stop: int) -> Cells:
        return Cells(self._table, self.name, columns, start, stop)

    def _find(self, name: str, key: str) -> str:
        return find_column(self._table, name, f"{self.name}: {key}")

    def _find_input(self, name: str) -> str:
        if not self._strict and not has_column(self._table, name):
            raise InputError(
                f"{self.name} lacks the model's column {name!r}. Name the column that holds it "
                f"(--column {name}=NAME), or declare it absent (--absent {name})"
            )
        return find_column(self._table, name, self.name)

    def _wanted(self, *names: str | None) -> bool:
        """Whether to look for columns that a new catalogue may do without."""
        return self._strict or all(has_column(self._table, name) for name in names if name)

    def _open(self, source: Any) -> tables.TableReader:
        try:
            return tables.open_table(source, self.spec.catalog_format, self.spec.catalog_options)
        except (ConfigError, InputError):
            if self._strict or not (self.spec.catalog_format or self.spec.catalog_options):
                raise
        # The settings were for the training catalogue, and this one is stored another way.
        return tables.open_table(source)

    def _find_bands(self, absent: Sequence[str]) -> dict[str, Band]:
        wanted = {name: band for name, band in self.spec.bands.items() if name not in absent}
        if not self._strict:
            lacking = [n for n, band in wanted.items() if not has_column(self._table, band.value)]
            if lacking:
                listed = ", ".join(f"{name} (column {wanted[name].value!r})" for name in lacking)
                raise InputError(
                    f"{self.name} lacks the model's band{'s' * (len(lacking) > 1)} {listed}. "
                    "Give its own configuration (--field FIELD.toml) or its names for the columns "
                    "(--column OLD=NEW), or declare the bands absent (--absent BAND)"
                )
        return {
            name: Band.find(name, band, self._table, self.spec.ebv, self.name)
            for name, band in wanted.items()
        }

    def _find_redshifts(self, spec: RedshiftSpec) -> RedshiftColumn | JoinedRedshifts | None:
        if spec.catalog is None:
            wanted = self._wanted(spec.column, *(cut.column for cut in spec.quality))
            column = RedshiftColumn(self._table, spec, self.name, self._ranges) if wanted else None
            # Names match in any case, so a redshift called Z can meet a band called z.
            if column is None or column.columns[0] not in self._photometry.columns:
                return column
            if self._strict:
                raise ConfigError(
                    f"{self.name}: column {column.columns[0]!r} is both z_spec and a band"
                )
            return None
        joinable = self.has_ids if spec.id else self.has_positions
        path, theirs = tables.path_of(spec.catalog), tables.name_of(spec.catalog)
        if not self._strict and not (self.files and joinable and (not path or path.exists())):
            return None
        key = "`id`" if spec.id else "`ra` and `dec`"
        if not joinable:
            raise ConfigError(f"{self.name}: to join redshifts from {theirs}, set its {key}")
        joined = JoinedRedshifts(spec, self.packed_ids, self.sky, self._ranges)
        if self._strict and not joined.n_matched:
            raise InputError(f"no row of {theirs} matches one of {self.name} by {key}")
        self.files += [path] if path else []
        return joined
