import numpy as np
import pytest
from astropy.table import Table

from photzplug import Cell, Grid
from photzplug.catalog import Catalog
from photzplug.config.field import load_config
from photzplug.demo import (
    FIT_GRID,
    LIBRARIES,
    chi_square,
    simulate,
    spectra,
    write_eazy,
    write_field,
)
from photzplug.demo.spectra import COMPONENTS, REDSHIFTS, band_fluxes
from photzplug.inputs.external import read_pz
from photzplug.metrics import figures as metrics

N_ROWS = 1500


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    return write_field(tmp_path_factory.mktemp("demo"), N_ROWS)


def test_the_catalogue_reads_back_as_the_fluxes_that_were_drawn(field):
    config = load_config(field, recipe="duncan2018")
    sources, drawn = Catalog(config.catalog, config.spec).read(0, N_ROWS), simulate(N_ROWS)
    measured, limits = sources.state == Cell.MEASURED, sources.state == Cell.UPPER_LIMIT
    np.testing.assert_allclose(sources.flux[measured], drawn.flux[measured], rtol=1e-4)
    np.testing.assert_allclose(sources.error, drawn.error, rtol=1e-4)
    assert np.array_equal(sources.state == Cell.NOT_OBSERVED, np.isnan(drawn.flux))
    assert limits.any() and (drawn.flux[limits] <= drawn.error[limits]).all()
    assert "SIMULATED" in field.read_text()


def test_the_photometry_is_made_through_the_filters_that_are_named(field):
    spec = load_config(field.with_name("no_spectra.toml")).spec
    assert spec.z_spec is None and not load_config(field).spec.filters
    edges = np.arange(np.log(3000), np.log(1e5), 0.0005)
    weights = np.array([curve.weights(edges) for curve in spec.filters.values()])
    for z in REDSHIFTS[[25, 170, 270]]:
        rest = np.exp(edges[1:] - 0.00025) / 1e4 / (1 + z)
        f_nu = spectra._components(rest) * spectra._transmission(rest, z)
        total = band_fluxes(np.array([z]))[0].sum(axis=0)
        np.testing.assert_allclose(total, weights @ f_nu.sum(axis=0), rtol=0.02)


def test_spectra_are_true_and_favour_bright_sources(field):
    catalog, truth = (Table.read(field.with_name(name)) for name in ("catalog.fits", "truth.fits"))
    known = catalog["z_spec"] != -99
    assert np.array_equal(catalog["z_spec"][known], truth["z_true"][known])
    assert np.median(catalog["i_mag"][known]) < np.median(catalog["i_mag"][~known]) - 1


def test_each_library_fails_where_it_lacks_templates(field):
    drawn = simulate(N_ROWS)
    quasar, scatter = drawn.catalog["is_quasar"], {}
    for library in LIBRARIES:
        pdfs = read_pz(field.parent / library / "photz.pz").read(np.arange(N_ROWS))
        assert 0 < (~pdfs.present).sum() < 0.02 * N_ROWS
        errors = metrics.scaled_errors(pdfs.summarise()["z1_median"], drawn.z_true)
        scatter[library] = [metrics.sigma_nmad(errors[pdfs.present & m]) for m in (~quasar, quasar)]
    assert scatter["stellar"][0] < min(0.05, scatter["active"][0])
    assert scatter["active"][1] < 0.7 * scatter["stellar"][1]


def test_a_template_fits_itself_exactly_at_its_own_redshift():
    amounts = [LIBRARIES["active"][1].get(name, 0) for name in COMPONENTS]
    flux = 7 * np.einsum("c,zcb->zb", amounts, band_fluxes(FIT_GRID.z[[30, 120]]))
    chi2 = chi_square(flux, np.full(flux.shape, 0.01), "active")
    assert chi2.argmin(axis=1).tolist() == [30, 120]
    assert chi2.min(axis=1) == pytest.approx(0, abs=1e-6)


def test_blocks_are_repeatable_and_independent():
    first, again, second = simulate(50), simulate(50), simulate(50, first_id=51)
    assert np.array_equal(first.z_true, again.z_true)
    assert not np.isin(first.z_true, second.z_true).any()
    assert second.catalog["id"][0] == 51


def test_eazy_blocks_read_back_in_order(tmp_path):
    grid, ids = Grid([0.1, 0.2, 0.4]), np.array([9, 2**60 + 1, 4])
    chi2 = np.array([[5.0, 1, 3], [0, 0, 0], [2, 4, 8]])
    write_eazy(tmp_path / "run.pz", ids, grid, iter([chi2[:2], chi2[2:]]))
    reader = read_pz(tmp_path / "run.pz")
    pdfs = reader.read(np.arange(3))
    assert reader.ids.tolist() == ids.tolist() and pdfs.grid == grid
    assert pdfs.present.tolist() == [True, False, True]
    assert pdfs.values[[0, 2]].tolist() == [[-2, 0, -1], [0, -1, -3]]
    with pytest.raises(ValueError, match="2 rows"):
        write_eazy(tmp_path / "short.pz", ids, grid, [chi2[:2]])
