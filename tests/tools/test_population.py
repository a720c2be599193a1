"""The formulas behind the mock population, and the statistics that we ship from it."""

import sys
from importlib import import_module, util
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from astropy import units
from astropy.cosmology import FlatLambdaCDM
from astropy.modeling.physical_models import BlackBody
from scipy.integrate import quad
from scipy.interpolate import RegularGridInterpolator

from photzplug.plugins.filters import SedpyFilters
from photzplug.plugins.sed.igm import transmission

COSMOLOGY = FlatLambdaCDM(70, 0.3)
SOURCE = Path(__file__).parents[2] / "tools" / "population"


@pytest.fixture(scope="module")
def tool():
    """Imports a module of the tool. With the checkout on the path, it would shadow the package."""
    if not SOURCE.is_dir():
        pytest.skip("tools/ is only in a checkout")
    spec = util.spec_from_file_location("population", SOURCE / "__init__.py")
    sys.modules["population"] = util.module_from_spec(spec)
    return lambda name: import_module(f"population.{name}")


@pytest.fixture(scope="module")
def mock():
    with np.load(files("photzplug.plugins") / "sed/data/mock.npz", allow_pickle=False) as file:
        return dict(file)


def test_lines_keep_their_flux_and_centre(tool):
    spectra = tool("spectra")
    centres = np.array([1218.0, 3728.5, 5008.2, 6564.6, 18756.0])
    flux = spectra.lines(centres, [0, 0, 6, 47, 130]) / spectra.WAVELENGTH * spectra.STEP
    np.testing.assert_allclose(flux.sum(axis=1), 1, rtol=1e-4)
    np.testing.assert_allclose(
        np.exp(flux @ spectra.LN_WAVELENGTH / flux.sum(axis=1)), centres, rtol=2e-4
    )


def test_a_blackbody_on_the_grid_is_astropys(tool):
    spectra = tool("spectra")
    fine = np.geomspace(400, 5e5, 20_000) * units.AA
    f_lambda = (BlackBody(9000 * units.K)(fine) / fine**2).value
    binned = spectra.from_f_lambda(fine.value, f_lambda)
    ratio = (binned / spectra.blackbody(9000, 5500))[spectra.WAVELENGTH > 1000]
    np.testing.assert_allclose(ratio, ratio[-1], rtol=1e-3)


def test_a_solar_blackbody_has_the_suns_absolute_magnitude(tool):
    spectra = tool("spectra")
    sed = spectra.blackbody(5772, 5500)
    luminosity = sed @ (spectra.STEP / spectra.WAVELENGTH)
    magnitude = -2.5 * np.log10(spectra.PER_SOLAR_LUMINOSITY / luminosity)
    assert magnitude == pytest.approx(4.80, abs=0.1)  # Willmer (2018)


def test_ages_are_astropys(tool):
    z = np.array([0, 1, 7, 20])
    np.testing.assert_allclose(tool("histories").age_of_universe(z), COSMOLOGY.age(z).value, 1e-3)


def test_no_star_is_older_than_the_universe_and_quenched_galaxies_are_old(tool):
    histories, ages = tool("histories"), tool("stellar_populations")
    z = np.tile([0.1, 2, 8, 20], 100)
    quiescent = np.arange(400) >= 200
    formed = histories.draw_histories(z, np.full(400, 10.0), quiescent, np.random.default_rng(0))
    assert (formed >= 0).all()
    assert not formed[ages.AGE_EDGES[:-1] > COSMOLOGY.age(z).value[:, None]].any()
    recent = formed[:, ages.AGES < 0.1].sum(axis=1)[z == 2]
    assert np.median(recent[:50]) > 30 * np.median(recent[50:])


def test_calzettis_curve_has_its_published_landmarks(tool):
    # k(1600) = 9.97, k(H beta) = 4.60 and k(H alpha) = 3.33, with R_V = 4.05.
    found = 4.05 * tool("dust").calzetti(np.array([1600, 4861, 5500, 6563.0]))
    np.testing.assert_allclose(found, [9.97, 4.60, 4.05, 3.33], atol=0.01)


