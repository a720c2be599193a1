"""Rest-frame fluxes and stellar mass, given a source's photometry and a redshift.

Within a component each is jointly Gaussian with the ln fluxes. docs/derived.md has the equations.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from photzplug._ext import sed_properties
from photzplug._ext.sed import LANES
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.photometry import Rows
from photzplug.plugins.sed.posterior import surprises
from photzplug.plugins.sed.projection import DARKEST
from photzplug.plugins.sed.tables import weighted_counts
from photzplug.toolkit import AB_ZERO_POINT, MAGS_PER_LN_FLUX

VISUAL, VISUAL_WIDTH = 5500.0, 0.02  # where the population's mass-to-light ratios hold


@dataclass(frozen=True)
class PropertySettings:
    """A model saves them."""

    outshone_scatter: float = 0.25  # dex: a component whose masses scatter more shows no host
    offset_width: float = 0.15  # in ln wavelength, over which the bands' offsets are averaged
    bad_sigma: float = 5.0  # a band this far from the rest, and half of chi^2, is set aside


@dataclass(frozen=True, eq=False)
class Properties:
    """One model's tables, by node and block of components.

    The quantities are the ln flux in each rest-frame filter, then the ln mass, each as an observed
    flux in microjansky: the distance modulus is still to be applied.
    """

    model: SedModel
    settings: PropertySettings
    cells: np.ndarray
    ln_counts: np.ndarray
    slopes: np.ndarray

    @classmethod
    def build(cls, model: SedModel, filters: np.ndarray, settings: PropertySettings) -> Properties:
        """`filters` are weights of shape (filters, the population's pixels)."""
        n_components, n_nodes, n_bands = model.projection.ln_flux.shape
        fine = model.tables.fine[: n_components * n_nodes // LANES]
        cells = np.moveaxis(fine, -1, 1).reshape(n_components, n_nodes, n_bands, -1)
        counts = weighted_counts(model.projection, model.parameters)[0]
        counts = counts.swapaxes(2, 3).reshape(n_components, n_nodes, -1)
        visual = model.projection.population.ln_wavelength - np.log(VISUAL)
        filters = np.vstack([filters, scipy.special.softmax(-((visual / VISUAL_WIDTH) ** 2) / 2)])
        nearby = _nearby_bands(model, filters, settings)
        slopes = np.array(
            [_slopes(model, k, filters, cells[k], nearby) for k in range(n_components)]
        )
        return cls(model, settings, _by_node(cells), _by_node(counts), _by_node(slopes))

    def at(self, rows: Rows, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Condition on each row at its `nodes` (rows, any), of which the first is its likeliest.

        Returns:
            The means and variances, each (rows, any, quantities), and the probability that a
            quasar outshines the host.
        """
        model, limit = self.model, self.settings.bad_sigma**2
        mean, variance, component, chi2, outshone = self._run(rows, nodes)
        poor = np.flatnonzero(
            (chi2 > limit) & (rows.n_observed >= model.settings.bands_to_spare_one)
        )
        if len(poor):
            cells = component[poor] * len(self.cells) + nodes[poor, 0]
            gain = surprises(rows[poor], model.tables, cells, model.settings) ** 2
            spoiled = gain.max(axis=1) > np.maximum(limit, chi2[poor] / 2)
            again = poor[spoiled]
            error = rows.error[again]
            error[np.arange(len(again)), gain[spoiled].argmax(axis=1)] = 0
            fewer = Rows.anchored(rows.flux[again], error, model.reference, model.settings)
            mean[again], variance[again], _, _, outshone[again] = self._run(fewer, nodes[again])
        return mean, variance, outshone

    def _run(self, rows: Rows, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        population, settings = self.model.projection.population, self.model.settings
        return sed_properties.at_nodes(
            rows,
            np.ascontiguousarray(nodes, np.intc),
            self.cells,
            self.ln_counts,
            self.slopes,
            (population.log_mass_scatter > self.settings.outshone_scatter).astype(np.float32),
            ln_flux_step=np.diff(population.absolute_magnitudes)[0] / MAGS_PER_LN_FLUX,
            freedom=settings.freedom,
            strong=settings.strong,
            prior_floor=settings.prior_floor,
        )


def _slopes(
    model: SedModel, k: int, filters: np.ndarray, cells: np.ndarray, nearby: np.ndarray
) -> np.ndarray:
    """One component's regression of the quantities on the noiseless ln fluxes, for the kernel."""
    projection, parameters = model.projection, model.parameters
    population, passbands = projection.population, projection.passbands
    light = filters * np.exp(population.ln_sed[k], dtype=float)
    flux = light.sum(axis=1) + DARKEST
    level, response = np.log(flux), light @ population.basis(k).T / flux[:, None]
    mass_to_light = np.log(10) * population.log_mass_to_light[k]
    level[-1] += mass_to_light[0]
    response[-1, : len(mass_to_light) - 1] += mass_to_light[1:]
    unseen = np.zeros(len(filters))
    unseen[-1] = (np.log(10) * population.log_mass_scatter[k]) ** 2

    lever = population.lever(k, passbands.u)[:, None]
    mean = level + (parameters.shift[k] + lever * parameters.evolution[k]) @ response.T
    magnitudes = population.absolute_magnitudes[0] + passbands.distance_modulus
    mean += ((AB_ZERO_POINT - magnitudes) / MAGS_PER_LN_FLUX)[:, None]
    mean += nearby @ (_believed_offsets(model) + parameters.band_shift[k])

    # What an instrument's bands share, such as an aperture or an epoch, the quantities share too.
    bands = parameters.band_covariance(projection, population.classes[k], model.settings)
    instruments = nearby @ (bands - np.diag(parameters.scatter**2))
    _, covariance, of_bands = parameters.moments(projection, k, None, model.settings)
    amplitude, spread = model.settings.amplitude_variance, response @ parameters.covariance[k]
    shared = (of_bands @ spread.T).swapaxes(1, 2) + instruments + amplitude
    slope = np.linalg.solve(covariance + amplitude, shared.swapaxes(1, 2)).swapaxes(1, 2)
    scaled = slope * cells[:, None, :, 1]
    variance = (response * spread).sum(axis=1) + amplitude
    variance = variance + (instruments * nearby + slope * (scaled - shared)).sum(axis=2)
    scalars = np.stack(np.broadcast_arrays(mean, variance, unseen), axis=2)
    return np.concatenate([scalars, slope @ cells[..., 2:], scaled], axis=2, dtype=np.float32)


def _nearby_bands(model: SedModel, filters: np.ndarray, settings: PropertySettings) -> np.ndarray:
    """Weights (nodes, filters, bands) on the bands whose calibration each filter takes on."""
    passbands = model.projection.passbands
    observed = passbands.u[:, None] + filters @ model.projection.population.ln_wavelength
    distance = (observed[..., None] - np.log(passbands.pivots)) / settings.offset_width
    ln_weights = np.where(model.parameters.error_scale > 0, -(distance**2) / 2, -np.inf)
    return np.asarray(scipy.special.softmax(ln_weights, axis=2))


def _believed_offsets(model: SedModel) -> np.ndarray:
    """The offsets also absorb the model's faults, so all but wild ones are put back."""
    relative = model.relative_offsets
    wild = abs(relative) > model.settings.worst_offset
    return np.asarray(model.parameters.offsets - relative * wild)


def _by_node(table: np.ndarray) -> np.ndarray:
    """From (components, nodes, ...) to (nodes, blocks, ..., lanes), padded with the last."""
    padded = table[np.minimum(np.arange(len(table) + -len(table) % LANES), len(table) - 1)]
    blocks = padded.reshape(-1, LANES, *table.shape[1:])
    return np.ascontiguousarray(np.moveaxis(blocks, (2, 1), (0, -1)), np.float32)
