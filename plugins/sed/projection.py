"""The population as seen through a survey's filters, at every redshift."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from photzplug._ext.sed import LANES, STRIDE
from photzplug.plugins.sed.passbands import Passbands
from photzplug.plugins.sed.population import Population
from photzplug.toolkit import AB_ZERO_POINT, MAGS_PER_LN_FLUX

DARKEST = (
    1e-7  # of the flux at 5500 Angstrom, so that a band beyond the Lyman limit has a logarithm
)
NO_COUNTS = -300.0
NODES_AT_ONCE = 32
STAR_WAVELENGTH = 8000.0
PACKING_MAGNITUDES = np.arange(18, 29, 2)


class Projection:
    """What does not change as the model learns. It is rebuilt from a saved model on first use.

    Attributes:
        ln_flux: (components, nodes, bands), in microjansky at the first absolute magnitude.
        response: (components, nodes, bands, coefficients), the derivative of `ln_flux`.
        igm_depth: (nodes, bands).
        ln_counts: (components, blocks, magnitudes, lanes), per square degree and magnitude.
        star_ln_flux, star_response, star_ln_counts: the same for stars, padded to whole blocks.
    """

    def __init__(self, population: Population, passbands: Passbands) -> None:
        self.population, self.passbands = population, passbands
        self._project_components()
        self._project_stars()
        self._count()

    def locate(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's component and node. A kind of star counts as a further component."""
        n_components, n_nodes, _ = self.ln_flux.shape
        star = np.maximum(cells - n_components * n_nodes, 0)
        component, node = np.divmod(cells - star, n_nodes)
        return component + star, node

    @cached_property
    def packing(self) -> np.ndarray:
        """An order of the blocks in which each run of `STRIDE` is common or rare together."""
        band = np.argsort(self.passbands.pivots)[len(self.passbands.pivots) // 2]
        brightest = AB_ZERO_POINT - MAGS_PER_LN_FLUX * self.ln_flux[..., band]
        steps = PACKING_MAGNITUDES[:, None] - brightest.reshape(*self.ln_counts.shape[:2], 1, LANES)
        steps /= np.diff(self.population.absolute_magnitudes)[0]
        places = np.rint(steps).astype(int).clip(0, self.ln_counts.shape[2] - 1)
        counts = np.take_along_axis(self.ln_counts, places, axis=2) - abs(steps - places)
        counts = counts.max(axis=3).reshape(-1, len(PACKING_MAGNITUDES))
        rarity = np.arcsinh((counts.max(axis=0) - counts).clip(0, 40) / 5)
        return _alike(rarity, np.arange(len(rarity), dtype=np.intc))

    def _project_components(self) -> None:
        population, passbands = self.population, self.passbands
        (n_components, n_pixels), n_nodes = population.ln_sed.shape, len(passbands.u)
        bases = np.array([population.basis(k) for k in range(n_components)])
        spectra = _with_derivatives(population.ln_sed, bases)
        shape = n_components, n_nodes, len(passbands.bands)
        self.ln_flux = np.empty(shape, np.float32)
        self.response = np.empty((*shape, bases.shape[1]), np.float32)
        self.igm_depth = np.empty(shape[1:], np.float32)
        for band in range(shape[2]):
            for start in range(0, n_nodes, NODES_AT_ONCE):
                nodes = slice(start, start + NODES_AT_ONCE)
                pixels, weights = passbands.rest_weights(band, nodes, n_pixels)
                ln_flux, response = _integrate(weights, spectra[pixels])
                self.ln_flux[:, nodes, band] = ln_flux.T
                self.response[:, nodes, band] = response.swapaxes(0, 1)
                self.igm_depth[nodes, band] = -np.log(weights.sum(axis=1).clip(DARKEST, 1))
        magnitudes = population.absolute_magnitudes[0] + passbands.distance_modulus
        self.ln_flux += ((AB_ZERO_POINT - magnitudes) / MAGS_PER_LN_FLUX)[:, None]

    def _project_stars(self) -> None:
        population, passbands = self.population, self.passbands
        n_stars, n_pixels = population.star_ln_sed.shape
        padded = np.minimum(np.arange(n_stars + -n_stars % LANES), n_stars - 1)
        ln_sed = population.star_ln_sed[padded]
        spectra = _with_derivatives(ln_sed, population.shapes[None])
        fluxes, responses = [], []
        for band in range(len(passbands.bands)):
            pixels, weights = passbands.rest_weights(band, slice(0, 1), n_pixels)
            ln_flux, response = _integrate(weights, spectra[pixels])
            fluxes.append(ln_flux[0])
            responses.append(response[0])
        reference = np.searchsorted(population.ln_wavelength, np.log(STAR_WAVELENGTH))
        brightest = (AB_ZERO_POINT - population.star_magnitudes[0]) / MAGS_PER_LN_FLUX
        self.star_ln_flux = np.stack(fluxes, axis=1) - ln_sed[:, reference, None] + brightest
        self.star_response = np.stack(responses, axis=1)

        steps = population.absolute_magnitudes - population.absolute_magnitudes[0]
        counts = _interpolate(
            population.star_magnitudes[0] + steps,
            population.star_magnitudes,
            population.star_ln_counts,
        )[padded]
        counts[n_stars:] = NO_COUNTS
        self.star_ln_counts = in_blocks(counts)

    def _count(self) -> None:
        population, passbands = self.population, self.passbands
        counts = _interpolate(passbands.u, population.u, population.ln_density)
        counts += passbands.ln_volume[:, None]
        counts[:, passbands.n_nodes :] = NO_COUNTS
        self.ln_counts = in_blocks(counts).reshape(len(counts), -1, counts.shape[2], LANES)


def in_blocks(table: np.ndarray, axis: int = -2) -> np.ndarray:
    """The kernel's layout: the axes up to `axis` run over cells, and become blocks and lanes."""
    blocks = table.reshape(-1, LANES, *table.shape[axis + 1 :])
    return np.ascontiguousarray(np.moveaxis(blocks, 1, -1), np.float32)


def _alike(points: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Halves the points along their longest axis, again and again, down to runs of `STRIDE`."""
    if len(order) <= STRIDE:
        return order
    centred = points[order] - points[order].mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    order = order[np.argsort(centred @ axis, kind="stable")]
    halves = np.split(order, [len(order) // (2 * STRIDE) * STRIDE])
    return np.concatenate([_alike(points, half) for half in halves])


def _interpolate(x: np.ndarray, nodes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Linear along the table's second axis, and level beyond the nodes."""
    shares = np.array([np.interp(x, nodes, peak) for peak in np.eye(len(nodes))], np.float32)
    return np.asarray(table @ shares if table.ndim == 2 else shares.T @ table)


def _with_derivatives(ln_sed: np.ndarray, bases: np.ndarray) -> np.ndarray:
    """Each SED, then its product with each basis function: (pixels, SEDs, 1 + coefficients)."""
    sed = np.exp(ln_sed.clip(-40, 40), dtype=np.float32).T
    factors = np.ones((len(sed), len(bases), 1 + bases.shape[1]), np.float32)
    # Flushing tiny products to zero avoids slow subnormal arithmetic.
    factors[..., 1:] = np.where(abs(bases) > 1e-6, bases, 0).transpose(2, 0, 1)
    return np.multiply(sed[..., None], factors, order="C")


def _integrate(weights: np.ndarray, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums = np.tensordot(np.where(weights > 1e-12, weights, 0), spectra, 1)
    flux = sums[..., :1] + np.float32(DARKEST)
    return np.log(flux[..., 0]), sums[..., 1:] / flux
