"""Distances and luminosities.

The default cosmology is the paper's: flat, with H0 = 70 km/s/Mpc and Omega_m = 0.3. Any other is
astropy's, which is slow to load, so a model carries it as a table of distances.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from photzplug.errors import ConfigError, suggest
from photzplug.limits import MAX_REDSHIFT

HUBBLE_DISTANCE = 299_792.458 / 70  # Mpc
OMEGA_MATTER = 0.3
MEGAPARSEC = 3.085_677_581e22  # m
MILLIJANSKY = 1e-29  # W / m^2 / Hz
_TABLE_NODES = 512
# A value outside its range is in another unit.
_RANGES = {
    "H0": (10, 200, "in km/s/Mpc, such as 70"),
    "Om0": (0, 1, "a fraction, such as 0.3"),
    "Tcmb0": (0, 10, "in kelvin, such as 2.725"),
}


def comoving_volume(z: ArrayLike) -> np.ndarray:
    """dV/dz = D_H D_C^2 / E(z) (Hogg 1999, equation 28).

    Args:
        z: Redshifts.

    Returns:
        The comoving volume per unit redshift, in Mpc^3 per steradian.
    """
    redshift = np.asarray(z, np.float64)
    expansion = np.sqrt(OMEGA_MATTER * (1 + redshift) ** 3 + 1 - OMEGA_MATTER)
    return HUBBLE_DISTANCE**3 * _comoving_distance(redshift) ** 2 / expansion


def luminosity_distance(z: ArrayLike) -> np.ndarray:
    """D_L = (1 + z) D_C, in Mpc (Hogg 1999, equation 21).

    Args:
        z: The redshifts.
    """
    redshift = np.asarray(z, np.float64)
    return HUBBLE_DISTANCE * (1 + redshift) * _comoving_distance(redshift)


def distance_table(cosmology: str | Mapping[str, Any] | None = None) -> np.ndarray:
    """A cosmology as an array that can be saved, for `tabulated_distance`.

    Args:
        cosmology: The name of one of astropy's, such as "Planck18", or the arguments of its class
            `model`. That is FlatLambdaCDM, or LambdaCDM if they hold `Ode0`. None for the default.

    Returns:
        ln(D_L / z), in Mpc, at even steps of ln(1 + z).
    """
    z = np.expm1(np.linspace(0, np.log1p(MAX_REDSHIFT), _TABLE_NODES)).clip(1e-5)
    if cosmology is None:
        return np.log(luminosity_distance(z) / z)
    try:
        with np.errstate(invalid="raise", divide="raise"):
            distance = _from_astropy(cosmology).luminosity_distance(z).to_value("Mpc")
    except ConfigError:
        raise
    except (TypeError, ValueError, ArithmeticError) as error:
        raise ConfigError(f"astropy finds no distances for {cosmology}: {error}") from None
    if not (np.isrealobj(distance) and (np.diff(distance) > 0).all()):
        raise ConfigError(f"the distances of {cosmology} do not grow with redshift")
    return np.asarray(np.log(distance / z))


def tabulated_distance(table: np.ndarray, z: ArrayLike) -> np.ndarray:
    """D_L in Mpc, to 1 part in 10,000.

    Args:
        table: From `distance_table`.
        z: The redshifts.
    """
    places = np.log1p(z) * ((len(table) - 1) / np.log1p(MAX_REDSHIFT))
    below = np.fmin(np.fmax(places, 0), len(table) - 2).astype(np.intp)  # 0 for NaN
    return np.asarray(np.exp(table[below] + (places - below) * np.diff(table)[below]) * z)


def radio_luminosity(
    flux_mjy: ArrayLike, z: ArrayLike, spectral_index: float, distances: np.ndarray
) -> np.ndarray:
    """L = 4 pi D_L^2 S (1 + z)^-(1 + index).

    Args:
        flux_mjy: The flux densities S.
        z: The redshifts.
        spectral_index: The index in S ~ frequency^index.
        distances: The cosmology, from `distance_table`.

    Returns:
        Luminosities in W/Hz, at the observed frequency in the rest frame.
    """
    metres = MEGAPARSEC * tabulated_distance(distances, z)
    stretch = (1 + np.asarray(z)) ** -(1 + spectral_index)
    return np.asarray(4 * np.pi * metres**2 * MILLIJANSKY * np.asarray(flux_mjy) * stretch)


def describe(cosmology: str | Mapping[str, Any] | None) -> str:
    """The `cosmology`, as `distance_table` takes it, in words for a caption."""
    if cosmology is None:
        return "a flat universe with H₀ = 70 km/s/Mpc and Ωₘ = 0.3"
    if isinstance(cosmology, str):
        return f"the {cosmology} cosmology"
    return "the cosmology " + ", ".join(f"{key} = {value}" for key, value in cosmology.items())


def _from_astropy(cosmology: str | Mapping[str, Any]) -> Any:
    import astropy.cosmology as library

    if isinstance(cosmology, str):
        return getattr(library, _spelled(cosmology, library.available))
    arguments = dict(cosmology)
    usual = "LambdaCDM" if "ode0" in map(str.casefold, arguments) else "FlatLambdaCDM"
    models = [name for name in dir(library) if name.endswith("CDM")]
    model = getattr(library, _spelled(str(arguments.pop("model", usual)), models))
    named = {_spelled(key, list(model.parameters)): value for key, value in arguments.items()}
    if len(named) < len(arguments):
        raise ConfigError(f"{', '.join(arguments)} name one parameter twice")
    built = model(**named)
    for name, (low, high, hint) in _RANGES.items():
        if not low <= (value := float(np.asarray(getattr(built, name)))) <= high:
            raise ConfigError(f"{name} = {value:g} must be {hint}")
    return built


def _spelled(name: str, known: Any) -> str:
    for spelling in known:
        if spelling.casefold() == name.casefold():
            return str(spelling)
    raise ConfigError(f"astropy's cosmologies have no {name!r}. {suggest(name, known)}")


def _comoving_distance(z: np.ndarray) -> np.ndarray:
    """In Hubble distances."""
    # In x = (1+z)^-1/2 the integrand is so smooth that a few Gauss nodes are exact.
    start = (1 + z[..., None]) ** -0.5
    nodes, weights = np.polynomial.legendre.leggauss(16)
    x = start + (1 - start) * (nodes + 1) / 2
    return ((1 - start) / np.sqrt(OMEGA_MATTER + (1 - OMEGA_MATTER) * x**6)) @ weights
