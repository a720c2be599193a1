"""The paper's cosmology: flat, with H0 = 70 km/s/Mpc and Omega_m = 0.3.

astropy.cosmology agrees with it, but is slow to load.
"""

import numpy as np
from numpy.typing import ArrayLike

HUBBLE_DISTANCE = 299_792.458 / 70  # Mpc
OMEGA_MATTER = 0.3


def comoving_volume(z: ArrayLike) -> np.ndarray:
    """dV/dz = D_H D_C^2 / E(z) (Hogg 1999, equation 28).

    Args:
        z: Redshifts.

    Returns:
        The comoving volume per unit redshift, in Mpc^3 per steradian.
    """
    redshift = np.asarray(z, np.float64)
    expansion = np.sqrt(OMEGA_MATTER * (1 + redshift) ** 3 + 1 - OMEGA_MATTER)
    return HUBBLE_DISTANCE**3 * _comoving_distance(redshift) ** 2 / expansion


def luminosity_distance(z: ArrayLike) -> np.ndarray:
    """D_L = (1 + z) D_C, in Mpc (Hogg 1999, equation 21).

    Args:
        z: The redshifts.
    """
    redshift = np.asarray(z, np.float64)
    return HUBBLE_DISTANCE * (1 + redshift) * _comoving_distance(redshift)


def _comoving_distance(z: np.ndarray) -> np.ndarray:
    """In Hubble distances."""
    # In x = (1+z)^-1/2 the integrand is so smooth that a few Gauss nodes are exact.
    start = (1 + z[..., None]) ** -0.5
    nodes, weights = np.polynomial.legendre.leggauss(16)
    x = start + (1 - start) * (nodes + 1) / 2
    return ((1 - start) / np.sqrt(OMEGA_MATTER + (1 - OMEGA_MATTER) * x**6)) @ weights
