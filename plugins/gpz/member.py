"""What GPz models share as members of the hybrid, wherever they were trained."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Literal

import numpy as np

from photzplug import Estimator, Gaussians, Sources
from photzplug.plugins.gpz.model import GPzModel, Prediction, known

Missing = Literal["skip", "marginalise"]


class GPzMember(Estimator):
    """`fit` sets `model_` to the fields of a `GPzModel`."""

    missing: Missing
    model_: dict[str, Any]

    def predict(self, sources: Sources) -> Gaussians:
        prediction = self.predict_terms(sources)
        return Gaussians(prediction.mean, prediction.sigma)

    def predict_terms(self, sources: Sources) -> Prediction:
        """The mean and the terms of the variance: NaN for rows that lack too many features."""
        features, errors = self._inputs(sources)
        rows = self._predictable(features, errors)
        terms = np.full((len(Prediction._fields), len(sources)), np.nan)
        model = GPzModel(**self.model_)
        terms[:, rows] = model.predict(features[rows], None if errors is None else errors[rows])
        return Prediction(*terms)

    def _predictable(self, features: np.ndarray, errors: np.ndarray | None) -> np.ndarray:
        cells = known(features, errors)
        return cells.sum(axis=1) >= (cells.shape[1] if self.missing == "skip" else 1)

    @abstractmethod
    def _inputs(self, sources: Sources) -> tuple[np.ndarray, np.ndarray | None]:
        """The features, and their errors if those are taken as noise."""
