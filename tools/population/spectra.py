"""The rest-frame wavelength grid, and ways to put a spectrum on it.

Every SED in this package is f_nu, averaged over each pixel of this grid.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtr

STEP = 0.005
LN_WAVELENGTH = np.arange(np.log(500), np.log(4e5), STEP)
LN_EDGES = np.append(LN_WAVELENGTH - STEP / 2, LN_WAVELENGTH[-1] + STEP / 2)
WAVELENGTH = np.exp(LN_WAVELENGTH)  # Angstrom
VISUAL = 5500.0  # Where SEDs are normalised, and absolute magnitudes hold.

_HC_OVER_K = 1.438777e8  # Angstrom K
_LIGHT_SPEED = 2.99792458e18  # Angstrom / s
_AB_AT_TEN_PARSECS = 3.631e-20 * 4 * np.pi * 3.085678e19**2  # erg / s / Hz
# Turns lambda^2 L_lambda, in Angstrom L_sun, into 10^(-0.4 M_AB).
PER_SOLAR_LUMINOSITY = 3.826e33 / _LIGHT_SPEED / _AB_AT_TEN_PARSECS


def from_f_lambda(wavelength: np.ndarray, f_lambda: np.ndarray) -> np.ndarray:
    """The mean of lambda^2 f_lambda in each pixel, which is zero outside the spectrum.

    Args:
        wavelength: Increasing, in Angstrom.
        f_lambda: The spectrum at those wavelengths.
    """
    ln_wavelength = np.log(wavelength.astype(np.float64))
    f_nu = f_lambda * np.exp(2 * ln_wavelength)
    running = cumulative_trapezoid(f_nu, ln_wavelength, initial=0)
    return np.diff(np.interp(LN_EDGES, ln_wavelength, running)) / STEP


def lines(centres: ArrayLike, sigmas: ArrayLike = 0.0) -> np.ndarray:
    """Gaussian lines of unit flux, as lambda^2 f_lambda, one to a row.

    Args:
        centres: Vacuum wavelengths, in Angstrom.
        sigmas: Their dispersions, in Angstrom. A narrow line is spread just enough that the pixels
            keep its centre.
    """
    centre = np.atleast_1d(np.asarray(centres, np.float64))
    width = np.maximum(np.asarray(sigmas) / centre, 0.4 * STEP)
    shares = np.diff(ndtr((LN_EDGES - np.log(centre)[:, None]) / width[:, None]))
    return shares * centre[:, None] / STEP


def windows(centres: ArrayLike, width: float) -> np.ndarray:
    """Gaussian bands, such that `seds @ windows(...)` is the mean f_nu in each.

    Args:
        centres: Wavelengths in Angstrom: one, or an array.
        width: The dispersion in ln(wavelength).
    """
    weights = np.exp(-0.5 * (np.subtract.outer(LN_WAVELENGTH, np.log(centres)) / width) ** 2)
    return np.where(weights > 1e-6, weights / weights.sum(axis=0), 0).astype(np.float32)


def visual_flux(seds: np.ndarray) -> np.ndarray:
    """f_nu at 5500 Angstrom, over a window that lies between the strong lines."""
    return seds @ windows(VISUAL, 0.02)


def blackbody(temperature: float, unit_at: float) -> np.ndarray:
    """Planck's f_nu, for a temperature in K, scaled to 1 at the wavelength `unit_at`."""

    def planck(wavelength: np.ndarray) -> np.ndarray:
        return wavelength**-3 / np.expm1(np.minimum(_HC_OVER_K / wavelength / temperature, 600))

    return planck(WAVELENGTH) / planck(np.array(unit_at, np.float64))


def interpolation_weights(values: np.ndarray, nodes: ArrayLike) -> np.ndarray:
    """The weight of each node in linear interpolation to each value, held at the ends."""
    increasing = np.asarray(nodes, np.float64)
    return np.column_stack([np.interp(values, increasing, row) for row in np.eye(len(increasing))])
