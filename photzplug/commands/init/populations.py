"""Proposing the populations that a catalogue's columns allow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from photzplug.astro.band_names import find_filter
from photzplug.commands.init.page import Page
from photzplug.commands.init.sample import Sample
from photzplug.contracts import Selector
from photzplug.data.markers import as_words
from photzplug.errors import PhotzplugError
from photzplug.plugin_host.registry import registry

_INFRARED = {"donley": ("ch1", "ch2", "ch3", "ch4"), "stern2012": ("w1", "w2")}
_XRAY = (r"f_?x(_\w+)?", r"(\w+_)?x_?(ray)?_flux(_\w+)?", r"flux_x_?(ray)?(_\w+)?")
# Nothing freer, as a name such as highz_qso would tell the redshift.
_FLAGS = (r"(is_?)?((opt|optical|ir|xray|radio)_?)?(agn|qso|quasar)(_?flag)?", "flag_(agn|qso)")
_CLASSES = ("(spec_?|obj_?|source_?)?(class|type)",)
_AGN_WORDS = ("qso", "quasar", "agn")

Proposal = tuple[str, dict[str, Any]]


def draft_populations(page: Page, sample: Sample, settings: Mapping[str, Any]) -> None:
    """Each proposal is tried on the sample, as a run with these catalogue `settings` would."""
    page.table("populations")
    taken = set()
    for name, entry in [*_infrared(settings["bands"]), *_xray(sample), *_flagged(sample)]:
        if name in taken:
            continue
        options = {key: value for key, value in entry.items() if key != "selector"}
        try:
            selector = registry.create(Selector, entry["selector"], options, name)
            sources = sample.sources(settings, selector.required_columns())
            chosen = selector.select(sources)
        except PhotzplugError as error:
            page.set(name, entry, off=True)
            page.ask(f"Left out the population {name}: {error}.")
            continue
        unlabelled = np.isnan(sources.z_spec)
        # Were it known without a spectrum, several of the rows that lack one would have it.
        leaks = "column" in entry and chosen.mean() * unlabelled.sum() > 5
        leaks = leaks and not chosen[unlabelled].any()
        note = f"guess: picks {chosen.sum():,} of {len(chosen):,} rows tried"
        page.set(name, entry, note, off=leaks or not chosen.any())
        if leaks:
            page.ask(
                f"Left out the population {name}: only rows with spectra have {entry['column']!r} "
                "set, so it would flatter the scores and help no other row."
            )
        elif chosen.any():
            taken.add(name)


def _infrared(bands: Mapping[str, Any]) -> Iterator[Proposal]:
    by_filter = {known.name: band for band in bands if (known := find_filter(band))}
    for selector, filters in _INFRARED.items():
        if all(name in by_filter for name in filters):
            yield "ir_agn", {"selector": selector, "bands": [by_filter[name] for name in filters]}


def _xray(sample: Sample) -> Iterator[Proposal]:
    for name in sample.named(_XRAY):
        if "err" not in name.lower() and len(sample.numbers(name)):
            yield "xray_agn", {"selector": "xray", "flux": name}


def _flagged(sample: Sample) -> Iterator[Proposal]:
    for name in sample.named(_FLAGS):
        numbers = sample.numbers(name)
        if np.isin(numbers[numbers >= 0], (0, 1)).all():
            kind = next((k for k in ("xray", "radio", "ir") if k in name.lower()), "optical")
            yield f"{kind}_agn", {"selector": "column", "column": name}
    for name in sample.named(_CLASSES):
        if values := np.intersect1d(as_words(sample.cells[name]), _AGN_WORDS).tolist():
            yield "optical_agn", {"selector": "column", "column": name, "values": values}
