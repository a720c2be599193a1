"""Each component's regression of rest-frame fluxes and mass on the bands, for the kernel."""

from __future__ import annotations

from dataclasses import dataclass
from threading import Lock

import numpy as np

from photzplug._ext.sed import LANES, aligned
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.projection import DARKEST
from photzplug.plugins.sed.tables import weighted_counts
from photzplug.toolkit import AB_ZERO_POINT, MAGS_PER_LN_FLUX

VISUAL, VISUAL_WIDTH = 5500.0, 0.02  # where the population's mass-to-light ratios hold
NODES_AT_ONCE = 64
NEIGHBOURS = 5  # bands, so that two may stray together
N_SCALARS = 4  # as in sed_properties.h


@dataclass(frozen=True)
class PropertySettings:
    """A model saves them."""

    outshone_scatter: float = 0.25  # dex: a component whose masses scatter more shows no host
    offset_width: float = 0.15  # in ln wavelength, over which the bands' calibration is averaged
    stray_offset: float = 0.12  # in ln flux: one this far from its neighbours' is the catalogue's
    bad_sigma: float = 5.0  # a band this far from the rest, and half of chi^2, is set aside
    # How far the population's mean d ln f / d ln wavelength may be wrong beyond the bands. Chosen
    # on three simulated families, and on zfourge, stripe82x and jwst without their infrared bands.
    unseen_slope: float = 0.19


