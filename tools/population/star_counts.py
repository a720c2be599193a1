"""Star counts toward high Galactic latitude.

The discs and halo have the shapes of Juric et al. (2008). Their local shares of the thick disc and
halo, 12% and 0.5%, would give 6,000 stars per square degree and magnitude at 24, so ours are lower.
"""

from collections.abc import Callable

import numpy as np

MAGNITUDES = np.arange(6, 34.1, 0.25)
_SUN_RADIUS, _SUN_HEIGHT = 8000.0, 25.0  # pc
_LATITUDE = np.radians(55)  # At a longitude of 90 degrees.
_HALO_BREAK = 28_000.0  # pc. The halo is steeper beyond it (Sesar et al. 2011).

Profile = Callable[[np.ndarray, np.ndarray], np.ndarray]


def thin_disc(radius: np.ndarray, height: np.ndarray) -> np.ndarray:
    """The density over that of the thin disc near the Sun, at cylindrical coordinates in pc."""
    return np.exp(-(radius - _SUN_RADIUS) / 2600 - height / 300)


def thick_disc(radius: np.ndarray, height: np.ndarray) -> np.ndarray:
    """As `thin_disc`."""
    return 0.06 * np.exp(-(radius - _SUN_RADIUS) / 3600 - height / 900)


def halo(radius: np.ndarray, height: np.ndarray) -> np.ndarray:
    """As `thin_disc`."""
    distance = np.hypot(radius, height / 0.64)
    return 0.002 * (distance / _SUN_RADIUS) ** -2.77 / np.maximum(distance / _HALO_BREAK, 1) ** 1.2


def counts(absolute_magnitude: float, local_density: float, profiles: list[Profile]) -> np.ndarray:
    """The number per square degree and magnitude at each of `MAGNITUDES`: 0.2 ln(10) n(d) d^3.

    Args:
        absolute_magnitude: The mean for this kind of star. It scatters by 0.4.
        local_density: Their number per pc^3 in the thin disc near the Sun.
        profiles: The parts of the Galaxy that hold them.
    """
    offsets, weights = np.polynomial.hermite_e.hermegauss(9)
    distance = 10 ** (1 + 0.2 * (MAGNITUDES[:, None] - absolute_magnitude - 0.4 * offsets))
    radius = np.hypot(_SUN_RADIUS, distance * np.cos(_LATITUDE))
    height = _SUN_HEIGHT + distance * np.sin(_LATITUDE)
    density = local_density * sum(profile(radius, height) for profile in profiles)
    per_steradian = 0.2 * np.log(10) * (density * distance**3) @ weights / weights.sum()
    return per_steradian * np.radians(1) ** 2
