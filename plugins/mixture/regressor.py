"""The mixture ensemble on plain arrays, with scikit-learn's conventions."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from photzplug import Mixture
from photzplug.plugins.mixture.ensemble import Ensemble, Plan, draw_rows
from photzplug.plugins.mixture.scaling import Scaling
from photzplug.plugins.mixture.tuning import MixtureTuning
from photzplug.plugins.regression import FEATURE_CHECKS, checked_weights, unmasked


class MixtureRegressor(RegressorMixin, BaseEstimator):
    """An ensemble of mixture density networks (Bishop 1994), for any features and target.

    Each network gives

        p(y|x) = sum_j softmax_j(a_j(x) - |G_j (x - p_j)|^2 / 2) Normal(y; m_j(x), s_j(x)),

    and the ensemble is their mean. A feature that is NaN or masked is unknown. Sizes that are not
    given follow from the number of rows.

    Args:
        n_members: Networks in the ensemble.
        n_bases: Gaussians in each network's distribution, and in the ensemble's.
        n_steps: Training steps for each network.
        random_state: A seed, a `RandomState`, or None for a different fit each time.
    """

    def __init__(
        self,
        n_members: int | None = None,
        n_bases: int | None = None,
        n_steps: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_members = n_members
        self.n_bases = n_bases
        self.n_steps = n_steps
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the networks, by maximising the weighted likelihood.

        Args:
            X: The features, of shape (rows, features).
            y: The targets, of shape (rows,).
            sample_weight: How much each row counts. Only the ratios matter.

        Returns:
            This regressor, fitted.
        """
        for name in ("n_members", "n_bases", "n_steps"):
            if (size := getattr(self, name)) is not None:
                check_scalar(size, name, Integral, min_val=1)
        x, target = validate_data(self, unmasked(X), unmasked(y), y_numeric=True, **FEATURE_CHECKS)
        weights = checked_weights(sample_weight, len(x))
        seed = None if self.random_state is None else check_random_state(self.random_state).bytes(8)
        rng = np.random.default_rng(seed and list(seed))

        self.tuning_ = tuning = MixtureTuning()
        plan = Plan.for_weights(
            weights,
            tuning,
            n_networks=self.n_members,
            n_components=self.n_bases,
            n_steps=self.n_steps,
        )
        self.scaling_ = Scaling.fit(x[weights > 0])
        rows = draw_rows(weights, plan.n_examples, rng)
        x, target = x[rows], target[rows].astype(np.float64)
        hidden = np.flatnonzero(rng.random(len(x)) < tuning.regressor_hidden)
        x[hidden, rng.integers(x.shape[1], size=len(hidden))] = np.nan
        jitter = np.repeat([1.0, 0.0], x.shape[1])
        min_sigma = tuning.regressor_least_sigma * (float(target.std()) or 1.0)
        self.ensemble_ = Ensemble.fit(self._encode(x), target, jitter, min_sigma, plan, tuning, rng)
        return self

    def predict_mixture(self, X: ArrayLike) -> Mixture:
        """The whole distribution of the target.

        Args:
            X: The features, of shape (rows, features).

        Returns:
            Weights, means and sigmas, each of shape (rows, components).
        """
        return Mixture(*self._components(X))

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The mean of each row's distribution.

        Args:
            X: The features, of shape (rows, features).
            return_std: Whether to give the standard deviation too.

        Returns:
            The means, of shape (rows,), or the pair of means and standard deviations.
        """
        weights, means, sigmas = (part.astype(np.float64) for part in self._components(X))
        mean = np.average(means, axis=1, weights=weights)
        if not return_std:
            return mean
        spread = sigmas**2 + (means - mean[:, None]) ** 2
        return mean, np.sqrt(np.average(spread, axis=1, weights=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _components(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        check_is_fitted(self)
        x = validate_data(self, unmasked(X), reset=False, **FEATURE_CHECKS)
        return self.ensemble_.predict(self._encode(x))

    def _encode(self, x: np.ndarray) -> np.ndarray:
        scaled = self.scaling_.apply(x, self.tuning_.input_limit)
        return np.concatenate([scaled, np.isnan(x)], axis=1, dtype=np.float32)
