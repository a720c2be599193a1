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
    """GPz: a sparse Gaussian process whose noise depends on the features.

        z ~ Normal(t.x + phi(x).w, exp(b + phi(x).v)),    phi_j = exp(-|G_j (x - p_j)|^2 / 2)

    The weights w are integrated out, and the rest maximise the marginal likelihood (Almosallam et
    al. 2016, arXiv:1604.03593). The linear trend t, which the paper lacks, is a ridge regression.
    A feature that is NaN or masked is averaged over.

    Args:
        n_basis: Basis functions. There is at most one for each ten training rows.
        covariance: The bases' shapes: G (global) or V (variable), then L (one length),
            D (diagonal) or C (full).
        heteroscedastic: Whether the noise varies with the features.
        decorrelate: Whether to turn the features to their principal axes and whiten them.
        max_iter: The most iterations of L-BFGS.
        patience: Stop after this many iterations with no new best on the held-out rows.
        validation_fraction: The share of rows held out to stop early. With 0, the last model is
            kept.
        random_state: A seed, a generator, or None for a different fit each time.

    Attributes:
        n_basis_: The basis functions that were used.
        n_iter_: The iterations that were run.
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
        """Maximise the marginal likelihood.

        Args:
            X: The features, of shape (rows, features).
            y: The targets, of shape (rows,).
            sample_weight: How much each row counts. Only the ratios matter.
            errors: The 1-sigma noise on X, of the same shape.
            validation: A mask of the rows to hold out, in place of a random share.

        Returns:
            This regressor, fitted.
        """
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
        """The predictive mean.

        Args:
            X: The features, of shape (rows, features).
            return_std: Whether to give the standard deviation too.
            errors: The 1-sigma noise on X, of the same shape.

        Returns:
            The means, of shape (rows,), or the pair of means and standard deviations.
        """
        prediction = self.predict_terms(X, errors=errors)
        return (prediction.mean, prediction.sigma) if return_std else prediction.mean

    def predict_terms(self, X: ArrayLike, *, errors: ArrayLike | None = None) -> Prediction:
        """The predictive mean, and its variance split by cause.

        Args:
            X: The features, of shape (rows, features).
            errors: The 1-sigma noise on X, of the same shape.

        Returns:
            The mean and the density, noise and input variances, each of shape (rows,).
        """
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
