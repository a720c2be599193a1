"""What a model remembers of its catalogue's scale, and the test of one row against that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from photzplug.data.sources import Cell, Sources
from photzplug.zero_points.colour_locus import fill_blanks, fit_mixture
from photzplug.zero_points.depth import error_curve

_MOST_ROWS = 4000
_LEAST_ROWS = 30
_LEAST_DETECTIONS = 10
MOST_ERROR = 0.36  # magnitudes: 3 sigma. No zero point changes which cells pass this.
_N_PARTNERS = 3
_FLAGGED_SHARE = 0.003


@dataclass
class ZeroPoints:
    """The colours, brightness and depth of a catalogue whose zero points are taken as right.

    `means` and `covariances` are a mixture of Gaussians in colour. For each band there are the
    `quartiles` of its magnitudes and of the log of its errors, the share of all rows that it
    detects, that of the rows that it observed (`completeness`), and its error curve.
    Each column of `contrasts` is one band less what a few others predict of
    it, and has a centre and a variance; a row is flagged beyond `row_limit` times that variance.
    The other fields are thresholds, in magnitudes or in log likelihood per row ("gain").
    """

    bands: list[str]
    means: np.ndarray
    covariances: np.ndarray
    quartiles: np.ndarray
    error_quartiles: np.ndarray
    shares: np.ndarray
    completeness: np.ndarray
    error_curves: np.ndarray
    contrasts: np.ndarray
    centres: np.ndarray
    variances: np.ndarray
    row_limit: float
    most_error: float = MOST_ERROR
    least_rows: int = 20
    least_rows_for_all: int = 150  # to judge a shift that all bands share
    least_shift: float = 0.2  # is suspect
    gross_spike: float = 0.45  # stops a run, in one band that is out of line with both neighbours
    gross_shift: float = 0.55  # stops it if the errors have moved as far
    gross_step: float = 0.75  # stops it on colours alone, if some bands share it, or all
    gross_jump: float = 2.3  # between neighbouring bands, whatever the others do
    unit_shift: float = 5.0  # is another unit, however few the rows
    tolerance: float = 0.3  # between two measures of one shift
    likeness: float = 0.08  # between the quartiles of two samples of one survey
    drift: float = 0.25  # of colours and errors, for each magnitude away from the reference
    least_completeness: float = 0.4  # for a band to be judged on colours alone
    least_gain: float = 0.15
    firm_gain: float = 1.5
    least_share: float = 0.75  # of the gain that any shifts would give
    least_sigmas: float = 4.0

    @classmethod
    def fit(cls, sample: Sources, rng: np.random.Generator) -> ZeroPoints | None:
        """Learn from a random `sample`, thinned by `rng`. Gives None if it is too small."""
        sample = sample[rng.permutation(len(sample))[:_MOST_ROWS]]
        observed = sample.state != Cell.NOT_OBSERVED
        return cls.learn(sample.bands, *firm_magnitudes(sample, MOST_ERROR), observed, rng)

    @classmethod
    def learn(
        cls,
        bands: Sequence[str],
        magnitudes: np.ndarray,
        errors: np.ndarray,
        observed: np.ndarray,
        rng: np.random.Generator,
    ) -> ZeroPoints | None:
        """Learn from arrays of shape (rows, bands).

        Args:
            bands: Their names.
            magnitudes: With NaN for all but firm detections.
            errors: Their errors.
            observed: Which cells were observed, whether or not they were detected.
            rng: For filling the blanks.

        Returns:
            The reference, or None if too few rows have a colour.
        """
        known = np.isfinite(magnitudes).sum(axis=0) >= _LEAST_DETECTIONS
        rows = np.isfinite(magnitudes[:, known]).sum(axis=1) >= 2
        if rows.sum() < _LEAST_ROWS:
            return None
        known &= np.isfinite(magnitudes[rows]).sum(axis=0) >= _LEAST_DETECTIONS
        rows &= np.isfinite(magnitudes[:, known]).sum(axis=1) >= 2
        if rows.sum() < _LEAST_ROWS:
            return None
        magnitudes, errors = magnitudes[rows][:, known], errors[rows][:, known]
        filled = fill_blanks(magnitudes[: 40_000 // known.sum()], rng)
        # A catalogue with many bands is judged by fewer components, which cost more each.
        n_components = int(np.clip(len(filled) // (10 * known.sum()), 1, 8))
        contrasts = _contrasts(np.cov(filled.T), np.isfinite(magnitudes))
        found = cls(
            [band for band, kept in zip(bands, known, strict=True) if kept],
            *fit_mixture(filled, n_components),
            quartiles(magnitudes),
            log_quartiles(errors),
            np.isfinite(magnitudes).mean(axis=0),
            np.isfinite(magnitudes).sum(axis=0) / observed[rows][:, known].sum(axis=0),
            np.array([error_curve(*band) for band in zip(magnitudes.T, errors.T, strict=True)]),
            contrasts,
            np.median(filled @ contrasts, axis=0),
            np.zeros(len(contrasts)),
            0.0,
        )
        gaps, _ = found._residuals(magnitudes, errors)
        lower, _, upper = quartiles(np.where(gaps == 0, np.nan, gaps))
        found.variances = np.square(np.fmax((upper - lower) / 1.35, 0.03))
        oddness = found._oddness(magnitudes, *found._residuals(magnitudes, errors))
        limit = max(float(np.quantile(oddness, 1 - _FLAGGED_SHARE)), 4.0**2)
        found.row_limit = limit * (1 + 100 / len(oddness))  # A small sample flatters its own fit.
        return found

    def photometry(self, sources: Sources) -> tuple[np.ndarray, np.ndarray]:
        """The magnitudes and errors of `sources` in `bands`, with NaN unless firmly detected."""
        magnitudes, errors = firm_magnitudes(sources, self.most_error)
        if len(self.bands) == len(sources.bands):
            return magnitudes, errors
        places = sources.band_indices(self.bands)
        return magnitudes[:, places], errors[:, places]

    def flag(self, sources: Sources, shifts: Mapping[str, float]) -> np.ndarray:
        """Which rows have colours that show a wrong zero point.

        Args:
            sources: Any rows. Each is judged alone.
            shifts: Those found in the rows' catalogue and left uncorrected, by band.

        Returns:
            True where a band is far from what the others predict, or where the colours are
            likelier with `shifts` than without.
        """
        if not self.row_limit:
            return np.zeros(len(sources), bool)
        magnitudes, errors = self.photometry(sources)
        gaps, variances = self._residuals(magnitudes, errors)
        flagged = self._oddness(magnitudes, gaps, variances) > self.row_limit
        if shifts:
            expected = np.array([shifts.get(band, 0.0) for band in self.bands]) @ self.contrasts
            flagged |= ((gaps - expected / 2) * expected / variances).sum(axis=1) > 1e-3
        return flagged

    def _residuals(
        self, magnitudes: np.ndarray, errors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each contrast and its variance. One that lacks a band is 0, with an infinite variance."""
        blank = np.isnan(magnitudes)
        gaps = np.where(blank, 0, magnitudes) @ self.contrasts - self.centres
        noise = np.where(blank, 1e30, np.square(errors)) @ np.square(self.contrasts)
        gaps[noise > 1e6] = 0
        return gaps, noise + self.variances

    def _oddness(
        self, magnitudes: np.ndarray, gaps: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        """The worst contrast's chi^2. Less is known of far brighter or fainter sources."""
        lower, median, upper = self.quartiles
        seen = np.isfinite(magnitudes)
        away = np.where(seen, magnitudes - median, 0) @ (1 / np.fmax(upper - lower, 0.5))
        away /= np.fmax(seen @ np.ones(len(median)), 1)
        worst = reduce(np.maximum, (np.square(gaps) / variances).T)  # `max` is slow on short rows
        return worst / (1 + np.square(away))


def firm_magnitudes(sources: Sources, most_error: float) -> tuple[np.ndarray, np.ndarray]:
    """The magnitudes and errors of `sources`, with NaN unless the error is under `most_error`."""
    errors = sources.magnitude_errors
    firm = errors < most_error
    return np.where(firm, sources.magnitudes, np.nan), np.where(firm, errors, np.nan)


def quartiles(values: np.ndarray) -> np.ndarray:
    """Three rows: the quartiles of each column of `values`, less NaN. Quicker than NumPy's."""
    if not len(values):
        return np.full((3, values.shape[1]), np.nan)
    places = np.outer([0.25, 0.5, 0.75], np.isfinite(values).sum(axis=0) - 1).clip(0)
    ordered, columns = np.sort(values, axis=0), np.arange(values.shape[1])
    return (
        ordered[places.astype(int), columns] + ordered[np.ceil(places).astype(int), columns]
    ) / 2


def log_quartiles(errors: np.ndarray) -> np.ndarray:
    """The log10 of the `quartiles` of `errors`."""
    return np.log10(quartiles(errors).clip(1e-6))


def _contrasts(covariance: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A column of weights for each band: 1 for it, and -1 in all for its best predictors."""
    n_bands = len(covariance)
    covariance = covariance + 0.02**2 * np.eye(n_bands)
    contrasts = np.zeros((n_bands, n_bands))
    for band in range(n_bands):
        # A partner that is often blank would leave many rows untested.
        presence = seen[seen[:, band]].mean(axis=0)
        presence[band] = -1
        partners = np.flatnonzero(presence >= 0.8 * presence.max()).tolist()
        chosen = [band]
        for _ in range(min(_N_PARTNERS, len(partners))):
            tried = [[*chosen, other] for other in partners if other not in chosen]
            chosen = min(tried, key=lambda bands: _regress(covariance, bands)[0])
        contrasts[chosen, band] = _regress(covariance, chosen)[1]
    return contrasts


def _regress(covariance: np.ndarray, bands: list[int]) -> tuple[float, np.ndarray]:
    """The variance of the first band given the colours of the others, and the weights for it."""
    precision = np.linalg.inv(covariance[np.ix_(bands, bands)] + 1e6)[0]
    return 1 / precision[0], precision / precision[0]
