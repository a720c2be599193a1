"""The classifier, on Gaussian classes whose true probabilities are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from photzplug import ClassTraining, InputError, Sources, TooFewRowsError
from photzplug.plugins.classifier.classifier import NetworkClassifier
from photzplug.testing import check_plugin

CENTRES = np.array([[0.0, 0.0], [0.6, 0.0], [0.0, 0.6]])
WIDTH, SHARES = 0.2, np.array([0.1, 0.6, 0.3])


def simulate(n_rows=3000, seed=0):
    """Sources, their classes, and their probabilities by Bayes' rule."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, n_rows, p=SHARES)
    colours = rng.normal(CENTRES[truth], WIDTH)
    mags = rng.uniform(18, 23, (n_rows, 1)) + np.c_[colours[:, 0], 0 * truth, -colours[:, 1]]
    flux = 10 ** (-0.4 * (mags - 23.9))
    sources = replace(
        Sources.from_ids(np.arange(n_rows)),
        bands=("g", "r", "i"),
        reference_band="r",
        flux=flux,
        error=np.full(flux.shape, 0.01),
        state=np.zeros(flux.shape, np.uint8),
    )
    ln_likelihood = -np.square(colours[:, None] - CENTRES).sum(axis=2) / (2 * WIDTH**2)
    return sources, truth, softmax(ln_likelihood + np.log(SHARES), axis=1).astype(np.float32)


SOURCES, TRUTH, BAYES = simulate()


def first(count, chosen):
    return chosen & (np.cumsum(chosen) <= count)


def classify(labelled, estimated, shapes=None):
    sources = replace(SOURCES, columns={"shape": shapes})
    possible = (TRUTH[:, None] == np.arange(3)) | ~labelled[:, None]
    classifier = NetworkClassifier(None if shapes is None else "shape")
    rng = np.random.default_rng(0)
    classifier.fit(ClassTraining(sources, estimated, possible, np.ones(len(TRUTH)), rng))
    return classifier.predict(sources, estimated)


def loss(found, rows=slice(1500, None)):
    return -np.log(found[np.arange(len(TRUTH)), TRUTH][rows]).mean()


NONE, HALF = np.zeros(len(TRUTH), bool), np.arange(len(TRUTH)) < 1500


@pytest.mark.parametrize("options", [{}, {"morphology": "size"}])
def test_it_keeps_the_contract(options):
    check_plugin(NetworkClassifier, options)


def test_labels_alone_come_near_bayes_rule():
    assert loss(classify(HALF, None)) < loss(BAYES) + 0.025


def test_labels_mend_an_estimator_that_misses_stars():
    blind = BAYES * np.float32([0.02, 1, 1])
    blind /= blind.sum(axis=1, keepdims=True)
    assert loss(blind) > loss(BAYES) + 0.1
    assert loss(classify(HALF, blind)) < loss(BAYES) + 0.025


@pytest.mark.parametrize("estimated", [BAYES, None])
def test_the_catalogue_sets_the_shares_and_not_the_labels(estimated):
    labelled = first(120, TRUTH == 0) | first(60, TRUTH == 1) | first(60, TRUTH == 2)
    assert classify(labelled, estimated).mean(axis=0) == pytest.approx(SHARES, abs=0.04)


@pytest.mark.parametrize(("stars_to", "others_from"), [(20, 20), (20, 18), (21.7, 18)])
def test_bright_stellar_spectra_do_not_teach_that_stars_are_bright(stars_to, others_from):
    magnitude = SOURCES.magnitude()
    labelled = np.where(TRUTH == 0, magnitude < stars_to, HALF & (magnitude > others_from))
    assert loss(classify(labelled, BAYES)) < loss(BAYES) + 0.025


def test_a_handful_of_labels_does_little_harm():
    labelled = first(6, TRUTH == 0) | first(6, TRUTH == 1) | first(6, TRUTH == 2)
    assert loss(classify(labelled, BAYES)) < loss(BAYES) + 0.02


@pytest.mark.parametrize("estimated", [BAYES, None])
def test_labels_of_one_class_teach_nothing(estimated):
    with pytest.raises(TooFewRowsError):
        classify(TRUTH == 0, estimated)


def shapes_of(kind):
    rng = np.random.default_rng(1)
    point = (TRUTH != 1) ^ (rng.random(len(TRUTH)) < 0.03)
    return {
        "stellarity": np.where(point, 0.95, 0.2) + rng.normal(0, 0.05, len(TRUTH)),
        "concentration": np.where(point, 0, 0.5) + rng.normal(0, 0.05, len(TRUTH)),
        "code": np.where(point, 6, 3),
        "word": np.where(point, "PSF ", rng.choice(["REX", "dev"], len(TRUTH))).astype("S"),
        "noise": rng.random(len(TRUTH)),
    }[kind]


@pytest.mark.parametrize("kind", ["stellarity", "concentration", "code", "word"])
def test_shapes_help_with_no_labels(kind):
    assert loss(classify(NONE, BAYES, shapes_of(kind))) < 0.75 * loss(BAYES)


def test_shapes_help_with_labels_alone():
    assert loss(classify(HALF, None, shapes_of("word"))) < 0.75 * loss(BAYES)


def test_shapes_that_mean_nothing_cost_little():
    assert loss(classify(NONE, BAYES, shapes_of("noise"))) < loss(BAYES) + 0.025


def test_a_marker_or_a_blank_is_no_shape():
    shapes = np.ma.array(shapes_of("stellarity"))
    shapes[:300], shapes[300:600] = -99, np.ma.masked
    assert classify(NONE, BAYES, shapes)[:600] == pytest.approx(BAYES[:600], abs=1e-4)


def test_a_column_of_one_value_is_refused():
    with pytest.raises(InputError, match="'shape' has fewer than two different values"):
        classify(NONE, BAYES, np.ones(len(TRUTH)))
