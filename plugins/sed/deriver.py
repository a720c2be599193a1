"""The deriver of absolute magnitudes and stellar masses."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from photzplug import ConfigError, Deriver, Flag, Outcome, OutputColumn, Survey, Wanted
from photzplug.plugins.sed.estimator import SedEstimator
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.passbands import pixel_weights
from photzplug.plugins.sed.population import Population
from photzplug.plugins.sed.properties import Properties, PropertySettings
from photzplug.toolkit import (
    AB_ZERO_POINT,
    MAGS_PER_LN_FLUX,
    distance_table,
    resolve_filter,
    tabulated_distance,
)

MASS = OutputColumn(
    "log_mass", description="log10 of the stellar mass in solar masses", ucd="phys.mass"
)
LEAST_COVERED = 0.999  # of a filter's response, by the population's wavelengths
LIKELY = 0.5

# Each fold's tables are built on first use, and go when its model does.
_tables: WeakKeyDictionary[SedModel, dict[Any, tuple[np.ndarray, ...]]] = WeakKeyDictionary()
_building = Lock()


@dataclass
class RestFrame(Deriver):
    """Absolute magnitudes and stellar mass from the SED model, over the consensus P(z).

    Attributes:
        member: The `sed` estimator to use.
        filters: By name, as in `rest_frame` of `[derived]`.
        cosmology: As in `[derived]`.
    """

    name = "rest_frame"

    member: str = "sed"
    filters: dict[str, Any] = field(default_factory=dict)
    cosmology: str | dict[str, Any] | None = None

    @classmethod
    def propose(cls, wanted: Wanted) -> Mapping[str, Any] | None:
        for member, plugin in wanted.estimators.items():
            if plugin == SedEstimator.name:
                filters = dict(wanted.rest_frame)
                return {"member": member, "filters": filters, "cosmology": wanted.cosmology}
        if wanted.rest_frame:
            raise ConfigError(
                "derived.rest_frame needs the sed estimator. Give the bands their filters, and "
                'set estimators.sed = "sed"'
            )
        return None

    def output_columns(self) -> list[OutputColumn]:
        magnitudes = [
            OutputColumn(
                f"abs_mag_{name}", "mag", f"Absolute AB magnitude in rest {name}", ucd="phys.magAbs"
            )
            for name in self.filters
        ]
        return [each for column in (*magnitudes, MASS) for each in column.with_68()]

    def prepare(self, survey: Survey) -> None:
        self.curves_ = [resolve_filter(spec) for spec in self.filters.values()]
        if self.curves_:
            self._weights(Population.load())  # so that a bad filter stops the fit at its start
        self.distances_ = distance_table(self.cosmology)
        self.settings_ = dict(vars(PropertySettings()))

    def derive(self, outcome: Outcome) -> dict[str, np.ndarray]:
        names = [column.name for column in self.output_columns()]
        values = np.full((len(outcome.sources), len(names) // 3, 3), np.nan, np.float32)
        if isinstance(estimator := outcome.estimators.get(self.member), SedEstimator):
            self._fill(values, estimator.model, outcome)
        return dict(zip(names, values.reshape(-1, len(names)).T, strict=True))

    def _fill(self, values: np.ndarray, model: SedModel, outcome: Outcome) -> None:
        sources, passbands = outcome.sources, model.projection.passbands
        z = outcome.redshifts("z_best", "z_l68", "z_median", "z_u68")
        nodes = np.rint(np.log1p(z) / passbands.u[1])
        rows = model.rows(*model.read(sources))
        usable = np.isfinite(z).all(axis=1) & (nodes[:, 0] < passbands.n_nodes)
        usable &= (rows.flux > rows.error).any(axis=1)
        usable &= (outcome.columns["flags"] & Flag.STAR == 0) | np.isfinite(sources.z_spec)
        z, nodes = z[usable], nodes[usable].clip(max=passbands.n_nodes - 1).astype(int)
        mean, variance, outshone = self._properties(model).at(rows[usable], nodes)

        modulus = 5 * np.log10(tabulated_distance(self.distances_, z) * 1e5 / np.sqrt(1 + z))
        mean += ((modulus - AB_ZERO_POINT) / MAGS_PER_LN_FLUX).astype(np.float32)[..., None]
        low, high = interval(mean[:, 1:], variance[:, 1:])
        found = np.stack([mean[:, 0], low, high], axis=2)
        found[:, :-1] = -MAGS_PER_LN_FLUX * found[:, :-1, [0, 2, 1]]
        found[:, -1] /= np.log(10)
        found[outshone > LIKELY, -1] = np.nan
        values[usable] = found

    def _properties(self, model: SedModel) -> Properties:
        settings = PropertySettings(**self.settings_)
        key = settings, *((c.wavelength.tobytes(), c.response.tobytes()) for c in self.curves_)
        with _building:
            built = _tables.setdefault(model, {})
            if key not in built:
                new = Properties.build(model, self._weights(model.projection.population), settings)
                built[key] = new.cells, new.ln_counts, new.slopes
        return Properties(model, settings, *built[key])

    def _weights(self, population: Population) -> np.ndarray:
        centres = population.ln_wavelength
        weights = pixel_weights(self.curves_, centres, population.pixel)
        for name, covered in zip(self.filters, weights.sum(axis=1), strict=True):
            if covered < LEAST_COVERED:
                raise ConfigError(
                    f"derived.rest_frame.{name}: the filter must lie between "
                    f"{np.exp(centres[0]):.0f} Angstrom and {np.exp(centres[-1]) / 1e4:.0f} um"
                )
        return weights


def interval(mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A quantity's 16th and 84th percentiles, from its moments at three percentiles of P(z).

    On each side, the change that the redshift brings is added in quadrature to the spread at that
    redshift. This is exact if the quantity is Gaussian, or is any monotonic function of redshift.

    Args:
        mean: Of shape (rows, 3, quantities): at the 16th, 50th and 84th percentiles.
        variance: The same.
    """
    first, centre, last = mean.swapaxes(0, 1)
    rises = last > first
    ends = np.minimum(first, last), np.maximum(first, last)
    spreads = (np.where(side, variance[:, 0], variance[:, 2]) for side in (rises, ~rises))
    below, above = (centre - ends[0]).clip(0), (ends[1] - centre).clip(0)
    return centre - np.sqrt(below**2 + next(spreads)), centre + np.sqrt(above**2 + next(spreads))
