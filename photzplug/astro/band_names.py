"""The bands that photzplug knows by name."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import NamedTuple

# AB minus Vega. IRAC's follow from its zero-magnitude fluxes in jansky (Reach et al. 2005).
_IRAC_JANSKY = {"ch1": 280.9, "ch2": 179.7, "ch3": 115.0, "ch4": 64.13}
VEGA_OFFSETS = {"w1": 2.699, "w2": 3.339, "w3": 5.174, "w4": 6.620}
VEGA_OFFSETS |= {band: 8.9 - 2.5 * math.log10(jansky) for band, jansky in _IRAC_JANSKY.items()}


class Filter(NamedTuple):
    """A band's usual name, and its rough centre and width in microns."""

    name: str
    wavelength: float
    width: float

    @property
    def vega_offset(self) -> float:
        """AB minus Vega for WISE and IRAC. Other names leave the instrument in doubt: NaN."""
        return VEGA_OFFSETS.get(self.name, math.nan)


_FILTERS = {
    "fuv": (0.153, 0.027), "nuv": (0.230, 0.073), "u": (0.36, 0.06), "b": (0.44, 0.09),
    "bw": (0.42, 0.128), "g": (0.475, 0.14), "v": (0.55, 0.09), "r": (0.63, 0.14),
    "vis": (0.72, 0.35), "i": (0.77, 0.14), "z": (0.90, 0.12), "y": (1.0, 0.1),
    "j": (1.25, 0.16), "h": (1.65, 0.29), "ks": (2.15, 0.3), "k": (2.2, 0.34),
    "w1": (3.37, 0.66), "ch1": (3.55, 0.75), "ch2": (4.49, 1.02), "w2": (4.62, 1.04),
    "ch3": (5.73, 1.43), "ch4": (7.87, 2.91), "w3": (12.1, 5.51), "w4": (22.2, 4.1),
    "mips24": (23.7, 5.3), "mips70": (71.4, 19.0), "mips160": (156.0, 35.0),
}  # fmt: skip
# The medium bands of NEWFIRM and FourStar.
_FILTERS |= {"j1": (1.05, 0.11), "j2": (1.17, 0.14), "j3": (1.28, 0.14)}
_FILTERS |= {"hs": (1.55, 0.16), "hl": (1.70, 0.16)}
_SPELLINGS = {
    r"(?:irac|ch)_?(?:ch)?([1-4])": r"ch\1",
    r"(?:irac_?)?3[._p]6(?:um)?|irac_?36": "ch1",
    r"(?:irac_?)?4[._p]5(?:um)?|irac_?45": "ch2",
    r"(?:irac_?)?5[._p]8(?:um)?|irac_?58": "ch3",
    r"(?:irac_?)?8[._p]0(?:um)?|irac_?80": "ch4",
    r"wise_?([1-4])": r"w\1",
    r"mips_?(24|70|160)(?:um)?|(24|70|160)um": r"mips\1\2",
    r"(?:irim|hsc|des|sdss|lsst|ps1|vista)([ugrizyjhk]|ks)": r"\1",
    r"([ri])c|([ugriz])p": r"\1\2",
    r"ustar|u38": "u",
}
_WEBB = {"277w", "356w", "444w", "322w2", "560w", "770w"}
_WEBB |= {"250m", "300m", "335m", "360m", "380m", "410m", "430m", "460m", "480m"}
_WEBB |= {"323n", "405n", "466n", "470n"}
# Long-pass filters are named after their blue edge, far from their centre.
_FILTERS |= {"f200lp": (0.497, 0.58), "f350lp": (0.587, 0.48), "f600lp": (0.747, 0.23)}
_FILTERS |= {"f850lp": (0.905, 0.12)}
_WIDTHS = {"w2": 0.7, "w": 0.25, "lp": 0.15, "m": 0.1, "n": 0.015}  # as shares of the centre


@lru_cache(maxsize=1024)
def find_filter(band: str) -> Filter | None:
    """The filter that a band's name stands for.

    Args:
        band: A name such as "g", "i_lsst", "IRAC1" or "F814W".

    Returns:
        Its usual name and its rough centre and width, or None if it is not known.
    """
    band = band.casefold()
    for word in (band, *re.split(r"[\s_-]+", band)):
        for spelling, usual in _SPELLINGS.items():
            if found := re.fullmatch(spelling, word):
                word = found.expand(usual)
        if word in _FILTERS:
            return Filter(word, *_FILTERS[word])
        if found := re.fullmatch(r"f(\d{3,4})(w2|w|lp|m|n)[nu]?", word):  # grizli adds n or u
            centre = _space_telescope_centre(found[1], found[2], band)
            return Filter(word, centre, centre * _WIDTHS[found[2]])
        if found := re.fullmatch(r"(i[ab]|nb)(\d{3})", word):  # in nanometres, or tens of them
            centre = int(found[2]) / (100 if int(found[2]) < 250 else 1000)
            return Filter(word, centre, centre * (0.015 if found[1] == "nb" else 0.045))
    return None


def _space_telescope_centre(digits: str, kind: str, band: str) -> float:
    """Hubble's optical filters count nanometres; its infrared ones and Webb's, tens of them."""
    webb = digits + kind in _WEBB or "nircam" in band or "miri" in band
    return int(digits) / (100 if webb or int(digits) <= 212 or len(digits) == 4 else 1000)
