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
from photzplug.plugins.sed.properties import Properties
from photzplug.plugins.sed.property_tables import PropertySettings, PropertyTables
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
LN_ZERO_POINT = np.float32(AB_ZERO_POINT / MAGS_PER_LN_FLUX)

# The tables are built on first use, and go when their model does.
_tables: WeakKeyDictionary[SedModel, dict[Any, PropertyTables]] = WeakKeyDictionary()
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
        names, n_rows = [column.name for column in self.output_columns()], len(outcome.sources)
        if isinstance(estimator := outcome.estimators.get(self.member), SedEstimator):
            values = self._values(estimator.model, outcome).reshape(len(names), n_rows)
        else:
            values = np.full((len(names), n_rows), np.nan, np.float32)
        return dict(zip(names, values, strict=True))

    def _values(self, model: SedModel, outcome: Outcome) -> np.ndarray:
        """Of shape (quantities, 3, rows): each value, then the ends of its interval."""
        sources = outcome.sources
        z = np.ascontiguousarray(outcome.redshifts("z_best", "z_l68", "z_u68").T, np.float32)
        rows = model.rows(*model.read(sources))
        best_band = np.arange(len(rows)), rows.anchor
        flux, error = rows.flux[best_band], rows.error[best_band]
        usable = (flux > error) & (error > 0) & np.isfinite(z).all(axis=0)
        usable &= (outcome.columns["flags"] & Flag.STAR.value == 0) | np.isfinite(sources.z_spec)
        z[:, ~usable] = np.nan
        mean, variance, outshone = self._properties(model).at(rows, np.log1p(z))

        parsecs = (1e6 * tabulated_distance(self.distances_, z)).astype(np.float32)
        mean += (np.log((parsecs / 10) ** 2 / (1 + z)) - LN_ZERO_POINT)[:, None]
        # The likeliest redshift stands for the median, unless it lies outside the interval.
        centre = np.where(z[0] < z[1], mean[1], np.where(z[0] > z[2], mean[2], mean[0]))
        low, high = interval(centre, mean[1:], variance[1:])
        found = np.stack([mean[0], low, high], axis=1)
        found[:-1] = np.float32(-MAGS_PER_LN_FLUX) * found[:-1, [0, 2, 1]]
        found[-1] *= np.where(outshone > LIKELY, np.nan, 1 / np.log(10))
        return found

    def _properties(self, model: SedModel) -> Properties:
        settings = PropertySettings(**self.settings_)
        key = settings, *((c.wavelength.tobytes(), c.response.tobytes()) for c in self.curves_)
        with _building:
            built = _tables.setdefault(model, {})
            if key not in built:
                built[key] = PropertyTables(
                    model, self._weights(model.projection.population), settings
                )
        return Properties(model, settings, built[key])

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


def interval(
    centre: np.ndarray, ends: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A quantity's 16th and 84th percentiles, from its moments at those of P(z).

    On each side, the change that the redshift brings is added in quadrature to the spread at that
    redshift. This is exact if the quantity is Gaussian, or is any monotonic function of redshift.

    Args:
        centre: Its mean at the median redshift.
        ends: Its means at the 16th and 84th percentiles, along the first axis.
        variances: Its variances there.
    """
    rises = ends[1] > ends[0]
    below = np.maximum(centre - ends.min(axis=0), 0) ** 2 + np.where(rises, *variances)
    above = np.maximum(ends.max(axis=0) - centre, 0) ** 2 + np.where(rises, *variances[::-1])
    return centre - np.sqrt(below), centre + np.sqrt(above)
