"""Cartoon spectra of stars, gas and AGN, and their fluxes in the survey's bands."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

import numpy as np

# The edges of top-hat filters, in microns.
BANDS = {
    "u": (0.32, 0.39), "g": (0.40, 0.55), "r": (0.55, 0.69), "i": (0.69, 0.84), "z": (0.84, 0.98),
    "ch1": (3.2, 3.9), "ch2": (4.0, 5.0), "ch3": (5.0, 6.4), "ch4": (6.4, 9.3),
}  # fmt: skip
COMPONENTS = ("old", "young", "dusty", "lines", "pah", "disc", "red_disc", "torus")

STEP = 0.004  # in ln(wavelength) and in ln(1 + z) alike
REDSHIFTS = np.expm1(STEP * np.arange(530))
LYMAN_ALPHA, LYMAN_LIMIT = 0.1216, 0.0912

# Wavelength: equivalent width, in microns.
NEBULAR_LINES = {0.3727: 0.006, 0.4861: 0.002, 0.5007: 0.006, 0.6563: 0.02}
BROAD_LINES = {0.1216: 0.01, 0.1549: 0.005, 0.1909: 0.003, 0.28: 0.007, 0.49: 0.01, 0.6563: 0.04}
PAH_BANDS = {3.3: 0.15, 6.2: 2.5, 7.7: 8.0}


def band_fluxes(z: np.ndarray) -> np.ndarray:
    """Observe each spectral component at some redshifts, with intergalactic absorption.

    Args:
        z: Redshifts from 0 to 7.

    Returns:
        Flux per unit frequency on an arbitrary scale, of shape (redshifts, components, bands).
    """
    place = np.log1p(z) / STEP
    below = place.astype(int)
    share = (place - below)[:, None, None]
    return (1 - share) * _table()[below] + share * _table()[below + 1]


@cache
def _table() -> np.ndarray:
    z = REDSHIFTS[:, None]
    fluxes = []
    for blue, red in BANDS.values():
        rest = np.geomspace(blue, red, 40) / (1 + z)
        fluxes.append((_components(rest) * _transmission(rest, z)).mean(axis=-1))
    return np.transpose(fluxes, (2, 1, 0))


def _components(wave: np.ndarray) -> np.ndarray:
    """Rest-frame spectra in the order of `COMPONENTS`. Continua are near 1 in the visible."""
    stellar_tail = 1 / (1 + (wave / 2.1) ** 3)  # gives the 1.6 micron bump
    old = 1.2 * (wave / 0.55) ** 1.1 * _rise(wave, 0.4, 0.55) * _rise(wave, 0.28, 0.85)
    young = (wave / 0.55) ** 0.35 * _rise(wave, 0.37, 0.4)
    disc = (wave / 0.55) ** 0.4 / (1 + (wave / 1.5) ** 2) * (1 + _lines(wave, BROAD_LINES, 0.015))
    dust = np.exp(-0.55 / wave)
    spectra = {
        "old": old * stellar_tail,
        "young": young * stellar_tail,
        "dusty": np.e * young * stellar_tail * dust,
        "lines": _lines(wave, NEBULAR_LINES, 0.008),
        "pah": _lines(wave, PAH_BANDS, 0.05) + 0.3 * (wave / 6) ** 2,
        "disc": disc,
        "red_disc": np.e * disc * dust,
        "torus": wave**1.1 / (1 + (1.3 / wave) ** 4),
    }
    return np.array([spectra[name] for name in COMPONENTS])


def _rise(wave: np.ndarray, at: float, depth: float) -> np.ndarray:
    """A break that takes away `depth` of the light to the blue of `at`."""
    return 1 - depth / (1 + (wave / at) ** 40)


def _lines(wave: np.ndarray, widths: Mapping[float, float], sigma: float) -> np.ndarray:
    profiles = [
        width / centre * np.exp(-0.5 * (np.log(wave / centre) / sigma) ** 2)
        for centre, width in widths.items()
    ]
    return np.sum(profiles, axis=0) / (sigma * np.sqrt(2 * np.pi))


def _transmission(rest: np.ndarray, z: np.ndarray) -> np.ndarray:
    forest = np.exp(-0.0036 * (rest * (1 + z) / LYMAN_ALPHA) ** 3.46)
    return np.where(rest > LYMAN_ALPHA, 1, forest * np.where(rest > LYMAN_LIMIT, 1, 0.02))
