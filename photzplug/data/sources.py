"""Sources and their photometry, with units and markers already settled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from photzplug.data.filter_curve import FilterCurve
from photzplug.data.ids import narrowed
from photzplug.data.pdfs import Rows
from photzplug.errors import InputError, suggest

AB_ZERO_POINT = 23.9  # the magnitude of 1 microjansky
MAGS_PER_LN_FLUX = 2.5 / np.log(10)
GALAXY = "galaxy"  # the population of the rows that are in no other
ALL = "all"  # the name under which every population is scored together


class Cell(IntEnum):
    """What is known of one source in one band."""

    MEASURED = 0
    UPPER_LIMIT = 1
    NOT_OBSERVED = 2


@dataclass(frozen=True, eq=False)
class Sources:
    """A chunk of a catalogue. Indexing it by rows gives another.

    Attributes:
        ids: Int64 or text.
        bands: Their names, from blue to red.
        reference_band: The band that the sources were selected in.
        flux: In microjansky, corrected for extinction, of shape (rows, bands). It may be negative.
            It is 0 for an upper limit, and NaN where the band was not observed.
        error: 1 sigma. That of an upper limit is its noise, or NaN if the catalogue gave none.
        state: The `Cell` of each row and band.
        z_spec: NaN where there is none.
        excluded: Rows that get a P(z) but are never trained on.
        columns: The other columns that were asked for.
        populations: A mask for each population, with `GALAXY` last.
        z_star: The redshift of a spectroscopic star, within 0.002 of 0, and NaN for other rows.
            Such a row has no `z_spec`.
        filters: The curve of each band that has one.
        units: Those that the catalogue states for `columns`.
    """

    ids: np.ndarray
    bands: tuple[str, ...]
    reference_band: str | None
    flux: np.ndarray
    error: np.ndarray
    state: np.ndarray
    z_spec: np.ndarray
    excluded: np.ndarray
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    populations: Mapping[str, np.ndarray] = field(default_factory=dict)
    z_star: np.ndarray = field(default_factory=lambda: np.empty(0))
    filters: Mapping[str, FilterCurve] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.z_star) != len(self.ids):
            object.__setattr__(self, "z_star", np.full(len(self.ids), np.nan))

    @classmethod
    def from_ids(cls, ids: np.ndarray) -> Sources:
        """Sources with these `ids`, of which nothing else is known."""
        n_rows = len(ids)
        empty = np.empty((n_rows, 0))
        no_z, not_excluded = np.full(n_rows, np.nan), np.zeros(n_rows, bool)
        return cls(ids, (), None, empty, empty, empty.astype(np.uint8), no_z, not_excluded)

    @classmethod
    def concatenate(cls, parts: Sequence[Sources]) -> Sources:
        """The rows of all the `parts`, which must share their bands and columns."""
        first = parts[0]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(p, name) for p in parts]) for name in _PER_ROW
        }
        columns = {
            name: concatenate_column([part.columns[name] for part in parts])
            for name in first.columns
        }
        populations = {
            name: np.concatenate([part.populations[name] for part in parts])
            for name in first.populations
        }
        return replace(first, columns=columns, populations=populations, **arrays)

    def __len__(self) -> int:
        return len(self.ids)

    def without_spectra(self) -> Sources:
        """These rows with their redshifts hidden."""
        unknown = np.full(len(self), np.nan)
        return replace(self, z_spec=unknown, z_star=unknown)

    def __getitem__(self, rows: Rows) -> Sources:
        per_row: dict[str, Any] = {name: getattr(self, name)[rows] for name in _PER_ROW}
        per_row["ids"] = narrowed(per_row["ids"])
        return replace(
            self,
            columns={name: values[rows] for name, values in self.columns.items()},
            populations={name: mask[rows] for name, mask in self.populations.items()},
            **per_row,
        )

    def band_indices(self, bands: Sequence[str]) -> list[int]:
        """The place of each of `bands` in the columns of `flux`."""
        for band in bands:
            if band not in self.bands:
                raise InputError(f"there is no band {band!r}. {suggest(band, self.bands)}")
        return [self.bands.index(band) for band in bands]

    @cached_property
    def groups(self) -> np.ndarray:
        """For each source, the position in `populations` of the first that it is in."""
        if not self.populations:
            return np.zeros(len(self), np.intp)
        return np.argmax(list(self.populations.values()), axis=0)

    @cached_property
    def detected(self) -> np.ndarray:
        """Cells with a measured, positive flux: those that have a magnitude."""
        return _detected(self.flux, self.state)

    @cached_property
    def magnitudes(self) -> np.ndarray:
        """AB magnitudes, NaN where not `detected`."""
        return _magnitudes(self.flux, self.state)

    @cached_property
    def magnitude_errors(self) -> np.ndarray:
        """Their 1-sigma errors, 1.086 error / flux."""
        return MAGS_PER_LN_FLUX * self.error / np.where(self.detected, self.flux, np.nan)

    def magnitude(self, band: str | None = None) -> np.ndarray:
        """Magnitudes in one `band`, by default the reference band. NaN where there is none."""
        band = band or self.reference_band
        if band is None:
            return np.full(len(self), np.nan)
        (column,) = self.band_indices([band])
        return _magnitudes(self.flux[:, column], self.state[:, column])

    def numbers(self, column: str) -> np.ndarray:
        """One `column` as float64, with NaN in its masked cells."""
        try:
            return np.ma.filled(np.ma.asarray(self.columns[column]).astype(np.float64), np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"column {column!r} must hold numbers: {error}") from error


_PER_ROW = ("ids", "flux", "error", "state", "z_spec", "z_star", "excluded")


def _detected(flux: np.ndarray, state: np.ndarray) -> np.ndarray:
    return np.asarray((state == Cell.MEASURED) & (flux > 0))


def _magnitudes(flux: np.ndarray, state: np.ndarray) -> np.ndarray:
    return AB_ZERO_POINT - 2.5 * np.log10(np.where(_detected(flux, state), flux, np.nan))


def concatenate_column(parts: list[np.ndarray]) -> np.ndarray:
    masked = any(np.ma.isMaskedArray(part) for part in parts)
    return np.ma.concatenate(parts) if masked else np.concatenate(parts)
