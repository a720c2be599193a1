"""Draws galaxies and AGN, and observes them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.data.sources import AB_ZERO_POINT, MAGS_PER_LN_FLUX
from photzplug.demo.spectra import BANDS, COMPONENTS, band_fluxes

QUASAR_SHARE, OBSCURED_SHARE = 0.2, 0.12
# 1-sigma noise in microjansky, and the share of the field that a band misses.
NOISE = np.array([0.25, 0.06, 0.08, 0.1, 0.3, 0.6, 0.9, 4.0, 5.0])
UNOBSERVED = np.array([0.08, 0.008, 0, 0, 0.03, 0.04, 0.04, 0.1, 0.1])
N_OPTICAL = 5
REFERENCE = list(BANDS).index("i")
MISSING, UNDETECTED = -99.0, 99.0


@dataclass(frozen=True)
class Simulation:
    """Simulated galaxies and AGN, observed in ugriz and the four IRAC bands.

    Args:
        catalog: The columns as a survey would publish them: `id`, `ra`, `dec`, `z_spec`,
            `u_mag` and `u_magerr` to `z_magerr`, `ch1_flux` and `ch1_fluxerr` to `ch4_fluxerr`,
            `radio_flux` and `is_quasar`. -99 marks a missing value, and 99 a non-detection.
        z_true: The redshift of every source, with or without a spectrum.
        flux: The measured fluxes in microjansky, of shape (rows, 9); NaN where not observed.
        error: Their 1-sigma errors.
    """

    catalog: dict[str, np.ndarray]
    z_true: np.ndarray
    flux: np.ndarray
    error: np.ndarray


def simulate(n_rows: int, seed: int = 0, first_id: int = 1) -> Simulation:
    """Simulate a survey with 20% quasars and 12% obscured AGN, from cartoon spectra.

    Brighter sources are likelier to have a spectroscopic redshift.

    Args:
        n_rows: The number of sources.
        seed: The random seed.
        first_id: The first of the consecutive ids. Calls that differ in it are independent.

    Returns:
        The catalogue, and the truth behind it.
    """
    rng = np.random.default_rng([seed, first_id])
    kind = rng.random(n_rows)
    quasar, obscured = kind < QUASAR_SHARE, kind > 1 - OBSCURED_SHARE
    magnitude = np.where(quasar, 23.0, 24.0) - rng.gamma(3.0, np.where(quasar, 0.7, 0.85))
    magnitude = np.maximum(magnitude, 15.5 + rng.random(n_rows))
    typical_z = 0.12 * np.exp(0.33 * (magnitude - 17)) * np.where(obscured, 1.6, 1)
    z = np.where(
        quasar, 0.2 + rng.gamma(3.5, 0.43, n_rows), typical_z * rng.gamma(6, 1 / 6, n_rows)
    )
    z = np.clip(z, 0.01, 6.0)

    colours = np.einsum("nc,ncb->nb", _mixtures(quasar, obscured, rng), band_fluxes(z))
    # No set of templates knows every spectrum, and quasars vary between exposures.
    colours *= rng.lognormal(0, np.where(quasar, 0.06, 0.025)[:, None], colours.shape)
    brightness = 10 ** (0.4 * (AB_ZERO_POINT - magnitude))
    flux, error = _observe(colours * (brightness / colours[:, REFERENCE])[:, None], rng)

    has_spectrum = rng.random(n_rows) < 0.9 / (1 + np.exp((magnitude - 21.8 - quasar / 2) / 0.7))
    catalog = {
        "id": first_id + np.arange(n_rows),
        "ra": rng.uniform(217, 220, n_rows),
        "dec": rng.uniform(33, 36, n_rows),
        "z_spec": np.where(has_spectrum, z, MISSING),
        **_photometry_columns(flux, error),
        "radio_flux": 0.1 + rng.lognormal(np.where(quasar | obscured, -0.3, -1.3), 1.5),
        "is_quasar": quasar,
    }
    return Simulation(catalog, z, flux, error)


def _mixtures(quasar: np.ndarray, obscured: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n_rows = len(quasar)
    forming, dusty = rng.beta(0.5, 0.7, n_rows), rng.beta(1, 2, n_rows)
    reddened = rng.beta(0.4, 3, n_rows)
    disc = quasar * rng.lognormal(2.2, 0.9, n_rows) + obscured * rng.lognormal(-1.8, 0.8, n_rows)
    amounts = {
        "old": 1 - forming,
        "young": forming * (1 - dusty),
        "dusty": forming * dusty,
        "lines": forming * rng.lognormal(-0.4, 0.5, n_rows),
        "pah": forming * (0.2 + dusty) * rng.lognormal(0, 0.4, n_rows),
        "disc": disc * (1 - reddened),
        "red_disc": disc * reddened,
        "torus": (disc + obscured) * rng.lognormal(0, 0.45, n_rows),
    }
    return np.column_stack([amounts[name] for name in COMPONENTS])


def _observe(flux: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    error = np.hypot(NOISE * rng.lognormal(0, 0.15, flux.shape), 0.015 * flux)
    # One draw per source, so that gaps overlap as they do at the edge of a mosaic.
    error[rng.random((len(flux), 1)) < UNOBSERVED] = np.nan
    return flux + error * rng.standard_normal(flux.shape), error


def _photometry_columns(flux: np.ndarray, error: np.ndarray) -> dict[str, np.ndarray]:
    """Optical magnitudes and infrared fluxes, with the markers that surveys use."""
    columns = {}
    for place, band in enumerate(BANDS):
        value, noise = flux[:, place], error[:, place]
        if place < N_OPTICAL:
            detected = value > noise
            magnitude = AB_ZERO_POINT - 2.5 * np.log10(np.maximum(value, noise))
            columns[f"{band}_mag"] = np.where(detected | np.isnan(value), magnitude, UNDETECTED)
            columns[f"{band}_magerr"] = np.where(
                detected, MAGS_PER_LN_FLUX * noise / value, magnitude
            )
        else:
            columns[f"{band}_flux"], columns[f"{band}_fluxerr"] = value, noise
    return {
        name: np.nan_to_num(values, nan=MISSING).astype(np.float32)
        for name, values in columns.items()
    }
