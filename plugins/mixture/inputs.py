"""What the network is told of a source, and the ways in which training varies it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from photzplug.plugins.mixture.tuning import MixtureTuning


@dataclass(frozen=True)
class Inputs:
    """Arrays with a row per source, of which `columns` are already encoded.

    A flux of 0 is an upper limit, and one of NaN was not observed.
    """

    flux: np.ndarray
    error: np.ndarray
    flags: np.ndarray
    columns: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: np.ndarray | slice) -> Inputs:
        columns = [column[rows] for column in self.columns]
        return Inputs(self.flux[rows], self.error[rows], self.flags[rows], columns)

    def with_gaps(
        self, flag_hidden: np.ndarray, tuning: MixtureTuning, rng: np.random.Generator
    ) -> Inputs:
        """These sources with some bands, flags and columns hidden at random."""
        n_rows, n_bands = self.flux.shape
        flux, lot = self.flux.copy(), rng.random(n_rows)
        one = np.flatnonzero(lot < tuning.one_band_hidden)
        flux[one, rng.integers(n_bands, size=len(one))] = np.nan
        many = np.flatnonzero(lot > 1 - tuning.many_bands_hidden)
        hidden = rng.random((len(many), n_bands)) < rng.random((len(many), 1))
        flux[many] = np.where(hidden, np.nan, flux[many])

        flags = self.flags & (rng.random(self.flags.shape) >= flag_hidden)
        columns = [
            column * (rng.random((n_rows, 1)) >= tuning.column_hidden) for column in self.columns
        ]
        return replace(self, flux=flux, flags=flags, columns=columns)


@dataclass(frozen=True)
class Depth:
    """How a survey measures faint sources.

    `errors` are those of its faintest rows. Below `least_snr` a band reports an upper limit.
    """

    errors: np.ndarray
    least_snr: np.ndarray

    @classmethod
    def fit(
        cls, inputs: Inputs, magnitude: np.ndarray, typical_error: np.ndarray, quantile: float
    ) -> Depth:
        errors = np.where(inputs.error > 0, inputs.error, typical_error)
        least_snr = np.full(len(typical_error), -np.inf)
        for band, snr in enumerate((inputs.flux / errors).T):
            if (snr == 0).mean() > 0.01 and (snr > 0).any():
                least_snr[band] = np.quantile(snr[snr > 0], 0.01)
        return cls(errors[magnitude >= np.quantile(magnitude, quantile)], least_snr)

    def dim(
        self, inputs: Inputs, share: float, most: float, rng: np.random.Generator
    ) -> tuple[Inputs, np.ndarray]:
        """The sources with a share of them made fainter, and what each lost in ln flux."""
        dimming = rng.uniform(0, most, len(inputs)) * (rng.random(len(inputs)) < share)
        rows = np.flatnonzero(dimming)
        factor = np.exp(-dimming[rows, None])
        added = rng.choice(self.errors, len(rows)) * np.sqrt(1 - factor**2)
        flux, error = inputs.flux.copy(), inputs.error.copy()
        error[rows] = np.hypot(factor * error[rows], added)
        dimmed = factor * flux[rows] + added * rng.standard_normal(added.shape)
        lost = (flux[rows] == 0) | (dimmed / error[rows] < self.least_snr)
        flux[rows] = np.where(lost, 0, dimmed)
        return replace(inputs, flux=flux, error=error), dimming
