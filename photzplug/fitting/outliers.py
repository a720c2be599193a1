"""The last stage of a fit: calibrating `p_outlier` on the scored rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from photzplug.fitting.state import Fit
from photzplug.metrics.figures import OUTLIER_LIMIT, scaled_errors
from photzplug.metrics.validation import Validation
from photzplug.model.novelty import LEAST_ROWS
from photzplug.model.outliers import OutlierCalibration

# With no template fit, the ln odds outside the training data rise by this over the root of the
# number of spectra. Fits that left out each field of benchmarks/outliers.py in turn gave near 8.
_EXTRAPOLATION = 6.0


def trust_outlier_masses(fit: Fit) -> None:
    """Until spectra say otherwise, `p_outlier` is what each consensus itself says."""
    for chain in fit.chains.values():
        chain.outliers = dict.fromkeys(chain.consensuses, OutlierCalibration())


def calibrate_outliers(fit: Fit, validation: Validation, folds: np.ndarray) -> None:
    """Each fold's calibration is fitted without that fold. The scores then get its `p_outlier`."""
    assert validation.flags is not None
    for method in validation.methods:
        if (masses := method.rows.pop("outlier_mass", None)) is None:
            continue
        errors = scaled_errors(method.rows["z1_median"], validation.sources.z_spec)
        method.rows["p_outlier"] = calibrated = np.full(len(masses), np.nan)
        outside = _EXTRAPOLATION / np.sqrt(max(method.present.sum(), LEAST_ROWS))
        for fold, chain in fit.chains.items():
            seen = (folds != fold) & method.present
            found = OutlierCalibration.fit(masses[seen], np.abs(errors[seen]) > OUTLIER_LIMIT)
            if method.name == "trained":
                found = replace(found, outside=float(outside))
            chain.outliers[method.name], own = found, folds == fold
            calibrated[own] = found.apply(masses[own], validation.flags[own])
