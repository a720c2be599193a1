"""Sources and their photometry, with units and markers already settled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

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
    """A chunk of a catalogue. `flux`, `error` and `state` have shape (rows, bands).

    Fluxes and 1-sigma errors are in microjansky, corrected for extinction.
    A measured flux may be negative. An upper limit has flux 0 and the 1-sigma noise as its error,
    which is NaN if the catalogue gave no limit. A cell that was not observed has NaN in both.
    `ids` are int64 or text. `z_spec` is NaN where there is none. `excluded` rows get a P(z) but
    are never trained on. `columns` holds the other columns that were asked for.
    `populations` has a mask for each population, with `GALAXY` last.
    `z_star` is the redshift of a spectroscopic star, within 0.002 of 0, and NaN for other rows.
    Such a row has no `z_spec`.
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

    def __post_init__(self) -> None:
        if len(self.z_star) != len(self.ids):
            object.__setattr__(self, "z_star", np.full(len(self.ids), np.nan))

    @classmethod
    def from_ids(cls, ids: np.ndarray) -> Sources:
        """Sources of which nothing else is known, as in a merge with no catalogue."""
        n_rows = len(ids)
        empty = np.empty((n_rows, 0))
        no_z, not_excluded = np.full(n_rows, np.nan), np.zeros(n_rows, bool)
        return cls(ids, (), None, empty, empty, empty.astype(np.uint8), no_z, not_excluded)

    @classmethod
    def concatenate(cls, parts: Sequence[Sources]) -> Sources:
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

    def __getitem__(self, rows: Rows) -> Sources:
        return replace(
            self,
            columns={name: values[rows] for name, values in self.columns.items()},
            populations={name: mask[rows] for name, mask in self.populations.items()},
            **{name: getattr(self, name)[rows] for name in _PER_ROW},
        )

    def band_indices(self, bands: Sequence[str]) -> list[int]:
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
        return (self.state == Cell.MEASURED) & (self.flux > 0)

    @cached_property
    def magnitudes(self) -> np.ndarray:
        """AB magnitudes, NaN where not `detected`."""
        return AB_ZERO_POINT - 2.5 * np.log10(np.where(self.detected, self.flux, np.nan))

    @cached_property
    def magnitude_errors(self) -> np.ndarray:
        return MAGS_PER_LN_FLUX * self.error / np.where(self.detected, self.flux, np.nan)

    def magnitude(self, band: str | None = None) -> np.ndarray:
        """Magnitudes in one band, by default the reference band. NaN where there is none."""
        band = band or self.reference_band
        if band is None:
            return np.full(len(self), np.nan)
        return self.magnitudes[:, self.band_indices([band])[0]]

    def numbers(self, column: str) -> np.ndarray:
        """A column as float64, with NaN in its masked cells."""
        try:
            return np.ma.filled(np.ma.asarray(self.columns[column]).astype(np.float64), np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"column {column!r} must hold numbers: {error}") from error


_PER_ROW = ("ids", "flux", "error", "state", "z_spec", "z_star", "excluded")


def concatenate_column(parts: list[np.ndarray]) -> np.ndarray:
    masked = any(np.ma.isMaskedArray(part) for part in parts)
    return np.ma.concatenate(parts) if masked else np.concatenate(parts)
