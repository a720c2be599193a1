"""The estimator plugin."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from photzplug import GALAXY, Cell, Estimator, Mixture, Sources, TooFewRowsError, Training
from photzplug._ext.mixture import denoise
from photzplug.plugins.mixture.ensemble import H, fit_ensemble, predict_ensemble


@dataclass
class MixtureEstimator(Estimator):
    """Multi-peaked P(z) from an ensemble of mixtures on GPz's basis functions."""

    name: ClassVar[str] = "mixture"
    bands: tuple[str, ...] | None = None
    features: tuple[str, ...] = ()

    def _read(self, s):
        i = s.band_indices(self.bands_)
        flux, error = s.flux[:, i].astype(np.float32), s.error[:, i].astype(np.float32)
        return flux, error, np.column_stack([np.empty((len(s), 0))] + [s.populations[p] for p in self.flags_])

    def _mags(self, flux, error):
        b = self.soft_ * np.float32(H.get("soft", 1.0))
        error = np.where(error > 0, error, self.soft_)
        return -np.arcsinh(flux / b), error / np.hypot(flux, b), error

    def _raw(self, flux, error):
        m, e, error = self._mags(flux, error)
        known = np.isfinite(m)
        x = np.ascontiguousarray(m - self.mean_)
        denoise(x, np.ascontiguousarray(H.get("wiener", 1.0) * e * e), self.cov_)
        mode = H.get("err", "mag")
        le = np.log(e + H.get("efloor", 0.0)) if mode == "mag" else np.log(np.where(known, error, np.nan))
        return np.column_stack([x[:, self.ref_], np.diff(x, axis=1), le]), known

    def _encode(self, flux, error, flags):
        raw, known = self._raw(flux, error)
        x = np.nan_to_num((raw - self.centre_) / self.scale_)
        c = H.get("clip", 5.0)
        x = x / np.sqrt(1 + (x / c) ** 2)
        x[:, known.shape[1]:] *= H.get("escale", 0.5)
        return np.ascontiguousarray(np.column_stack([x, ~known * np.float32(H.get("mscale", 1.0)), flags * H.get("fscale", 2.0)]), np.float32)

    def fit(self, training: Training) -> None:
        g = H.get
        s, rng = training.sources, training.rng
        n = len(s)
        if n < 30:
            raise TooFewRowsError(f"the mixture estimator needs 30 rows, but has {n}")
        self.notes_: list[str] = []
        self.bands_ = list(self.bands or s.bands)
        self.flags_ = [p for p in s.populations if p != GALAXY]
        flux, error, flags = self._read(s)
        self.soft_ = np.nanmedian(error, axis=0)
        m, e, _ = self._mags(flux, error)
        self.mean_ = np.nanmean(m, axis=0)
        known = np.isfinite(m)
        x = np.ascontiguousarray(np.nan_to_num(m - self.mean_))
        extra = np.diag(np.nanvar(m, axis=0) * (~known).mean(axis=0))
        for _ in range(1 if known.all() else 8):
            self.cov_ = np.cov(x.T) + extra + 1e-4 * np.eye(len(extra))
            denoise(x, np.ascontiguousarray(np.where(known, 0, np.inf), np.float32), self.cov_)
            extra = np.diag((~known).mean(axis=0) / np.diag(np.linalg.inv(self.cov_)))
        self.ref_ = self.bands_.index(s.reference_band) if s.reference_band in self.bands_ else 0
        raw, _ = self._raw(flux, error)
        self.centre_, self.scale_ = np.nanmean(raw, axis=0), np.nanstd(raw, axis=0) + 1e-3
        B = flux.shape[1]
        copies = int(np.clip(100_000 // n, 3, 40))
        rows = np.tile(np.arange(n), copies)
        flux, error, flags = flux[rows], error[rows], flags[rows]
        N = len(rows)
        flux += g("noise", 0.5) * np.where(s.state[:, s.band_indices(self.bands_)][rows] == Cell.MEASURED, error, 0) * rng.standard_normal(flux.shape, np.float32)
        u = rng.random(N)
        one = np.flatnonzero(u < g("drop", 0.15))
        flux[one, rng.integers(B, size=len(one))] = np.nan
        many = np.flatnonzero(u < 0.25 * g("drop", 0.15))
        flux[many] = np.where(rng.random((len(many), B)) < rng.random((len(many), 1)), np.nan, flux[many])
        flags = flags * (rng.random(flags.shape) > g("clear", 0.1))
        x = self._encode(flux, error, flags)
        jitter = np.r_[g("mjit", 1.0), np.ones(B - 1), np.full(B, g("ejit", 1.0)), np.zeros(x.shape[1] - 2 * B)]
        self.ensemble_ = fit_ensemble(x, np.log1p(training.z)[rows], training.weights[rows], n, jitter, rng)
        self.z_range_ = [float(training.z.min()), float(training.z.max())]

    def predict(self, sources: Sources) -> Mixture:
        flux, error, flags = self._read(sources)
        weights, means, sigmas = predict_ensemble(self.ensemble_, self._encode(flux, error, flags))
        weights[~np.isfinite(flux).any(axis=1)] = 0
        return Mixture(weights, means, sigmas, log1p=True, z_range=(self.z_range_[0], self.z_range_[1]))
