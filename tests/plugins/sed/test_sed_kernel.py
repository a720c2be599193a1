"""The kernel against a dense likelihood in float64, and on any input."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from scipy.stats import multivariate_t

from photzplug import Cell, Sources
from photzplug._ext.sed import Mixture
from photzplug.plugins.sed.parameters import diagonal
from photzplug.plugins.sed.tables import Tables, factorise


def with_settings(model, **changes):
    return replace(model, settings=replace(model.settings, **changes))


def dense_ln_likelihood(rows, row, mean, covariance, options):
    """Of one row in many cells, up to a constant."""
    residual, noise = rows[np.full(len(mean), row)].residuals(mean, options.strong)
    seen = rows.error[row] > 0
    weak = (rows.flux[row] <= options.strong * rows.error[row])[seen]
    residual, noise = residual[:, seen], noise[:, seen]
    covariance = covariance[:, seen][:, :, seen] + noise[:, None] * np.eye(seen.sum())
    chi2 = (residual * np.linalg.solve(covariance, residual[..., None])[..., 0]).sum(axis=1)
    ln_det = np.linalg.slogdet(covariance)[1] - np.log(noise[:, weak]).sum(axis=1)
    return -(ln_det + (options.freedom + seen.sum() - 1) * np.log1p(chi2 / options.freedom)) / 2


def expanded(tables, cells):
    mean, variance, loadings = tables.cells(cells)
    return mean, loadings @ loadings.swapaxes(1, 2) + variance[:, None] * np.eye(mean.shape[1])


@pytest.fixture(scope="module")
def rows(sed_model, sed_sources):
    """With strong, weak, negative and missing cells, and a missing reference band."""
    flux, error = sed_model.read(sed_sources[:8])
    error[1, 3] = error[2, 5:] = 0
    flux[3, 0], flux[4, 1] = -2 * error[3, 0], 0
    error[5] = flux[5].clip(0.1) / 2
    return sed_model.rows(flux, error)


@pytest.mark.parametrize("few_bands", [12, 3], ids=["low rank", "high rank"])
@pytest.mark.parametrize("may_expand", [True, False], ids=["Cholesky", "Woodbury"])
def test_the_kernel_agrees_with_a_dense_likelihood(
    sed_model, rows, few_bands, may_expand, monkeypatch
):
    kernel = partial(Mixture, may_expand=may_expand)
    monkeypatch.setattr("photzplug.plugins.sed.tables.Mixture", kernel)
    model = with_settings(sed_model, few_bands=few_bands)
    n_components, n_nodes, _ = model.projection.ln_flux.shape
    for node in (3, 60, 170):
        prior, posterior = model.mixture.at_nodes(rows, np.full(len(rows), node, np.intc))
        mean, covariance = expanded(model.tables, np.arange(n_components) * n_nodes + node)
        for row in range(len(rows)):
            expected = dense_ln_likelihood(rows, row, mean, covariance, model.settings)
            np.testing.assert_allclose((posterior - prior)[row], expected, atol=0.01)


@pytest.mark.parametrize("few_bands", [12, 3], ids=["low rank", "high rank"])
def test_many_bands_agree_with_a_dense_likelihood(sed_model, rows, few_bands):
    """Each band three times over, which is more than the kernel takes at once."""
    model = with_settings(sed_model, few_bands=few_bands)
    tables = Tables(*(np.tile(table, (1, 3, 1, 1)) for table in vars(model.tables).values()))
    rows = replace(rows, flux=np.tile(rows.flux, 3), error=np.tile(rows.error, 3))
    mixture = tables.mixture(model.projection, model.parameters, model.settings)
    prior, posterior = mixture.at_nodes(rows, np.full(len(rows), 60, np.intc))
    n_components, n_nodes, _ = model.projection.ln_flux.shape
    mean, covariance = expanded(tables, np.arange(n_components) * n_nodes + 60)
    for row in range(len(rows)):
        expected = dense_ln_likelihood(rows, row, mean, covariance, model.settings)
        np.testing.assert_allclose((posterior - prior)[row], expected, atol=0.01)


def test_the_dense_likelihood_is_students_t_in_the_colours(sed_model, rows):
    row = int(np.flatnonzero((rows.flux > 5 * rows.error)[:, 1:5].all(axis=1))[0])
    optical = replace(rows, error=rows.error * np.isin(np.arange(9), [1, 2, 3, 4]))
    mean, covariance = expanded(sed_model.tables, np.array([20, 40, 300, 2100]))
    found = dense_ln_likelihood(optical, row, mean, covariance + 1e4, sed_model.settings)
    colours, (flux, error) = np.diff(np.eye(9)[1:5], axis=0), (rows.flux[row], rows.error[row])
    noise = np.diag((error / flux.clip(1e-9)) ** 2 * (optical.error[row] > 0))
    expected = [
        multivariate_t(colours @ m, colours @ (c + noise) @ colours.T, sed_model.settings.freedom)
        for m, c in zip(mean, covariance, strict=True)
    ]
    expected = [t.logpdf(colours @ np.log(flux.clip(1e-9))) for t in expected]
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=0.01)


def test_pz_agrees_with_full_covariances_in_every_cell(sed_model, rows):
    """So the low rank, the prior's cut and the coarse pass all cost little."""
    model, options = sed_model, sed_model.settings
    n_components, n_nodes, _ = model.projection.ln_flux.shape
    moments = [
        model.parameters.moments(model.projection, k, None, options) for k in range(n_components)
    ]
    mean, covariance = (np.concatenate([m[i] for m in moments]) for i in (0, 1))
    distances = []
    found, ln_prior = model.mixture.posterior(rows)[0], model.mixture.ln_prior(rows)
    for row in range(len(rows)):
        ln_l = dense_ln_likelihood(
            rows, row, mean, covariance + options.amplitude_variance, options
        )
        expected = softmax(ln_l + ln_prior[row, : len(mean)]).reshape(-1, n_nodes).sum(axis=0)
        distances.append(abs(np.cumsum(found[row] - expected)).max())
    assert np.median(distances) < 0.04
    assert max(distances) < 0.2


