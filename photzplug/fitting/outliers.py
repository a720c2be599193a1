"""The last stage of a fit: calibrating `p_outlier` on the scored rows."""

from __future__ import annotations

import numpy as np

from photzplug.fitting.state import Fit
from photzplug.metrics.figures import OUTLIER_LIMIT, scaled_errors
from photzplug.metrics.validation import Validation
from photzplug.model.outliers import OutlierCalibration


def trust_outlier_masses(fit: Fit) -> None:
    """Until spectra say otherwise, `p_outlier` is what each consensus itself says."""
    for chain in fit.chains.values():
        chain.outliers = dict.fromkeys(chain.consensuses, OutlierCalibration())


def calibrate_outliers(fit: Fit, validation: Validation, folds: np.ndarray) -> None:
    """Each fold's calibration is fitted without that fold. The scores then get its `p_outlier`."""
    for method in validation.methods:
        if (masses := method.rows.pop("outlier_mass", None)) is None:
            continue
        errors = scaled_errors(method.rows["z1_median"], validation.sources.z_spec)
        method.rows["p_outlier"] = calibrated = np.full(len(masses), np.nan)
        for fold, chain in fit.chains.items():
            seen = (folds != fold) & method.present
            found = OutlierCalibration.fit(masses[seen], np.abs(errors[seen]) > OUTLIER_LIMIT)
            chain.outliers[method.name] = found
            calibrated[folds == fold] = found.apply(masses[folds == fold])
