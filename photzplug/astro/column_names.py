"""What a column holds, as its name and a few of its cells tell it."""

import re
from collections.abc import Iterable

import numpy as np

from photzplug.data.markers import as_numbers, as_words, is_marker

# Patterns for `columns_named`: redshifts from spectra, and the true ones of a simulation.
SPECTROSCOPIC_Z = "(z|redshift)_?spec|spec(troscopic)?_?redshift|spec_?z|z_?spectro(scopic)?"
TRUE_Z = "z_?sp?|(z|redshift)_?true|true_?(z|redshift)"
# Parted where its case changes, mJy would be read as Jy, and uJy as the u band.
_FLUX_UNIT = re.compile(
    r"(?:(?<![a-z])|(?<=[Ff]lux))(?:[mun]|milli|micro|nano)(?:Jy|Mgy|Maggy|Maggies)"
)
_NUMBER = re.compile(r"[-+]?\d++\.?\d*+(e[-+]?\d+)?")


def words(name: str) -> list[str]:
    """The words of a `name`, split at punctuation and where its case changes, as in "psfMag_g"."""
    name = _FLUX_UNIT.sub(lambda unit: f"_{unit[0].lower()}_", name)
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", "_", name)
    return re.findall(r"[^\W_]+", parted)


def columns_named(columns: Iterable[str], *patterns: str) -> list[str]:
    """Find columns by name, whatever their letter case and punctuation.

    Args:
        columns: A table's names.
        *patterns: Regular expressions for a name's words, in lower case and joined by "_".

    Returns:
        The columns that fit a pattern, in the order of the patterns.
    """
    spelt = {name: "_".join(words(name)).lower() for name in columns}
    found = (name for p in patterns for name, text in spelt.items() if re.fullmatch(p, text))
    return list(dict.fromkeys(found))


def bands_beside_z(columns: Iterable[str]) -> list[str]:
    """Those of the `columns`, such as "r" and "i", beside which "z" may be a band."""
    return columns_named(columns, "[griy](_[12])?")


def usable_numbers(cells: np.ndarray) -> np.ndarray:
    """The numbers in some of a column's cells, by which to judge what it holds.

    Args:
        cells: Of any type. Of text, only the first 500 are looked at.

    Returns:
        Those that are numbers and not markers, as float64.
    """
    if cells.dtype.kind not in "biuf":  # one stray word must not hide a column of numbers
        cells = np.array([word for word in as_words(cells[:500]) if _NUMBER.fullmatch(word)])
    numbers = as_numbers(cells, "a column").astype(np.float64)
    return numbers[~is_marker(numbers)]
