"""The binary output of EAZY (Brammer, van Dokkum & Coppi 2008)."""

from __future__ import annotations

import glob
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import Grid, InputError, PzReader
from photzplug.plugins.files import first_bytes
from photzplug.toolkit import limits

from .eazy_run import Param, Zout
from .files import (
    FileFormat,
    companion,
    grid_of,
    refuse_companion,
    require_nodes,
    require_rows,
)
from .gridded import GridReader
from .stored import RawArray, Stored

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
        # There is no magic number, so only its name can vouch for a damaged file.
        if path.suffix == ".pz" and (0 in start or len(start) < 8):
            return True
        n_nodes, n_rows = struct.unpack("<2i", start)
        return _has_layout(path, n_nodes, n_rows, n_rows)

    def reader(self, path: Path) -> PzReader:
        if _is_companion(path):
            instead = [path.with_suffix(".pz")]
            refuse_companion(path, f"EAZY's {path.suffix} file", instead, "the run's .pz file")
        n_nodes, n_rows = _integers(path, 0, 2)
        require_nodes(path, n_nodes)
        zout = companion(path, self.zout or path.with_suffix(".zout"), "the ids", "zout")
        tempfilt = companion(
            path, self.tempfilt or path.with_suffix(".tempfilt"), "the grid", "tempfilt"
        )
        param = Param(zout.with_suffix(".param"), path.with_suffix(".param"))
        catalog = Zout(zout)
        require_rows(path, n_rows, zout, len(catalog.ids))
        reader = GridReader(
            _chi2(path, n_nodes, n_rows, gaps=np.flatnonzero(catalog.unwritten)),
            _read_grid(tempfilt, path, n_nodes, n_rows),
            catalog.ids,
            [path, zout, tempfilt, *param.files],
            "EAZY binary chi-square",
            quantity="chi2",
            likelihood=True,
            failed=catalog.failed,
            chi2_scale=param.chi2_scale,
        )
        catalog.check_grid(reader.grid, tempfilt)
        catalog.check(reader, path)
        param.check(path, reader.grid, catalog)
        return reader


def heads_text_run(path: Path) -> bool:
    """Whether this is the .zout of a run that wrote a .pz file for each source."""
    if path.suffix != ".zout" or path.with_suffix(".pz").exists():
        return False
    return any(path.parent.glob(f"{glob.escape(path.stem)}_*.pz"))


@dataclass(frozen=True)
class _Gapped(Stored):
    """Chi-square rows where EAZY wrote none for some sources. Those get zeros, as if skipped."""

    stored: RawArray
    gaps: np.ndarray
    shape: tuple[int, int]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        chi2 = np.zeros((len(rows), self.shape[1]))
        before = np.searchsorted(self.gaps, rows)
        written = before == np.searchsorted(self.gaps, rows, "right")
        if written.any():
            chi2[written] = self.stored[(rows - before)[written]]
        return chi2


def _chi2(path: Path, n_nodes: int, n_rows: int, gaps: np.ndarray) -> Stored:
    n_written = n_rows - len(gaps)
    if _has_layout(path, n_nodes, n_rows, n_rows):
        return RawArray(path, 8, DOUBLE, (n_rows, n_nodes))
    if _has_layout(path, n_nodes, n_rows, n_written):
        return _Gapped(RawArray(path, 8, DOUBLE, (n_written, n_nodes)), gaps, (n_rows, n_nodes))
    raise InputError(
        f"{path} is truncated or damaged: its {path.stat().st_size:,} bytes do not fit "
        f"{n_rows:,} rows of {n_nodes:,} nodes"
    )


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
    return grid_of(tempfilt, RawArray(tempfilt, offset, DOUBLE, (n_nodes,)).whole())


def _integers(path: Path, offset: int, count: int) -> list[int]:
    return RawArray(path, offset, np.dtype("<i4"), (count,)).whole().tolist()


def _is_companion(path: Path) -> bool:
    if path.suffix == ".param":
        return b"Z_STEP_TYPE" in first_bytes(path, 1 << 16)
    if path.suffix == ".zout":
        return b"z_m1" in first_bytes(path, 1 << 10) or path.with_suffix(".pz").exists()
    return path.suffix in (".tempfilt", ".zbin", ".coeff", ".temp_sed")
