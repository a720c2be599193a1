"""The general rule, for photometry that no preset describes.

An error's name is its value's with a word for "error" added, or put in place of the word for
"magnitude" or "flux". The values must bear that out.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from photzplug.astro.band_names import find_filter
from photzplug.astro.column_names import words
from photzplug.catalog import units
from photzplug.commands.init.draft_band import STAND_IN_ERROR, DraftBand
from photzplug.commands.init.sample import Sample
from photzplug.filters.instruments import find_instrument

_ERROR = re.compile(r"errors?|err|uncertainty|unc|sigma|sig|ivar|^e|^d|(?<=_)e$", re.IGNORECASE)
_MAGNITUDE = re.compile(r"magnitudes?|mags?|mpro|^m(?=_)|(?<=_)m$", re.IGNORECASE)
_FLUX = re.compile(r"flux|fnu|^f(?=_|\d+$|[a-z]\d?$)|(?<=_)f$", re.IGNORECASE)
# Derived from a redshift, measured from a spectrum, or at wavelengths that are not fitted.
_NOT_PHOTOMETRY = re.compile(
    r"abs|rest|rf$|lum|mass|spec|redshift|line|halpha|hbeta|lya|[ons]ii|mgii|ha$|hb$|civ$"
    r"|radio|first|nvss|lofar|vla|xray|x$|fx$|soft|hard|.*(hz|kev)$|zp$|zero|lim",
    re.IGNORECASE,
)
# Words for how a band was measured, those that suit colours best coming first.
_METHODS: tuple[str, ...] = (
    "gaap",
    "model",
    "cmodel",
    "auto",
    "kron",
    "tot",
    "total",
    "corr",
    "dered",
    "petro",
)
_METHODS += ("iso", "aper", "apert", "ap", "psf", "fiber", "mean", "obs", "ab", "vega", "c")


def pair_errors(sample: Sample) -> dict[str, str]:
    """Each value's error. A name that spells out its value's whole name has the first claim."""
    names = [name for name in sample.cells if np.isfinite(sample.typical(name))]
    by_key = defaultdict(list)
    for name in names:
        by_key[_key(name)].append(name)
    errors: dict[str, str] = {}
    for forms in (["{}"], ["f{}", "flux{}", "{}flux", "{}f", "mag{}", "{}mag", "m{}", "{}m"]):
        for error in names:
            keys = [form.format(stem) for stem in _stems(error) for form in forms]
            values = [v for key in keys for v in by_key.get(key, ()) if v not in errors]
            values = [value for value in values if _could_be_errors(sample, value, error)]
            if values and error not in errors.values():
                # Case tells the error of I from that of i.
                errors[max(values, key=lambda v: SequenceMatcher(None, v, error).ratio())] = error
    return errors


def general_bands(sample: Sample, errors: Mapping[str, str]) -> list[DraftBand]:
    """One measurement of each band in `sample`, whose columns have these `errors`."""
    names = [name for name in sample.cells if np.isfinite(sample.typical(name))]
    # Among fluxes, one or two columns will lie where magnitudes do, so plain names vote.
    plain = [
        n for n in errors if _names_a_band(n) and not (_FLUX.search(n) or _MAGNITUDE.search(n))
    ]
    votes = [
        sample.looks_like_magnitudes(n) for n in plain if _is_no_redshift(sample, n, words(n)[0])
    ]
    are_magnitudes = 2 * sum(votes) >= len(votes)
    values = (name for name in names if name not in errors.values())
    found = (_describe(sample, name, errors.get(name), are_magnitudes) for name in values)
    pairs = [band for band in found if band]
    sizes = Counter(_family(band) for band in pairs if band.has_errors)

    def demerit(band: DraftBand) -> tuple[Any, ...]:
        is_flux = "flux" in band.settings
        needs_a_unit = is_flux and not units.microjansky(sample.unit(band.column))
        rank = min((_METHODS.index(word) for word in _family(band) if word in _METHODS), default=-1)
        return not band.has_errors, -sizes[_family(band)], needs_a_unit, rank, not is_flux

    best: dict[tuple[str, ...], DraftBand] = {}
    for band in sorted(pairs, key=demerit):
        best.setdefault((band.name, *band.tags), band)
    return list(best.values())


def magnitude_twin(sample: Sample, flux_column: str) -> str | None:
    """The column of `sample` that is named as `flux_column` is, but as a magnitude."""
    key = _key(_FLUX.sub("_", flux_column, count=1))
    twins = (name for name in sample.cells if _MAGNITUDE.search(name))
    return next((name for name in twins if _key(_MAGNITUDE.sub("_", name, count=1)) == key), None)


def is_marked(sample: Sample, name: str) -> bool:
    """Whether the name or unit of the column `name` of `sample` says magnitude or flux."""
    unit = sample.unit(name)
    marker = _FLUX.search(name) or _MAGNITUDE.search(re.sub("(?i)image", "", name))
    return bool(marker or units.microjansky(unit) or units.is_magnitude(unit))


def looks_like_photometry(sample: Sample, name: str, has_errors: bool) -> bool:
    """Whether the column `name` is marked as photometry, or is a band's and `has_errors`."""
    is_a_band = (
        name in sample.cells
        and _names_a_band(name)
        and _is_no_redshift(sample, name, words(name)[0])
    )
    return is_marked(sample, name) or (
        is_a_band and (has_errors or sample.looks_like_magnitudes(name))
    )


