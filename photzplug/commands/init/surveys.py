"""Matching presets to a catalogue's columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.catalog import units
from photzplug.catalog.cuts import Cut
from photzplug.commands.init.draft_band import STAND_IN_ERROR, DraftBand
from photzplug.commands.init.joins import JoinedColumns
from photzplug.commands.init.page import Page
from photzplug.commands.init.sample import Sample
from photzplug.config.preset import COLUMN_KEYS, DataModel, Layout
from photzplug.contracts import Preset
from photzplug.errors import ConfigError, InputError, PhotzplugError
from photzplug.plugin_host.registry import registry

_BRIGHTEST = 4  # No catalogue's median magnitude is below this, and few of its redshifts above.


class MatchedPreset:
    """A preset, and the columns of one catalogue as that preset names them.

    Args:
        model: The preset's data.
        sample: The catalogue.
        chosen: Whether the user asked for this preset.
    """

    def __init__(self, model: DataModel, sample: Sample, chosen: bool = False) -> None:
        self.model, self.chosen, self._sample = model, chosen, sample
        names = [*sample.cells, *sample.vectors]
        self._columns = JoinedColumns(names, (model.name, *model.words))

    def columns(self, names: Sequence[str]) -> list[str]:
        """The catalogue's spellings of those `names` that it has, with one value a row."""
        found = map(self._columns.find, names)
        return [name for name in found if name in self._sample.cells]

    def cuts(self, cuts: Sequence[Cut]) -> Iterator[tuple[Cut, np.ndarray]]:
        """Those of the `cuts` that can be made on the catalogue, with the rows that pass each."""
        for cut in cuts:
            for column in self.columns([cut.column]):
                try:
                    yield replace(cut, column=column), cut.passes(self._sample.cells[column], "")
                except InputError:
                    continue  # a column of that name, but of another meaning

    def bands(self, errors: Mapping[str, str]) -> list[DraftBand]:
        """Each band from the fullest layout that has it.

        Args:
            errors: Each column's errors by the general rule, for magnitudes whose error column
                was renamed.
        """
        layouts = [self._read_joined(layout, errors) for layout in self.model.photometry]
        layouts.sort(key=_lack)
        found: dict[str, DraftBand] = {}
        for bands in layouts:
            # Colours between two kinds of measurement are wrong, so layouts are not mixed.
            if not any(band.name in found for band in bands):
                found |= {band.name: band for band in bands}
        self._choose_camera(found)
        return list(found.values())

    def is_confirmed(self) -> bool:
        """Whether the user, or a column that the preset requires, points to it."""
        return self.chosen or any(map(self._sign, self.model.photometry))

    def _sign(self, layout: Layout) -> str | None:
        """The first that is there of the columns that the `layout` requires."""
        return next(filter(None, map(self._columns.find, layout.requires)), None)

    def _read_joined(self, layout: Layout, errors: Mapping[str, str]) -> list[DraftBand]:
        """The layout's bands, from the likeliest of the joined tables that have their names."""
        sign = self._sign(layout)
        if layout.requires and not (self.chosen or sign):
            return []
        is_id = not (sign in self._sample.cells and self._sample.looks_like_magnitudes(sign))
        read = (list(self._read(layout, m, errors)) for m in self._columns.marks(sign, is_id))
        whole = [bands for bands in read if not layout.complete or len(bands) == len(layout.bands)]
        best = min(whole, key=_lack, default=[])
        rivals = {(b.name, b.column) for bands in whole for b in bands if layout.requires}
        for band in best:
            if any(name == band.name and column != band.column for name, column in rivals):
                band.doubts.append(
                    "two of the joined tables have columns of these names; check that those "
                    f"taken are {self.model.name}'s"
                )
        return best

    def _read(self, layout: Layout, mark: str, errors: Mapping[str, str]) -> Iterator[DraftBand]:
        sample, kind = self._sample, "mag" if "mag" in layout.settings else "flux"
        is_vector = "{band}" not in layout.settings[kind]
        for place, (name, label) in enumerate(zip(layout.bands, layout.labels, strict=True)):
            settings = self._spell(layout, label, mark, len(layout.bands) if is_vector else None)
            if (value := settings.get(kind)) is None:
                continue
            if not {"err", "ivar"} & set(settings):
                # A common name whose errors are named otherwise is probably another survey's.
                if kind == "flux" or (layout.requires and value in errors):
                    continue
                settings = {kind: value, "err": errors.get(value, STAND_IN_ERROR)} | settings
            if is_vector:
                settings["element"] = place
            typical = sample.typical(value, settings.get("element"))
            if np.isnan(typical) or (kind == "mag" and typical < _BRIGHTEST):
                continue
            known = self.model.bands[name]
            band = DraftBand(name, settings, (self.model.name,), self.model, known, by_preset=True)
            band.dereddened, band.doubts = layout.dereddened, [layout.check] * bool(layout.check)
            _settle_scale(band, sample.unit(value))
            yield band

    def _spell(self, layout: Layout, label: str, mark: str, width: int | None) -> dict[str, Any]:
        """The layout's settings for one band, less those whose columns are not there."""
        settings, vectors = {}, self._sample.vectors
        for key, value in layout.settings.items():
            if key in COLUMN_KEYS and isinstance(value, str):
                value = self._columns.find(value.replace("{band}", label), mark)
                if (
                    value is None
                    or (vectors[value].shape[1] if value in vectors else None) != width
                ):
                    continue
            settings[key] = value
        return settings

    def _choose_camera(self, bands: Mapping[str, DraftBand]) -> None:
        if (camera := self.model.other_camera) is None:
            return
        cut, passed = next(self.cuts(camera.when), (None, np.zeros(1)))
        share = passed.mean()
        for name in camera.filters.keys() & bands.keys():
            band = bands[name]
            if share > 0.5:
                band.known = replace(band.known, filter=camera.filters[name])
            if cut is None:
                listed = ", ".join(camera.filters.values())
                band.doubts.append(f"if the sources are from {camera.title}, use {listed}")
            elif 0.01 < share < 0.99:
                band.doubts.append(
                    f"by column {cut.column!r}, {share:.0%} of the rows are from {camera.title}, "
                    "whose filters differ; run the two parts as two fields"
                )