def test_a_limit_keeps_its_chi_square(rows, sed_model):
    model = np.log(np.outer([0.01, 0.5, 3, 30], np.ones(9)) * rows.error[4])
    model[:, rows.anchor[4]] = rows.ln_anchor[4]
    residual, noise = rows[np.full(4, 4)].residuals(model, sed_model.settings.strong)
    np.testing.assert_allclose(residual[:, 1] ** 2 / noise[:, 1], [1e-4, 0.25, 9, 900], rtol=1e-4)


def test_factors_recover_a_matrix_of_their_own_form():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(5, 20, 5))
    covariance = loadings @ loadings.swapaxes(1, 2) + np.diag(rng.uniform(0.01, 0.1, 20))
    variance, loadings = factorise(covariance, 5)
    found = loadings @ loadings.swapaxes(1, 2)
    diagonal(found)[:] += variance
    np.testing.assert_allclose(found, covariance, atol=0.01)


def test_a_row_does_not_depend_on_its_neighbours(sed_model, sed_sources):
    together, columns = sed_model.predict(sed_sources)
    for chosen in ([7], np.arange(599, 0, -3), []):
        chosen = np.asarray(chosen, int)
        apart, own = sed_model.predict(sed_sources[chosen])
        np.testing.assert_array_equal(apart.values, together.values[chosen])
        np.testing.assert_array_equal(own["p_star"], columns["p_star"][chosen])


def test_draws_follow_the_posterior(sed_model, rows):
    quantiles = (np.arange(2000, dtype=np.float32) + 0.5) / 2000
    probability, _, cells, _ = sed_model.mixture.posterior(rows[np.zeros(2000, int)], quantiles)
    component, node = sed_model.projection.locate(cells)
    node = node[component < len(sed_model.projection.ln_flux)]
    drawn = np.bincount(node, minlength=probability.shape[1]) / len(node)
    assert abs(np.cumsum(drawn - probability[0])).max() < 0.05


def test_the_kernel_refuses_rows_of_another_shape(sed_model, rows):
    with pytest.raises(ValueError, match="does not fit"):
        sed_model.mixture.posterior(replace(rows, anchor=rows.anchor + 9))
    with pytest.raises(ValueError, match="one node"):
        sed_model.mixture.at_nodes(rows, np.full(len(rows), 9999, np.intc))


NUMBERS = st.floats() | st.floats(-5, 50) | st.floats(-14, 16).map(lambda power: 10**power)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    arrays(float, (2, 3, 9), elements=NUMBERS), arrays(np.uint8, (3, 9), elements=st.integers(0, 2))
)
def test_no_photometry_gives_nan(sed_model, sed_sources, numbers, state):
    sources = replace(sed_sources[:3], flux=numbers[0], error=numbers[1], state=state)
    pdfs, columns = sed_model.predict(sources)
    assert np.isfinite(pdfs.values).all()
    np.testing.assert_array_equal(pdfs.present, sed_model.read(sources)[1].any(axis=1))
    np.testing.assert_allclose(pdfs.values @ pdfs.grid.weights, pdfs.present, atol=1e-4)
    classes = columns["p_star"] + columns["p_galaxy"] + columns["p_quasar"]
    np.testing.assert_allclose(classes[pdfs.present], 1, atol=1e-4)
    assert np.isfinite(columns["chi2"][pdfs.present]).all()


def test_a_limit_of_unknown_depth_still_marks_a_dropout(sed_model, sed_sources):
    flux = np.array([[0, 0, 1.0, 1.3, 1.3] + [np.nan] * 4] * 2) * 4
    error = np.where(flux > 0, 0.05 * flux, np.nan)
    state = np.where(flux > 0, Cell.MEASURED, Cell.NOT_OBSERVED).astype(np.uint8)
    state[0, :2] = Cell.UPPER_LIMIT
    sources: Sources = replace(sed_sources[:2], flux=flux, error=error, state=state)
    with_limits, without = sed_model.predict(sources)[0].probability(3.3, 5)
    assert with_limits > 5 * without
