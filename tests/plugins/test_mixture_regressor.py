"""The mixture ensemble as a scikit-learn regressor."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from photzplug.plugins.gpz import GPzRegressor
from photzplug.plugins.mixture import MixtureRegressor


@parametrize_with_checks(
    [MixtureRegressor(n_members=1, n_steps=60)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "training draws rows at random"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_two_branches_are_learned_nearly_as_well_as_the_truth():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 2, (4000, 1))
    y = np.where(rng.random(4000) < 0.3, -1, 1) * x[:, 0] + rng.normal(0, 0.1, 4000)
    model = MixtureRegressor(n_members=2, n_steps=500).fit(x[:2000], y[:2000])
    x, y = x[2000:], y[2000:, None]
    mixture = model.predict_mixture(x)
    learned = (mixture.weights * norm.pdf(y, mixture.means, mixture.sigmas)).sum(axis=1)
    truth = 0.3 * norm.pdf(y, -x, 0.1) + 0.7 * norm.pdf(y, x, 0.1)
    assert np.log(truth).mean() - np.log(learned).mean() < 0.05
    mean, sigma = model.predict([[1.5]], return_std=True)
    assert mean[0] == pytest.approx(0.4 * 1.5, abs=0.15)
    assert sigma[0] == pytest.approx(np.sqrt(0.84 * 1.5**2 + 0.01), abs=0.1)


def test_grid_search_over_a_pipeline_with_missing_values():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(400, 2))
    y = x[:, 0] ** 2
    x[::10, 1] = np.nan
    pipeline = make_pipeline(StandardScaler(), MixtureRegressor(n_members=1))
    search = GridSearchCV(pipeline, {"mixtureregressor__n_steps": [2, 300]}, cv=2).fit(x, y)
    assert search.best_params_ == {"mixtureregressor__n_steps": 300}
    assert search.best_score_ > 0.9


def test_the_plugin_does_not_import_scikit_learn():
    code = "import sys, photzplug.plugins.mixture.estimator; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("model", [MixtureRegressor(1, n_steps=20), GPzRegressor(3, max_iter=5)])
def test_what_lies_beneath_a_mask_is_not_data(model):
    x = np.random.default_rng(0).normal(size=(100, 2))
    y, x[::5, 1] = x.sum(axis=1), np.nan
    masked = np.ma.masked_equal(np.nan_to_num(x, nan=-99), -99)
    expected = model.fit(x, y).predict(x)
    np.testing.assert_allclose(model.fit(masked, y).predict(masked), expected)
    with pytest.raises(ValueError, match="y contains NaN"):
        model.fit(x, masked[:, 1])
