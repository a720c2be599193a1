"""The contract of a preset."""

from __future__ import annotations

from collections.abc import Callable

from photzplug.config.preset import DataModel
from photzplug.contracts import Preset
from photzplug.data.sources import Sources
from photzplug.filters import resolve
from photzplug.plugin_host import calls


def check_preset(create: Callable[[], Preset], known: Sources, new: Sources) -> None:
    """Its keys must be sound, and each filter must exist and lie where its band's name says."""
    with calls.blaming(preset := create(), "give a usable data model", Exception):
        model = DataModel.of(preset)
        others = model.other_camera.filters.items() if model.other_camera else ()
        for band, name in (*((key, band.filter) for key, band in model.bands.items()), *others):
            if name is not None:
                resolve(name, band=band)
