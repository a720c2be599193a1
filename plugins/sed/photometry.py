"""Photometry as the SED model reads it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from photzplug import Cell, Sources
from photzplug.plugins.sed.settings import Settings
from photzplug.toolkit import MAGS_PER_LN_FLUX

FLUX_RANGE = (1e-12, 1e15)  # microjansky: magnitudes 54 to -14, well within float32
SIGNAL_RANGE = (-10.0, 1e4)  # of flux / error
FAINTEST_SHARE = 0.05
SKY_LIMITED = (3.0, 15.0)  # flux / error
MIN_DETECTIONS = 5
MIN_SKY_LIMITED = 20
# A floor shows as a plateau: these two quantiles of error / flux are within this factor.
PLATEAU_SHARES, PLATEAU = (0.01, 0.15), 1.1
MAX_FLOOR = 0.1

Photometry = tuple[np.ndarray, np.ndarray]  # fluxes and errors


@dataclass(frozen=True, eq=False)
class Rows:
    """Fluxes and errors of shape (rows, bands). An error of 0 marks a band that was not observed.

    A row's `anchor` is the band that sets its magnitude for the prior: the reference band where
    that is well detected, and else the band that is best detected. `ln_anchor` is the ln flux
    there, and `ln_rounded` the same to the prior's resolution.
    """

    flux: np.ndarray
    error: np.ndarray
    anchor: np.ndarray
    ln_anchor: np.ndarray
    ln_rounded: np.ndarray

    @classmethod
    def anchored(
        cls, flux: np.ndarray, error: np.ndarray, reference: int, settings: Settings
    ) -> Rows:
        """`reference` is -1 if the reference band has no filter."""
        signal = np.divide(flux, error, out=np.full_like(flux, -np.inf), where=error > 0)
        anchor = signal.argmax(axis=1).astype(np.intc)
        if reference >= 0:
            anchor[signal[:, reference] >= settings.anchor_signal] = reference
        cells = np.arange(len(flux)), anchor
        ln_anchor = np.log(np.maximum(flux[cells], error[cells]).clip(FLUX_RANGE[0]))
        step = np.float32(settings.magnitude_step / MAGS_PER_LN_FLUX)
        return cls(flux, error, anchor, ln_anchor, np.rint(ln_anchor / step) * step)

    def __len__(self) -> int:
        return len(self.anchor)

    def __getitem__(self, rows: np.ndarray | slice) -> Rows:
        return replace(self, **{name: values[rows] for name, values in vars(self).items()})

    @property
    def n_observed(self) -> np.ndarray:
        return np.asarray(np.count_nonzero(self.error, axis=1))

    def residuals(self, ln_model: np.ndarray, strong: float) -> tuple[np.ndarray, np.ndarray]:
        """Each band's residual in ln flux, and the noise variance of that: huge if not observed.

        `ln_model` (rows, bands) is scaled to the anchor. Below a signal-to-noise of `strong`, a
        difference in flux is divided by the slope of the chord from the data to the model, which
        keeps chi^2 exact for limits and negative fluxes.
        """
        observed = self.error > 0
        error = np.where(observed, self.error, 1).astype(float)
        signal = self.flux / error
        scale = self.ln_anchor - ln_model[np.arange(len(self)), self.anchor]
        ln_model = ln_model + scale[:, None] - np.log(error)
        model = np.exp(ln_model.clip(-9, 20))
        foot = np.maximum(signal, np.minimum(model, 1))
        gap = np.log(model / foot)
        chord = np.divide(model - foot, gap, out=model.copy(), where=abs(gap) > 1e-6)
        is_strong = signal > strong
        residual = np.where(is_strong, np.log(foot) - ln_model, (signal - model) / chord)
        return residual * observed, np.where(observed, np.where(is_strong, foot, chord) ** -2, 1e8)


@dataclass(frozen=True, eq=False)
class Noise:
    """What a sample of the survey shows of each band's errors.

    Attributes:
        unstated: The noise of a limit that states none: half of the faintest detections.
        least: The sky noise in the deepest part of the survey. No error is believed to be smaller:
            magnitudes near zero flux, such as SDSS's, can imply far less.
        floor: The fractional error that the catalogue's makers added for template codes. Most of
            it is taken out again, since the model has a scatter of its own.
    """

    unstated: np.ndarray
    least: np.ndarray
    floor: np.ndarray

    @classmethod
    def measure(cls, sources: Sources, bands: list[str], settings: Settings) -> Noise:
        noise = cls(np.full(len(bands), np.nan), np.zeros(len(bands)), np.zeros(len(bands)))
        for i, column in enumerate(sources.band_indices(bands)):
            flux, error = sources.flux[:, column], sources.error[:, column]
            detected = sources.detected[:, column] & (error > 0) & (flux > error)
            detected &= flux < FLUX_RANGE[1]
            flux, error = flux[detected], error[detected]
            if len(flux) < MIN_DETECTIONS:
                continue
            noise.unstated[i] = np.quantile(flux, FAINTEST_SHARE) / 2
            faint = (flux > SKY_LIMITED[0] * error) & (flux < SKY_LIMITED[1] * error)
            faint &= error / flux > PLATEAU * np.quantile(error / flux, PLATEAU_SHARES[0])
            if faint.sum() >= MIN_SKY_LIMITED:
                noise.least[i] = np.quantile(error[faint], settings.deepest_share)
            lowest, next_lowest = np.quantile(error / flux, PLATEAU_SHARES)
            if next_lowest < PLATEAU * lowest and len(flux) >= MIN_SKY_LIMITED:
                noise.floor[i] = settings.floor_removed * min(lowest, MAX_FLOOR)
        return noise

    def read(self, sources: Sources, bands: list[str], settings: Settings) -> Photometry:
        """Float32 fluxes and errors, both 0 in a cell that cannot be used."""
        columns = sources.band_indices(bands)
        flux, error, state = (a[:, columns] for a in (sources.flux, sources.error, sources.state))
        limit = state == Cell.UPPER_LIMIT
        error = np.where(limit & np.isnan(error), self.unstated, error)
        flux = np.where(limit, settings.limit_flux * error, flux)
        usable = (state != Cell.NOT_OBSERVED) & (np.maximum(abs(flux), abs(error)) < FLUX_RANGE[1])
        flux, error = np.where(usable, flux, 0), np.where(usable, error, 0)
        added = np.minimum(self.floor * abs(flux), settings.floor_removed * abs(error))
        error = np.maximum(np.sqrt(error**2 - added**2), self.least)
        error = np.maximum(error, np.maximum(flux / SIGNAL_RANGE[0], flux / SIGNAL_RANGE[1]))
        usable &= error > FLUX_RANGE[0]
        flux, error = (np.ascontiguousarray(a * usable, np.float32) for a in (flux, error))
        return flux, error
