"""From a source's inputs to the network's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from photzplug.plugins.mixture.inputs import Inputs
from photzplug.plugins.mixture.photometry import Photometry
from photzplug.plugins.mixture.scaling import Scaling

LEAST_SPREAD = 0.02  # so that a colour or error that hardly varies is not blown up
ERROR_SCALE = 0.5
GAP_SCALE = 2.0
FLAG_SCALE = 2.0
MAGNITUDE_JITTER = 2.0  # relative to the colours': these carry over best to other samples
ERROR_JITTER = 2.0


@dataclass(frozen=True)
class Encoding:
    """Gives the magnitude, colours, errors, marks of unobserved bands, flags and columns."""

    photometry: Photometry
    scaling: Scaling

    @classmethod
    def fit(cls, inputs: Inputs, unlabelled: Inputs, reference: int) -> Encoding:
        # Sources with spectra are bright. Alone, they would pull faint colours towards theirs.
        flux, error = np.r_[inputs.flux, unlabelled.flux], np.r_[inputs.error, unlabelled.error]
        photometry = Photometry.fit(flux, error, reference)
        features = photometry.features(inputs.flux, inputs.error)
        return cls(photometry, Scaling.fit(features, LEAST_SPREAD))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Encoding:
        return cls(Photometry(**state["photometry"]), Scaling(**state["scaling"]))

    def encode(
        self, inputs: Inputs, dimming: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The network's inputs, and the reference magnitude from before any `dimming`."""
        features = self.photometry.features(inputs.flux, inputs.error)
        features[:, 0] -= dimming
        x = self.scaling.apply(features)
        x[:, inputs.flux.shape[1] :] *= ERROR_SCALE
        parts = [x, GAP_SCALE * np.isnan(inputs.flux), FLAG_SCALE * inputs.flags, *inputs.columns]
        return np.concatenate(parts, axis=1, dtype=np.float32), features[:, 0]

    def jitter(self, n_inputs: int) -> np.ndarray:
        """The relative noise that training adds to each of the network's inputs."""
        n_bands = len(self.photometry.mean)
        counts = [1, n_bands - 1, n_bands, n_inputs - 2 * n_bands]
        return np.repeat([MAGNITUDE_JITTER, 1, ERROR_JITTER, 0], counts)
