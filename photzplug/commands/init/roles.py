"""Finding the columns of ids, spectroscopic redshifts, masks and radio fluxes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from photzplug.astro.column_names import SPECTROSCOPIC_Z, TRUE_Z, bands_beside_z, words
from photzplug.catalog import units
from photzplug.catalog.cuts import Cut
from photzplug.catalog.redshifts import HIGHEST, LOWEST
from photzplug.commands.init.page import Page
from photzplug.commands.init.sample import Sample
from photzplug.commands.init.surveys import MatchedPreset
from photzplug.data.ids import ID_NAMES
from photzplug.errors import InputError
from photzplug.plugin_host.detect import code_words

_IDS = (
    *("_?".join(name.replace("_", "")) for name in ID_NAMES),  # wherever the name's words part
    "(src|gal)_?id|seq",
    r"\w+_id",
    "((source|object)_)?name|designation",
)
_PARTS = "(field|tile|tract|brick|pointing)(_?(id|name))?"  # each may number its sources afresh
_SPECTROSCOPIC = SPECTROSCOPIC_Z, r"(\w+_)?(z_?spec|spec_?z)(_\w+)?", TRUE_Z
_PLAIN = "redshift", "z", "(redshift|z)_[12]"  # a join parts SDSS's z from its z band so
_ABOUT_A_VALUE = re.compile(r"(?i)err|unc|sig|flag|qual|conf|warn|rms|peak|snr|^e_|_e$")
# A name with one of these words, or a code's, is of photometric redshifts, or of a blend with them.
_NOT_ONLY_SPECTRA = "phot|best|comb|merge|grism|(^|_)(or|else|and|any|mix(ed)?|zp|pz|zph)(_|$)"
_QUALITY = (r"(z_?spec|spec_?z|z|redshift)_?(q|qual|quality|flags?|conf|warn|warning)", "q_?z|qop")
_RADIO_MHZ = {"lofar": 144, "lotss": 144, "tgss": 150, "emu": 944, "racs": 888, "vlass": 3000}
_RADIO_MHZ |= {"first": 1400, "nvss": 1400}
_FREQUENCY = re.compile(r"(?i)(\d+(?:[._p]\d+)?)_?([mg])hz")
_TELESCOPES = "|".join(["radio", "vla", *_RADIO_MHZ])
_RADIO = (
    rf"(\w+_)?({_TELESCOPES})_(\w+_)?(flux|f|s|fint|sint)(_\w+)?",
    rf"(\w+_)?(flux|f|s|fint|sint)_(\w+_)?({_TELESCOPES})(_\w+)?",
    r"(\w+_)?(flux|f|s)_?\d+([_p]\d+)?_?[mg]_?hz",
    "total_flux|int_flux|flux_int|fint|sint",  # as PyBDSF, Aegean and Selavy name it
)


def draft_id(
    page: Page, sample: Sample, surveys: Sequence[MatchedPreset] = ()
) -> np.ndarray | None:
    """Write the first likely column, or set of columns, whose values are unique.

    Args:
        page: The draft.
        sample: The catalogue.
        surveys: The presets that match it, whose own ids are tried first.

    Returns:
        The ids, or None.
    """
    own = [
        found
        for survey in surveys
        for names in survey.model.id
        if len(found := survey.columns(names)) == len(names)
    ]
    likely = [[name] for name in sample.named(*_IDS)[:5]]
    within = [[part, *names] for names in likely[:1] for part in sample.named(_PARTS)[:3]]
    faults = []
    for names in (*own, *likely, *within):
        setting = names if len(names) > 1 else names[0]
        try:
            ids = sample.ids(setting)
        except InputError as error:
            faults.append(f" {error}.")
            continue
        page.set("id", setting, "" if names in own else "guess: its values are unique")
        return ids
    page.ask(f"No id column was found, so rows are numbered from 0. Set `id`.{''.join(faults[:1])}")
    return None


def draft_redshift(
    page: Page, sample: Sample, surveys: Sequence[MatchedPreset] = (), needed: bool = True
) -> str | None:
    """Write the column of spectroscopic redshifts. A plain name must also have likely values.

    Args:
        page: The draft.
        sample: The catalogue.
        surveys: The presets that match it, which may know how its spectra are graded.
        needed: Whether a run must have spectra, for want of filters.

    Returns:
        The column's name, or None.
    """
    named = [name for name in sample.named(*_SPECTROSCOPIC) if _could_be_redshifts(sample, name)]
    plain = [name for name in sample.named(*_PLAIN) if _could_be_redshifts(sample, name)]
    found = [*named, *(name for name in plain if not _could_be_the_z_band(sample, name))]
    if not found:
        lack = "No column of spectroscopic redshifts was found."
        if needed:
            page.ask(f"{lack} Set `z_spec` to train on them, or give each band a `filter`.")
        else:
            page.tell(f"{lack} The SED model needs none, but `z_spec` would improve on it.")
        return None
    graded = [
        {"column": found[0], "quality": _as_table(cut)}
        for survey in surveys
        for column, rule in survey.model.quality.items()
        if survey.columns([column]) == found[:1]
        for cut, _ in survey.cuts([rule])
    ]
    if graded:
        page.set("z_spec", graded[0])
        return found[0]
    page.set("z_spec", found[0], "guess: these must be spectroscopic, not photometric")
    if len(named) > 1:
        page.ask(f"z_spec is {found[0]!r}, but {named[1]!r} is also likely; check which is meant.")
    if not named:
        page.ask(f"Check that column {found[0]!r} holds only spectroscopic redshifts.")
    if quality := sample.named(*_QUALITY):
        page.ask(
            f"Column {quality[0]!r} may grade the spectra. To train on good ones only, write "
            "z_spec = { column = ..., quality = { column = ..., min = ... } }."
        )
    return found[0]


def draft_exclusions(page: Page, surveys: Sequence[MatchedPreset]) -> None:
    """Write on `page` the mask cuts of those `surveys` whose columns are there."""
    cuts = {}
    for cut, passed in (found for survey in surveys for found in survey.cuts(survey.model.exclude)):
        if passed.mean() > 0.5:
            page.ask(f"Column {cut.column!r} marks most rows as bad, so it is not in `exclude`.")
        else:
            cuts[cut] = _as_table(cut)
    if cuts:
        page.set("exclude", list(cuts.values()))


def draft_radio(page: Page, sample: Sample, surveys: Sequence[MatchedPreset] = ()) -> None:
    """Write [radio] on `page`, if one of the `surveys` or a name in `sample` tells of a flux."""
    for survey in (survey for survey in surveys if survey.model.radio):
        for column in survey.columns([survey.model.radio["flux"]]):
            stated = {"unit": sample.unit(column)} if units.microjansky(sample.unit(column)) else {}
            page.table("radio")
            for key, value in (survey.model.radio | {"flux": column} | stated).items():
                page.set(key, value)
            return
    names = [name for name in sample.named(*_RADIO) if not _ABOUT_A_VALUE.search(name)]
    name = next((name for name in names if np.isfinite(sample.typical(name))), None)
    if name is None:
        return
    page.table("radio")
    page.set("flux", name, "guess: for radio luminosities and the report")
    frequency = next((mhz for key, mhz in _RADIO_MHZ.items() if key in name.lower()), None)
    if found := _FREQUENCY.search(name):
        scale = 1000 if found[2].lower() == "g" else 1
        frequency = round(float(re.sub("[_pP]", ".", found[1])) * scale)
    page.set("frequency_mhz", frequency or 1400, "guess")
    unit = sample.unit(name) if units.microjansky(sample.unit(name)) else None
    page.set("unit", unit or "mJy", "" if unit else "guess")
    unknown = [key for key, known in (("frequency_mhz", frequency), ("unit", unit)) if not known]
    if unknown:
        page.ask(f"Check the radio {' and '.join(unknown)}, which the file does not state.")


def _as_table(cut: Cut) -> dict[str, Any]:
    return {key: value for key, value in vars(cut).items() if value is not None}


def _could_be_redshifts(sample: Sample, name: str) -> bool:
    """A column that has only markers in the sampled rows may have redshifts in others."""
    if _ABOUT_A_VALUE.search(name) or sample.cells[name].dtype.kind in "biu":
        return False
    blended = f"(?i){_NOT_ONLY_SPECTRA}|(^|_)z?({'|'.join(code_words())})"
    if re.search(blended, "_".join(words(name))):
        return False
    numbers = sample.numbers(name)
    if not len(numbers) and sample.cells[name].dtype.kind != "f":
        return False
    numbers = numbers[numbers > LOWEST]
    return not len(numbers) or bool(np.median(numbers) < 8 and np.mean(numbers > HIGHEST) < 0.01)


def _could_be_the_z_band(sample: Sample, name: str) -> bool:
    """Beside columns called g, r or i that are not magnitudes, a small z may be a faint flux."""
    unit = sample.unit(name)
    if units.microjansky(unit) or units.is_magnitude(unit):
        return True
    siblings = bands_beside_z(sample.cells) if name[0] in "zZ" else []
    return any(not sample.looks_like_magnitudes(other) for other in siblings)
