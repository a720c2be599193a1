"""The paper's cosmology: flat, with H0 = 70 km/s/Mpc and Omega_m = 0.3."""

import numpy as np
from numpy.typing import ArrayLike

HUBBLE_DISTANCE = 299_792.458 / 70  # Mpc
OMEGA_MATTER = 0.3


def comoving_volume(z: ArrayLike) -> np.ndarray:
    """dV/dz per steradian, in Mpc^3. astropy.cosmology agrees, but is slow to load."""
    # In x = (1+z)^-1/2 the distance integral is so smooth that a few Gauss nodes are exact.
    redshift = np.asarray(z, np.float64)
    start = (1 + redshift[..., None]) ** -0.5
    nodes, weights = np.polynomial.legendre.leggauss(16)
    x = start + (1 - start) * (nodes + 1) / 2
    distance = ((1 - start) / np.sqrt(OMEGA_MATTER + (1 - OMEGA_MATTER) * x**6)) @ weights
    expansion = np.sqrt(OMEGA_MATTER * (1 + redshift) ** 3 + 1 - OMEGA_MATTER)
    return HUBBLE_DISTANCE**3 * distance**2 / expansion
