"""Learning each band's zero point and scatter from the fits of many sources."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from photzplug.plugins.sed.matches import Fits
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.parameters import Parameters, diagonal


def offset_covariance(model: SedModel, own: np.ndarray | None = None) -> np.ndarray:
    """The prior on the offsets: a part for each band, and a part that an instrument shares."""
    settings, same = model.settings, model.projection.passbands.same_instrument
    own = np.full(len(same), settings.band_offset**2) if own is None else own
    return np.asarray(np.diag(own) + settings.instrument_offset**2 * same)


def fit_offsets(model: SedModel, fits: Sequence[Fits]) -> dict[str, np.ndarray]:
    """Their prior has heavy tails, so one wild band moves alone."""
    settings, offsets = model.settings, model.parameters.offsets
    curvature = np.zeros((len(offsets), len(offsets)))
    gradient = np.zeros(len(offsets))
    for fit in fits:
        curvature += np.tensordot(fit.weight, fit.precision, 1)
        gradient += fit.weight @ fit.pull
    # The model's own errors do not average away, so many rows count for no more than some.
    damping = 1 / (1 + sum(fit.share.sum() for fit in fits) / settings.offset_rows)
    curvature, gradient = damping * curvature, damping * (gradient + curvature @ offsets)
    freedom, own = settings.offset_freedom, np.full(len(offsets), settings.band_offset**2)
    for _ in range(10):
        precision = np.linalg.inv(offset_covariance(model, own))
        offsets = np.linalg.solve(curvature + precision, gradient)
        alone = own * (precision @ offsets)
        own = (freedom * settings.band_offset**2 + alone**2) / freedom
    return {"offsets": offsets}


def fit_scatter(model: SedModel, fits: Sequence[Fits], start: Parameters) -> dict[str, np.ndarray]:
    """MacKay's (1992) update of each variance, shrunk toward its value in `start`."""
    now, same = model.parameters, model.projection.passbands.same_instrument
    found, due = np.zeros((2, 3, len(same)))
    for fit in fits:
        squares, precisions = fit.pull**2, diagonal(fit.precision)
        found += fit.weight @ np.array([squares, (fit.pull @ same) ** 2, squares * fit.noise])
        due[0] += fit.share @ precisions
        due[1] += diagonal(same @ np.tensordot(fit.share, fit.precision, 1) @ same)
        due[2] += fit.share @ (precisions * fit.noise)
    variances = np.array([now.scatter, now.instrument_scatter, now.error_scale]) ** 2
    priors = np.array([start.scatter, start.instrument_scatter, start.error_scale]) ** 2
    found[:2] *= variances[:2]
    due[:2] *= variances[:2]
    rows = model.settings.noise_rows
    scatter, shared, scale = np.sqrt((variances * found + rows * priors) / (due + rows))
    return {
        "scatter": scatter,
        "instrument_scatter": shared,
        "error_scale": scale.clip(*model.settings.error_scales) * (start.error_scale > 0),
    }
