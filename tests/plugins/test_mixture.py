"""The mixture estimator on a simulated survey whose truth is known."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from photzplug import (
    Cell,
    ConfigError,
    Estimator,
    Grid,
    InputError,
    Sources,
    TooFewRowsError,
    Training,
)
from photzplug.plugin_host.registry import registry
from photzplug.plugins.mixture.columns import Column
from photzplug.plugins.mixture.estimator import MixtureEstimator
from photzplug.plugins.mixture.tuning import MixtureTuning

GRID = Grid.uniform()
BANDS = ("u", "g", "r", "i", "z")


def survey(n_rows, seed):
    """Galaxies whose colours follow z, and quasars at z + 2 that look just the same."""
    rng = np.random.default_rng(seed)
    z, quasar = rng.uniform(0.1, 1, n_rows), rng.random(n_rows) < 0.25
    shape = np.outer(z, [-2, -1, -0.3, 0, 0.5]) + rng.normal(0, 0.04, (n_rows, 5))
    flux = np.exp(shape + rng.uniform(3, 6, (n_rows, 1))) + rng.normal(size=shape.shape)
    sources = Sources(
        np.arange(n_rows),
        BANDS,
        "i",
        flux,
        np.ones_like(flux),
        np.zeros(flux.shape, np.uint8),
        z + 2 * quasar,
        np.zeros(n_rows, bool),
    )
    return flagged(sources, quasar)


def flagged(sources, mask):
    mask = np.broadcast_to(mask, len(sources))
    return replace(sources, populations={"quasar": mask, "galaxy": ~mask})


def with_cells(sources, where, flux, error, state):
    arrays = sources.flux.copy(), sources.error.copy(), sources.state.copy()
    for array, value in zip(arrays, (flux, error, state), strict=True):
        array[where] = value
    return replace(sources, flux=arrays[0], error=arrays[1], state=arrays[2])


def unobserved(sources, where):
    return with_cells(sources, where, np.nan, np.nan, Cell.NOT_OBSERVED)


def fit(sources, weights=None, unlabelled=None, **options):
    estimator = MixtureEstimator(**{"n_members": 2, "n_steps": 400, **options})
    weights = np.ones(len(sources)) if weights is None else weights / weights.mean()
    unlabelled = sources[:0] if unlabelled is None else unlabelled
    no_rows = np.zeros(len(sources), bool)
    estimator.fit(Training(sources, weights, no_rows, unlabelled, np.random.default_rng(0)))
    return estimator


def crps(estimator, sources):
    return estimator.predict(sources).on(GRID).scores(sources.z_spec)["crps"].mean()


def quasar_odds(estimator, sources):
    return 1 - estimator.predict(sources).on(GRID).scores(1.6)["pit"].mean()


def table(mixture):
    return np.array([mixture.weights, mixture.means, mixture.sigmas])


TRAIN, TEST = survey(1000, 0), survey(600, 1)
QUASAR = TEST.populations["quasar"]


@pytest.fixture(scope="module")
def model():
    return fit(TRAIN, unlabelled=survey(800, 2))


def test_without_a_flag_both_peaks_have_their_true_share():
    estimator, test = fit(flagged(TRAIN, False)), flagged(TEST, False)
    assert quasar_odds(estimator, test) == pytest.approx(0.25, abs=0.04)
    peaks = estimator.predict(test).on(GRID).summarise()
    assert np.median(np.abs(peaks["z1_median"] - TEST.z_spec % 2)) < 0.03
    assert np.nanmedian(np.abs(peaks["z2_median"] - TEST.z_spec % 2 - 2)) < 0.05


def test_an_honest_flag_is_used_but_its_absence_is_not_proof(model):
    assert quasar_odds(model, TEST[QUASAR]) > 0.98
    missed = 0.3 * 0.25
    assert quasar_odds(model, TEST[~QUASAR]) == pytest.approx(missed / (missed + 0.75), abs=0.03)
    assert "quasar flag is used" in model.notes_[0]


def test_a_flag_that_only_spectra_give_says_nothing_by_its_absence():
    estimator = fit(TRAIN, unlabelled=flagged(survey(800, 2), False))
    assert quasar_odds(estimator, flagged(TEST, False)) == pytest.approx(0.25, abs=0.04)
    assert quasar_odds(estimator, TEST[QUASAR]) > 0.98
    assert "only 0% as common" in estimator.notes_[0]


def test_a_flag_is_not_blamed_when_the_unlabelled_rows_are_of_another_kind():
    def blue_quasars(sources):
        return flagged(sources, sources.z_spec % 2 < 0.4)

    others = survey(800, 2)
    others = blue_quasars(others[others.z_spec % 2 > 0.37])
    assert "flag is used" in fit(blue_quasars(TRAIN), unlabelled=others, n_steps=1).notes_[0]


def test_weights_set_the_odds():
    weights = np.where(TRAIN.populations["quasar"], 3.0, 1.0)
    estimator = fit(flagged(TRAIN, False), weights)
    assert quasar_odds(estimator, flagged(TEST, False)) == pytest.approx(0.5, abs=0.05)


def test_a_band_lost_at_prediction_costs_little_more_than_never_having_it(model):
    test = unobserved(TEST[QUASAR], np.s_[:, 0])
    assert crps(model, test) < 1.1 * crps(fit(TRAIN, bands=BANDS[1:]), test)


def test_any_one_band_gives_a_pdf_and_none_gives_none(model):
    sources = unobserved(TEST[:6], ~np.eye(6, 5, dtype=bool))
    assert model.predict(sources).on(GRID).present.tolist() == [True] * 5 + [False]


@pytest.mark.parametrize(
    "cell",
    [(-50, 1, 0), (0, 1, 1), (0, np.nan, 1), (1e300, 1e-300, 0), (1, 1e300, 0), (5, 0, 0)],
)
def test_odd_cells_still_give_a_pdf(model, cell):
    sources = with_cells(TEST[:6], np.eye(6, 5, dtype=bool) | (np.arange(6) == 5)[:, None], *cell)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        assert np.isfinite(table(model.predict(sources))).all()
    assert model.predict(sources).on(GRID).present.all()


def test_a_limit_with_no_error_is_information():
    def dropouts(sources):
        lost = sources.populations["quasar"], 0
        return flagged(with_cells(sources, lost, 0, np.nan, Cell.UPPER_LIMIT), False)

    estimator, test = fit(dropouts(TRAIN)), dropouts(TEST)
    assert quasar_odds(estimator, test[QUASAR]) > 0.9
    assert quasar_odds(estimator, test[~QUASAR]) < 0.05


def test_a_band_that_training_never_saw_is_ignored():
    estimator = fit(unobserved(TRAIN, np.s_[:, 4]), n_steps=20)
    assert estimator.bands_ == ["u", "g", "r", "i"]
    without = estimator.predict(unobserved(TEST, np.s_[:, 4]))
    np.testing.assert_array_equal(table(estimator.predict(TEST)), table(without))
    assert estimator.predict(unobserved(TEST, np.s_[:, :4])).on(GRID).present.all()


def test_rows_from_a_catalogue_with_fewer_bands_help():
    both = Sources.concatenate([TRAIN[:40], unobserved(TRAIN[40:], np.s_[:, 4])])
    assert crps(fit(both), TEST[QUASAR]) < 0.8 * crps(fit(TRAIN[:40]), TEST[QUASAR])


def test_sources_fainter_than_training_move_to_higher_redshift(model):
    faint = replace(TEST, flux=TEST.flux / 300, error=TEST.error / 300)
    untilted = MixtureEstimator()
    vars(untilted).update(vars(model), faint_edge_=np.inf)
    assert quasar_odds(model, faint[~QUASAR]) > quasar_odds(untilted, faint[~QUASAR]) + 0.05
    bright = TEST[TEST.flux[:, 3] > 30]
    np.testing.assert_array_equal(table(model.predict(bright)), table(untilted.predict(bright)))


@pytest.mark.parametrize(
    "make",
    [
        lambda quasar, u: np.where(u < 0.2, -99, 1e-15 * 10 ** (u + 3 * quasar)),
        lambda quasar, u: np.where(quasar, 10 ** (4 * u), -1),
        lambda quasar, u: np.where(quasar, "PSF", "Galaxy "),
        lambda quasar, u: quasar,
    ],
)
def test_extra_columns_tell_the_peaks_apart(make):
    def with_column(sources):
        chance = np.random.default_rng(len(sources)).random(len(sources))
        column = make(sources.populations["quasar"], chance)
        return replace(flagged(sources, False), columns={"extra": column})

    estimator, test = fit(with_column(TRAIN), features=("extra",), n_members=1), with_column(TEST)
    assert estimator.required_columns() == ("extra",)
    assert quasar_odds(estimator, test[QUASAR]) > 0.75
    blank = replace(test, columns={"extra": np.full(len(test), np.nan)})
    assert quasar_odds(estimator, blank) == pytest.approx(0.25, abs=0.1)


def column(values):
    return replace(Sources.from_ids(np.arange(len(values))), columns={"c": np.asanyarray(values)})


def fit_column(sources):
    return Column.fit("c", sources, MixtureTuning())


def test_text_is_read_alike_however_it_is_stored():
    fitted = fit_column(column(["psf", "dev"] * 5))
    stored = np.ma.array([b"PSF ", b"Dev", b"rex", b"psf"], mask=[0, 0, 0, 1])
    assert fitted.encode(column(stored), 2).tolist() == [[0, 1], [1, 0], [0, 0], [0, 0]]
    assert not fitted.encode(column(np.array([None, np.nan], object)), 2).any()


def test_markers_are_not_numbers_even_if_training_had_none():
    fitted = fit_column(column(np.geomspace(0.1, 5000, 99)))
    encoded = fitted.encode(column(np.float32([-99.9, 0, np.nan, 0.1, 99, 1e6])), 2)
    assert not encoded[:3].any()
    np.testing.assert_allclose(encoded[3:, ::2], [[-2, 1], [0.55, 1], [2, 1]], atol=0.01)
    np.testing.assert_array_equal(fitted.encode(column(["99", "N/A"]), 2), encoded[[4, 2]])


def test_unusable_columns_are_named():
    with pytest.raises(InputError, match=r"'c' must hold numbers.*held numbers in training"):
        fit_column(column([1.5, 2.5])).encode(column(["star"]), 2)
    with pytest.raises(InputError, match="'c' must hold one value per row"):
        fit_column(column(np.ones((5, 2))))


def test_chunks_order_and_threads_change_nothing(model):
    order = np.random.default_rng(0).permutation(len(TEST))
    with ThreadPoolExecutor(3) as pool:
        parts = pool.map(lambda rows: table(model.predict(TEST[rows])), np.split(order, [0, 1, 38]))
    whole = table(model.predict(TEST))[:, order]
    np.testing.assert_array_equal(np.concatenate(list(parts), axis=1), whole)


def test_the_state_is_plain_data_and_the_seed_fixes_it():
    columns = {"flux": TRAIN.flux[:, 0], "class": np.where(TRAIN.z_spec > 1, "a", "b")}
    sources = replace(TRAIN, columns=columns)[:200]
    first, second = (fit(sources, features=tuple(columns), n_steps=10) for _ in range(2))
    state = {name: value for name, value in vars(first).items() if name.endswith("_")}
    text = json.dumps(state, default=lambda a: {"array": a.tolist(), "dtype": a.dtype.name})
    loaded = MixtureEstimator(features=tuple(columns))
    vars(loaded).update(
        json.loads(text, object_hook=lambda d: np.array(*d.values()) if "array" in d else d)
    )
    np.testing.assert_array_equal(table(loaded.predict(sources)), table(second.predict(sources)))


def test_the_range_is_a_little_wider_than_training(model):
    low, high = model.predict(TEST[:0]).z_range
    assert 0 < low < TRAIN.z_spec.min()
    assert TRAIN.z_spec.max() < high < 3.3


def test_one_band_and_one_redshift_are_enough():
    estimator = fit(replace(TRAIN[:30], z_spec=np.full(30, 0.5)), bands=("r",), n_steps=100)
    median = estimator.predict(TEST).on(GRID).summarise()["z_median"]
    np.testing.assert_allclose(median, 0.5, atol=0.01)


def test_too_few_usable_rows():
    with pytest.raises(TooFewRowsError, match="has 29"):
        fit(unobserved(TRAIN[:40], np.s_[:6]), np.arange(40) < 35)


def test_options_are_checked():
    created = registry.create(Estimator, "mixture", {"features": "radio_flux"}, "here")
    assert created.required_columns() == ("radio_flux",)
    with pytest.raises(ConfigError, match="n_members"):
        registry.create(Estimator, "mixture", {"n_members": 0}, "here")
    with pytest.raises(InputError, match="no band 'y'"):
        fit(TRAIN, bands=("g", "y"))
