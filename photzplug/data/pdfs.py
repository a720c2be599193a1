"""Redshift distributions on a grid, one per source."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from photzplug._ext import gridops, summaries
from photzplug.data.grid import Grid
from photzplug.data.masked import unmasked
from photzplug.data.resampling import resampling_matrix
from photzplug.errors import InputError

Rows = np.ndarray | slice

PEAK_MASS = 0.8
SUMMARY_COLUMNS = (
    "z1_median", "z1_min", "z1_max", "z1_area",
    "z2_median", "z2_min", "z2_max", "z2_area",
    "z_median", "z_mode", "z_l68", "z_u68",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class PDFs:
    """Float32 rows on a `Grid`. Build them with `from_density` or `from_ln_likelihood`.

    `values` holds densities of unit integral or, if `likelihood` is set, ln L with a peak of 0.
    A likelihood holds no prior, and stays in logarithms until it is tempered.
    Rows that are not `present` (a failed fit, no data) hold zeros.
    The rows say nothing about redshifts outside `z_range`.
    """

    grid: Grid
    values: np.ndarray
    present: np.ndarray
    z_range: tuple[float, float]
    likelihood: bool = False

    def __post_init__(self) -> None:
        if type(self.values) is not np.ndarray:
            object.__setattr__(self, "values", unmasked(self.values))
        # The kernels index without bounds checks.
        if self.values.shape != (len(self.present), len(self.grid)):
            raise InputError(
                f"P(z) values have shape {self.values.shape}, but {len(self.present)} rows "
                f"on a grid of {len(self.grid)} nodes were expected"
            )

    @classmethod
    def from_density(
        cls,
        grid: Grid,
        density: ArrayLike,
        present: ArrayLike = True,
        z_range: tuple[float, float] | None = None,
    ) -> PDFs:
        """Rows that already hold a prior, on any scale. Zero or non-finite rows are absent."""
        values = _table(density)
        if values.dtype.itemsize > 4:
            # Scaling first keeps tiny float64 rows from vanishing in float32.
            with np.errstate(divide="ignore", invalid="ignore"):
                values = values / np.abs(values).max(axis=1, keepdims=True)
        out = np.empty(values.shape, np.float32)
        pdfs = cls(grid, out, _mask(present, len(values)), z_range or grid.z_range)
        values = np.ascontiguousarray(values, np.float32)
        if (row := gridops.adopt(values, grid.weights, out, pdfs.present.view(np.uint8))) >= 0:
            raise InputError(f"P(z) is negative in row {row}")
        return pdfs

    @classmethod
    def from_ln_likelihood(
        cls,
        grid: Grid,
        ln_likelihood: ArrayLike,
        present: ArrayLike = True,
        z_range: tuple[float, float] | None = None,
    ) -> PDFs:
        """Rows of ln L (-chi2/2) with any offset. A row with NaN or no finite value is absent."""
        values = _table(ln_likelihood)
        peak = values.max(axis=1, keepdims=True)
        usable = _mask(present, len(values)) & np.isfinite(peak[:, 0])
        shifted = np.empty(values.shape, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            np.subtract(values, peak, out=shifted, casting="same_kind")
        shifted[~usable] = 0
        return cls(grid, shifted, usable, z_range or grid.z_range, likelihood=True)

    @classmethod
    def absent(cls, grid: Grid, n_rows: int) -> PDFs:
        values = np.zeros((n_rows, len(grid)), np.float32)
        return cls(grid, values, np.zeros(n_rows, bool), grid.z_range)

    @classmethod
    def assemble(cls, n_rows: int, parts: Sequence[tuple[Rows, PDFs]]) -> PDFs:
        """Put each part at its rows. Parts share one grid; rows that none fills are absent."""
        first = parts[0][1]
        values = np.empty((n_rows, len(first.grid)), np.float32)
        present = np.zeros(n_rows, bool)
        for rows, part in parts:
            values[rows], present[rows] = part.values, part.present
        values[~present] = 0
        ranges = [part.z_range for _, part in parts]
        z_range = min(low for low, _ in ranges), max(high for _, high in ranges)
        return cls(first.grid, values, present, z_range, first.likelihood)

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, rows: Rows) -> PDFs:
        values = np.ascontiguousarray(self.values[rows])
        return replace(self, values=values, present=np.ascontiguousarray(self.present[rows]))

    @property
    def peaks(self) -> np.ndarray:
        """The highest value in each row."""
        return gridops.peaks(self.values)

    def normalise(self) -> PDFs:
        """Scale freshly made densities in place; rows with no probability become absent."""
        gridops.normalise(self.values, self.grid.weights, self.present.view(np.uint8))
        return self

    def temper(self, power: ArrayLike = 1.0) -> PDFs:
        """Densities proportional to p^power, with one power in all or one per row."""
        return self.resampled(self.grid, power)

    def weigh(self, prior: PDFs) -> PDFs:
        """Multiply freshly made densities, in place, by a prior with the same rows and grid."""
        if prior.values.shape != self.values.shape:
            raise InputError(f"a prior of shape {prior.values.shape} does not fit these P(z)")
        gridops.weigh(self.values, prior.values)
        return self.normalise()

    def density(self) -> PDFs:
        """These rows as densities. A likelihood gets a flat prior."""
        return self.temper() if self.likelihood else self

    def on(self, grid: Grid) -> PDFs:
        """Densities on another grid. A row with no probability there is absent."""
        return self.density() if grid == self.grid else self.resampled(grid)

    def resampled(
        self,
        grid: Grid,
        power: ArrayLike | None = None,
        prior: PDFs | None = None,
        rows: np.ndarray | None = None,
    ) -> PDFs:
        """Fresh densities: `temper`, `on` and `weigh` in one pass.

        `rows` picks the rows to use, with -1 for an absent one. `power` and `prior` follow it.
        """
        rows = np.arange(len(self)) if rows is None else rows
        rows = np.where(np.append(self.present, False)[rows], rows, -1)
        values, powers = np.empty((len(rows), len(grid)), np.float32), None
        if prior is not None and prior.values.shape != values.shape:
            raise InputError(f"a prior of shape {prior.values.shape} does not fit these P(z)")
        if power is not None or self.likelihood:
            powers = np.full(len(rows), 1.0 if power is None else unmasked(power), np.float32)
        matrix = None if grid == self.grid else resampling_matrix(self.grid, grid)
        factors = None if prior is None else prior.values
        present = gridops.carry(
            self.values, self.likelihood, rows, powers, matrix, factors, grid.weights, values
        )
        return PDFs(grid, values, present, self.z_range)

    def summarise(self) -> dict[str, np.ndarray]:
        """The two largest 80% HPD peaks, the median, the mode and the central 68% interval."""
        columns = np.empty((len(SUMMARY_COLUMNS), len(self)), np.float32)
        summaries.summarise(*self._kernel_arguments(), PEAK_MASS, columns)
        return dict(zip(SUMMARY_COLUMNS, columns, strict=True))

    def quantiles(self, probabilities: ArrayLike) -> np.ndarray:
        """Redshifts of shape (rows, k) for k cumulative probabilities, shared or per row."""
        masses = np.atleast_2d(np.asarray(unmasked(probabilities), np.float64))
        if not ((masses >= 0) & (masses <= 1)).all():
            raise InputError("cumulative probabilities must lie between 0 and 1")
        redshifts = np.empty((len(self), masses.shape[1]))
        masses = np.broadcast_to(masses, redshifts.shape)
        summaries.quantiles(*self._kernel_arguments(), masses, redshifts)
        return redshifts

    def probability(self, low: ArrayLike, high: ArrayLike) -> np.ndarray:
        """P(low < z < high) for each row. The limits are shared, or one per row."""
        below_low, below_high = (self._scores(z, 3)[2] for z in (low, high))
        return np.maximum(below_high - below_low, 0)

    def draw(self, n_draws: int = 1, seed: int | np.random.Generator = 0) -> np.ndarray:
        """Random redshifts of shape (rows, n_draws), NaN for absent rows."""
        return self.quantiles(np.random.default_rng(seed).random((len(self), n_draws)))

    def stack(self, weights: ArrayLike = 1.0) -> np.ndarray:
        """The weighted sum of the rows: n(z) on the grid, in sources per unit redshift.

        A row whose weight is masked counts for nothing.
        """
        factors = np.broadcast_to(unmasked(weights, 0), len(self)).astype(np.float32)
        return np.einsum("i,ij->j", factors, self.density().values, dtype=np.float64)

    def density_at(self, z: ArrayLike) -> np.ndarray:
        """Each row's density at its `z`."""
        return self._scores(z, 1)[0]

    def credible_levels(self, z: ArrayLike) -> np.ndarray:
        """The probability in the region where each row is at least as dense as at its `z`."""
        return self._scores(z, 2)[1]

    def scores(self, z: ArrayLike) -> dict[str, np.ndarray]:
        """Each row's `density`, credible `level`, `pit` and `crps` at its true redshift."""
        return dict(zip(("density", "level", "pit", "crps"), self._scores(z, 4), strict=True))

    def _scores(self, z: ArrayLike, how_many: int) -> np.ndarray:
        truth = np.ascontiguousarray(np.broadcast_to(unmasked(z), len(self)), dtype=np.float64)
        scores = np.empty((how_many, len(self)))
        summaries.score(*self._kernel_arguments(), truth, scores)
        return scores

    def _kernel_arguments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        source = self.density()
        return source.values, source.present.view(np.uint8), self.grid.z


def _table(values: ArrayLike) -> np.ndarray:
    table = unmasked(values)
    if table.ndim != 2 or table.dtype.kind not in "fiu" or not table.shape[1]:
        raise InputError(
            f"P(z) values must be numbers of shape (rows, nodes), not {table.dtype} {table.shape}"
        )
    return table


def _mask(present: ArrayLike, n_rows: int) -> np.ndarray:
    return np.full(n_rows, unmasked(present, False), bool)
