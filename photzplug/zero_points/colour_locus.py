"""A mixture of Gaussians in colour, and the shifts of bands that put sources back on it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

_FREE = 1e4  # the variance, in mag^2, of what is to carry no weight: a blank cell, or brightness
_MOST_RUNS = 6
_FLOOR = 0.03**2
_DEGREES = 8.0  # of the Student's t that stands in for each Gaussian, so that no row counts much


def fill_blanks(magnitudes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw each NaN given the row's other bands, from one Gaussian fitted by stochastic EM.

    Args:
        magnitudes: Of shape (rows, bands).
        rng: For the draws.

    Returns:
        The magnitudes with no NaN.
    """
    blank = np.isnan(magnitudes)
    centred = magnitudes - np.nanmedian(magnitudes, axis=0)
    filled = np.where(blank, np.nanmedian(centred, axis=1)[:, None], centred)
    patterns, which = np.unique(blank, axis=0, return_inverse=True)
    identity = np.eye(blank.shape[1])
    for _ in range(8 * blank.any()):
        mean, covariance = filled.mean(axis=0), np.cov(filled.T) + _FLOOR * identity
        drawn = mean + rng.standard_normal(filled.shape) @ np.linalg.cholesky(covariance).T
        precisions = np.linalg.inv(covariance + _FREE * patterns[:, None] * identity)
        pull = np.einsum("nab,nb->na", precisions[which], np.where(blank, 0, centred - drawn))
        filled = np.where(blank, drawn + pull @ covariance, centred)
    return filled + np.nanmedian(magnitudes, axis=0)


def fit_mixture(magnitudes: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    """Fit Gaussians to the rows' colours (each band less the row's mean), by EM.

    Args:
        magnitudes: Of shape (rows, bands), with no NaN.
        n_components: How many Gaussians.

    Returns:
        Their means and their covariances.
    """
    colours = magnitudes - magnitudes.mean(axis=1, keepdims=True)
    n_rows, n_bands = colours.shape
    overall = np.cov(colours.T)
    ranks = np.argsort(np.argsort(colours @ np.linalg.eigh(overall)[1][:, -1]))
    shares = np.eye(n_components)[ranks * n_components // n_rows].T
    for _ in range(25):
        counts = shares.sum(axis=1) + 1e-9
        means = shares @ colours / counts[:, None]
        gaps = colours - means[:, None]
        scatter = (gaps * shares[..., None]).transpose(0, 2, 1) @ gaps
        covariances = (scatter + 3 * overall) / (counts + 3)[:, None, None]
        covariances += _FLOOR * np.eye(n_bands)
        distances = (gaps @ np.linalg.inv(covariances) * gaps).sum(axis=2)
        logs = (np.log(counts) - np.linalg.slogdet(covariances)[1] / 2)[:, None] - distances / 2
        shares = np.exp(logs - logs.max(axis=0))
        shares /= shares.sum(axis=0)
    return means, covariances


class Likelihood:
    """Of some rows' colours, as a function of a shift in each band.

    The components' weights are fitted anew for each shift, so that a catalogue gains nothing
    from a shift merely because it holds other kinds of source in other proportions.
    """

    def __init__(
        self, means: np.ndarray, covariances: np.ndarray, magnitudes: np.ndarray, errors: np.ndarray
    ) -> None:
        seen = np.isfinite(magnitudes)
        self._n_colours = seen.sum(axis=1)[:, None] - 1
        gaps = magnitudes[:, None] - means
        self._gaps = np.nan_to_num(gaps - np.nanmean(gaps, axis=2, keepdims=True))
        noise = np.where(seen, np.square(errors), _FREE**2)[:, None, None] * np.eye(seen.shape[1])
        total = covariances + _FREE + noise
        self._precisions = np.linalg.inv(total)
        self._norms = -np.linalg.slogdet(total)[1] / 2

    def at(self, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's log likelihood once `shifts` are taken off, and EM's slope and curvature."""
        gaps = self._gaps - shifts
        pulls = (self._precisions @ gaps[..., None])[..., 0]
        spread = _DEGREES + (gaps * pulls).sum(axis=2)
        logs = self._norms - (_DEGREES + self._n_colours) / 2 * np.log(spread)
        peak = logs.max(axis=1)
        densities = np.exp(logs - peak[:, None])
        weights = np.ones(densities.shape[1])
        for _ in range(6):
            weights = weights * (densities.T @ (1 / (densities @ weights))) + 0.3
            weights /= weights.sum()
        mixed = densities @ weights
        say = densities * weights / mixed[:, None] * (_DEGREES + self._n_colours) / spread
        say /= len(say)
        return peak + np.log(mixed), np.tensordot(say, pulls), np.tensordot(say, self._precisions)

    def refine(self, groups: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The likeliest shifts, from `shifts` on, that add one number for each row of `groups`."""
        for _ in range(12):
            _, slope, curvature = self.at(shifts)
            stiffness = groups @ curvature @ groups.T + 1e-3 * np.eye(len(groups))
            step = np.linalg.solve(stiffness, groups @ slope) @ groups
            shifts = shifts + step
            if np.abs(step).max() < 0.01:
                break
        return shifts

    def steps(self, least_shift: float, least_gain: float) -> Iterator[np.ndarray]:
        """Shift one more run of neighbouring bands each time, the most telling first.

        Args:
            least_shift: The smallest shift of a run that is worth making, in magnitudes.
            least_gain: The least that it must add to the mean log likelihood of a row.

        Yields:
            A shift for each band. Colours leave a constant free, which may be added to all.
        """
        n_bands = self._gaps.shape[2]
        first, last = np.triu_indices(n_bands)
        places = np.arange(n_bands)
        runs = ((first[:, None] <= places) & (places <= last[:, None])).astype(float)
        groups, shifts = runs[:0], np.zeros(n_bands)
        logs, slope, curvature = self.at(shifts)
        while len(groups) < min(n_bands - 1, _MOST_RUNS):
            held = curvature @ groups.T
            free = curvature - held @ np.linalg.pinv(groups @ held) @ held.T
            stiffness = (runs @ free * runs).sum(axis=1) + 0.02
            steps = runs @ slope / stiffness
            gains = np.where(np.abs(steps) > least_shift / 2, steps**2 * stiffness / 2, 0)
            if gains.max() < least_gain / 3:
                break
            groups = np.vstack([groups, runs[gains.argmax()]])
            tried = self.refine(groups, shifts)
            tried_logs, slope, curvature = self.at(tried)
            if (tried_logs - logs).mean() < least_gain or np.ptp(tried - shifts) < least_shift:
                break
            shifts, logs = tried, tried_logs
            yield shifts
