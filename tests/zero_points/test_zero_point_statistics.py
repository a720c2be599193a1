"""Known shifts of simulated photometry are found, and selections are not taken for shifts."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from in_memory import SETTINGS
from scipy.stats import multivariate_t

import photzplug
from photzplug import InputError, Sources
from photzplug.demo import simulate
from photzplug.inputs.joined_catalog import ReadSettings
from photzplug.model.migrations import zero_points_of_format_1
from photzplug.model.novelty import Novelty
from photzplug.zero_points import (
    Finding,
    ZeroPoints,
    judge,
    learn_zero_points,
    require_plausible,
    require_possible,
)
from photzplug.zero_points.colour_locus import Likelihood

IRAC = ("ch1", "ch2", "ch3", "ch4")
BANDS = (*"ugriz", *IRAC)


@cache
def survey(n_rows, seed):
    reading = ReadSettings(photzplug.load_config(SETTINGS).spec, ["is_quasar"])
    return reading.open(simulate(n_rows, seed).catalog).read(0, n_rows)


def shifted(sources, shifts):
    factor = 10 ** (-0.4 * np.array([shifts.get(band, 0) for band in sources.bands]))
    return replace(sources, flux=sources.flux * factor, error=sources.error * factor)


def learn(sources):
    return ZeroPoints.fit(sources, np.random.default_rng(0))


@pytest.fixture(scope="module")
def reference():
    return learn(survey(600, 0))


@pytest.mark.parametrize("n_rows", [199, 1000])
@pytest.mark.parametrize(
    "shifts",
    [
        {"u": 1.1},
        {"r": -0.6},
        dict.fromkeys(IRAC, -1.1),
        dict.fromkeys(IRAC, 1.1),
        dict.fromkeys("ugriz", -1.1),
        dict.fromkeys(BANDS[1::2], 1.4),
        dict(zip(IRAC, [-2.79, -3.26, -3.73, -4.4], strict=True)),
        dict.fromkeys(BANDS, -1.1),
        dict.fromkeys(BANDS, -5),
        dict.fromkeys(BANDS, 7.5),
        {"ch3": -7.5},
    ],
)
def test_a_gross_shift_is_measured(reference, shifts, n_rows):
    finding = judge(reference, shifted(survey(n_rows, 1), shifts))
    assert finding.stops
    assert finding.shifts == pytest.approx(shifts, abs=0.15)


def test_a_shift_is_found_at_another_depth(reference):
    rows = survey(1000, 1)
    rows = replace(rows, error=rows.error * [1, 2, 2, 1, 1, 2, 2, 2, 2])
    assert judge(reference, shifted(rows, {"r": 0.6})).shifts == pytest.approx({"r": 0.6}, abs=0.1)
    assert judge(reference, rows).verdict == "agrees"


def test_selections_on_the_right_zero_points_pass():
    rows = survey(3000, 2)
    bright, quasar = rows.magnitude() < np.nanmedian(rows.magnitude()), rows.columns["is_quasar"]
    red = rows.magnitude("g") - rows.magnitude("z") > 2
    for ours in (bright, ~bright, ~quasar):
        reference = learn(rows[ours])
        for theirs in (~ours, quasar, red, rows.z_spec > 1.5, np.isnan(rows.z_spec)):
            assert not judge(reference, rows[theirs]).stops


def test_a_deeper_survey_of_fainter_sources_passes(reference):
    rows = survey(3000, 2)
    faint = rows[rows.magnitude() > 21.5]
    assert judge(reference, replace(faint, error=faint.error / 3)).verdict == "agrees"


@given(start=st.integers(0, 2900), size=st.integers(0, 100))
def test_no_chunk_of_a_clean_catalogue_stops(reference, start, size):
    assert not judge(reference, survey(3000, 2)[start : start + size]).stops


def test_a_few_rows_are_flagged_or_refused(reference):
    rows = survey(1000, 1)[:12]
    off = shifted(rows, {"r": 1.1})
    assert judge(reference, off).verdict == "too few rows"
    assert reference.flag(off, {}).mean() > 0.6
    assert judge(reference, shifted(rows, dict.fromkeys(BANDS, -7.5))).shifts["i"] == -7.5


def test_a_small_shift_flags_rows_one_by_one(reference):
    rows = survey(1000, 1)
    assert reference.flag(rows, {}).mean() < 0.01
    off = shifted(rows, {"r": 0.3})
    finding = judge(reference, off)
    assert finding.verdict == "suspect"
    flags = reference.flag(off, finding.shifts)
    assert flags.mean() > 0.7
    np.testing.assert_array_equal(reference.flag(off[500:507], finding.shifts), flags[500:507])


def test_a_coverage_alone_finds_a_gross_shift_and_flags_nothing():
    rows, new = survey(600, 0), survey(1000, 1)
    coverage = Novelty.fit(rows[np.isfinite(rows.z_spec)], np.random.default_rng(0))
    reference = zero_points_of_format_1(coverage, rows.bands)
    assert judge(reference, new).verdict == "agrees"
    for shifts in ({"g": 1.1}, dict.fromkeys(IRAC, -1.1)):
        finding = judge(reference, off := shifted(new, shifts))
        assert finding.stops and finding.shifts == pytest.approx(shifts, abs=0.3)
        assert not reference.flag(off, finding.shifts).any()


@pytest.mark.parametrize("wrong", ["a", "c", "de"])
def test_the_partitions_that_differ_from_most_are_named(wrong):
    samples = {name: survey(200, seed) for seed, name in enumerate("abcde")}
    samples |= {name: shifted(samples[name], dict.fromkeys(IRAC, -1.1)) for name in wrong}
    whole = Sources.concatenate(list(samples.values()))
    with pytest.raises(
        InputError, match=rf"^{wrong[0]}: .* ch1, ch2, ch3, ch4 are 1\.\d+ mag too b"
    ):
        learn_zero_points(samples, whole, False, [])
    reference = learn_zero_points(samples, whole, True, notes := [])
    assert "".join(note[0] for note in notes) == wrong
    assert judge(reference, samples[wrong[0]]).stops


@pytest.mark.parametrize("n_rows", [5, 600])
@pytest.mark.parametrize("shifts", [{"i": 73}, dict.fromkeys(BANDS, 15), {"i": -23.9}])
def test_magnitudes_that_no_survey_has_are_refused(n_rows, shifts):
    rows = survey(600, 0)[:n_rows]
    require_possible(rows, "here")
    with pytest.raises(InputError, match=r"here: .*band 'i' has a median magn"):
        require_possible(shifted(rows, shifts), "here")


@pytest.mark.parametrize(
    ("shifts", "words"),
    [(dict.fromkeys(IRAC, -7.5), "colour z - ch1"), (dict.fromkeys(BANDS, 7.5), "absolute")],
)
def test_a_unit_is_doubted_by_colour_or_luminosity(shifts, words):
    require_plausible(rows := survey(600, 0), rows, "here")
    with pytest.raises(InputError, match=words):
        require_plausible(off := shifted(rows, shifts), off, "here")


def test_corrections_undo_the_shifts_and_keep_those_already_made():
    finding = Finding(99, "differs", {"g": -1.1, "r": 2.0}, corrected={"r": 1.0, "i": 0.5})
    assert finding.corrections == {"r": -1.0, "i": 0.5, "g": 1.1}


@pytest.mark.parametrize("n_bands", [2, 9, 40])
def test_the_likelihood_of_one_component_is_students(n_bands):
    rng = np.random.default_rng(n_bands)
    mixing = rng.normal(0, 0.2, (n_bands, n_bands))
    mean, covariance = rng.normal(size=n_bands), mixing @ mixing.T + 1e-3 * np.eye(n_bands)
    magnitudes = rng.multivariate_normal(mean, covariance, 30) + rng.uniform(15, 25, (30, 1))
    magnitudes[:, 2:][rng.random((30, n_bands - 2)) < 0.2] = np.nan
    errors, shifts = rng.uniform(0.01, 0.2, magnitudes.shape), rng.normal(0, 0.5, n_bands)

    def expected(shifts):
        for row, error in zip(magnitudes - shifts - mean, errors, strict=True):
            colours = np.diff(np.eye(n_bands)[seen := np.isfinite(row)], axis=0)
            shape = colours @ (covariance + np.diag(error**2)) @ colours.T
            yield multivariate_t(shape=shape, df=8).logpdf(np.diff(row[seen]))

    likelihood = Likelihood(mean[None], covariance[None], magnitudes, errors)
    gain = likelihood.at(shifts)[0] - likelihood.at(0 * shifts)[0]
    truth = np.array(list(expected(shifts))) - list(expected(0 * shifts))
    assert gain == pytest.approx(truth, abs=1e-3)
