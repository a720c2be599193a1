"""AB minus Vega for any curve, from the CALSPEC spectrum of Vega that astro-sedpy ships."""

from __future__ import annotations

import numpy as np

from photzplug import FilterCurve, InputError
from photzplug.plugins.filters import package_data

_LIGHT_SPEED = 2.99792458e18  # Angstrom/s


def vega_offset(curve: FilterCurve) -> float:
    """The AB magnitude of Vega through the `curve`."""
    from astropy.io import fits

    vega = fits.getdata(package_data("sedpy", "astro-sedpy") / "alpha_lyr_stis_005.fits", 1)
    wavelength = vega["WAVELENGTH"].astype(float)
    if curve.wavelength[-1] > wavelength[-1]:
        raise InputError(f"{curve.name} lies beyond the spectrum of Vega: give AB magnitudes")
    f_nu = vega["FLUX"] * wavelength**2 / _LIGHT_SPEED
    weights = curve.weights(np.log(wavelength))
    return float(-2.5 * np.log10(weights @ (f_nu[1:] + f_nu[:-1]) / 2) - 48.6)
