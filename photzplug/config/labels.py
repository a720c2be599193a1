"""Which sources are known to be stars, galaxies or quasars."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from photzplug.contracts import CLASSES
from photzplug.data.markers import TRUTH_WORDS, as_words
from photzplug.data.sources import Sources
from photzplug.errors import InputError

Values = Annotated[
    tuple[bool | int | float | str, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]
USUAL_WORDS = (
    ("star", "stars", "stellar"),
    ("galaxy", "galaxies", "gal", "agn"),
    ("quasar", "quasars", "qso", "agn"),
)


@dataclass
class Labels:
    """A `column` of classes, and which of its values mean each, beside the `USUAL_WORDS`.

    A value that is listed for several classes means one of them.
    """

    column: str | None = None
    star: Values = ()
    galaxy: Values = ()
    quasar: Values = ()

    def __post_init__(self) -> None:
        if self.column is None and (self.star or self.galaxy or self.quasar):
            raise ValueError("set 'column' to the column that holds these values")

    def possible(self, sources: Sources) -> np.ndarray:
        """Which classes each source may be of, as (rows, classes): all, if it has no label.

        A spectrum says whether it is a star. Where the column disagrees, the column is believed,
        since a galaxy can be nearer than z = 0.002.
        """
        star, distant = np.isfinite(sources.z_star), np.isfinite(sources.z_spec)
        by_spectrum = np.column_stack([~distant, ~star, ~star])
        if self.column is None or self.column not in sources.columns:
            return by_spectrum
        named = self.named(sources.columns[self.column])
        both = named & by_spectrum
        otherwise = np.where(named.any(axis=1, keepdims=True), named, by_spectrum)
        return np.where(both.any(axis=1, keepdims=True), both, otherwise)

    def named(self, cells: np.ndarray) -> np.ndarray:
        """The classes that each of the column's `cells` names: none, if it is blank or unknown."""
        if cells.ndim != 1:
            raise InputError(f"classes: column {self.column!r} must hold one value per row")
        given = [{_meaning(str(value)) for value in getattr(self, name)} for name in CLASSES]
        listed = set().union(*given)
        meanings = [
            own | (set(usual) - listed) for own, usual in zip(given, USUAL_WORDS, strict=True)
        ]
        distinct, places = np.unique(np.asarray(cells), return_inverse=True)
        values = [_meaning(word) for word in as_words(distinct).tolist()]
        table = np.array([[value in own for own in meanings] for value in values], bool)
        return np.asarray(
            table.reshape(-1, len(CLASSES))[places] & ~np.ma.getmaskarray(cells)[:, None]
        )


def is_star(possible: np.ndarray) -> np.ndarray:
    """The rows whose label leaves no other class."""
    return np.asarray(~(possible[:, 1] | possible[:, 2]))


def _meaning(text: str) -> str | float:
    """So that 1, "1.0" and true are one value, however the file stores it."""
    word = text.strip().lower()
    with suppress(ValueError):
        return float(word)
    return TRUTH_WORDS.get(word, word)
