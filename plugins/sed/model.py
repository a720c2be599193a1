"""The SED model of one survey."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from photzplug import Grid, OutputColumn, PDFs, Sources
from photzplug._ext.sed import Mixture
from photzplug.plugins.sed.parameters import Parameters
from photzplug.plugins.sed.photometry import Noise, Photometry, Rows
from photzplug.plugins.sed.population import GALAXY, OBSCURED, QUASAR, STAR
from photzplug.plugins.sed.posterior import Posterior
from photzplug.plugins.sed.projection import Projection
from photzplug.plugins.sed.settings import Settings
from photzplug.plugins.sed.tables import Tables

BLOCK_ROWS = 4096
COLUMNS = (
    OutputColumn("p_star", description="Probability of a star"),
    OutputColumn("p_galaxy", description="Probability of a galaxy or an obscured AGN"),
    OutputColumn("p_quasar", description="Probability of an unobscured quasar"),
    OutputColumn("chi2", description="Chi-square for each colour, at the best fit"),
)


@dataclass(frozen=True, eq=False)
class SedModel:
    """A population, a set of filters and what was learned of the survey.

    `reference` is the reference band's place among the bands, or -1.
    """

    projection: Projection
    parameters: Parameters
    reference: int
    noise: Noise
    settings: Settings

    @cached_property
    def tables(self) -> Tables:
        return Tables.build(self.projection, self.parameters, self.settings)

    @cached_property
    def mixture(self) -> Mixture:
        return self.tables.mixture(self.projection, self.parameters, self.settings)

    @cached_property
    def grid(self) -> Grid:
        passbands = self.projection.passbands
        return Grid(np.expm1(passbands.u[: passbands.n_nodes]))

    @property
    def standard_bands(self) -> np.ndarray:
        """The bands that others are judged by: those of the reference's instrument, or all."""
        instruments = self.projection.passbands.instruments
        same = instruments == instruments[self.reference]
        return np.asarray(same | (self.reference < 0 or same.sum() < 3))

    @property
    def relative_offsets(self) -> np.ndarray:
        """The offsets in ln flux, less their median over `standard_bands`."""
        offsets = self.parameters.offsets
        return np.asarray(offsets - np.median(offsets[self.standard_bands]))

    def changed(self, *, keep_tables: bool = False, **parameters: np.ndarray) -> SedModel:
        """With other parameters. Offsets, error scales and weights need no new tables."""
        model = replace(self, parameters=replace(self.parameters, **parameters))
        if keep_tables:
            vars(model)["tables"] = self.tables
        return model

    def read(self, sources: Sources) -> Photometry:
        """The catalogue's fluxes and errors in the bands that have filters."""
        return self.noise.read(sources, self.projection.passbands.bands, self.settings)

    def rows(self, flux: np.ndarray, error: np.ndarray) -> Rows:
        """The photometry on the model's zero points."""
        scale = np.exp(-self.parameters.offsets).astype(np.float32)
        error = error * (scale * self.parameters.error_scale).astype(np.float32)
        return Rows.anchored(flux * scale, error, self.reference, self.settings)

    def posterior(self, rows: Rows, quantiles: np.ndarray | None = None) -> Posterior:
        return Posterior.of(
            rows, self.tables, self.mixture, self.reference, self.settings, quantiles
        )

    def predict(self, sources: Sources) -> tuple[PDFs, dict[str, np.ndarray]]:
        """P(z), given that a source is no star, and the columns that go with it.

        Returns:
            The densities, absent for a row with no photometry, and `COLUMNS`, NaN for such a row.
        """
        grid = self.grid
        density = np.empty((len(sources), len(grid)), np.float32)
        columns = np.empty((len(COLUMNS), len(sources)), np.float32)
        per_z = (1 / (1 + grid.z)).astype(np.float32)
        for start in range(0, len(sources), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            rows = self.rows(*self.read(sources[block]))
            found, n_observed = self.posterior(rows), rows.n_observed
            p = found.probability[:, : len(grid)]
            self._add_tails(p, n_observed)
            np.multiply(p, per_z, out=density[block])
            odds = np.exp(found.ln_evidence - found.ln_evidence.max(axis=1, keepdims=True)).T
            odds /= odds.sum(axis=0)
            misfit = found.chi2 / np.maximum(n_observed - 1, 1)
            values = odds[STAR], odds[GALAXY] + odds[OBSCURED], odds[QUASAR], misfit
            columns[:, block] = np.where(n_observed > 0, values, np.nan)
        pdfs = PDFs(grid, density, np.isfinite(columns[0]), grid.z_range)
        density[~pdfs.present] = 0
        return pdfs.normalise(), {c.name: v for c, v in zip(COLUMNS, columns, strict=True)}

    def _add_tails(self, p: np.ndarray, n_observed: np.ndarray) -> None:
        """The more bands, the more the model's own small faults can add up to false certainty."""
        settings = self.settings
        many = np.flatnonzero(n_observed > settings.trusted_bands)
        power = (settings.trusted_bands / n_observed[many]) ** settings.tempering
        tails = p[many] ** power.astype(np.float32)[:, None]
        tails *= settings.tail_share / tails.sum(axis=1, keepdims=True)
        p[many] = (1 - settings.tail_share) * p[many] + tails
