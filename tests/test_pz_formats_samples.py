"""The readers on the real codes' outputs, against those codes' own results."""

import csv

import numpy as np
import pytest
from pz_reading import GRID, medians, open_pz, read_all
from scipy.integrate import cumulative_trapezoid
from scipy.stats import norm

from photzplug import InputError, PzFormat
from photzplug.formats import identify
from photzplug.registry import registry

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


@pytest.mark.parametrize(("file", "format", "likelihood", "column"), SAMPLES)
def test_medians_and_failures_are_the_codes_own(shared, file, format, likelihood, column):
    path = shared / "samples" / file
    ids, ok, z = expected(path, column)
    if "quant" in file:
        # For id 444 qp's quadratic overshoots to below the file's own 0.43 quantile.
        z[ids == 444] = expected(shared / "samples/qp/interp", column)[2][ids == 444]
    reader = open_pz(path)
    assert identify(PzFormat, path) == format
    assert reader.kind == ("trained" if format in ("qp", "gpzpp") else "template")
    rows = np.flatnonzero(np.isin(reader.ids, ids))
    assert reader.ids[rows].tolist() == ids.tolist()

    form = reader.read(rows)
    assert getattr(form, "likelihood", False) == likelihood
    pdfs = form.on(GRID)
    assert pdfs.present.tolist() == ok.tolist()
    off = np.broadcast_to(share_off_the_grid(form), len(z))
    # In a valley a sliver of probability moves the median far, so it may be near in either sense.
    near_in_z = np.abs(pdfs.quantiles(0.5)[:, 0] - z) < 0.01
    near_in_probability = np.abs(pdfs.scores(np.nan_to_num(z))["pit"] - 0.5) < 0.003 + off
    judged = ok & (off < 0.05)
    assert judged.sum() > 0.4 * len(z)
    assert (near_in_z | near_in_probability)[judged].all()


@pytest.mark.parametrize(
    ("file", "column", "tolerance"),
    [
        ("eazy_c/two_short/photz.pz", "z_mode_chi2", 1e-3),
        ("lephare/hdfn_MIN_ZG.prob", "z_best", 1e-6),
    ],
)
def test_modes_show_that_no_row_is_shifted(shared, file, column, tolerance):
    ids, ok, z = expected(shared / "samples" / file, column)
    reader = open_pz(shared / "samples" / file)
    pdfs = read_all(reader)
    assert reader.ids.tolist() == ids.tolist()
    assert pdfs.present.tolist() == ok.tolist()
    at_mode = np.abs(pdfs.grid.z - z[ok, None]) < tolerance
    np.testing.assert_allclose(pdfs.values[ok][at_mode], np.zeros(ok.sum()), atol=1e-3)
    for row in range(80, 87):
        np.testing.assert_array_equal(reader.read(np.array([row])).values, pdfs.values[[row]])


def test_eazy_py_hdf5_holds_no_prior_and_its_variance_term_matters(shared):
    folder = shared / "samples/eazy_py"
    _, ok, z = expected(folder / "noprior", "z_median")
    pdfs = read_all(open_pz(folder / "prior/photz.h5"))
    cdfs = cumulative_trapezoid(pdfs.density().values[ok], pdfs.grid.z, initial=0)
    np.testing.assert_allclose([np.interp(0.5, cdf, pdfs.grid.z) for cdf in cdfs], z[ok], atol=1e-4)
    assert np.abs(medians(open_pz(folder / "prior/photz.data.fits")) - z)[ok].max() > 1


def test_no_two_formats_claim_one_file_and_companions_point_to_the_right_one(shared):
    formats = [offer.plugin for offer in registry.offers(PzFormat)]
    for path in (shared / "samples").rglob("*"):
        claims = [plugin.name for plugin in formats if plugin.identify(path)]
        holds_pz = path.name.startswith("ascii") if path.is_dir() else path.parent.name != "input"
        assert len(claims) == (holds_pz and path.suffix not in (".csv", ".md")), path
    for file, instead in [
        ("eazy_c/prior/photz.zout", "photz.pz"),
        ("eazy_py/prior/photz.zout.fits", "photz.h5"),
        ("lephare/hdfn.out", "hdfn_BAY_ZG.prob"),
        ("bpz/classic/hdfn.bpz", "hdfn.probs"),
        ("bpz/desc_hdf5/hdfn.bpz.h5", "hdfn.probs.h5"),
    ]:
        with pytest.raises(InputError, match=f"holds no P.z.. Give .*{instead} instead"):
            open_pz(shared / "samples" / file)
