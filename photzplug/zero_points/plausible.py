"""Magnitudes that no survey has, judged with no other catalogue to compare them with."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from photzplug.astro.cosmology import luminosity_distance
from photzplug.data.sources import AB_ZERO_POINT, Sources
from photzplug.errors import InputError
from photzplug.zero_points.reference import firm_magnitudes, quartiles

BRIGHTEST, FAINTEST = 3.0, 32.0  # for a band's median. The deepest images reach about 31.
BRIGHTEST_IN_ALL_BANDS = 8.0
MOST_LUMINOUS, LEAST_LUMINOUS = -29.0, -15.0  # for the median source, in its median band
WIDEST_COLOUR = 5.5  # between neighbouring bands. A factor of 1000 is 7.5.
_LEAST_ROWS = 10


def require_possible(sample: Sources, where: str) -> None:
    """Refuse bands whose typical magnitude no survey has.

    Args:
        sample: Some rows of a catalogue, however few.
        where: The catalogue's name, for the message.
    """
    # A flux far below its error says nothing of the unit, so the error then stands in for it.
    levels = np.where(sample.detected, np.fmax(sample.flux, sample.error), np.nan)
    medians = quartiles(sample.magnitudes)[1]
    noisy = AB_ZERO_POINT - 2.5 * np.log10(quartiles(levels)[1])
    counts = sample.detected.sum(axis=0)
    judged = counts >= np.clip(len(sample), 1, 3)
    off = judged & ((medians < BRIGHTEST) | (noisy > FAINTEST))
    if judged.any() and len(sample) >= 3 and medians[judged].max() < BRIGHTEST_IN_ALL_BANDS:
        off = judged
    if len(sample) < 3 and (judged & ~off).any():  # One wild cell is no wrong unit.
        return
    errors = quartiles(sample.magnitude_errors)[1]
    swapped = (counts >= 3 * _LEAST_ROWS) & (errors > 10)
    if off.any() or swapped.any():
        listed = ", ".join(
            f"band {sample.bands[i]!r} has a median "
            + (f"magnitude of {medians[i]:.3g}" if off[i] else f"error of {errors[i]:.3g} mag")
            for i in np.flatnonzero(off | swapped)[:4]
        )
        if (n_more := (off | swapped).sum() - 4) > 0:
            listed += f" (and {n_more} more bands likewise)"
        raise InputError(
            f"{where}: {listed}, which no survey has. Check the `unit` or "
            "`zero_point` of fluxes, and that `mag` columns hold apparent magnitudes, and not "
            "errors or fluxes"
        )


def require_plausible(sample: Sources, spectra: Sources, where: str) -> None:
    """Refuse possible magnitudes whose colours or luminosities point to a wrong unit.

    Args:
        sample: Some rows of a catalogue.
        spectra: Its rows that have spectroscopic redshifts.
        where: The catalogue's name, for the message.
    """
    if doubts := _colour_doubts(sample) or _luminosity_doubts(spectra):
        raise InputError(
            f"{where}: {'; '.join(doubts)}. Check each band's `unit` or `zero_point`: a factor of "
            "1000 is 7.5 mag. If they are right, set accept_zero_points = true"
        )


def _colour_doubts(sample: Sources) -> list[str]:
    magnitudes, _ = firm_magnitudes(sample, 1.0)
    doubts = []
    for one, other in pairwise(np.flatnonzero(np.isfinite(magnitudes).sum(axis=0) >= _LEAST_ROWS)):
        colours = magnitudes[:, one] - magnitudes[:, other]
        colours = colours[np.isfinite(colours)]
        if len(colours) >= _LEAST_ROWS and abs(colour := np.median(colours)) > WIDEST_COLOUR:
            name = f"{sample.bands[one]} - {sample.bands[other]}"
            doubts.append(f"the median colour {name} is {colour:.1f} mag")
    return doubts


def _luminosity_doubts(spectra: Sources) -> list[str]:
    spectra = spectra[(spectra.z_spec > 0.02) & spectra.detected.any(axis=1)]
    if len(spectra) < _LEAST_ROWS:
        return []
    modulus = 5 * np.log10(luminosity_distance(spectra.z_spec) / np.sqrt(1 + spectra.z_spec)) + 25
    absolute = np.median(quartiles(spectra.magnitudes.T)[1] - modulus)
    if MOST_LUMINOUS < absolute < LEAST_LUMINOUS:
        return []
    return [f"at their redshifts, the sources have a median absolute magnitude of {absolute:.1f}"]
