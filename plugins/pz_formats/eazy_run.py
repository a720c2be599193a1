"""What EAZY writes beside its chi-square, binary or text: the .zout and the .param."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from photzplug import Grid, InputError
from photzplug.plugins._io.content import reading
from photzplug.plugins._io.stored import Stored
from photzplug.toolkit import Ids

from . import lines
from .companions import (
    ROUNDING,
    RUN_ROWS,
    disagreement,
    is_on,
    off_peak,
    require_free_redshifts,
    require_same_run,
    sample_rows,
)
from .readers import GridReader

SKIPPED, SINGULAR = -99.0, -99.9
# The name of the .zout's column of best redshifts, by TEMPLATE_COMBOS.
BEST_COLUMNS = {"1": "z_1", "2": "z_2", "-2": "z_2", "99": "z_a", "a": "z_a"}


class Zout:
    """EAZY's catalogue. A fit that failed as singular is `unwritten`: a binary .pz lacks it."""

    def __init__(self, path: Path) -> None:
        example = "# id z_spec z_a"
        line, offset = lines.header(
            path, f"id{lines.GAP}z_spec{lines.GAP}z", "EAZY's .zout", example
        )
        self.path, self.columns = path, lines.split(line.lower())
        self.ids, self.z_best = lines.ids_and_column(path, offset, 0, 2)
        self.unwritten = self.z_best == SINGULAR

    def check_grid(self, grid: Grid, tempfilt: Path) -> None:
        """Its best redshifts must be nodes of the grid, in whatever order they are."""
        z = self.z_best[sample_rows(len(self.ids))]
        z = z[z > -1]
        nearest = grid.z[np.searchsorted(grid.cell_edges[1:-1], z)]
        if (np.abs(nearest - z) > ROUNDING).any():
            require_same_run(self.path, tempfilt, f"its grid lacks the values of {self.columns[2]}")


def run_reader(
    path: Path,
    chi2: Stored,
    grid: Grid,
    ids: Ids,
    zout: Zout | None,
    param: Param,
    run_rows: int = RUN_ROWS,
) -> GridReader:
    """The reader of a run's chi-square, which must be least at the best redshifts of its .zout."""
    reader = GridReader(path, chi2, grid, ids, "EAZY chi-square", "chi2", likelihood=True)
    reader.chi2_scale = param.chi2_scale
    if zout:
        reader.failed, rows = zout.z_best <= SKIPPED, sample_rows(len(ids), run_rows)
        off = off_peak(reader, rows, zout.z_best[rows], exact=True)
        require_same_run(path, zout.path, disagreement(off, zout.columns[2]))
    param.check(path, grid, zout)
    return reader


class Param:
    """The settings of a run, from the first of the `paths` that exists, if any does."""

    def __init__(self, *paths: Path) -> None:
        self.files = [path for path in paths if path.is_file()][:1]
        content = "".join(lines.top(path, lines.BLOCK_BYTES) for path in self.files)
        pairs = re.findall(r"^[^\w#\n]*(\w+)[ \t,;|=]+([^\s#,;|]+)", content, re.M | re.ASCII)
        self._settings = {key.upper(): value.lower() for key, value in pairs}
        for path in self.files:
            require_free_redshifts(path, "FIX_ZSPEC", self._settings.get("FIX_ZSPEC"), "n")
        self.chi2_scale = self._number("CHI2_SCALE", 1.0)
        if not 0 < self.chi2_scale < np.inf:
            raise InputError(
                f"{self.files[0]}: CHI2_SCALE must be positive, not {self.chi2_scale:g}"
            )

    def check(self, path: Path, grid: Grid, zout: Zout | None) -> None:
        """The settings must be those that gave the grid of `path`, and the catalogue's columns."""
        z, settings = grid.z, self._settings
        steps = np.diff(z) / (1 + z[:-1] if is_on(settings.get("Z_STEP_TYPE")) else 1)
        # A setting that the file lacks is NaN, and so contradicts nothing.
        beyond = self._number("Z_MAX") - z[-1]
        wrong = {
            "Z_MIN": abs(self._number("Z_MIN") - z[0]) > ROUNDING,
            "Z_MAX": beyond < -ROUNDING or beyond > 1.5 * (z[-1] - z[-2]) + ROUNDING,
            "Z_STEP": "Z_STEP_TYPE" in settings
            and (np.abs(self._number("Z_STEP") - steps) > ROUNDING).any(),
        }
        if zout and (best := BEST_COLUMNS.get(settings.get("TEMPLATE_COMBOS", ""))):
            wrong["TEMPLATE_COMBOS"] = zout.columns[2] != best
        if keys := [key for key in wrong if wrong[key]]:
            fault = f"the run cannot have had its {keys[0]} of {settings[keys[0]]}"
            require_same_run(path, self.files[0], fault)

    def _number(self, key: str, default: float = np.nan) -> float:
        if key not in self._settings:
            return default
        with reading(self.files[0]):
            return float(self._settings[key])
