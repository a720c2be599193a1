"""Writes chi-square rows in the layout of an EAZY binary run."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from photzplug.data.grid import Grid

HEADER = (
    "# id z_spec z_a z_m1 chi_a l68 u68 l95 u95 l99 u99 nfilt q_z z_peak peak_prob z_mc\n"
    "# simulated by photzplug in the layout of EAZY; the columns after chi_a are not computed\n"
)
ROW = "{} -1 {:.3f} {:.3f} {:.4g}" + 11 * " -1.0000" + "\n"


def write_eazy(path: Path, ids: np.ndarray, grid: Grid, blocks: Iterable[np.ndarray]) -> Path:
    """Write chi-square fits as the .pz, .zout and .tempfilt files of an EAZY run.

    Args:
        path: The .pz file. The others are written beside it; all replace any that exist.
        ids: The sources' ids.
        grid: The redshifts of the fits.
        blocks: Chi-square arrays of shape (rows, nodes), which together follow `ids`.
            A row of zeros is a failed fit.

    Returns:
        `path`.

    Raises:
        ValueError: If the blocks do not have one row for each id.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    start = 0
    with path.open("wb") as pz, path.with_suffix(".zout").open("w", encoding="utf-8") as zout:
        pz.write(struct.pack("<2i", len(grid), len(ids)))
        zout.write(HEADER)
        for chi2 in blocks:
            pz.write(np.ascontiguousarray(chi2, "<f8").data)
            columns = (ids[start : start + len(chi2)], *_best_fits(grid, chi2))
            rows = zip(*(column.tolist() for column in columns), strict=True)
            zout.writelines(ROW.format(*row) for row in rows)
            start += len(chi2)
    if start != len(ids):
        raise ValueError(f"{start:,} rows of chi-square were given for {len(ids):,} ids")
    _write_tempfilt(path.with_suffix(".tempfilt"), grid, len(ids))
    return path


def _best_fits(grid: Grid, chi2: np.ndarray) -> np.ndarray:
    least = chi2.min(axis=1)
    likelihood = np.exp(np.maximum(least[:, None] - chi2, -160) / 2, dtype=np.float32)
    mean = likelihood @ (grid.weights * grid.z).astype(np.float32) / (likelihood @ grid.weights)
    return np.where(chi2.any(axis=1), [grid.z[chi2.argmin(axis=1)], mean, least], -99)


def _write_tempfilt(path: Path, grid: Grid, n_rows: int) -> None:
    """Readers need only the grid, so the file has one blank filter and one blank template."""
    with path.open("wb") as file:
        file.write(struct.pack("<4i", 1, 1, len(grid), n_rows))
        file.write(bytes(8 * (len(grid) + 1)) + grid.z.astype("<f8").tobytes())
        file.truncate(file.tell() + 2 * 8 * n_rows)
