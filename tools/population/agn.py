"""Active nuclei: a disc, broad and narrow lines and a dusty torus, seen clear or obscured."""

import numpy as np
from scipy.special import expit

from .dust import DEPTH_PER_MAGNITUDE, nuclear_extinction
from .galaxies import draw_galaxies
from .spectra import PER_SOLAR_LUMINOSITY, VISUAL, WAVELENGTH, blackbody, lines

# Centre, dispersion and equivalent width, in Angstrom. Up to H alpha these are the features of
# Vanden Berk et al. (2001), table 2, that are wider than about 1 Angstrom.
# fmt: off
_HIGH_IONISATION = (
    (985.46, 8.95, 6.55), (1033.03, 7.76, 9.77), (1216.25, 19.46, 92.91), (1239.85, 2.71, 1.11),
    (1398.33, 12.50, 8.13), (1546.15, 14.33, 23.78),
)
_LOW_IONISATION = (
    (1117.26, 8.49, 3.66), (1305.42, 5.42, 1.66), (1905.97, 23.58, 21.19), (2076.62, 16.99, 2.46),
    (2800.26, 34.95, 32.28), (3191.78, 12.77, 1.17),
)
_IRON = (
    (2324.58, 22.23, 3.56), (2964.28, 22.92, 4.93), (3498.92, 16.79, 1.38),
    (4564.71, 61.69, 19.52), (5305.97, 74.83, 21.47), (5545.16, 21.09, 2.12),
)
_RECOMBINATION = (
    (4102.73, 18.62, 5.05), (4346.42, 20.32, 12.62), (4853.13, 40.44, 46.21),
    (5877.41, 23.45, 4.94), (6564.93, 47.39, 194.52),
    # O I, He I and the Paschen lines, in round numbers.
    (8449, 60, 10), (10052, 90, 20), (10850, 100, 70), (12822, 90, 35), (18756, 130, 50),
)
_NARROW = (
    (3425.66, 9.09, 1.22), (3729.66, 3.32, 1.56), (3869.77, 5.31, 1.38), (4960.36, 3.85, 3.50),
    (5008.22, 6.04, 13.23), (6303.05, 3.14, 1.15), (6585.64, 2.65, 2.02), (6718.85, 3.09, 1.65),
    (6733.72, 2.54, 1.49),
)
# That table measures each line above its surroundings. These are the wings and blends beneath,
# which make up the rest of the median emission of Temple et al. (2021).
_HIGH_IONISATION_BLENDS = ((1590, 55, 32),)
_IRON_BLENDS = ((1860, 110, 30), (2500, 170, 75), (2860, 120, 45), (3250, 230, 85))
_RECOMBINATION_BLENDS = ((6565, 110, 130),)
# Wavelength and flux over that of [O III] 5008: a typical Seyfert 2 or radio galaxy.
_OBSCURED_LINES = (
    (1218, 1.2), (1549, 0.3), (1640, 0.15), (1909, 0.12), (2800, 0.06), (3427, 0.08), (3728, 0.3),
    (3870, 0.1), (4863, 0.1), (4960, 0.335), (5008, 1.0), (6302, 0.05), (6550, 0.1), (6565, 0.32),
    (6585, 0.3), (6725, 0.18), (9071, 0.04), (9533, 0.1), (10833, 0.06),
)
# fmt: on
_BOLOMETRIC_CORRECTION = 16.0  # L_bol over nu L_nu at 5500 Angstrom.


def disc(wavelength: np.ndarray) -> np.ndarray:
    """The broken power law of Temple et al. (2021), as f_nu, 1 at 5500 Angstrom."""
    optical = (np.maximum(wavelength, 3880) / VISUAL) ** -0.593
    return optical * np.minimum(wavelength / 3880, 1) ** 0.349 * np.minimum(wavelength / 1200, 1)


