"""Redshift priors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from photzplug import Grid, Prior, Sources, Training, hookimpl
from photzplug.toolkit import band_offsets, comoving_volume, estimate_magnitude

LEAST_ROWS = 20
ROWS_PER_MAGNITUDE = 1000  # more would let the commonest magnitudes decide the rest
VOLUME_PEAK = 3.9467e10  # Mpc^3 per steradian and unit redshift
TABLE_STEP, TABLE_REACH = 0.04, 2.0  # in magnitudes; the prior is constant beyond its reach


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
    """The comoving volume element."""

    name = "volume"

    def evaluate(self, sources: Sources, grid: Grid) -> np.ndarray:
        return comoving_volume(grid.z)


@dataclass
class Magnitude(Prior):
    """Redshift given magnitude, fitted to the spectra (Duncan et al. 2018a).

    p(z|m) is proportional to (V(z) + c) exp(-(z/z_m)^a), where ln z_m is quadratic in m. With two
    `components`, as for galaxies and quasars together, their odds are log-linear in m. A `tail` of
    probability, falling as (1+z)^-2, keeps every redshift open. A source that lacks the `band`
    takes its magnitude from another. With no magnitude, or too few spectra, the prior is flat.
    """

    name = "magnitude"

    band: str | None = None
    components: Annotated[int, Field(ge=1, le=2)] = 1
    c: Annotated[float, Field(ge=0, le=1)] = 0.003
    tail: Annotated[float, Field(ge=0, le=1)] = 0.001

    def __post_init__(self) -> None:
        self.offsets_: dict[str, float] = {}
        self.range_ = [0.0, 0.0]
        self.parameters_: np.ndarray | None = None
        self._tables: dict[Grid, np.ndarray] = {}

    def fit(self, training: Training) -> None:
        self.offsets_ = band_offsets(training.sources, self.band)
        magnitude = estimate_magnitude(training.sources, self.offsets_)
        z, magnitude = training.z[np.isfinite(magnitude)], magnitude[np.isfinite(magnitude)]
        if len(z) < LEAST_ROWS:
            return
        low, high = np.quantile(magnitude, [0.005, 0.995])
        self.range_ = [float(low), float(max(high, low + 0.5))]
        # Only the redshifts that the spectra span are normalised over: their end is not evidence.
        z_edges = z.max() * np.linspace(0, 1, 61) ** 1.5
        m_edges = np.linspace(self.range_[0], self.range_[1], 17)
        counts = np.histogram2d(magnitude.clip(*self.range_), z, (m_edges, z_edges))[0]
        most = ROWS_PER_MAGNITUDE * (m_edges[1] - m_edges[0])
        counts *= most / np.maximum(counts.sum(axis=1, keepdims=True), most)
        m, nodes = (m_edges[1:] + m_edges[:-1]) / 2, (z_edges[1:] + z_edges[:-1]) / 2
        volume, widths = comoving_volume(nodes) / VOLUME_PEAK + self.c, np.diff(z_edges)

        typical = np.quantile(z, [0.5] if self.components == 1 else [0.3, 0.95])
        start = np.array([[np.log(z_m / 1.4), 0.3, 0, 0.5, 0, 0] for z_m in typical]).ravel()
        spread = np.tile([2, 1, 0.1, 0.4, 2, 2], self.components)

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
        first = self.range_[0] - TABLE_REACH
        if (table := self._tables.get(grid)) is None:
            m = np.arange(first, self.range_[1] + TABLE_REACH, TABLE_STEP)
            volume = comoving_volume(grid.z) / VOLUME_PEAK + self.c
            rows = self._density(self.parameters_[None], m, grid.z, volume, grid.weights)[0]
            table = np.vstack([rows, np.ones(len(grid))], dtype=np.float32)
            table[table < 1e-20] = 1e-20
            self._tables[grid] = table
        place = np.rint((estimate_magnitude(sources, self.offsets_) - first) / TABLE_STEP)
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
        shapes = volume * np.exp(-np.exp(np.minimum(np.exp(ln_a) * ln_ratio, 4.5)))
        odds = np.exp(ln_odds + odds_slope * inside)
        shares = odds / odds.sum(axis=0) / (shapes @ widths)[..., None]
        tail = (1 + z) ** -2.0
        return (1 - self.tail) * (shares * shapes).sum(axis=0) + self.tail * tail / (tail @ widths)
