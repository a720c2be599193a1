"""Galaxies of known mass and absolute magnitudes, made by bagpipes' own code.

They share only the stellar and nebular grids with the SED model's mock. Their histories are double
power laws with a late burst, their dust is Charlot & Fall's, and their abundances are ad hoc.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from photzplug.toolkit import AB_ZERO_POINT, luminosity_distance, resolve_filter

OPTICAL = [f"hsc_{band}" for band in "grizy"]
INFRARED = ["vista_vircam_J", "vista_vircam_H", "vista_vircam_Ks"]
IRAC = ["spitzer_irac_ch1", "spitzer_irac_ch2"]
SURVEYS = {"u to 4.5 µm": ["cfht_megacam_us_9301", *OPTICAL, *INFRARED, *IRAC], "grizy": OPTICAL}
REFERENCE = "hsc_i"
FAINTEST, DEPTH = 24.5, 26.0  # in the reference band; 5 sigma in every band
SPECTRA = 0.3


def galaxies(
    n_rows: int, rest_frame: Mapping[str, str], seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A catalogue in microjansky, and each row's true absolute magnitudes and log mass."""
    import bagpipes

    rng, bands = np.random.default_rng(seed), next(iter(SURVEYS.values()))
    redshifts = (0.05 + rng.gamma(3, 0.3, n_rows)).clip(max=4)
    model = bagpipes.model_galaxy(_components(1.0, rng), spec_wavs=np.geomspace(3e3, 6e4, 200))
    wavelength = model.wavelengths
    edges = np.log(np.r_[wavelength[0], np.sqrt(wavelength[1:] * wavelength[:-1]), wavelength[-1]])
    curves = [resolve_filter(name) for name in bands]
    at_rest = np.array([resolve_filter(name).weights(edges) for name in rest_frame.values()])
    flux, truth = [], []
    for z in redshifts:
        model.update(_components(z, rng))
        f_nu = model.spectrum_full * (wavelength * (1 + z)) ** 2 / 2.99792458e18 * 1e29
        f_nu = f_nu.clip(1e-30)
        flux.append([curve.weights(edges + np.log1p(z)) @ f_nu for curve in curves])
        modulus = 5 * np.log10(luminosity_distance(z) * 1e5 / np.sqrt(1 + z))
        magnitudes = AB_ZERO_POINT - 2.5 * np.log10(at_rest @ f_nu) - modulus
        truth.append([*magnitudes, model.sfh.stellar_mass])
    flux, truth = np.array(flux), np.array(truth)
    seen = flux[:, bands.index(REFERENCE)] > 10 ** (0.4 * (AB_ZERO_POINT - FAINTEST))
    flux = flux[seen]
    error = np.hypot(10 ** (0.4 * (AB_ZERO_POINT - DEPTH)) / 5, 0.02 * flux)
    flux += error * rng.standard_normal(flux.shape)
    catalog = {"z_spec": np.where(rng.random(len(flux)) < SPECTRA, redshifts[seen], np.nan)}
    for place, band in enumerate(bands):
        catalog[band], catalog[f"{band}_err"] = flux[:, place], error[:, place]
    return catalog, truth[seen]


def _components(z: float, rng: np.random.Generator) -> dict[str, Any]:
    age = 13.5 / (1 + z) ** 1.2  # Gyr, near enough for where a history peaks
    mass, metallicity = min(rng.normal(10.2, 0.6), 11.7), 10 ** rng.uniform(-0.6, 0.15)
    quenched = rng.random() < 0.25
    history = {
        "massformed": mass,
        "metallicity": metallicity,
        "tau": age * (rng.uniform(0.2, 0.6) if quenched else rng.uniform(0.4, 1.3)),
        "alpha": rng.uniform(8, 30) if quenched else rng.uniform(0.5, 4),
        "beta": rng.uniform(0.5, 4),
    }
    burst = {"massformed": mass + rng.normal(-4.5 if quenched else -2.3, 0.5)}
    burst |= {"metallicity": metallicity, "age_min": 0.0, "age_max": rng.uniform(0.03, 0.3)}
    dust = {"type": "CF00", "n": rng.uniform(0.5, 1.2), "eta": 2.5}
    dust["Av"] = rng.gamma(2, 0.08 if quenched else 0.3)
    return {
        "redshift": z,
        "dblplaw": history,
        "constant": burst,
        "dust": dust,
        "nebular": {"logU": rng.uniform(-3.5, -2.5)},
    }
