"""Users' own templates, as further components of the population."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from photzplug import InputError
from photzplug.plugins.sed.population import Population
from photzplug.toolkit import ANGSTROMS_IN, read_two_columns

MAX_TEMPLATES = 100
NORMAL_WAVELENGTH = 5500.0
MUST_COVER = (4000.0, 6000.0)
COMPARED = (1300.0, 50_000.0)
# Models start at 91 Angstrom or 9.1 nm, and reach far enough to cover the optical in either unit.
SHORTEST = 85.0
FLUX_TITLES = {
    "f_nu": r"\b[fls]_?(nu|\u03bd)\b|jy\b|/ ?hz\b|\bhz\^?-1",
    "f_lambda": r"\b[fl]_?(lam(bda)?|\u03bb)\b|/ ?(a|aa|\u00e5|angstrom|nm|um|micron)\b",
}
FAINTEST = 1e-5  # of f_nu at 5500 Angstrom
SMOOTHING = 8  # pixels, before SEDs are compared or joined
PER_COMPONENT = (
    "classes", "axes", "ln_density", "log_mass_to_light", "log_mass_scatter", "shift", "evolution",
    "covariance", "pivot",
)  # fmt: skip


def with_templates(
    population: Population, paths: Sequence[Path], per_wavelength: bool, unit: str | None
) -> Population:
    """The population with a component for each file.

    A template takes its class, scatter and mass from the component that it is most like, which
    also continues it beyond its ends. The templates that are most like one component share as many
    sources as that component has.

    Args:
        population: What to add to.
        paths: Files of rest wavelength and flux density, with no IGM absorption.
        per_wavelength: Whether they hold f_lambda. If not, f_nu.
        unit: Of the wavelengths. By default, what the header says, or else Angstrom.
    """
    if not paths:
        return population
    if len(paths) > MAX_TEMPLATES:
        raise InputError(f"there are {len(paths)} templates, but the limit is {MAX_TEMPLATES}")
    completed = [
        _complete(_on_pixels(path, population, per_wavelength, unit), population) for path in paths
    ]
    nearest = np.array([component for component, _ in completed])
    added = {name: getattr(population, name)[nearest] for name in PER_COMPONENT}
    added["ln_sed"] = np.array([ln_sed for _, ln_sed in completed], np.float32)
    added["ln_density"] -= np.log(np.bincount(nearest)[nearest])[:, None, None]
    added["shift"][:] = added["evolution"][:] = 0
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(population, name), new]) for name, new in added.items()
    }
    return replace(population, names=[*population.names, *(p.stem for p in paths)], **joined)


def _on_pixels(
    path: Path, population: Population, per_wavelength: bool, unit: str | None
) -> np.ndarray:
    """ln f_nu averaged over each pixel, 0 at 5500 Angstrom, and NaN beyond the file's ends."""
    points = read_two_columns(path)
    order = np.argsort(points.wavelength, kind="stable")
    order = order[points.wavelength[order] > 0]
    wavelength = points.wavelength[order] * ANGSTROMS_IN[unit or points.unit or "Angstrom"]
    if not len(order) or wavelength[0] > MUST_COVER[0] or wavelength[-1] < MUST_COVER[1]:
        raise InputError(
            f"the template {path} must cover {MUST_COVER[0]:g} to {MUST_COVER[1]:g} Angstrom at "
            'rest. If its wavelengths are not in Angstrom, set template_unit = "nm" or "um"'
        )
    if wavelength[0] < SHORTEST and not (unit or points.unit):
        raise InputError(
            f"the template {path} starts at {wavelength[0]:g}, which may be in nm or microns. "
            'Set template_unit = "Angstrom", "nm" or "um"'
        )
    _check_flux_title(path, points.header, "f_lambda" if per_wavelength else "f_nu")
    f_nu = points.values[order].clip(0) * (wavelength**2 if per_wavelength else 1)
    centres = population.ln_wavelength
    edges = np.append(centres, centres[-1] + population.pixel) - population.pixel / 2
    x = np.union1d(np.log(wavelength), edges)
    inside = (edges >= np.log(wavelength[0])) & (edges <= np.log(wavelength[-1]))
    sums = scipy.integrate.cumulative_trapezoid(
        np.interp(x, np.log(wavelength), f_nu), x, initial=0
    )
    pixels = np.diff(np.where(inside, np.interp(edges, x, sums), np.nan))
    normal = np.nanmean(pixels[abs(centres - np.log(NORMAL_WAVELENGTH)) < 0.05])
    if not 0 < normal < np.inf:
        raise InputError(f"the template {path} has no flux at {NORMAL_WAVELENGTH:g} Angstrom")
    return np.asarray(np.log(np.maximum(pixels / normal, FAINTEST)))


def _check_flux_title(path: Path, header: str, taken_as: str) -> None:
    header = re.sub(r"(?i)(wave\w*|\blambda) ?/ ?\w+", "", header)  # a unit of wavelength
    said = [kind for kind, title in FLUX_TITLES.items() if re.search(title, header, re.IGNORECASE)]
    if said and taken_as not in said:
        raise InputError(
            f"the header of the template {path} says {said[0]}, but it would be read as "
            f'{taken_as}. Set template_flux = "{said[0]}", or correct the header'
        )


def _complete(ln_sed: np.ndarray, population: Population) -> tuple[int, np.ndarray]:
    """The most similar component, and the SED continued by that component's."""
    covered = np.flatnonzero(np.isfinite(ln_sed))
    differences = scipy.ndimage.gaussian_filter1d(
        (ln_sed - population.ln_sed)[:, covered], SMOOTHING
    )
    wavelength = np.exp(population.ln_wavelength[covered])
    compared = (wavelength > COMPARED[0]) & (wavelength < COMPARED[1])
    nearest = int(differences[:, compared].var(axis=1).argmin())
    ends = np.interp(np.arange(len(ln_sed)), covered, differences[nearest])
    return nearest, np.where(np.isfinite(ln_sed), ln_sed, population.ln_sed[nearest] + ends)
