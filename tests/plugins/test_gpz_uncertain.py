"""GPz's averages over missing and noisy features, against quadrature of exact predictions."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from gpz_twin import predict_exact
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from photzplug.plugins.gpz import forms
from photzplug.plugins.gpz.model import GPzModel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def random_model(d, m=7):
    """A model, and the means and covariances of its mixture."""
    rng = np.random.default_rng(d)
    means, roots = rng.normal(0, 0.5, (3, d)), rng.normal(0, 0.3 / d**0.5, (3, d, d))
    covariances, root = roots @ roots.mT + 0.1 * np.eye(d), rng.normal(0, 0.02, (m, m))
    model = GPzModel(
        offset=np.zeros(d),
        scale=np.ones(d),
        rotation=np.linalg.qr(rng.normal(size=(d, d)))[0],
        centres=rng.normal(size=(m, d)),
        shapes=rng.normal(0, 1 / d, (m, d, d)),
        components=forms.gaussians(means, covariances),
        shares=np.array([0.5, 0.3, 0.2]),
        z_mean=1.0,
        trend=rng.normal(0, 0.2, d),
        w=rng.normal(size=m),
        w_covariance=root @ root.T,
        v=rng.normal(0, 0.5, m),
        b=-4.0,
        single_precision=False,
    )
    return model, means, covariances


def by_quadrature(model, means, covariances, row, errors):
    lost, seen = np.isnan(row), ~np.isnan(row)
    nodes, masses = np.polynomial.hermite_e.hermegauss(16)
    nodes = np.array(list(product(nodes, repeat=len(row))))
    masses = np.prod(list(product(masses, repeat=len(row))), axis=1)
    points, weights = [], []
    for share, mean, covariance in zip(model.shares, means, covariances, strict=True):
        x, within = row + errors * nodes, covariance[np.ix_(seen, seen)]
        gain = np.linalg.solve(within, covariance[np.ix_(seen, lost)])
        left = covariance[np.ix_(lost, lost)] - covariance[np.ix_(lost, seen)] @ gain
        x[:, lost] = mean[lost] + (x[:, seen] - mean[seen]) @ gain
        x[:, lost] += nodes[:, lost] @ np.linalg.cholesky(left).T
        if seen.any():
            spread = within + np.diag(errors[seen] ** 2)
            share = share * multivariate_normal(mean[seen], spread).pdf(row[seen])
        points.append(x)
        weights.append(share * masses)
    weights = np.concatenate(weights) / np.sum(weights)
    z, density, noise = predict_exact(model, np.concatenate(points))
    z_variance, ln_noise_variance = (
        np.cov(v, aweights=weights, ddof=0) for v in (z, np.log(noise))
    )
    noise = np.exp(weights @ np.log(noise)) * (1 + ln_noise_variance / 2)
    return weights @ z, weights @ density, noise, z_variance


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("lost", [[], [1], [0, 2], [0, 1, 2]])
def test_the_averages_match_quadrature(lost, noisy):
    model, means, covariances = random_model(3)
    rng = np.random.default_rng(0)
    x, errors = rng.normal(0, 0.7, (40, 3)), noisy * rng.uniform(0, 0.3, (40, 3))
    x[:, lost] = np.nan
    found = np.array(model.predict(x, errors if noisy else None))
    for row in (0, 21, 39):
        expected = by_quadrature(model, means, covariances, x[row], errors[row])
        assert_allclose(found[:, row], expected, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("n_lost", [*range(1, 10), 32, 33])
def test_common_and_rare_patterns_and_zero_noise_agree(n_lost):
    model, *_ = random_model(n_lost + 3, m=19)
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.5, (45, n_lost + 3))
    x[:37, 1:-2] = np.nan
    for row in x[37:]:
        row[rng.permutation(len(row))[: rng.integers(n_lost + 1)]] = np.nan
    together = np.array(model.predict(x))
    assert_allclose(np.hstack([model.predict(row[None]) for row in x]), together, rtol=1e-8)
    assert_allclose(model.predict(x, np.zeros_like(x)), together, rtol=1e-7, atol=1e-9)


def test_more_rows_than_are_taken_at_once_keep_their_places():
    model, *_ = random_model(4)
    rng = np.random.default_rng(0)
    x = np.where(rng.random((50, 4)) < 0.4, np.nan, rng.normal(size=(50, 4)))
    rows = rng.integers(50, size=6000)
    assert_allclose(model.predict(x[rows]), np.array(model.predict(x))[:, rows], rtol=1e-8)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("diagonal", [False, True])
def test_shared_and_diagonal_shapes_match_the_twin(shared, diagonal):
    model, *_ = random_model(4)
    shapes = model.shapes * (np.eye(4) if diagonal else 1)
    model = replace(model, shapes=shapes[[0] * len(shapes)] if shared else shapes)
    x = np.random.default_rng(0).normal(size=(200, 4))
    assert_allclose(model.predict(x)[:3], predict_exact(model, x), rtol=1e-10)
