"""What a band's `filter` key says."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from photzplug.data.filter_curve import FilterCurve
from photzplug.errors import ConfigError, naming
from photzplug.filters.two_columns import wavelength_unit
from photzplug.plugin_host import options

Response = Annotated[Literal["photon", "energy"], BeforeValidator(lambda x: str(x).casefold())]


@dataclass(frozen=True)
class FilterSpec:
    """Where a curve comes from: a library's `name`, a `file`, or two arrays.

    Attributes:
        name: A name in a library. With a file or arrays it is only the curve's label.
        file: A file of two columns or, with `number`, EAZY's FILTER.RES.
        number: The place of the curve in that FILTER.RES, from 1.
        wavelength: The wavelengths of a curve given in place.
        throughput: Its response at each.
        unit: That of the wavelengths: "Angstrom", "nm" or "um".
        response: Whether the response is the signal per "photon" or per unit of "energy".
        instrument: Replaces the instrument that the curve's name or wavelength gives.
    """

    name: str | None = None
    file: Path | None = None
    number: Annotated[int, Field(ge=1, strict=True)] | None = None
    wavelength: tuple[float, ...] | None = None
    throughput: tuple[float, ...] | None = None
    unit: str | None = None
    response: Response = "photon"
    instrument: str | None = None

    def __post_init__(self) -> None:
        in_place = self.wavelength is not None
        if in_place != (self.throughput is not None):
            raise ConfigError("give both wavelength and throughput, or neither")
        if in_place and self.file is not None:
            raise ConfigError("give a file, or wavelength and throughput, but not both")
        if self.number is not None and self.file is None:
            raise ConfigError('number needs the file that it counts in: file = "FILTER.RES"')
        if self.is_named and not self.name:
            raise ConfigError("give a name, a file, or wavelength and throughput")
        if self.is_named and (self.unit is not None or self.response != "photon"):
            raise ConfigError(f"{self.name!r} has its own unit and response: remove those keys")
        if self.unit is not None:
            object.__setattr__(self, "unit", wavelength_unit(self.unit))

    @property
    def is_named(self) -> bool:
        """Whether the curve comes from a library."""
        return self.file is None and self.wavelength is None

    @classmethod
    def parse(cls, value: Any, where: str = "filter", folder: Path | None = None) -> FilterSpec:
        """Reads the value of a `filter` key.

        Args:
            value: A name; a path, which has a dot or a slash; a table of this class's attributes,
                where `wavelength` may be an astropy quantity; or a `FilterCurve`.
            where: The key, for messages.
            folder: What a relative path starts from.
        """
        if isinstance(value, FilterSpec):
            return value
        if isinstance(value, FilterCurve):
            arrays = {"wavelength": value.wavelength, "throughput": value.response}
            value = {"name": value.name, "instrument": value.instrument, "unit": "A", **arrays}
        elif isinstance(value, PathLike) or (isinstance(value, str) and set(value) & set("./\\")):
            value = {"file": value}
        elif isinstance(value, str):
            value = {"name": value}
        elif not isinstance(value, Mapping):
            raise ConfigError(
                f'{where}: expected a name such as "sdss_r0", a path, or a table such as '
                f'{{ file = "FILTER.RES", number = 1 }}, but got {value!r:.60}'
            )
        if getattr(value.get("wavelength"), "unit", None) is not None:
            value = {**value, "wavelength": _in_angstrom(value["wavelength"], where), "unit": "A"}
        with naming(where):
            return options.parse(cls, value, "", folder)


def _in_angstrom(wavelength: Any, where: str) -> Any:
    from astropy.units import Quantity, UnitsError

    try:
        return Quantity(wavelength).to_value("Angstrom")
    except UnitsError:
        raise ConfigError(f"{where}: {wavelength.unit} is not a unit of wavelength") from None
