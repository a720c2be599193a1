"""Trying the populations that the selectors propose for a catalogue."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from photzplug.commands.init.page import Page
from photzplug.commands.init.sample import Sample
from photzplug.contracts import Selector
from photzplug.errors import PhotzplugError, cause_of
from photzplug.plugin_host import calls
from photzplug.plugin_host.registry import registry


def draft_populations(page: Page, sample: Sample, settings: Mapping[str, Any]) -> None:
    """Write [populations], with the first proposal for each name that picks some rows.

    Args:
        page: The draft.
        sample: The rows on which each proposal is tried.
        settings: The catalogue's settings, with which a run would read those rows.
    """
    page.table("populations")
    taken = set()
    for name, plugin, options in _proposals(page, sample, list(settings["bands"])):
        if name in taken:
            continue
        entry = {"selector": plugin, **options}
        try:
            selector = registry.create(Selector, plugin, options, name)
            with calls.blaming(selector, "prepare"):
                selector.prepare()
            columns = selector.required_columns()
            sources = calls.with_populations({name: selector}, sample.sources(settings, columns))
        except PhotzplugError as error:
            page.set(name, entry, off=True)
            page.ask(f"Left out the population {name}: {error}.")
            continue
        chosen, unlabelled = sources.populations[name], np.isnan(sources.z_spec)
        # Were it known without a spectrum, several of the rows that lack one would have it.
        leaks = bool(columns) and chosen.mean() * unlabelled.sum() > 5
        leaks = leaks and not chosen[unlabelled].any()
        note = f"guess: picks {chosen.sum():,} of {len(chosen):,} rows tried"
        page.set(name, entry, note, off=leaks or not chosen.any())
        if leaks:
            page.ask(
                f"Left out the population {name}: only rows with spectra have {columns[0]!r} "
                "set, so it would flatter the scores and help no other row."
            )
        elif chosen.any():
            taken.add(name)


def _proposals(page: Page, sample: Sample, bands: list[str]) -> Iterator[tuple[str, str, Any]]:
    for offer in sorted(registry.offers(Selector), key=lambda offer: offer.plugin.proposal_order):
        try:
            for name, options in offer.plugin.propose(bands, sample.cells):
                yield name, offer.plugin.name, options
        except Exception as error:  # One faulty plugin must not cost the user the whole draft.
            page.ask(f"The selector {offer.plugin.name!r} failed to propose: {cause_of(error)}.")
