import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from panels import make_sources, make_training

from photzplug import Grid, PDFs
from photzplug.plugins.priors import Magnitude, Volume
from photzplug.toolkit import comoving_volume

GRID = Grid.uniform()


def true_prior(magnitude):
    """The paper's form, in which z_m is a parabola in magnitude."""
    z_m = 0.05 + 0.02 * (magnitude[:, None] - 14) + 0.004 * (magnitude[:, None] - 14) ** 2
    shape = (comoving_volume(GRID.z) / 3.9467e10 + 0.003) * np.exp(-((GRID.z / z_m) ** 1.3))
    return PDFs.from_density(GRID, shape)


def evaluate(prior, magnitudes):
    sources = make_sources(np.array(magnitudes, float), np.zeros(len(magnitudes)))
    shape = len(sources), len(GRID)
    return PDFs.from_density(GRID, np.broadcast_to(prior.evaluate(sources, GRID), shape))


@pytest.fixture(scope="module")
def sample():
    magnitude = np.random.default_rng(0).uniform(17, 23, 4000)
    return make_sources(np.c_[magnitude, magnitude - 2], true_prior(magnitude).draw(seed=1)[:, 0])


def test_the_volume_element_is_astropys():
    expected = FlatLambdaCDM(70, 0.3).differential_comoving_volume(GRID.z).value
    np.testing.assert_allclose(Volume().evaluate(None, GRID), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("components", [1, 2])
def test_the_magnitude_prior_recovers_the_distribution(sample, components):
    prior, magnitudes = Magnitude(components=components), np.array([18.0, 20.0, 22.0])
    prior.fit(make_training(sample))
    found = evaluate(prior, np.c_[magnitudes, magnitudes - 2]).values
    assert (np.abs(found - true_prior(magnitudes).values) @ GRID.weights).max() / 2 < 0.05


def test_a_source_that_lacks_the_band_falls_back_on_another_and_then_on_flat(sample):
    prior = Magnitude()
    prior.fit(make_training(sample))
    found = evaluate(prior, [[20.01, 18.01], [np.nan, 18.01], [np.nan, np.nan]]).values
    np.testing.assert_allclose(found[1], found[0])
    np.testing.assert_allclose(found[2], 1 / 7, rtol=1e-5)


def test_the_priors_band_can_be_chosen(sample):
    prior = Magnitude(band="b")
    prior.fit(make_training(sample))
    found = evaluate(prior, [[17, 18.01], [23, 18.01]]).values
    np.testing.assert_array_equal(found[0], found[1])


def test_spectra_that_stop_short_do_not_close_off_higher_redshifts(sample):
    prior = Magnitude()
    prior.fit(make_training(sample[sample.z_spec < 1]))
    expected = true_prior(np.array([22.0])).probability(1, 7)
    assert evaluate(prior, [[22, 20]]).probability(1, 7) == pytest.approx(expected, abs=0.1)


def test_with_too_few_spectra_the_prior_is_flat(sample):
    prior = Magnitude()
    prior.fit(make_training(sample[:5]))
    np.testing.assert_allclose(evaluate(prior, [[20, 18]]).values, 1 / 7, rtol=1e-5)
