"""Galaxies of a given mass and redshift: their stars, gas and dust put together.

The scaling relations here are our own round numbers, wide enough to span what is observed.
"""

import numpy as np

from .dust import DEPTH_PER_MAGNITUDE, dust_emission, galaxy_attenuation
from .histories import draw_histories
from .nebular import nebular_seds
from .spectra import STEP, WAVELENGTH, interpolation_weights
from .stellar_populations import AGES, METALLICITIES, load_stellar_populations

_BIRTH_CLOUD_AGE = 0.01  # Gyr (Charlot & Fall 2000)
_IONISING_ESCAPE = 0.02


def draw_galaxies(
    z: np.ndarray, log_mass: np.ndarray, quiescent: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One rest-frame SED for each galaxy, in units of 10^(-0.4 M_AB).

    Args:
        z: Redshifts.
        log_mass: log10 of the mass in living stars, in solar masses.
        quiescent: Which galaxies have been quenched.
        rng: The source of randomness.
    """
    models = load_stellar_populations()
    log_metallicity = _draw_metallicities(z, log_mass, quiescent, rng)
    by_metallicity = interpolation_weights(log_metallicity, np.log10(METALLICITIES))
    formed = by_metallicity[:, :, None] * draw_histories(z, log_mass, quiescent, rng)[:, None]
    formed *= (10**log_mass / np.tensordot(formed, models.surviving))[:, None, None]
    formed = formed.astype(np.float32)

    in_clouds = AGES < _BIRTH_CLOUD_AGE
    old = np.tensordot(formed[:, :, ~in_clouds], models.seds[:, ~in_clouds])
    young = np.tensordot(formed[:, :, in_clouds], models.seds[:, in_clouds])
    young += _draw_gas(z, np.tensordot(formed, models.ionising_rates), log_metallicity, rng)

    depth = _draw_dust_depths(z, log_mass, quiescent, rng)
    cloud_factor = rng.uniform(1.2, 2.3, (len(z), 1)).astype(np.float32)
    seds = old * np.exp(-depth) + young * np.exp(-depth * cloud_factor)

    ionising = WAVELENGTH < 911.8
    absorbed = (old + young - seds) @ (~ionising * STEP / WAVELENGTH).astype(np.float32)
    # Old stars heat their dust too gently to shine in the mid-infrared.
    absorbed *= 10 ** rng.normal(-0.3 * quiescent, 0.15)
    pah_percentage = 3.6 + 3.4 * log_metallicity + rng.normal(0, 0.6, len(z))
    warm_share = np.minimum(rng.lognormal(np.log(0.1), 0.8, len(z)), 0.7)
    seds += absorbed[:, None] * dust_emission(pah_percentage, warm_share)
    seds[:, ionising] *= _IONISING_ESCAPE
    return seds


def _draw_metallicities(
    z: np.ndarray, log_mass: np.ndarray, quiescent: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """log10 in solar units. It rises with mass and, for star-forming galaxies, with time."""
    forming = 0.25 * np.minimum(log_mass - 10.3, 0) - 0.4 * np.log10(1 + np.minimum(z, 6))
    quenched = 0.15 * (log_mass - 10.7)
    return rng.normal(np.where(quiescent, quenched, forming), np.where(quiescent, 0.12, 0.18))


def _draw_gas(
    z: np.ndarray, rate: np.ndarray, log_metallicity: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Metal-poor gas is more highly ionised, and loses fewer ionising photons to dust."""
    absorbed = rate * 10 ** rng.normal(np.interp(log_metallicity, [-0.8, 0], [0.05, -0.22]), 0.15)
    log_ionisation = rng.normal(-2.95 - 0.9 * log_metallicity, 0.25)
    escape = np.minimum(0.12 * (np.minimum(1 + z, 7) / 4) ** 2 * rng.lognormal(0, 1.1, len(z)), 0.8)
    return nebular_seds(absorbed, log_metallicity, log_ionisation, escape)


def _draw_dust_depths(
    z: np.ndarray, log_mass: np.ndarray, quiescent: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The optical depth in front of the older stars, at each wavelength.

    Thicker dust has a greyer curve (Salim et al. 2018), and a greyer curve has a weaker bump:
    E_b = 0.85 - 1.9 delta (Kriek & Conroy 2013).
    """
    count = len(z)
    by_mass = np.interp(log_mass, [7, 8, 9, 10, 10.5, 11.5], [0.05, 0.09, 0.18, 0.52, 0.85, 1.25])
    forming = by_mass * np.minimum(5 / (1 + z), 1) * rng.lognormal(0, 0.6, count)
    quenched = 0.1 * np.minimum(1 + z, 4) * rng.lognormal(0, 0.8, count)
    a_v = np.minimum(np.where(quiescent, quenched, forming), 5)
    slope = np.clip(rng.normal(-0.35 + 0.25 * np.minimum(a_v, 1.8), 0.18), -0.9, 0.3)
    bump = (0.85 - 1.9 * slope) * rng.uniform(0, 1.3, count) * np.minimum(4 / (1 + z), 1)
    return DEPTH_PER_MAGNITUDE * a_v[:, None].astype(np.float32) * galaxy_attenuation(slope, bump)
