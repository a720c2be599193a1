"""From a source's inputs to the network's."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from photzplug.plugins.mixture.inputs import Inputs
from photzplug.plugins.mixture.photometry import Photometry
from photzplug.plugins.mixture.scaling import Scaling
from photzplug.plugins.mixture.tuning import MixtureTuning


@dataclass(frozen=True)
class Encoding:
    """Gives the magnitude, colours, errors, marks of unobserved bands, flags and columns."""

    photometry: Photometry
    scaling: Scaling
    tuning: MixtureTuning

    @classmethod
    def fit(
        cls, inputs: Inputs, unlabelled: Inputs, reference: int, tuning: MixtureTuning
    ) -> Encoding:
        # Sources with spectra are bright. Alone, they would pull faint colours towards theirs.
        flux, error = np.r_[inputs.flux, unlabelled.flux], np.r_[inputs.error, unlabelled.error]
        photometry = Photometry.fit(flux, error, reference)
        features = photometry.features(inputs.flux, inputs.error, tuning.noise_share)
        return cls(photometry, Scaling.fit(features, tuning.least_spread), tuning)

    @classmethod
    def from_state(cls, state: dict[str, Any], tuning: MixtureTuning) -> Encoding:
        return cls(Photometry(**state["photometry"]), Scaling(**state["scaling"]), tuning)

    def state(self) -> dict[str, Any]:
        return {"photometry": asdict(self.photometry), "scaling": asdict(self.scaling)}

    def encode(
        self, inputs: Inputs, dimming: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The network's inputs, and the reference magnitude from before any `dimming`."""
        tuning = self.tuning
        features = self.photometry.features(inputs.flux, inputs.error, tuning.noise_share)
        features[:, 0] -= dimming
        x = self.scaling.apply(features, tuning.input_limit)
        x[:, inputs.flux.shape[1] :] *= tuning.error_scale
        marks = tuning.gap_scale * np.isnan(inputs.flux), tuning.flag_scale * inputs.flags
        parts = [x, *marks, *inputs.columns]
        return np.concatenate(parts, axis=1, dtype=np.float32), features[:, 0]

    def jitter(self, n_inputs: int) -> np.ndarray:
        """The relative noise that training adds to each of the network's inputs."""
        n_bands = len(self.photometry.mean)
        counts = [1, n_bands - 1, n_bands, n_inputs - 2 * n_bands]
        return np.repeat([self.tuning.magnitude_jitter, 1, self.tuning.error_jitter, 0], counts)
