"""GPz as a plugin: its bands, small populations and absent rows."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from gpz_twin import sources_of, training_of
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from photzplug import ConfigError, Grid, InputError, Sources, TooFewRowsError
from photzplug.plugin_host import options
from photzplug.plugins.gpz import bands
from photzplug.plugins.gpz.estimator import GPz

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BANDS = "igrzyjk"


def field(n, coverage=(1, 1, 1), seed=0):
    """Each band is present in the first `coverage` of the rows."""
    rng = np.random.default_rng(seed)
    z = rng.uniform(0.1, 2, n)
    magnitudes = rng.uniform(19, 22, (n, 1)) + 0.5 * z[:, None] * np.arange(len(coverage))
    errors = rng.uniform(0.01, 0.04, magnitudes.shape)
    magnitudes = rng.normal(magnitudes, errors)
    magnitudes[np.arange(n)[:, None] >= n * np.array(coverage)] = np.nan
    return sources_of(magnitudes, errors, BANDS[: len(coverage)], z)


def fit(sources, unlabelled=None, weights=None, **settings):
    estimator = GPz(**{"n_basis": 5, "max_iter": 40} | settings)
    estimator.fit(training_of(sources, weights, unlabelled))
    return estimator


@pytest.mark.parametrize("missing", ["skip", "marginalise"])
@pytest.mark.parametrize("errors", ["features", "noise", "none"])
def test_every_mode_learns_and_marks_absent_rows(errors, missing):
    estimator = fit(field(500, (1, 1, 0.9)), errors=errors, missing=missing)
    sources = field(200, (0.95, 0.95, 0.8), seed=1)
    gaussians = estimator.predict(sources)
    n_present = 160 if missing == "skip" else 190
    grid = Grid(np.linspace(0, 3, 301))
    assert_array_equal(gaussians.on(grid).present, np.arange(200) < n_present)
    pulls = ((gaussians.mean - sources.z_spec) / gaussians.sigma)[:160]
    assert np.std((gaussians.mean - sources.z_spec)[:160]) < 0.06
    assert 0.6 < np.std(pulls) < 1.4
    assert_allclose(np.sum(estimator.predict_terms(sources)[1:], axis=0), gaussians.sigma**2)
    assert estimator.predict(sources[:0]).mean.shape == (0,)
    assert np.isnan(estimator.predict(sources[190:]).mean).all()


def test_the_state_is_plain_data_and_is_all_that_predict_needs():
    estimator, sources = fit(field(200)), field(20, seed=1)
    state = {name: value for name, value in vars(estimator).items() if name.endswith("_")}

    def is_plain(value):
        if isinstance(value, dict | list):
            return all(map(is_plain, value.values() if isinstance(value, dict) else value))
        return type(value) in (np.ndarray, int, float, bool, str)

    assert is_plain(state)
    restored = options.parse(GPz, options.dump(estimator), "gpz")
    vars(restored).update(state)
    assert_array_equal(restored.predict_terms(sources), estimator.predict_terms(sources))


@pytest.mark.parametrize(
    ("choice", "coverage", "expected"),
    [
        ("grow", (1, 0.95, 0.5, 0.85, 0.7), "igz"),
        ("grow", (0.6, 1, 1, 0.3), "igr"),
        ("grow", (0, 1, 0.9), "gr"),
        ("best_five", (0.4, 1, 0.9, 0.7, 0.6, 0.5, 0.3), "grzyj"),
        ("best_five", (1, 1, 1, 1, 0.9, 0.85, 0.5), "igrzyj"),
        ("best_five", (1, 1, 0.5), "igr"),
    ],
)
def test_bands_are_chosen_by_coverage(choice, coverage, expected):
    assert fit(field(200, coverage), band_choice=choice, max_iter=1).bands_ == list(expected)


def test_coverage_counts_the_sources_without_spectra():
    assert fit(field(100), field(900, (1, 1, 0.5)), max_iter=1).bands_ == ["i", "g"]


def test_a_band_that_leaves_too_few_training_rows_is_dropped():
    sources = field(60)
    magnitudes = sources.magnitudes.copy()
    magnitudes[:25, 1] = magnitudes[30:, 2] = np.nan
    sources = sources_of(magnitudes, 0.02, "igr", sources.z_spec)
    assert fit(sources, field(1000), max_iter=1).bands_ == ["i", "g"]


@given(st.integers(0, 1000))
def test_the_best_five_is_the_best_of_all_fives(seed):
    rng = np.random.default_rng(seed)
    usable = rng.random((100, 9)) < rng.uniform(0.6, 1, 9)
    counts = {five: usable[:, five].all(axis=1).sum() for five in combinations(range(9), 5)}
    assert counts[tuple(bands.best_set(usable))] == max(counts.values())


def test_a_small_population_gets_fewer_bases():
    estimator = fit(field(64), n_basis=25)
    assert estimator.n_basis_ == 6
    assert estimator.notes_ == ["64 training sources support 6 bases, not 25."]


@pytest.mark.parametrize(
    ("sources", "settings", "message"),
    [
        (field(0), {}, "there are 0"),
        (field(0), {"bands": ["i"]}, "there are 0"),
        (field(19), {}, "there are 19"),
        (field(100), {"weights": np.arange(100) < 12}, "there are 12"),
        (field(100, (1, 0.1)), {"bands": ["i", "g"]}, "in i, g, but there are 10"),
        (field(100, (1, 0)), {"bands": ["i", "g"], "missing": "marginalise"}, "in g, but"),
    ],
)
def test_too_few_rows(sources, settings, message):
    with pytest.raises(TooFewRowsError, match=message):
        fit(sources, **settings)


def test_a_validation_set_that_the_bands_empty_is_drawn_again():
    training = training_of(field(300, (1, 1, 0.85)))
    estimator = GPz(max_iter=1000, patience=5)
    estimator.fit(replace(training, validation=np.arange(300) >= 270))
    assert estimator.n_iter_ < 300


def test_wrong_bands():
    with pytest.raises(InputError, match="no band 'gg'"):
        fit(field(50), bands=["gg"])
    with pytest.raises(ConfigError, match="needs photometry"):
        fit(Sources.from_ids(np.arange(50)))


@pytest.mark.parametrize(
    "settings", [{"n_basis": 0}, {"covariance": "VX"}, {"bands": ["i", "i"]}, {"patience": -1}]
)
def test_wrong_options(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        options.parse(GPz, settings, "estimators.gpz")
