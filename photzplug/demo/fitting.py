"""Chi-square fits, one template at a time, with libraries that each lack something."""

from __future__ import annotations

from functools import cache

import numpy as np

from photzplug.data.grid import Grid
from photzplug.demo.spectra import COMPONENTS, band_fluxes

FIT_GRID = Grid(1.005 * 1.01 ** np.arange(209) - 1)
ERROR_FLOOR = 0.05
LEAST_BANDS = 3

LIBRARIES: dict[str, list[dict[str, float]]] = {
    # Galaxies of every age and dust content, and no AGN.
    "stellar": [
        {"old": 1 - forming, "young": forming * (1 - dusty), "dusty": forming * dusty}
        | {"lines": 0.7 * forming, "pah": forming * (0.2 + dusty)}
        for forming in (0.02, 0.1, 0.25, 0.5, 0.75, 1.0)
        for dusty in (0.1, 0.6)
    ],
    # AGN with no reddening, and a few galaxies with no dust or lines.
    "active": [
        {"old": 1},
        {"old": 0.8, "young": 0.2, "pah": 0.1},
        {"old": 0.5, "young": 0.5, "pah": 0.3},
        {"young": 1, "pah": 0.5},
        {"old": 0.8, "young": 0.2, "disc": 0.1, "torus": 0.7},
        {"old": 0.4, "young": 0.6, "disc": 0.2, "torus": 1.5},
        {"old": 0.3, "disc": 1, "torus": 1},
        {"disc": 1, "torus": 0.7},
        {"disc": 1, "torus": 1.5},
    ],
}


def chi_square(flux: np.ndarray, error: np.ndarray, library: str) -> np.ndarray:
    """Fit simulated photometry with each template of a library, and keep the best.

    chi^2(z) is the minimum, over templates T and amplitudes a >= 0, of the sum over bands of
    (f - a T(z))^2 / (error^2 + (0.05 f)^2).

    Args:
        flux: `Simulation.flux`, of shape (rows, 9), with NaN where a band was not observed.
        error: `Simulation.error`.
        library: "stellar" (galaxies only) or "active" (AGN and a few galaxies).

    Returns:
        Chi-square at each node of `FIT_GRID`, of shape (rows, nodes). As in EAZY, a source with
            fewer than three bands is skipped, and its row is zero.
    """
    observed = np.isfinite(flux)
    weight = np.where(observed, 1 / (error**2 + (ERROR_FLOOR * flux) ** 2), 0)
    flux = np.where(observed, flux, 0)
    explained = np.zeros((len(flux), len(FIT_GRID)))
    for model in _models(library):
        projection = np.maximum((weight * flux) @ model, 0)
        np.maximum(explained, projection**2 / (weight @ model**2), out=explained)
    chi2 = (weight * flux**2).sum(axis=1, keepdims=True) - explained
    chi2[observed.sum(axis=1) < LEAST_BANDS] = 0
    return chi2


@cache
def _models(library: str) -> np.ndarray:
    amounts = [[template.get(name, 0) for name in COMPONENTS] for template in LIBRARIES[library]]
    return np.einsum("tc,zcb->tbz", amounts, band_fluxes(FIT_GRID.z))
