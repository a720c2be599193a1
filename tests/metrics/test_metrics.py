from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from photzplug import Gaussians, Grid, PDFs, Sources
from photzplug.metrics import figures as metrics
from photzplug.metrics.validation import Scores, Validation

GRID = Grid.uniform(0, 4, 0.005)
SIGMA = 0.1


def sources_at(z, **populations):
    return replace(Sources.from_ids(np.arange(len(z))), z_spec=z, populations=populations)


def measured(pdfs, z):
    method = Scores.score("m", "member", "trained", pdfs, sources_at(z))
    return method, metrics.measure(method, z, np.ones(len(z), bool))


def gaussians_about_one(stated, n_rows=4000):
    """Errors at the exact quantiles of a Gaussian, so that there is no sampling noise."""
    means = 1 + SIGMA * stats.norm.ppf((np.arange(n_rows) + 0.5) / n_rows)
    return Gaussians(means, np.full(n_rows, stated)).on(GRID), np.ones(n_rows)


def test_honest_gaussians_have_their_analytic_scores():
    _, found = measured(*gaussians_about_one(SIGMA))
    scaled, cut = SIGMA / 2, stats.norm.ppf(0.975)
    expected = {
        "sigma_nmad": 1.48 * stats.norm.ppf(0.75) * scaled,
        "clipped_scatter": scaled * stats.truncnorm(-cut, cut).std(),
        "crps": SIGMA / np.sqrt(np.pi),
        "log_score": stats.norm(0, SIGMA).entropy(),
        "cde_loss": -1 / (2 * SIGMA * np.sqrt(np.pi)),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=3e-3)
    assert found["outliers_015"] == pytest.approx(2 * stats.norm.sf(3), abs=3e-4)
    assert abs(found["bias"]) < 1e-4
    assert max(found["qq_distance"], found["ks_pit"]) < 0.005
    assert found["ks_hpd"] < 0.025  # the peak's own cell holds 0.02


def test_overconfident_gaussians_have_their_analytic_qq_distance():
    _, found = measured(*gaussians_about_one(SIGMA / 2))
    levels = np.linspace(0.01, 0.8, 80)
    within = 2 * stats.norm.cdf(stats.norm.ppf((1 + levels) / 2) / 2) - 1
    assert found["qq_distance"] == pytest.approx(np.sqrt(np.mean((within - levels) ** 2)), abs=3e-3)


def test_outliers_are_judged_in_one_plus_the_true_redshift():
    errors = metrics.scaled_errors(np.array([1.39, 1.41, 0.59, 1.0]), np.ones(4))
    assert metrics.outlier_share(errors) == 0.5
    assert metrics.outlier_share(errors, 0.15) == 0.75


@given(st.lists(st.floats(0, 1), min_size=1, max_size=50))
def test_ks_distance_agrees_with_scipy(values):
    expected = stats.kstest(values, "uniform", method="asymp").statistic
    assert metrics.ks_distance(np.array(values)) == pytest.approx(expected)


def test_two_peaked_pdfs_score_as_in_qp():
    qp = pytest.importorskip("qp")
    from qp.metrics import concrete_metric_classes, pit, point_estimate_metric_classes

    rng = np.random.default_rng(0)
    z = rng.choice(GRID.z[100:500], 300)  # on nodes, where qp's CDE loss looks P(z) up
    main, other = rng.normal(z + 0.02, 0.08)[:, None], rng.uniform(0.5, 3.5, (300, 1))
    density = 3 * stats.norm.pdf(GRID.z, main, 0.06) + stats.norm.pdf(GRID.z, other, 0.1)
    method, found = measured(PDFs.from_density(GRID, density), z)
    ensemble = qp.Ensemble(qp.interp, data={"xvals": GRID.z, "yvals": density})

    theirs = pit.PIT(ensemble, z)
    assert method.rows["pit"] == pytest.approx(theirs.pit_samps, abs=2e-3)
    assert found["ks_pit"] == pytest.approx(theirs.evaluate_PIT_KS().statistic, abs=2e-3)
    fine = np.linspace(*GRID.z_range, 20 * (len(GRID) - 1) + 1)  # qp sums P(z)^2 over its nodes
    loss = concrete_metric_classes.CDELossMetric(fine).evaluate(ensemble, z)
    assert found["cde_loss"] == pytest.approx(loss, rel=1e-4)
    bias = point_estimate_metric_classes.PointBias().evaluate(method.rows["z1_median"], z)
    assert found["bias"] == pytest.approx(bias, abs=1e-7)


def test_scatter_is_that_of_qp_where_there_is_no_bias():
    points = pytest.importorskip("qp.metrics.point_estimate_metric_classes")
    half = np.random.default_rng(0).standard_cauchy(500) / 50
    z_phot, z = 1 + np.r_[half, -half], np.ones(1000)
    theirs = points.PointSigmaMAD().evaluate(z_phot, z) * 1.48 / 1.4826
    assert metrics.sigma_nmad(metrics.scaled_errors(z_phot, z)) == pytest.approx(theirs)


def test_the_table_counts_only_rows_with_a_pz_in_each_population():
    z = np.ones(4)
    sources = sources_at(z, agn=np.array([1, 1, 0, 0], bool), rare=np.array([0, 1, 0, 0], bool))
    pdfs = Gaussians([2, np.nan, 1, 1], np.full(4, SIGMA)).on(GRID)
    method = Scores.score("hybrid", "consensus", None, pdfs, sources)
    table = metrics.tabulate(Validation(GRID, sources, [method]))["consensus"]["hybrid"]
    assert (table["all"]["n"], table["all"]["outliers"]) == (3, pytest.approx(1 / 3))
    assert (table["agn"]["n"], table["agn"]["outliers"]) == (1, 1)
    assert table["rare"] == {"n": 0}
