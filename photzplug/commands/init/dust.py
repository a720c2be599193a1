"""Drafting the correction for Galactic extinction."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from photzplug.commands.init.draft_band import DraftBand
from photzplug.commands.init.sample import Sample
from photzplug.commands.init.surveys import MatchedPreset

_DUST_COLUMNS = r"(\w+_)?e_?b_?v(_\w+)?", r"(mw_transmission|extinction)_\w+", "a_[ugrizy]"
_NEGLIGIBLE = 3.0  # microns, beyond which extinction is under a twentieth of that in g


def settle_dust(
    bands: Sequence[DraftBand], surveys: Sequence[MatchedPreset], sample: Sample
) -> str | None:
    """Correct the bands that presets describe, and put a doubt on those that may need it too.

    Args:
        bands: All that are drafted.
        surveys: The presets that were matched.
        sample: The catalogue.

    Returns:
        The column of E(B-V), if a band needs it.
    """
    raw = [band for band in bands if not (band.dereddened or _has_own_column(band))]
    wanting = [band for band in raw if band.by_preset and band.known.extinction is not None]
    maps = (column for survey in surveys for column in survey.columns(survey.model.ebv))
    ebv = next((name for name in maps if wanting and _is_a_dust_map(sample, name)), None)
    if ebv:
        for band in (band for band in bands if not _has_own_column(band)):
            band.settings["extinction"] = band.known.extinction if band in wanting else 0
    left = [band for band in raw if band.wavelength < _NEGLIGIBLE and not (ebv and band in wanting)]
    unlike = "unlike the other bands, they are not corrected here for Galactic extinction"
    if ebv or any(map(_has_own_column, bands)):
        doubt = unlike
    elif columns := sample.named(*_DUST_COLUMNS):
        doubt = (
            f"column {columns[0]!r} may give Galactic extinction. If the photometry is not yet "
            "corrected, set `ebv` and each band's `extinction`, or its `transmission`"
        )
    elif any(band.dereddened for band in bands):
        doubt = unlike
    else:
        return None
    for band in left:
        band.doubts.append(doubt)
    return ebv


def _has_own_column(band: DraftBand) -> bool:
    return "extinction" in band.settings or "transmission" in band.settings


def _is_a_dust_map(sample: Sample, name: str) -> bool:
    """A row without a value would lose all its bands, and an SED fit's E(B-V) is often 0."""
    numbers = sample.numbers(name)
    return bool(np.sum((numbers > 0) & (numbers < 9)) >= 0.99 * len(sample.cells[name]))
