"""Photo-z that come as a column of a table, with no P(z)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from photzplug.config.sections import Compared
from photzplug.data.markers import SHORT_NINES, among, as_numbers
from photzplug.errors import InputError

_HIGHEST = 50  # Above it lie markers such as 99.


@dataclass(frozen=True)
class PointEstimates:
    """Each source's redshift `z` and the ends of its 68% interval; NaN where there are none."""

    name: str
    z: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def read(cls, name: str, entry: Compared, cells: Mapping[str, np.ndarray]) -> PointEstimates:
        """From the `cells` of the columns that the `entry` names. A marker is a failed fit."""

        def numbers(column: str | None) -> np.ndarray:
            values = cells[column or entry.z]
            if values.ndim != 1:
                raise InputError(f"column {column!r} has several values a row, and is no photo-z")
            values = as_numbers(values, f"column {column!r}")
            usable = (values > -1) & (values < _HIGHEST) & ~among(values, SHORT_NINES)
            return np.where(usable & bool(column), values.astype(np.float64), np.nan)

        z, low, high = numbers(entry.z), numbers(entry.low), numbers(entry.high)
        z[z < -0.1] = np.nan  # A regression may give a little less than 0.
        if not np.isfinite(z).any():
            raise InputError(f"column {entry.z!r} has no redshift for any source with a spectrum")
        if entry.sigma:
            sigma = np.where(numbers(entry.sigma) > 0, numbers(entry.sigma), np.nan)
            low, high = z - sigma, z + sigma
        known = np.isfinite(z + low + high)
        if np.sum(known & (low <= z) & (z <= high)) < known.sum() / 2:
            raise InputError(
                f"most of {entry.z!r} is not between {entry.low!r} and {entry.high!r}. Give the "
                "lower and then the upper bound, as redshifts and not as distances from it"
            )
        return cls(name, z, low, high)

    def __getitem__(self, rows: np.ndarray) -> PointEstimates:
        return PointEstimates(self.name, self.z[rows], self.low[rows], self.high[rows])
