"""What GPz models share as members of the hybrid, wherever they were trained."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import asdict
from typing import Any, ClassVar, Literal

import numpy as np

from photzplug import Estimator, Gaussians, Sources
from photzplug.plugins.gpz.model import GPzModel, Prediction, known
from photzplug.plugins.gpz.tuning import GPzTuning

Missing = Literal["skip", "marginalise"]


class GPzMember(Estimator):
    """An estimator whose `fit` gives a `GPzModel` to `_keep`."""

    state_version: ClassVar[int] = 2
    missing: Missing

    @classmethod
    def upgrade_state(cls, version: int, options: dict[str, Any], learned: dict[str, Any]) -> None:
        learned["tuning_"] = {"negligible_share": 1e-8, "marker_sigmas": 10.0}

    def _keep(self, model: GPzModel) -> None:
        self.model_, self.tuning_ = model.state(), asdict(model.tuning)

    def predict(self, sources: Sources) -> Gaussians:
        """One Gaussian in z for each source, with all three terms of the variance."""
        prediction = self.predict_terms(sources)
        return Gaussians(prediction.mean, prediction.sigma)

    def predict_terms(self, sources: Sources) -> Prediction:
        """The mean redshift, and its variance split by cause.

        Args:
            sources: The sources to predict.

        Returns:
            The mean and the density, noise and input variances. All are NaN for a source that
            lacks too many features.
        """
        features, errors = self._inputs(sources)
        rows = self._predictable(features, errors)
        terms = np.full((len(Prediction._fields), len(sources)), np.nan)
        model = GPzModel(**self.model_, tuning=GPzTuning(**self.tuning_))
        terms[:, rows] = model.predict(features[rows], None if errors is None else errors[rows])
        return Prediction(*terms)

    def _predictable(self, features: np.ndarray, errors: np.ndarray | None) -> np.ndarray:
        cells = known(features, errors)
        return cells.sum(axis=1) >= (cells.shape[1] if self.missing == "skip" else 1)

    @abstractmethod
    def _inputs(self, sources: Sources) -> tuple[np.ndarray, np.ndarray | None]:
        """The features, and their errors if those are taken as noise."""
