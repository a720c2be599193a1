"""Opening P(z) files as the core does, and small files of every format to open."""

import numpy as np
import pz_files as write
from astropy.table import Table
from scipy.stats import norm

from photzplug import Grid, PzFormat
from photzplug.demo import write_eazy
from photzplug.plugin_host.detect import identify
from photzplug.plugin_host.registry import registry
from photzplug.toolkit import OUTPUT_FORMAT_VERSION

GRID = Grid.uniform()
IDS = np.array([7, 3, 2**60 + 1, 12, 5, 40])
MEAN, SIGMA = np.linspace(1, 3, 6), np.linspace(0.15, 0.3, 6)
Z, LOG_Z = Grid.uniform(0, 5, 0.05).z, np.expm1(0.02 * np.arange(90))
LEVELS = norm.cdf(np.linspace(-4, 4, 61))
LEVELS[[0, -1]] = 0, 1
LOCS = MEAN[:, None] + SIGMA[:, None] * np.linspace(-4, 4, 61)
OURS = {
    "photzplug_format_version": OUTPUT_FORMAT_VERSION,
    "z_range": [0.0, 4.5],
    "likelihood": False,
    "kind": "template",
    "out_of_fold": True,
}


def open_pz(path, format=None, **options):
    format = format or identify(PzFormat, path)
    return registry.create(PzFormat, format, options, str(path)).open(path)


def read_all(reader):
    return reader.read(np.arange(len(reader)))


def medians(reader):
    return read_all(reader).on(GRID).quantiles(0.5)[:, 0]


def density(z=Z):
    return norm.pdf(z, MEAN[:, None], SIGMA[:, None])


def chi2(z=LOG_Z):
    return 3000 + ((z - MEAN[:, None]) / SIGMA[:, None]) ** 2


def own(folder, **attributes):
    data = {"yvals": density().astype("f4")}
    return write.write_qp(folder / "pz.hdf5", "interp", IDS, {"xvals": Z}, data, OURS | attributes)


def compact(folder, **attributes):
    meta, data = {"quants": LEVELS}, {"locs": LOCS.astype("f4")}
    attributes = OURS | {"grid": GRID.z} | attributes
    return write.write_qp(folder / "pz.hdf5", "quant", IDS, meta, data, attributes)


def _pype(folder):
    Table({"id": IDS, "z1_median": MEAN, "za_hb": MEAN}).write(folder / "photoz_all_merged.fits")
    np.savez(folder / "HB_pz.npz", pz=density(LOG_Z), zgrid=LOG_Z)
    return folder / "HB_pz.npz"


def _table(folder):
    Table({"ID": IDS, "z_phot": MEAN, "z_phot_err": SIGMA}).write(folder / "a.fits")
    return folder / "a.fits"


def _qp(file, name, meta, data):
    return "qp", lambda folder: write.write_qp(folder / file, name, IDS, meta, data)


_BINS = np.linspace(0, 5, 251)
_FLUX = np.full((6, 3), 0.01)  # so faint that the variance term is flat
_BPZ = {"ID": IDS, "ZGRID": Z, "PDF": density() * 0.05}

# The format, and a function that writes Gaussians of MEAN and SIGMA for IDS into a folder.
EXAMPLES = {
    "eazy": ("eazy", lambda f: write_eazy(f / "a.pz", IDS, Grid(LOG_Z), [chi2()])),
    "eazy-text": ("eazy-text", lambda f: write.write_eazy_text(f, IDS, LOG_Z, chi2())),
    "eazy-py-fits": (
        "eazy-py",
        lambda f: write.write_eazy_py_fits(f / "a.data.fits", IDS, LOG_Z, chi2()),
    ),
    "eazy-py-hdf5": (
        "eazy-py",
        lambda f: write.write_eazy_py_hdf5(f / "a.h5", IDS, LOG_Z, chi2(), _FLUX),
    ),
    "eazy-pype": ("eazy-pype", _pype),
    "lephare": ("lephare", lambda f: write.write_lephare(f / "a_BAY_ZG.prob", IDS, Z, density())),
    "bpz-text": ("bpz", lambda f: write.write_bpz(f / "a.probs", IDS, Z, density())),
    "bpz-hdf5": ("bpz", lambda f: write.write_hdf5(f / "a.probs.h5", _BPZ)),
    "gpzpp": ("gpzpp", lambda f: write.write_gpzpp(f / "a.cat", IDS, MEAN, SIGMA)),
    "qp-interp": _qp("a.hdf5", "interp", {"xvals": Z}, {"yvals": density()}),
    "qp-hist": _qp("a.fits", "hist", {"bins": _BINS}, {"pdfs": density(_BINS[1:] - 0.01)}),
    "qp-norm": _qp("a.hdf5", "norm", {}, {"loc": MEAN[:, None], "scale": SIGMA[:, None]}),
    "qp-quant": _qp("a.fits", "quant", {"quants": LEVELS}, {"locs": LOCS}),
    "own": ("photzplug", own),
    "own-compact": ("photzplug", compact),
    "table": ("table", _table),
}
