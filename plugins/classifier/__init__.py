"""The default classifier: the estimators' class probabilities, bettered by labels and shapes."""

from __future__ import annotations

from photzplug import Classifier, hookimpl


@hookimpl
def photzplug_classifiers() -> list[type[Classifier]]:
    from photzplug.plugins.classifier.classifier import NetworkClassifier

    return [NetworkClassifier]
