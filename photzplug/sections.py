"""The configuration's small tables: [grid], [radio] and [output]."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from photzplug import limits
from photzplug.catalog.units import microjansky
from photzplug.errors import ConfigError
from photzplug.grid import Grid
from photzplug.options import Positive

USUAL_Z_MAX = 7.0
Redshift = Annotated[float, Field(ge=0, le=limits.MAX_REDSHIFT)]


@dataclass(frozen=True)
class GridSettings:
    """Without `z_max`, the grid ends at 7, or further if a member's own grid does."""

    z_min: Redshift = 0.0
    z_max: Redshift | None = None
    step: Positive = 0.01

    def __post_init__(self) -> None:
        n_steps = ((self.z_max or USUAL_Z_MAX) - self.z_min) / self.step
        if self.z_max == 0 or not 2 <= n_steps < limits.MAX_GRID_NODES:
            raise ValueError(
                f"z_min, z_max and step must give 3 to {limits.MAX_GRID_NODES:,} nodes"
            )

    def build(self, reach: float = 0.0) -> Grid:
        # A grid that passes 7 by a step or two is taken to end there.
        end = min(reach, limits.MAX_REDSHIFT) if reach > USUAL_Z_MAX + 0.2 else USUAL_Z_MAX
        return Grid.uniform(self.z_min, self.z_max or end, self.step)


@dataclass(frozen=True)
class Radio:
    """The column of radio flux densities, which only the report uses."""

    flux: str
    frequency_mhz: Positive = 1400.0
    unit: str | None = None
    spectral_index: float = -0.7

    def __post_init__(self) -> None:
        if self.unit is not None and microjansky(self.unit) is None:
            raise ValueError(f"unit = {self.unit!r} is not a flux density, such as mJy or Jy")

    @property
    def mjy(self) -> float:
        """The size of the column's unit in mJy, which is the unit if none is known."""
        return (microjansky(self.unit or "") or 1e3) / 1e3

    def as_stated(self, unit: str) -> Radio:
        """With the unit that the catalogue states for the column, if it is one of flux."""
        stated = replace(self, unit=unit) if microjansky(unit) else self
        if self.unit is not None and not math.isclose(stated.mjy, self.mjy):
            raise ConfigError(
                f"radio: unit = {self.unit!r}, but the file gives column {self.flux!r} in {unit}. "
                "Remove the setting, or correct whichever is wrong"
            )
        return stated


@dataclass(frozen=True)
class Output:
    """What an output folder holds. `also` names consensuses to write beside the main one."""

    pz: Literal["grid", "compact", "none"] = "grid"
    summary: Literal["fits", "parquet"] = "fits"
    also: tuple[Literal["template", "trained"], ...] = ()
    report: bool = True
