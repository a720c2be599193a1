"""One band of a draft, with what is known of it and what is in doubt."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from photzplug.astro.band_names import find_filter
from photzplug.config.preset import DataModel, SurveyBand
from photzplug.data.filter_curve import FilterCurve
from photzplug.filters.libraries import named_curve

STAND_IN_ERROR = 0.1
curve_named = cache(named_curve)


@dataclass(eq=False)
class DraftBand:
    """One with an `objection` is commented out. Its `doubts` are put to the user.

    Attributes:
        name: Its key in [bands].
        settings: Its table there.
        tags: The words of its column that tell it from other bands of the same name.
        survey: The preset that knows its filter, and `known` that preset's entry for it.
        by_preset: Whether that preset also described its columns.
        dereddened: Whether its values are known to be corrected for Galactic extinction.
        scaled_by: The column of magnitudes from which its flux has its zero point.
    """

    name: str
    settings: dict[str, Any]
    tags: tuple[str, ...] = ()
    survey: DataModel | None = None
    known: SurveyBand = field(default_factory=SurveyBand)
    by_preset: bool = False
    dereddened: bool = False
    scaled_by: str = ""
    doubts: list[str] = field(default_factory=list)
    objection: str = ""

    @property
    def column(self) -> str:
        return self.settings.get("mag") or self.settings["flux"]

    @property
    def has_errors(self) -> bool:
        return self.settings.get("err") != STAND_IN_ERROR

    @property
    def usual_name(self) -> str:
        """The same for like bands of all surveys."""
        return usual_name(self.name)

    @property
    def curve(self) -> FilterCurve | None:
        return curve_named(self.known.filter) if self.known.filter else None

    @property
    def wavelength(self) -> float:
        """In microns: by the name, so that like bands stay together, or else by the curve."""
        if usual := find_filter(self.name):
            return usual.wavelength
        return self.curve.pivot / 1e4 if self.curve else np.inf


def usual_name(band: str) -> str:
    """The plain name of a `band`, such as "r" for "r_hsc". Ks and K count as one."""
    name = usual.name if (usual := find_filter(band)) else band.casefold()
    return "k" if name == "ks" else name
