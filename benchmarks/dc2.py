"""Rubin's simulated DC2 sample, as shipped in pz-rail-base (the `benchmark` extra)."""

from __future__ import annotations

from importlib.metadata import distribution
from typing import Literal, NamedTuple

import h5py
import numpy as np

BANDS = ("u", "g", "r", "i", "z", "y")
MAGNITUDE_LIMITS = np.array([27.79, 29.04, 29.06, 28.62, 27.98, 27.05])  # RAIL's defaults
NON_DETECTION = 99.0


class Sample(NamedTuple):
    """Magnitudes and errors have shape (rows, bands), and are as the file has them."""

    ids: np.ndarray
    magnitudes: np.ndarray
    errors: np.ndarray
    z: np.ndarray

    @property
    def detected(self) -> np.ndarray:
        return np.isfinite(self.magnitudes) & (self.magnitudes != NON_DETECTION)

    def gpz_features(self) -> np.ndarray:
        """Magnitudes and log errors, with non-detections replaced as RAIL's GPz does."""
        magnitudes = np.where(self.detected, self.magnitudes, MAGNITUDE_LIMITS)
        return np.hstack([magnitudes, np.log(np.where(self.detected, self.errors, np.e))])


def load(part: Literal["training", "validation"]) -> Sample:
    """The 10,225 training rows or the 20,449 validation rows."""
    name = f"rail/examples_data/testdata/test_dc2_{part}_9816.hdf5"
    with h5py.File(str(distribution("pz-rail-base").locate_file(name))) as file:
        table = file["photometry"]
        magnitudes, errors = (
            np.column_stack([table[f"{prefix}_{band}_lsst"][:] for band in BANDS]).astype(float)
            for prefix in ("mag", "mag_err")
        )
        return Sample(table["id"][:], magnitudes, errors, table["redshift"][:].astype(float))
