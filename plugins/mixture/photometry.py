"""From fluxes, as they come, to a magnitude, colours and errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug._ext.mixture_denoise import denoise
from photzplug.plugins.robust import has_wild_colour

FILLING_ROUNDS = 8
LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class Photometry:
    """Asinh magnitudes, softened by each band's typical error, and a Gaussian fitted to them.

    The Gaussian fills the bands that were not observed and steadies those that are mostly noise.
    Arrays have shape (rows, bands), and a flux of NaN was not observed.
    """

    softening: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    reference: int

    @classmethod
    def fit(cls, flux: np.ndarray, error: np.ndarray, reference: int) -> Photometry:
        softening = np.ma.median(np.ma.masked_where(~(error > 0), error), axis=0).filled(1.0)
        magnitudes = -np.arcsinh(flux / softening)
        tame = ~has_wild_colour(magnitudes)
        if np.isfinite(magnitudes[tame]).any(axis=0).all():
            magnitudes = magnitudes[tame]
        mean, missing = np.nanmean(magnitudes, axis=0), np.isnan(magnitudes)
        x = np.ascontiguousarray(np.nan_to_num(magnitudes - mean))
        # Expectation-maximisation: a filled cell lacks the scatter that `unexplained` puts back.
        unexplained = np.nanvar(magnitudes, axis=0)
        variance = np.ascontiguousarray(np.where(missing, np.inf, 0.0))
        for _ in range(FILLING_ROUNDS if missing.any() else 1):
            ridge = missing.mean(axis=0) * unexplained + LEAST_VARIANCE
            covariance = x.T @ x / len(x) + np.diag(ridge)
            denoise(x, variance, covariance)
            unexplained = 1 / np.diag(np.linalg.inv(covariance))
        return cls(softening, mean, covariance, reference)

    def features(self, flux: np.ndarray, error: np.ndarray, noise_share: float) -> np.ndarray:
        """The reference magnitude, neighbouring colours, and ln errors (NaN if not observed).

        Magnitudes are in units of -ln flux. `noise_share` is as in `MixtureTuning`.
        """
        scaled = (flux / self.softening).clip(-1e30, 1e30)
        noise = np.where(error > 0, error / self.softening, 1).clip(1e-30, 1e30)
        variance = np.ascontiguousarray(noise**2 / (1 + scaled**2))
        x = np.ascontiguousarray(-np.arcsinh(scaled) - self.mean)
        denoise(x, noise_share * variance, self.covariance)
        return np.column_stack([x[:, self.reference], np.diff(x), 0.5 * np.log(variance)])
