"""Choosing one measurement of each band, and writing [bands]."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from photzplug import limits
from photzplug.astro.band_choice import GOOD_SHARE
from photzplug.astro.column_names import words
from photzplug.catalog import units
from photzplug.commands.init.page import Page
from photzplug.commands.init.pairs import Pair, find_pairs
from photzplug.commands.init.sample import Sample
from photzplug.data.sources import AB_ZERO_POINT
from photzplug.errors import PhotzplugError

_FOR_COLOURS = {"gaap", "model", "cmodel", "auto", "kron", "tot", "total"}
_TWO_MASS_OFFSETS = {"j": 0.91, "h": 1.39, "k": 1.85}  # AB minus Vega
_STAND_IN_ERROR = 0.1
_NEAR_INFRARED = 1.1  # microns, beyond which Vega magnitudes are still common


@dataclass
class DraftBand:
    """One with an `objection` is commented out. A `doubt` is put to the user."""

    name: str
    pair: Pair
    settings: dict[str, Any] = field(default_factory=dict)
    doubt: str = ""
    objection: str = ""


def find_bands(sample: Sample) -> list[DraftBand]:
    """The bands of `sample` in order of wavelength, then those whose wavelengths are unknown."""
    pairs = find_pairs(sample)
    if not any(pair.error for pair in pairs):
        pairs = [pair for pair in pairs if pair.kind == "mag"]
    sizes = Counter(pair.family for pair in pairs if pair.error)

    def merit(pair: Pair) -> tuple[Any, ...]:
        needs_a_unit = pair.kind == "flux" and not units.microjansky(sample.unit(pair.value))
        liked = not _FOR_COLOURS.isdisjoint(pair.family)
        return bool(pair.error), sizes[pair.family], not needs_a_unit, liked, pair.kind == "flux"

    bands: dict[tuple[str, str], DraftBand] = {}
    for pair in sorted(pairs, key=merit, reverse=True):
        key = pair.filter.name if pair.filter else pair.label.lower(), pair.survey
        if key not in bands:
            bands[key] = _settle(DraftBand(key[0], pair), sample, pairs)
    names = Counter(band.name for band in bands.values())
    for band in bands.values():
        if names[band.name] > 1 and band.pair.survey:
            band.name += f"_{band.pair.survey}"
    ordered = sorted(
        bands.values(), key=lambda b: b.pair.filter.wavelength if b.pair.filter else np.inf
    )
    for band in [band for band in ordered if not band.objection][limits.MAX_BANDS :]:
        band.objection = f"the limit is {limits.MAX_BANDS} bands"
    return ordered


def reference_band(bands: list[DraftBand], sample: Sample) -> str | None:
    """Of the `bands` that most of `sample` has, the one nearest to i. None if there is none."""
    used = [band for band in bands if not band.objection]
    if not used:
        return None
    coverage = sample.sources({"bands": {b.name: b.settings for b in used}}).detected.mean(axis=0)

    def demerit(place: int) -> tuple[bool, float, float]:
        known = used[place].pair.filter
        distance = abs(np.log(known.wavelength / 0.75)) if known else np.inf
        return coverage[place] < GOOD_SHARE * coverage.max(), distance, -coverage[place]

    return used[min(range(len(used)), key=demerit)].name


def draft_bands(page: Page, sample: Sample, bands: list[DraftBand]) -> None:
    """Write [bands] on `page`, with questions on the `bands` and on the extinction in `sample`."""
    page.table("bands")
    if all(band.objection for band in bands):
        page.ask(
            'No photometry was recognised. List each band, as in g = { mag = "g", err = "e_g" }.'
        )
    else:
        page.remark("guess: paired by their names. Magnitudes are AB unless a `system` is given.")
    for band in bands:
        page.set(band.name, band.settings, off=bool(band.objection))
    questions = defaultdict(list)
    for band in sorted(bands, key=lambda band: bool(band.objection)):
        if why := band.objection or band.doubt:
            questions["Left out" if band.objection else "For", why].append(band.name)
    for (opening, why), names in questions.items():
        page.ask(f"{opening} {', '.join(names)}: {why}.")
    if dust := sample.named(r"(\w+_)?e_?b_?v(_\w+)?", r"(mw_transmission|extinction)_\w+"):
        page.ask(
            f"Column {dust[0]!r} may give Galactic extinction. If the photometry is not yet "
            "corrected, set `ebv` and each band's `extinction`, or its `transmission`."
        )


def _settle(band: DraftBand, sample: Sample, pairs: list[Pair]) -> DraftBand:
    pair = band.pair
    band.settings = {pair.kind: pair.value}
    band.settings["ivar" if "ivar" in (pair.error or "").lower() else "err"] = (
        pair.error or _STAND_IN_ERROR
    )
    if pair.kind == "flux":
        _settle_unit(band, sample, pairs)
    else:
        _settle_system(band, sample)
    if pair.error is None:
        band.doubt = f"no error column was found, so `err` is {_STAND_IN_ERROR}; name the column"
        band.objection = "no error column was found" if any(p.error for p in pairs) else ""
    elif pair.filter is None and _stands_apart(pair, pairs):
        band.objection = "not known to be a band from the ultraviolet to the infrared"
    try:
        sample.sources({"bands": {band.name: band.settings}})
    except PhotzplugError as error:
        band.objection = str(error)
    return band


def _stands_apart(pair: Pair, pairs: list[Pair]) -> bool:
    """Whether the known bands are named in another way than this unknown one."""

    def shape(other: Pair) -> str:
        return "_".join(words(other.value)).replace(other.label, "*", 1)

    known = {shape(other) for other in pairs if other.filter}
    return bool(known) and shape(pair) not in known


def _settle_unit(band: DraftBand, sample: Sample, pairs: list[Pair]) -> None:
    pair = band.pair
    if any(units.microjansky(sample.unit(name or "")) for name in (pair.value, pair.error)):
        return
    if stated := next(filter(units.microjansky, words(pair.value)[1:]), None):
        band.settings["unit"] = stated
        return
    twins = [p for p in pairs if (p.kind, p.label, p.survey) == ("mag", pair.label, pair.survey)]
    if twins and (zero_point := _zero_point(sample, pair.value, twins[0].value)):
        band.settings["zero_point"] = zero_point
        return
    if "ivar" in band.settings:
        guess: dict[str, Any] = {"unit": "nanomaggy"}
    elif re.match(r"(?i)f(_|\d)", pair.value):
        guess = {"zero_point": 25.0}  # EAZY's habit
    else:
        guess = {"unit": "nJy" if re.fullmatch(r"[a-z]_\w+Flux", pair.value) else "uJy"}
    band.settings |= guess
    ((key, value),) = guess.items()
    band.doubt = f"the file states no flux unit, and {key} = {value!r} is only a guess; check it"


def _zero_point(sample: Sample, flux_column: str, magnitude_column: str) -> float | None:
    """That which the same band's magnitudes imply."""
    bands = {"flux": {"flux": flux_column, "unit": "uJy"}, "mag": {"mag": magnitude_column}}
    try:
        sources = sample.sources({"bands": {n: band | {"err": 1e-9} for n, band in bands.items()}})
    except PhotzplugError:
        return None
    offsets = np.diff(sources.magnitudes[sources.detected.all(axis=1)])
    return round(AB_ZERO_POINT + float(np.median(offsets)), 2) if len(offsets) else None


def _settle_system(band: DraftBand, sample: Sample) -> None:
    value, known = band.pair.value.lower(), band.pair.filter
    if units.magnitude_system(sample.unit(band.pair.value)) or known is None:
        return
    if "mpro" in value or "vega" in value:
        band.settings["system"] = "vega"
    elif re.fullmatch(r"[jhk]_m", value):
        band.settings |= {"system": "vega", "vega_offset": _TWO_MASS_OFFSETS[known.name]}
    elif known.wavelength > _NEAR_INFRARED and "ab" not in words(value):
        band.doubt = 'the magnitudes are taken as AB; if they are not, add system = "vega"'
