"""GPz on plain arrays, by scikit-learn's conventions."""

from __future__ import annotations

from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from photzplug.plugins.gpz.model import Prediction
from photzplug.plugins.gpz.parameters import Covariance
from photzplug.plugins.gpz.training import Settings, train
from photzplug.plugins.regression import FEATURE_CHECKS, checked_weights, unmasked, with_shape


class GPzRegressor(RegressorMixin, BaseEstimator):
    """A sparse Gaussian process with input-dependent noise. NaN in X is a missing feature.

    `validation_fraction` of the rows are held out to stop early; with 0, the last model is kept.
    The other parameters are the options of the `gpz` estimator.
    """

    def __init__(
        self,
        n_basis: int = Settings.n_basis,
        covariance: Covariance = Settings.covariance,
        *,
        heteroscedastic: bool = Settings.heteroscedastic,
        decorrelate: bool = Settings.decorrelate,
        max_iter: int = Settings.max_iter,
        patience: int = Settings.patience,
        validation_fraction: float = 1 / 9,
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
    ) -> None:
        self.n_basis = n_basis
        self.covariance = covariance
        self.heteroscedastic = heteroscedastic
        self.decorrelate = decorrelate
        self.max_iter = max_iter
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        errors: ArrayLike | None = None,
        validation: ArrayLike | None = None,
    ) -> Self:
        """`errors` are 1-sigma noise on X. `validation`, a mask, picks the rows to hold out."""
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        features, z = validate_data(
            self, unmasked(X), unmasked(y), ensure_min_samples=2, **FEATURE_CHECKS
        )
        weights = checked_weights(sample_weight, len(z))
        seed = self.random_state
        rng = np.random.default_rng(
            seed.randint(2**31 - 1) if isinstance(seed, np.random.RandomState) else seed
        )
        self.model_, self.n_iter_ = train(
            features,
            _errors(errors, features.shape),
            z.astype(np.float64),
            weights,
            self._held_out(validation, weights > 0, rng),
            settings,
            rng,
        )
        self.n_basis_ = len(self.model_.w)
        return self

    def predict(
        self, X: ArrayLike, return_std: bool = False, *, errors: ArrayLike | None = None
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The mean, and with `return_std` the standard deviation too."""
        prediction = self.predict_terms(X, errors=errors)
        return (prediction.mean, prediction.sigma) if return_std else prediction.mean

    def predict_terms(self, X: ArrayLike, *, errors: ArrayLike | None = None) -> Prediction:
        """The mean, and the density, noise and input terms of the variance."""
        check_is_fitted(self)
        features = validate_data(
            self, unmasked(X), reset=False, ensure_min_samples=0, **FEATURE_CHECKS
        )
        return self.model_.predict(features, _errors(errors, features.shape))

    def _held_out(
        self, validation: ArrayLike | None, counted: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        if validation is not None:
            mask = with_shape("validation", np.asarray(validation), counted.shape)
            if mask.dtype != bool or mask[counted].all():
                raise ValueError("validation must be a boolean mask that leaves rows to fit on")
            return mask
        if not 0 <= self.validation_fraction < 1:
            raise ValueError(
                f"validation_fraction must be in [0, 1), not {self.validation_fraction!r}"
            )
        mask, n_rows = np.zeros_like(counted), int(counted.sum())
        mask[counted] = rng.permutation(n_rows) < int(self.validation_fraction * n_rows)
        return mask

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _errors(errors: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray | None:
    return (
        None if errors is None else with_shape("errors", np.asarray(unmasked(errors), float), shape)
    )
