"""Each P(z) reader, from opening the file to its last row, beside the producer's own reader.

The files are written here and read from the page cache. Times are CPU time, on one thread.
"""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from astropy.io import fits
from astropy.table import Table
from scipy.special import ndtri
from support import write
from timing import cost_of, row

from photzplug import Grid, PzFormat
from photzplug.demo import write_eazy
from photzplug.plugin_host.detect import identify
from photzplug.plugin_host.registry import registry
from photzplug.toolkit import OUTPUT_FORMAT_VERSION

CHUNK_ROWS = 4096
DISTINCT_ROWS = 500
REPEATS = 3
LOG_Z = np.expm1(0.01 * np.arange(209))
EVEN_Z = Grid.uniform(0, 6, 0.02).z

Peer = tuple[str, Callable[[Path], object]] | None
Case = tuple[str, Path, dict[str, Any], Peer]


def run(quick: bool) -> list[dict[str, Any]]:
    n_rows, results = 5_000 if quick else 100_000, []
    with tempfile.TemporaryDirectory() as scratch:
        for work, path, options, peer in cases(Path(scratch), n_rows):
            results.append(measure(work, path, options, peer))
            shutil.rmtree(scratch)
            Path(scratch).mkdir()
    return results


def measure(work: str, path: Path, options: dict[str, Any], peer: Peer) -> dict[str, Any]:
    name = "array" if options else identify(PzFormat, path)
    plugin = registry.create(PzFormat, name, options, work)
    reader = plugin.open(path)
    rows = np.arange(len(reader))

    def read() -> None:
        for start in range(0, len(rows), CHUNK_ROWS):
            reader.read(rows[start : start + CHUNK_ROWS])

    opening, reading = cost_of(partial(plugin.open, path), REPEATS).cpu, cost_of(read, REPEATS).cpu
    ours = len(rows) / (opening + reading)
    theirs = len(rows) / cost_of(partial(peer[1], path), REPEATS).cpu if peer else None
    note = f"open {1e6 * opening / len(rows):.2f} and read {1e6 * reading / len(rows):.2f} us a row"
    note = f"{note}; peer: {peer[0]}" if peer else note
    return row(f"read {work}", len(rows), ours, "rows/s", theirs, note)


