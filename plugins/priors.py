"""Redshift priors."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from photzplug import Grid, Prior, Sources, Training, hookimpl
from photzplug.toolkit import band_offsets, comoving_volume, estimate_magnitude

LEAST_ROWS = 20


@dataclass(frozen=True)
class MagnitudeTuning:
    """The magnitude prior's tuned numbers, which are saved with it.

    They were set while developing on the samples of docs/accuracy.md, and not measured one by one.

    Attributes:
        volume_unit: V(z) is divided by this, its peak in Mpc^3 per steradian and unit redshift.
        tail_power: The tail falls as 1 + z to this power.
        most_ln_exponent: ln (z/z_m)^a stops growing here.
        table_step: The prior is tabulated at this step in magnitude.
        table_reach: It is constant from this many magnitudes beyond the spectra.
        range_quantiles: Of the spectra's magnitudes. Between them, x runs from -1 to 1.
        least_range: In magnitudes.
        rows_per_magnitude: More would let the commonest magnitudes decide the rest.
        start_quantiles: Of the spectra's redshifts, for each of two components. One takes the
            median.
        start_ratio: That redshift over the z_m that the fit starts from.
        start: The same for the other parameters: the slope and the curvature of ln z_m in x, ln a,
            and the ln odds and their slope.
        spread: Of the Gaussian prior on ln z_m and those five, about their starting values.
    """

    volume_unit: float = 3.9467e10
    tail_power: float = -2.0
    most_ln_exponent: float = 4.5
    table_step: float = 0.04
    table_reach: float = 2.0
    range_quantiles: tuple[float, float] = (0.005, 0.995)
    least_range: float = 0.5
    rows_per_magnitude: int = 1000
    start_quantiles: tuple[float, float] = (0.3, 0.95)
    start_ratio: float = 1.4
    start: tuple[float, ...] = (0.3, 0.0, 0.5, 0.0, 0.0)
    spread: tuple[float, ...] = (2.0, 1.0, 0.1, 0.4, 2.0, 2.0)


@hookimpl
def photzplug_priors() -> list[type[Prior]]:
    return [Flat, Volume, Magnitude]


@dataclass
class Flat(Prior):
    """Every redshift on the grid is equally likely."""

    name = "flat"

    def evaluate(self, sources: Sources, grid: Grid) -> np.ndarray:
        return np.ones(len(grid))


@dataclass
class Volume(Prior):
    """The comoving volume element.

    p(z) is proportional to dV/dz, as for sources of constant comoving density.
    """

    name = "volume"

    def evaluate(self, sources: Sources, grid: Grid) -> np.ndarray:
        return comoving_volume(grid.z)


@dataclass
class Magnitude(Prior):
    """Redshift given magnitude, fitted to the spectra (Duncan et al. 2018a).

    p(z|m) is proportional to (V(z) + c) exp(-(z/z_m)^a), where V is the comoving volume element
    over its peak, and ln z_m is quadratic in m. With no magnitude, or too few spectra, it is flat.

    Args:
        band: The band of m; by default, the reference band. A source that lacks it takes its
            magnitude from another.
        components: 1, or 2 as for galaxies and quasars together. Their odds are log-linear in m.
        c: Keeps the lowest redshifts, where there is next to no volume, possible.
        tail: The share of probability that falls as (1 + z)^-2, to keep every redshift open.
    """

    name = "magnitude"
    state_version = 2

    band: str | None = None
    components: Annotated[int, Field(ge=1, le=2)] = 1
    c: Annotated[float, Field(ge=0, le=1)] = 0.003
    tail: Annotated[float, Field(ge=0, le=1)] = 0.001

    @classmethod
    def upgrade_state(cls, version: int, options: dict[str, Any], learned: dict[str, Any]) -> None:
        shape = {"volume_unit": 3.9467e10, "tail_power": -2.0, "most_ln_exponent": 4.5}
        learned["tuning_"] = shape | {"table_step": 0.04, "table_reach": 2.0}

    @cached_property
    def _tuning(self) -> MagnitudeTuning:
        return MagnitudeTuning(**self.tuning_)

    def __post_init__(self) -> None:
        self.tuning_ = asdict(MagnitudeTuning())
        self.offsets_: dict[str, float] = {}
        self.range_ = [0.0, 0.0]
        self.parameters_: np.ndarray | None = None
        self._tables: dict[Grid, np.ndarray] = {}

    def fit(self, training: Training) -> None:
        tuning = self._tuning
        self.offsets_ = band_offsets(training.sources, self.band)
        magnitude = estimate_magnitude(training.sources, self.offsets_)
        z, magnitude = training.z[np.isfinite(magnitude)], magnitude[np.isfinite(magnitude)]
        if len(z) < LEAST_ROWS:
            return
        low, high = np.quantile(magnitude, tuning.range_quantiles)
        self.range_ = [float(low), float(max(high, low + tuning.least_range))]
        # Only the redshifts that the spectra span are normalised over: their end is not evidence.
        z_edges = z.max() * np.linspace(0, 1, 61) ** 1.5
        m_edges = np.linspace(self.range_[0], self.range_[1], 17)
        counts = np.histogram2d(magnitude.clip(*self.range_), z, (m_edges, z_edges))[0]
        most = tuning.rows_per_magnitude * (m_edges[1] - m_edges[0])
        counts *= most / np.maximum(counts.sum(axis=1, keepdims=True), most)
        m, nodes = (m_edges[1:] + m_edges[:-1]) / 2, (z_edges[1:] + z_edges[:-1]) / 2
        volume, widths = comoving_volume(nodes) / tuning.volume_unit + self.c, np.diff(z_edges)

        typical = np.quantile(z, [0.5] if self.components == 1 else tuning.start_quantiles)
        start = np.array(
            [[np.log(z_m / tuning.start_ratio), *tuning.start] for z_m in typical]
        ).ravel()
        spread = np.tile(tuning.spread, self.components)

        def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            """The gradient is by finite differences, all taken in one pass."""
            trials = parameters + 1e-6 * np.eye(len(start) + 1, len(start), -1)
            density = self._density(trials, m, nodes, volume, widths)
            costs = -(counts * np.log(density + 1e-9)).sum(axis=(1, 2))
            costs = (costs + 0.5 * (((trials - start) / spread) ** 2).sum(axis=1)) / counts.sum()
            return costs[0], (costs[1:] - costs[0]) / 1e-6

        from scipy.optimize import minimize  # here, as a merge with no spectra never gets this far

        bounds = np.column_stack([start - 3 * spread, start + 3 * spread])
        settings = {"ftol": 1e-5, "maxiter": 60}
        self.parameters_ = minimize(cost, start, jac=True, bounds=bounds, options=settings).x

    def evaluate(self, sources: Sources, grid: Grid) -> np.ndarray:
        if self.parameters_ is None:
            return np.ones(len(grid))
        tuning = self._tuning
        first = self.range_[0] - tuning.table_reach
        if (table := self._tables.get(grid)) is None:
            m = np.arange(first, self.range_[1] + tuning.table_reach, tuning.table_step)
            volume = comoving_volume(grid.z) / tuning.volume_unit + self.c
            rows = self._density(self.parameters_[None], m, grid.z, volume, grid.weights)[0]
            table = np.vstack([rows, np.ones(len(grid))], dtype=np.float32)
            table[table < 1e-20] = 1e-20
            self._tables[grid] = table
        place = np.rint((estimate_magnitude(sources, self.offsets_) - first) / tuning.table_step)
        return table[np.where(np.isnan(place), -1, place.clip(0, len(table) - 2)).astype(int)]

    def _density(
        self,
        trials: np.ndarray,
        m: np.ndarray,
        z: np.ndarray,
        volume: np.ndarray,
        widths: np.ndarray,
    ) -> np.ndarray:
        """Of shape (trials, magnitudes, redshifts)."""
        x = (2 * (m - self.range_[0]) / (self.range_[1] - self.range_[0]) - 1)[:, None]
        inside = x.clip(-1, 1)  # beyond the spectra, only the linear trend carries on
        parameters = trials.reshape(len(trials), self.components, -1).T[..., None, None]
        ln_z_m, slope, curve, ln_a, ln_odds, odds_slope = parameters
        ln_ratio = np.log(np.maximum(z, 1e-9)) - (ln_z_m + slope * x + curve * inside**2)
        ln_exponent = np.minimum(np.exp(ln_a) * ln_ratio, self._tuning.most_ln_exponent)
        shapes = volume * np.exp(-np.exp(ln_exponent))
        odds = np.exp(ln_odds + odds_slope * inside)
        shares = odds / odds.sum(axis=0) / (shapes @ widths)[..., None]
        tail = (1 + z) ** self._tuning.tail_power
        return (1 - self.tail) * (shares * shapes).sum(axis=0) + self.tail * tail / (tail @ widths)
