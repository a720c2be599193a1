"""One band of one table: its columns, and its scale once the file's units have been heard."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from photzplug.astro.band_names import VEGA_OFFSETS
from photzplug.catalog import units
from photzplug.catalog.cells import Cells
from photzplug.catalog.spec import BandSpec
from photzplug.catalog.tables import find_column
from photzplug.contracts import TableReader
from photzplug.data.sources import AB_ZERO_POINT, MAGS_PER_LN_FLUX
from photzplug.errors import ConfigError, InputError

SDSS_SOFTENING = {"u": 1.4e-10, "g": 0.9e-10, "r": 1.2e-10, "i": 1.8e-10, "z": 7.4e-10}


@dataclass(frozen=True)
class Band:
    """`scale` is the microjansky in one unit of flux, or at magnitude 0.

    `value_scale` is 0.001 for millimagnitudes, and else 1. `error_scale` brings the errors to the
    unit of the values, so scaled.
    `softening` is that of asinh
    magnitudes, and 0 for all else.
    """

    name: str
    spec: BandSpec
    value: str
    error: str | None
    dust: str | None
    scale: float
    error_scale: float
    softening: float
    value_scale: float

    @classmethod
    def find(cls, name: str, spec: BandSpec, table: TableReader, ebv: str | None, of: str) -> Band:
        where = f"{of}: band {name!r}"
        value = find_column(table, spec.value, where)
        error = spec.err if isinstance(spec.err, str) else spec.ivar
        error = error and find_column(table, error, where)
        dust = spec.extinction if isinstance(spec.extinction, str) else spec.transmission
        dust = dust or (ebv if spec.extinction else None)
        dust = dust and find_column(table, dust, where)

        unit = table.units.get(value, "")
        error_unit = table.units.get(error, "") if error and not spec.ivar else ""
        for column, stated in ((value, unit), (error, error_unit)):
            if stated and (units.microjansky(stated) if spec.mag else units.is_magnitude(stated)):
                raise InputError(
                    f"{where} is configured as a {'magnitude' if spec.mag else 'flux'}, but the "
                    f"file gives column {column!r} in {stated}. Correct the band's settings"
                )
        if spec.mag:
            scale, softening = _magnitude_scale(name, spec, unit, where)
            value_scale, error_scale = units.magnitudes(unit), units.magnitudes(error_unit or unit)
        else:
            scale, softening, value_scale = _flux_scale(spec, unit or error_unit, where), 0.0, 1.0
            error_scale = (units.microjansky(error_unit) or scale) / scale if error_unit else 1.0
        return cls(name, spec, value, error, dust, scale, error_scale, softening, value_scale)

    @property
    def columns(self) -> list[str]:
        return [column for column in (self.value, self.error, self.dust) if column]

    def fainter_by(self, magnitudes: float) -> Band:
        return replace(self, scale=self.scale * 10 ** (-0.4 * magnitudes)) if magnitudes else self

    def dust_correction(self, cells: Cells) -> np.ndarray:
        """The factor that undoes Galactic extinction, NaN where its column has no usable value."""
        assert self.dust is not None
        element = self.spec.element if cells.raw[self.dust].ndim > 1 else None
        given = cells.numbers(self.dust, element).astype(np.float64)
        if self.spec.transmission:
            return 1 / np.where((given > 0) & (given < 1.001), given, np.nan)
        coefficient = 1.0 if isinstance(self.spec.extinction, str) else self.spec.extinction
        # Dust maps dip a little below zero; markers lie well outside these bounds.
        dimming = np.where((given > -0.5) & (given < 9), given, np.nan) * coefficient
        return np.exp(dimming / MAGS_PER_LN_FLUX)


def flux_at(magnitude: float) -> float:
    return 10 ** (0.4 * (AB_ZERO_POINT - magnitude))


def _flux_scale(spec: BandSpec, unit: str, where: str) -> float:
    stated = units.microjansky(unit) if unit else None
    if spec.unit is not None:
        configured, setting = units.microjansky(spec.unit), f"unit = {spec.unit!r}"
    elif spec.zero_point is not None:
        configured, setting = flux_at(spec.zero_point), f"zero_point = {spec.zero_point:g}"
    else:
        configured, setting = None, ""
    if stated and configured and not math.isclose(stated, configured, rel_tol=0.005):
        raise InputError(
            f"{where} has {setting}, but the file gives column {spec.value!r} in {unit}. "
            "Remove the setting, or correct whichever is wrong"
        )
    if scale := configured or stated:
        return scale
    cause = f"is in {unit!r}, which is not a flux per frequency" if unit else "has no unit"
    raise ConfigError(
        f'{where}: column {spec.value!r} {cause}. Give the band a `unit`, such as "uJy", '
        "or its AB `zero_point`"
    )


def _magnitude_scale(name: str, spec: BandSpec, unit: str, where: str) -> tuple[float, float]:
    stated = units.magnitude_system(unit)
    if stated == "st":
        raise InputError(
            f"{where}: column {spec.value!r} is in ST magnitudes ({unit}). Convert it to AB, "
            "which is ST - 5 log10(pivot wavelength / 5475 Angstrom)"
        )
    system = spec.system or stated
    if stated and (stated == "vega") != (system == "vega"):
        raise InputError(
            f"{where} has system = {system!r}, but the file gives column {spec.value!r} in "
            f"{unit}. Remove the setting, or correct whichever is wrong"
        )
    if system == "vega":
        offset = VEGA_OFFSETS.get(name.casefold()) if spec.vega_offset is None else spec.vega_offset
        if offset is None:
            raise ConfigError(
                f'{where} is in Vega magnitudes: give system = "vega" and its `vega_offset`, '
                "AB minus Vega"
            )
        return flux_at(offset), 0.0
    if system == "asinh":
        softening = spec.softening or SDSS_SOFTENING.get(name.casefold())
        if softening is None:
            raise ConfigError(f"{where} is in asinh magnitudes: give its `softening`, in maggies")
        return flux_at(0), softening
    return flux_at(0), 0.0
