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
    """Redshift distributions, P(z), on a common grid: one row for each source.

    Build them with `from_density` or `from_ln_likelihood`, or take them from `Result.pdfs`. A
    density is linear between the nodes, and statistics are computed on that curve, so they are not
    rounded to a node. Index with a slice, a mask or row numbers to take some of the sources.

    Args:
        grid: The redshift nodes.
        values: Float32, of shape (rows, nodes). Densities that integrate to 1 or, if `likelihood`
            is set, ln L with a maximum of 0.
        present: Whether each source has a P(z). An absent row (a failed fit, no data) holds
            zeros, and its statistics are NaN.
        z_range: The lowest and highest redshift that the code considered. Outside this range the
            rows carry no information, which differs from a probability of zero.
        likelihood: Whether the rows are likelihoods, with no prior applied. Their statistics are
            computed with a flat prior.

    Examples:
        >>> import numpy as np
        >>> from photzplug import Grid, PDFs
        >>> grid = Grid.uniform(0, 4)
        >>> chi2 = ((grid.z - [[1.0], [2.0]]) / 0.1) ** 2
        >>> pdfs = PDFs.from_ln_likelihood(grid, -chi2 / 2)
        >>> pdfs.quantiles([0.16, 0.5, 0.84]).round(2)
        array([[0.9, 1. , 1.1],
               [1.9, 2. , 2.1]])
        >>> pdfs.probability(2, np.inf).round(2)
        array([0. , 0.5])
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
        """Make P(z) from posterior densities, which already include a prior.

        Args:
            grid: The redshifts of the columns.
            density: Shape (rows, nodes), on any scale: each row is normalised. A row that is
                all zero, or not finite, is absent.
            present: False for further rows that are to be absent.
            z_range: The redshifts that the code considered; by default the whole grid.

        Returns:
            Densities that integrate to 1.

        Raises:
            InputError: If a density is negative, or the shape does not match the grid.
        """
        values = _table(density)
        if values.dtype.itemsize > 4:
            # Scaling first keeps tiny float64 rows from vanishing in float32.
            with np.errstate(divide="ignore", invalid="ignore"):
                values = values / np.abs(values).max(axis=1, keepdims=True)
        out = gridops.empty(*values.shape)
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
        """Make P(z) from log-likelihoods, such as ln L = -chi^2 / 2 of a template fit.

        Args:
            grid: The redshifts of the columns.
            ln_likelihood: Shape (rows, nodes), with any offset in each row. A row with a NaN,
                or with no finite value, is absent.
            present: False for further rows that are to be absent.
            z_range: The redshifts that the code considered; by default the whole grid.

        Returns:
            Likelihoods. They stay in logarithms, so that calibration can recover far tails.

        Raises:
            InputError: If the shape does not match the grid.
        """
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
        """Make rows for sources that have no P(z).

        Args:
            grid: The redshift nodes.
            n_rows: The number of sources.

        Returns:
            Rows of zeros, none of them `present`.
        """
        values = np.zeros((n_rows, len(grid)), np.float32)
        return cls(grid, values, np.zeros(n_rows, bool), grid.z_range)

    @classmethod
    def assemble(cls, n_rows: int, parts: Sequence[tuple[Rows, PDFs]]) -> PDFs:
        """Gather P(z) that were computed for separate sets of rows.

        Args:
            n_rows: The number of rows in the result.
            parts: One or more pairs of rows and their P(z). All share one grid, and all are
                densities or all likelihoods.

        Returns:
            P(z) whose `z_range` spans those of the parts. Rows that no part fills are absent.
        """
        first = parts[0][1]
        values = gridops.empty(n_rows, len(first.grid))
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
        """Scale each density to an integral of 1, in place.

        Returns:
            This same object. Rows with no probability have become absent.
        """
        gridops.normalise(self.values, self.grid.weights, self.present.view(np.uint8))
        return self

    def temper(self, power: ArrayLike = 1.0) -> PDFs:
        """Raise each row to a power, and normalise: P'(z) is proportional to P(z)^power.

        Args:
            power: One number, or one for each row. A power below 1 broadens: a Gaussian's
                variance is divided by it.

        Returns:
            New densities.
        """
        return self.resampled(self.grid, power)

    def weigh(self, prior: PDFs) -> PDFs:
        """Multiply densities by a prior and normalise them, in place.

        Args:
            prior: Densities with the same rows and grid.

        Returns:
            This same object. If it holds likelihoods, call `density` first.

        Raises:
            InputError: If the shapes differ.
        """
        if prior.values.shape != self.values.shape:
            raise InputError(f"a prior of shape {prior.values.shape} does not fit these P(z)")
        gridops.weigh(self.values, prior.values)
        return self.normalise()

    def density(self) -> PDFs:
        """Turn likelihoods into densities, with a flat prior.

        Returns:
            Densities that integrate to 1: this same object, if it already holds them.
        """
        return self.temper() if self.likelihood else self

    def on(self, grid: Grid) -> PDFs:
        """Resample to another grid, conserving the probability in each redshift interval.

        Args:
            grid: The new grid. Probability outside it is dropped, and the rest scaled to 1.

        Returns:
            Densities on `grid`. A row with no probability there is absent.
        """
        return self.density() if grid == self.grid else self.resampled(grid)

    def resampled(
        self,
        grid: Grid,
        power: ArrayLike | None = None,
        prior: PDFs | None = None,
        rows: np.ndarray | None = None,
    ) -> PDFs:
        """Do `temper`, `on` and `weigh` in one pass.

        Args:
            grid: The grid of the result.
            power: As for `temper`: one number, or one for each row of the result.
            prior: Densities on `grid`, one for each row of the result.
            rows: The row numbers to take, with -1 for an absent row; by default all.

        Returns:
            New densities, proportional to P(z)^power times the prior.

        Raises:
            InputError: If the prior's shape is not that of the result.
        """
        rows = np.arange(len(self)) if rows is None else rows
        rows = np.where(np.append(self.present, False)[rows], rows, -1)
        values, powers = gridops.empty(len(rows), len(grid)), None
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
        """Compute the point estimates and intervals that `photoz.fits` holds.

        The peaks are the connected parts of the 80% highest posterior density (HPD) region,
        ranked by the probability that they hold, as in Duncan et al. (2018b).

        Returns:
            An array for each column. `z1_median`, `z1_min`, `z1_max` and `z1_area` are the
                primary peak's median, edges and probability; `z2_*` are the secondary peak's,
                or NaN. `z_median` and `z_mode` are of the whole P(z), and `z_l68` and `z_u68`
                are its 16th and 84th percentiles.
        """
        columns = np.empty((len(SUMMARY_COLUMNS), len(self)), np.float32)
        summaries.summarise(*self._kernel_arguments(), PEAK_MASS, columns)
        return dict(zip(SUMMARY_COLUMNS, columns, strict=True))

    def quantiles(self, probabilities: ArrayLike) -> np.ndarray:
        """Find the redshifts at which the cumulative distribution reaches given values.

        Args:
            probabilities: From 0 to 1, of shape (k,), or (rows, k) to differ by source.

        Returns:
            Redshifts of shape (rows, k).

        Raises:
            InputError: If a probability lies outside 0 to 1.
        """
        masses = np.atleast_2d(np.asarray(unmasked(probabilities), np.float64))
        if not ((masses >= 0) & (masses <= 1)).all():
            raise InputError("cumulative probabilities must lie between 0 and 1")
        redshifts = np.empty((len(self), masses.shape[1]))
        masses = np.broadcast_to(masses, redshifts.shape)
        summaries.quantiles(*self._kernel_arguments(), masses, redshifts)
        return redshifts

    def probability(self, low: ArrayLike, high: ArrayLike) -> np.ndarray:
        """Integrate each P(z) between two redshifts.

        Args:
            low: The lower limit: one number, or one for each row.
            high: The upper limit, likewise. It may be `np.inf`.

        Returns:
            P(low < z < high), of shape (rows,).
        """
        return summaries.between(*self._kernel_arguments(), self._by_row(low), self._by_row(high))

    def draw(self, n_draws: int = 1, seed: int | np.random.Generator = 0) -> np.ndarray:
        """Draw random redshifts from each P(z).

        Args:
            n_draws: How many for each source.
            seed: A seed, or a NumPy generator.

        Returns:
            Redshifts of shape (rows, n_draws), NaN for absent rows.
        """
        return self.quantiles(np.random.default_rng(seed).random((len(self), n_draws)))

    def stack(self, weights: ArrayLike = 1.0) -> np.ndarray:
        """Sum the P(z) into a redshift distribution: n(z) = sum_i w_i P_i(z).

        Args:
            weights: One number, or one for each row, such as a boolean selection. Absent rows,
                and rows whose weight is masked, add nothing.

        Returns:
            n(z) at the grid's nodes, in sources per unit redshift.
        """
        factors = np.broadcast_to(unmasked(weights, 0), len(self)).astype(np.float32)
        return np.einsum("i,ij->j", factors, self.density().values, dtype=np.float64)

    def density_at(self, z: ArrayLike) -> np.ndarray:
        """Evaluate each P(z) at one redshift.

        Args:
            z: One redshift, or one for each row.

        Returns:
            Densities per unit redshift, of shape (rows,); 0 outside the grid.
        """
        return self._scores(z, 1)[0]

    def credible_levels(self, z: ArrayLike) -> np.ndarray:
        """Find the smallest highest posterior density (HPD) region that holds a redshift.

        The level is the integral of P over all z' with P(z') >= P(z). For calibrated P(z), the
        levels of the true redshifts are uniform on 0 to 1 (Wittman et al. 2016).

        Args:
            z: One redshift, or one for each row.

        Returns:
            Levels of shape (rows,): near 0 at the mode, and near 1 far in the tails.
        """
        return self._scores(z, 2)[1]

    def scores(self, z: ArrayLike) -> dict[str, np.ndarray]:
        """Score each P(z) against its true redshift.

        Args:
            z: The true redshifts. Where one is NaN, so are its scores.

        Returns:
            Four arrays of shape (rows,). `density` is P(z), and `level` the HPD credible level.
                `pit` is the probability integral transform, the cumulative probability F(z).
                `crps` is the continuous ranked probability score, the integral over z' of
                (F(z') - H(z' - z))^2, where H is the unit step.
        """
        return dict(zip(("density", "level", "pit", "crps"), self._scores(z, 4), strict=True))

    def _scores(self, z: ArrayLike, how_many: int) -> np.ndarray:
        scores = np.empty((how_many, len(self)))
        summaries.score(*self._kernel_arguments(), self._by_row(z), scores)
        return scores

    def _by_row(self, z: ArrayLike) -> np.ndarray:
        return np.ascontiguousarray(np.broadcast_to(unmasked(z), len(self)), dtype=np.float64)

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
