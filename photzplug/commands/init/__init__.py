"""Drafting a configuration from a catalogue's columns, for `photzplug init`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from photzplug.commands.init.bands import draft_bands, find_bands, name_the_rest, reference_band
from photzplug.commands.init.classes import draft_classes
from photzplug.commands.init.dust import settle_dust
from photzplug.commands.init.external import draft_external
from photzplug.commands.init.filters import ask_for_filters
from photzplug.commands.init.page import Page
from photzplug.commands.init.pairs import pair_errors
from photzplug.commands.init.populations import draft_populations
from photzplug.commands.init.roles import draft_exclusions, draft_id, draft_radio, draft_redshift
from photzplug.commands.init.sample import Sample
from photzplug.commands.init.surveys import load_surveys
from photzplug.errors import OutputError

__all__ = ["draft_config"]


def draft_config(catalog: Path, destination: Path, presets: Sequence[str] = ()) -> Page:
    """Draft a configuration. Nothing is written.

    Args:
        catalog: A file, folder or glob.
        destination: Where the draft is to be saved.
        presets: Names or files of the surveys that plainly named bands are from.

    Returns:
        The draft.
    """
    sample, page = Sample(catalog), Page(destination.expanduser().parent)
    if destination.expanduser().resolve() == sample.path.resolve():
        raise OutputError(f"{destination} is the catalogue; give a name such as field.toml")
    page.remark('Drafted by photzplug init. Check each line that says "guess" or "TO DO".')
    surveys, errors = load_surveys(page, sample, presets), pair_errors(sample)
    bands = find_bands(sample, surveys, errors)
    used = [band for band in bands if not band.objection]
    matched = [s for s in surveys if any(b.by_preset and b.survey is s.model for b in used)]
    matched.sort(key=lambda survey: -sum(band.survey is survey.model for band in used))
    for survey in matched:
        page.tell(f"Recognised {survey.model.title} ({survey.model.source}).")
    for survey in surveys:
        if survey.chosen and all(band.survey is not survey.model for band in used):
            page.ask(f"No column was found for any band of the preset {survey.model.name}.")

    page.set("catalog", sample.path)
    ids = draft_id(page, sample, matched)
    n_filters = sum(band.known.filter is not None for band in used)
    z_spec = draft_redshift(page, sample, matched, needed=n_filters <= max(len(used) / 2, 1))
    if reference := reference_band(used, sample):
        page.set("reference_band", reference, "guess: the band that sources were selected in")
    if ebv := settle_dust(used, matched, sample):
        page.set("ebv", ebv)
    draft_exclusions(page, matched)
    draft_bands(page, sample, bands)
    ask_for_filters(page, bands, surveys)
    settings = {"bands": {band.name: band.settings for band in used}, "ebv": ebv}
    draft_populations(page, sample, settings | {"reference_band": reference, "z_spec": z_spec})
    draft_classes(page, sample, matched)
    if not sample.is_partitioned:
        draft_external(page, sample, ids)
    draft_radio(page, sample, matched)
    name_the_rest(page, sample, errors)
    return page
