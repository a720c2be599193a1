"""GPz as a member of the hybrid."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from photzplug import ConfigError, Sources, TooFewRowsError, Training
from photzplug.plugins.gpz import bands as coverage
from photzplug.plugins.gpz.member import GPzMember, Missing
from photzplug.plugins.gpz.training import Settings, train
from photzplug.plugins.robust import has_wild_colour, is_wild

MIN_ROWS = 20
MIN_VALIDATION_SHARE = 0.05


@dataclass
class GPz(Settings, GPzMember):
    """GPz, the sparse Gaussian process of Almosallam et al. (2016): one Gaussian per source.

        z ~ Normal(t.x + phi(x).w, exp(b + phi(x).v)),    phi_j = exp(-|G_j (x - p_j)|^2 / 2)

    The weights w are integrated out, and the rest maximise the marginal likelihood (Almosallam et
    al. 2016, arXiv:1604.03593). The linear trend t, which the paper lacks, is a ridge regression.

    Args:
        n_basis: Basis functions. There is at most one for each ten training rows.
        covariance: The bases' shapes: G (global) or V (variable), then L (one length),
            D (diagonal) or C (full).
        heteroscedastic: Whether the noise varies with the features.
        decorrelate: Whether to turn the features to their principal axes and whiten them.
        max_iter: The most iterations of L-BFGS.
        patience: Stop after this many iterations with no new best on the held-out rows.
        bands: The bands to use. By default they are chosen by coverage.
        band_choice: Where that choice starts: "grow" from the reference band, or from the
            "best_five" bands (Duncan et al. 2018b, section 3.1).
        errors: Take the magnitude errors as further "features", as input "noise", or "none".
        missing: "skip" a source that lacks a band, or "marginalise" over that band.
    """

    name: ClassVar[str] = "gpz"

    bands: list[str] | None = None
    band_choice: Literal["grow", "best_five"] = "grow"
    errors: Literal["features", "noise", "none"] = "features"
    missing: Missing = "skip"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bands is not None and not 0 < len(self.bands) == len(set(self.bands)):
            raise ValueError("bands must name at least one band, and each only once")

    def fit(self, training: Training) -> None:
        self.bands_ = list(self.bands or self._choose_bands(training))
        features, errors = self._inputs(training.sources)
        rows = self._predictable(features, errors) & (training.weights > 0)
        # One wild row would set the scale and the axes on which all the others are seen.
        usable = features[rows]
        rows[rows] = ~(has_wild_colour(usable[:, : len(self.bands_)]) | is_wild(usable).any(axis=1))
        self._require_enough(np.isfinite(features[rows]))
        n_rows, validation = int(rows.sum()), training.validation[rows]
        if not MIN_VALIDATION_SHARE <= validation.mean() <= 0.5:  # the bands' cut fell unevenly
            validation = training.rng.permutation(n_rows) < n_rows // 9
        model, self.n_iter_ = train(
            features[rows],
            None if errors is None else errors[rows],
            training.z[rows],
            training.weights[rows],
            validation,
            self,
            training.rng,
        )
        self._keep(model)
        self.n_basis_ = len(model.w)
        self.notes_ = []
        if self.n_basis_ < self.n_basis:
            self.notes_.append(
                f"{n_rows} training sources support {self.n_basis_} bases, not {self.n_basis}."
            )

    def _require_enough(self, known: np.ndarray) -> None:
        counts = known[:, : len(self.bands_)].sum(axis=0)
        if counts.min() < MIN_ROWS:
            scarce = self.bands_ if self.missing == "skip" else [self.bands_[counts.argmin()]]
            raise TooFewRowsError(
                f"GPz needs {MIN_ROWS} training sources with magnitudes in {', '.join(scarce)}, "
                f"but there are {counts.min()}"
            )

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
        labelled = self._usable(sources)[training.weights > 0]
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
        return [names[band] for band in coverage.choose(usable, start, len(labelled), MIN_ROWS)]
