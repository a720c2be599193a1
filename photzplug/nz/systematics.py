"""Errors that P(z) share, which no number of sources averages out, as changes to draws of n(z)."""

from __future__ import annotations

import numpy as np

from photzplug.nz.census import Census
from photzplug.nz.tuning import N_DRAWS, NzTuning


def smooth_modes(x: np.ndarray, length: float) -> np.ndarray:
    """Columns whose sum, with unit Gaussian weights, is a smooth process of unit variance."""
    knots = np.arange(x[0] - 2 * length, x[-1] + 2.5 * length, length / 2)
    bumps = np.exp(-(((x[:, None] - knots) / length) ** 2))
    return bumps / np.linalg.norm(bumps, axis=1, keepdims=True)


class Systematics:
    """One draw of each error for every draw of n(z), in the cells between `edges` in ln(1 + z)."""

    def __init__(self, edges: np.ndarray, rng: np.random.Generator, tuning: NzTuning) -> None:
        self.edges, self.rng, self.tuning = edges, rng, tuning
        waves = smooth_modes(edges, tuning.shift_length)
        self.shifts = rng.standard_normal((N_DRAWS, waves.shape[1])) @ waves.T
        freedom = tuning.shift_freedom
        self.shifts /= np.sqrt(rng.chisquare(freedom, (N_DRAWS, 1)) / freedom)
        self.slips = rng.normal(0, tuning.slip, (N_DRAWS, 1))
        self.slipped = rng.beta(tuning.slipped_share / (1 - tuning.slipped_share), 1, (N_DRAWS, 1))

    def spoil(self, draws: np.ndarray, chosen: Census, exposure: float, doubt: float) -> np.ndarray:
        """Shift all sources, then some of them further, and put a few somewhere else altogether.

        Args:
            draws: Counts of the `chosen` sources without spectra, of shape (draws, cells).
            chosen: Those sources, and the spectra that check them.
            exposure: The share of them that no spectra speak for.
            doubt: The share that no spectra speak for and that are expected to be outliers.
        """
        tuning = self.tuning
        checked = 1 / (tuning.unchecked_shift**-2 + len(chosen.checks.kept["cell"]))
        width = np.median(chosen.photometric.kept["width"])
        unseen = exposure * tuning.outside_shift**2 + (doubt * tuning.doubtful_shift) ** 2
        size = np.sqrt(checked * width**2 + unseen)
        origins = np.sort(self.edges - size * self.shifts, axis=1)
        origins[:, 0], origins[:, -1] = -np.inf, np.inf
        draws = self._moved(draws, origins)

        slipped = self.slipped * np.sqrt(exposure)
        # Each bin loses sources of its own kind, so these are not shared.
        odds = tuning.lost_odds * doubt * self.rng.lognormal(0, tuning.lost_spread, (N_DRAWS, 1))
        lost = (1 - slipped) * odds / (1 + odds)
        offsets = self.rng.normal(*tuning.lost_offset, (N_DRAWS, 1))
        strays = slipped * self._moved(draws, self.edges - self.slips)
        strays += lost * self._moved(draws, self.edges - offsets)
        # Those that would leave the range of redshifts stay.
        return strays + draws * (1 - strays.sum(axis=1) / draws.sum(axis=1))[:, None]

    def _moved(self, draws: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """The counts between each draw's `origins`."""
        below = np.pad(draws.cumsum(axis=1), ((0, 0), (1, 0)))
        moved = [np.interp(at, self.edges, cdf) for at, cdf in zip(origins, below, strict=True)]
        return np.maximum(np.diff(moved), 0)
