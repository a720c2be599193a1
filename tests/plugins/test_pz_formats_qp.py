"""Files written by real qp, and the forms of P(z) that they need: histograms and quantiles."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pz_reading import (
    EXAMPLES,
    GRID,
    IDS,
    LEVELS,
    LOCS,
    MEAN,
    SIGMA,
    Z,
    density,
    open_pz,
    read_all,
    write,
)
from scipy.stats import norm

from photzplug import Grid, Histograms, InMemory, InputError, Quantiles

MEANS, SIGMAS = np.column_stack([MEAN, MEAN + 1.5]), np.column_stack([SIGMA, SIGMA])
ENSEMBLES = {
    "interp": {"xvals": Z, "yvals": density()},
    "hist": {"bins": Z, "pdfs": density(Z[1:])},
    "norm": {"loc": MEAN[:, None], "scale": SIGMA[:, None]},
    "mixmod": {"means": MEANS, "stds": SIGMAS, "weights": np.tile([0.7, 0.3], (6, 1))},
    "quant": {"quants": LEVELS[1:-1], "locs": LOCS[:, 1:-1]},
}


@pytest.mark.parametrize("suffix", ["hdf5", "fits"])
@pytest.mark.parametrize("name", ENSEMBLES)
def test_files_from_qp_have_qps_own_cdf(tmp_path, name, suffix):
    qp = pytest.importorskip("qp")
    ensemble = qp.Ensemble(getattr(qp.stats, name), data=ENSEMBLES[name], ancil={"id": IDS})
    ensemble.write_to(str(tmp_path / f"a.{suffix}"))
    reader = open_pz(tmp_path / f"a.{suffix}")
    assert reader.ids.tolist() == IDS.tolist()
    pdfs = read_all(reader).on(GRID)
    for z in Z[5:95:5]:
        ours = pdfs.scores(z)["pit"]
        np.testing.assert_allclose(ours, np.ravel(ensemble.cdf(z)), atol=3e-3)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ENSEMBLES)
def test_an_ensemble_in_memory_means_what_its_file_does(tmp_path, name):
    qp = pytest.importorskip("qp")
    ensemble = qp.Ensemble(getattr(qp.stats, name), data=ENSEMBLES[name], ancil={"Object_ID": IDS})
    ensemble.write_to(str(tmp_path / "a.hdf5"))
    file, memory = open_pz(tmp_path / "a.hdf5"), InMemory(ensemble)
    assert file.ids.tolist() == memory.ids.tolist() == IDS.tolist()
    np.testing.assert_allclose(*(read_all(r).on(GRID).values for r in (file, memory)), atol=1e-5)


@pytest.mark.parametrize("form", ["norm", "logistic"])
def test_one_scale_serves_every_row_and_no_form_is_cut_at_seven(tmp_path, form):
    qp = pytest.importorskip("qp")
    z = np.array([2.0, 6.9, 12.0])
    ensemble = qp.Ensemble(getattr(qp.stats, form), data={"loc": z[:, None], "scale": 0.2})
    levels = np.array([0.16, 0.5, 0.84])
    found = read_all(InMemory(ensemble)).on(Grid.uniform(0, 20)).quantiles(levels)
    np.testing.assert_allclose(found, ensemble.ppf(levels), atol=5e-3)


def test_rail_says_when_it_wrote_likelihoods_and_other_types_are_refused(tmp_path):
    path = EXAMPLES["qp-interp"][1](tmp_path)
    with h5py.File(path, "r+") as file:
        file["ancil/distribution_type"] = np.full(6, 2)
    assert read_all(open_pz(path)).likelihood
    with h5py.File(path, "r+") as file:
        file["meta/pdf_name"][0] = b"spline"
    with pytest.raises(InputError, match=r"type 'spline'.*qp\.convert"):
        open_pz(path)


def test_a_broken_component_spoils_its_row_unless_it_has_no_weight(tmp_path):
    means, sigmas, weights = MEANS.copy(), SIGMAS.copy(), np.ones((6, 2))
    means[0, 1], sigmas[1, 1], weights[2, 1], weights[3] = np.nan, -1, -0.5, 0
    sigmas[4, 1], weights[4, 1] = 0, 0
    data = {"means": means, "stds": sigmas, "weights": weights}
    path = write.write_qp(tmp_path / "a.hdf5", "mixmod", IDS, {}, data)
    pdfs = read_all(open_pz(path, z_range=[0, 6])).on(GRID)
    assert (pdfs.present.tolist(), pdfs.z_range) == ([False] * 4 + [True] * 2, (0, 6))


def test_histograms_keep_the_probability_of_bins_narrow_or_wide():
    pdfs = Histograms([-1, 1.001, 1.002, 3], [[0.25, 250, 0.25], [np.nan, 1, 1]]).on(GRID)
    assert pdfs.present.tolist() == [True, False] and pdfs.z_range == (-1, 3)
    masses = pdfs.values[0] * GRID.weights
    np.testing.assert_allclose(
        np.add.reduceat(masses, [0, 100, 101]), [0.249, 0.252, 0.499], atol=1e-3
    )


def test_quantiles_keep_a_minor_peak_and_the_valley_before_it():
    z = np.linspace(0, 7, 70001)
    cdf = 0.9 * norm.cdf(z, 0.5, 0.04) + 0.1 * norm.cdf(z, 3, 0.1)
    levels = (1 - np.cos(np.linspace(0, np.pi, 71))) / 2
    locs = np.r_[0, np.interp(levels[1:-1], cdf, z), 7]
    masses = Quantiles(levels, locs[None]).on(GRID).values[0] * GRID.weights
    assert np.abs(masses - np.diff(np.interp(GRID.cell_edges, z, cdf))).sum() < 0.03
    assert masses[(GRID.z > 0.9) & (GRID.z < 2.5)].sum() < 0.002  # Straight lines put 0.01 here.
    assert masses[(GRID.z > 2.6) & (GRID.z < 3.4)].sum() == pytest.approx(0.1, abs=0.01)


def test_quantiles_without_finite_ends_get_tails():
    levels = np.linspace(0, 1, 101)
    locs = norm.ppf(levels, 2, 0.3)[None]
    infinite, missing = Quantiles(levels, locs), Quantiles(levels[1:-1], locs[:, 1:-1])
    np.testing.assert_allclose(infinite.on(GRID).values, missing.on(GRID).values, atol=1e-5)
    np.testing.assert_allclose(missing.on(GRID).quantiles(levels[1:-1]), locs[:, 1:-1], atol=2e-3)


@given(arrays(float, (3, 9), elements=st.sampled_from([0, 1, 7]) | st.floats(0, 7)))
def test_any_quantiles_give_a_distribution_that_passes_through_them(draws):
    levels, locs, grid = np.linspace(0, 1, 9), np.sort(draws), Grid.uniform(0, 7.5, 0.05)
    pdfs = Quantiles(levels, locs).on(grid)
    assert pdfs.present.all() and (pdfs.values >= 0).all()
    cdf = np.cumsum(pdfs.values * grid.weights, axis=1)
    cells = np.searchsorted(grid.cell_edges[1:-1], locs, "right")
    assert (np.take_along_axis(cdf, cells, 1) > levels - 1e-5).all()
    assert (np.take_along_axis(cdf - pdfs.values * grid.weights, cells, 1) < levels + 1e-5).all()
