"""Pairing columns of photometry with their errors, and telling which band each pair measures."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

import numpy as np

from photzplug.astro.band_names import Filter, find_filter
from photzplug.astro.column_names import words
from photzplug.catalog import units
from photzplug.commands.init.sample import Sample

_ERROR = re.compile(r"errors?|err|uncertainty|unc|sigma|sig|ivar|^e|^d|(?<=_)e$", re.IGNORECASE)
_MAGNITUDE = re.compile(r"magnitudes?|mags?|mpro|^m(?=_)|(?<=_)m$", re.IGNORECASE)
_FLUX = re.compile(r"flux|fnu|^f(?=_|\d+$|[a-z]\d?$)|(?<=_)f$", re.IGNORECASE)
_SURVEYS = {"sdss", "hsc", "des", "decam", "lsst", "ps1", "cfht", "subaru", "kids", "vista"}
_SURVEYS |= {"uvista", "ukidss", "2mass", "wircam", "acs", "wfc3", "nircam", "euclid"}
# Derived from a redshift, measured from a spectrum, or at wavelengths that are not fitted.
_NOT_PHOTOMETRY = re.compile(
    r"abs|rest|rf$|lum|mass|spec|redshift|line|halpha|hbeta|lya|[ons]ii|mgii|ha$|hb$|civ$"
    r"|radio|first|nvss|lofar|vla|xray|x$|fx$|soft|hard|.*(hz|kev)$|zp$|zero|lim",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Pair:
    """`family` is the words of the name that all bands measured in the same way share."""

    value: str
    error: str | None
    kind: Literal["mag", "flux"]
    label: str
    filter: Filter | None
    survey: str
    family: tuple[str, ...]


def find_pairs(sample: Sample) -> list[Pair]:
    """Each column of `sample` that looks like a band's magnitude or flux, with its error if any."""
    names = [name for name in sample.cells if np.isfinite(sample.typical(name))]
    errors = _pair_errors(names)
    pairs = (_describe(sample, n, errors.get(n)) for n in names if n not in errors.values())
    return [pair for pair in pairs if pair]


def _pair_errors(names: Sequence[str]) -> dict[str, str]:
    """Each value's error. A name that spells out its value's whole name has the first claim."""
    by_key = defaultdict(list)
    for name in names:
        by_key[_key(name)].append(name)
    errors: dict[str, str] = {}
    for forms in (["{}"], ["f{}", "flux{}", "{}flux", "{}f", "mag{}", "{}mag", "m{}", "{}m"]):
        for error in names:
            keys = [form.format(stem) for stem in _stems(error) for form in forms]
            values = [v for key in keys for v in by_key.get(key, ()) if v not in errors]
            if values and error not in errors.values():
                # Case tells the error of I from that of i.
                errors[max(values, key=lambda v: SequenceMatcher(None, v, error).ratio())] = error
    return errors


def _stems(error: str) -> Iterator[str]:
    """What is left of a name without a word for "error"."""
    error = re.sub(r"(?i)_(msigcom|cmsig)$", "_m_err", error)  # 2MASS
    for found in _ERROR.finditer(error):
        if stem := _key(error[: found.start()] + error[found.end() :]):
            yield stem


def _key(name: str) -> str:
    return "".join(words(name)).casefold()


def _describe(sample: Sample, value: str, error: str | None) -> Pair | None:
    marker = _FLUX.search(value) or _MAGNITUDE.search(value)
    rest = words(value if marker is None else f"{value[: marker.start()]}_{value[marker.end() :]}")
    if any(_NOT_PHOTOMETRY.match(word) or _ERROR.fullmatch(word) for word in rest):
        return None
    label, known = _name_band(rest)
    others = [word.lower() for word in rest if word not in words(label)]
    survey = next((word for word in others if word in _SURVEYS), "")
    if marker is None and (known is None or set(others) - {survey}):
        return None  # such as z_phot, which merely starts with a band's letter
    if not label or (known is None and error is None):
        return None

    unit = sample.unit(value)
    if units.microjansky(unit):
        kind: Literal["mag", "flux"] = "flux"
    elif marker is not None and marker.re is _FLUX and not units.is_magnitude(unit):
        kind = "flux"
    elif sample.looks_like_magnitudes(value):
        kind = "mag"
    elif (
        marker is None
        and error
        and (label.lower() != "z" or np.mean(sample.numbers(value) > 12) > 0.05)
    ):
        kind = "flux"  # a bare z that stays this small could be a redshift
    else:
        return None
    label = label if known or not label.isdigit() else value
    return Pair(value, error, kind, label, known, survey, (kind, *others))


def _name_band(rest: list[str]) -> tuple[str, Filter | None]:
    """The word or two that name a known filter, or else all the words."""
    phrases = ("_".join(rest[place : place + n]) for place in range(len(rest)) for n in (3, 2))
    for label in (*rest, *phrases):
        if known := find_filter(label):
            return label, known
    return "_".join(rest), None
