"""What the SED model learns of one survey."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.plugins.sed.population import QUASAR, STAR
from photzplug.plugins.sed.projection import Projection
from photzplug.plugins.sed.settings import Settings


@dataclass(frozen=True, eq=False)
class Parameters:
    """All in ln flux or ln probability.

    Attributes:
        offsets: (bands), the catalogue's ln flux less the model's.
        scatter: (bands), about the model, beyond the stated errors.
        instrument_scatter: (bands), the scatter that all bands of an instrument share.
        error_scale: (bands), the factor on the stated errors, or 0 for a band that is left out.
        band_shift: (components, bands), each component's own offsets, as from apertures.
        shift, evolution, covariance: as in `Population`.
        component_weights: (components + kinds of star), on the counts.
        redshift_weights: (classes, nodes), on the counts.
        luminosity_weights: (classes, absolute magnitudes), on the counts.
    """

    offsets: np.ndarray
    scatter: np.ndarray
    instrument_scatter: np.ndarray
    error_scale: np.ndarray
    band_shift: np.ndarray
    shift: np.ndarray
    evolution: np.ndarray
    covariance: np.ndarray
    component_weights: np.ndarray
    redshift_weights: np.ndarray
    luminosity_weights: np.ndarray

    @classmethod
    def initial(cls, projection: Projection, settings: Settings) -> Parameters:
        population = projection.population
        n_components, n_nodes, n_bands = projection.ln_flux.shape
        return cls(
            offsets=np.zeros(n_bands),
            scatter=np.full(n_bands, settings.band_scatter),
            instrument_scatter=np.full(n_bands, settings.instrument_scatter),
            error_scale=np.ones(n_bands),
            band_shift=np.zeros((n_components, n_bands), np.float32),
            shift=population.shift,
            evolution=population.evolution,
            covariance=population.covariance,
            component_weights=np.zeros(n_components + len(projection.star_ln_flux)),
            redshift_weights=np.zeros((STAR, n_nodes)),
            luminosity_weights=np.zeros((STAR, len(population.absolute_magnitudes))),
        )

    def band_variances(self, kind: int, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
        """Each band's own, and its instrument's, for one class. Quasars vary between epochs."""
        varies = kind == QUASAR
        return (
            self.scatter**2 + varies * settings.variability**2,
            self.instrument_scatter**2 + varies * settings.instrument_variability**2,
        )

    def band_covariance(self, projection: Projection, kind: int, settings: Settings) -> np.ndarray:
        """The scatter that belongs to the bands, for one class."""
        own, shared = self.band_variances(kind, settings)
        return np.asarray(np.diag(own) + shared * projection.passbands.same_instrument)

    def linearised(
        self, projection: Projection, component: int, u: np.ndarray | None, settings: Settings
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One component's mean ln flux, IGM variance and response: at `u`, or at every node."""
        population, nodes = projection.population, projection.passbands.u
        ln_flux, response = projection.ln_flux[component], projection.response[component]
        depth = projection.igm_depth
        if u is not None:
            ln_flux, response, depth = (_at(u / nodes[1], a) for a in (ln_flux, response, depth))
        lever = population.lever(component, nodes if u is None else u)[:, None]
        flat = response.reshape(-1, response.shape[2])
        shift, evolution = (flat @ a[component] for a in (self.shift, self.evolution))
        mean = ln_flux + shift.reshape(depth.shape) + lever * evolution.reshape(depth.shape)
        of_igm = (settings.igm_scatter * depth.clip(max=settings.igm_depth)) ** 2
        return mean + self.band_shift[component], of_igm, response

    def moments(
        self, projection: Projection, component: int, u: np.ndarray | None, settings: Settings
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `linearised`, with the whole covariance in place of the IGM's part."""
        mean, of_igm, response = self.linearised(projection, component, u, settings)
        spread = response.reshape(-1, response.shape[2]) @ self.covariance[component]
        kind = projection.population.classes[component]
        covariance = spread.reshape(response.shape) @ response.swapaxes(1, 2)
        covariance = covariance + self.band_covariance(projection, kind, settings)
        diagonal(covariance)[:] += of_igm
        return mean, covariance, response


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """A writable view."""
    return np.asarray(np.einsum("...ii->...i", matrices))


def _at(places: np.ndarray, table: np.ndarray) -> np.ndarray:
    below = np.minimum(places.astype(int), len(table) - 2)
    share = (places - below).astype(np.float32).reshape(-1, *[1] * (table.ndim - 1))
    low, rise = table[below], table[below + 1]
    rise -= low
    rise *= share
    return np.asarray(np.add(low, rise, out=low))
