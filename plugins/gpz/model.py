"""A trained GPz model and its predictions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from photzplug._ext import gpz as kernels
from photzplug.plugins.gpz import forms
from photzplug.plugins.gpz.tuning import GPzTuning
from photzplug.plugins.gpz.uncertain import average_over_inputs


class Prediction(NamedTuple):
    """A Gaussian per row. Its variance has a term for each thing that is not known."""

    mean: np.ndarray
    density_variance: np.ndarray  # from the sparseness of the training rows nearby
    noise_variance: np.ndarray  # from the scatter of redshifts at these features
    input_variance: np.ndarray  # from noisy or missing features

    @property
    def sigma(self) -> np.ndarray:
        return np.sqrt(self.density_variance + self.noise_variance + self.input_variance)


@dataclass(frozen=True, eq=False)
class GPzModel:
    """z ~ Normal(z_mean + trend.x + phi.w, exp(b + phi.v)), for x = (features - offset) / scale.

    phi_j = exp(-|shapes_j (rotation x - centres_j)|^2 / 2), and w has the covariance
    `w_covariance`. Missing features are drawn from a Gaussian mixture that describes x: its
    `components` are forms (see forms.py) with the weights `shares`.
    """

    offset: np.ndarray
    scale: np.ndarray
    rotation: np.ndarray
    centres: np.ndarray
    shapes: np.ndarray
    components: np.ndarray
    shares: np.ndarray
    z_mean: float
    trend: np.ndarray
    w: np.ndarray
    w_covariance: np.ndarray
    v: np.ndarray
    b: float
    single_precision: bool
    tuning: GPzTuning = field(default_factory=GPzTuning)

    def state(self) -> dict[str, Any]:
        """The fields that were learned."""
        return {name: value for name, value in vars(self).items() if name != "tuning"}

    def predict(self, features: np.ndarray, errors: np.ndarray | None = None) -> Prediction:
        """Average over the features that are not finite, and over any 1-sigma `errors`."""
        features = np.ascontiguousarray(features, dtype=np.float64)
        terms = np.full((4, len(features)), np.nan)
        if errors is None:
            with np.errstate(all="ignore"):
                whole = np.isfinite(features @ np.ones(features.shape[1]))
            if whole.all():
                terms = self._predict_exact(features)
            else:
                terms[:, whole] = self._predict_exact(features[whole])
        if len(rows := np.flatnonzero(np.isnan(terms[0]))):
            terms[:, rows] = self._predict_uncertain(features[rows], errors)
        return Prediction(*terms)

    def _predict_exact(self, features: np.ndarray) -> np.ndarray:
        rotation, centres, shapes = self.rotation, self.centres, self.shapes
        identity, out = np.eye(len(rotation)), np.zeros((4, len(features)))
        if (shapes == shapes[0]).all():  # A shape that all share need only be applied once.
            rotation, centres = shapes[0] @ rotation, centres @ shapes[0].T
            shapes = np.broadcast_to(identity, shapes.shape)
        diagonal = not (shapes * (1 - identity)).any()
        coefficients = forms.pack(forms.square(forms.roots_of(centres, shapes, None)), diagonal)
        projection, coefficients, readout = (
            np.ascontiguousarray(array, dtype=np.float32 if self.single_precision else np.float64)
            for array in (
                [*rotation, self.trend],
                coefficients,
                [*self.w_covariance, self.w, self.v],
            )
        )
        offset, inverse_scale = np.ascontiguousarray(self.offset), 1 / self.scale
        kernels.predict(
            features, offset, inverse_scale, projection, coefficients, readout,
            self.z_mean, self.b, out,
        )  # fmt: skip
        return out

    def _predict_uncertain(self, features: np.ndarray, errors: np.ndarray | None) -> Prediction:
        x, sigma = standardise(features, errors, self.offset, self.scale)
        mean = average_over_inputs(self, x, sigma)
        noise = np.exp(mean.ln_noise) * (1 + mean.ln_noise_variance / 2)
        return Prediction(mean.z, mean.density, noise, mean.z_variance)


def known(features: np.ndarray, errors: np.ndarray | None) -> np.ndarray:
    """As in GPz++, a feature is missing if it is not finite, or its error is unusable."""
    if errors is None:
        return np.isfinite(features)
    return np.isfinite(features) & np.isfinite(errors) & (errors >= 0)


def standardise(
    features: np.ndarray, errors: np.ndarray | None, offset: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Both are NaN where the feature is not `known`."""
    cells = known(features, errors)
    x = np.where(cells, (features - offset) / scale, np.nan)
    return x, None if errors is None else np.where(cells, errors / scale, np.nan)
