"""What the network is told of a source, and the ways in which training varies it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

NOISE = 0.5  # in units of the errors
ONE_BAND_HIDDEN = 0.12
MANY_BANDS_HIDDEN = 0.03
COLUMN_HIDDEN = 0.1


@dataclass(frozen=True)
class Inputs:
    """Arrays with a row per source. A flux of NaN was not observed; `columns` are encoded."""

    flux: np.ndarray
    error: np.ndarray
    flags: np.ndarray
    columns: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: np.ndarray | slice) -> Inputs:
        columns = [column[rows] for column in self.columns]
        return Inputs(self.flux[rows], self.error[rows], self.flags[rows], columns)

    def degraded(self, flag_hidden: np.ndarray, rng: np.random.Generator) -> Inputs:
        """These sources as another catalogue might have them: noisier, and with gaps."""
        n_rows, n_bands = self.flux.shape
        noise = np.where((self.flux != 0) & (self.error > 0), NOISE * self.error, 0)
        flux = self.flux + noise * rng.standard_normal(noise.shape, np.float32)

        lot = rng.random(n_rows)
        one = np.flatnonzero(lot < ONE_BAND_HIDDEN)
        flux[one, rng.integers(n_bands, size=len(one))] = np.nan
        many = np.flatnonzero(lot > 1 - MANY_BANDS_HIDDEN)
        hidden = rng.random((len(many), n_bands)) < rng.random((len(many), 1))
        flux[many] = np.where(hidden, np.nan, flux[many])

        flags = self.flags & (rng.random(self.flags.shape) >= flag_hidden)
        columns = [column * (rng.random((n_rows, 1)) >= COLUMN_HIDDEN) for column in self.columns]
        return replace(self, flux=flux, flags=flags, columns=columns)
