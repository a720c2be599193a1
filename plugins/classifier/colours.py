"""Where a source lies in colour and magnitude."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from photzplug import Sources
from photzplug.plugins.classifier.settings import Settings
from photzplug.plugins.mixture.photometry import Photometry
from photzplug.toolkit import AB_ZERO_POINT, MAGS_PER_LN_FLUX


@dataclass(frozen=True)
class Located:
    """One entry for each source.

    Attributes:
        magnitude: AB, in the reference band.
        colours: Of neighbouring bands, in ln flux.
        ln_errors: Of each band, NaN where it was not observed.
        ln_odds: Between two classes, from the estimators and the shape; None with no estimators.
        by_shape: The ln likelihood ratio of the shape alone, or 0.
    """

    magnitude: np.ndarray
    colours: np.ndarray
    ln_errors: np.ndarray
    ln_odds: np.ndarray | None = None
    by_shape: np.ndarray | float = 0.0

    def inputs(self, with_brightness: bool) -> np.ndarray:
        """For the networks. Errors count as brightness, since they give it away."""
        parts = [v[:, None] for v in (self.ln_odds, self.by_shape) if isinstance(v, np.ndarray)]
        parts += [self.magnitude[:, None], self.ln_errors] if with_brightness else []
        return np.concatenate([self.colours, *parts], axis=1, dtype=np.float32)


@dataclass(frozen=True)
class Colours:
    """A few well-measured `bands`, with the fields of the `Photometry` that fills their gaps."""

    bands: list[str]
    photometry: dict[str, Any]

    @classmethod
    def fit(cls, sources: Sources, settings: Settings) -> Colours:
        """From many bands, it takes an even spread of those that detect most sources."""
        counts = (sources.flux > 3 * sources.error).sum(axis=0)
        kept = np.flatnonzero(np.isfinite(sources.flux).any(axis=0))
        if len(kept) > settings.most_bands:
            least = min(counts.max() / 2, np.sort(counts)[-settings.most_bands])
            kept = kept[counts[kept] >= least]
            kept = kept[np.linspace(0, len(kept) - 1, settings.most_bands).round().astype(int)]
        bands, named = [sources.bands[place] for place in kept], sources.reference_band
        reference = bands.index(named) if named in bands else int(np.argmax(counts[kept]))
        fitted = Photometry.fit(sources.flux[:, kept], sources.error[:, kept], reference)
        return cls(bands, vars(fitted))

    def locate(self, sources: Sources, settings: Settings) -> Located:
        places, photometry = sources.band_indices(self.bands), Photometry(**self.photometry)
        flux, error = sources.flux[:, places], sources.error[:, places]
        features = photometry.features(flux, error, settings.noise_share).astype(np.float32)
        band = photometry.reference
        zero = float(photometry.mean[band] - np.log(photometry.softening[band] / 2))
        magnitude = AB_ZERO_POINT + MAGS_PER_LN_FLUX * (features[:, 0] + zero)
        return Located(magnitude, features[:, 1 : len(places)], features[:, len(places) :])