def test_nuclear_dust_is_like_the_small_magellanic_clouds(tool):
    gordon_2003 = {1500: 4.80, 2000: 3.42, 3000: 2.03, 4400: 1.37}
    found = tool("dust").nuclear_extinction(np.array(list(gordon_2003), float))
    np.testing.assert_allclose(found, list(gordon_2003.values()), rtol=0.07)


def test_the_disc_has_temples_slopes(tool):
    disc = tool("agn").disc
    blue = np.array([900, 1500, 4500.0])
    slopes = np.log(disc(1.2 * blue) / disc(blue)) / np.log(1.2)
    np.testing.assert_allclose(slopes, [1.349, 0.349, -0.593])
    assert disc(np.array(5500.0)) == 1


def test_a_schechter_function_holds_its_analytic_mass(tool):
    def mass(log_mass):
        return 10**log_mass * tool("abundances").schechter(np.array(log_mass), -3, 10.7, -1.5)

    assert quad(mass, 0, 14, points=[10.7])[0] == pytest.approx(10**7.7 * np.sqrt(np.pi), rel=2e-3)


def test_stars_of_even_density_have_euclidean_counts(tool):
    model = tool("star_counts")
    found = model.counts(5.0, 0.1, [lambda radius, height: 1.0])
    within = 0.1 / 3 * np.radians(1) ** 2 * 10 ** (3 + 0.6 * (model.MAGNITUDES - 5))
    malmquist = np.exp(0.5 * (0.6 * np.log(10) * 0.4) ** 2)
    np.testing.assert_allclose(found, 0.6 * np.log(10) * within * malmquist, rtol=1e-6)


def test_compression_recovers_the_colours_numbers_and_masses_of_a_known_population(tool):
    spectra, functions = tool("spectra"), tool("luminosity_functions")
    rng, count = np.random.default_rng(0), 3000
    log_mass, red = rng.uniform(7, 12, count), rng.random(count) < 0.25
    slope = rng.normal(2.0 * red, 0.1)
    x = spectra.LN_WAVELENGTH - np.log(5500)
    ln_seds = np.outer(slope, x) + rng.normal(0, 1e-3, (count, 9)) @ np.sin(np.outer(range(9), x))
    seds = np.exp(ln_seds) * 10 ** (log_mass[:, None] - 2)

    def abundance(z, size):
        return np.outer((1 + z) ** -3, 10 ** (-0.5 * size))

    sample = tool("sampling").Sample(
        rng.uniform(0.01, 3, count), log_mass, log_mass, seds, abundance
    )
    components = tool("compression").compress([sample], 2, 40, 0)
    at = (slice(5, 50), slice(40, 70))
    true = 0.4 * abundance(np.expm1(functions.U), 2 - 0.4 * functions.ABSOLUTE_MAGNITUDES)[at]
    for component, mean, share in zip(components, (0, 2), (0.75, 0.25), strict=True):
        assert component.ln_sed[700] / x[700] == pytest.approx(mean, abs=0.03)
        assert abs(component.axes[0, 700] / x[700]) == pytest.approx(0.1, rel=0.2)
        assert np.mean(np.exp(component.ln_density[at]) / true) == pytest.approx(share, abs=0.04)
        assert component.log_mass_to_light[0] == pytest.approx(2, abs=0.01)


def test_the_shipped_file_is_whole(mock):
    assert all(np.isfinite(array).all() for array in mock.values() if array.dtype.kind == "f")
    assert np.bincount(mock["classes"]).tolist() == [16, 10, 3]
    assert mock["axes"].shape == (29, 8, len(mock["ln_wavelength"]))
    assert mock["u"][-1] >= np.log(21)
    visual = np.abs(mock["ln_wavelength"] - np.log(5500)) < 0.03
    np.testing.assert_allclose(mock["ln_sed"][:, visual].mean(axis=1), 0, atol=0.02)


