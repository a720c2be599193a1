"""Settling each band's unit or magnitude system, by the file, the names and the values."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from photzplug.astro.band_names import VEGA_OFFSETS
from photzplug.astro.column_names import words
from photzplug.catalog import units
from photzplug.catalog.bands import flux_at
from photzplug.commands.init.draft_band import DraftBand
from photzplug.commands.init.pairs import magnitude_twin
from photzplug.commands.init.sample import Sample
from photzplug.data.sources import AB_ZERO_POINT
from photzplug.errors import PhotzplugError

_COMMON_UNITS = ("uJy", "nJy", "nanomaggy", "mJy", "Jy", "erg s-1 cm-2 Hz-1", "W m-2 Hz-1")
_EAZY_ZERO_POINT = 25.0
_USUAL_MEDIANS = 15.0, 28.5  # AB magnitudes of extragalactic catalogues
_POSSIBLE_MEDIANS = 5.0, 32.0
_ON_VEGA = re.compile(r"[URIZY]c?mag(_\w+)?")  # VizieR's capitals: Johnson-Cousins, UKIDSS, VISTA
_TO_AB = "remove `system` and `vega_offset`"
_NEAR_INFRARED, _MID_INFRARED = 1.1, 4.0  # microns; Vega is still common beyond the first


def settle_units(bands: Sequence[DraftBand], sample: Sample) -> None:
    """Give each flux among the `bands` of `sample` a unit, with a doubt if it is a guess."""
    unknown = []
    for band in (band for band in bands if "flux" in band.settings):
        settings = band.settings
        if any(units.microjansky(sample.unit(c)) for c in (band.column, settings.get("err", ""))):
            continue
        size = _size(settings)
        implied = _zero_point(sample, band)
        named = next(filter(units.microjansky, words(band.column)[1:]), "")
        if _is_possible(_size({"unit": named}), band, sample):
            _set_scale(settings, {"unit": named.replace("jy", "Jy")})
        elif implied is not None and not (size and abs(np.log10(flux_at(implied) / size)) < 0.4):
            _set_scale(settings, {"zero_point": implied})
            band.scaled_by = magnitude_twin(sample, band.column) or ""
        elif not _is_possible(size, band, sample):
            unknown.append(band)
    for has_ivar in (True, False):
        if group := [band for band in unknown if ("ivar" in band.settings) == has_ivar]:
            _guess_unit(group, sample)


def settle_systems(bands: Sequence[DraftBand], sample: Sample) -> None:
    """Tell Vega from AB in those `bands` of `sample` whose columns no preset describes."""
    in_doubt = defaultdict(list)
    for band in (band for band in bands if not band.by_preset):
        if not (column := band.settings.get("mag", band.scaled_by)):
            continue
        stated = units.magnitude_system(sample.unit(column))
        if stated == "vega" or (not stated and "vega" in column.lower()):
            _put_on_vega(band)
        elif not (stated or "ab" in words(column.lower())) and _may_be_on_vega(band):
            in_doubt[band.survey and band.survey.name, bool(band.scaled_by)].append(band)
    for (_, are_fluxes), group in in_doubt.items():
        if _too_red_for_ab(group, bands, sample):
            cure = "take AB minus Vega off `zero_point`" if are_fluxes else _TO_AB
            doubt = f"their colours suggest Vega; if they are AB, {cure}"
            for band in group:
                _put_on_vega(band)
        else:
            cure = "add AB minus Vega to `zero_point`" if are_fluxes else 'add system = "vega"'
            doubt = f"the magnitudes are taken as AB; if they are not, {cure}"
            if not are_fluxes and any(band.name not in VEGA_OFFSETS for band in group):
                doubt += " and `vega_offset`"
        for band in group:
            band.doubts.append(doubt)


def _may_be_on_vega(band: DraftBand) -> bool:
    """A preset gives no offset for a band that is always on AB."""
    if band.survey:
        return band.known.vega_offset is not None
    return _NEAR_INFRARED < band.wavelength < np.inf or bool(_ON_VEGA.fullmatch(band.column))


def _put_on_vega(band: DraftBand) -> None:
    offset = band.known.vega_offset
    if not band.scaled_by:
        band.settings |= {"system": "vega"} | ({} if offset is None else {"vega_offset": offset})
    elif offset is None:
        band.objection = f"{band.scaled_by!r} is on Vega; add AB minus Vega to `zero_point`"
    else:
        band.settings["zero_point"] = round(band.settings["zero_point"] + offset, 3)


def _is_possible(microjansky: float, band: DraftBand, sample: Sample) -> bool:
    """Whether a unit of this size makes the sources as bright as any survey's."""
    return _lies_within(_POSSIBLE_MEDIANS, microjansky * _typical(sample, [band]))


