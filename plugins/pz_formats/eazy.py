"""The binary output of EAZY (Brammer, van Dokkum & Coppi 2008)."""

from __future__ import annotations

import glob
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import Grid, InputError, PzReader
from photzplug.plugins._io.content import first_bytes, reading
from photzplug.plugins._io.stored import RawArray, Stored
from photzplug.toolkit import limits

from .base import FileFormat
from .companions import companion, refuse_companion
from .eazy_run import Param, Zout, run_reader
from .readers import grid_of, require_nodes, require_rows

DOUBLE = np.dtype("<f8")


@dataclass(frozen=True)
class Eazy(FileFormat):
    """EAZY's binary .pz file, with its .zout and .tempfilt."""

    name = "eazy"

    zout: Path | None = None
    tempfilt: Path | None = None

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if _is_companion(path):
            return not heads_text_run(path)
        start = first_bytes(path, 8)
        # There is no magic number, so only its name can identify a damaged file.
        if path.suffix == ".pz" and (0 in start or len(start) < 8):
            return True
        n_nodes, n_rows = struct.unpack("<2i", start)
        return _has_layout(path, n_nodes, n_rows, n_rows)

    def reader(self, path: Path) -> PzReader:
        if _is_companion(path):
            instead = [f"{path.stem}.pz"]
            refuse_companion(path, f"EAZY's {path.suffix} file", instead, "the run's .pz file")
        n_nodes, n_rows = _integers(path, 0, 2)
        require_nodes(n_nodes)
        zout = companion(self.zout or path.with_suffix(".zout"), "the ids", "zout")
        tempfilt = companion(self.tempfilt or path.with_suffix(".tempfilt"), "the grid", "tempfilt")
        param, catalog = Param(zout.with_suffix(".param"), path.with_suffix(".param")), Zout(zout)
        require_rows(n_rows, zout, len(catalog.ids))
        chi2 = _chi2(path, n_nodes, n_rows, gaps=np.flatnonzero(catalog.unwritten))
        grid = _read_grid(tempfilt, path, n_nodes, n_rows)
        catalog.check_grid(grid, tempfilt)
        reader = run_reader(path, chi2, grid, catalog.ids, catalog, param)
        reader.description = "EAZY binary chi-square"
        reader.files = [path, zout, tempfilt, *param.files]
        return reader


def heads_text_run(path: Path) -> bool:
    """Whether this is the .zout of a run that wrote a .pz file for each source."""
    if path.suffix != ".zout" or path.with_suffix(".pz").exists():
        return False
    return any(path.parent.glob(f"{glob.escape(path.stem)}_*.pz"))


@dataclass(frozen=True)
class _Gapped(Stored):
    """Chi-square rows where EAZY wrote none for some failed fits. Those get a neighbour's."""

    stored: RawArray
    gaps: np.ndarray
    shape: tuple[int, int]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.stored[np.maximum(rows - np.searchsorted(self.gaps, rows, "right"), 0)]


def _chi2(path: Path, n_nodes: int, n_rows: int, gaps: np.ndarray) -> Stored:
    n_written = n_rows - len(gaps)
    if _has_layout(path, n_nodes, n_rows, n_rows):
        return RawArray(path, 8, DOUBLE, (n_rows, n_nodes))
    if _has_layout(path, n_nodes, n_rows, n_written):
        return _Gapped(RawArray(path, 8, DOUBLE, (n_written, n_nodes)), gaps, (n_rows, n_nodes))
    raise ValueError(f"its size does not fit {n_rows:,} rows of {n_nodes:,} nodes")


def _has_layout(path: Path, n_nodes: int, n_rows: int, n_written: int) -> bool:
    """Whether the size is that of the chi-square rows, with or without a prior after them."""
    if not (2 <= n_nodes <= limits.MAX_GRID_NODES and n_written > 0):
        return False
    end = 8 + 8 * n_written * n_nodes
    extra = path.stat().st_size - end
    if extra < 4:
        return extra == 0
    (n_magnitudes,) = _integers(path, end, 1)
    return n_magnitudes > 0 and extra == 4 + 8 * n_magnitudes * (1 + n_nodes) + 4 * n_rows


def _read_grid(tempfilt: Path, path: Path, n_nodes: int, n_rows: int) -> Grid:
    n_filters, n_templates, its_nodes, its_rows = _integers(tempfilt, 0, 4)
    if (its_nodes, its_rows) != (n_nodes, n_rows) or min(n_filters, n_templates) < 1:
        raise InputError(
            f"{path} has {n_rows:,} rows of {n_nodes:,} nodes, but {tempfilt} is for "
            f"{its_rows:,} of {its_nodes:,}: it is damaged, or they come from different runs"
        )
    offset = 16 + 8 * n_filters * (n_nodes * n_templates + 1)
    with reading(tempfilt):
        return grid_of(RawArray(tempfilt, offset, DOUBLE, (n_nodes,)))


def _integers(path: Path, offset: int, count: int) -> list[int]:
    return RawArray(path, offset, np.dtype("<i4"), (count,)).whole().tolist()


def _is_companion(path: Path) -> bool:
    if path.suffix == ".param":
        return b"Z_STEP_TYPE" in first_bytes(path, 1 << 16)
    if path.suffix == ".zout":
        return b"z_m1" in first_bytes(path, 1 << 10) or path.with_suffix(".pz").exists()
    return path.suffix in (".tempfilt", ".zbin", ".coeff", ".temp_sed")
