"""A template fitter as a plugin. Use it with `--plugin chi_square_fitter.py` and:

[estimators.fit]
plugin = "chi_square"
templates = ["elliptical.txt", "starburst.txt"]  # Angstrom and f_lambda
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import photzplug
from photzplug import OutputColumn


@dataclass
class ChiSquare(photzplug.Estimator):
    """The best of some templates at each redshift, by chi-square."""

    name = "chi_square"
    kind = "template"
    needs_spectra = False

    templates: tuple[Path, ...]
    error_floor: float = 0.05

    def output_columns(self) -> list[OutputColumn]:
        return [OutputColumn("template", dtype="int16"), OutputColumn("flux", "uJy", "Mean flux")]

    def prepare(self, survey: photzplug.Survey) -> None:
        """Each template's flux in each band at each redshift, built once for all folds."""
        filters, self.z_ = survey.sources.filters, survey.grid.z
        self.bands_, edges = list(filters), np.arange(np.log(900), np.log(3e5), 0.002)
        weights = np.array([curve.weights(edges) for curve in filters.values()])
        rest = np.exp(edges[1:] - 0.001) / (1 + self.z_[:, None])
        spectra = (np.loadtxt(path, unpack=True) for path in self.templates)
        fluxes = np.array([np.interp(rest, x, f * x**2, 0, 0) @ weights.T for x, f in spectra])
        self.fluxes_ = fluxes / np.maximum(fluxes.mean(axis=2, keepdims=True), 1e-300)

    def predict(self, sources: photzplug.Sources) -> photzplug.Prediction:
        bands = sources.band_indices(self.bands_)
        flux, error = sources.flux[:, bands], sources.error[:, bands]
        weight = np.nan_to_num(1 / (error**2 + (self.error_floor * flux) ** 2))
        flux = np.nan_to_num(flux)
        overlap = np.einsum("nb,tzb->ntz", weight * flux, self.fluxes_).clip(0)
        norm = np.einsum("nb,tzb->ntz", weight, self.fluxes_**2) + 1e-300
        gain = overlap**2 / norm  # the fall in chi-square at the best amplitude
        best = np.arange(len(flux)), *np.divmod(gain.reshape(len(flux), -1).argmax(1), len(self.z_))
        pz = photzplug.PDFs.from_ln_likelihood(
            photzplug.Grid(self.z_), gain.max(axis=1) / 2, present=(weight > 0).sum(axis=1) > 2
        )
        return photzplug.Prediction(pz, {"template": best[1], "flux": (overlap / norm)[best]})


@photzplug.hookimpl
def photzplug_estimators() -> list[type[photzplug.Estimator]]:
    return [ChiSquare]
