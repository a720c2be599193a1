"""Summaries and scores of P(z), against analytic cases and plain NumPy on a fine grid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from merging_helpers import GRID, bells
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid
from scipy.stats import norm

from photzplug import Grid, InputError, PDFs

FINE = Grid.uniform(0, 4, 0.002)


def pdfs_of(density, grid=GRID):
    return PDFs.from_density(grid, np.atleast_2d(density))


def first(columns):
    return {name: float(values[0]) for name, values in columns.items()}


def test_a_gaussians_summary_is_unbiased():
    found = first(pdfs_of(bells(1, 0.1)).summarise())
    half = 0.1 * norm.ppf(0.9)
    expected = {"z1_median": 1, "z_median": 1, "z_mode": 1, "z1_area": 0.8}
    expected |= {"z1_min": 1 - half, "z1_max": 1 + half, "z_l68": 0.9, "z_u68": 1.1}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=2e-4)
    assert np.isnan([found[f"z2_{part}"] for part in ("median", "min", "max", "area")]).all()


def test_a_peaks_centre_is_its_median_and_not_its_mean():
    found = first(pdfs_of(np.exp(-2 * GRID.z)).summarise())
    assert found["z1_min"] == 0
    assert found["z1_max"] == pytest.approx(-np.log(0.2) / 2, abs=1e-3)
    assert found["z1_median"] == pytest.approx(-np.log(0.6) / 2, abs=1e-3)


def test_peaks_are_ranked_by_area_and_not_by_height():
    found = first(pdfs_of(0.3 * bells(0.5, 0.02) + 0.7 * bells(3, 0.3)).summarise())
    assert [found[k] for k in ("z1_median", "z2_median", "z_mode")] == pytest.approx(
        [3, 0.5, 0.5], abs=1e-3
    )
    assert found["z1_area"] + found["z2_area"] == pytest.approx(0.8, abs=1e-3)


@pytest.mark.parametrize("node", [0, 1, 250, 700])
def test_a_peak_of_one_node_has_a_summary(node):
    found = first(pdfs_of(np.eye(len(GRID))[node]).summarise())
    assert found["z1_min"] < found["z1_median"] < found["z1_max"]
    assert found["z1_median"] == pytest.approx(GRID.z[node], abs=0.003)
    assert found["z1_area"] == pytest.approx(0.8, abs=1e-3)


def test_a_flat_row_is_one_wide_peak():
    found = first(pdfs_of(np.ones(len(GRID))).summarise())
    assert [found[k] for k in ("z1_min", "z1_median", "z1_max")] == pytest.approx([0, 3.5, 7], 1e-5)


def test_peaks_on_a_flat_floor_stay_apart():
    """Members that disagree leave such a floor. Halfway between them is no answer."""
    found = first(pdfs_of(0.1 + 0.2 * bells(1, 0.05) + 0.1 * bells(3, 0.05)).summarise())
    assert [found["z1_median"], found["z2_median"]] == pytest.approx([1, 3], abs=1e-3)


def test_a_gaussians_scores_are_analytic_between_nodes():
    t = np.linspace(-3, 3, 17)
    pdfs, z = pdfs_of(bells(np.full(17, 2), 0.2)), 2 + 0.2 * t + 0.0037
    t = (z - 2) / 0.2
    scores = pdfs.scores(z)
    assert_allclose(scores["density"], norm.pdf(t) / 0.2, atol=1e-3)
    assert_allclose(scores["pit"], norm.cdf(t), atol=2e-4)
    assert_allclose(scores["level"], 2 * norm.cdf(np.abs(t)) - 1, atol=1e-3)
    crps = 0.2 * (t * (2 * norm.cdf(t) - 1) + 2 * norm.pdf(t) - np.pi**-0.5)
    assert_allclose(scores["crps"], crps, atol=1e-4)
    assert_allclose(pdfs.probability(1.8, z), np.maximum(norm.cdf(t) - norm.cdf(-1), 0), atol=3e-4)


def test_a_truth_beyond_the_grid_is_scored_by_its_distance():
    scores = first(pdfs_of(bells(2, 0.2)).scores(9.0))
    expected = {"density": 0, "level": 1, "pit": 1, "crps": 7 - 0.2 * np.pi**-0.5}
    assert scores == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 10**6), st.integers(3, 90))
def test_any_shape_on_any_grid_matches_numpy(seed, n_nodes):
    rng = np.random.default_rng(seed)
    grid = Grid(np.cumsum(rng.uniform(0.01, 0.1, n_nodes)))
    pdfs, truth = pdfs_of(rng.random(n_nodes) ** 4 + 1e-3, grid), rng.uniform(*grid.z_range)
    z = np.linspace(*grid.z_range, 100_001)
    step, p = z[1] - z[0], np.interp(z, grid.z, pdfs.values[0])
    cdf = cumulative_trapezoid(p, z, initial=0)
    assert cdf[-1] == pytest.approx(1, abs=1e-5)

    masses = rng.random(5)
    assert_allclose(np.interp(pdfs.quantiles(masses)[0], z, cdf), masses, atol=1e-5)
    at_truth = np.interp(truth, z, p)
    expected = {
        "density": at_truth,
        "level": p[p >= at_truth].sum() * step,
        "pit": np.interp(truth, z, cdf),
        "crps": np.sum((cdf - (z > truth)) ** 2) * step,
    }
    assert first(pdfs.scores(truth)) == pytest.approx(expected, abs=1e-3, rel=1e-4)

    ordered = np.sort(p)[::-1]
    inside = p >= ordered[np.searchsorted(np.cumsum(ordered) * step, 0.8)]
    starts, stops = np.flatnonzero(np.diff(np.r_[0, inside, 0])).reshape(-1, 2).T
    areas = cdf[stops - 1] - cdf[starts]
    low, high = starts[areas.argmax()], stops[areas.argmax()] - 1
    found = first(pdfs.summarise())
    assert found["z1_area"] == pytest.approx(areas.max(), abs=2e-3)
    median = np.interp((cdf[low] + cdf[high]) / 2, cdf, z)
    assert [found[k] for k in ("z1_min", "z1_median", "z1_max")] == pytest.approx(
        [z[low], median, z[high]], abs=2e-3
    )


def test_a_huge_chi_square_keeps_its_tails_until_it_is_tempered():
    chi2 = 1e5 + ((FINE.z - 2) / 0.01) ** 2
    pdfs = PDFs.from_ln_likelihood(FINE, -chi2[None] / 2).temper(1 / 900)
    assert_allclose(pdfs.values, bells(2, 0.3, FINE.z), atol=1e-4)


def test_failed_rows_are_absent_and_leave_their_neighbours_alone():
    density = bells([1, 1, 1, 1, 2], 0.1)
    density[1], density[2, 5], density[3, 9] = 0, np.nan, np.inf
    pdfs = pdfs_of(1e-200 * density)
    assert pdfs.present.tolist() == [True, False, False, False, True]
    assert_allclose(pdfs.summarise()["z_median"], [1, np.nan, np.nan, np.nan, 2], atol=1e-5)
    assert np.isnan(pdfs.draw(2)[1:4]).all()
    assert pdfs.stack() @ GRID.weights == pytest.approx(2, abs=1e-5)


def test_draws_follow_the_density_and_the_seed():
    pdfs = pdfs_of(bells(2, 0.2))
    draws = pdfs.draw(20_000, seed=1)
    assert [draws.mean(), draws.std()] == pytest.approx([2, 0.2], abs=0.005)
    assert np.array_equal(draws, pdfs.draw(20_000, seed=1))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pdfs_of(-bells(1, 0.1)), "negative in row 0"),
        (lambda: pdfs_of(np.ones(5)), "701 nodes"),
        (lambda: pdfs_of(bells(1, 0.1)).quantiles(1.5), "between 0 and 1"),
        (lambda: Grid([0, 2, 1]), "increasing"),
        (lambda: Grid(np.arange(20_001)), "20,000 nodes"),
    ],
)
def test_nonsense_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
