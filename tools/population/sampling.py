"""Draws each kind of source evenly in the logarithm of its mass or luminosity."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from . import abundances
from .agn import draw_hosts, draw_obscured_nuclei, draw_quasars
from .galaxies import draw_galaxies
from .spectra import visual_flux

LAST_U = 3.05  # ln(1 + z) at z = 20.1

Abundance = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Sample:
    """Mock sources of one kind. They cover redshift and size, and are not in true proportion.

    Attributes:
        u: ln(1 + z).
        log_size: log10 of what `abundance` counts by: stellar mass, or a nucleus's luminosity.
        log_mass: log10 of the stellar mass, in solar masses.
        seds: Rest-frame f_nu, in units of 10^(-0.4 M_AB).
        abundance: The true number per Mpc^3 and per dex, for redshifts and values of `log_size`.
    """

    u: np.ndarray
    log_size: np.ndarray
    log_mass: np.ndarray
    seds: np.ndarray
    abundance: Abundance

    @property
    def absolute_magnitudes(self) -> np.ndarray:
        """AB, at 5500 Angstrom."""
        return -2.5 * np.log10(visual_flux(self.seds))


def galaxy_samples(count: int, rng: np.random.Generator) -> list[Sample]:
    """`count` star-forming galaxies, and a third as many quiescent ones."""
    samples = []
    for size, quiescent, lightest, abundance in (
        (count, False, 6.5, abundances.star_forming_galaxies),
        (count // 3, True, 7.5, abundances.quiescent_galaxies),
    ):
        u, log_mass = _draw_u(size, rng), rng.uniform(lightest, 12, size)
        seds = draw_galaxies(np.expm1(u), log_mass, np.full(size, quiescent), rng)
        samples.append(Sample(u, log_mass, log_mass, seds, abundance))
    return samples


def nucleus_sample(count: int, obscured: bool, rng: np.random.Generator) -> Sample:
    """Quasars or obscured AGN, with their hosts."""
    u, log_luminosity = _draw_u(count, rng), rng.uniform(9.5, 15, count)
    nuclei = (draw_obscured_nuclei if obscured else draw_quasars)(log_luminosity, rng)
    hosts, log_mass = draw_hosts(np.expm1(u), log_luminosity, rng)
    abundance = abundances.obscured_nuclei if obscured else abundances.quasars
    return Sample(u, log_luminosity, log_mass, nuclei + hosts, abundance)


def _draw_u(count: int, rng: np.random.Generator) -> np.ndarray:
    """Most are drawn at low redshift, where galaxies are most varied."""
    return rng.triangular(0, 0, LAST_U + 0.5, count).clip(0.005, LAST_U)
