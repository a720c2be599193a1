"""Trying each plugin as soon as it has learned, so that a fault does not wait for the fit's end."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from photzplug.config.method import PluginSpec
from photzplug.contracts import Deriver, Estimator, Plugin, Selector, Survey, Training
from photzplug.data.grid import Grid
from photzplug.data.sources import Sources
from photzplug.errors import PluginError
from photzplug.model import encoding
from photzplug.plugin_host import calls, options

TRIAL_ROWS = 16
P = TypeVar("P", Estimator, Deriver)


@contextmanager
def learning(plugin: Plugin, action: str = "fit") -> Iterator[None]:
    """Blame the plugin for any error, and check that what it learns meanwhile can be saved."""
    before = dict(vars(plugin))
    with calls.blaming(plugin, action):
        yield
    for key, value in vars(plugin).items():
        saved = encoding.is_learned(key) or key in options.option_names(plugin)
        is_cache = key.startswith("_") or hasattr(getattr(type(plugin), key, None), "__get__")
        if not (saved or is_cache or (key in before and before[key] is value)):
            raise PluginError(
                f"the plugin {plugin.name!r} cannot be saved: it learns {key}, but only "
                f"attributes that end in _ are kept. Call it {key}_"
            )
    encoding.encode(plugin, [])


def prepare_selectors(choices: Mapping[str, PluginSpec[Selector]]) -> dict[str, Selector]:
    selectors = {name: choice.create() for name, choice in choices.items()}
    for selector in selectors.values():
        with learning(selector, "prepare"):
            selector.prepare()
    return selectors


def prepared(plugin: P, survey: Survey) -> P:
    with learning(plugin, "prepare"):
        plugin.prepare(survey)
    return plugin


def copy_for_a_fold(estimator: Estimator) -> Estimator:
    """A copy whose `fit` cannot change the original. Arrays are shared, so they are frozen."""

    def share(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        elif type(value) in (list, tuple):
            return type(value)(map(share, value))
        elif type(value) is dict:
            return {key: share(item) for key, item in value.items()}
        return value

    twin = copy.copy(estimator)
    vars(twin).update(share(vars(estimator)))
    return twin


def fit_estimator(estimator: Estimator, training: Training, reload: bool = True) -> None:
    """`reload` tries a saved copy too. What is lost in saving is lost in every fold alike."""
    with learning(estimator):
        estimator.fit(training)
    sources, grid = training.sources, training.grid
    if not len(sources):
        return
    few = sources[:: len(sources) // TRIAL_ROWS + 1]
    expected = predict(estimator, few, grid)
    # A row of NaN means no opinion, but that cannot be so of all that it learned from.
    if not (expected.any() or predict(estimator, sources[: 1000 * TRIAL_ROWS], grid).any()):
        raise PluginError(
            f"the plugin {estimator.name!r} failed to predict: it gave NaN, or nothing on the "
            "grid, for every source that it was trained on"
        )
    if not reload:
        return
    try:
        if not np.allclose(predict(encoding.reloaded(estimator), few, grid), expected, atol=1e-3):
            raise PluginError("the P(z) differ")
    except PluginError as error:
        raise PluginError(
            f"the plugin {estimator.name!r} does not predict the same once saved and loaded. Keep "
            f"all that it learns in attributes that end in _, and seed any random draws ({error})"
        ) from error


def predict(estimator: Estimator, sources: Sources, grid: Grid) -> np.ndarray:
    return calls.estimate(estimator, sources, None, grid).broadened(None, None).values
