"""Choosing the bands that most sources are well measured in."""

from collections.abc import Sequence

import numpy as np

from photzplug.astro.band_names import find_filter
from photzplug.data.sources import Sources

GOOD_SHARE = 0.8  # of the sources, which a band must measure, to serve for a colour


def measured_shares(sources: Sources) -> np.ndarray:
    """How much of a sample each band measures well.

    Args:
        sources: The sample.

    Returns:
        For each band, the share of the sources whose signal-to-noise ratio is above 3.
    """
    return np.mean(sources.flux > 3 * sources.error, axis=0)


def blue_to_red(bands: Sequence[str]) -> list[str]:
    """Sort bands by wavelength.

    Args:
        bands: Their names.

    Returns:
        The names in order, or as given if one of them does not tell its wavelength.
    """
    known = {band: found.wavelength for band in bands if (found := find_filter(band))}
    return sorted(bands, key=known.__getitem__) if len(known) == len(bands) else list(bands)
