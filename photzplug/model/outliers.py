"""`p_outlier`: the chance that a source's `z1_median` is an outlier."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.contracts import OutputColumn
from photzplug.data.pdfs import PDFs
from photzplug.metrics.figures import OUTLIER_LIMIT
from photzplug.model.flags import Flag
from photzplug.model.loglinear import logistic

P_OUTLIER = OutputColumn(
    "p_outlier",
    description=f"Chance that z1_median is off by over {OUTLIER_LIMIT} (1 + z)",
    ucd="stat.probability",
)
_UNFORESEEN = 0.003  # the share of outliers that no P(z) hints at, such as blends
_PIVOT = -3.0  # the ln odds, near 5%, at which the slope has no effect
# Gaussian priors on the offset and the slope, so that a few spectra change little.
_SPREADS = np.array([1.0, 0.3])


def outlier_mass(pdfs: PDFs, z_phot: np.ndarray) -> np.ndarray:
    """The probability of the redshifts z with |z_phot - z| > 0.2 (1 + z). NaN with no P(z)."""
    low = (1 + z_phot) / (1 + OUTLIER_LIMIT) - 1
    high = (1 + z_phot) / (1 - OUTLIER_LIMIT) - 1
    return 1 - pdfs.probability(low, high)


@dataclass(frozen=True)
class OutlierCalibration:
    """Adds offset + slope (x + 3) to x, the ln odds of `outlier_mass`: Platt's (1999) scaling.

    Sources outside the training data, which the spectra cannot speak for, also get `outside`.
    """

    offset: float = 0.0
    slope: float = 0.0
    outside: float = 0.0

    @classmethod
    def fit(cls, masses: np.ndarray, is_outlier: np.ndarray) -> OutlierCalibration:
        """The most probable calibration, given held-out rows' `outlier_mass` and their fates."""
        from scipy.optimize import minimize

        x = _ln_odds(masses)
        terms = np.column_stack([np.ones(len(x)), x - _PIVOT]) * _SPREADS

        def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
            ln_odds = x + terms @ weights
            loss = np.logaddexp(0, ln_odds).sum() - is_outlier @ ln_odds + weights @ weights / 2
            return loss, (logistic(ln_odds) - is_outlier) @ terms + weights

        # Under a slope of -1 the order of the sources would be reversed.
        bounds = [(None, None), (-0.9 / _SPREADS[1], None)]
        return cls(*(_SPREADS * minimize(cost, np.zeros(2), jac=True, bounds=bounds).x).tolist())

    def apply(self, masses: np.ndarray, flags: np.ndarray) -> np.ndarray:
        """`p_outlier`, from `outlier_mass` and the sources' `flags`."""
        x = _ln_odds(masses)
        x += self.offset + self.slope * (x - _PIVOT)
        x += self.outside * (flags & Flag.OUTSIDE_TRAINING.value > 0)
        return logistic(x)


def _ln_odds(masses: np.ndarray) -> np.ndarray:
    masses = _UNFORESEEN + (1 - 2 * _UNFORESEEN) * masses.clip(0, 1)
    return np.log(masses / (1 - masses))
