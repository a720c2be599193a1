"""How common each kind of source is: numbers per comoving Mpc^3 and per dex.

Each function takes a 1-D array of redshifts and one of masses or luminosities, and gives a table
with a row for each redshift.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator

# Each row is z, then two Schechter terms: log10 phi*, log10 M*, alpha. z = 0 is from Baldry et al.
# (2012), with masses raised by 0.13 dex for our older stars. The main terms from 0.5 to 3 are from
# Schreiber et al. (2017), with masses lowered by 0.24 dex from Salpeter's. The rest are ours: those
# of star-forming galaxies make the mock match the ultraviolet luminosity functions of Bouwens et
# al. (2022) and Donnan et al. (2024).
_NONE = (-np.inf, 10.76, 0.0)
_STAR_FORMING = (
    (0.0, (-3.149, 10.85, -1.45), _NONE),
    (0.5, (-3.046, 10.76, -1.40), (-4.081, 10.40, 0.5)),
    (0.95, (-3.144, 10.76, -1.40), (-3.394, 10.49, 0.5)),
    (1.55, (-3.332, 10.76, -1.50), (-3.379, 10.43, 0.5)),
    (2.2, (-3.670, 10.76, -1.57), (-3.391, 10.60, 0.0)),
    (3.0, (-3.673, 10.76, -1.60), (-4.042, 10.70, 0.5)),
    (4.0, (-4.2, 10.7, -1.8), _NONE),
    (6.0, (-4.9, 10.35, -1.97), _NONE),
    (8.0, (-5.4, 9.9, -2.1), _NONE),
    (10.0, (-5.4, 9.4, -2.2), _NONE),
    (12.5, (-5.85, 9.2, -2.2), _NONE),
    (14.5, (-6.4, 9.1, -2.2), _NONE),
    (21.0, (-8.5, 8.6, -2.2), _NONE),
)
_QUIESCENT = (
    (0.0, (-4.097, 10.85, -1.45), (-2.488, 10.85, -0.45)),
    (0.5, (-4.109, 10.76, -1.65), (-2.811, 10.80, -0.48)),
    (0.95, (-4.450, 10.76, -1.60), (-2.982, 10.62, 0.06)),
    (1.55, (-4.638, 10.76, -1.25), (-3.204, 10.59, 0.30)),
    (2.2, (-5.000, 10.76, -1.00), (-3.762, 10.81, -0.17)),
    (3.0, (-5.5, 10.76, -1.2), (-3.913, 10.70, -0.26)),
    (4.0, (-6.0, 10.76, -1.3), (-4.523, 10.76, -0.30)),
    (7.0, (-7.5, 10.3, -1.5), (-6.3, 10.3, -0.3)),
    (21.0, (-16.0, 9.0, -1.5), _NONE),
)
_FAINTEST_MASS = 6.5  # Surveys lose most galaxies under it to their low surface brightness.
_FAINTEST_NUCLEUS = 10.4  # Under it a nucleus hardly changes the colours of its host.
_LAST_MEASURED_QUASARS = 6.0


def schechter(log_mass: np.ndarray, log_phi: float, log_knee: float, alpha: float) -> np.ndarray:
    """ln(10) phi* x^(alpha + 1) exp(-x) per dex, with x = M / M* (Schechter 1976).

    A power law takes over from the exponential at x = 19. It stands for lensed and blended
    sources, and lets no brightness rule a redshift out.
    """
    x = 10 ** (log_mass - log_knee)
    return np.log(10) * 10**log_phi * x ** (alpha + 1) * (np.exp(-x) + 0.02 * (3 + x) ** -5)


def star_forming_galaxies(z: np.ndarray, log_mass: np.ndarray) -> np.ndarray:
    """The mass function of star-forming galaxies."""
    return _mass_function(_STAR_FORMING, z, log_mass)


def quiescent_galaxies(z: np.ndarray, log_mass: np.ndarray) -> np.ndarray:
    """The mass function of quiescent galaxies."""
    return _mass_function(_QUIESCENT, z, log_mass)


def active_nuclei(z: np.ndarray, log_luminosity: np.ndarray) -> np.ndarray:
    """The bolometric luminosity function of Shen et al. (2020), global fit B, in solar units.

    Beyond z = 6 it keeps its shape, and falls by 0.7 dex per unit of redshift (Matsuoka et al.
    2018).
    """
    measured = np.minimum(z, _LAST_MEASURED_QUASARS)[:, None]
    x = (1 + measured) / 3
    faint_slope = 0.3653 * x**-0.6006
    bright_slope = 2 * 2.4709 / (x**-0.9963 + x**1.0716)
    ratio = 10 ** (log_luminosity - 2 * 12.9656 / (x**-0.5758 + x**0.4698))
    log_phi = -3.6276 - 0.3444 * (1 + measured) - 0.7 * (z[:, None] - measured)
    return 10**log_phi / (ratio**faint_slope + ratio**bright_slope)


def quasars(z: np.ndarray, log_luminosity: np.ndarray) -> np.ndarray:
    """The nuclei that are seen clear of their dust."""
    return _noticeable_nuclei(z, log_luminosity) * _unobscured_share(z, log_luminosity)


def obscured_nuclei(z: np.ndarray, log_luminosity: np.ndarray) -> np.ndarray:
    """The nuclei that are not."""
    return _noticeable_nuclei(z, log_luminosity) * (1 - _unobscured_share(z, log_luminosity))


def _unobscured_share(z: np.ndarray, log_luminosity: np.ndarray) -> np.ndarray:
    """Set so that the mock has about as many quasars as optical surveys find."""
    by_redshift = np.interp(z, [1, 3.5], [0.45, 1])
    return np.outer(by_redshift, np.interp(log_luminosity, [10.5, 13], [0.12, 0.4]))


def _noticeable_nuclei(z: np.ndarray, log_luminosity: np.ndarray) -> np.ndarray:
    return active_nuclei(z, log_luminosity) / (1 + 10 ** (3 * (_FAINTEST_NUCLEUS - log_luminosity)))


def _mass_function(table: tuple, z: np.ndarray, log_mass: np.ndarray) -> np.ndarray:
    mass = np.maximum(log_mass, _FAINTEST_MASS)
    at_nodes = [schechter(mass, *first) + schechter(mass, *second) for _, first, second in table]
    return np.exp(PchipInterpolator([row[0] for row in table], np.log(at_nodes))(z))