def _names_a_band(column: str) -> bool:
    return any(map(find_filter, words(column)))


def _could_be_errors(sample: Sample, value: str, error: str) -> bool:
    """Errors are seldom negative, and those of magnitudes are far smaller than magnitudes."""
    numbers = sample.numbers(error)
    if len(np.unique(numbers[numbers < 0])) > max(0.3 * len(numbers), 3):
        return False
    if _FLUX.search(value) or not _MAGNITUDE.search(value) or "ivar" in error.lower():
        return True
    return bool(np.percentile(numbers[numbers > 0], 10) < 0.3 * sample.typical(value))


def _stems(error: str) -> Iterator[str]:
    """What is left of a name without a word for "error"."""
    for found in _ERROR.finditer(error):
        if stem := _key(error[: found.start()] + error[found.end() :]):
            yield stem


def _key(name: str) -> str:
    return "".join(words(name)).casefold()


def _family(band: DraftBand) -> tuple[str, ...]:
    """What the names of all bands that were measured in the same way share."""
    spelt = [word.lower() for word in words(band.column)]
    return ("flux" if "flux" in band.settings else "mag", *filter(_is_method, spelt))


def _is_method(word: str) -> bool:
    return word.rstrip("0123456789") in (*_METHODS, "")


def _describe(
    sample: Sample, value: str, error: str | None, plain_are_magnitudes: bool
) -> DraftBand | None:
    marker = _FLUX.search(value) or _MAGNITUDE.search(value)
    rest = words(value if marker is None else f"{value[: marker.start()]}_{value[marker.end() :]}")
    if any(_NOT_PHOTOMETRY.match(word) or _ERROR.fullmatch(word) for word in rest):
        return None
    label = _band_label(rest)
    usual = find_filter(label)
    others = [word.lower() for word in rest if word not in words(label)]
    tags = tuple(word for word in others if not _is_method(word) and not units.microjansky(word))
    if usual is None and not (marker and error and label):
        return None

    unit, names_a_survey = sample.unit(value), bool(find_instrument(" ".join(tags)))
    is_flux = marker is not None and marker.re is _FLUX and not units.is_magnitude(unit)
    if is_flux or units.microjansky(unit):
        kind = "flux"
    elif marker is None and not plain_are_magnitudes and not units.is_magnitude(unit):
        kind = "flux" if not tags or names_a_survey else ""
        kind = kind if _is_no_redshift(sample, value, label) else ""
    else:
        kind = "mag" if sample.looks_like_magnitudes(value, 4 if marker else 8) else ""
    if not kind or (
        error is None and (kind == "flux" or not (marker or names_a_survey or not tags))
    ):
        return None
    name = usual.name if usual else value.lower() if label.isdigit() else label.lower()
    settings = {kind: value, "ivar" if "ivar" in (error or "").lower() else "err": error}
    return DraftBand(name, settings if error else {kind: value, "err": STAND_IN_ERROR}, tags)


def _is_no_redshift(sample: Sample, column: str, label: str) -> bool:
    """A bare z that stays small could be one."""
    return label.lower() != "z" or bool(np.mean(sample.numbers(column) > 12) > 0.05)


def _band_label(rest: list[str]) -> str:
    """The words that name a known band, or else those that could be a band's: short or numbered."""
    phrases = ("_".join(rest[place : place + n]) for place in range(len(rest)) for n in (2, 3))
    if known := next((label for label in (*rest, *phrases) if find_filter(label)), None):
        return known
    likely = [word for word in rest if len(word) < 3 or re.search(r"\d", word)]
    return "_".join(
        [word for word in likely if not _is_method(word.lower())] or likely * (rest == likely)
    )