def surface_densities(mock, band, limit):
    """Sources per square degree brighter than `limit`, by component and redshift."""
    u = np.arange(0.005, 2.2, 0.01)
    z, ln_wavelength = np.expm1(u), mock["ln_wavelength"]
    edges = np.append(ln_wavelength - 0.0025, ln_wavelength[-1] + 0.0025)
    weights = SedpyFilters().curve(band).weights(edges + u[:, None])
    flux = np.exp(mock["ln_sed"]) @ (weights * transmission(np.exp(ln_wavelength), z)).T
    offset = COSMOLOGY.distmod(z).value - 2.5 * np.log10(flux * (1 + z) + 1e-30)
    brighter = np.clip((limit - offset[..., None] - mock["absolute_magnitudes"]) / 0.25 + 0.5, 0, 1)
    ln_density = RegularGridInterpolator((mock["u"],), mock["ln_density"].swapaxes(0, 1))(u)
    volume = COSMOLOGY.differential_comoving_volume(z).to_value("Mpc3/deg2") * (1 + z) * 0.01
    return z, 0.25 * (np.exp(ln_density).swapaxes(0, 1) * brighter).sum(axis=2) * volume


@pytest.mark.parametrize(
    ("band", "limit", "classes", "per_square_degree", "median_z"),
    [
        ("sdss_r0", 17.77, (0, 2), 90, 0.104),  # SDSS's main sample (Strauss et al. 2002)
        (
            "sdss_i0",
            24,
            (0, 2),
            46 * 3600 * 10**-0.31,
            2.674 * (0.0417 * 24 - 0.744),
        ),  # The LSST Science Book
        ("sdss_i0", 19.1, (1,), 10, 1.4),  # SDSS's quasars (Richards et al. 2006)
    ],
)
def test_counts_and_redshifts_are_near_those_of_surveys(
    mock, band, limit, classes, per_square_degree, median_z
):
    z, counts = surface_densities(mock, band, limit)
    counts = counts[np.isin(mock["classes"], classes)].sum(axis=0)
    assert abs(np.log10(counts.sum() / per_square_degree)) < 0.2
    assert np.interp(0.5, counts.cumsum() / counts.sum(), z) == pytest.approx(median_z, rel=0.15)


@pytest.mark.parametrize(
    ("z", "magnitude", "log_density"),
    [(9, -19.25, -3.63), (10, -19.75, -4.04), (11, -20.25, -4.42), (12.5, -18.75, -4.10)],
)
def test_early_galaxies_are_as_common_as_webb_finds_them(mock, z, magnitude, log_density):
    """The ultraviolet luminosity functions of Donnan et al. (2024)."""
    ultraviolet = mock["ln_sed"][:, np.abs(mock["ln_wavelength"] - np.log(1500)) < 0.03].mean(
        axis=1
    )
    density = sum(
        np.exp(RegularGridInterpolator((mock["u"], mock["absolute_magnitudes"]), table)(point))
        for table, ln_flux in zip(mock["ln_density"], ultraviolet, strict=True)
        for point in [(np.log1p(z), magnitude + 1.0857 * ln_flux)]
    )
    assert np.log10(density) == pytest.approx(log_density, abs=0.3)


def test_a_solar_dwarf_has_the_suns_colours(mock):
    edges = np.append(mock["ln_wavelength"] - 0.0025, mock["ln_wavelength"][-1] + 0.0025)
    sed = np.exp(mock["star_ln_sed"][list(mock["star_names"]).index("dwarf 5750 K")])
    flux = [SedpyFilters().curve(f"sdss_{band}0").weights(edges) @ sed for band in "ugriz"]
    willmer_2018 = -np.diff([6.39, 5.11, 4.65, 4.53, 4.50])
    np.testing.assert_allclose(2.5 * np.diff(np.log10(flux)), willmer_2018, atol=0.07)
