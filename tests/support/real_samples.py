"""The real codes' outputs in ../shared/samples, and those codes' own results."""

import csv

import numpy as np
from scipy.stats import norm

# The file, its format, whether it is a likelihood, and the column of expected medians.
SAMPLES = [
    ("eazy_c/prior/photz.pz", "eazy", True, "z_median_chi2"),
    ("eazy_c/noprior/photz.pz", "eazy", True, "z_median_chi2"),
    ("eazy_c/single_linear/photz.pz", "eazy", True, "z_median_chi2"),
    ("eazy_c/ascii_prior", "eazy-text", True, "z_median_chi2"),
    ("eazy_c/ascii_noprior/photz.zout", "eazy-text", True, "z_median_chi2"),
    ("eazy_py/prior/photz.data.fits", "eazy-py", True, "z_median_chi2"),
    ("eazy_py/noprior/photz.data.fits", "eazy-py", True, "z_median_chi2"),
    ("eazy_py/noprior/photz.h5", "eazy-py", True, "z_median"),
    ("lephare/hdfn_BAY_ZG.prob", "lephare", True, "z_median"),
    ("lephare/prior/hdfnp_BAY_ZG.prob", "lephare", False, "z_median"),
    ("bpz/classic/hdfn.probs", "bpz", False, "z_median"),
    ("bpz/desc_hdf5/hdfn.probs.h5", "bpz", False, "z_median"),
    ("qp/interp/hdfn.hdf5", "qp", False, "z_median"),
    ("qp/interp/hdfn.fits", "qp", False, "z_median"),
    *(
        (f"qp/{name}/hdfn.hdf5", "qp", False, "z_median")
        for name in ("interp_nan", "hist", "quant")
    ),
    *((f"qp/{name}/hdfn.hdf5", "qp", False, "z_median") for name in ("norm", "mixmod")),
    ("gpzpp/hdfn_gpz.cat", "gpzpp", False, "z_median"),
]


def expected(path, column):
    with ((path if path.is_dir() else path.parent) / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    ids, ok = [int(row["id"]) for row in rows], [row["status"] == "ok" for row in rows]
    return np.array(ids), np.array(ok), np.array([float(row[column] or "nan") for row in rows])


def share_off_the_grid(form):
    if hasattr(form, "sigma"):
        weights, means, sigmas = 1, form.mean[:, None], form.sigma[:, None]
    elif hasattr(form, "sigmas"):
        weights, means, sigmas = form.weights, form.means, form.sigmas
    else:
        return 0.0
    return (weights * (norm.cdf(0, means, sigmas) + norm.sf(7, means, sigmas))).sum(axis=1)
