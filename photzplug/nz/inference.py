"""From P(z) to n(z), by correcting their prior. docs/nz.md gives the method.

If P(z) were made with the prior pi(z), and the sources follow n(z), the right P(z) are
proportional to P(z) r(z), with r = n / pi. That holds under any cut on the photometry or on
photo-z, which changes both n and pi but not r. So r is inferred before the selection is made.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize

from photzplug.nz.census import Census, Sample

N_DRAWS = 400


@dataclass(frozen=True)
class NzTuning:
    """The tuned numbers, chosen on the samples that benchmarks/nz.py names. Lengths are in ln(1+z).

    Attributes:
        length: The correlation length of the Gaussian processes on ln r.
        amplitude: The standard deviation of ln r for a catalogue wholly outside the training data.
        free_amplitude: That for likelihoods, whose flat prior says nothing of n(z).
        selection_amplitude: That of the further factor which a selection's own spectra decide.
        larger_amplitudes: Additions to it that the spectra may ask for, inside the training data.
        smoothing: Outside the training data, the prior is taken to be the sum of P(z), smoothed.
        effective_rows: That prior is only roughly right, so a catalogue counts as this many rows.
        sharpening: Outside the training data P(z) are widened against an error that they share.
            The band carries that error, so they are raised to this power.
        shift_length: The correlation length of an error that moves all P(z) together.
        unchecked_shift: Its size, in widths of a P(z), where no spectra check it.
        outside_shift: Its size outside the training data.
    """

    length: float = 0.3
    amplitude: float = 0.5
    free_amplitude: float = 3.0
    selection_amplitude: float = 0.2
    larger_amplitudes: tuple[float, ...] = (0.5, 2.0)
    smoothing: float = 0.12
    effective_rows: float = 30.0
    sharpening: float = 1.2
    shift_length: float = 0.1
    unchecked_shift: float = 0.3
    outside_shift: float = 0.03


@dataclass(frozen=True)
class Correction:
    """ln r(z) in each cell: the most probable, draws from its posterior, and the ln evidence."""

    best: np.ndarray
    draws: np.ndarray
    evidence: float = 0.0


class Inference:
    """The correction for a whole catalogue, which then gives the n(z) of any part of it.

    Args:
        catalogue: All of its sources.
        likelihood: Whether the P(z) hold no prior.
        seed: Of the draws.
        tuning: The tuned numbers.
    """

    def __init__(
        self, catalogue: Census, likelihood: bool, seed: int, tuning: NzTuning | None = None
    ) -> None:
        self.tuning, self.rng = tuning or NzTuning(), np.random.default_rng(seed)
        self.edges = np.log1p(catalogue.photometric.edges)
        self.centres = (self.edges[1:] + self.edges[:-1]) / 2
        self.modes = _modes(self.centres, self.tuning.length)
        # A trained model flags a few rows of any catalogue, so these P(z) came from elsewhere.
        self.untrained = likelihood or not (
            catalogue.photometric.n_outside or catalogue.spectroscopic.n_rows
        )
        waves = _modes(self.edges, self.tuning.shift_length)
        self.shifts = self.rng.standard_normal((N_DRAWS, waves.shape[1])) @ waves.T
        self.clumping = _clumping(catalogue.spectroscopic)
        self.correction = self._catalogue_correction(catalogue, likelihood)

    def counts(self, chosen: Census) -> tuple[np.ndarray, np.ndarray]:
        """The expected number of the `chosen` sources in each cell, and draws of that number."""
        sample, known = chosen.photometric, chosen.spectroscopic.histogram
        if not sample.n_rows:
            return known, np.tile(known, (N_DRAWS, 1))
        own = self._selection_correction(chosen)
        masses = sample.kept["masses"].astype(np.float64)
        best, ln_r = self.correction.best + own.best, self.correction.draws + own.draws
        # The sampled rows say by what factor the correction changes the sum over all rows.
        scale = _ratio(sample.stack, masses.sum(axis=0))
        masses[sample.kept["outside"]] **= self.tuning.sharpening
        expected = _total(scale * _reweighted_sum(masses, best), sample.n_rows)
        scatter = self._scatter(masses * np.exp(best), sample.n_rows)
        scatter *= self.rng.lognormal(0, self.clumping, scatter.shape)
        draws = _total(scale * _reweighted_sum(masses, ln_r) * scatter, sample.n_rows)
        return known + expected, known + self._shifted(draws, chosen)

    def _outside_share(self, sample: Sample) -> float:
        return 1.0 if self.untrained else sample.n_outside / max(sample.n_rows, 1)

    def _catalogue_correction(self, catalogue: Census, likelihood: bool) -> Correction:
        """The marginal likelihood of each source is the integral of P r over that of pi r."""
        tuning, sample, spectra = self.tuning, catalogue.photometric, catalogue.spectroscopic
        masses = sample.kept["masses"].astype(np.float64)
        if not len(masses):
            return Correction(np.zeros(len(self.centres)), np.zeros((N_DRAWS, len(self.centres))))
        if likelihood:
            flat = np.diff(sample.edges) * (sample.stack > 0)
            return self._fit(masses, flat[None], len(masses), tuning.free_amplitude)
        smooth = gaussian_filter1d(sample.stack, tuning.smoothing / np.diff(self.edges).mean())
        outside = self._outside_share(sample)
        prior = _total(smooth, outside) + _total(spectra.stack, 1 - outside)
        n_rows = min(tuning.effective_rows, sample.n_rows)
        return self._fit(masses, prior[None], n_rows, tuning.amplitude * np.sqrt(outside))

    def _selection_correction(self, chosen: Census) -> Correction:
        """What the chosen spectra say of their held-out P(z): each has the likelihood P r / Z.

        This finds what a cut on something other than the photometry does to the prior.
        """
        tuning, spectra = self.tuning, chosen.spectroscopic
        masses, cells = spectra.kept["masses"].astype(np.float64), spectra.kept["cell"]
        truths = np.eye(len(self.centres))[cells]
        inside = 1 - self._outside_share(chosen.photometric)
        amplitudes = tuning.selection_amplitude + inside * np.r_[0, tuning.larger_amplitudes]
        fits = [self._fit(truths, masses, len(cells), amplitude) for amplitude in amplitudes]
        return max(fits, key=lambda fit: fit.evidence)

    def _fit(
        self, above: np.ndarray, below: np.ndarray, n_rows: float, amplitude: float
    ) -> Correction:
        """Laplace's approximation to ln L = n_rows [mean ln(above @ r) - mean ln(below @ r)]."""
        basis = amplitude * self.modes
        best, precision = np.zeros(basis.shape[1]), np.eye(basis.shape[1])

        def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
            ln_r = basis @ weights
            r = np.exp(ln_r - ln_r.max()) + 1e-100
            gain = np.log(above @ r).mean() - np.log(below @ r).mean()
            slope = _reweighted_sum(above, ln_r) / len(above)
            slope -= _reweighted_sum(below, ln_r) / len(below)
            return weights @ weights / 2 - n_rows * gain, weights - n_rows * slope @ basis

        least = 0.0
        if n_rows:
            found = minimize(cost, best, jac=True, method="L-BFGS-B")
            best, least = found.x, found.fun
            r = np.exp(basis @ best)
            information = _covariance(below * r, basis) - _covariance(above * r, basis)
            # A rough interim prior can make some directions negative. They keep the prior's width.
            values, vectors = np.linalg.eigh(information)
            precision += n_rows * (vectors * np.maximum(values, 0)) @ vectors.T
        noise = self.rng.standard_normal((len(best), N_DRAWS))
        steps = solve_triangular(np.linalg.cholesky(precision).T, noise)
        evidence = -least - np.linalg.slogdet(precision)[1] / 2
        return Correction(basis @ best, (basis @ (best[:, None] + steps)).T, evidence)

    def _scatter(self, masses: np.ndarray, n_rows: int) -> np.ndarray:
        """The factor by which the count in a cell differs from its mean, if redshifts are drawn."""
        masses = _total(masses, 1)
        counts = np.zeros((N_DRAWS, masses.shape[1]))
        for cumulative in masses.cumsum(axis=1):
            counts[np.arange(N_DRAWS), cumulative[:-1].searchsorted(self.rng.random(N_DRAWS))] += 1
        return 1 + (_ratio(counts, masses.sum(axis=0)) - 1) * np.sqrt(len(masses) / n_rows)

    def _shifted(self, draws: np.ndarray, chosen: Census) -> np.ndarray:
        """Move each draw by a smooth error in redshift, which no number of sources averages out."""
        tuning, sample = self.tuning, chosen.photometric
        checked = 1 / (tuning.unchecked_shift**-2 + len(chosen.spectroscopic.kept["cell"]))
        width = np.median(sample.kept["width"])
        size = np.sqrt(checked * width**2 + tuning.outside_shift**2 * self._outside_share(sample))
        origins = np.sort(self.edges - size * self.shifts, axis=1)
        origins[:, 0], origins[:, -1] = -np.inf, np.inf
        below = np.pad(draws.cumsum(axis=1), ((0, 0), (1, 0)))
        moved = [np.interp(at, self.edges, cdf) for at, cdf in zip(origins, below, strict=True)]
        return np.maximum(np.diff(moved), 0)