class PropertyTables:
    """One model's tables, by node and block of components. They do not keep the model alive.

    Attributes:
        ln_pivots: Each filter's mean ln wavelength.
        cells, ln_counts, slopes: As sed_properties.h describes, for the nodes that `extend` filled.
    """

    def __init__(self, model: SedModel, filters: np.ndarray, settings: PropertySettings) -> None:
        """`filters` are weights of shape (filters, the population's pixels)."""
        population = model.projection.population
        visual = _normalised(
            -(((population.ln_wavelength - np.log(VISUAL)) / VISUAL_WIDTH) ** 2) / 2
        )
        filters = np.vstack([filters, visual])
        centres = filters @ population.ln_wavelength
        self.ln_pivots = centres[:-1].astype(np.float32)
        self._nearby = _nearby_bands(model, centres, settings)
        self._at_rest = [_AtRest.of(model, k, filters) for k in range(len(population.classes))]
        self._smooth, self._strays = _offsets(model, settings)
        self._n_filled, self._lock = 0, Lock()

        n_components, n_nodes, n_bands = model.projection.ln_flux.shape
        first, width = (n_nodes, -(-n_components // LANES)), model.tables.fine.shape[2]
        self.cells = aligned((*first, n_bands, width, LANES))
        self.ln_counts = aligned((*first, len(population.absolute_magnitudes), LANES))
        self.slopes = aligned((*first, len(filters), N_SCALARS + width - 2 + n_bands, LANES))

    def extend(self, model: SedModel, node: int) -> None:
        """Fill the tables as far as this node. Most catalogues never need the highest."""
        with self._lock:
            while self._n_filled <= node:
                self._fill(model, slice(self._n_filled, self._n_filled + NODES_AT_ONCE))
                self._n_filled += NODES_AT_ONCE

    def _fill(self, model: SedModel, nodes: slice) -> None:
        projection, parameters = model.projection, model.parameters
        n_components, n_nodes, _ = projection.ln_flux.shape
        blocks = slice(nodes.start // LANES, nodes.stop // LANES)
        fine = model.tables.fine[: n_components * n_nodes // LANES]
        cells = _unblocked(fine.reshape(n_components, -1, *fine.shape[1:])[:, blocks])
        counts = _unblocked(weighted_counts(projection, parameters, blocks)[0])
        slopes = [self._slopes(model, k, nodes, cells[k]) for k in range(n_components)]
        for table, values in zip(
            (self.cells, self.ln_counts, self.slopes),
            (cells, counts, np.array(slopes)),
            strict=True,
        ):
            # The last component fills the last block.
            padded = values.take(np.arange(table.shape[1] * LANES), axis=0, mode="clip")
            table[nodes] = np.moveaxis(
                padded.reshape(-1, LANES, *values.shape[1:]), (2, 1), (0, -1)
            )

    def _slopes(self, model: SedModel, k: int, nodes: slice, cells: np.ndarray) -> np.ndarray:
        """One component's regression of the quantities on the noiseless ln fluxes."""
        projection, parameters, rest = model.projection, model.parameters, self._at_rest[k]
        population, passbands = projection.population, projection.passbands
        u, nearby = passbands.u[nodes], self._nearby[nodes]
        # What an instrument's bands share, such as an aperture or an epoch, the quantities share.
        bands = parameters.band_covariance(projection, population.classes[k], model.settings)
        instruments = nearby @ (bands - np.diag(parameters.scatter**2))
        _, covariance, of_bands = parameters.moments(projection, k, u, model.settings)
        amplitude, spread = (
            model.settings.amplitude_variance,
            rest.response @ parameters.covariance[k],
        )
        shared = (of_bands @ spread.T).swapaxes(1, 2) + instruments + amplitude
        slope = np.linalg.solve(covariance + amplitude, shared.swapaxes(1, 2)).swapaxes(1, 2)
        scaled = slope * cells[:, None, :, 1]

        theta = parameters.shift[k] + population.lever(k, u)[:, None] * parameters.evolution[k]
        magnitudes = population.absolute_magnitudes[0] + passbands.distance_modulus[nodes, None]
        mean = (
            rest.level + theta @ rest.response.T + (AB_ZERO_POINT - magnitudes) / MAGS_PER_LN_FLUX
        )
        # Calibration took these out of the photometry. Smooth ones are the galaxies' own colours.
        mean += slope @ (self._smooth + parameters.band_shift[k])
        # A stray may be real, so a magnitude keeps it, and is in doubt by as much. Mass does not.
        strays = nearby @ self._strays * (np.arange(len(rest.level)) < len(self.ln_pivots))
        mean += strays
        variance = (rest.response * spread).sum(axis=1) + amplitude
        variance = variance + (instruments * nearby + slope * (scaled - shared)).sum(axis=2)
        scalars = np.stack(
            np.broadcast_arrays(mean, variance, rest.tilt, rest.unseen + strays**2), axis=2
        )
        return np.concatenate([scalars, slope @ cells[..., 2:], scaled], axis=2, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class _AtRest:
    """One component's quantities in its mean SED, with their derivatives.

    Attributes:
        level: (quantities), for a flux of 1 at 5500 Angstrom.
        response: (quantities, coefficients).
        tilt: (quantities), the change with the filter's ln wavelength.
        unseen: (quantities), the variance that the SED does not explain.
    """

    level: np.ndarray
    response: np.ndarray
    tilt: np.ndarray
    unseen: np.ndarray

    @classmethod
    def of(cls, model: SedModel, k: int, filters: np.ndarray) -> _AtRest:
        population = model.projection.population
        sed = np.exp(population.ln_sed[k], dtype=float)
        flux = filters @ sed + DARKEST
        level, response = np.log(flux), (filters * sed) @ population.basis(k).T / flux[:, None]
        mass_to_light = np.log(10) * population.log_mass_to_light[k]
        level[-1] += mass_to_light[0]
        response[-1, : len(mass_to_light) - 1] += mass_to_light[1:]
        unseen = np.zeros(len(filters))
        unseen[-1] = (np.log(10) * population.log_mass_scatter[k]) ** 2
        tilt = filters @ np.gradient(sed, population.pixel) / flux
        tilt[-1] = 0  # the mass-to-light ratio makes up for it
        return cls(level, response, tilt, unseen)


def _nearby_bands(model: SedModel, centres: np.ndarray, settings: PropertySettings) -> np.ndarray:
    """Weights (nodes, filters, bands) on the bands whose calibration each filter takes on."""
    passbands = model.projection.passbands
    observed = passbands.u[:, None] + centres
    distance = (observed[..., None] - np.log(passbands.pivots)) / settings.offset_width
    return _normalised(np.where(model.parameters.error_scale > 0, -(distance**2) / 2, -np.inf))


def _offsets(model: SedModel, settings: PropertySettings) -> tuple[np.ndarray, np.ndarray]:
    """The bands' offsets, but for wild ones, in two parts: a smooth run, and strays from it.

    A fault of the model is averaged over redshifts, so it changes slowly from band to band. An
    offset that stands out from its neighbours' is more likely a fault of the catalogue.
    """
    relative, pivots = model.relative_offsets, np.log(model.projection.passbands.pivots)
    offsets = model.parameters.offsets - relative * (abs(relative) > model.settings.worst_offset)
    neighbours = abs(pivots - pivots[:, None]).argsort(axis=1, kind="stable")[:, :NEIGHBOURS]
    strays = offsets - np.median(offsets[neighbours], axis=1)
    strays *= abs(strays) > settings.stray_offset
    return offsets - strays, strays


def _normalised(ln_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(ln_weights - ln_weights.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _unblocked(table: np.ndarray) -> np.ndarray:
    """From (components, blocks, ..., lanes) to (components, nodes, ...)."""
    return np.moveaxis(table, -1, 2).reshape(len(table), -1, *table.shape[2:-1])
