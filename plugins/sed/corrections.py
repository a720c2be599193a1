"""The rest-frame shapes by which real SEDs may differ from the mock's, and how far they may."""

from __future__ import annotations

import numpy as np
import scipy

# Angstrom. A hat function peaks at each.
KNOTS = (
    900, 1100, 1216, 1400, 1650, 1950, 2200, 2450, 2700, 2950, 3250, 3550, 3800, 4050, 4300, 4600,
    4950, 5400, 5950, 6560, 7300, 8400, 10_000, 12_500, 16_000, 21_000, 27_000, 33_000, 42_000,
    55_000, 77_000, 110_000, 160_000, 250_000,
)  # fmt: skip
# Lyman alpha, C IV, C III], Mg II, [O II], H beta with [O III], and H alpha: centre and width.
LINES = ((1220, 16), (1549, 20), (1905, 25), (2800, 35), (3728, 25), (4960, 70), (6570, 60))
LINE_SCATTER = 0.15
# The scatter in ln flux against wavelength: least where stellar populations are best known.
SCATTER = {
    900: 0.5, 1216: 0.25, 1500: 0.14, 2500: 0.08, 3500: 0.04, 8000: 0.035, 16_000: 0.06,
    25_000: 0.1, 35_000: 0.2, 60_000: 0.4, 250_000: 0.5,
}  # fmt: skip
CORRELATION_LENGTH = 0.5  # in ln wavelength


def shapes(ln_wavelength: np.ndarray) -> np.ndarray:
    """The hats, then a bump at each strong line, of shape (shapes, wavelengths)."""
    hats = [np.interp(ln_wavelength, np.log(KNOTS), peak) for peak in np.eye(len(KNOTS))]
    wavelength = np.exp(ln_wavelength)
    bumps = [np.exp(-(((wavelength - centre) / width) ** 2) / 2) for centre, width in LINES]
    return np.array(hats + bumps, np.float32)


def covariance() -> np.ndarray:
    """Of the shapes' coefficients: a template error function whose errors are correlated."""
    knots = np.log(KNOTS)
    scatter = np.interp(knots, np.log(list(SCATTER)), list(SCATTER.values()))
    hats = np.outer(scatter, scatter) * np.exp(-abs(knots[:, None] - knots) / CORRELATION_LENGTH)
    return np.asarray(scipy.linalg.block_diag(hats, LINE_SCATTER**2 * np.eye(len(LINES))))