def draw_quasars(log_luminosity: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Unobscured nuclei without their hosts, in units of 10^(-0.4 M_AB).

    Fainter nuclei have stronger high-ionisation and narrow lines (Baldwin 1977). Three in ten are
    reddened noticeably.

    Args:
        log_luminosity: log10 of the bolometric luminosities, in solar units.
        rng: The source of randomness.
    """
    count = len(log_luminosity)

    def scatter(sigma: float) -> np.ndarray:
        return rng.lognormal(0, sigma, (count, 1))

    baldwin = 10 ** (-0.15 * np.maximum(log_luminosity[:, None] - 13, -2))
    broad = (
        baldwin * scatter(0.3) * _over_continuum(_HIGH_IONISATION + _HIGH_IONISATION_BLENDS)
        + _over_continuum(_LOW_IONISATION)
        + scatter(0.5) * _over_continuum(_IRON + _IRON_BLENDS)
        + 1.6 * scatter(0.25) * _over_continuum(_RECOMBINATION + _RECOMBINATION_BLENDS)
    )
    narrow = baldwin**2 * scatter(0.6) * _over_continuum(_NARROW)
    tilt = (np.minimum(WAVELENGTH, 1e4) / VISUAL) ** rng.normal(-0.1, 0.22, (count, 1))
    seds = disc(WAVELENGTH) * tilt * (1 + scatter(0.22) * broad + narrow) + _draw_tori(count, rng)
    a_v = rng.exponential(np.where(rng.random(count) < 0.3, 0.35, 0.045))
    return _scaled(seds * _transmitted(a_v), log_luminosity)


def draw_obscured_nuclei(log_luminosity: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Nuclei behind A(V) of about 6: the torus, the narrow lines and a little scattered light.

    Args:
        log_luminosity: log10 of the bolometric luminosities, in solar units.
        rng: The source of randomness.
    """
    count = len(log_luminosity)
    hidden = disc(WAVELENGTH) + _draw_tori(count, rng)
    centres, fluxes = np.transpose(_OBSCURED_LINES)
    oxygen = 24 * disc(np.array(5008.0)) / 5008**2  # An equivalent width against the hidden disc.
    seds = (
        hidden * _transmitted(rng.lognormal(np.log(6), 0.8, count))
        + rng.lognormal(np.log(0.004), 1, (count, 1)) * disc(WAVELENGTH)
        + rng.lognormal(0, 0.7, (count, 1)) * oxygen * (fluxes @ lines(centres))
    )
    return _scaled(seds, log_luminosity)


def draw_hosts(
    z: np.ndarray, log_luminosity: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The SEDs and log10 stellar masses of the galaxies around nuclei of these luminosities."""
    typical = 10.55 + 0.175 * (log_luminosity - 12) - 0.2 * np.clip(z - 3, 0, 8)
    log_mass = np.minimum(rng.normal(typical, 0.35), 11.8)
    quiescent = rng.random(len(z)) < 0.3 * expit(2 * (2 - z))
    return draw_galaxies(z, log_mass, quiescent, rng), log_mass


def _draw_tori(count: int, rng: np.random.Generator) -> np.ndarray:
    """The hot dust of Temple et al. (2021), and cooler dust that keeps nu f_nu level to 20 um."""
    hot, cool = rng.lognormal(0, 0.35, (2, count, 1))
    return (
        3.961 * hot * blackbody(1243.6, 2e4)
        + 3.8 * np.sqrt(hot * cool) * blackbody(480, 6e4)
        + 23 * cool * blackbody(200, 15e4)
    )


def _over_continuum(features: tuple[tuple[float, float, float], ...]) -> np.ndarray:
    """The sum of the lines, as a ratio to the continuum beneath them."""
    centres, sigmas, equivalent_widths = np.transpose(features)
    return (equivalent_widths / centres**2) @ lines(centres, sigmas)


def _transmitted(a_v: np.ndarray) -> np.ndarray:
    return np.exp(-DEPTH_PER_MAGNITUDE * np.outer(a_v, nuclear_extinction(WAVELENGTH)))


def _scaled(seds: np.ndarray, log_luminosity: np.ndarray) -> np.ndarray:
    visual = 10**log_luminosity / _BOLOMETRIC_CORRECTION * VISUAL * PER_SOLAR_LUMINOSITY
    return (seds * visual[:, None]).astype(np.float32)
