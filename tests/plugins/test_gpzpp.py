"""GPz++ model files: its own predictions from them, the mapping of features, and damage."""

import contextlib

import numpy as np
import pytest
from gpz_twin import sources_of, training_of
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from photzplug import ConfigError, InputError
from photzplug.plugin_host import options
from photzplug.plugins.gpz.gpzpp import GPzPlusPlus
from photzplug.plugins.gpz.gpzpp_file import read_model

BANDS = ["f125w", "f160w", "f606w", "f814w"]
AS_FEATURES = {"features": [f"ln_error:{band}" for band in BANDS] + BANDS}
AS_NOISE = {"features": BANDS, "errors": [f"error:{band}" for band in BANDS]}

# One basis, centred on g = 22 and r = 21, with a width of 2 mag and a height of 0.5.
MODEL = """## GPz 1.0.0 model file
# number of features
2
g r
22 21
2 2
# output mean
1
1
0.5
1
0
0
0
-4
0.01
0 0
1 0
0 1.25e-00
"""


def load(path, sources, **settings):
    estimator = options.parse(GPzPlusPlus, {"path": path, **settings}, "estimators.old")
    estimator.fit(training_of(sources[:0]))
    return estimator


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.dat").write_text(MODEL)
    return tmp_path / "model.dat"


@pytest.fixture
def sources():
    return sources_of(np.array([[21.0, 22], [21, 24]]), 0.1, "rg")


@pytest.mark.parametrize(
    ("output", "model", "inputs", "mapping"),
    [
        ("vc_features", "vc_features", "vc_features", AS_FEATURES),
        ("vd_noise", "vd_noise", "vd_noise", AS_NOISE),
        ("vc_missing", "vc_missing", "vc_missing", AS_NOISE),
        ("vc_missing_no_errors", "vc_missing", "vc_missing", {"features": BANDS}),
        ("vd_noise_on_missing", "vd_noise", "vc_missing", AS_NOISE),
    ],
)
def test_predictions_match_gpzpp(shared, output, model, inputs, mapping):
    folder = shared / "gpz-vectors"
    table = np.loadtxt(folder / f"{inputs}_input.txt", np.float32)[:, 2:].astype(float)
    expected = np.loadtxt(folder / f"{output}_output.txt")[:, 1:].T
    first, second = np.hsplit(table, 2)
    magnitudes, errors = (second, np.exp(first)) if mapping is AS_FEATURES else (first, second)
    sources = sources_of(magnitudes, errors, BANDS)
    estimator = load(folder / f"{model}_model.dat", sources, **mapping)

    def assert_matches(terms, rows):
        found = np.array([terms.mean, terms.sigma, *terms[1:]])
        assert_allclose(found[:, rows], expected[:, rows], rtol=2e-6, atol=1e-12)

    terms, observed = estimator.predict_terms(sources), sources.detected.any(axis=1)
    assert_matches(terms, observed)
    assert np.isnan(terms.mean[~observed]).all()
    # The model itself answers for a row with no band, as GPz++ does.
    bare, _ = read_model(folder / f"{model}_model.dat")
    features = table if mapping is AS_FEATURES else magnitudes
    assert_matches(bare.predict(features, errors if mapping is AS_NOISE else None), slice(None))


def test_features_are_taken_in_the_order_given_and_the_file_is_then_not_needed(path, sources):
    estimator = load(path, sources, features=["g", "MAG: r"])
    path.unlink()
    restored = options.parse(GPzPlusPlus, options.dump(estimator), "")
    restored.model_, restored.tuning_ = estimator.model_, estimator.tuning_
    phi, gaussians = np.exp([0, -0.5]), restored.predict(sources)
    assert_allclose(gaussians.mean, 1 + 0.5 * phi)
    assert_allclose(gaussians.sigma**2, 0.01 * phi**2 + np.exp(-4))
    assert estimator.bands_ == ["g", "r"]
    assert "g 22 +/- 2" in estimator.notes_[0]


def test_columns_as_features_and_their_markers(path):
    column = np.ma.masked_array([24, -99, 99, np.nan, 22], [0, 0, 0, 0, 1])
    sources = sources_of(np.full((5, 1), 21.0), 0.1, "r", columns={"lup": column})
    estimator = load(path, sources, features=["column:lup", "r"])
    assert estimator.required_columns() == ["lup"]
    assert_allclose(estimator.predict(sources).mean, [1 + 0.5 / np.e**0.5, *[1 + 0.5 / 2**0.5] * 4])
    estimator = load(path, sources, features=["column:lup", "r"], missing="skip")
    assert_array_equal(np.isnan(estimator.predict(sources).mean), [0, 1, 1, 1, 1])


