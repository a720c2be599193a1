"""Gathering the bands from presets and from the general rule, and writing [bands]."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from photzplug import limits
from photzplug.astro.band_choice import GOOD_SHARE
from photzplug.astro.band_names import find_filter
from photzplug.commands.init.draft_band import STAND_IN_ERROR, DraftBand
from photzplug.commands.init.filters import name_filters
from photzplug.commands.init.page import Page
from photzplug.commands.init.pairs import general_bands, is_marked, looks_like_photometry
from photzplug.commands.init.sample import Sample
from photzplug.commands.init.scales import settle_systems, settle_units
from photzplug.commands.init.surveys import MatchedPreset, preset_bands
from photzplug.errors import PhotzplugError

_COLOUR = r"([ugrizyjhk]|ks|w\d)_?(minus_)?(?!\1)([ugrizyjhk]|ks|w\d)(_colou?r)?"


def find_bands(
    sample: Sample, surveys: Sequence[MatchedPreset], errors: Mapping[str, str]
) -> list[DraftBand]:
    """The bands in order of wavelength, then those whose wavelengths are unknown.

    Args:
        sample: The catalogue.
        surveys: The presets.
        errors: Each column's errors, by the general rule.
    """
    bands, others = preset_bands(surveys, errors), general_bands(sample, errors)
    name_filters(others, surveys)
    for band in others:
        if not any(_repeats(band, taken) for taken in bands):
            bands.append(band)
    bands.sort(key=lambda band: band.wavelength)
    settle_units(bands, sample)
    settle_systems(bands, sample)
    _tell_apart(bands)
    for band in bands:
        _vet(band, bands, sample)
    for band in [band for band in bands if not band.objection][limits.MAX_BANDS :]:
        band.objection = f"the limit is {limits.MAX_BANDS} bands"
    return bands


def reference_band(bands: Sequence[DraftBand], sample: Sample) -> str | None:
    """Of the `bands` that most of `sample` has, a preset's choice or else the one nearest to i."""
    if not bands:
        return None
    coverage = sample.sources({"bands": {b.name: b.settings for b in bands}}).detected.mean(axis=0)

    def demerit(place: int) -> tuple[Any, ...]:
        band, is_patchy = bands[place], coverage[place] < GOOD_SHARE * coverage.max()
        usual = find_filter(band.name)
        is_narrow = usual is not None and usual.width < 0.08 * usual.wavelength
        distance = abs(np.log(band.wavelength / 0.75))
        return is_patchy, not band.known.reference, is_narrow, distance, -coverage[place]

    return bands[min(range(len(bands)), key=demerit)].name


def draft_bands(page: Page, sample: Sample, bands: Sequence[DraftBand]) -> None:
    """Write [bands] on `page`, with the questions on the `bands` of `sample`."""
    page.table("bands")
    if all(band.objection for band in bands):
        page.ask(
            'No photometry was recognised. List each band, as in g = { mag = "g", err = "e_g" }.'
        )
    if len(bands) < 2 and len(colours := sample.named(_COLOUR)) > 1:
        page.ask(
            f"Columns {', '.join(colours)} look like colours. Add them up into a magnitude for "
            "each band, or keep one band and list them in an estimator's `features`."
        )
    for band in bands:
        named = {"filter": band.known.filter} if band.known.filter else {}
        note = "" if band.by_preset else "guess"
        page.set(band.name, band.settings | named, note, off=bool(band.objection))
    questions = defaultdict(list)
    for band in sorted(bands, key=lambda band: bool(band.objection)):
        for why in [band.objection] if band.objection else band.doubts:
            questions["Left out" if band.objection else "For", why].append(band.name)
    for (opening, why), names in questions.items():
        page.ask(f"{opening} {', '.join(names)}: {why}.")


def name_the_rest(page: Page, sample: Sample, errors: Mapping[str, str]) -> None:
    """End `page` with the columns of `sample` that look like photometry, and are not on it.

    The `errors` of each go without saying.
    """
    # Where names have no word for magnitude or flux, only their errors' names mark them out.
    habits = {name: error.replace(name, "*") for name, error in errors.items()}
    drafted = {habits[n] for n in habits if page.has(n) and not is_marked(sample, n)}
    alike = {name for name, habit in habits.items() if habit in drafted}
    rest = [
        name
        for name in (*sample.cells, *sample.vectors)
        if (name in alike or looks_like_photometry(sample, name, name in errors))
        and not (page.has(name) or name in errors.values())
    ]
    if rest:
        page.table("")
        page.remark("")
        page.remark("These columns look like photometry too, and are not used:")
        for line in textwrap.wrap(", ".join(rest), 96, break_long_words=False):
            page.remark(line)
        shown = ", ".join(rest[:5]) + (f" and {len(rest) - 5} more" if len(rest) > 5 else "")
        page.notices.append(f"Not used, though they look like photometry: {shown}.")


def _repeats(band: DraftBand, taken: DraftBand) -> bool:
    """Whether `band`, of the general rule, is another measurement of one that is `taken`."""
    if band.column in taken.settings.values():
        return True
    if band.known.filter and band.known.filter == taken.known.filter:
        return True
    if band.usual_name != taken.usual_name:
        return False
    if band.survey and taken.survey and band.survey.name != taken.survey.name:
        return band.known.unique
    return taken.by_preset or (not band.has_errors and band.survey is None)


def _tell_apart(bands: Sequence[DraftBand]) -> None:
    """Add to each repeated name its survey, or a word that its namesakes lack."""
    by_name = defaultdict(list)
    for band in bands:
        by_name[band.name].append(band)
    for namesakes in by_name.values():
        shared = set.intersection(*(set(band.tags) for band in namesakes))
        for band in namesakes:
            if own := [tag for tag in band.tags if tag not in shared]:
                band.name += f"_{band.survey.name if band.survey else own[0]}"
    names: set[str] = set()
    for band in bands:
        while band.name in names:
            band.name += "_2"
        names.add(band.name)


def _vet(band: DraftBand, bands: Sequence[DraftBand], sample: Sample) -> None:
    if not band.has_errors:
        band.doubts.append(f"no error column was found, so `err` is {STAND_IN_ERROR}; name it")
        if not band.by_preset and 2 * sum(other.has_errors for other in bands) > len(bands):
            band.objection = "no error column was found"
    known = [other for other in bands if np.isfinite(other.wavelength)]
    is_strange = known and band not in known and not band.by_preset
    if is_strange and not any(_are_named_alike(band, other) for other in known):
        band.objection = "not known to be a band from the ultraviolet to the infrared"
    try:
        sample.sources({"bands": {band.name: band.settings}})
    except PhotzplugError as error:
        band.objection = str(error)


def _are_named_alike(band: DraftBand, other: DraftBand) -> bool:
    """Whether the two columns differ only in the bands' names."""
    return band.column.lower().replace(band.name, other.name, 1) == other.column.lower()