def _too_red_for_ab(group: list[DraftBand], bands: Sequence[DraftBand], sample: Sample) -> bool:
    """Whether a band near 3 microns outshines the reddest optical one by its whole Vega offset."""
    probes = [b for b in group if 2 < b.wavelength < _MID_INFRARED and b.known.vega_offset]
    optical = [b for b in bands if 0.6 < b.wavelength < _NEAR_INFRARED and b not in group]
    if not (probes and optical):
        return False
    pair = {"optical": max(optical, key=lambda b: b.wavelength), "infrared": probes[0]}
    colours = _colours(sample, {name: band.settings for name, band in pair.items()})
    return len(colours) > 0 and bool(-np.median(colours) > probes[0].known.vega_offset)


def _colours(sample: Sample, bands: dict[str, dict[str, Any]]) -> np.ndarray:
    """The second band's magnitude less the first's, where both are detected."""
    try:
        sources = sample.sources({"bands": bands})
    except PhotzplugError:
        return np.empty(0)
    return np.diff(sources.magnitudes[sources.detected.all(axis=1)]).ravel()


def _zero_point(sample: Sample, band: DraftBand) -> float | None:
    """That which the same measurement's magnitudes imply, if they agree on one."""
    twin = magnitude_twin(sample, band.column)
    # Beyond the optical, the magnitudes beside a flux may be on Vega.
    if twin is None or (band.wavelength > _NEAR_INFRARED and _size(band.settings)):
        return None
    tiny = 1e-6 * sample.typical(band.column)
    flux = {"flux": band.column, "unit": "uJy", "err": tiny}
    offsets = _colours(sample, {"flux": flux, "mag": {"mag": twin, "err": 1e-6}})
    if not len(offsets) or np.median(np.abs(offsets - np.median(offsets))) > 0.02:
        return None
    return round(AB_ZERO_POINT + float(np.median(offsets)), 2)


def _guess_unit(bands: list[DraftBand], sample: Sample) -> None:
    """One unit for all that can share one: the commonest that gives usual magnitudes."""
    typical = _typical(sample, bands)
    scales: list[dict[str, Any]] = [{"unit": unit} for unit in _COMMON_UNITS]
    is_eazy = all(band.column.lower().startswith("f") for band in bands)
    is_eazy &= all(str(band.settings.get("err")).lower().startswith("e") for band in bands)
    scales.insert(0 if is_eazy else len(scales), {"zero_point": _EAZY_ZERO_POINT})
    if "ivar" in bands[0].settings:  # the habit of SDSS and its heirs
        scales.sort(key=lambda scale: scale != {"unit": "nanomaggy"})
    likely = [scale for scale in scales if _lies_within(_USUAL_MEDIANS, typical * _size(scale))]
    guess, *others = likely or scales[:1]
    apart = [band for band in bands if not _is_possible(_size(guess), band, sample)]
    if 0 < len(apart) < len(bands):
        _guess_unit(apart, sample)
        _guess_unit([band for band in bands if band not in apart], sample)
        return
    median = AB_ZERO_POINT - 2.5 * np.log10(typical * _size(guess))
    doubt = (
        f"the file states no flux unit. {_spelt(guess)} is only a guess, which makes the "
        f"median magnitude {median:.1f}"
    )
    if others:
        doubt += f". Also possible: {', '.join(map(_spelt, others))}"
    for band in bands:
        _set_scale(band.settings, guess)
        band.doubts.append(doubt)


def _spelt(scale: dict[str, Any]) -> str:
    ((key, value),) = scale.items()
    return f"{key} = {json.dumps(value)}"


def _typical(sample: Sample, bands: Sequence[DraftBand]) -> float:
    return float(np.median([sample.typical(b.column, b.settings.get("element")) for b in bands]))


def _size(settings: dict[str, Any]) -> float:
    """The microjansky in one unit of flux, or 0 if the `settings` do not say."""
    if "zero_point" in settings:
        return flux_at(settings["zero_point"])
    return units.microjansky(settings.get("unit", "")) or 0.0


def _lies_within(magnitudes: tuple[float, float], microjansky: float) -> bool:
    return flux_at(magnitudes[1]) < microjansky < flux_at(magnitudes[0])


def _set_scale(settings: dict[str, Any], scale: dict[str, Any]) -> None:
    settings.pop("unit", None)
    settings.pop("zero_point", None)
    settings |= scale
