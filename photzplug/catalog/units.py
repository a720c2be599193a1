"""What the units that catalogues state come to in microjansky, magnitudes and degrees."""

from __future__ import annotations

import math
import re
from functools import lru_cache

from photzplug.data.sources import AB_ZERO_POINT

_NANOMAGGY = 10 ** (0.4 * (AB_ZERO_POINT - 22.5))
# Spellings that astropy does not know, or does not tie to a flux.
_MICROJANSKY_IN = {
    r"(u|mu|\u03bc|micro)[ -]?(jy|janskys?)": 1.0,
    r"(n|nano)[ -]?(jy|janskys?)": 1e-3,
    r"milli[ -]?(jy|janskys?)|mjy": 1e3,
    r"jy|janskys?": 1e6,
    r"nano[ -]?magg(y|ies?)|nmgy": _NANOMAGGY,
    r"magg(y|ies?)|mgy": _NANOMAGGY * 1e9,
}


@lru_cache(maxsize=256)
def microjansky(unit: str) -> float | None:
    """The size of a unit of flux per frequency, or None for any other unit.

    Args:
        unit: As a catalogue states it, such as "mJy".
    """
    unit = re.sub(r"\s*/\s*beam|[ .]beam-1", "", unit.strip(), flags=re.IGNORECASE)
    for spelling, size in _MICROJANSKY_IN.items():
        if unit != "MJy" and re.fullmatch(spelling, unit.casefold()):
            return size
    return None if not unit or is_magnitude(unit) else _convert(unit, "uJy")


def same(one: str, other: str) -> bool:
    """Whether two spellings mean one unit."""
    if (size := microjansky(one)) and (other_size := microjansky(other)):
        return math.isclose(size, other_size, rel_tol=1e-3)
    return one.casefold() == other.casefold() or math.isclose(_convert(one, other) or 0, 1)


def is_magnitude(unit: str) -> bool:
    unit = unit.strip().casefold()
    return "mag" in unit.replace("magg", "") or unit.strip("[]()") in ("ab", "vega", "st")


def magnitude_system(unit: str) -> str | None:
    """The system that a unit such as "mag(AB)", "Vega" or "STmag" names: "ab", "vega" or "st"."""
    rest = re.sub("(milli|m)?mag(nitude)?s?", " ", unit.casefold())
    found = re.search(r"(?<![a-z])(vega|ab|st)(?![a-z])", rest) if is_magnitude(unit) else None
    return found[0] if found else None


def magnitudes(unit: str) -> float:
    """The magnitudes in one of this unit."""
    return 1e-3 if re.search("(?<![a-z])(m|milli[ -]?)mag", unit.casefold()) else 1.0


@lru_cache(maxsize=256)
def degrees(unit: str) -> float:
    """The size of a unit of angle. Any other unit is taken for degrees."""
    unit = unit.strip().casefold().removesuffix("s")
    if unit in ("", "deg", "degree"):
        return 1.0
    return 15.0 if unit in ("h", "hr", "hour") else _convert(unit, "deg") or 1.0


def _convert(unit: str, target: str) -> float | None:
    from astropy import units

    try:
        return float(units.Unit(unit, parse_strict="silent").to(target))
    except (ValueError, TypeError):
        return None
