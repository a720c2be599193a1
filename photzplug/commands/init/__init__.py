"""Drafting a configuration from a catalogue's columns, for `photzplug init`."""

from __future__ import annotations

from pathlib import Path

from photzplug.commands.init.bands import draft_bands, find_bands, reference_band
from photzplug.commands.init.external import draft_external
from photzplug.commands.init.page import Page
from photzplug.commands.init.populations import draft_populations
from photzplug.commands.init.roles import draft_id, draft_radio, draft_redshift
from photzplug.commands.init.sample import Sample
from photzplug.errors import OutputError

__all__ = ["draft_config"]


def draft_config(catalog: Path, destination: Path) -> Page:
    """A configuration for `catalog`, to be saved at `destination`. Nothing is written."""
    sample, page = Sample(catalog), Page(destination.expanduser().parent)
    if destination.expanduser().resolve() == sample.path.resolve():
        raise OutputError(f"{destination} is the catalogue; give a name such as field.toml")
    bands = find_bands(sample)
    page.remark('Drafted by photzplug init. Check each line that says "guess".')
    page.set("catalog", sample.path)
    ids = draft_id(page, sample)
    z_spec = draft_redshift(page, sample)
    if reference := reference_band(bands, sample):
        page.set("reference_band", reference, "guess: the band that sources were selected in")
    draft_bands(page, sample, bands)
    used = {band.name: band.settings for band in bands if not band.objection}
    draft_populations(page, sample, {"bands": used, "reference_band": reference, "z_spec": z_spec})
    draft_external(page, sample, ids)
    draft_radio(page, sample)
    return page