def test_asinh_magnitudes(path, sources):
    mapping = {"features": ["g", "r"], "errors": ["error:g", "error:r"]}
    plain = load(path, sources, **mapping).predict_terms(sources)
    barely_soft = load(path, sources, softening={"g": 1e-6}, **mapping)
    assert_allclose(barely_soft.predict_terms(sources), plain, rtol=1e-6)
    # No flux has the magnitude of the softening.
    dark = sources_of(np.array([[21, np.inf]]), 0.1, "rg")
    soft = load(path, dark, features=["g", "r"], softening={"g": 10 ** (0.4 * (23.9 - 24))})
    assert_allclose(soft.predict(dark).mean, 1 + 0.5 / np.e**0.5)


def test_log10_errors(path):
    sources = sources_of(np.array([[21.0, 22]]), np.array([1e21, 0.1]), "rg")
    assert_allclose(load(path, sources, features=["g", "log10_error:r"]).predict(sources).mean, 1.5)


@pytest.mark.parametrize(
    ("mapping", "error", "message"),
    [
        ({}, ConfigError, "'features' is required"),
        ({"features": ["g"]}, ConfigError, r"has 2 features \(g, r\) but features lists 1"),
        ({"features": ["g", "lnerror:g"]}, ConfigError, "Did you mean 'ln_error'"),
        ({"features": ["g", "r"], "errors": ["error:g"]}, ConfigError, "one entry for each"),
        ({"features": ["g", "r"], "errors": ["g", "r"]}, ConfigError, "error:g"),
        ({"features": ["g", "r"], "softening": {"i": 1}}, ConfigError, "no feature uses 'i'"),
        ({"features": ["g", "r"], "softening": {"g": 0}}, ConfigError, "positive flux"),
        ({"features": ["g", "k"]}, InputError, "no band 'k'"),
    ],
)
def test_wrong_mappings(path, sources, mapping, error, message):
    with pytest.raises(error, match=message):
        load(path, sources, **mapping)


def test_a_file_saved_by_an_editor_reads_the_same(path):
    clean, _ = read_model(path)
    path.write_text(MODEL.replace(" ", "\t").replace("\n", " \r\n\r\n"), "utf-8-sig", newline="")
    np.testing.assert_equal(vars(read_model(path)[0]), vars(clean))


def test_a_whole_last_number_needs_no_line_break(path):
    path.write_text(MODEL.replace("1.25e-00\n", "0.450462"))
    assert read_model(path)[0].shapes[0, 1, 1] == 0.450462


def test_every_truncation_is_refused(path):
    for length in range(len(MODEL)):
        path.write_text(MODEL[:length])
        with pytest.raises(InputError, match=r"model\.dat is not a usable GPz\+\+ model"):
            read_model(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n2\n", "\n2000000000000\n", "line 4, the feature names, has 2 values"),
        ("\n2\n", "\n-2\n", "line 3, the number of features, is -2"),
        ("22 21", "22 nan", "line 5, the feature means, must be finite"),
        ("22 21", "22 2l", "line 5, the feature means, must be finite"),
        ("\n2 2", "\n2 0", "sigma is not positive"),
        ("0.5\n1", "0.5\n0", "priors are negative or all zero"),
        ("0.01", "-0.01", "negative on its diagonal"),
        ("e-00\n", "\n3\n", "line 20 comes after the end"),
    ],
)
def test_damage_is_named(path, old, new, message):
    path.write_text(MODEL.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_model(path)


def test_files_that_are_no_model(path, monkeypatch):
    with pytest.raises(InputError, match=r"cannot read .*other\.dat"):
        read_model(path.with_name("other.dat"))
    with pytest.raises(InputError, match="cannot read"):
        read_model(path.parent)
    monkeypatch.setattr("photzplug.plugins.gpz.gpzpp_file.MAX_MODEL_BYTES", 50)
    with pytest.raises(InputError, match="larger than"):
        read_model(path)
    path.write_bytes(b"\x89HDF\r\n")
    with pytest.raises(InputError, match="not UTF-8 text"):
        read_model(path)


@settings(max_examples=200)
@given(st.integers(0, len(MODEL)), st.integers(0, 4), st.binary(max_size=4) | st.just(b"9e9"))
def test_fuzzed_files_give_a_model_or_an_input_error(tmp_path_factory, start, length, junk):
    path, clean = tmp_path_factory.getbasetemp() / "fuzzed.dat", MODEL.encode()
    path.write_bytes(clean[:start] + junk + clean[start + length :])
    with contextlib.suppress(InputError):
        model, names = read_model(path)
        assert model.shapes.shape == (len(model.w), len(names), len(names))
        assert all(np.isfinite(value).all() for value in model.state().values())


def test_inspect_describes_a_model_file(cli, shared):
    lines = cli("inspect", shared / "gpz-vectors/vc_features_model.dat").out.splitlines()
    assert "GPz++" in lines[0] and lines[1].split() == ["basis", "functions", "25"]
    assert any(line.split() == ["feature", "5", "22.8", "+/-", "1.4"] for line in lines)
