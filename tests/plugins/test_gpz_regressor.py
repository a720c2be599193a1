"""GPz on plain arrays: what it learns, its predictions, and scikit-learn's conventions."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import numpy as np
import pytest
from gpz_twin import predict_exact
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from photzplug import TooFewRowsError
from photzplug.plugins.gpz import GPzRegressor
from photzplug.plugins.gpz.parameters import Covariance

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def sample(n, seed=0):
    """Features like magnitudes, noisy redshifts, and the true mean and scatter."""
    rng = np.random.default_rng(seed)
    brightness, colour, other = rng.uniform(-1, 1, (3, n))
    X = 22 + brightness[:, None] + np.column_stack([0 * colour, 0.4 * colour, 0.3 * other])
    mean, scatter = 1 + 0.5 * np.sin(2 * colour) + 0.2 * brightness, 0.05 * np.exp(brightness)
    return X, rng.normal(mean, scatter), mean, scatter


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.fixture(scope="module")
def fitted():
    return GPzRegressor(n_basis=10).fit(*sample(2000)[:2])


@parametrize_with_checks(
    [GPzRegressor(max_iter=20)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows straddle the split"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_in_a_grid_search():
    X, z, *_ = sample(400)
    pipeline = make_pipeline(StandardScaler(), GPzRegressor(covariance="GL", max_iter=30))
    search = GridSearchCV(pipeline, {"gpzregressor__n_basis": [1, 12]}, cv=2).fit(X, z)
    assert search.best_params_ == {"gpzregressor__n_basis": 12}
    assert search.best_score_ > 0.9
    assert np.shape(search.best_estimator_.predict(X, return_std=True)) == (2, 400)


def test_the_plugin_does_not_import_scikit_learn():
    code = (
        "import sys, photzplug.plugins.gpz as gpz; gpz.photzplug_estimators();"
        "sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


@pytest.mark.parametrize("decorrelate", [False, True])
@pytest.mark.parametrize("kind", get_args(Covariance))
def test_every_kind_learns_the_mean(kind, decorrelate):
    gp = GPzRegressor(15, kind, decorrelate=decorrelate).fit(*sample(1000)[:2])
    X, _, mean, _ = sample(500, 1)
    # The mean varies by 0.4. Round bases suit correlated features least.
    assert rms(gp.predict(X) - mean) < (0.04 if decorrelate else 0.1)


def test_the_noise_follows_the_true_scatter(fitted):
    X, z, _, scatter = sample(2000, 1)
    mean, sigma = fitted.predict(X, return_std=True)
    assert rms(np.log(sigma / scatter)) < 0.15
    assert rms((z - mean) / sigma) == pytest.approx(1, abs=0.1)


def test_constant_noise():
    X, z, _, scatter = sample(1000)
    terms = GPzRegressor(10, heteroscedastic=False).fit(X, z).predict_terms(X)
    assert np.ptp(terms.noise_variance) == 0
    assert terms.noise_variance[0] == pytest.approx(np.mean(scatter**2), rel=0.2)


def test_predictions_match_the_twin(fitted):
    X = sample(300, 1)[0]
    mean, density, noise = predict_exact(fitted.model_, X)
    terms = fitted.predict_terms(X)
    assert_allclose(terms.mean, mean, atol=1e-5)
    assert_allclose(terms.density_variance, density, rtol=1e-3)
    assert_allclose(terms.noise_variance, noise, rtol=1e-4)
    assert not terms.input_variance.any()
    assert_allclose(fitted.predict_terms(X, errors=0 * X)[:3], [mean, density, noise], rtol=1e-6)


def test_input_noise_matches_monte_carlo(fitted):
    row, errors = np.array([[22.2, 22.3, 22.1]]), np.array([[0.05, 0.1, 0.08]])
    draws = np.random.default_rng(0).normal(row, errors, (200_000, 3))
    mean, density, _ = predict_exact(fitted.model_, draws)
    terms = fitted.predict_terms(row, errors=errors)
    assert terms.mean[0] == pytest.approx(mean.mean(), abs=2e-3)
    assert terms.input_variance[0] == pytest.approx(mean.var(), rel=0.02)
    assert terms.density_variance[0] == pytest.approx(density.mean(), rel=0.02)


def test_training_with_input_noise_is_calibrated():
    rng = np.random.default_rng(2)
    X, z, *_ = sample(2000)
    errors = rng.uniform(0, 0.05, X.shape)
    X = rng.normal(X, errors)
    gp = GPzRegressor(8, max_iter=60).fit(X[:1000], z[:1000], errors=errors[:1000])
    mean, sigma = gp.predict(X[1000:], return_std=True, errors=errors[1000:])
    assert rms(mean - z[1000:]) < 0.12
    assert rms((z[1000:] - mean) / sigma) == pytest.approx(1, abs=0.25)


def test_training_with_no_complete_row():
    X, z, *_ = sample(1500)
    X = np.column_stack([X, X[:, 2]])
    X[::2, 2] = X[1::2, 3] = np.nan
    gp = GPzRegressor(8, max_iter=60).fit(X[:1000], z[:1000])
    assert rms(gp.predict(X[1000:]) - z[1000:]) < 0.12


def test_a_missing_feature_is_inferred_from_one_that_repeats_it():
    X, z, *_ = sample(1500)
    X = np.column_stack([X, X[:, 1] + np.random.default_rng(5).normal(0, 0.005, 1500)])
    gp = GPzRegressor(8).fit(X[:1000], z[:1000])
    X[:, 1] = np.nan
    mean, sigma = gp.predict(X[1000:], return_std=True)
    assert rms(mean - z[1000:]) < 0.08
    assert rms((z[1000:] - mean) / sigma) == pytest.approx(1, abs=0.15)


def test_a_trend_carries_on_past_the_training_rows():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1000, 2))
    gp = GPzRegressor().fit(X, rng.normal(1 + 0.3 * X[:, 0], 0.02))
    assert_allclose(gp.predict([[3, 0], [20, 0]]), [1.9, 7], rtol=0.03)


def test_a_missing_feature_widens_the_prediction(fitted):
    X = sample(100, 1)[0]
    lacking = np.ma.masked_array(X, np.broadcast_to([False, True, False], X.shape))
    whole, partial = fitted.predict_terms(X), fitted.predict_terms(lacking)
    assert np.median(partial.sigma / whole.sigma) > 3
    assert_array_equal(partial, fitted.predict_terms(lacking.filled(np.nan)))


def test_weights_choose_between_rival_rows():
    X, z, *_ = sample(1000)
    favoured = np.arange(1000) % 2 == 0
    z = z + 0.5 * favoured
    weights = np.where(favoured, 9.0, 1.0)
    gp = GPzRegressor(8).fit(X, z, weights)
    assert np.mean(gp.predict(X) - sample(1000)[2]) == pytest.approx(0.45, abs=0.03)
    assert_array_equal(GPzRegressor(8).fit(X, z, 1024 * weights).predict(X), gp.predict(X))


def test_rows_of_no_weight_are_ignored():
    X, z, *_ = sample(300)
    weights = np.arange(300) < 200
    gp = GPzRegressor(5).fit(X, np.where(weights, z, 50), weights)
    assert_allclose(gp.predict(X), GPzRegressor(5).fit(X[:200], z[:200]).predict(X), atol=0.02)


def test_early_stopping_keeps_the_best_model_and_the_cap_is_no_error():
    X, z, *_ = sample(150)
    stopped = GPzRegressor(patience=10, max_iter=500).fit(X, z)
    assert stopped.n_iter_ < 200
    capped = GPzRegressor(patience=10, max_iter=stopped.n_iter_ - 10).fit(X, z)
    assert capped.n_iter_ == stopped.n_iter_ - 10
    assert_array_equal(capped.predict(X), stopped.predict(X))


def test_degenerate_features_and_targets():
    X, z, mean, _ = sample(600)
    padded = np.column_stack([X, X[:, 0], np.full(600, 0.1)])
    assert rms(GPzRegressor(10).fit(padded, z).predict(padded) - mean) < 0.05
    level, sigma = GPzRegressor().fit(X, np.full(600, 0.7)).predict(X, return_std=True)
    assert_allclose(level, 0.7, atol=1e-6)
    assert (sigma < 0.01).all()


@given(st.integers(0, 300), st.booleans(), st.sampled_from([0, 0.2]))
def test_rows_do_not_depend_on_their_chunk(fitted, cut, noisy, gaps):
    rng = np.random.default_rng(cut)
    X = sample(300, cut)[0]
    X[rng.random(X.shape) < gaps] = np.nan
    errors = rng.uniform(0, 0.1, X.shape)

    def terms(rows):
        return fitted.predict_terms(X[rows], errors=errors[rows] if noisy else None)

    order = rng.permutation(300)
    parts = np.hstack([terms(order[:cut]), terms(order[cut:])])
    assert_allclose(parts, np.array(terms(slice(None)))[:, order], rtol=1e-6, atol=1e-10)


@given(st.lists(st.floats(-1e30, 1e30) | st.just(np.nan), min_size=3, max_size=3))
def test_any_row_gets_a_finite_gaussian(fitted, row):
    mean, sigma = fitted.predict([row], return_std=True)
    assert np.isfinite(mean[0])
    assert 0 < sigma[0] < np.inf


def test_threads_share_a_model(fitted):
    chunks = [sample(5000, seed)[0] for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(
            list(pool.map(fitted.predict, chunks)), list(map(fitted.predict, chunks))
        )


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"covariance": "XX"}, {}, "covariance must be one of"),
        ({"n_basis": 2.5}, {}, "n_basis must be a whole number"),
        ({"validation_fraction": 1}, {}, "validation_fraction"),
        ({}, {"errors": np.ones((50, 2))}, r"errors must have the shape \(50, 3\)"),
        ({}, {"sample_weight": -np.ones(50)}, "not negative"),
        ({}, {"validation": np.ones(50, bool)}, "leaves rows"),
        ({}, {"validation": np.arange(50)}, "boolean mask"),
    ],
)
def test_bad_arguments(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        GPzRegressor(**settings).fit(*sample(50)[:2], **arguments)


def test_a_feature_that_no_row_has_is_refused():
    X, z, *_ = sample(50)
    X[:, 1] = np.nan
    with pytest.raises(TooFewRowsError, match="feature 1"):
        GPzRegressor().fit(X, z)
