"""GPz as a member of the hybrid."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from photzplug import ConfigError, Estimator, Gaussians, Sources, TooFewRowsError, Training
from photzplug.plugins.gpz import bands as coverage
from photzplug.plugins.gpz.model import GPzModel
from photzplug.plugins.gpz.parameters import Covariance
from photzplug.plugins.gpz.training import Settings, train

Missing = Literal["skip", "marginalise"]

MIN_ROWS = 20
ROWS_PER_BASIS = 10
MIN_VALIDATION_SHARE = 0.05


@dataclass
class GPz(Estimator):
    """GPz, the sparse Gaussian process of Almosallam et al. (2016): one Gaussian per source."""

    name: ClassVar[str] = "gpz"

    bands: list[str] | None = None
    band_choice: Literal["grow", "best_five"] = "grow"
    n_basis: int = 25
    covariance: Covariance = "VC"
    errors: Literal["features", "noise", "none"] = "features"
    heteroscedastic: bool = True
    max_iter: int = 200
    missing: Missing = "skip"

    def __post_init__(self) -> None:
        if self.n_basis < 1 or self.max_iter < 1:
            raise ValueError("n_basis and max_iter must be at least 1")
        if self.bands is not None and not 0 < len(self.bands) == len(set(self.bands)):
            raise ValueError("bands must name at least one band, and each only once")

    def fit(self, training: Training) -> None:
        self.bands_ = list(self.bands or self._choose_bands(training))
        features, errors = self._inputs(training.sources)
        rows = predictable(features, self.missing) & (training.weights > 0)
        n_rows = int(rows.sum())
        if n_rows < MIN_ROWS:
            raise TooFewRowsError(
                f"GPz needs {MIN_ROWS} training sources with magnitudes in "
                f"{', '.join(self.bands_)}, but there are {n_rows}"
            )
        validation = training.validation[rows]
        if not MIN_VALIDATION_SHARE <= validation.mean() <= 0.5:  # the bands' cut fell unevenly
            validation = training.rng.permutation(n_rows) < n_rows // 9
        self.n_basis_ = min(self.n_basis, n_rows // ROWS_PER_BASIS)
        model, self.n_iter_ = train(
            features[rows],
            None if errors is None else errors[rows],
            training.z[rows],
            training.weights[rows] / training.weights[rows].mean(),
            validation,
            Settings(self.n_basis_, self.covariance, self.heteroscedastic, max_iter=self.max_iter),
            training.rng,
        )
        self.model_ = vars(model)

    def predict(self, sources: Sources) -> Gaussians:
        return gaussians(self.model_, *self._inputs(sources), self.missing)

    def _usable(self, sources: Sources) -> np.ndarray:
        if self.errors == "none":
            return sources.detected
        return np.isfinite(sources.magnitude_errors) & (sources.magnitude_errors > 0)

    def _inputs(self, sources: Sources) -> tuple[np.ndarray, np.ndarray | None]:
        columns = sources.band_indices(self.bands_)
        usable = self._usable(sources)[:, columns]
        magnitudes = np.where(usable, sources.magnitudes[:, columns], np.nan)
        if self.errors == "none":
            return magnitudes, None
        errors = np.where(usable, sources.magnitude_errors[:, columns], np.nan)
        if self.errors == "noise":
            return magnitudes, errors
        return np.hstack([magnitudes, np.log(errors)]), None

    def _choose_bands(self, training: Training) -> list[str]:
        sources = training.sources
        if not sources.bands:
            raise ConfigError("GPz needs photometry; list the catalogue's bands under [bands]")
        labelled = self._usable(sources)
        # A band that the training rows lack is of no use, however well it covers the rest.
        trainable = labelled.sum(axis=0) >= MIN_ROWS
        if not trainable.any():
            raise TooFewRowsError(
                f"GPz needs {MIN_ROWS} training sources with a magnitude in some band, "
                f"but there are {labelled.sum(axis=0).max()}"
            )
        usable = labelled
        if len(training.unlabelled):
            usable = np.concatenate([labelled, self._usable(training.unlabelled)])
        usable = usable[:, trainable]
        names = [band for band, kept in zip(sources.bands, trainable, strict=True) if kept]
        if self.band_choice == "best_five":
            start = coverage.best_set(usable)
        elif sources.reference_band in names:
            start = [names.index(sources.reference_band)]
        else:
            start = coverage.best_set(usable, 1)
        return [names[band] for band in coverage.grow(usable, start)]


def predictable(features: np.ndarray, missing: Missing) -> np.ndarray:
    known = np.isfinite(features)
    return known.all(axis=1) if missing == "skip" else known.any(axis=1)


def gaussians(
    state: dict[str, Any], features: np.ndarray, errors: np.ndarray | None, missing: Missing
) -> Gaussians:
    """A saved model's P(z), which is absent for the rows that lack too many features."""
    rows = predictable(features, missing)
    prediction = GPzModel(**state).predict(features[rows], None if errors is None else errors[rows])
    mean, sigma = np.full((2, len(features)), np.nan)
    mean[rows], sigma[rows] = prediction.mean, prediction.sigma
    return Gaussians(mean, sigma)
