"""The mixture kernels against plain NumPy, finite differences and closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import norm

from photzplug._ext.mixture import Network
from photzplug._ext.mixture_denoise import denoise

MIN_SIGMA = 0.05


def twin(network, parameters, x):
    """One member's weights, means and sigmas, in float64."""
    ends = np.cumsum([rows * columns for rows, columns in network.shapes])[:-1]
    pieces = np.split(parameters.astype(float), ends)
    first, *later, head, bases = map(np.reshape, pieces, network.shapes)
    one = np.ones((len(x), 1))

    def activate(h):
        return h * expit(h)

    h = activate(np.c_[one, x] @ first.T)
    for matrix in later:
        h = activate(np.c_[h, one] @ matrix.T)
    logits, means, ln_sigmas = np.split(np.c_[h, one, x] @ head.T, 3, axis=1)
    offsets = (np.c_[one, x] @ bases.T).reshape(len(x), -1, means.shape[1])
    weights = softmax(logits - (offsets**2).sum(axis=1) / 2, axis=1)
    return weights, means, MIN_SIGMA + np.exp(np.minimum(ln_sigmas, 1.5))


def density(weights, means, sigmas, y):
    return (weights * norm.pdf(y[:, None], means, sigmas)).sum(axis=1)


def moments(weights, means, sigmas):
    return np.array([(weights * power).sum(axis=1) for power in (1, means, means**2 + sigmas**2)])


@given(
    n_features=st.integers(1, 4),
    depth=st.integers(1, 2),
    n_bases=st.integers(1, 4),
    rank=st.integers(1, 2),
    batch=st.sampled_from([16, 48]),
)
def test_gradient_matches_finite_differences_of_the_twin(n_features, depth, n_bases, rank, batch):
    rng = np.random.default_rng(batch)
    network = Network(n_features, 7, depth, n_bases, rank, MIN_SIGMA, batch)
    parameters = 0.3 * rng.standard_normal(network.size, np.float32)
    x, y = rng.standard_normal((batch, n_features), np.float32), rng.random(batch, np.float32)

    def loss(at):
        return -np.log(np.sqrt(2 * np.pi) * density(*twin(network, at, x), y)).mean()

    steps = 1e-6 * np.eye(network.size)
    slopes = [(loss(parameters + step) - loss(parameters - step)) / 2e-6 for step in steps]
    value, gradient = network.loss(parameters, x, y)
    assert value == pytest.approx(loss(parameters), rel=1e-4, abs=1e-5)
    np.testing.assert_allclose(gradient, slopes, rtol=1e-3, atol=1e-4)


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    network = Network(3, 8, 3, 6, 2, MIN_SIGMA, 16)
    members = 0.3 * rng.standard_normal((4, network.size), np.float32)
    return network, members, rng.standard_normal((37, 3), np.float32)


def test_one_member_predicts_as_the_twin(case):
    network, members, x = case
    expected = twin(network, members[0], x)
    np.testing.assert_allclose(network.predict(members[:1], x), expected, rtol=1e-4, atol=1e-6)


def test_merging_members_keeps_the_moments_and_nearly_the_density(case):
    network, members, x = case
    merged, apart = network.predict(members, x), [twin(network, m, x) for m in members]
    expected = np.mean([moments(*member) for member in apart], axis=0)
    np.testing.assert_allclose(moments(*merged), expected, rtol=1e-4, atol=1e-5)
    gaps = [
        density(*merged, y) - np.mean([density(*member, y) for member in apart], axis=0)
        for y in np.arange(-8, 8, 0.2)[:, None] * np.ones(len(x))
    ]
    assert (0.2 * np.abs(gaps).sum(axis=0)).mean() < 0.05


def test_parameters_of_another_shape_are_refused(case):
    network, members, x = case
    with pytest.raises(ValueError, match="do not fit"):
        network.predict(members[:, :-1].copy(), x)
    with pytest.raises(ValueError, match="do not fit"):
        network.predict(members, x[:, :2].copy())


@given(n_bands=st.integers(1, 13), seed=st.integers(0, 99))
def test_denoising_is_the_gaussian_conditional_mean(n_bands, seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(n_bands, n_bands))
    covariance = root @ root.T + 0.1 * np.eye(n_bands)
    x, variance = rng.normal(size=(10, n_bands)), rng.random((10, n_bands))
    unknown = rng.random(x.shape) < 0.4
    x[unknown] = variance[unknown] = np.nan
    expected = [
        covariance[:, k] @ np.linalg.solve(covariance[np.ix_(k, k)] + np.diag(noise[k]), row[k])
        for row, noise, k in zip(x, variance, ~unknown, strict=True)
    ]
    denoise(x, variance, covariance)
    np.testing.assert_allclose(x, expected, atol=1e-10)
