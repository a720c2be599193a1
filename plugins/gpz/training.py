"""Fitting GPz to plain arrays."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import get_args

import numpy as np

from photzplug import InputError, TooFewRowsError
from photzplug.plugins.gpz import inputs
from photzplug.plugins.gpz.lbfgs import descend
from photzplug.plugins.gpz.model import GPzModel, known, standardise
from photzplug.plugins.gpz.objective import Evaluation, Objective
from photzplug.plugins.gpz.parameters import Covariance, Layout, Parameters
from photzplug.plugins.gpz.tuning import GPzTuning


@dataclass
class Settings:
    """`n_basis` is lowered if there are few rows. `patience` counts iterations with no new best."""

    n_basis: int = 25
    covariance: Covariance = "VC"
    heteroscedastic: bool = True
    decorrelate: bool = True
    max_iter: int = 200
    patience: int = 50

    def __post_init__(self) -> None:
        for name in ("n_basis", "max_iter", "patience"):
            if not isinstance(value := getattr(self, name), Integral) or int(value) < 1:
                raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
        if self.covariance not in (kinds := get_args(Covariance)):
            raise ValueError(f"covariance must be one of {kinds}, not {self.covariance!r}")


def train(
    features: np.ndarray,
    errors: np.ndarray | None,
    z: np.ndarray,
    weights: np.ndarray,
    validation: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[GPzModel, int]:
    """The model that best predicts the `validation` rows, and the number of iterations run.

    NaN marks a missing feature. `errors`, if given, are 1-sigma input noise. Only the ratios of
    the weights matter. With no validation rows, the last model is kept.
    """
    counted, tuning = weights > 0, GPzTuning()
    fitted, validation = counted & ~validation, counted & validation
    weights = weights / weights[counted].mean()
    features = np.where(known(features, errors), features, np.nan)
    if (unseen := np.isnan(features[fitted]).all(axis=0)).any():
        raise TooFewRowsError(f"no row that GPz is fitted on has feature {unseen.argmax()}")
    offset, scale = inputs.standardisation(features[fitted])
    x, sigma = standardise(features, errors, offset, scale)
    filled, covariance = inputs.fill_missing(x, fitted)
    trend = _trend(filled[fitted], z[fitted])
    residuals = z - filled @ trend
    (z_mean,), (z_scale,) = inputs.standardisation(residuals[fitted, None])
    y, filled = (residuals - z_mean) / z_scale, filled[fitted]

    spreads, axes = inputs.principal_axes(covariance, len(filled))
    rotation = axes / spreads[:, None] if settings.decorrelate else np.eye(len(axes))
    n_basis = int(np.clip(counted.sum() // tuning.rows_per_basis, 1, settings.n_basis))
    layout = Layout(settings.covariance, n_basis, len(axes), settings.heteroscedastic)
    centres = rng.uniform(-(3**0.5), 3**0.5, (layout.n_basis, len(axes))) * spreads @ axes
    start = layout.pack(_starting_parameters(filled @ rotation.T, centres @ rotation.T))

    # Single precision needs rotated rows. Noise and gaps belong to the features as given.
    exact = sigma is None and not np.isnan(x).any()
    (density,), _ = inputs.mixture(filled, covariance, z[fitted], n_slices=1)

    def objective(rows: np.ndarray) -> Objective:
        if exact:
            rotated = x[rows] @ rotation.T
            return Objective(
                layout, rotated, None, y[rows], weights[rows], density, dtype=np.float32
            )
        noise = None if sigma is None else sigma[rows]
        turn = rotation if settings.decorrelate else None
        return Objective(layout, x[rows], noise, y[rows], weights[rows], density, turn)

    judge = objective(validation) if validation.any() else None
    with np.errstate(all="ignore"):  # a trial step may overflow; it is then shortened
        best, n_iter = _optimise(objective(fitted), judge, start, settings)

    found = layout.unpack(best.point)
    n_slices = int(np.clip(len(filled) // tuning.rows_per_component, 1, tuning.most_components))
    components, shares = inputs.mixture(filled, covariance, z[fitted], n_slices)
    model = GPzModel(
        offset=offset,
        scale=scale,
        rotation=rotation,
        centres=found.centres,
        shapes=found.shapes,
        components=components,
        shares=shares,
        z_mean=float(z_mean),
        trend=trend,
        w=best.w * z_scale,
        w_covariance=best.w_covariance * z_scale**2,
        v=found.v,
        b=float(found.b + 2 * np.log(z_scale)),
        single_precision=exact,
        tuning=tuning,
    )
    return model, n_iter


def _trend(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """A ridge regression, which carries the prediction past the training rows as bases cannot."""
    d = x.shape[1]
    return np.linalg.solve(x.T @ x + d * np.eye(d), (z - z.mean()) @ x)


def _starting_parameters(x: np.ndarray, centres: np.ndarray) -> Parameters:
    """Round bases that overlap widely, for targets of unit variance."""
    m, d = centres.shape
    mean_square_distance = x.var(axis=0).sum() + ((centres - x.mean(axis=0)) ** 2).sum(axis=1)
    inverse_widths = np.sqrt(m ** (1 / d) / (2 * mean_square_distance))
    zeros = np.zeros(m)
    return Parameters(centres, inverse_widths[:, None, None] * np.eye(d), zeros, 0.0, zeros, zeros)


def _optimise(
    objective: Objective, judge: Objective | None, start: np.ndarray, settings: Settings
) -> tuple[Evaluation, int]:
    best = objective(start)
    if best is None:
        raise InputError("GPz cannot start: the features, errors or weights are too extreme")
    best_score, best_iter, n_iter = np.inf, 0, 0
    for n_iter, current in enumerate(islice(descend(objective, best), settings.max_iter), 1):
        score = current.loss if judge is None else judge.score(current)
        if score < best_score:
            best, best_score, best_iter = current, score, n_iter
        elif n_iter - best_iter >= settings.patience:
            break
    return best, n_iter
