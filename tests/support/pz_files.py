"""Writing P(z) files in other codes' layouts, for benchmarks and tests.

EAZY's binary files are written by `photzplug.demo.write_eazy`.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from astropy.io import fits
from astropy.table import Table

ZOUT_HEADER = "# id z_spec z_a z_m1 chi_a l68 u68 l95 u95 l99 u99 nfilt q_z z_peak peak_prob z_mc\n"
# Columns that no reader here uses. They give the rows EAZY's own length.
ZOUT_REST = (
    "0.939 9.921387e+01    0.908  0.969   0.885  0.992   0.857  1.034     7    4.40373e+00"
    "  0.9376   1.000  0.9332"
)


def write_eazy_text(folder: Path, ids: np.ndarray, z: np.ndarray, chi2: np.ndarray) -> Path:
    folder.mkdir(exist_ok=True)
    layout = "# z chi2 prior pz\n" + "".join(f" {node:.6f} %e\n" for node in z)
    for source, row in zip(ids.tolist(), chi2, strict=True):
        (folder / f"photz_{source}.pz").write_text(layout % tuple(row.tolist()))
    best = zip(ids.tolist(), z[chi2.argmin(axis=1)], strict=True)
    rows = "".join(f"{source} -1.0000 {z_a:.3f} {ZOUT_REST}\n" for source, z_a in best)
    (folder / "photz.zout").write_text(ZOUT_HEADER + rows)
    return folder


def write_eazy_py_fits(path: Path, ids: np.ndarray, z: np.ndarray, chi2: np.ndarray) -> Path:
    images = {"ZBEST": z[chi2.argmin(axis=1)], "ZGRID": z, "CHI2": chi2}
    units = [fits.ImageHDU(values.astype("f4"), name=name) for name, values in images.items()]
    fits.HDUList([fits.PrimaryHDU(), *units]).writeto(path)
    zout = path.with_name(path.name.replace(".data.", ".zout."))
    Table({"id": ids, "z_phot": images["ZBEST"]}).write(zout)
    return path


def write_eazy_py_hdf5(
    path: Path, ids: np.ndarray, z: np.ndarray, chi2: np.ndarray, flux: np.ndarray
) -> Path:
    """`z` has even steps in ln(1 + z). Errors are 1, and a flux of NaN was not observed."""
    wavelengths = np.geomspace(100, 1e5, 50)
    write_hdf5(
        path,
        {
            "cat/id": ids,
            "cat/fnu": np.nan_to_num(flux, nan=-99).astype("f4"),
            "cat/efnu_orig": np.ones(flux.shape, "f4"),
            "cat/ok_data": np.isfinite(flux),
            "cat/pivot": np.geomspace(3500, 22000, flux.shape[1]),
            "fit/chi2_fit": chi2.astype("f4"),
            "fit/tef_x": wavelengths,
            "fit/tef_y": 0.1 + 0.1 * np.log(wavelengths / 5000) ** 2,
        },
    )
    step = np.log1p(z[1]) - np.log1p(z[0])
    with h5py.File(path, "r+") as file:
        file["fit"].attrs.update(Z_MIN=z[0], Z_MAX=z[-1] + step / 2, Z_STEP=step, Z_STEP_TYPE=1)
        file["fit"].attrs.update(SYS_ERR=0.01, TEMP_ERR_A2=0.2)
    return path


def write_lephare(path: Path, ids: np.ndarray, z: np.ndarray, density: np.ndarray) -> Path:
    header = "# Creation date: today\n# Probability associated to the following steps \n# Id "
    return _write_rows(path, header + " ".join(f"P{node:g}" for node in z), ids, density, "%16.4e")


def write_bpz(path: Path, ids: np.ndarray, z: np.ndarray, density: np.ndarray) -> Path:
    step = z[1] - z[0]
    header = f"# ID  p_bayes(z)  where z=arange({z[0]:.4f},{z[-1] + step:.4f},{step:.4f}) "
    return _write_rows(path, header, ids, density * step, "%.3e")


def write_gpzpp(path: Path, ids: np.ndarray, mean: np.ndarray, sigma: np.ndarray) -> Path:
    header = "# GPz version: 1.0.0\n# id value uncertainty var.density var.tr.noise var.in.noise"
    columns = np.column_stack([mean, sigma, *[sigma**2 / 3] * 3])
    return _write_rows(path, header, ids, columns, "%14.6e")


def write_hdf5(
    path: Path, arrays: Mapping[str, Any], attributes: Mapping[str, Any] | None = None
) -> Path:
    with h5py.File(path, "w") as file:
        file.update(arrays)
        file.attrs.update(attributes or {})
    return path


def write_qp(
    path: Path,
    name: str,
    ids: np.ndarray,
    meta: Mapping[str, np.ndarray],
    data: Mapping[str, np.ndarray],
    attributes: Mapping[str, Any] | None = None,
) -> Path:
    """A qp ensemble, in FITS if the name says so and otherwise in HDF5."""
    shared = {"pdf_name": np.array([name.encode()]), "pdf_version": np.array([0])}
    shared |= {key: values[None] for key, values in meta.items()}
    groups = {"meta": shared, "data": data, "ancil": {"id": ids}}
    if path.suffix != ".fits":
        arrays = {f"{group}/{key}": groups[group][key] for group in groups for key in groups[group]}
        return write_hdf5(path, arrays, attributes)
    tables = [fits.BinTableHDU(Table(columns), name=group) for group, columns in groups.items()]
    fits.HDUList([fits.PrimaryHDU(), *tables]).writeto(path)
    return path


def _write_rows(path: Path, header: str, ids: np.ndarray, rows: np.ndarray, cell: str) -> Path:
    layout = " ".join([cell] * rows.shape[1])
    lines: dict[bytes, str] = {}  # Benchmarks repeat their rows, and formatting is slow.
    with path.open("w") as file:
        file.write(header + "\n")
        for source, row in zip(ids.tolist(), rows, strict=True):
            if (key := row.tobytes()) not in lines:
                lines[key] = layout % tuple(row.tolist())
            file.write(f"{source} {lines[key]}\n")
    return path
