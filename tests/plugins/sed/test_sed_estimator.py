"""The plugin: its contract, its options, a saved model, and what it shows."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

import photzplug
from photzplug import InputError
from photzplug.plugins.sed import diagnostics, estimator, igm
from photzplug.plugins.sed.estimator import SedEstimator
from photzplug.plugins.sed.passbands import Passbands
from photzplug.plugins.sed.population import Population
from photzplug.plugins.sed.settings import Settings
from photzplug.plugins.sed.templates import with_templates
from photzplug.testing import check_plugin, example_sources


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(estimator, "Settings", lambda: Settings(sample_rows=200, stages=1, steps=1))


def test_it_keeps_the_contract(quick):
    check_plugin(SedEstimator, sources=example_sources(150))


def field_of(sources):
    table = Table({"id": sources.ids})
    bands = {}
    for i, (band, curve) in enumerate(sources.filters.items()):
        table[band], table[f"{band}_err"] = sources.flux[:, i], sources.error[:, i]
        bands[band] = {"flux": band, "err": f"{band}_err", "unit": "uJy", "filter": curve}
    return {"id": "id", "bands": bands}, table


def test_sources_beyond_z_max_are_flagged(quick, sed_sources):
    settings, table = field_of(sources := sed_sources[:150])
    result = photzplug.fit(settings, catalog=table, grid={"z_max": 1.0}, workers=1).predict(table)
    off_grid = result.columns["flags"] & photzplug.Flag.OFF_GRID > 0
    assert off_grid[sources.z_spec > 1.5].mean() > 0.7 > 0.2 > off_grid[sources.z_spec < 0.6].mean()


def test_a_saved_model_needs_nothing_that_is_shipped(quick, sed_sources, tmp_path, monkeypatch):
    settings, table = field_of(sed_sources[:150])
    model = photzplug.fit(settings, catalog=table, workers=1)
    model.save(tmp_path / "model.h5")
    before = model.predict(table)
    del model
    monkeypatch.setattr(Population, "load", None)
    monkeypatch.setattr(igm, "transmission", None)
    monkeypatch.setattr(estimator.state, "_projections", {})
    after = photzplug.load(tmp_path / "model.h5").predict(table)
    np.testing.assert_array_equal(after.pdfs.values, before.pdfs.values)
    assert (tmp_path / "model.h5").stat().st_size < 5e6


def test_bands_without_filters_are_refused(sed_sources):
    bare = replace(sed_sources, filters={"i": sed_sources.filters["i"]})
    survey = photzplug.Survey(bare, photzplug.Grid.uniform(), np.random.default_rng(0))
    with pytest.raises(InputError, match="needs 2 bands with a filter"):
        SedEstimator().prepare(survey)


def test_medium_bands_get_finer_nodes(sed_model, sed_sources):
    medium = {
        f"m{x}": photzplug.FilterCurve("m", x + np.array([0, 1, 300, 301]), np.array([0, 1, 1, 0]))
        for x in (5000, 6000, 7000)
    }
    for filters, step in ((sed_sources.filters, 0.01), (medium, 0.005)):
        passbands = Passbands.build(filters, sed_model.projection.population, Settings())
        assert passbands.u[1] == pytest.approx(step)
        assert np.expm1(passbands.u[passbands.n_nodes - 1]) >= 20


@pytest.mark.parametrize("node", [10, 70, 150])
def test_band_fluxes_agree_with_direct_integrals(sed_model, sed_sources, node):
    from astropy.cosmology import FlatLambdaCDM

    population, z = sed_model.projection.population, sed_model.grid.z[node]
    rest = np.exp(population.ln_wavelength)
    f_nu = np.exp(population.ln_sed[0]) * igm.transmission(rest, [z])[0]
    modulus = FlatLambdaCDM(70, 0.3).distmod(z).value - 2.5 * np.log10(1 + z)
    for band, curve in enumerate(sed_sources.filters.values()):
        wavelength = np.geomspace(curve.wavelength[0], curve.wavelength[-1], 3000)
        mean = np.interp(wavelength / (1 + z), rest, f_nu).mean()
        expected = population.absolute_magnitudes[0] + modulus - 2.5 * np.log10(mean)
        found = 23.9 - 2.5 * sed_model.projection.ln_flux[0, node, band] / np.log(10)
        assert found == pytest.approx(expected, abs=0.01)


def test_the_best_sed_passes_through_the_photometry(calibrated, sed_sources):
    bright = np.flatnonzero((sed_sources.flux > 10 * sed_sources.error)[:, 1:7].all(axis=1))[:20]
    misses = []
    for row in bright:
        best = diagnostics.best_sed(calibrated, sed_sources[[row]], sed_sources.z_spec[row])
        misses.append(np.log(best.model_flux / best.flux.clip(1e-9))[1:7])
        curve = sed_sources.filters["ch1"]
        inside = (best.wavelength > curve.wavelength[0]) & (best.wavelength < curve.wavelength[-1])
        assert best.f_nu[inside].mean() == pytest.approx(best.model_flux[5], rel=0.03)
    assert np.median(np.abs(misses)) < 0.06


def test_offsets_are_shown_in_magnitudes(quick, sed_sources):
    def prepared(factors):
        sources = replace(
            sed_sources, flux=sed_sources.flux * factors, error=sed_sources.error * factors
        )
        sed = SedEstimator()
        sed.prepare(photzplug.Survey(sources, photzplug.Grid.uniform(), np.random.default_rng(0)))
        return sed

    plain, brighter = prepared(1), prepared(10 ** (0.4 * np.eye(9)[6] * 2))
    change = brighter.offsets_["offset"] - plain.offsets_["offset"]
    np.testing.assert_allclose(change, -2 * np.eye(9)[6], atol=0.1)
    assert ((plain.offsets_["error"] > 0) & (plain.offsets_["error"] < 0.2)).all()
    residuals = plain.residuals_
    assert (residuals["low"] <= residuals["high"]).all()
    assert np.median(abs(residuals["median"])) < 0.1


def write_template(path, wavelength, flux):
    np.savetxt(path, np.c_[wavelength, flux])
    return path


def test_a_template_becomes_a_component(sed_model, tmp_path):
    population, wavelength = sed_model.projection.population, np.geomspace(2000, 20_000, 900)
    f_nu = (wavelength / 5500) ** 1.5
    a = write_template(tmp_path / "red.txt", wavelength, 7e-19 * f_nu / wavelength**2)
    b = write_template(tmp_path / "same.txt", wavelength[::-1] / 1e4, f_nu[::-1])
    one = with_templates(population, [a], True, None)
    other = with_templates(population, [b], False, "um")
    assert one.names[-1] == "red"
    np.testing.assert_allclose(one.ln_sed, other.ln_sed, atol=1e-4)
    covered = abs(population.ln_wavelength - np.log(6000)) < 1
    expected = 1.5 * (population.ln_wavelength[covered] - np.log(5500))
    np.testing.assert_allclose(one.ln_sed[-1, covered], expected, atol=0.01)
    assert np.isfinite(one.ln_sed).all()
    with pytest.raises(InputError, match="template_unit"):
        with_templates(population, [b], False, None)


def test_a_template_finds_sources_that_the_population_lacks(quick, sed_sources, tmp_path, z_errors):
    wavelength = np.geomspace(500, 1e5, 2000)
    f_nu = 1 + 3 * (np.sin(7 * np.log(wavelength) ** 1.1) > 0)
    path = write_template(tmp_path / "odd.txt", wavelength, f_nu)
    z = np.linspace(0.5, 0.8, 5)
    edges = np.log(wavelength) + np.log1p(z)[:, None]
    flux = 5 * np.transpose([c.weights(edges) @ f_nu[1:] for c in sed_sources.filters.values()])
    odd = replace(
        sed_sources[:5], flux=flux, error=flux / 30, state=np.zeros((5, 9), "u1"), z_spec=z
    )
    sed = SedEstimator(templates=(path,), template_flux="f_nu")
    sed.prepare(photzplug.Survey(sed_sources, photzplug.Grid.uniform(), np.random.default_rng(0)))
    assert z_errors(sed.model, odd).max() < 0.03
    assert sed.best_sed(odd[:1], z[0]).component == "odd"


def test_a_file_that_is_no_population_is_refused(tmp_path):
    np.savez(tmp_path / "other.npz", x=1)
    (tmp_path / "text.npz").write_text("hello")
    for name in ("other.npz", "text.npz", "absent.npz"):
        with pytest.raises(InputError, match=name):
            Population.load(tmp_path / name)
