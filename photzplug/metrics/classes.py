"""How well the class probabilities fared on labelled sources."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from photzplug.contracts import CLASSES
from photzplug.data.sources import Sources

N_BINS = 10


@dataclass(frozen=True)
class ClassValidation:
    """Class probabilities for a sample of the catalogue, none of which saw its row's label.

    Attributes:
        sources: The labelled rows and the others, each thinned if there are many.
        probabilities: Of a star, a galaxy and a quasar, as (rows, 3).
        possible: The classes that each row's label allows; all three if it has none.
        weights: How many of the catalogue's rows each stands for.
    """

    sources: Sources
    probabilities: np.ndarray
    possible: np.ndarray
    weights: np.ndarray

    @property
    def verdicts(self) -> np.ndarray:
        """A star where its probability is over a half, as for the flag; or else the likelier."""
        star, galaxy, quasar = self.probabilities.T
        return np.where(star > 0.5, 0, np.where(galaxy >= quasar, 1, 2))

    def confusion(self) -> dict[str, dict[str, int]]:
        """For each label, such as "star" or "galaxy or quasar", how many got each verdict."""
        table = {}
        for label in np.unique(self.possible[~self.possible.all(axis=1)], axis=0)[::-1]:
            counts = np.bincount(self.verdicts[(self.possible == label).all(axis=1)], minlength=3)
            name = " or ".join(np.array(CLASSES)[label])
            table[name] = dict(zip(CLASSES, counts.tolist(), strict=True))
        return table

    def decided(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """For the rows whose labels settle it: the probability of one class, and the truth."""
        may_be = self.possible[:, place]
        rows = ~may_be | (self.possible.sum(axis=1) == 1)
        return self.probabilities[rows, place].astype(np.float64), may_be[rows]


def reliability(probability: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    """In each tenth of probability that has rows: their `n`, `predicted` mean and `found` share."""
    bins = np.minimum((probability * N_BINS).astype(int), N_BINS - 1)
    n = np.bincount(bins)
    predicted, found = (np.bincount(bins, sums)[n > 0] / n[n > 0] for sums in (probability, truth))
    return {"n": n[n > 0], "predicted": predicted, "found": found}


def measure(probability: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The scores of one class against the rest. Any that lack the rows are left out."""
    members, others = probability[truth], probability[~truth]
    scores: dict[str, float] = {"n": len(members), "n_others": len(others)}
    if len(members):
        scores["found"] = float(np.mean(members > 0.5))
    if len(others):
        scores["others_taken"] = float(np.mean(others > 0.5))
    if len(members) and len(others):
        bins, right = reliability(probability, truth), np.where(truth, probability, 1 - probability)
        cut = np.quantile(members, 0.05, method="lower")
        scores |= {
            "others_taken_at_95": float(np.mean(others >= cut)),
            "log_score": float(-np.log(np.maximum(right, 1e-6)).mean()),
            "calibration_error": float(
                np.average(abs(bins["predicted"] - bins["found"]), weights=bins["n"])
            ),
        }
    return scores


def tabulate_classes(validation: ClassValidation) -> dict[str, Any]:
    """The part of metrics.json on the classes. A redshift alone is a label only for "star"."""
    table: dict[str, Any] = {}
    for place, name in enumerate(CLASSES):
        probability, truth = validation.decided(place)
        if truth.any() or (place == 0 and len(truth)):
            table[name] = measure(probability, truth)
    return table | {"confusion": validation.confusion()}
