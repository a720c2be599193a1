"""The kernel against a dense likelihood in float64, and on any input."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from scipy.stats import multivariate_t

from photzplug import Cell, FilterCurve, Sources
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.parameters import Parameters
from photzplug.plugins.sed.passbands import Passbands
from photzplug.plugins.sed.photometry import Noise
from photzplug.plugins.sed.projection import Projection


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


def drawn_rows(model, components, nodes, flux, rng):
    """Sources with their cells' scatter, this flux in the reference band, and errors of 0.1."""
    u, ln_flux = model.projection.passbands.u, []
    for component, node in zip(components, nodes, strict=True):
        mean, covariance, _ = model.parameters.moments(
            model.projection, component, u[[node]], model.settings
        )
        ln_flux.append(rng.multivariate_normal(mean[0], covariance[0], method="cholesky"))
    fluxes = flux * np.exp(ln_flux - np.array(ln_flux)[:, [model.reference]])
    fluxes += rng.normal(0, 0.1, fluxes.shape)
    return model.rows(fluxes.astype(np.float32), np.full(fluxes.shape, 0.1, np.float32))


def exhaustive(model):
    """With every cell scored at every node."""
    everything = with_settings(
        model, common_cut=60, prior_cut=60, margins=(500, 500), rough_margin=500, star_margin=500
    )
    vars(everything)["tables"] = model.tables
    return everything


def distances_from_exhaustive(model, rows):
    """The largest gap between each row's two CDFs, and that between its shares of each class."""
    found, expected = (m.mixture.posterior(rows) for m in (model, exhaustive(model)))
    shares = softmax(found[1], axis=1) - softmax(expected[1], axis=1)
    return abs(np.cumsum(found[0] - expected[0], axis=1)).max(axis=1), abs(shares).max(axis=1)


@pytest.fixture(scope="module")
def many_bands(sed_model):
    """30 of them, in no order."""
    population, options = sed_model.projection.population, sed_model.settings
    pivots = np.random.default_rng(0).permutation(np.geomspace(3500, 45_000, 30))
    filters = {
        str(pivot): FilterCurve(str(pivot), pivot * np.linspace(0.9, 1.1, 3), np.ones(3))
        for pivot in pivots
    }
    projection = Projection(population, Passbands.build(filters, population, options))
    reference = int(np.argmin(abs(pivots - 16_000)))
    parameters = Parameters.initial(projection, options)
    return SedModel(projection, parameters, reference, Noise(*np.zeros((3, 30))), options)


@pytest.fixture(scope="module")
def many_rows(many_bands):
    """A tenth of the cells are missing."""
    rng = np.random.default_rng(0)
    rows = drawn_rows(many_bands, rng.integers(29, size=60), rng.integers(20, 140, 60), 3, rng)
    return many_bands.rows(rows.flux, rows.error * (rng.random(rows.error.shape) > 0.1))


def check_likelihood(model, rows, node):
    n_components, n_nodes, _ = model.projection.ln_flux.shape
    prior, posterior = model.mixture.at_nodes(rows, np.full(len(rows), node, np.intc))
    cells = np.arange(n_components) * n_nodes + node
    np.testing.assert_allclose(prior, model.mixture.ln_prior(rows)[:, cells], atol=1e-3)
    mean, covariance = expanded(model.tables, cells)
    if model.tables.dense is not None:
        moments = model.parameters.moments
        u = model.projection.passbands.u[[node]]
        exact = [moments(model.projection, k, u, model.settings)[1] for k in range(n_components)]
        covariance = np.concatenate(exact) + model.settings.amplitude_variance
    for row in range(len(rows)):
        expected = dense_ln_likelihood(rows, row, mean, covariance, model.settings)
        np.testing.assert_allclose((posterior - prior)[row], expected, atol=0.01)


@pytest.mark.parametrize("method", ["Cholesky", "low rank", "high rank"])
def test_the_kernel_agrees_with_a_dense_likelihood(sed_model, rows, method):
    model = with_settings(sed_model, few_bands=3 if method == "high rank" else 12)
    if method == "low rank":
        vars(model)["tables"] = replace(sed_model.tables, dense=None)
    for node in (3, 60, 170):
        check_likelihood(model, rows, node)


