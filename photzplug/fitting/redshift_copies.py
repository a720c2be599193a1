"""Telling a copy of the spectroscopic redshifts from an honest estimate of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.data.forms import Densities, Gaussians, Histograms, Mixture, Quantiles, Samples
from photzplug.data.grid import Grid
from photzplug.data.pdfs import PDFs

LEAST_ROWS = 10
MANY_BANDS = 15  # so many can truly put every source on the nearest node of a usual grid
_TWO_SPECTRA = 5e-4  # how near two spectra of a galaxy are, in 1 + z
_FINE_GRID = np.expm1(np.arange(0, 3, 5e-4))


def copies_redshifts(values: np.ndarray, z: np.ndarray) -> bool:
    """Whether the values are `z` itself, to any rounding, far more often than just beside it."""
    known = np.isfinite(values) & np.isfinite(z)
    values, z = values[known].astype(np.float64), z[known]
    if len(z) < LEAST_ROWS:
        return False
    if _is_snapped(values, z):
        return True
    gaps = np.abs(values - z) / max(last_digit(values), last_digit(z))
    equal, beside = (gaps <= 0.51).sum(), ((gaps > 0.51) & (gaps <= 2.55)).sum()
    return bool(equal >= max(LEAST_ROWS, 0.02 * len(z), 5 * (beside + 1)))


def follows_other_spectra(values: np.ndarray, z: np.ndarray) -> bool:
    """Whether the values' errors have a spike as narrow as that between two spectra."""
    known = np.isfinite(values) & np.isfinite(z)
    values, z = values[known], z[known]
    return len(z) >= LEAST_ROWS and _has_spike(np.abs(values - z) / _tolerance(values, z), len(z))


def last_digit(values: np.ndarray) -> float:
    """The unit, from 0.01 down to 1e-6, to which nearly all the values are rounded."""
    for decimals in range(2, 6):
        digits = values * 10.0**decimals
        if (np.abs(digits - np.rint(digits)) < 0.01 + 2e-7 * np.abs(digits)).mean() > 0.9:
            return 10.0**-decimals
    return 1e-6


def implied_scatter(values: np.ndarray, z: np.ndarray, givens: np.ndarray) -> float:
    """How well the values give ln(1 + z), if they are linear in `givens` plus a curve in z.

    That is the form of an absolute magnitude or a log luminosity. `givens` has a row per source.
    """
    degree = 5
    known = np.isfinite(values) & np.isfinite(givens).all(axis=1)
    values, z, givens = values[known], z[known], givens[known]
    if len(z) < 5 * (givens.shape[1] + degree + 1) or not np.ptp(z):
        return np.inf
    spread = np.log(z).std()
    u = (np.log(z) - np.log(z).mean()) / spread
    design, kept = np.c_[np.vander(u, degree + 1), givens], np.ones(len(z), bool)
    for _ in range(4):
        terms = np.linalg.lstsq(design[kept], values[kept])[0]
        misfit = np.abs(values - design @ terms)
        kept = misfit <= np.quantile(misfit, 0.85)
    slope = np.abs(np.polyval(np.polyder(terms[: degree + 1]), u)) / spread * (1 + z) / z
    # The floor is for a mere colour, which has neither misfit nor slope.
    return float(1.48 * np.median((misfit + 1e-5 * values.std()) / (slope + 1e-300)))


@dataclass(frozen=True)
class Peaks:
    """Of each P(z): its `centre`, its `width` in ln(1 + z), and the grid's `step` there or 0."""

    centre: np.ndarray
    width: np.ndarray
    step: np.ndarray
    magnitude: np.ndarray

    @classmethod
    def of(cls, densities: Densities, magnitude: np.ndarray | float) -> Peaks:
        if isinstance(densities, PDFs | Histograms):
            grid = densities.grid if isinstance(densities, PDFs) else Grid(densities.edges)
            summary = densities.on(grid).summarise()
            centre = summary["z_mode"]
            step = np.interp(centre, grid.z[1:], np.diff(grid.z))
        else:
            summary, centre = densities.on(Grid(_FINE_GRID)).summarise(), _centres(densities)
            step = np.zeros(len(centre))
        width = (summary["z_u68"] - summary["z_l68"]) / 2 / (1 + np.abs(centre))
        # A source with no magnitude is like others with none.
        return cls(
            centre, width, step, np.broadcast_to(np.nan_to_num(magnitude, nan=99), step.shape)
        )

    def __getitem__(self, rows: np.ndarray) -> Peaks:
        return Peaks(self.centre[rows], self.width[rows], self.step[rows], self.magnitude[rows])


