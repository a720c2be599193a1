"""The configuration's small tables: [grid], [radio], [compare] and [output]."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from photzplug import limits
from photzplug.catalog.units import microjansky
from photzplug.data.grid import Grid
from photzplug.errors import ConfigError
from photzplug.plugin_host import options
from photzplug.plugin_host.options import Positive

USUAL_Z_MAX, USUAL_STEP = 7.0, 0.01
Redshift = Annotated[float, Field(ge=0, le=limits.MAX_REDSHIFT)]


@dataclass(frozen=True)
class GridSettings:
    """Without `z_max` the grid reaches, and without `step` it resolves, what the P(z) need."""

    z_min: Redshift = 0.0
    z_max: Redshift | None = None
    step: Positive | None = None

    def __post_init__(self) -> None:
        n_steps = ((self.z_max or USUAL_Z_MAX) - self.z_min) / (self.step or USUAL_STEP)
        if self.z_max == 0 or not 2 <= n_steps < limits.MAX_GRID_NODES:
            raise ValueError(
                f"z_min, z_max and step must give 3 to {limits.MAX_GRID_NODES:,} nodes"
            )

    def build(self, reach: float = 0.0) -> Grid:
        usual = Grid.uniform(self.z_min, self.z_max or USUAL_Z_MAX, self.step or USUAL_STEP)
        return self.extend(usual, reach)

    def extend(self, grid: Grid, reach: float, ln_step: float | None = None) -> Grid:
        """With more nodes, if no `z_max` was set and P(z) reach past its end.

        They keep its last step or, if that is left to us, are `ln_step` apart in ln(1 + z).
        """
        # A member that passes the end by a step or two is taken to end there.
        if self.z_max is not None or reach <= grid.z[-1] + 0.2:
            return grid
        if ln_step and self.step is None:
            ratio = (1 + min(reach, limits.MAX_REDSHIFT)) / (1 + grid.z[-1])
            growth = np.geomspace(1, ratio, int(np.log(ratio) / ln_step) + 2)[1:]
            return Grid(np.r_[grid.z, np.round((1 + grid.z[-1]) * growth - 1, 6)])
        span = min(reach, limits.MAX_REDSHIFT) - grid.z[-1]
        step = max(grid.z[-1] - grid.z[-2], span / max(limits.MAX_GRID_NODES - len(grid) - 1, 1))
        more = grid.z[-1] + step * np.arange(1, round(span / step) + 1)
        return Grid(np.r_[grid.z, np.round(more, 9)])


@dataclass(frozen=True)
class Radio:
    """The column of radio flux densities, for luminosities and the report."""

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
class Compared:
    """The columns of a rival photo-z: its value, and its 68% bounds or standard deviation."""

    z: str
    low: str | None = None
    high: str | None = None
    sigma: str | None = None

    def __post_init__(self) -> None:
        if (self.low is None) != (self.high is None) or (self.low and self.sigma):
            raise ValueError("give both `low` and `high`, or `sigma`, or none of them")

    @classmethod
    def parse(cls, entry: Any, where: str) -> Compared:
        """From a table of its keys, a column's name, or a list of `z`, `low` and `high`."""
        if isinstance(entry, list | tuple) and len(entry) in (1, 3):
            entry = dict(zip(("z", "low", "high"), entry, strict=False))
        elif isinstance(entry, list | tuple):
            raise ConfigError(f"{where}: give one column, or that and its two bounds")
        return options.parse(cls, {"z": entry} if isinstance(entry, str) else entry, where)

    @property
    def columns(self) -> list[str]:
        return [column for column in (self.z, self.low, self.high, self.sigma) if column]


@dataclass(frozen=True)
class Output:
    """What an output folder holds. `also` names consensuses to write beside the main one."""

    pz: Literal["grid", "compact", "none"] = "grid"
    summary: Literal["fits", "parquet"] = "fits"
    also: tuple[Literal["template", "trained"], ...] = ()
    report: bool = True
