"""Factor analysis against whole covariances."""

import numpy as np
import pytest

from photzplug._ext.sed import STRIDE
from photzplug._ext.sed_factors import improved
from photzplug.plugins.sed.factors import Covariances, along_redshift, factorised


def whole(factors):
    variance, loadings = factors[..., 0].astype(float), factors[..., 1:].astype(float)
    return loadings @ loadings.swapaxes(1, 2) + variance[:, None] * np.eye(variance.shape[1])


def divergence(covariance, approximation):
    """Kullback and Leibler's, between the Gaussians."""
    ratio = np.linalg.solve(approximation, covariance)
    return (np.trace(ratio, axis1=1, axis2=2) - ratio.shape[1] - np.linalg.slogdet(ratio)[1]) / 2


def random_covariances(n_cells, n_bands, n_terms):
    """With an amplitude that dwarfs the rest, as in the SED model."""
    rng = np.random.default_rng(0)
    own = rng.uniform(2e-4, 1e-3, (n_cells, n_bands))
    response, root = rng.normal(0, 0.1, (n_cells, n_bands, n_terms)), rng.normal(size=[n_terms] * 2)
    covariances = Covariances(own, response, root @ root.T, np.ones((n_bands, 1)))
    spread = response @ covariances.spread @ response.swapaxes(1, 2)
    return covariances, spread + own[:, None] * np.eye(n_bands) + 1


@pytest.mark.parametrize(("n_bands", "rank"), [(2, 5), (20, 5), (30, 8)])
def test_factors_recover_a_matrix_of_their_own_form(n_bands, rank):
    covariances, expected = random_covariances(21, n_bands, rank - 1)
    found = whole(factorised(covariances, np.arange(n_bands), rank))
    assert divergence(expected, found).max() < 0.01


def test_every_step_comes_nearer():
    covariances, expected = random_covariances(5, 15, 11)
    start = np.random.default_rng(1).uniform(0.01, 1, (5, 15, 6))
    distances = [divergence(expected, whole(improved(start, n, *covariances))) for n in range(6)]
    assert (np.diff(distances, axis=0) < 0).all()


def test_a_pooled_cell_has_the_moments_of_its_nodes():
    one, expected = random_covariances(1, 12, 2)
    nodes = one._replace(own=one.own.repeat(STRIDE, 0), response=one.response.repeat(STRIDE, 0))
    means = np.outer(np.arange(STRIDE), np.linspace(-0.05, 0.05, 12))
    fine, pooled = along_redshift(means, nodes, np.arange(12), 5)
    np.testing.assert_array_equal(fine[..., 0], means)
    np.testing.assert_allclose(pooled[0, :, 0], means.mean(axis=0))
    assert divergence(expected + np.cov(means.T, bias=True), whole(pooled[..., 1:])) < 0.1


def test_the_tables_are_near_the_models_covariances(sed_model):
    projection = sed_model.projection
    for component in (0, 12, 20):
        moments = sed_model.parameters.moments(projection, component, None, sed_model.settings)
        cells = component * len(projection.passbands.u) + np.arange(150)
        mean, variance, loadings = sed_model.tables.cells(cells)
        np.testing.assert_allclose(mean, moments[0][:150], atol=1e-5)
        noise = 0.02**2 * np.eye(mean.shape[1])
        expected = moments[1][:150] + sed_model.settings.amplitude_variance + noise
        assert divergence(expected, whole(np.dstack([variance, loadings])) + noise).mean() < 0.15


def test_shapes_that_differ_are_refused():
    covariances, _ = random_covariances(5, 15, 11)
    with pytest.raises(ValueError, match="do not fit"):
        improved(np.ones((6, 15, 6)), 1, *covariances)
