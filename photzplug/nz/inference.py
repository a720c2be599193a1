"""From P(z) to n(z), by correcting their prior. docs/nz.md gives the method.

If P(z) were made with the prior pi(z), and the sources follow n(z), the right P(z) are
proportional to P(z) r(z), with r = n / pi. That holds under any cut on the photometry or on
photo-z, which changes both n and pi but not r. So r is inferred before the selection is made.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.nz.census import Census, Sample
from photzplug.nz.systematics import Systematics, smooth_modes
from photzplug.nz.tuning import N_DRAWS, NzTuning

_SCATTERED_ROWS = 1500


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
        edges, sample = np.log1p(catalogue.photometric.edges), catalogue.photometric
        self.centres = (edges[1:] + edges[:-1]) / 2
        self.modes = smooth_modes(self.centres, self.tuning.length)
        # A trained model flags a few rows of any catalogue, so these P(z) came from elsewhere.
        self.untrained = likelihood or not (sample.n_outside or catalogue.spectroscopic.n_rows)
        self.outside_share = self._outside_share(sample)
        self.systematics = Systematics(edges, self.rng, self.tuning)
        self.clumping = self._clumping(catalogue.spectroscopic)
        self.power, self.ratio = self._extrapolation(catalogue)
        if likelihood:
            masses = sample.kept["masses"].astype(np.float64)
            flat = np.diff(sample.edges) * (sample.stack > 0)
            self.correction = self._fit(masses, flat[None], len(masses), self.tuning.free_amplitude)
        else:
            self.correction = self._fit(np.empty(0), np.empty(0), 0, self.tuning.amplitude)

    def counts(self, chosen: Census) -> tuple[np.ndarray, np.ndarray]:
        """The expected number of the `chosen` sources in each cell, and draws of that number."""
        sample, known = chosen.photometric, chosen.spectroscopic.histogram
        if not sample.n_rows:
            return known, np.tile(known, (N_DRAWS, 1))
        own, share = self._selection_correction(chosen), self._outside_share(sample)
        exposure = share + (1 - share) * self.tuning.near_edge * self.outside_share
        best = self.correction.best + own.best
        ln_r = np.sqrt(exposure) * self.correction.draws + own.draws
        masses, outside = sample.kept["masses"].astype(np.float64), sample.kept["outside"]
        # The sampled rows say by what factor the correction changes the sum over all rows.
        scale = _ratio(sample.stack, masses.sum(axis=0))
        masses[outside] = masses[outside] ** self.power * self.ratio
        expected = _total(scale * _reweighted_sum(masses, best), sample.n_rows)
        scatter = self._scatter(masses[:_SCATTERED_ROWS] * _relative(best), sample.n_rows)
        scatter *= self.rng.lognormal(0, self.clumping, scatter.shape)
        draws = _total(scale * _reweighted_sum(masses, ln_r) * scatter, sample.n_rows)
        doubt = np.mean(sample.kept["p_outlier"] * (outside | self.untrained))
        return known + expected, known + self.systematics.spoil(draws, chosen, exposure, doubt)

    def _outside_share(self, sample: Sample) -> float:
        return 1.0 if self.untrained else sample.n_outside / max(sample.n_rows, 1)

    def _extrapolation(self, catalogue: Census) -> tuple[float, np.ndarray]:
        """The power of a P(z) outside the training data, and its r.

        Its prior lies between the training data's n(z) and the right one. The further the two are
        apart, by their total variation distance D, the less the model can have followed. So r is
        their ratio to the power D^2, and sources that are merely fainter are hardly changed.
        """
        tuning, sample = self.tuning, catalogue.photometric
        n_inside = len(catalogue) - sample.n_outside
        if not (sample.n_outside and n_inside):
            return 1.0, np.ones(len(self.centres))
        inside = sample.stack - sample.outside_stack + catalogue.spectroscopic.stack
        shares = _total(np.array([sample.outside_stack, inside.clip(0)]), 1)
        strength = (np.abs(shares[0] - shares[1]).sum() / 2) ** 2
        kernel = np.exp(-0.5 * ((self.centres[:, None] - self.centres) / tuning.smoothing) ** 2)
        smooth = shares @ _total(kernel, 1).T + tuning.least_density * np.gradient(self.centres)
        return 1 + tuning.sharpening * strength, (smooth[0] / smooth[1]) ** strength

    def _clumping(self, spectra: Sample) -> float:
        """The scatter in ln n from cell to cell that spectra show, beyond P(z) and Poisson's."""
        counts, expected, weight = spectra.histogram, spectra.stack, self.tuning.clumping_weight
        excess = (np.square(counts - expected) - counts).sum() + weight * self.tuning.clumping
        return float(np.sqrt(np.log1p(np.clip(excess / (expected @ expected + weight), 0, 1))))

    def _selection_correction(self, chosen: Census) -> Correction:
        """What the chosen spectra say of their held-out P(z): each has the likelihood P r / Z.

        This finds what a cut on something other than the photometry does to the prior.
        """
        tuning, spectra = self.tuning, chosen.checks
        masses, cells = spectra.kept["masses"].astype(np.float64), spectra.kept["cell"]
        truths = np.eye(len(self.centres))[cells]
        inside = 1 - self._outside_share(chosen.photometric)
        amplitudes = tuning.selection_amplitude + inside * np.r_[0, tuning.larger_amplitudes]
        fits = [self._fit(truths, masses, len(cells), amplitude) for amplitude in amplitudes]
        return max(fits, key=lambda fit: fit.evidence)

    def _fit(
        self, above: np.ndarray, below: np.ndarray, n_rows: int, amplitude: float
    ) -> Correction:
        """Laplace's approximation to ln L = n_rows [mean ln(above @ r) - mean ln(below @ r)]."""
        basis = amplitude * self.modes
        best, precision = np.zeros(basis.shape[1]), np.eye(basis.shape[1])

        def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
            ln_r = basis @ weights
            r = _relative(ln_r)
            gain = np.log(above @ r).mean() - np.log(below @ r).mean()
            slope = _reweighted_sum(above, ln_r) / len(above)
            slope -= _reweighted_sum(below, ln_r) / len(below)
            return weights @ weights / 2 - n_rows * gain, weights - n_rows * slope @ basis

        least = 0.0
        if n_rows:
            from scipy.optimize import minimize

            found = minimize(cost, best, jac=True, method="L-BFGS-B")
            best, least = found.x, found.fun
            r = _relative(basis @ best)
            information = _covariance(below * r, basis) - _covariance(above * r, basis)
            # A direction in which it is negative keeps the prior's width.
            values, vectors = np.linalg.eigh(information)
            precision += n_rows * (vectors * np.maximum(values, 0)) @ vectors.T
        noise = self.rng.standard_normal((len(best), N_DRAWS))
        steps = np.linalg.solve(np.linalg.cholesky(precision).T, noise)
        evidence = -least - np.linalg.slogdet(precision)[1] / 2
        return Correction(basis @ best, (basis @ (best[:, None] + steps)).T, evidence)

    def _scatter(self, masses: np.ndarray, n_rows: int) -> np.ndarray:
        """The factor by which the count in a cell differs from its mean, if redshifts are drawn."""
        masses = _total(masses, 1)
        n_cells = masses.shape[1]
        cells = [row[:-1].searchsorted(self.rng.random(N_DRAWS)) for row in masses.cumsum(axis=1)]
        places = np.ravel(cells + n_cells * np.arange(N_DRAWS))
        counts = np.bincount(places, minlength=N_DRAWS * n_cells).reshape(N_DRAWS, n_cells)
        return 1 + (_ratio(counts, masses.sum(axis=0)) - 1) * np.sqrt(len(masses) / n_rows)


def _reweighted_sum(masses: np.ndarray, ln_r: np.ndarray) -> np.ndarray:
    """The sum of the rows, each multiplied by r and normalised. `ln_r` may have many rows."""
    r = _relative(ln_r)
    return r * ((1 / (r @ masses.T)) @ masses)


def _relative(ln_r: np.ndarray) -> np.ndarray:
    """r over its peak, and never quite 0."""
    return np.exp(ln_r - ln_r.max(axis=-1, keepdims=True)) + 1e-100


def _covariance(masses: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """That of the columns of `basis` within a row's distribution, averaged over the rows."""
    masses = _total(masses, 1)
    means = masses @ basis
    return (basis.T * masses.mean(axis=0)) @ basis - means.T @ means / len(masses)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.inf)


def _total(counts: np.ndarray, total: float) -> np.ndarray:
    return total * _ratio(counts, counts.sum(axis=-1, keepdims=True))
