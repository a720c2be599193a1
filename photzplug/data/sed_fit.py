"""What an estimator that fits SEDs can show of its fit, for `plot` and the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class BestSed:
    """A source's likeliest SED at one redshift. Fluxes are in microjansky.

    Args:
        component: What kind of SED it is.
        wavelength: Observed, in Angstrom.
        f_nu: The SED at those wavelengths.
        bands: Those that were fitted.
        pivots: Their pivot wavelengths, in Angstrom.
        model_flux: The SED through each band.
        flux: The source's own, with any offsets taken out. NaN where it was not observed.
        error: Its 1-sigma error.
        bad_band: A band that the fit left out for this source, if any.
    """

    component: str
    wavelength: np.ndarray
    f_nu: np.ndarray
    bands: list[str]
    pivots: np.ndarray
    model_flux: np.ndarray
    flux: np.ndarray
    error: np.ndarray
    bad_band: str | None


@dataclass(frozen=True, eq=False)
class PhotometryFit:
    """How a catalogue differs from an SED model, in magnitudes of the catalogue less the model.

    Args:
        bands: Those that were fitted.
        offsets: For each: its `pivot` in Angstrom, its `offset`, that offset's `error`, its
            `scatter` beyond the stated errors, and the `error_scale` on those (0 if left out).
        residuals: In bins of rest `wavelength`: the `median`, `low` (16%) and `high` (84%) of the
            residuals, and their `count`.
    """

    bands: Sequence[str]
    offsets: Mapping[str, np.ndarray]
    residuals: Mapping[str, np.ndarray]
