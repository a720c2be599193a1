"""pz.hdf5: a qp file that is laid out first, so that any worker can then write its own rows."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from photzplug.data.grid import Grid
from photzplug.data.ids import Ids, stored_blocks
from photzplug.data.pdfs import PDFs
from photzplug.storage.hdf5 import new_hdf5
from photzplug.storage.names import OUTPUT_FORMAT_VERSION
from photzplug.storage.staging import replacing

_TAIL = np.array([0, 1e-4, 3e-4, 1e-3, 2.5e-3, 5e-3, 0.009, 0.014, 0.02, 0.028, 0.038])
# The tails are sampled finely so that a minor peak at either end keeps its place.
QUANTILES = np.r_[_TAIL, np.linspace(0.05, 0.95, 57), 1 - _TAIL[::-1]]
_LN_LIKELIHOOD = "ancil/ln_likelihood"
_PIECE_VALUES = 250_000  # are put on the grid and written while they are in the cache


@dataclass(frozen=True)
class PzFile:
    """`tables` has the byte offset and the width of each dataset that has a row per source."""

    path: Path
    grid: Grid
    tables: dict[str, tuple[int, int]]

    @classmethod
    def create(
        cls, path: Path, ids: Ids, grid: Grid, compact: bool, attributes: Mapping[str, Any]
    ) -> None:
        with replacing(path) as temporary, new_hdf5(temporary) as file:
            file.attrs.update(attributes, photzplug_format_version=OUTPUT_FORMAT_VERSION)
            file["meta/pdf_name"] = [b"quant" if compact else b"interp"]
            file["meta/pdf_version"] = [0]
            _write_ids(file, ids)
            if compact:
                file.attrs["grid"] = grid.z
                file["meta/quants"] = QUANTILES[None]
                file["meta/pdf_constructor_name"] = [b"piecewise_linear"]
                file["meta/ensure_extent"] = [False]
                _reserve(file, "data/locs", (len(ids), len(QUANTILES)))
                return
            file["meta/xvals"] = grid.z[None]
            _reserve(file, "data/yvals", (len(ids), len(grid)))
            if attributes["likelihood"]:
                _reserve(file, _LN_LIKELIHOOD, (len(ids), len(grid)))

    @classmethod
    def open(cls, path: Path, grid: Grid) -> PzFile:
        with h5py.File(path, "r", locking=False) as file:
            names = [name for name in ("data/yvals", "data/locs", _LN_LIKELIHOOD) if name in file]
            tables = {n: (file[n].id.get_offset() or 0, file[n].shape[1]) for n in names}
        return cls(path, grid, tables)

    @property
    def row_bytes(self) -> int:
        return sum(4 * width for _, width in self.tables.values())

    def write(self, start: int, pdfs: PDFs) -> int:
        """Write rows from `start` and return their checksum. It may change `pdfs`."""
        total = 0
        with self.path.open("r+b") as file:
            for name, (offset, width) in self.tables.items():
                file.seek(offset + 4 * width * start)
                for first in range(0, len(pdfs), step := max(_PIECE_VALUES // width, 1)):
                    rows = self._stored(name, pdfs[first : first + step]).astype("<f4", copy=False)
                    file.write(rows.data)
                    total += _checksum(rows)
            if sys.platform == "linux":
                # Start the write to disk now, and let later rows reuse the pages that are done.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return total % 2**32

    def _stored(self, name: str, pdfs: PDFs) -> np.ndarray:
        if name == "data/locs":
            return _quantiles(pdfs)
        rows = (pdfs if name == _LN_LIKELIHOOD else pdfs.on(self.grid)).values
        rows[~pdfs.present] = np.nan
        return rows

    def checksum(self, start: int, n_rows: int) -> int:
        total = sum(
            _checksum(np.fromfile(self.path, "<f4", n_rows * width, offset=at + 4 * width * start))
            for at, width in self.tables.values()
        )
        return total % 2**32


def _quantiles(pdfs: PDFs) -> np.ndarray:
    """qp refuses NaN and ties, so a source with no P(z) gets redshifts from -99 to -98."""
    rows = pdfs.quantiles(QUANTILES).astype(np.float32)
    rows[~pdfs.present] = QUANTILES - 99
    if len(tied := np.flatnonzero((rows[:, 1:] <= rows[:, :-1]).any(axis=1))):
        for column in range(1, len(QUANTILES)):
            least = np.nextafter(rows[tied, column - 1], np.float32(np.inf))
            rows[tied, column] = np.maximum(rows[tied, column], least)
    return rows


def _write_ids(file: h5py.File, ids: Ids) -> None:
    width = max((block.itemsize for _, block in stored_blocks(ids)), default=1)
    column = file.create_dataset(
        "ancil/id", len(ids), f"S{width}" if ids.dtype.kind == "U" else "i8"
    )
    for span, block in stored_blocks(ids):
        column[span] = block.astype(column.dtype, copy=False)


def _reserve(file: h5py.File, name: str, shape: tuple[int, int]) -> None:
    plan = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plan.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    plan.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    file.create_dataset(name, shape, "<f4", dcpl=plan)


def _checksum(rows: np.ndarray) -> int:
    return int(rows.view("<u4").sum(dtype=np.uint32))