def _lack(bands: Sequence[DraftBand]) -> tuple[int, int]:
    return -sum(band.has_errors for band in bands), -len(bands)


def _settle_scale(band: DraftBand, stated: str) -> None:
    """Fill in the band's own offset or softening. A unit that the file states is believed."""
    settings, known = band.settings, band.known
    if units.microjansky(stated) and "system" not in settings:
        settings.pop("unit", None)
        settings.pop("zero_point", None)
    if settings.get("system") == "vega" and units.magnitude_system(stated) == "ab":
        del settings["system"]
    if settings.get("system") == "vega" and "flux" in settings:
        del settings["system"]
        settings["zero_point"] = round(settings["zero_point"] + known.vega_offset, 3)
    elif settings.get("system") == "vega":
        settings["vega_offset"] = known.vega_offset
    elif settings.get("system") == "asinh" and known.softening:
        settings["softening"] = known.softening


def load_surveys(page: Page, sample: Sample, chosen: Sequence[str]) -> list[MatchedPreset]:
    """Every preset, beginning with the `chosen` ones, which are names or TOML files.

    Args:
        page: The draft, on which a faulty preset is noted.
        sample: The catalogue.
        chosen: What the user asked for.
    """
    surveys = [MatchedPreset(DataModel.of(_preset(name)), sample, chosen=True) for name in chosen]
    for offer in registry.offers(Preset):
        if all(offer.plugin.name != survey.model.name for survey in surveys):
            try:
                surveys.append(MatchedPreset(_checked(offer.plugin), sample))
            except PhotzplugError as error:  # One faulty plugin must not cost the whole draft.
                page.ask(f"Passed over the {error}.")
    return surveys


@cache
def _checked(preset: type[Preset]) -> DataModel:
    return DataModel.of(preset())


def _preset(name: str) -> Preset:
    if not name.casefold().endswith(".toml"):
        return registry.create(Preset, name, {}, "--preset")
    try:
        return Preset.from_file(Path(name).expanduser())()
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigError(f"--preset: {name} cannot be read: {error}") from error


def preset_bands(surveys: Sequence[MatchedPreset], errors: Mapping[str, str]) -> list[DraftBand]:
    """The bands that the `surveys` recognise, with each column and each filter used once.

    Args:
        surveys: The presets.
        errors: Each column's errors, by the general rule.
    """
    found = [(survey, survey.bands(errors)) for survey in surveys]
    found.sort(key=lambda item: (not item[0].is_confirmed(), -len(item[1])))
    bands: list[DraftBand] = []
    for _, own in found:
        columns = {band.column for band in bands}
        filters = {band.known.filter for band in bands} - {None}
        bands += [b for b in own if b.column not in columns and b.known.filter not in filters]
    return bands
