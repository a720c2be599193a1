"""Star formation histories: delayed exponentials with bursts, and quenching."""

import numpy as np
from scipy.special import expit

from .stellar_populations import AGE_EDGES, AGES

_HUBBLE_TIME = 13.968  # Gyr, for H0 = 70
_SURVIVING = 0.6  # A typical share of the mass formed, which relates rates to histories.


def age_of_universe(z: np.ndarray) -> np.ndarray:
    """In Gyr, for a flat universe with H0 = 70 and Omega_m = 0.3."""
    return _HUBBLE_TIME * 2 / 3 / np.sqrt(0.7) * np.arcsinh(np.sqrt(0.7 / 0.3) * (1 + z) ** -1.5)


def main_sequence(z: np.ndarray, log_mass: np.ndarray) -> np.ndarray:
    """log10 of the specific star formation rate, per Gyr.

    The form is that of Schreiber et al. (2015), with the coefficients of the EGG simulator
    (Schreiber et al. 2017), whose Salpeter masses are 0.24 dex above ours.
    """
    r = np.log10(1 + z)
    return -0.67 + 1.82 * r - 0.38 * np.maximum(log_mass + 0.24 - 9.59 - 2.22 * r, 0) ** 2


def draw_histories(
    z: np.ndarray, log_mass: np.ndarray, quiescent: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The share of each galaxy's stars that formed in each bin of `AGES`.

    The rate is x exp(-q x), where x runs from 0 at the first stars to 1 at the galaxy's redshift.
    For a star-forming galaxy, q gives the rate of the main sequence, with scatter.

    Args:
        z: Redshifts.
        log_mass: log10 of the stellar masses, in solar masses.
        quiescent: Which galaxies have been quenched.
        rng: The source of randomness.
    """
    count = len(z)
    span = age_of_universe(z) - np.minimum(0.2, 0.5 * age_of_universe(z))
    durations = np.clip(np.minimum(AGE_EDGES[1:], span[:, None]) - AGE_EDGES[:-1], 0, None)
    x = np.clip(1 - (AGE_EDGES[:-1] + durations / 2) / span[:, None], 1e-3, 1)

    # That sequence was fitted at z = 0.3 to 4. Nearby it gives too much H alpha, and beyond z = 2
    # too little ultraviolet light.
    correction = np.interp(z, [0, 1, 3], [-0.4, -0.05, 0.2])
    log_rate = main_sequence(z, log_mass) + rng.normal(correction, 0.25)
    log_rate += 0.72 * (rng.random(count) < 0.033)  # Starbursts, as in EGG.
    log_rate -= (rng.random(count) < 0.15) * rng.exponential(0.6, count)  # The green valley.
    decline = _decline_for(10**log_rate * span * _SURVIVING)
    decline = np.where(quiescent, rng.uniform(2, 14, count), decline)
    formed = x * np.exp(-decline[:, None] * x) * _bursts(z, log_mass, rng) * durations

    quenched_for = (span * rng.uniform(0.12, 0.7, count))[:, None]
    formed *= np.where(quiescent[:, None], expit(10 * (AGES / quenched_for - 1)) ** 1.5, 1)
    formed /= formed.sum(axis=1, keepdims=True)

    log_residual = np.minimum(-3.1 + 2 * np.log10(1 + z) + rng.normal(0, 0.7, count), -0.5)
    residual = _SURVIVING * 10 ** log_residual[:, None] * durations * (AGES < 1)
    return formed + quiescent[:, None] * residual


def _decline_for(birth_rate: np.ndarray) -> np.ndarray:
    """The q at which today's rate is `birth_rate` times the mean of the past."""
    q = np.linspace(14, -30, 89)
    x = np.linspace(0.0025, 0.9975, 200)
    ratios = np.exp(-q) / (x * np.exp(-q[:, None] * x)).mean(axis=1)
    return np.interp(np.log(birth_rate), np.log(ratios), q)


def _bursts(z: np.ndarray, log_mass: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Log-normal factors on the rate, correlated over a dex in age; dwarfs burst the most."""
    log_age = np.log10(AGES)
    correlation = np.exp(-np.abs(log_age[:, None] - log_age))
    noise = rng.normal(size=(len(z), len(AGES))) @ np.linalg.cholesky(correlation).T
    dex = 0.22 + 0.06 * np.clip(9.5 - log_mass, 0, 2) + 0.025 * np.clip(z - 2, 0, 6)
    return 10 ** (dex[:, None] * noise)
