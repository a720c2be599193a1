"""Turns a band's `filter` key into its curve, and checks that the curve suits the band."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.astro.band_names import find_filter
from photzplug.data.filter_curve import FilterCurve, tidy
from photzplug.errors import InputError, naming
from photzplug.filters.filter_res import read_filter_res
from photzplug.filters.instruments import find_instrument
from photzplug.filters.libraries import named_curve
from photzplug.filters.spec import FilterSpec
from photzplug.filters.two_columns import ANGSTROMS_IN, TwoColumns, read_two_columns

_NAME_TOLERANCE = 1.45  # A factor in wavelength. Gaia's G is 1.3 times the usual g.
_UNIT_TOLERANCE = 5.0
_NEAR_INFRARED_IN_NM = 2600.0  # Under this many Angstrom, the numbers could as well be J to K.
_GIVE_UNIT = 'unit = "Angstrom", "nm" or "um"'


def resolve(spec: Any, folder: Path = Path(), band: str = "") -> FilterCurve:
    """The curve that a `filter` key stands for.

    Args:
        spec: A `FilterSpec`, or anything that `FilterSpec.parse` takes.
        folder: What a relative path starts from.
        band: The band's name. If `find_filter` knows it, the curve must lie near it.

    Returns:
        The curve, in Angstrom and per photon.
    """
    spec = FilterSpec.parse(spec)
    if spec.is_named:
        curve = named_curve(spec.name or "")
        name = curve.name
        # A library knows its own bands: its "stromgren_y" is not at 1 micron.
        if find_filter(name) != find_filter(band):
            with naming(name):
                _check_against_band(curve, band, (1,), "Choose another filter")
        return replace(curve, instrument=spec.instrument or curve.instrument)

    name, where, points = _read(spec, folder, band)
    with naming(where):
        # FILTER.RES is in Angstrom by its format.
        unit = spec.unit or points.unit or ("Angstrom" if spec.number else None)
        wavelength, response = tidy(points.wavelength, points.values)
        curve = FilterCurve(
            spec.name or name,
            wavelength * ANGSTROMS_IN[unit or "Angstrom"],
            response / wavelength if spec.response == "energy" else response,
            spec.instrument or find_instrument(name),
        )
        # Hubble's F410M is at 410 nm, and Webb's at 4.1 micron.
        factors = (0.1, 1, 10) if unit and re.search(r"f\d{3}[mn]", band.casefold()) else (1,)
        fix = "Check the number (from 1)" if spec.number else f"Check its {_GIVE_UNIT}"
        _check_against_band(curve, band, factors, fix)
        if unit is None and find_filter(band) is None:
            _check_assumed_unit(curve, name)
    return curve


def _read(spec: FilterSpec, folder: Path, band: str) -> tuple[str, str, TwoColumns]:
    """The curve's own name, its place for messages, and its points as given."""
    if spec.file is None:
        name = spec.name or band or "curve"
        return name, name, TwoColumns(np.array(spec.wavelength), np.array(spec.throughput), None)
    path = folder / spec.file.expanduser()
    if spec.number is not None:
        name, points = read_filter_res(path, spec.number)
        return name, f"{path}, curve {spec.number} ({name})", points
    if path.name.upper().startswith("FILTER") and ".RES" in path.name.upper():
        raise InputError(f'{path} holds many curves: write {{ file = "{spec.file}", number = 1 }}')
    return path.stem, str(path), read_two_columns(path)


def _check_against_band(
    curve: FilterCurve, band: str, factors: tuple[float, ...], fix: str
) -> None:
    usual = find_filter(band)
    if usual and all(_apart(curve, usual.wavelength * f) > _NAME_TOLERANCE for f in factors):
        raise InputError(
            f"the curve lies at {curve.pivot / 1e4:.3g} um as read, but a band named {band!r} lies "
            f"near {usual.wavelength:.3g} um. {fix} or, if the curve is right, rename the band"
        )


def _check_assumed_unit(curve: FilterCurve, name: str) -> None:
    """With nothing to confirm it, Angstrom is assumed only where nm is unlikely."""
    if usual := find_filter(name):
        doubtful = _apart(curve, usual.wavelength) > _UNIT_TOLERANCE
    else:
        doubtful = curve.pivot < _NEAR_INFRARED_IN_NM
    if doubtful:
        raise InputError(
            f"the curve lies at {curve.pivot:.5g}, which could be in Angstrom or another unit. "
            f"Give its {_GIVE_UNIT}"
        )


def _apart(curve: FilterCurve, microns: float) -> float:
    ratio = curve.pivot / 1e4 / microns
    return max(ratio, 1 / ratio)
