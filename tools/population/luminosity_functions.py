"""The true number of sources that a sample stands for: by component, and source by source."""

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.ndimage import gaussian_filter

from photzplug.astro.cosmology import luminosity_distance
from photzplug.toolkit import comoving_volume

from .sampling import LAST_U, Sample
from .spectra import LN_WAVELENGTH, windows

_MAGNITUDE_STEP = 0.25
_SIZE_STEP = 0.4 * _MAGNITUDE_STEP  # So that a step in size moves a source one step in magnitude.
U = np.linspace(0, LAST_U, 62)
ABSOLUTE_MAGNITUDES = np.arange(-32, -5.9, _MAGNITUDE_STEP)
_LOG_SIZES = np.arange(0, 20, _SIZE_STEP)
_SMOOTHING = (1.6, 1.8, 0.7)  # In steps of u, of size, and of light per unit size.
_STRAYS = 1e-3  # The share of sources that may be in any component, wherever they are.


def luminosity_functions(sample: Sample, labels: np.ndarray, count: int) -> np.ndarray:
    """The number per Mpc^3 and magnitude in each component.

    phi_k(M, z) = integral of n(s, z) p(k, M + 2.5 s | s, z) ds, where s is log10 of the size. Only
    p is estimated from the sample. It varies slowly, so the bright tail and the steep evolution
    are those of the abundance n, with no blur or noise from sampling.

    Args:
        sample: The mock sources.
        labels: The component of each.
        count: The number of components.

    Returns:
        An array of shape (count, len(U), len(ABSOLUTE_MAGNITUDES)).
    """
    light = np.rint((sample.absolute_magnitudes + 2.5 * sample.log_size) / _MAGNITUDE_STEP)
    light_steps = np.arange(light.min() - 3, light.max() + 4).astype(int)
    size = np.rint(sample.log_size / _SIZE_STEP).astype(int)
    cells = (np.rint(sample.u / U[1]), size - size.min(), light - light_steps[0])
    shares = np.zeros((count, len(U), np.ptp(size) + 1, len(light_steps)))
    np.add.at(shares, (labels, *np.array(cells, int)), 1)
    shares = gaussian_filter(shares, _SMOOTHING, axes=(1, 2, 3), truncate=6)

    def normalised(counts: np.ndarray) -> np.ndarray:
        return counts / np.maximum(counts.sum(axis=(0, 3), keepdims=True), 1e-300)

    shares = normalised(
        normalised(shares) + _STRAYS * normalised(shares.sum((1, 2), keepdims=True))
    )
    abundance = sample.abundance(np.expm1(U), _LOG_SIZES)
    magnitude_steps = np.rint(ABSOLUTE_MAGNITUDES / _MAGNITUDE_STEP).astype(int)
    density = np.zeros((count, len(U), len(ABSOLUTE_MAGNITUDES)))
    for index, step in enumerate(light_steps):
        sizes = np.clip(step - magnitude_steps, 0, len(_LOG_SIZES) - 1)
        sampled = np.clip(sizes, size.min(), size.max()) - size.min()
        density += 0.4 * abundance[:, sizes] * shares[..., index][:, :, sampled]
    return density


def sky_densities(sample: Sample) -> np.ndarray:
    """The number of real sources per steradian that each mock source stands for."""
    z = np.expm1(sample.u)
    table = np.log(sample.abundance(np.expm1(U), _LOG_SIZES))
    true = np.exp(RegularGridInterpolator((U, _LOG_SIZES), table)((sample.u, sample.log_size)))
    drawn, edges = np.histogram(sample.u, 20, (0, LAST_U))
    per_u = np.interp(sample.u, (edges[1:] + edges[:-1]) / 2, drawn / edges[1])
    return true * comoving_volume(z) * (1 + z) * np.ptp(sample.log_size) / per_u


def apparent_magnitudes(sample: Sample, wavelength: float) -> np.ndarray:
    """AB magnitudes in a broad band near an observed wavelength, or at rest 1500 A if redder."""
    centres = LN_WAVELENGTH[::10]
    rest = np.maximum(np.log(wavelength) - sample.u, np.log(1500))
    bands = sample.seds @ windows(np.exp(centres), 0.06)
    flux = bands[np.arange(len(rest)), np.abs(centres - rest[:, None]).argmin(axis=1)]
    z = np.expm1(sample.u)
    return 5 * np.log10(luminosity_distance(z) * 1e5) - 2.5 * np.log10(flux * (1 + z))
