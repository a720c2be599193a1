"""Finding the columns that tell stars, galaxies and quasars apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from photzplug.commands.init.page import Page
from photzplug.commands.init.sample import Sample
from photzplug.commands.init.surveys import MatchedPreset
from photzplug.config.labels import USUAL_WORDS
from photzplug.data.markers import as_words

_SHAPES = "class_star", "stellarity", "morph(ology|type)"
_LABELS = r"spec(tral)?_?(class|type)", "class"


def draft_classes(page: Page, sample: Sample, surveys: Sequence[MatchedPreset]) -> None:
    """Write [classes], with a column of shapes and one of spectroscopic classes.

    Args:
        page: The draft.
        sample: The catalogue.
        surveys: The presets that match it, whose own shapes come first.
    """
    page.table("classes")
    own = [name for survey in surveys for name in survey.columns(survey.model.morphology)]
    for name in (*own, *sample.named(*_SHAPES)):
        if _varies(sample, name):
            page.set("morphology", name, "" if name in own else "guess")
            break
    usual = [word for spellings in USUAL_WORDS for word in spellings]
    for name in sample.named(*_LABELS):
        if np.isin(as_words(sample.cells[name]), usual).any():
            page.set("column", name, "guess: these classes must be from spectra")
            break


def _varies(sample: Sample, name: str) -> bool:
    cells = sample.cells[name]
    values = sample.numbers(name) if cells.dtype.kind in "biuf" else as_words(cells)
    return len(set(values.tolist()) - {""}) > 1
