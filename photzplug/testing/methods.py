"""The checks of the plugins that a fit uses."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.config.method import MethodSpec
from photzplug.contracts import (
    Classifier,
    Combiner,
    Deriver,
    Estimator,
    FilterLibrary,
    Outcome,
    Prior,
    Recipe,
    Selector,
    Weighting,
)
from photzplug.data.filter_curve import FilterCurve
from photzplug.data.panel import Panel
from photzplug.data.sources import GALAXY, Sources
from photzplug.errors import TooFewRowsError
from photzplug.fitting import plugin_checks
from photzplug.model.result import Result
from photzplug.plugin_host import calls
from photzplug.testing import samples
from photzplug.testing.promises import check_rowwise, close, require
from photzplug.testing.samples import GRID


def check_estimator(create: Callable[[], Estimator], known: Sources, new: Sources) -> None:
    def fitted(sources: Sources = known, unlabelled: Sources = new) -> Estimator:
        estimator = plugin_checks.prepared(create(), samples.survey(known))
        if type(estimator).prepare is not Estimator.prepare:
            estimator = plugin_checks.copy_for_a_fold(estimator)
        sources = sources[:0] if estimator.pretrained else sources
        plugin_checks.fit_estimator(estimator, samples.training(sources, unlabelled))
        return estimator

    def predict(estimator: Estimator, sources: Sources) -> np.ndarray:
        raw = calls.estimate(estimator, sources, None, GRID)
        return np.column_stack([raw.broadened(None, None).values, *raw.columns.values()])

    check_rowwise(fitted, predict, new)
    predict(fitted(unlabelled=new[:0]), new)
    for few in (known[:0], known[-3:]):
        with suppress(*[TooFewRowsError] * create().needs_spectra):
            predict(fitted(few), new)


def check_deriver(create: Callable[[], Deriver], known: Sources, new: Sources) -> None:
    def derive(deriver: Deriver, panel: Panel) -> np.ndarray:
        pdfs = panel.members[0].pdfs
        columns = Result.of(pdfs, panel.sources.ids).columns
        found = calls.derive(deriver, Outcome(panel.sources, pdfs, columns, panel, {}))
        return np.column_stack(list(found.values()))

    calls.output_columns(create())
    check_rowwise(
        lambda: plugin_checks.prepared(create(), samples.survey(known)), derive, samples.panel(new)
    )


def check_classifier(create: Callable[[], Classifier], known: Sources, new: Sources) -> None:
    def fitted(n_labels: int = len(known), with_estimates: bool = True) -> Classifier:
        training = samples.class_training(known, n_labels)
        with plugin_checks.learning(classifier := create()):
            classifier.fit(training if with_estimates else replace(training, estimated=None))
        return classifier

    def classify(classifier: Classifier, sources: Sources) -> np.ndarray:
        return calls.classify(classifier, sources, samples.class_estimates(sources))

    check_rowwise(fitted, classify, new)
    with suppress(TooFewRowsError):
        calls.classify(fitted(with_estimates=False), new, None)
    for n_labels in (0, 3):
        with suppress(TooFewRowsError):
            classify(fitted(n_labels), new)


def check_filter_library(create: Callable[[], FilterLibrary], known: Sources, new: Sources) -> None:
    with calls.blaming(library := create(), "give its curves", Exception):
        curves = [library.curve(name) for name in library.names()[:20]]
    require(
        curves and all(isinstance(c, FilterCurve) for c in curves), library, "give FilterCurves"
    )


def check_prior(create: Callable[[], Prior], known: Sources, new: Sources) -> None:
    def fitted(sources: Sources = known) -> Prior:
        with plugin_checks.learning(prior := create()):
            prior.fit(samples.training(sources, new[: len(sources)]))
        return prior

    def evaluate(prior: Prior, sources: Sources) -> np.ndarray:
        return calls.prior_density(prior, sources, GRID).values

    check_rowwise(fitted, evaluate, new)
    evaluate(fitted(known[:0]), new)


def check_selector(create: Callable[[], Selector], known: Sources, new: Sources) -> None:
    def prepared() -> Selector:
        with plugin_checks.learning(selector := create(), "prepare"):
            selector.prepare()
        return selector

    def select(selector: Selector, sources: Sources) -> np.ndarray:
        return calls.with_populations({"chosen": selector}, sources).populations["chosen"]

    check_rowwise(prepared, select, new)
    select(prepared(), new[:0])


def check_combiner(create: Callable[[], Combiner], known: Sources, new: Sources) -> None:
    held_out, panel = samples.panel(known), samples.panel(new)
    held_out = held_out[np.flatnonzero(held_out.any_present)]

    def fitted(n_rows: int = len(held_out), names: Any = samples.MEMBERS) -> Combiner:
        with plugin_checks.learning(combiner := create()):
            combiner.fit(held_out[:n_rows].only(names))
        return combiner

    check_rowwise(fitted, lambda combiner, rows: calls.combine(combiner, rows).values, panel)
    calls.combine(fitted(0), panel)
    calls.combine(fitted(names=["a"]), panel.only(["a"]))
    with calls.blaming(combiner := fitted(), "state its trust"):
        trust = np.asarray(combiner.trust(panel))
    sound = trust.shape == panel.present.shape and np.isfinite(trust).all()
    require(sound, combiner, "give a finite trust for each source and member")


def check_weighting(create: Callable[[], Weighting], known: Sources, new: Sources) -> None:
    first, second = (calls.weigh(create(), known, new.without_spectra()) for _ in range(2))
    require(close(first, second), create(), "give the same weights each time")
    calls.weigh(create(), known[-3:], new.without_spectra())
    calls.weigh(create(), known, new[:0])


def check_recipe(create: Callable[[], Recipe], known: Sources, new: Sources) -> None:
    for populations in ([GALAXY], list(known.populations)):
        with calls.blaming(recipe := create(), "give usable defaults", Exception):
            defaults = recipe.defaults(populations)
            MethodSpec.parse(defaults, {}, populations, Path.cwd())
        require(
            set(defaults) <= set(MethodSpec.KEYS), recipe, f"set only {', '.join(MethodSpec.KEYS)}"
        )
