"""Each source's probabilities of being a star, a galaxy or a quasar."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from photzplug.config.labels import Labels
from photzplug.contracts import CLASSES, Classifier, Estimator, OutputColumn
from photzplug.data.raw import RawPz
from photzplug.data.sources import Sources
from photzplug.model.folds import UNSEEN, Folds
from photzplug.plugin_host import calls

CLASS_COLUMNS = {
    f"p_{name}": OutputColumn(
        f"p_{name}", description=f"Probability of a {name}", ucd="stat.probability"
    )
    for name in CLASSES
}


@dataclass
class Classes:
    """How a model gives class probabilities. With no classifier, they are the estimators'.

    Attributes:
        labels: How the catalogue names classes.
        members: The estimators that give the probabilities with no labels.
        classifiers: One for each fold of the labelled sources, then one that saw them all.
        folds: Those folds.
    """

    labels: Labels
    members: list[str] = field(default_factory=list)
    classifiers: list[Classifier] = field(default_factory=list)
    folds: Folds | None = None

    @property
    def columns(self) -> Mapping[str, OutputColumn]:
        return CLASS_COLUMNS if self.members or self.classifiers else {}

    def probabilities(
        self, sources: Sources, estimates: Mapping[str, RawPz | None], has_ids: bool
    ) -> np.ndarray:
        """Of shape (rows, classes), and NaN where nothing gives any."""
        folds = np.full(len(sources), UNSEEN)
        if self.folds:
            folds = self.folds.of_rows(self.folds.known.rows_of(sources, has_ids))
        return self.by_fold(sources, self.estimated(estimates, len(sources)), folds)

    def estimated(self, estimates: Mapping[str, RawPz | None], n_rows: int) -> np.ndarray | None:
        """The mean over the `members` that classify each row; None if there are no members."""
        if not self.members:
            return None
        total = np.zeros((n_rows, len(CLASSES)), np.float32)
        for raw in filter(None, (estimates[name] for name in self.members)):
            total[raw.places] += np.nan_to_num([raw.columns[name] for name in CLASS_COLUMNS]).T
        sums = total.sum(axis=1, keepdims=True)
        return np.asarray(total / np.where(sums > 0, sums, np.nan))

    def by_fold(
        self, sources: Sources, estimated: np.ndarray | None, folds: np.ndarray
    ) -> np.ndarray:
        """Each row's probabilities, from the classifier that did not see its fold."""
        found = np.full((len(sources), len(CLASSES)), np.nan, np.float32)
        if not self.classifiers:
            return found if estimated is None else estimated
        usable = can_be_classified(sources, estimated)
        for fold in np.unique(folds[usable]).tolist():
            rows, classifier = np.flatnonzero(usable & (folds == fold)), self.classifiers[fold]
            shown = shown_to(classifier, sources)[rows].without_spectra()
            found[rows] = calls.classify(
                classifier, shown, None if estimated is None else estimated[rows]
            )
        return found


def gives_classes(estimator: Estimator) -> bool:
    return CLASS_COLUMNS.keys() <= {column.name for column in calls.output_columns(estimator)}


def can_be_classified(sources: Sources, estimated: np.ndarray | None) -> np.ndarray:
    if estimated is None:
        return np.asarray(np.isfinite(sources.flux).any(axis=1))
    return np.asarray(np.isfinite(estimated[:, 0]))


def shown_to(classifier: Classifier, sources: Sources) -> Sources:
    """Without the populations and other columns, which may hold the labels."""
    columns = {name: sources.columns[name] for name in classifier.required_columns()}
    return replace(sources, columns=columns, populations={})