def _clumping(spectra: Sample) -> float:
    """The scatter in ln n from cell to cell that spectra show, beyond their P(z) and Poisson's."""
    counts, expected = spectra.histogram, spectra.stack
    excess = (np.square(counts - expected) - counts).sum() / max(expected @ expected, 1)
    return float(np.sqrt(np.log1p(np.clip(excess, 0, 1))))


def _modes(x: np.ndarray, length: float) -> np.ndarray:
    """Columns whose sum, with unit Gaussian weights, is a smooth process of unit variance."""
    knots = np.arange(x[0] - 2 * length, x[-1] + 2.5 * length, length / 2)
    bumps = np.exp(-(((x[:, None] - knots) / length) ** 2))
    return bumps / np.linalg.norm(bumps, axis=1, keepdims=True)


def _reweighted_sum(masses: np.ndarray, ln_r: np.ndarray) -> np.ndarray:
    """The sum of the rows, each multiplied by r and normalised. `ln_r` may have many rows."""
    r = np.exp(ln_r - ln_r.max(axis=-1, keepdims=True)) + 1e-100
    return r * ((1 / (r @ masses.T)) @ masses)


def _covariance(masses: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """That of the columns of `basis` within a row's distribution, averaged over the rows."""
    masses = _total(masses, 1)
    means = masses @ basis
    return (basis.T * masses.mean(axis=0)) @ basis - means.T @ means / len(masses)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.inf)


def _total(counts: np.ndarray, total: float) -> np.ndarray:
    return total * _ratio(counts, counts.sum(axis=-1, keepdims=True))