def test_any_number_of_bands_may_be_missing(sed_model, rows):
    first = rows[np.zeros(9, int)]
    check_likelihood(sed_model, sed_model.rows(first.flux, np.tril(first.error)), 60)


def test_many_bands_agree_with_a_dense_likelihood(many_bands, many_rows):
    """They are more than the kernel takes at once."""
    check_likelihood(many_bands, many_rows[:8], 60)


def test_the_search_finds_what_every_cell_gives(sed_model, sed_sources):
    rows = sed_model.rows(*sed_model.read(sed_sources[:200]))
    of_pz, of_classes = distances_from_exhaustive(sed_model, rows)
    assert of_pz.mean() < 0.005
    assert max(of_pz.max(), of_classes.max()) < 0.05


def test_a_rare_source_is_found_if_nothing_common_fits(sed_model):
    """Quasars of magnitude 20 in z, at z = 6."""
    model = replace(sed_model, reference=4)
    vars(model)["tables"] = sed_model.tables
    node = np.searchsorted(model.grid.z, 6)
    rows = drawn_rows(model, range(16, 26), [node] * 10, 36, np.random.default_rng(0))
    found = model.mixture.posterior(rows)[0][:, node - 10 : node + 10].sum(axis=1)
    assert np.median(found) > 0.9
    assert distances_from_exhaustive(model, rows)[0].max() < 0.05


@pytest.mark.parametrize("very_many_bands", [64, 30], ids=["checked in bands", "checked in bins"])
def test_bins_lead_the_search_to_what_every_cell_gives(many_bands, many_rows, very_many_bands):
    model = with_settings(many_bands, very_many_bands=very_many_bands)
    assert (model.tables.coarse_bins is None) == (very_many_bands > 30)
    for distances in distances_from_exhaustive(model, many_rows):
        assert distances.mean() < 0.01
        assert distances.max() < 0.15


def test_stars_of_many_bands_are_found(many_bands):
    ln_flux = many_bands.projection.star_ln_flux[::7]
    flux = 30 * np.exp(ln_flux - ln_flux[:, [many_bands.reference]], dtype=np.float32)
    rows = many_bands.rows(flux, np.full_like(flux, 0.1))
    found, expected = (m.mixture.posterior(rows)[1] for m in (many_bands, exhaustive(many_bands)))
    assert (found.argmax(axis=1) == 3).all()
    np.testing.assert_allclose(found[:, 3], expected[:, 3], atol=0.01)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    arrays(float, (3, 30), elements=st.floats(-11, 14)),
    arrays(float, (3, 30), elements=st.floats(-10, 1e4) | st.floats(-1, 5)),
    arrays(bool, (3, 30)),
)
def test_any_photometry_of_many_bands_gives_a_density(many_bands, log_error, signal, observed):
    error = 10**log_error * observed
    rows = many_bands.rows((signal * error).astype(np.float32), error.astype(np.float32))
    probability, ln_evidence, _, chi2 = many_bands.mixture.posterior(rows)
    np.testing.assert_allclose(probability.sum(axis=1), 1, atol=1e-4)
    assert np.isfinite(np.c_[ln_evidence, chi2]).all()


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
    """So the prior's cut and the coarse pass all cost little."""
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
    assert np.median(distances) < 0.01
    assert max(distances) < 0.05


def test_a_limit_keeps_its_chi_square(rows, sed_model):
    model = np.log(np.outer([0.01, 0.5, 3, 30], np.ones(9)) * rows.error[4])
    model[:, rows.anchor[4]] = rows.ln_anchor[4]
    residual, noise = rows[np.full(4, 4)].residuals(model, sed_model.settings.strong)
    np.testing.assert_allclose(residual[:, 1] ** 2 / noise[:, 1], [1e-4, 0.25, 9, 900], rtol=1e-4)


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
