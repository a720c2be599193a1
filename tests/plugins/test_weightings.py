import numpy as np
import pytest
from catalog_helpers import from_magnitudes, open_field
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

from photzplug.plugins.weightings import Equal, Lima


def simulate(n_rows, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    i = rng.normal(22, 1, n_rows)
    bands = {"g": i + rng.normal(1, 0.4, n_rows), "i": i, "z": i - rng.normal(0.3, 0.2, n_rows)}
    return from_magnitudes(
        **{band: np.where(rng.random(n_rows) < missing, -99, m) for band, m in bands.items()}
    )


def test_boss_training_magnitudes_match_the_catalogue(shared):
    everything = open_field(shared, "boss").read(0, 100_000)
    training = everything[np.isfinite(everything.z_spec)]
    weights = Lima().weigh(training, everything)
    for band, gain in zip("griz", [3, 4, 10, 5], strict=True):
        ours, theirs = training.magnitude(band), everything.magnitude(band)
        before = wasserstein_distance(ours, theirs)
        assert wasserstein_distance(ours, theirs, weights) < before / gain


def test_weights_undo_a_known_selection():
    everything = simulate(20_000)
    chance = 1 / (1 + np.exp(everything.magnitude() - 21))
    chosen = np.random.default_rng(1).random(len(chance)) < chance
    weights = Lima(match_magnitudes=False).weigh(everything[chosen], everything)
    assert np.corrcoef(np.log(weights), -np.log(chance[chosen]))[0, 1] > 0.85
    assert np.average(everything.magnitude()[chosen], weights=weights) == pytest.approx(22, abs=0.1)


def test_a_training_set_that_is_the_catalogue_is_left_alone():
    sources = simulate(500)
    assert Lima().weigh(sources, sources) == pytest.approx(1)
    assert (Equal().weigh(sources, sources) == 1).all()
    tied = from_magnitudes(i=np.repeat([20, 21, 22.5], [50, 5, 20]))
    assert Lima().weigh(tied, tied) == pytest.approx(1)


def test_rows_that_lack_a_band_stand_for_their_like():
    training, everything = simulate(2000, 1, missing=0.05), simulate(10_000, 2, missing=0.2)
    weights = Lima(bands=("i", "g", "z")).weigh(training, everything)
    assert np.average(~training.detected, axis=0, weights=weights)[1] == pytest.approx(
        0.2, abs=0.02
    )


@given(st.integers(1, 300), st.integers(0, 300), st.sampled_from([0, 0.3, 0.9, 1]))
def test_weights_are_bounded(n_training, n_catalogue, missing):
    training, everything = simulate(n_training, 1, missing), simulate(n_catalogue, 2, missing / 2)
    weights = Lima().weigh(training, everything)
    assert weights.mean() == pytest.approx(1)
    assert 0 < weights.min() <= weights.max() <= max(2, 0.02 * n_training) + 1e-9
