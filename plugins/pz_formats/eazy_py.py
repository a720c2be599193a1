"""The outputs of eazy-py: .data.fits, which holds chi-square, and .h5, which holds more."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import Grid, InputError, PzReader
from photzplug._ext import pzrows
from photzplug.plugins._io.archive import Archive
from photzplug.plugins._io.fits import Fits
from photzplug.plugins._io.opening import open_archive
from photzplug.plugins._io.stored import Stored
from photzplug.toolkit import limits

from .base import FileFormat
from .companions import (
    ROUNDING,
    Listing,
    companion,
    disagreement,
    off_peak,
    refuse_companion,
    require_same_run,
)
from .readers import GridReader, grid_of, require_nodes

# eazy-py rules out a redshift that puts every observed band below this rest wavelength.
BLUEST_ANGSTROM = 1100.0
MAX_CURVE_POINTS = 1_000_000


@dataclass(frozen=True)
class EazyPy(FileFormat):
    """eazy-py's .h5 file, or its .data.fits with the .zout.fits."""

    name = "eazy-py"

    zout: Path | None = None

    @classmethod
    def run_name(cls, path: Path) -> str:
        """One run writes both x.h5 and x.data.fits."""
        return path.stem.removesuffix(".data")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        with open_archive(path) as archive:
            is_data = isinstance(archive, Fits) and archive.has("ZBEST")
            return is_data or archive.has("fit/chi2_fit") or _is_zout(archive)

    def reader(self, path: Path) -> PzReader:
        with open_archive(path) as archive:
            if _is_zout(archive):
                stem = path.name.removesuffix(".zout.fits")
                instead = [f"{stem}.h5", f"{stem}.data.fits"]
                refuse_companion(path, "eazy-py's catalogue", instead, "its .h5 or .data.fits")
            if archive.has("fit/chi2_fit"):
                full = _WithVariance(archive)
                ids = archive.ids("cat/id", full.shape[0])
                what = "eazy-py chi-square with its variance term"
                return GridReader(path, full, full.grid, ids, what, "chi2", likelihood=True)
            chi2, grid = archive.array("CHI2"), grid_of(archive.array("ZGRID"))
            z_best = archive.array("ZBEST") if archive.has("ZBEST") else None
        stem = path.name.removesuffix(".fits").removesuffix(".data")
        zout = companion(self.zout or path.with_name(f"{stem}.zout.fits"), "the ids", "zout")
        what = "eazy-py chi-square, without the variance term that only its .h5 file holds"
        reader = GridReader(path, chi2, grid, None, what, "chi2", likelihood=True)
        require_same_run(path, zout, _fault(reader, z_best, Listing(zout, reader)))
        return reader


def _fault(reader: GridReader, z_best: Stored | None, listing: Listing) -> str | None:
    """z_raw_chi2 is where chi-square is least, and z_phot is a copy of ZBEST."""
    if (z := listing.sample("z_raw_chi2")) is not None:
        return disagreement(off_peak(reader, listing.rows, z, exact=True), "z_raw_chi2")
    if (z := listing.sample("z_phot")) is not None and z_best:
        return disagreement(np.abs(z - z_best[listing.rows]) > ROUNDING, "z_phot")
    return None


class _WithVariance(Stored):
    """-2 ln L = chi2 + the sum over bands of ln(error^2 + (SYS_ERR f)^2 + (T(z) f)^2).

    T is the template error. Dividing by the part that does not vary with z only shifts the row.
    """

    def __init__(self, archive: Archive) -> None:
        self.chi2 = archive.array("fit/chi2_fit")
        self.shape = self.chi2.shape
        self.grid = _rebuild_grid(archive, self.shape[-1])
        self.pivots = archive.small("cat/pivot", limits.MAX_BANDS).astype(np.float64)
        self.photometry = [archive.array(f"cat/{name}") for name in ("fnu", "efnu_orig", "ok_data")]
        if {array.shape for array in self.photometry} != {(self.shape[0], len(self.pivots))}:
            raise ValueError("its photometry and fits differ in shape")
        self.systematic = _parameter(archive, "SYS_ERR")
        rest = self.pivots[:, None] / (1 + self.grid.z)
        with np.errstate(all="ignore"):
            error = _parameter(archive, "TEMP_ERR_A2") * _template_error(archive, rest)
            self.template_variance = np.square(error).astype(np.float32)
        if not (self.template_variance < 1e6).all():
            raise ValueError("its template error function is not finite")

    @property
    def block_rows(self) -> int:
        return 16 * self.chi2.block_rows  # to spread the cost of reading four arrays

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        chi2 = self.chi2.floats(rows)
        flux, error, observed = (array.floats(rows) for array in self.photometry)
        with np.errstate(all="ignore"):
            ratio = 1 / (np.square(error / flux, dtype=np.float64) + self.systematic**2)
            ratio = np.where((observed > 0) & (flux > 0), np.minimum(ratio, 1e30), 0)
            # A flat row is a failed fit, which the term would disguise.
            least = chi2.min(axis=1, keepdims=True)
            chi2 -= np.where(least < chi2.max(axis=1, keepdims=True), least, np.nan)
        term = np.empty(chi2.shape, np.float32)
        pzrows.sum_log1p(ratio.astype(np.float32), self.template_variance, term)
        chi2 += term
        z_limit = np.where(observed > 0, self.pivots, 0).max(axis=1) / BLUEST_ANGSTROM - 1
        for row in np.flatnonzero(z_limit < self.grid.z[-1]):
            chi2[row, self.grid.z > z_limit[row]] = np.inf
        return chi2


def _template_error(archive: Archive, wavelengths: np.ndarray) -> np.ndarray:
    from scipy.interpolate import CubicSpline

    x, y = (archive.small(f"fit/tef_{axis}", MAX_CURVE_POINTS) for axis in "xy")
    if not (y > 0).any():
        return np.zeros_like(wavelengths)
    return CubicSpline(x, y)(np.clip(wavelengths, *x[y > 0][[0, -1]]))


def _rebuild_grid(archive: Archive, n_nodes: int) -> Grid:
    require_nodes(n_nodes)
    low, high, step = (_parameter(archive, f"Z_{name}") for name in ("MIN", "MAX", "STEP"))
    steps = step * np.arange(n_nodes + 1)
    with np.errstate(all="ignore"):
        z = np.expm1(np.log1p(low) + steps) if _parameter(archive, "Z_STEP_TYPE") else low + steps
    if not (z[0] > -1 and z[-2] - 1e-5 < high < z[-1] + 1e-5):
        raise InputError(
            f"its rows have {n_nodes} nodes, which Z_MIN = {low:g}, "
            f"Z_MAX = {high:g} and Z_STEP = {step:g} do not give. Give the .data.fits file instead"
        )
    return grid_of(z[:-1].astype(np.float32))


def _parameter(archive: Archive, name: str) -> float:
    if name not in archive.attributes("fit"):
        raise ValueError(f"it lacks the parameter {name}")
    return float(archive.attributes("fit")[name])


def _is_zout(archive: Archive) -> bool:
    return archive.path.name.endswith(".zout.fits") and archive.has("1/z_phot")