def cases(folder: Path, n_rows: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    ids = np.arange(1, n_rows + 1)
    mean, sigma = rng.uniform([0.2, 0.05], [4, 0.5], (DISTINCT_ROWS, 2)).T[..., None]

    def repeat(rows: np.ndarray) -> np.ndarray:
        return rows[ids % DISTINCT_ROWS]

    def density(z: np.ndarray) -> np.ndarray:
        return repeat(np.exp(-0.5 * ((z - mean) / sigma) ** 2) / sigma / np.sqrt(2 * np.pi))

    chi2 = repeat(5 + ((LOG_Z - mean) / sigma) ** 2)
    yield "EAZY binary", write_eazy(folder / "a.pz", ids, Grid(LOG_Z), [chi2]), {}, None
    few = slice(n_rows // 10)  # A file for each source soon fills a disk.
    yield "EAZY text", write.write_eazy_text(folder / "a", ids[few], LOG_Z, chi2[few]), {}, None
    has_eazy = find_spec("eazy") is not None
    path = write.write_eazy_py_fits(folder / "a.data.fits", ids, LOG_Z, chi2)
    yield "eazy-py FITS", path, {}, ("eazy-py's load and ln p", eazy_fits) if has_eazy else None
    path = write.write_eazy_py_hdf5(
        folder / "a.h5", ids, LOG_Z, chi2, rng.uniform(1, 50, (n_rows, 7))
    )
    yield "eazy-py HDF5", path, {}, ("eazy-py's load and ln p", eazy_hdf5) if has_eazy else None
    del chi2

    arrays = {"Pz": density(LOG_Z).astype("f4"), "zgrid": LOG_Z}
    yield "eazy-pype", write.write_hdf5(folder / "pz_all_hb.hdf", arrays), {}, None
    np.savez(folder / "a.npz", id=ids, **arrays)
    yield ".npz array", folder / "a.npz", {"values": "Pz", "z": "zgrid"}, None
    z = EVEN_Z[::2]
    yield "LePHARE", write.write_lephare(folder / "a.prob", ids, z, density(z)), {}, None
    yield "BPZ text", write.write_bpz(folder / "a.probs", ids, EVEN_Z, density(EVEN_Z)), {}, None
    arrays = {"ID": ids, "ZGRID": EVEN_Z, "PDF": density(EVEN_Z).astype("f4")}
    yield "BPZ HDF5", write.write_hdf5(folder / "a.probs.h5", arrays), {}, None
    means, sigmas = repeat(mean), repeat(sigma)
    yield "GPz++", write.write_gpzpp(folder / "a.cat", ids, means[:, 0], sigmas[:, 0]), {}, None
    Table({"id": ids, "z": means[:, 0], "sigma": sigmas[:, 0]}).write(folder / "a.fits")
    yield "FITS table of Gaussians", folder / "a.fits", {}, None

    levels, thirds = np.linspace(0, 1, 71), np.full((n_rows, 3), 1 / 3)
    locs = means + sigmas * ndtri(levels.clip(1e-6, 1 - 1e-6))
    ensembles = {
        "interp": ({"xvals": EVEN_Z}, {"yvals": density(EVEN_Z)}),
        "hist": ({"bins": z}, {"pdfs": density(z[1:] - 0.02)}),
        "norm": ({}, {"loc": means, "scale": sigmas}),
        "mixmod": ({}, {"weights": thirds, "means": means + thirds, "stds": sigmas + thirds}),
        "quant": ({"quants": levels}, {"locs": locs}),
    }
    peer = ("qp.read", qp_read) if find_spec("qp") else None
    for name, suffix in [*((name, "hdf5") for name in ensembles), ("interp", "fits")]:
        path = write.write_qp(folder / f"a.{suffix}", name, ids, *ensembles[name])
        yield f"qp {name} {suffix.upper()}", path, {}, peer
    ours = {"photzplug_format_version": OUTPUT_FORMAT_VERSION, "z_range": [0.0, 7.0]}
    ours |= {"grid": Grid.uniform().z, "likelihood": False, "kind": "trained", "out_of_fold": True}
    meta, data = {"xvals": EVEN_Z}, {"yvals": density(EVEN_Z).astype("f4")}
    yield (
        "our output",
        write.write_qp(folder / "pz.hdf5", "interp", ids, meta, data, ours),
        {},
        peer,
    )
    meta, data = {"quants": levels}, {"locs": locs.astype("f4")}
    path = write.write_qp(folder / "pz.hdf5", "quant", ids, meta, data, ours)
    yield "our compact output, onto 701 nodes", path, {}, None


def qp_read(path: Path) -> object:
    import qp

    return qp.read(str(path))


def eazy_fits(path: Path) -> None:
    """The steps of PhotoZ.load_products that give P(z). It cannot run whole without templates."""
    with fits.open(path) as data:
        chi2 = data["CHI2"].data * 1
    Table.read(path.with_name("a.zout.fits"))
    eazy_fit(chi2).compute_lnp(clip_wavelength=None)


def eazy_hdf5(path: Path) -> None:
    """The same for eazy.hdf5.initialize_from_hdf5, which also computes the variance term."""
    from eazy.templates import TemplateError

    with h5py.File(path) as file:
        fit = eazy_fit(file["fit/chi2_fit"][:])
        fit.fnu, fit.efnu, fit.ok_data = (
            file[f"cat/{name}"][:] for name in ("fnu", "efnu_orig", "ok_data")
        )
        curve = file["fit/tef_x"][:], file["fit/tef_y"][:]
        fit.TEF = TemplateError(arrays=curve, filter_wavelengths=file["cat/pivot"][:], scale=0.2)
    with redirect_stderr(StringIO()):
        fit.compute_tef_lnp()
    fit.compute_lnp(clip_wavelength=None)


def eazy_fit(chi2: np.ndarray) -> Any:
    with redirect_stdout(StringIO()):
        from eazy import param, photoz, utils

    fit = photoz.PhotoZ.__new__(photoz.PhotoZ)
    fit.param, fit.cat = param.EazyParam(verbose=False), range(len(chi2))
    fit.param["VERBOSITY"] = 0
    fit.zgrid, fit.trdz = LOG_Z.astype("f4"), utils.trapz_dx(LOG_Z.astype("f4"))
    fit.chi2_fit, fit.lnp, fit.lnpmax = chi2, np.zeros_like(chi2), np.zeros(len(chi2), "f4")
    return fit


if __name__ == "__main__":
    from run import main

    main(["readers"])
