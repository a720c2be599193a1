"""Rest-frame fluxes and stellar mass, given a source's photometry and a redshift.

Within a component each is jointly Gaussian with the ln fluxes. docs/derived.md has the equations.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug._ext import sed_properties
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.photometry import Rows
from photzplug.plugins.sed.posterior import surprises
from photzplug.plugins.sed.property_tables import PropertySettings, PropertyTables
from photzplug.toolkit import MAGS_PER_LN_FLUX


@dataclass(frozen=True, eq=False)
class Properties:
    """The ln flux in each rest-frame filter, then the ln mass.

    Each is given as an observed flux in microjansky: the distance modulus is still to be applied.
    """

    model: SedModel
    settings: PropertySettings
    tables: PropertyTables

    def at(self, rows: Rows, u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Condition on each row's photometry at several redshifts.

        Args:
            rows: The photometry.
            u: ln(1 + z), of shape (places, rows), with the likeliest place first. NaN is skipped.

        Returns:
            The means and variances, each (places, quantities, rows), and the probability that a
            quasar outshines the host. They are NaN if the first place lies beyond the model.
        """
        passbands = self.model.projection.passbands
        step, last = np.float32(passbands.u[1]), passbands.n_nodes - 1
        nearest = np.rint(u / step)
        nodes = np.where((nearest >= 0) & (nearest[0] <= last), np.minimum(nearest, last), -1)
        past, nodes = u - nodes * step, nodes.astype(np.short)
        self.tables.extend(self.model, nodes.max(initial=0))

        moments, component, chi2, outshone = self._run(rows, nodes)
        again, fewer = self._without_bad_bands(rows, component * len(passbands.u) + nodes[0], chi2)
        if len(again):
            moments[..., again], _, _, outshone[again] = self._run(fewer, nodes.take(again, 1))
        mean, variance, tilt = moments
        if len(self.tables.ln_pivots):
            variance[:, :-1] += (self.settings.unseen_slope * self._beyond_bands(rows, u)) ** 2
        return mean + tilt * past[:, None], variance, outshone

    def _without_bad_bands(
        self, rows: Rows, cells: np.ndarray, chi2: np.ndarray
    ) -> tuple[np.ndarray, Rows]:
        """The rows whose misfit in these `cells` is mostly one band's, and their other bands."""
        model, limit = self.model, self.settings.bad_sigma**2
        poor = np.flatnonzero(chi2 > limit)
        suspect = rows[poor]
        gain = surprises(suspect, model.tables, cells[poor], model.settings) ** 2
        spoiled = gain.max(axis=1) > np.maximum(limit, chi2[poor] / 2)
        spoiled &= suspect.n_observed >= model.settings.bands_to_spare_one
        flux, error = suspect.flux[spoiled], suspect.error[spoiled]
        error[np.arange(len(error)), gain[spoiled].argmax(axis=1)] = 0
        return poor[spoiled], Rows.anchored(flux, error, model.reference, model.settings)

    def _beyond_bands(self, rows: Rows, u: np.ndarray) -> np.ndarray:
        """How far in ln wavelength each filter lies outside a row's well-detected bands."""
        pivots = np.log(self.model.projection.passbands.pivots, dtype=np.float32)
        flux, error = rows.flux.T.copy(), rows.error.T.copy()
        strong = (flux > self.model.settings.strong * error) & (error > 0)
        seen = np.where(strong, pivots[:, None], pivots[rows.anchor])
        observed = u[:, None] + self.tables.ln_pivots[:, None]
        return np.asarray(np.maximum(observed - seen.max(0), seen.min(0) - observed).clip(0))

    def _run(self, rows: Rows, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        population, settings = self.model.projection.population, self.model.settings
        magnitudes = population.absolute_magnitudes
        return sed_properties.at_nodes(
            rows,
            nodes,
            self.tables.cells,
            self.tables.ln_counts,
            self.tables.slopes,
            (population.log_mass_scatter > self.settings.outshone_scatter).astype(np.float32),
            ln_flux_step=(magnitudes[1] - magnitudes[0]) / MAGS_PER_LN_FLUX,
            freedom=settings.freedom,
            strong=settings.strong,
            prior_floor=settings.prior_floor,
        )
