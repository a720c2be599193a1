"""Noticing that a catalogue's magnitudes are not on the training catalogue's scale."""

from __future__ import annotations

import numpy as np

from photzplug.coverage import LEAST_ROWS, band_offsets
from photzplug.sources import Sources

SUSPECT_COLOUR_SHIFT = 0.5
SUSPECT_MAGNITUDE_SHIFT = 0.9  # the usual zero points, 22.5, 23.9 and 25, are 1.1 or more apart


def median_magnitudes(sources: Sources) -> dict[str, float]:
    """Per band, the median reference magnitude less the median colour."""
    reference = sources.magnitude()
    if np.isfinite(reference).sum() < LEAST_ROWS:
        return {}
    median = float(np.nanmedian(reference))
    enough = (sources.detected & np.isfinite(reference)[:, None]).sum(axis=0) >= LEAST_ROWS
    counted = {band for band, kept in zip(sources.bands, enough, strict=True) if kept}
    return {b: median - offset for b, offset in band_offsets(sources).items() if b in counted}


def zero_point_doubts(
    expected: dict[str, float], sources: Sources, theirs: str = "the training catalogue"
) -> list[str]:
    """Sentences on the bands whose magnitudes are far from the `expected` ones, of `theirs`."""
    shifts = {b: m - expected[b] for b, m in median_magnitudes(sources).items() if b in expected}
    if not shifts:
        return []
    common = float(np.median(list(shifts.values())))
    doubts = [
        f"Band {band} is {_way(shift - common)}, relative to the other bands, than in {theirs}. "
        "Check its zero point and unit."
        for band, shift in shifts.items()
        if abs(shift - common) > SUSPECT_COLOUR_SHIFT
    ]
    if abs(common) > SUSPECT_MAGNITUDE_SHIFT:
        doubts.append(
            f"These sources are {_way(common)} than those of {theirs}. "
            "Check the zero point and the unit."
        )
    return doubts


def _way(shift: float) -> str:
    return f"{abs(shift):.1f} mag {'fainter' if shift > 0 else 'brighter'}"