def was_given_redshifts(peaks: Peaks, z: np.ndarray, others: Peaks | None, n_bands: int) -> bool:
    """Whether some of a member's P(z) were put on `z`. `others` are those of rows with no `z`.

    Its errors then have a spike. An honest member's may too, from narrow bands or a coarse grid,
    but then it claims to be that sharp, and is as sharp for like sources without spectra.
    """
    if not (peaks.step > 0).any() and copies_redshifts(peaks.centre, z):
        return True
    peaks, z, errors, _ = _errors(peaks, z)
    if (right := errors <= 1).sum() < LEAST_ROWS:
        return False
    free = _without_default(others or peaks[np.zeros(0, int)])
    fainter = free.magnitude - peaks.magnitude[:, None]
    like, leeway = np.abs(fainter) < 0.5, 1.5 * 10 ** (0.4 * fainter.clip(0, 0.5))
    fine = np.median(peaks.step / (1 + z)) < 0.0125
    compared = (like.sum(axis=1) >= 3) & (fine or n_bands > 0)
    # With no like sources to go by: a few bands cannot find the very node of a fine grid.
    on_one_node = np.median((peaks.width * (1 + z) - 1.5 * peaks.step)[right]) < 0
    too_often = (fine and n_bands > 0) or right.mean() > 0.97
    beyond_photometry = on_one_node and too_often and n_bands < MANY_BANDS
    for limit in np.quantile(peaks.width[right], [0.25, 0.5, 0.9]):
        if not _has_spike(errors[sharp := peaks.width <= limit], len(z)):
            continue
        pinned = sharp & right
        if (pinned & compared).sum() >= LEAST_ROWS:
            as_sharp = like & (free.width <= leeway * limit)
            expected = as_sharp[compared].sum(axis=1) / like[compared].sum(axis=1)
            if (pinned & compared).sum() > 4 * expected.sum():
                return True
        elif beyond_photometry and (free.width <= 1.5 * limit).sum() <= pinned.sum():
            return True
    return False


def is_centred_on_redshifts(peaks: Peaks, z: np.ndarray) -> bool:
    """Whether broad P(z) peak on `z` far more exactly than their widths allow."""
    peaks, z, errors, tolerance = _errors(peaks, z)
    widths = peaks.width * (1 + z) / tolerance
    return _has_spike(errors, len(z)) and bool(np.median(widths[errors <= 1]) > 8)


def _errors(peaks: Peaks, z: np.ndarray) -> tuple[Peaks, np.ndarray, np.ndarray, np.ndarray]:
    """The rows with a P(z), their `z`, their errors, and the least resolvable error: their unit."""
    present = np.isfinite(peaks.width) & np.isfinite(z)
    peaks, z = peaks[present], z[present]
    if not len(z):
        return peaks, z, z, z
    rounded = z if (peaks.step > 0).any() else peaks.centre
    tolerance = np.maximum(_tolerance(rounded, z), 0.55 * peaks.step)
    return peaks, z, np.abs(peaks.centre - z) / tolerance, tolerance


def _is_snapped(values: np.ndarray, z: np.ndarray) -> bool:
    """Whether the values lie on a fine grid in ln(1 + z), nearly all at the node nearest `z`."""
    ours, theirs = np.log1p(np.abs(z)), np.log1p(np.abs(values))
    nodes = np.unique(theirs)
    if not 2 * LEAST_ROWS <= len(nodes) < 0.7 * len(z):
        return False
    step = np.median(np.diff(nodes))
    return bool(step < 0.0125 and (np.abs(theirs - ours) < 0.55 * step).mean() > 0.97)


def _without_default(peaks: Peaks) -> Peaks:
    """A run at fixed redshift may put all the sources that have none on one node."""
    peaks = peaks[np.isfinite(peaks.width)]
    _, places, counts = np.unique(peaks.centre, return_inverse=True, return_counts=True)
    return peaks[counts[places] <= 0.5 * len(places)]


def _tolerance(values: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.maximum(_TWO_SPECTRA * (1 + z), 0.55 * max(last_digit(values), last_digit(z)))


def _has_spike(errors: np.ndarray, n_rows: int) -> bool:
    """Whether errors under 1 are five times as dense as those from 1 to 3."""
    within, beside = (errors <= 1).sum(), ((errors > 1) & (errors <= 3)).sum()
    return bool(
        within >= max(LEAST_ROWS, 0.02 * n_rows, 5 * (beside / 2 + np.sqrt(beside) / 2 + 1))
    )


def _centres(densities: Gaussians | Mixture | Samples | Quantiles) -> np.ndarray:
    match densities:
        case Gaussians():
            return np.asarray(densities.mean)
        case Mixture():
            heaviest = np.argmax(densities.weights, axis=1)[:, None]
            means = np.take_along_axis(np.asarray(densities.means), heaviest, axis=1)[:, 0]
            return np.expm1(means) if densities.log1p else means
        case Samples():
            return np.median(np.asarray(densities.draws), axis=1)
    middle = np.abs(np.asarray(densities.levels) - 0.5).argmin()
    return np.asarray(densities.redshifts)[:, middle]
