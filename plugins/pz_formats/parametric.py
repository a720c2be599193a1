"""The reader for every format that gives P(z) by parameters, and the forms that they take."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import (
    Densities,
    Gaussians,
    Grid,
    Histograms,
    InputError,
    MemberKind,
    Mixture,
    PzReader,
    Quantiles,
    is_marker,
    limits,
)
from photzplug.plugins.files import reading

from .gridded import count_rows, scale_to_peak
from .stored import LoadedArray, Stored, as_floats

ZRange = tuple[float, float] | None


@dataclass(eq=False)
class ParameterReader(PzReader):
    """`form` is given the file, the rows, and those rows of each of the `arrays` as a table."""

    form: Callable[..., Densities]
    arrays: Sequence[Stored]
    ids: np.ndarray | None
    files: Sequence[Path]
    description: str
    kind: MemberKind = "trained"

    def __post_init__(self) -> None:
        first, shapes = self.arrays[0], [array.shape for array in self.arrays]
        if len(set(shapes)) > 1 or len(first.shape) > 2 or 0 in first.shape[1:]:
            raise InputError(f"{self.files[0]} is damaged: its parameters have shapes {shapes}")
        if first.row_values > limits.MAX_GRID_NODES:
            raise InputError(
                f"{self.files[0]} claims {first.row_values:,} parameters a row, "
                f"but the limit is {limits.MAX_GRID_NODES:,}"
            )
        self.n_rows = count_rows(self.files[0], first, self.ids)

    def read(self, rows: np.ndarray) -> Densities:
        path = self.files[0]
        tables = [as_floats(path, array[rows]).reshape(len(rows), -1) for array in self.arrays]
        return self.form(path, rows, *tables)


@dataclass(frozen=True)
class MixtureForm:
    z_range: ZRange = None

    def __call__(self, path: Path, rows: np.ndarray, *tables: np.ndarray) -> Mixture | Gaussians:
        """From means, sigmas and, unless there is one component, weights."""
        means, sigmas, *rest = tables
        np.copyto(sigmas, np.nan, where=sigmas <= 0)
        if not rest and self.z_range is None:
            # Calibration widens Gaussians exactly, but loses the far tails of a mixture.
            return _gaussians(path, rows, means, sigmas)
        if not rest:
            return Mixture(np.ones(means.shape, np.float32), means, sigmas, z_range=self.z_range)
        (weights,) = rest
        with np.errstate(all="ignore"):
            # One broken component spoils its row, unless it has no weight.
            weights[(weights < 0) | ((weights > 0) & ~np.isfinite(means + sigmas))] = np.nan
            weights /= weights @ np.ones((weights.shape[1], 1), weights.dtype)
        return Mixture(weights, means, sigmas, z_range=self.z_range)


@dataclass(frozen=True)
class HistogramForm:
    edges: Grid

    def __call__(self, path: Path, rows: np.ndarray, density: np.ndarray) -> Histograms:
        scaled = np.empty(density.shape, np.float32)
        present = np.ones(len(rows), np.uint8)
        scale_to_peak(path, rows, density, scaled, present)
        scaled[present == 0] = np.nan
        return Histograms(self.edges.z, scaled)


@dataclass(frozen=True)
class QuantileForm:
    levels: np.ndarray
    z_range: ZRange = None

    def __call__(self, path: Path, rows: np.ndarray, redshifts: np.ndarray) -> Quantiles:
        # Rows that were allocated and never filled hold zeros.
        redshifts[(redshifts[:, 0] == redshifts[:, -1]) & (redshifts[:, 0] <= 0)] = np.nan
        redshifts[redshifts[:, -1] < -1] = np.nan  # a marker, such as -99
        with reading(path):
            return Quantiles(self.levels, redshifts, self.z_range)


def gaussian_reader(
    path: Path, ids: np.ndarray | None, mean: np.ndarray, sigma: np.ndarray, description: str
) -> PzReader:
    """For two columns of a table. They are kept in memory, where they take no more than the ids."""
    usable = (mean > -1) & (sigma > 0) & (np.maximum(mean, sigma) < limits.MAX_REDSHIFT)
    usable &= ~(is_marker(mean) | is_marker(sigma))
    if len(usable) and not usable.any():
        raise InputError(
            f"{path} has no row with both a redshift and an uncertainty above 0, "
            f"so it gives no P(z). The first row has {mean[0]:g} and {sigma[0]:g}"
        )
    arrays = [LoadedArray(np.where(usable, x, np.nan).astype(np.float32)) for x in (mean, sigma)]
    return ParameterReader(_gaussians, arrays, ids, [path], description)


def _gaussians(path: Path, rows: np.ndarray, mean: np.ndarray, sigma: np.ndarray) -> Gaussians:
    return Gaussians(mean[:, 0], sigma[:, 0])
