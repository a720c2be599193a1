"""One band of one table: its columns, and its scale once the file's units are known."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from photzplug.catalog import units
from photzplug.catalog.cells import Cells
from photzplug.catalog.rules import ReadingRules
from photzplug.catalog.spec import BandSpec
from photzplug.catalog.tables import find_column
from photzplug.contracts import TableReader
from photzplug.data.sources import AB_ZERO_POINT, MAGS_PER_LN_FLUX
from photzplug.errors import ConfigError, InputError


@dataclass(frozen=True)
class Band:
    """`scale` is the microjansky in one unit of flux, or at magnitude 0.

    `value_scale` is 0.001 for millimagnitudes, and else 1. `error_scale` brings the errors to the
    unit of the values, so scaled. `softening` is that of asinh magnitudes, and 0 for all else.
    Neither it nor a Vega offset is applied until `under` is called. `where` is for messages.
    """

    name: str
    spec: BandSpec
    value: str
    error: str | None
    dust: str | None
    scale: float
    error_scale: float
    value_scale: float
    system: str | None
    where: str
    softening: float = 0.0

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
            scale, system = flux_at(0), _magnitude_system(spec, unit, where)
            value_scale, error_scale = units.magnitudes(unit), units.magnitudes(error_unit or unit)
        else:
            scale, system, value_scale = _flux_scale(spec, unit or error_unit, where), None, 1.0
            error_scale = (units.microjansky(error_unit) or scale) / scale if error_unit else 1.0
        band = cls(name, spec, value, error, dust, scale, error_scale, value_scale, system, where)
        return band.fainter_by(spec.offset or 0.0)

    def under(self, rules: ReadingRules) -> Band:
        """With its Vega offset or its softening: its own, or else the one for its name."""
        if self.system == "vega":
            offset = self.spec.vega_offset
            offset = rules.vega_offsets.get(self.name.casefold()) if offset is None else offset
            if offset is None:
                raise ConfigError(
                    f'{self.where} is in Vega magnitudes: give system = "vega" and its '
                    "`vega_offset`, AB minus Vega"
                )
            return self.fainter_by(offset)
        if self.system == "asinh":
            softening = self.spec.softening or rules.softenings.get(self.name.casefold())
            if softening is None:
                raise ConfigError(
                    f"{self.where} is in asinh magnitudes: give its `softening`, in maggies"
                )
            return replace(self, softening=softening)
        return self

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


def _magnitude_system(spec: BandSpec, unit: str, where: str) -> str | None:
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
    return system
