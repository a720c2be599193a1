"""The classifier plugin."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from photzplug import Classifier, ClassTraining, Sources, TooFewRowsError
from photzplug.plugins.classifier.colours import Colours, Located
from photzplug.plugins.classifier.contrast import Contrast
from photzplug.plugins.classifier.morphology import Morphology
from photzplug.plugins.classifier.settings import Settings
from photzplug.toolkit import loglinear, luminosity_distance

STAR, GALAXY, QUASAR = range(3)


@dataclass
class NetworkClassifier(Classifier):
    """Corrects the estimators' class probabilities near labelled sources, and uses shapes.

    It asks in turn whether a source is a star and, if not, whether it is a quasar. Each answer is
    a `Contrast`, which needs labels on both of its sides.

    Attributes:
        morphology: A column that tells points from extended sources, in numbers or in words.
    """

    name: ClassVar[str] = "network"

    morphology: str | None = None

    def required_columns(self) -> list[str]:
        return [self.morphology] if self.morphology else []

    def fit(self, training: ClassTraining) -> None:
        settings, sources, rng = Settings(), training.sources, training.rng
        possible, estimated = training.possible, training.estimated
        stars = _sides(possible[:, STAR], possible[:, GALAXY] | possible[:, QUASAR])
        quasars = _sides(possible[:, QUASAR], possible[:, GALAXY]) * ~possible[:, STAR]
        least = settings.least_labels * (2 if estimated is None else 1)
        if estimated is None:
            if _rarer(stars) < least:
                raise TooFewRowsError(
                    f"with no filters it needs {least} labelled stars, and as many other sources"
                )
            guessed = np.where(quasars == 0, _luminous(sources, settings), 0)
            quasars = quasars + guessed
            if guessed.any():
                self.notes_ = [
                    "a source with a redshift but no class counts as a quasar if its absolute "
                    f"magnitude is below {settings.quasar_magnitude:g}."
                ]
        elif not self.morphology and max(_rarer(stars), _rarer(quasars)) < least:
            raise TooFewRowsError(f"it needs {least} labels in each of two classes")
        share = ((quasars > 0).sum() + settings.quasar_share) / ((quasars != 0).sum() + 1)
        self.shares_ = np.array([1, 1 - share, share], np.float32)
        self.settings_, self.colours_ = vars(settings), vars(Colours.fit(sources, settings))
        self.shapes_ = self._fit_shapes(training, settings)

        self.contrasts_: list[dict[str, Any] | None] = []
        weights = training.weights
        for rows, sides in zip(self._questions(sources, estimated), (stars, quasars), strict=True):
            contrast = None
            if _rarer(sides) >= least:
                contrast = vars(Contrast.fit(rows, sides, weights, settings, rng))
            self.contrasts_.append(contrast)
            weights = weights * np.where(sides == 0, 1 - self._answer(contrast, rows), sides < 0)

    def predict(self, sources: Sources, estimated: np.ndarray | None) -> np.ndarray:
        star, quasar = map(self._answer, self.contrasts_, self._questions(sources, estimated))
        return np.column_stack([star, (1 - star) * (1 - quasar), (1 - star) * quasar])

    def _fit_shapes(self, training: ClassTraining, settings: Settings) -> dict[str, Any] | None:
        if not self.morphology:
            return None
        sources, possible = training.sources, training.possible
        chances = self._start(training.estimated, settings) * possible
        if training.estimated is None:  # Nothing then says what an unlabelled source is.
            labelled = np.flatnonzero(~possible.all(axis=1))
            sources, chances = sources[labelled], chances[labelled]
        magnitude = Colours(**self.colours_).locate(sources, settings).magnitude
        cells = sources.columns[self.morphology]
        return vars(Morphology.fit(self.morphology, cells, magnitude, chances, settings))

    def _start(self, estimated: np.ndarray | None, settings: Settings) -> np.ndarray:
        """Odds of the three classes, none of which is ruled out."""
        given = self.shares_ if estimated is None else estimated
        return np.asarray(given + np.float32(settings.least_chance))

    def _questions(self, sources: Sources, estimated: np.ndarray | None) -> list[Located]:
        """What is known, labels aside, of whether each source is a star, and whether a quasar."""
        settings = Settings(**self.settings_)
        rows = Colours(**self.colours_).locate(sources, settings)
        start = self._start(estimated, settings)
        star, quasar = _ln_odds(start)
        by_shape: list[np.ndarray | float] = [0.0, 0.0]
        if self.shapes_:
            shapes = Morphology(**self.shapes_)
            likelihoods, known = shapes.likelihoods(sources.columns[shapes.name], rows.magnitude)
            after = _ln_odds(start * likelihoods)
            by_shape = [after[0] - star, after[1] - quasar]
            star, quasar = after[0], after[1] * np.where(known, settings.overlap, 1)
        return [
            replace(rows, ln_odds=None if estimated is None else ln_odds, by_shape=own)
            for ln_odds, own in zip((star, quasar), by_shape, strict=True)
        ]

    def _answer(self, contrast: dict[str, Any] | None, rows: Located) -> np.ndarray:
        ln_odds = rows.ln_odds
        if contrast:
            ln_odds = Contrast(**contrast).ln_odds(rows, Settings(**self.settings_))
        elif ln_odds is None:
            share = self.shares_[QUASAR]
            ln_odds = np.full(len(rows.magnitude), np.log(share / (1 - share))) + rows.by_shape
        return loglinear.logistic(ln_odds)


def _sides(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return one.astype(int) - other


def _rarer(sides: np.ndarray) -> int:
    return int(min((sides > 0).sum(), (sides < 0).sum()))


def _ln_odds(chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a star against the rest, and of a quasar against a galaxy."""
    star, galaxy, quasar = chances.T
    return np.log(star / (galaxy + quasar)), np.log(quasar / galaxy)


def _luminous(sources: Sources, settings: Settings) -> np.ndarray:
    """1 for a source that outshines nearly all galaxies, -1 if it does not, and 0 if unknown."""
    z, magnitude = sources.z_spec, np.ma.median(np.ma.masked_invalid(sources.magnitudes), axis=1)
    modulus = 5 * np.log10(luminosity_distance(z) * 1e5) - 2.5 * np.log10(1 + z)
    absolute = magnitude.filled(np.nan) - modulus
    return _sides(absolute < settings.quasar_magnitude, absolute >= settings.quasar_magnitude)
