"""Telling a band's filter from its column's name, and naming the likely ones where that fails."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from photzplug.astro.column_names import words
from photzplug.commands.init.draft_band import DraftBand, curve_named, usual_name
from photzplug.commands.init.page import Page
from photzplug.commands.init.surveys import MatchedPreset
from photzplug.config.preset import DataModel, SurveyBand
from photzplug.filters.instruments import find_instrument

_MOST_SUGGESTED = 4


def name_filters(bands: Sequence[DraftBand], surveys: Sequence[MatchedPreset]) -> None:
    """Give each of the `bands` the filter of the one among the `surveys` that it must be from.

    The evidence, strongest first, is the survey's name in the column's, a band name that only one
    survey uses, the user's choice, and such a band name elsewhere in the table.
    """
    for band in bands:
        instrument = find_instrument(" ".join([*band.tags, band.name]))
        neighbours = {other.name for other in bands if other.tags == band.tags}
        ranked = defaultdict(list)
        for survey in surveys:
            model = survey.model
            if (known := _entry(model, band.name)) is None:
                continue
            if _is_named_in(band.column, model):
                ranked[0].append((model, known))
            elif known.filter and instrument not in ("", curve_named(known.filter).instrument):
                continue
            elif known.unique:
                ranked[1].append((model, known))
            elif survey.chosen and not _is_set_apart(band, bands):
                ranked[2].append((model, known))
            elif neighbours.intersection(known.beside):
                ranked[3].append((model, known))
        if ranked:
            best = ranked[min(ranked)]
            if min(ranked) == 2 or len({known.filter for _, known in best}) == 1:
                band.survey, band.known = best[0]


def ask_for_filters(
    page: Page, bands: Sequence[DraftBand], surveys: Sequence[MatchedPreset]
) -> None:
    """Name on `page` the `bands` that have no filter, with the likely ones in the `surveys`."""
    groups = defaultdict(list)
    for band in bands:
        if not band.objection and band.known.filter is None:
            has_likely = any(_likely([band], survey.model) for survey in surveys)
            # One survey seldom has both the optical and the near infrared.
            groups[has_likely, has_likely and band.wavelength > 1.1, band.by_preset].append(band)
    for (has_likely, *_), group in groups.items():
        names = ", ".join(band.name for band in group)
        opening = f"The SED model leaves out {names} until each has a `filter`."
        if not has_likely:
            page.ask(f'{opening} No preset has a curve; give a file, as in filter = "curve.txt".')
            continue
        fits = _best_fits(group, [survey.model for survey in surveys])
        likely = (f"{name} ({filters})" for filters, name in fits.items())
        first = next(iter(fits.values()))
        if group[0].by_preset:
            page.ask(f"{opening} Give files of their curves. The nearest: {'; '.join(likely)}.")
        else:
            page.ask(
                f"{opening} Likely: {'; '.join(likely)}. "
                f"To take a survey's, run init again with, say, --preset {first}."
            )


def _is_named_in(column: str, model: DataModel) -> bool:
    """The survey's word may be parted, as in Pan-STARRS, or run on, as in sdssg."""
    parts = [word.lower() for word in words(column)]
    return any(
        word == own or (word.startswith(own) and word.removeprefix(own) in model.bands)
        for word in (*parts, *map("".join, pairwise(parts)))
        for own in model.words
    )


def _is_set_apart(band: DraftBand, bands: Sequence[DraftBand]) -> bool:
    """Whether a plainer column has the same band, as j_mag has beside j_uk_mag."""
    return any(other.name == band.name and len(other.tags) < len(band.tags) for other in bands)


def _entry(model: DataModel, name: str) -> SurveyBand | None:
    """A survey has K or Ks, never both, and its users write either."""
    spellings = ("k", "ks") if usual_name(name) == "k" else (name,)
    return next((model.bands[key] for key in spellings if key in model.bands), None)


def _best_fits(bands: Sequence[DraftBand], models: list[DataModel]) -> dict[str, str]:
    """Lists of filters, with their presets: those with most of the `bands`, and fewest others."""
    models.sort(key=lambda m: (-len(_likely(bands, m)), not m.photometry, len(m.bands)))
    fits: dict[str, str] = {}
    for model in models:
        if (found := _likely(bands, model)) and len(fits) < _MOST_SUGGESTED:
            fits.setdefault(", ".join(found), model.name)
    return fits


def _likely(bands: Sequence[DraftBand], model: DataModel) -> list[str]:
    entries = (_entry(model, band.usual_name) for band in bands if model.words)
    return list(dict.fromkeys(known.filter for known in entries if known and known.filter))
