"""Absolute magnitudes and masses, against dense algebra and the demo's own spectra."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, Planck18
from scipy.special import ndtri

from photzplug import ConfigError, FilterCurve, Flag, Gaussians, Grid, Outcome, Result
from photzplug._ext import sed_properties
from photzplug.model import encoding
from photzplug.plugins.sed import state
from photzplug.plugins.sed.deriver import RestFrame, interval
from photzplug.plugins.sed.estimator import SedEstimator
from photzplug.plugins.sed.matches import Matches
from photzplug.plugins.sed.properties import Properties
from photzplug.plugins.sed.property_tables import PropertySettings, PropertyTables
from photzplug.testing import samples

USUAL = FlatLambdaCDM(70, 0.3)
R_AT_REST = {"wavelength": [5500 / 1.4] * 2 + [6900 / 1.4] * 2, "throughput": [0, 1, 1, 0]}
FILTERS = {"R": R_AT_REST | {"unit": "A"}, "V": "bessell_V"}


@pytest.fixture(scope="module")
def derive(calibrated, sed_sources):
    def derive(sources, pdfs=None, flags=0, model=calibrated, **options):
        estimator = SedEstimator()
        estimator._cache = state.Cache(model)
        deriver = RestFrame(**{"filters": FILTERS} | options)
        deriver.prepare(samples.survey(sed_sources))
        pdfs = calibrated.predict(sources)[0] if pdfs is None else pdfs
        columns = Result.of(pdfs, sources.ids).columns | {"flags": np.full(len(sources), flags)}
        outcome = Outcome(sources, pdfs, columns, None, {"sed": estimator})
        return encoding.reloaded(deriver).derive(outcome)

    return derive


@pytest.fixture(scope="module")
def galaxies(sed_sources):
    """Bright ones, near z = 0.4, where the filter R is seen as r."""
    near = (abs(sed_sources.z_spec - 0.4) < 0.15) & (sed_sources.magnitude("r") < 22)
    return sed_sources[near & sed_sources.populations["galaxy"]]


def at(sources, z):
    return replace(sources, z_spec=np.broadcast_to(z, len(sources)).astype(float))


def test_the_kernel_agrees_with_dense_algebra(calibrated, sed_sources):
    model, population = calibrated, calibrated.projection.population
    weights = np.exp(-(((population.ln_wavelength - np.log(12_500)) / 0.05) ** 2))
    weights /= weights.sum()
    model = model.changed(offsets=np.zeros(9), instrument_scatter=np.zeros(9))
    sources = sed_sources[sed_sources.populations["galaxy"]][:150]
    rows = model.rows(*model.read(sources))
    nodes = np.rint(np.log1p(sources.z_spec) / 0.01).astype(int)
    settings = PropertySettings(bad_sigma=1e9, unseen_slope=0)
    properties = Properties(model, settings, PropertyTables(model, weights[None], settings))
    mean, variance, _ = properties.at(rows, nodes[None] * 0.01)

    matches, moments = Matches.at(model, rows, nodes * 0.01), np.zeros((2, 150))
    for fit in matches.fits(model, rows):
        k, mine = fit.component, matches.row[matches.component == fit.component]
        light, spread = weights * np.exp(population.ln_sed[k]), model.parameters.covariance[k]
        response = population.basis(k) @ light / light.sum()
        theta = model.parameters.shift[k] + np.outer(
            population.lever(k, fit.u), model.parameters.evolution[k]
        )
        bands = model.parameters.moments(model.projection, k, fit.u, model.settings)[0]
        brightest = population.absolute_magnitudes[0] + model.projection.passbands.distance_modulus
        value = (
            np.log(light.sum() * 10 ** (0.4 * (23.9 - brightest[nodes[mine]]))) + theta @ response
        )
        value += rows.ln_anchor[mine] - bands[np.arange(len(mine)), rows.anchor[mine]]
        shared = fit.response @ spread @ response + 1
        value += (shared * fit.pull).sum(axis=1)
        left = (
            response @ spread @ response
            + 1
            - np.einsum("na,nab,nb->n", shared, fit.precision, shared)
        )
        left *= np.maximum(fit.share / fit.weight, 1)
        moments[:, mine] += fit.share * [value, value**2 + left]
    width = np.sqrt(moments[1] - moments[0] ** 2)
    assert np.quantile(abs(mean[0, 0] - moments[0]) / width, 0.9) < 0.25
    assert np.quantile(abs(np.sqrt(variance[0, 0]) / width - 1), 0.9) < 0.15


def test_a_filter_that_is_observed_needs_no_model(derive, galaxies):
    rows = abs(galaxies.z_spec - 0.4) < 0.05
    found = derive(at(galaxies[rows], 0.4))
    modulus = USUAL.distmod(0.4).value - 2.5 * np.log10(1.4)
    errors = found["abs_mag_R"] - (galaxies[rows].magnitude("r") - modulus)
    assert abs(np.median(errors)) < 0.02 and errors.std() < 0.04
    assert 0.01 < np.median(found["abs_mag_R_u68"] - found["abs_mag_R"]) < 0.06


def test_the_interval_is_that_of_draws_from_the_pz(derive, galaxies):
    sources, rng = galaxies[:20], np.random.default_rng(0)
    pdfs = Gaussians(sources.z_spec, np.full(20, 0.07)).on(Grid.uniform())
    found = derive(sources.without_spectra(), pdfs)
    rows, z = np.repeat(np.arange(20), 300), pdfs.draw(300).ravel()
    drawn = derive(at(sources[rows], z), pdfs[rows])
    for name in ("abs_mag_V", "log_mass"):
        values = rng.normal(drawn[name], drawn[f"{name}_u68"] - drawn[name]).reshape(20, -1)
        low, high = np.nanquantile(values, [0.16, 0.84], axis=1)
        for end, expected in (("l68", low), ("u68", high)):
            assert np.nanmedian(abs(found[f"{name}_{end}"] - expected) / (high - low)) < 0.06


def test_intervals_are_exact_for_a_gaussian_and_for_a_monotonic_function():
    scores = ndtri([0.1587, 0.8413])
    assert interval(0, 3 * scores, 16 + 0 * scores) == pytest.approx([-5, 5], abs=0.01)
    ends = interval(1, np.exp(-scores), 0 * scores)
    assert np.ravel(ends) == pytest.approx([1 / np.e, np.e], abs=0.01)


def test_another_cosmology_changes_only_the_distance(derive, galaxies):
    usual, planck = derive(galaxies), derive(galaxies, cosmology="planck18")
    change = (Planck18.distmod(galaxies.z_spec) - USUAL.distmod(galaxies.z_spec)).value
    assert planck["abs_mag_V"] == pytest.approx(usual["abs_mag_V"] - change, abs=1e-3)
    expected = usual["log_mass"] + 0.4 * change
    assert planck["log_mass"] == pytest.approx(expected, abs=1e-3, nan_ok=True)
    assert 9 < np.nanmedian(usual["log_mass"]) < 11.5


def test_a_wild_cell_is_set_aside(derive, galaxies):
    factor = np.where(np.array(galaxies.bands) == "r", 10, 1)
    spoiled = replace(galaxies, flux=galaxies.flux * factor, error=galaxies.error * factor)
    assert np.quantile(abs(derive(spoiled)["abs_mag_R"] - derive(galaxies)["abs_mag_R"]), 0.8) < 0.1


def test_magnitudes_do_not_jump_from_node_to_node(derive, galaxies):
    below, above = (
        derive(at(galaxies, np.expm1(u)), filters={"U": "bessell_U"})["abs_mag_U"]
        for u in (0.34499, 0.34501)
    )
    assert abs(np.median(above - below)) < 0.015  # the K-correction changes by 0.04


def test_a_smooth_offset_is_the_models_fault(derive, calibrated, galaxies):
    pivots = calibrated.projection.passbands.pivots
    tilt = 0.2 * np.log(pivots.clip(max=2e4) / 6000)
    tilted = calibrated.changed(offsets=calibrated.parameters.offsets + tilt, keep_tables=True)
    change = derive(galaxies, model=tilted)["log_mass"] - derive(galaxies)["log_mass"]
    assert abs(np.nanmedian(change)) < 0.03


def test_a_band_on_a_wrong_zero_point_spares_the_mass(derive, calibrated, galaxies):
    offset = 0.3 * (np.array(galaxies.bands) == "r")
    factor, offsets = np.exp(offset), calibrated.parameters.offsets + offset
    spoiled = replace(galaxies, flux=galaxies.flux * factor, error=galaxies.error * factor)
    found = derive(spoiled, model=calibrated.changed(offsets=offsets, keep_tables=True))
    right = derive(galaxies)
    assert np.nanmedian(abs(found["log_mass"] - right["log_mass"])) < 0.03
    assert np.median(found["abs_mag_R_u68"] - right["abs_mag_R"]) > -0.03


def test_intervals_widen_only_beyond_the_bands(calibrated, galaxies):
    ln_wavelength = calibrated.projection.population.ln_wavelength
    filters = np.exp(-(((ln_wavelength - np.log([[4400], [12_500]])) / 0.05) ** 2))
    tables = PropertyTables(calibrated, filters / filters.sum(1)[:, None], PropertySettings())
    flux, error = calibrated.read(galaxies)
    pivots = calibrated.projection.passbands.pivots
    rows = calibrated.rows(flux, error * (pivots < 8000))
    u = np.full((1, len(rows)), np.log(1.4))
    narrow, wide = (
        Properties(calibrated, PropertySettings(unseen_slope=slope), tables).at(rows, u)[1][0]
        for slope in (0, 0.2)
    )
    beyond = np.log(1.4 * 12_500 / pivots[pivots < 8000].max())
    assert np.median(wide - narrow, axis=1) == pytest.approx([0, (0.2 * beyond) ** 2, 0], abs=1e-3)


def test_the_order_of_many_blocks_does_not_matter(calibrated, sed_sources):
    rows = calibrated.rows(*calibrated.read(sed_sources[:50]))
    no_filters = np.empty((0, len(calibrated.projection.population.ln_wavelength)))
    tables = PropertyTables(calibrated, no_filters, PropertySettings())
    tables.extend(calibrated, 40)
    constants = {"ln_flux_step": 0.23, "freedom": 3, "strong": 4, "prior_floor": 7}

    def moments(blocks):
        chosen = (t[:41].take(blocks, 1) for t in (tables.cells, tables.ln_counts, tables.slopes))
        nodes, marks = np.full((1, 50), 40, np.short), np.zeros(16 * len(blocks), np.float32)
        return sed_properties.at_nodes(rows, nodes, *chosen, marks, **constants)[0]

    assert np.quantile(abs(moments([1] * 8 + [0]) - moments([0] + [1] * 8)), 0.9) < 0.003


def test_a_quasar_has_magnitudes_but_seldom_a_mass(derive, sed_sources):
    found = derive(sed_sources[sed_sources.columns["is_quasar"]])
    assert np.isfinite(found["abs_mag_V"]).all()
    assert np.mean(found["log_mass_u68"] - found["log_mass_l68"] < 0.5) < 0.2


def test_stars_and_empty_rows_get_nothing(derive, galaxies):
    unknown = galaxies.without_spectra()
    nothing = [
        derive(unknown, flags=Flag.STAR),
        derive(replace(unknown, z_star=np.full(len(unknown), 1e-4))),
        derive(replace(galaxies, flux=galaxies.flux * np.nan)),
        derive(at(galaxies, 25)),  # beyond the model's grid
    ]
    assert all(np.isnan(list(found.values())).all() for found in nothing)
    assert np.isfinite(derive(galaxies, flags=Flag.STAR)["abs_mag_V"]).all()
    assert len(derive(galaxies[:0])["log_mass"]) == 0


def test_a_filter_beyond_the_seds_is_refused(sed_sources):
    far = FilterCurve("far", np.array([6e5, 7e5, 8e5]), np.array([0, 1, 0]))
    with pytest.raises(ConfigError, match=r"far: .* between 500 Angstrom and 40 um"):
        RestFrame(filters={"far": far}).prepare(samples.survey(sed_sources))
