"""The fit. Each stage learns, for each fold, from the out-of-fold output of the stage before."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from photzplug.config.field import Config, ConfigLike, load_config
from photzplug.config.sections import GridSettings
from photzplug.contracts import Estimator
from photzplug.data.sources import Sources
from photzplug.errors import naming
from photzplug.fitting.classes import fit_classes
from photzplug.fitting.compared import read_compared
from photzplug.fitting.consensuses import calibrate_members, fit_consensuses
from photzplug.fitting.estimators import fit_estimators
from photzplug.fitting.held_out import validate
from photzplug.fitting.outliers import calibrate_outliers, trust_outlier_masses
from photzplug.fitting.state import Fit
from photzplug.fitting.training_set import TrainingSet, gather, gather_nothing
from photzplug.metrics.figures import tabulate
from photzplug.model.grid_choice import (
    PROBED_ROWS,
    Probe,
    reach_of_probability,
    resolved,
    working_step,
)
from photzplug.model.model import Model
from photzplug.parallel import Progress, one_blas_thread
from photzplug.plugin_host import calls

_REACH_ROWS = 20_000
_DISTANT_LN_STEP = 0.004  # past z = 7, P(z) from broad bands are several times wider than this


def fit(
    config: ConfigLike,
    *,
    workers: int | None = None,
    progress: Progress | None = None,
    **overrides: Any,
) -> Model:
    """Fit a model to a field: its estimators, their calibration and their combination.

    Args:
        config: A TOML file, a dict with the same keys, or a `Config`.
        workers: Threads; by default one for each core.
        progress: Hears how the fit is going.
        **overrides: These replace keys of the configuration, as in `catalog=table` or
            `recipe="duncan2018"`.

    Returns:
        The model, with its scores on held-out spectra in `metrics`.
    """
    # SciPy's parts import each other, which can fail if two threads start at different ends.
    import scipy.optimize  # noqa: F401

    config = load_config(config, **overrides)
    with one_blas_thread(), naming(config.file):
        data = gather(config, np.random.default_rng(config.seed))
        return _fit_stages(config, data, workers, progress or Progress())


def unfitted_model(config: Config) -> Model:
    """The model of a merge with no catalogue: an unfitted prior and the cautious combiner."""
    return _fit_stages(config, gather_nothing(config), 1, Progress())


def _fit_stages(
    config: Config, data: TrainingSet, workers: int | None, progress: Progress
) -> Model:
    config = replace(config, radio=data.radio)
    compared = read_compared(config, data)
    state = Fit(config, data, workers, progress)
    weights = fit_estimators(state)
    state.predict_once(rows := state.draw_held_out())
    _settle_grid(state, config.grid, data.probe or partial(state.probe, rows[:PROBED_ROWS]))
    rows = state.draw_held_out()  # some of the same, if the grid has grown
    if config.method.fitting.calibrate_members and len(rows):
        calibrate_members(state, rows)
    fit_consensuses(state, rows)
    trust_outlier_masses(state)
    model, classes = state.model, fit_classes(state, config)
    model.class_validation = classes
    if len(rows):
        validation, scored = validate(state)
        validation = replace(validation, compared=[points[scored] for points in compared])
        calibrate_outliers(state, validation, state.folds[scored])
        model.validation = replace(
            validation,
            weights=weights[scored],
            radio=config.radio,
            classes=classes,
            cosmology=config.derived.cosmology,
        )
        model.metrics = tabulate(model.validation)
    return model


def _settle_grid(fit: Fit, settings: GridSettings, probe: Probe) -> None:
    """Only now can the estimators say how far their P(z) go, and how sharp they are."""
    model = fit.model
    sample = fit.data.sample[:: len(fit.data.sample) // _REACH_ROWS + 1]
    chunks = [sample[start : start + 2000] for start in range(0, len(sample), 2000)]

    def reach_in(estimator: Estimator, chunk: Sources) -> float:
        return reach_of_probability(calls.estimate(estimator, chunk, None, model.grid).as_given)

    # One that learned from these spectra reaches as far as they do, whatever it extrapolates to.
    for estimator in model.final_chain.estimators.values():
        if estimator.pretrained or estimator.kind == "template":
            reach = max(fit.map(partial(reach_in, estimator), chunks, "Probing"), default=0)
            model.grid = settings.extend(model.grid, reach, _DISTANT_LN_STEP)
    if settings.step is None:
        model.grid = resolved(model.grid, probe)
        model.working_step = working_step(model.grid, probe)
