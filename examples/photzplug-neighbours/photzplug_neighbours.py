from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

import photzplug


def colours(sources: photzplug.Sources) -> np.ndarray:
    """The reference magnitude, and the colours of adjacent bands. NaN where undetected."""
    return np.column_stack([sources.magnitude(), np.diff(sources.magnitudes, axis=1)])


@dataclass
class Neighbours(photzplug.Estimator):
    """The redshifts of the training sources that are nearest in colour."""

    name = "neighbours"

    k: int = 15
    width: float = 0.03

    def __post_init__(self) -> None:
        if self.k < 2 or not self.width > 0:
            raise ValueError("k must be at least 2, and width above 0")

    def fit(self, training: photzplug.Training) -> None:
        if len(training.z) < self.k:
            raise photzplug.TooFewRowsError(f"it needs {self.k} spectra")
        features = np.ma.masked_invalid(colours(training.sources))
        self.centre_ = features.mean(axis=0).filled(0)
        self.scale_ = np.maximum(features.std(axis=0).filled(np.inf), 0.01)
        self.points_ = self.place(training.sources)
        self.z_, self.weights_ = training.z, training.weights

    def place(self, sources: photzplug.Sources) -> np.ndarray:
        """Standardised colours. One that is missing is taken to be typical."""
        return np.nan_to_num((colours(sources) - self.centre_) / self.scale_)

    def predict(self, sources: photzplug.Sources) -> photzplug.Mixture:
        _, nearest = KDTree(self.points_).query(self.place(sources), self.k)
        z, weights = self.z_[nearest], self.weights_[nearest]
        weights[~sources.detected.any(axis=1)] = 0  # No photometry, so no opinion.
        return photzplug.Mixture(weights, z, self.width * (1 + z))


@photzplug.hookimpl
def photzplug_estimators() -> list[type[photzplug.Estimator]]:
    return [Neighbours]
