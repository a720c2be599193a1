"""Galaxies of known mass and absolute magnitudes, made by bagpipes' own code.

They share only the stellar and nebular grids with the SED model's mock. Each of the `FAMILIES` has
its own histories and dust, and their abundances are ad hoc.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from photzplug.toolkit import AB_ZERO_POINT, luminosity_distance, resolve_filter

OPTICAL = [f"hsc_{band}" for band in "grizy"]
INFRARED = ["vista_vircam_J", "vista_vircam_H", "vista_vircam_Ks"]
IRAC = ["spitzer_irac_ch1", "spitzer_irac_ch2"]
SURVEYS = {
    "u to 4.5 µm": ["cfht_megacam_us_9301", *OPTICAL, *INFRARED, *IRAC],
    "g to H": [*OPTICAL, *INFRARED[:2]],
    "grizy": OPTICAL,
}
REFERENCE = "hsc_i"
FAINTEST, DEPTH = 24.5, 26.0  # in the reference band; 5 sigma in every band
SPECTRA = 0.3

Part = dict[str, Any]


def galaxies(
    family: str, n_rows: int, rest_frame: Mapping[str, str], seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A catalogue in microjansky, and each row's true absolute magnitudes and log mass."""
    import bagpipes

    rng, bands = np.random.default_rng(seed), next(iter(SURVEYS.values()))
    redshifts = (0.05 + rng.gamma(3, 0.3, n_rows)).clip(max=4)
    model = bagpipes.model_galaxy(
        _components(family, 1.0, rng), spec_wavs=np.geomspace(3e3, 6e4, 200)
    )
    wavelength = model.wavelengths
    edges = np.log(np.r_[wavelength[0], np.sqrt(wavelength[1:] * wavelength[:-1]), wavelength[-1]])
    curves = [resolve_filter(name) for name in bands]
    at_rest = np.array([resolve_filter(name).weights(edges) for name in rest_frame.values()])
    flux, truth = [], []
    for z in redshifts:
        model.update(_components(family, z, rng))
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


def _components(family: str, z: float, rng: np.random.Generator) -> dict[str, Any]:
    mass, metallicity = min(rng.normal(10.2, 0.6), 11.7), 10 ** rng.uniform(-0.6, 0.15)
    stars = {"massformed": mass, "metallicity": metallicity}
    age = 13.5 / (1 + z) ** 1.2  # Gyr, roughly that of the universe
    parts = FAMILIES[family](stars, age, rng.random() < 0.25, rng)
    return {"redshift": z, **parts, "nebular": {"logU": rng.uniform(-3.5, -2.5)}}


def _peaked(stars: Part, age: float, quenched: bool, rng: np.random.Generator) -> dict[str, Part]:
    """A double power law with a late burst, behind Charlot & Fall's (2000) dust."""
    history = stars | {
        "tau": age * (rng.uniform(0.2, 0.6) if quenched else rng.uniform(0.4, 1.3)),
        "alpha": rng.uniform(8, 30) if quenched else rng.uniform(0.5, 4),
        "beta": rng.uniform(0.5, 4),
    }
    burst = stars | {
        "massformed": stars["massformed"] + rng.normal(-4.5 if quenched else -2.3, 0.5)
    }
    burst |= {"age_min": 0.0, "age_max": rng.uniform(0.03, 0.3)}
    dust = {"type": "CF00", "n": rng.uniform(0.5, 1.2), "eta": 2.5}
    dust["Av"] = rng.gamma(2, 0.08 if quenched else 0.3)
    return {"dblplaw": history, "constant": burst, "dust": dust}


def _delayed(stars: Part, age: float, quenched: bool, rng: np.random.Generator) -> dict[str, Part]:
    """A delayed exponential that starts at any time, behind Calzetti's (2000) screen."""
    start = age * rng.uniform(0.15, 0.8)
    tau = start * (rng.uniform(0.04, 0.12) if quenched else 10 ** rng.uniform(-0.7, 0.3))
    dust = {"type": "Calzetti", "Av": rng.gamma(2, 0.1 if quenched else 0.3), "eta": 1.0}
    return {"delayed": stars | {"age": start, "tau": tau}, "dust": dust}


def _stepped(stars: Part, age: float, quenched: bool, rng: np.random.Generator) -> dict[str, Part]:
    """A random walk in seven bins of age (Leja et al. 2019), behind Salim's (2018) dust."""
    edges = [0, 30, *np.geomspace(100, 750 * age, 6)]  # Myr
    steps = 0.3 * rng.standard_t(2, 6).clip(-5, 5) - quenched * np.array([0, 1, 1, 0.5, 0, 0])
    history = stars | {"bin_edges": edges} | {f"dsfr{i}": x for i, x in enumerate(steps, 1)}
    dust = {"type": "Salim", "delta": rng.uniform(-0.6, 0.2), "B": rng.uniform(0, 3), "eta": 2.0}
    dust["Av"] = rng.gamma(2, 0.08 if quenched else 0.25)
    return {"continuity": history, "dust": dust}


def _lognormal(
    stars: Part, age: float, quenched: bool, rng: np.random.Generator
) -> dict[str, Part]:
    """A log-normal history (Gladders et al. 2013), behind the Milky Way's dust."""
    peak = age * (rng.uniform(0.2, 0.5) if quenched else rng.uniform(0.3, 1.2))
    width = peak * (rng.uniform(0.2, 0.5) if quenched else rng.uniform(0.8, 2))
    dust = {"type": "Cardelli", "Av": rng.gamma(2, 0.08 if quenched else 0.3), "eta": 2.0}
    return {"lognormal": stars | {"tmax": peak, "fwhm": width}, "dust": dust}


FAMILIES = {"peaked": _peaked, "delayed": _delayed, "stepped": _stepped, "lognormal": _lognormal}
