"""A mixture of Gaussians in colour, and the shifts of bands that put sources back on it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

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
        seen, (n_rows, n_bands) = np.isfinite(magnitudes), magnitudes.shape
        n_seen = seen.sum(axis=1)
        self._n_bands, self._powers = n_bands, _DEGREES + n_seen - 1
        # What follows has one entry for each component and row, in that order.
        gaps = np.where(seen, magnitudes, 0) - means[:, None] * seen
        gaps -= (gaps @ np.ones(n_bands) / n_seen)[..., None] * seen
        noise = np.where(seen, np.square(errors), _FREE**2)
        roots = _inverse_roots(covariances + _FREE, noise)
        self._norms = np.log(roots.diagonal()).sum(axis=1).reshape(-1, n_rows)
        roots = np.ascontiguousarray(np.moveaxis(roots, 2, 0))
        self._precisions = np.ascontiguousarray(roots.transpose(0, 2, 1)) @ roots
        gaps = gaps.reshape(-1, n_bands)
        self._pulls = np.einsum("iab,ib->ia", self._precisions, gaps)
        self._distances = np.einsum("ia,ia->i", gaps, self._pulls)
        self._known: dict[bytes, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def at(self, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's log likelihood once `shifts` are taken off, and EM's slope and curvature."""
        if (key := shifts.astype(float).tobytes()) not in self._known:
            self._known[key] = self._at(shifts)
        return self._known[key]

    def _at(self, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        precisions, n_bands = self._precisions, self._n_bands
        pulls = self._pulls - (precisions.reshape(-1, n_bands) @ shifts).reshape(-1, n_bands)
        distances = self._distances - (self._pulls + pulls) @ shifts
        spread = _DEGREES + distances.reshape(self._norms.shape)
        logs = self._norms - self._powers / 2 * np.log(spread)
        peak = logs.max(axis=0)
        densities = np.exp(logs - peak)
        weights = np.ones(len(densities))
        for _ in range(6):  # The step does not depend on the weights' sum.
            weights = weights * (densities @ (1 / (weights @ densities))) + 0.3
        weights /= weights.sum()
        mixed = weights @ densities
        say = (densities * weights[:, None] * (self._powers / mixed / len(mixed)) / spread).ravel()
        curvature = (say @ precisions.reshape(len(say), -1)).reshape(n_bands, n_bands)
        return peak + np.log(mixed), say @ pulls, curvature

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
        n_bands = self._n_bands
        runs = _runs(n_bands)
        groups, shifts = runs[:0], np.zeros(n_bands)
        logs, slope, curvature = self.at(shifts)
        while len(groups) < min(n_bands - 1, _MOST_RUNS):
            free, held = curvature, curvature @ groups.T
            if len(groups):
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


@cache
def _runs(n_bands: int) -> np.ndarray:
    """A row for each run of neighbouring bands, with 1 for those in it."""
    (first, last), places = np.triu_indices(n_bands), np.arange(n_bands)
    return ((first[:, None] <= places) & (places <= last[:, None])).astype(float)


def _inverse_roots(covariances: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Invert the Cholesky factor of each covariance plus each row's diagonal noise.

    All gain one band at a time. LAPACK, which takes them singly, is slower on such small matrices.

    Args:
        covariances: Of shape (components, bands, bands).
        noise: Of shape (rows, bands).

    Returns:
        Lower triangles, of shape (bands, bands, components * rows).
    """
    n_rows, n_bands = noise.shape
    roots = np.zeros((n_bands, n_bands, len(covariances) * n_rows))
    for band in range(n_bands):
        earlier = roots[:band, :band]
        with_earlier = np.repeat(covariances[:, band, :band].T, n_rows, axis=1)
        factor = np.einsum("abi,bi->ai", earlier, with_earlier)
        variance = (covariances[:, band, band, None] + noise[:, band]).ravel()
        roots[band, band] = scale = 1 / np.sqrt(variance - np.einsum("ai,ai->i", factor, factor))
        roots[band, :band] = np.einsum("ai,abi->bi", factor * -scale, earlier)
    return roots
