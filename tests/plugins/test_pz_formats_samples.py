"""The readers on the real codes' outputs, against those codes' own results."""

import numpy as np
import pytest
from pz_reading import GRID, medians, open_pz, read_all
from real_samples import SAMPLES, expected, share_off_the_grid
from scipy.integrate import cumulative_trapezoid

from photzplug import InputError, PzFormat
from photzplug.plugin_host.detect import identify
from photzplug.plugin_host.registry import registry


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
