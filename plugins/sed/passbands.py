"""A survey's filters on the population's pixels, with the redshift nodes that suit them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from photzplug._ext.sed import LANES, STRIDE
from photzplug.plugins.sed import igm
from photzplug.plugins.sed.population import Population, distance_modulus
from photzplug.plugins.sed.settings import Settings
from photzplug.toolkit import comoving_volume

if TYPE_CHECKING:
    from photzplug import FilterCurve

IGM_REACH = 1500.0  # Angstrom; not even the damping wing absorbs beyond it
LONGEST = 1e7  # Angstrom, observed
LEAK = 1e-3  # of a curve's peak: lower responses are mostly the noise of its measurement
SQUARE_DEGREE = (np.pi / 180) ** 2


def pixel_weights(curves: Iterable[FilterCurve], centres: np.ndarray, pixel: float) -> np.ndarray:
    """Each curve's share (curves, pixels) in pixels of this width in ln wavelength."""
    edges = np.append(centres, centres[-1] + pixel) - pixel / 2
    return np.reshape([curve.weights(edges) for curve in curves], (-1, len(centres)))


@dataclass(frozen=True, eq=False)
class Passbands:
    """All that turns a rest-frame SED into fluxes and counts. A model saves it.

    Nodes are `pixels_per_node` pixels apart in u = ln(1 + z), so a redshift only slides `weights`
    (bands, observed pixels) along the SED. The first `n_nodes` are in use; the rest fill a block.
    """

    bands: list[str]
    instruments: np.ndarray
    pivots: np.ndarray
    weights: np.ndarray
    pixels_per_node: int
    u: np.ndarray
    n_nodes: int
    transmission: np.ndarray
    distance_modulus: np.ndarray
    ln_volume: np.ndarray

    @classmethod
    def build(
        cls,
        filters: Mapping[str, FilterCurve],
        population: Population,
        settings: Settings,
    ) -> Passbands:
        pixel, start = population.pixel, population.ln_wavelength[0]
        centres = np.arange(start, np.log(LONGEST), pixel)
        weights = pixel_weights(filters.values(), centres, pixel)
        weights[weights < LEAK * weights.max(axis=1, keepdims=True)] = 0
        weights /= weights.sum(axis=1, keepdims=True)
        widths = np.sqrt(weights @ centres**2 - (weights @ centres) ** 2 + pixel**2 / 12)
        pixels_per_node = 1 if (widths < settings.narrow_band).sum() >= 3 else 2

        step = pixel * pixels_per_node
        n_nodes = int(np.ceil(population.u[-1] / step)) + 1
        u = step * np.arange(n_nodes + -n_nodes % (LANES * STRIDE))
        nearest = np.maximum(u, step / 3)  # the node at z = 0 stands for the cell beside it
        rest = np.exp(population.ln_wavelength)
        return cls(
            bands=list(filters),
            instruments=np.unique([c.instrument for c in filters.values()], return_inverse=True)[1],
            pivots=np.array([curve.pivot for curve in filters.values()]),
            weights=weights.astype(np.float32),
            pixels_per_node=pixels_per_node,
            u=u,
            n_nodes=n_nodes,
            transmission=igm.transmission(rest[rest < IGM_REACH], np.expm1(u)).astype(np.float32),
            distance_modulus=distance_modulus(nearest),
            ln_volume=np.log(comoving_volume(np.expm1(nearest)) * step * SQUARE_DEGREE) + nearest,
        )

    @property
    def same_instrument(self) -> np.ndarray:
        return np.asarray(self.instruments[:, None] == self.instruments, float)

    def rest_weights(self, band: int, nodes: slice, n_pixels: int) -> tuple[slice, np.ndarray]:
        """The rest-frame pixels that a band sees at these nodes, and their weights, with the IGM.

        Light from beyond the SED's red end is taken from its last pixel; the blue end is dark.
        """
        seen = np.flatnonzero(self.weights[band])
        slides = np.arange(len(self.u))[nodes, None] * self.pixels_per_node
        first = int(np.clip(seen[0] - slides[-1, 0], 0, n_pixels - 1))
        stop = int(np.clip(seen[-1] - slides[0, 0] + 1, first + 1, n_pixels))
        padded = np.pad(self.weights[band], (0, n_pixels + slides[-1, 0]))
        weights = padded[np.arange(first, stop) + slides]
        if stop == n_pixels:
            weights[:, -1] = np.cumsum(padded[::-1])[::-1][stop - 1 + slides[:, 0]]
        absorbed = self.transmission[nodes, first:stop]
        weights[:, : absorbed.shape[1]] *= absorbed
        return slice(first, stop), weights
