"""The mean transmission of intergalactic hydrogen, from z = 0 to before reionisation."""

import numpy as np
from numpy.typing import ArrayLike

LYMAN_ALPHA = 1215.67  # Angstrom
LYMAN_LIMIT = 911.8

# Table 2 of Inoue et al. (2014): the depth at z = 0 of each line from n = 2 to 40, in the forest
# and in damped systems. Its other columns follow, because the power laws meet at their breaks.
# fmt: off
_FOREST_DEPTHS = 1e-5 * np.array([
    1690, 469.2, 223.9, 131.9, 87.07, 61.78, 46.09, 35.69, 28.43, 23.18, 19.23, 16.22, 13.85,
    11.96, 10.43, 9.174, 8.128, 7.251, 6.505, 5.868, 5.319, 4.843, 4.427, 4.063, 3.738, 3.454,
    3.199, 2.971, 2.766, 2.582, 2.415, 2.263, 2.126, 2.000, 1.885, 1.779, 1.682, 1.593, 1.510,
])
_DAMPED_DEPTHS = 1e-4 * np.array([
    1.617, 1.545, 1.498, 1.460, 1.429, 1.402, 1.377, 1.355, 1.335, 1.316, 1.298, 1.281, 1.265,
    1.250, 1.236, 1.222, 1.209, 1.197, 1.185, 1.173, 1.162, 1.151, 1.140, 1.130, 1.120, 1.110,
    1.101, 1.091, 1.082, 1.073, 1.065, 1.056, 1.048, 1.040, 1.032, 1.024, 1.017, 1.009, 1.002,
])
# fmt: on
_LYMAN_SERIES = 0.75 * LYMAN_ALPHA / (1 - np.arange(2, 41) ** -2.0)

_END_OF_REIONISATION = 5.3  # Bosman et al. (2022)
_MIDDLE_OF_REIONISATION = 7.7  # Planck Collaboration (2020)
_BUBBLE = 1e-3  # The source's own ionised bubble, in ln(1+z): 3 comoving Mpc at z = 8.


def transmission(rest_wavelength: ArrayLike, z: ArrayLike) -> np.ndarray:
    """The share of a source's light that crosses the intergalactic medium.

    Args:
        rest_wavelength: Wavelengths in the frame of the source, in Angstrom.
        z: Redshifts of the source.

    Returns:
        exp(-tau), of shape (len(z), len(rest_wavelength)). tau is the sum of `lyman_series_depth`,
        `lyman_continuum_depth` and `damping_wing_depth`.
    """
    wavelength = np.atleast_1d(np.asarray(rest_wavelength, np.float64))
    redshift = np.atleast_1d(np.asarray(z, np.float64))[:, None]
    depth = (
        lyman_series_depth(wavelength, redshift)
        + lyman_continuum_depth(wavelength, redshift)
        + damping_wing_depth(wavelength, redshift)
    )
    return np.exp(-depth)


def lyman_series_depth(wavelength: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The optical depth of 39 Lyman lines: Inoue et al. (2014), equations 21 and 22.

    Args:
        wavelength: Rest wavelengths in Angstrom, of shape (L,).
        z: Redshifts of the source, of shape (N, 1).

    Returns:
        The depth, of shape (N, L).
    """
    depth = np.zeros((len(z), len(wavelength)))
    for line, forest, damped in zip(_LYMAN_SERIES, _FOREST_DEPTHS, _DAMPED_DEPTHS, strict=True):
        blue = wavelength < line
        x = (1 + z) * wavelength[blue] / line  # 1 + z of the absorber
        in_forest = x**1.2 * np.maximum(x / 2.2, 1) ** 2.5 * np.maximum(x / 5.7, 1) ** 1.8
        in_damped = x**2 * np.maximum(x / 3, 1)
        depth[:, blue] += (x > 1) * (forest * in_forest + damped * in_damped)
    return depth


def lyman_continuum_depth(wavelength: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The photoelectric optical depth: Inoue et al. (2014), equations 25 to 29.

    Each of their cases is F(1 + z) - F(x), times a power of x, where x is the 1 + z at which the
    light passes the Lyman limit. The fit does not reach under 912 Angstrom in the observer's
    frame, where the depth is held at its last value.

    Args:
        wavelength: Rest wavelengths in Angstrom, of shape (L,).
        z: Redshifts of the source, of shape (N, 1).

    Returns:
        The depth, of shape (N, L).
    """
    source = 1 + z
    blue = wavelength < LYMAN_LIMIT
    x = np.maximum(source * wavelength[blue] / LYMAN_LIMIT, 1)

    def forest(y: np.ndarray) -> np.ndarray:
        return np.select(
            [y < 2.2, y < 5.7],
            [0.2496 - 0.3248 * y**-0.9, 2.545e-2 * y**1.6],
            0.2182 + 5.221e-4 * y**3.4,
        )

    def damped(y: np.ndarray) -> np.ndarray:
        return np.where(y < 3, 0.2113 * y**2 - 0.6340, 0.04696 * y**3)

    def damped_but_thin(y: np.ndarray) -> np.ndarray:
        return np.where(y < 3, 0.07661 * y**2.3 - 0.2905, 0.01779 * y**3.3)

    depth = np.zeros((len(z), len(wavelength)))
    depth[:, blue] = (
        x**2.1 * (forest(source) - forest(x))
        + (damped(source) - damped(x))
        - x**-0.3 * (damped_but_thin(source) - damped_but_thin(x))
    )
    return np.maximum(depth, 0)


def neutral_fraction(z: ArrayLike) -> np.ndarray:
    """The neutral share of intergalactic hydrogen: none until z = 5.3, and half at z = 7.7.

    Args:
        z: Redshifts.

    Returns:
        1 - 2^(-s^2), where s runs from 0 at the end of reionisation to 1 at its middle.
    """
    since_end = np.maximum(np.asarray(z, np.float64) - _END_OF_REIONISATION, 0)
    return 1 - 0.5 ** ((since_end / (_MIDDLE_OF_REIONISATION - _END_OF_REIONISATION)) ** 2)


def damping_wing_depth(wavelength: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The red wing of Lyman alpha in neutral gas: Miralda-Escude (1998), Totani et al. (2006).

    tau = x_HI R tau_GP / pi (lambda / lambda_alpha)^(3/2) [I(x_near) - I(x_far)], where R is the
    line's width over 4 pi times its frequency. The gas has the neutral fraction of the source's
    redshift, and runs from the source's bubble to the end of reionisation. Blueward of the line
    the depth is held at the line's own, and the forest takes over.

    Args:
        wavelength: Rest wavelengths in Angstrom, of shape (L,).
        z: Redshifts of the source, of shape (N, 1).

    Returns:
        The depth, of shape (N, L).
    """
    shift = np.maximum(wavelength / LYMAN_ALPHA, 1)
    near = np.exp(-_BUBBLE) / shift
    far = np.minimum((1 + _END_OF_REIONISATION) / (1 + z) / shift, near)
    gunn_peterson = 3.88e5 * ((1 + z) / 7) ** 1.5
    strength = neutral_fraction(z) * 2.02e-8 * gunn_peterson / np.pi
    return strength * shift**1.5 * np.maximum(_wing_integral(near) - _wing_integral(far), 0)


def _wing_integral(x: np.ndarray) -> np.ndarray:
    """I(x), the integral of x^(9/2) / (1 - x)^2 from 0."""
    root = np.sqrt(x)
    polynomial = x**4 / (1 - x) + 9 / 7 * x**3 + 9 / 5 * x**2 + 3 * x + 9
    return root * polynomial - 9 * np.arctanh(root)
