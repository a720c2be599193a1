"""Compresses mock sources into a mixture of Gaussians in rest-frame ln(f_nu)."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from .luminosity_functions import apparent_magnitudes, luminosity_functions, sky_densities
from .sampling import Sample
from .spectra import visual_flux, windows

AXES = 8
_FAINTEST_FLUX = 1e-5  # Of that at 5500 Angstrom. No survey measures less, and its log is wild.

# Sources are compared as surveys see them: in bands, most of which fall in the rest-frame optical.
_BANDS = np.exp(np.arange(np.log(950), np.log(2.5e5), 0.05))
_BAND_WIDTH = 0.04
_BAND_WEIGHTS = np.interp(
    np.log(_BANDS),
    np.log([950, 1300, 2500, 3600, 7000, 2e4, 5e4, 1.2e5, 2.5e5]),
    [0.15, 0.45, 0.65, 1.3, 1.2, 0.6, 0.35, 0.12, 0.08],
)


@dataclass(frozen=True)
class Component:
    """One Gaussian: ln(f_nu) = `ln_sed` + theta . `axes`, with theta a unit normal.

    Attributes:
        ln_sed: The mean, for f_nu = 1 at 5500 Angstrom.
        axes: The change in ln(f_nu) along each principal axis.
        ln_density: ln of the number per Mpc^3 and magnitude, by redshift and absolute magnitude.
        log_mass_to_light: The mean of log10(mass) + 0.4 M, then its slope along each axis.
        log_mass_scatter: The scatter about that, in dex.
        sample_shares: The share of its members that come from each sample.
    """

    ln_sed: np.ndarray
    axes: np.ndarray
    ln_density: np.ndarray
    log_mass_to_light: np.ndarray
    log_mass_scatter: float
    sample_shares: np.ndarray


def compress(samples: list[Sample], count: int, depth: float, seed: int) -> list[Component]:
    """Groups sources by their colours with weighted k-means, and describes each group.

    Args:
        samples: The kinds of source that share these components.
        count: The number of components.
        depth: The faintest apparent magnitude at which such sources are told apart.
        seed: For the k-means.

    Returns:
        The components, from blue to red.
    """
    seds = np.vstack([sample.seds for sample in samples])
    seds = np.maximum(seds / visual_flux(seds)[:, None], _FAINTEST_FLUX)
    origins = np.repeat(np.arange(len(samples)), [len(sample.u) for sample in samples])
    mass_to_light = np.concatenate([s.log_mass + 0.4 * s.absolute_magnitudes for s in samples])
    weights = _importance(samples, depth)

    ln_bands = np.log(seds @ windows(_BANDS, _BAND_WIDTH)).astype(np.float64)
    grey = np.average(ln_bands, axis=1, weights=_BAND_WEIGHTS**2, keepdims=True)
    colours = (ln_bands - grey) * _BAND_WEIGHTS
    labels = KMeans(count, n_init=4, random_state=seed).fit_predict(colours, sample_weight=weights)
    densities = sum(
        luminosity_functions(sample, labels[origins == index], count)
        for index, sample in enumerate(samples)
    )

    components = []
    for label, ln_density in enumerate(np.log(densities)):
        members = labels == label
        share = weights[members] / weights[members].sum()
        # The columns are orthonormal under the weights, so each regression is one product.
        design = np.column_stack([np.ones(len(share)), _principal_scores(colours[members], share)])
        shape = (design.T * share) @ np.log(seds[members])
        mass = (design.T * share) @ mass_to_light[members]
        scatter = np.sqrt(share @ (mass_to_light[members] - design @ mass) ** 2)
        mix = np.bincount(origins[members], share, len(samples))
        components.append(Component(shape[0], shape[1:], ln_density, mass, scatter, mix))
    ultraviolet = windows(2500.0, 0.1)
    return sorted(components, key=lambda component: -component.ln_sed @ ultraviolet)


def _importance(samples: list[Sample], depth: float) -> np.ndarray:
    """Weights under which every magnitude counts alike, and rare sources are lifted."""
    magnitudes = np.concatenate([apparent_magnitudes(sample, 1e4) for sample in samples])
    weights = np.concatenate([sky_densities(sample) for sample in samples])
    magnitude_bins = np.clip(magnitudes, 15, depth).astype(int)
    weights *= (magnitudes > 14) & (magnitudes < depth)
    weights /= np.bincount(magnitude_bins, weights)[magnitude_bins] + 1e-300
    redshift_bins = (np.concatenate([sample.u for sample in samples]) / 0.3).astype(int)
    by_redshift = np.bincount(redshift_bins, weights) / weights.sum()
    weights /= np.sqrt(by_redshift[redshift_bins] + 1e-3)
    return (weights / weights.max()) ** 0.6 + 1e-9


def _principal_scores(colours: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The first principal components of the weighted rows, each with unit variance."""
    centred = colours - share @ colours
    variances, vectors = np.linalg.eigh((centred.T * share) @ centred)
    leading = vectors[:, ::-1][:, :AXES]
    # The sign of an eigenvector is arbitrary: fix it, so that a rebuilt file is the same.
    leading *= np.sign(leading[np.abs(leading).argmax(axis=0), np.arange(AXES)])
    return centred @ leading / np.sqrt(variances[::-1][:AXES])
