"""The likelihood against its NumPy twin, its gradient against finite differences, and L-BFGS."""

from itertools import islice
from typing import get_args

import numpy as np
import pytest
from gpz_twin import basis_values, marginal_likelihood
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from photzplug.plugins.gpz import forms
from photzplug.plugins.gpz.lbfgs import descend
from photzplug.plugins.gpz.objective import Evaluation, Objective
from photzplug.plugins.gpz.parameters import Covariance, Layout, Parameters

KINDS = get_args(Covariance)
MODES = ("exact", "noise", "missing", "noise and missing")


def inputs_gaussian(d):
    return np.linspace(-0.2, 0.3, d), 0.6 * np.eye(d) + 0.4


def problem(kind, mode, heteroscedastic=True, n=150, m=4, d=3):
    rng = np.random.default_rng(1)
    x, y, weights = rng.normal(size=(n, d)), rng.normal(size=n), rng.uniform(0.2, 2, n)
    sigma = rng.uniform(0, 0.6, (n, d)) if "noise" in mode else None
    if "missing" in mode:
        x[rng.random((n, d)) < 0.2] = np.nan
        x[0] = np.nan
    layout = Layout(kind, m, d, heteroscedastic)
    shapes = 0.8 * np.eye(d) + 0.3 / d * rng.normal(size=(m, d, d))
    ln_alpha, v, ln_tau = 0.5 * rng.normal(size=(3, m))
    point = layout.pack(Parameters(rng.normal(size=(m, d)), shapes, ln_alpha, -0.3, v, ln_tau))
    (density,) = forms.gaussians(*(part[None] for part in inputs_gaussian(d)))
    return layout, point, (x, sigma, y, weights, density)


def assert_matches_twin(layout, point, rows, rotation=None):
    x, sigma, y, weights, _ = rows
    parameters = layout.unpack(point)
    centres, shapes = parameters.centres, parameters.shapes
    if rotation is not None:
        centres, shapes = centres @ np.linalg.inv(rotation).T, shapes @ rotation
    phi = basis_values(x, sigma, centres, shapes, *inputs_gaussian(layout.n_features))
    loss, w, covariance = marginal_likelihood(phi, y, weights, parameters, layout.heteroscedastic)
    objective = Objective(layout, *rows, rotation)
    found = objective(point)
    assert_allclose(found.loss, loss, rtol=1e-9)
    assert_allclose(found.w, w, atol=1e-8)
    assert_allclose(found.w_covariance, covariance, atol=1e-8)
    variance = np.exp(parameters.b + phi @ parameters.v) + ((phi @ covariance) * phi).sum(axis=1)
    score = np.average((phi @ w - y) ** 2 / variance + np.log(variance), weights=weights) / 2
    assert_allclose(objective.score(found), score, atol=1e-8)


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("heteroscedastic", [False, True])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", KINDS)
def test_loss_and_gradient(kind, mode, heteroscedastic, rotated):
    layout, point, rows = problem(kind, mode, heteroscedastic, n=60, m=3)
    rotation = np.array([[1, 0.4, 0], [-0.5, 0.8, 0.3], [0.2, 0, 1.5]]) if rotated else None
    assert_matches_twin(layout, point, rows, rotation)
    objective, step = Objective(layout, *rows, rotation), 1e-5
    differences = [
        (objective(point + nudge).loss - objective(point - nudge).loss) / (2 * step)
        for nudge in step * np.eye(len(point))
    ]
    assert_allclose(objective(point).gradient, differences, rtol=1e-6, atol=1e-9)


@given(
    st.sampled_from(KINDS),
    st.sampled_from(MODES),
    st.sampled_from([2, 127, 128, 129, 400]),
    st.integers(1, 14),
    st.integers(1, 6),
)
def test_any_size_fits_the_blocks_and_tiles(kind, mode, n, m, d):
    layout, point, rows = problem(kind, mode, n=n, m=m, d=d)
    assert_matches_twin(layout, point, rows)
    objective, nudge = Objective(layout, *rows), 1e-6 * np.cos(np.arange(len(point)))
    difference = (objective(point + nudge).loss - objective(point - nudge).loss) / 2
    assert_allclose(objective(point).gradient @ nudge, difference, rtol=1e-5, atol=1e-13)


@pytest.mark.parametrize("kind", KINDS)
def test_single_precision_agrees_with_double(kind):
    layout, point, rows = problem(kind, "exact", n=1000, m=11, d=5)
    single, double = (Objective(layout, *rows, dtype=t)(point) for t in (np.float32, np.float64))
    assert_allclose(single.loss, double.loss, rtol=1e-6)
    assert_allclose(single.gradient, double.gradient, atol=1e-6)


def test_a_point_that_overflows_is_refused():
    layout, point, rows = problem("VC", "exact")
    point[0] = -1e4
    with np.errstate(all="ignore"):
        assert Objective(layout, *rows)(point) is None


def test_lbfgs_finds_the_bottom_of_rosenbrocks_valley():
    def function(point):
        return Evaluation(point, rosen(point), rosen_der(point), None, None)

    path = list(islice(descend(function, function(np.zeros(10))), 200))
    assert len(path) < 100
    assert (np.diff([step.loss for step in path]) < 0).all()
    assert_allclose(path[-1].point, 1, atol=1e-4)


def test_a_line_search_that_cannot_succeed_ends():
    start = Evaluation(np.zeros(2), 1.0, np.ones(2), None, None)
    assert list(descend(lambda point: None, start)) == []
