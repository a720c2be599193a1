"""The population: Gaussian components in rest-frame ln SED, with luminosity functions."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import scipy

from photzplug import InputError
from photzplug.plugins.sed import corrections
from photzplug.toolkit import comoving_volume, luminosity_distance

SHIPPED = Path(__file__).parent / "data" / "population.npz"
GALAXY, QUASAR, OBSCURED, STAR = range(4)
EVOLUTION_SPAN = 0.5  # in ln(1 + z), on either side of a component's pivot


@dataclass(frozen=True, eq=False)
class Population:
    """K components and S kinds of star, on L wavelengths.

    A member of component k at u = ln(1 + z) has ln f_nu = `ln_sed[k]` + theta . `basis(k)`, where
    theta is Gaussian with `covariance[k]` about `shift[k]` + `evolution[k]` (u - `pivot[k]`).
    `ln_density` (K, u, absolute magnitudes at 5500 Angstrom) is per Mpc^3 and magnitude.
    `star_ln_counts` (S, magnitudes at 8000 Angstrom) is per square degree and magnitude.
    """

    ln_wavelength: np.ndarray
    names: list[str]
    classes: np.ndarray
    ln_sed: np.ndarray
    axes: np.ndarray
    u: np.ndarray
    absolute_magnitudes: np.ndarray
    ln_density: np.ndarray
    log_mass_to_light: np.ndarray
    log_mass_scatter: np.ndarray
    star_names: list[str]
    star_ln_sed: np.ndarray
    star_magnitudes: np.ndarray
    star_ln_counts: np.ndarray
    shapes: np.ndarray
    shape_covariance: np.ndarray
    shift: np.ndarray
    evolution: np.ndarray
    covariance: np.ndarray
    pivot: np.ndarray
    evolution_span: float

    @classmethod
    def load(cls, path: Path = SHIPPED) -> Population:
        """Read a refined population, or a mock one, whose corrections then start at zero."""
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays: dict[str, Any] = {name: _widen(file[name]) for name in file.files}
            if "shapes" not in arrays:
                arrays |= _unrefined(arrays)
            return cls(**{field.name: arrays[field.name] for field in fields(cls)})
        except KeyError as error:
            raise InputError(f"{path} is no SED population: it lacks the array {error}") from None
        except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(f"cannot read the SED population {path}: {error}") from None

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = vars(self)
        with path.open("wb") as file:
            np.savez_compressed(file, **arrays)

    @property
    def pixel(self) -> float:
        """The step in ln wavelength."""
        return float(np.ptp(self.ln_wavelength) / (len(self.ln_wavelength) - 1))

    def basis(self, component: int) -> np.ndarray:
        """The component's own axes, then the shapes that all share."""
        return np.concatenate([self.axes[component], self.shapes])

    def lever(self, component: int | np.ndarray, u: np.ndarray) -> np.ndarray:
        """What multiplies `evolution` at these redshifts."""
        lever = np.clip(u - self.pivot[component], -self.evolution_span, self.evolution_span)
        return np.asarray(lever, np.float32)


def distance_modulus(u: np.ndarray) -> np.ndarray:
    """m - M for a flat f_nu."""
    return np.asarray(5 * np.log10(luminosity_distance(np.expm1(u)) * 1e5 / np.exp(u / 2)))


def _widen(array: np.ndarray) -> Any:
    if array.dtype.kind == "U" or not array.ndim:
        return array.tolist()
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _unrefined(mock: dict[str, Any]) -> dict[str, Any]:
    n_components, n_axes, _ = mock["axes"].shape
    covariance = scipy.linalg.block_diag(np.eye(n_axes), corrections.covariance()).astype(
        np.float32
    )
    zeros = np.zeros((n_components, len(covariance)), np.float32)
    u = np.maximum(mock["u"], 1e-3)
    apparent = mock["absolute_magnitudes"] + distance_modulus(u)[:, None]
    volume = comoving_volume(np.expm1(u)) * np.exp(u)
    counts = (np.exp(mock["ln_density"], dtype=float) * (abs(apparent - 21) < 2)).sum(axis=2)
    counts = counts * volume + 1e-30
    return {
        "shapes": corrections.shapes(mock["ln_wavelength"]),
        "shape_covariance": corrections.covariance(),
        "shift": zeros,
        "evolution": zeros,
        "covariance": np.tile(covariance, (n_components, 1, 1)),
        "pivot": counts @ u / counts.sum(axis=1),
        "evolution_span": EVOLUTION_SPAN,
    }
