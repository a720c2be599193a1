"""Self-calibration, bad bands and cells, and learning from spectra."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from photzplug import Cell
from photzplug.plugins.sed import calibration, diagnostics, learning
from photzplug.plugins.sed.photometry import Noise


def scaled(sources, factors):
    return replace(sources, flux=sources.flux * factors, error=sources.error * factors)


def ln_score(model, sources):
    return np.log(model.predict(sources)[0].density_at(sources.z_spec) + 1e-3).mean()


def test_it_finds_redshifts_with_no_spectra(calibrated, sed_sources, z_errors):
    errors = z_errors(calibrated, sed_sources)
    shuffled = abs(sed_sources.z_spec[::-1] - sed_sources.z_spec) / (1 + sed_sources.z_spec)
    assert np.nanmedian(errors) < np.median(shuffled) / 4
    assert np.mean(errors > 0.2) < 0.2
    assert diagnostics.irreconcilable(calibrated) == []


@pytest.mark.parametrize(("band", "offset", "named"), [(2, 0.2, 0), (5, 2.57, 1), (3, -6.9, 1)])
def test_an_offset_is_found_in_its_own_band(
    calibrate, calibrated, sed_sources, band, offset, named
):
    injected = offset * np.eye(9)[band]
    model = calibrate(scaled(sed_sources, np.exp(injected)))
    error = model.parameters.offsets - calibrated.parameters.offsets - injected
    assert abs(error - np.median(error)).max() < 0.06
    notes = diagnostics.irreconcilable(model)
    assert [note.split()[1] for note in notes] == [sed_sources.bands[band]] * named


def test_a_band_of_nonsense_is_named_and_left_out(calibrate, calibrated, sed_sources, z_errors):
    flux, error, state = (
        a.copy() for a in (sed_sources.flux, sed_sources.error, sed_sources.state)
    )
    flux[:, 4], error[:, 4] = flux[::-1, 4], error[::-1, 4]
    spoiled = replace(sed_sources, flux=flux, error=error)
    model = calibrate(spoiled)
    (note,) = diagnostics.irreconcilable(model)
    assert "Band z " in note and "left out" in note
    state[:, 4] = Cell.NOT_OBSERVED
    without = z_errors(calibrated, replace(sed_sources, state=state))
    assert np.nanmedian(z_errors(model, spoiled)) < 1.15 * np.nanmedian(without)


def test_one_bad_cell_seldom_makes_an_outlier(calibrated, sed_sources, z_errors):
    good = sed_sources[(z_errors(calibrated, sed_sources) < 0.1)]
    good = good[(good.flux > 4 * good.error).sum(axis=1) >= 7]
    bands = np.random.default_rng(0).integers(9, size=len(good))
    spoiled = replace(good, flux=good.flux * np.where(np.eye(9)[bands], 10, 1))
    trusting = replace(calibrated, settings=replace(calibrated.settings, poor_fit=1e30))
    outliers, otherwise = (np.mean(z_errors(m, spoiled) > 0.2) for m in (calibrated, trusting))
    assert outliers < 0.1 < 0.25 < otherwise


@pytest.mark.parametrize("n_rows", [0, 1, 30])
def test_a_small_catalogue_invents_no_large_offset(calibrate, sed_sources, n_rows):
    model = calibrate(sed_sources[:n_rows])
    assert abs(model.relative_offsets).max() < 0.3
    assert diagnostics.irreconcilable(model) == []


@pytest.mark.parametrize(("n_spectra", "gain"), [(1, -0.03), (200, 0.1)])
def test_spectra_help(calibrated, sed_sources, n_spectra, gain):
    rng, others = np.random.default_rng(0), sed_sources[200:]
    spectra = learning.Spectra.of(calibrated, sed_sources[:n_spectra], rng)
    survey = calibration.sample(calibrated, sed_sources, rng)
    learned = learning.learn(calibrated, spectra, survey, rng)
    assert ln_score(learned, others) > ln_score(calibrated, others) + gain


def test_a_catalogues_own_error_floor_is_found(sed_model, sed_sources):
    rng = np.random.default_rng(0)
    flux = 10 ** rng.uniform(0, 3, sed_sources.flux.shape)
    floors = 0.05 * (np.arange(9) < 4)
    sources = replace(sed_sources, flux=flux, error=np.hypot(0.3, floors * flux))
    noise = Noise.measure(sources, list(sources.bands), sed_model.settings)
    np.testing.assert_allclose(noise.floor, floors, atol=0.005)
    np.testing.assert_allclose(noise.least, 0.3, rtol=0.05)


def test_stars_are_told_from_galaxies(sed_model, sed_sources):
    """Blackbodies, through the demo's top hats."""
    wavelength = np.array([curve.pivot for curve in sed_sources.filters.values()])
    planck = wavelength**-3 / np.expm1(1.4388e8 / wavelength / np.array([[5000], [6000], [15000]]))
    flux = 100 * planck / planck[:, 3:4]
    stars = replace(sed_sources[:3], flux=flux, error=0.05 * flux, state=np.zeros((3, 9), np.uint8))
    assert (sed_model.predict(stars)[1]["p_star"] > 0.9).all()
    assert np.mean(sed_model.predict(sed_sources)[1]["p_star"] > 0.5) < 0.02


@settings(max_examples=6)
@given(st.integers(0, 10_000), st.sampled_from([0.1, 3, 12]), st.sampled_from([2, 40]))
def test_no_survey_makes_learning_fail(sed_model, sed_sources, seed, decades, n_rows):
    rng, sources = np.random.default_rng(seed), sed_sources[:n_rows]
    flux, error = 10 ** rng.uniform(-decades, decades, (2, n_rows, 9))
    flux *= rng.choice([1, 1, 1, -1, 0], flux.shape)
    state = rng.choice([0, 0, 0, 1, 2], flux.shape).astype(np.uint8)
    sources = replace(sources, flux=flux, error=error, state=state)
    model = replace(sed_model, settings=replace(sed_model.settings, sample_rows=80, stages=1))
    survey = calibration.sample(model, sources, rng)
    model = calibration.self_calibrate(model, survey, rng)
    model = learning.learn(model, learning.Spectra.of(model, sources, rng), survey, rng)
    assert all(np.isfinite(values).all() for values in vars(model.parameters).values())
    assert model.predict(sed_sources[:20])[0].present.all()
