"""Novelty, and the flag bits."""

from dataclasses import replace

import numpy as np
import pytest
from panels import GRID, World, make_sources

from photzplug import Flag, Gaussians, Mixture, PDFs
from photzplug.model.chain import Chain
from photzplug.model.flags import FlagRules
from photzplug.model.novelty import Novelty
from photzplug.plugins.priors import Flat, Volume


def photometry(n_rows, seed):
    rng = np.random.default_rng(seed)
    colour = rng.normal(0.5, 0.3, n_rows)[:, None] * np.arange(4) + rng.normal(0, 0.05, (n_rows, 4))
    return rng.uniform(17, 21, n_rows)[:, None] - colour


def sources_of(magnitudes):
    return make_sources(magnitudes, np.ones(len(magnitudes)))


@pytest.fixture(scope="module")
def coverage():
    return Novelty.fit(sources_of(photometry(3000, 0)), np.random.default_rng(0))


def test_few_sources_like_the_training_set_are_novel_even_with_a_band_missing(coverage):
    magnitudes = photometry(2000, 1)
    assert 0.003 < (coverage.locate(sources_of(magnitudes))[1] > 1).mean() < 0.04
    truth, magnitudes[:, 0] = magnitudes[:, 0].copy(), np.nan
    estimated, novelty, _ = coverage.locate(sources_of(magnitudes))
    assert (novelty > 1).mean() < 0.06
    assert np.abs(estimated - truth).mean() < 0.3


@pytest.mark.parametrize("shift", [[5, 5, 5, 5], [-7, -7, -7, -7], [0, 2, 0, 0]])
def test_sources_of_another_brightness_or_colour_are_novel(coverage, shift):
    assert (coverage.locate(sources_of(photometry(200, 2) + shift))[1] > 1).all()


def test_a_source_with_no_photometry_has_a_finite_place(coverage):
    assert np.isfinite(coverage.locate(sources_of(np.full((1, 4), np.nan)))[:2]).all()


def test_only_an_unflagged_source_with_the_colours_of_a_population_may_belong_to_it():
    def mixed(n_rows, seed, flagged=True):
        is_agn = np.arange(n_rows) % 2 == 0
        magnitudes = photometry(n_rows, seed) + np.outer(is_agn, [0, 2, 0, 0])
        return make_sources(magnitudes, np.ones(n_rows), is_agn & flagged), is_agn

    coverage = Novelty.fit(mixed(6000, 0)[0], np.random.default_rng(0), missed=0.3)
    sources, is_agn = mixed(1000, 1, flagged=False)
    chances = coverage.locate(sources).unflagged[:, 0]
    assert np.median(chances[is_agn]) > 0.8
    assert not chances[~is_agn].any()
    assert not coverage.locate(mixed(1000, 1)[0]).unflagged.any()
    blank = make_sources(np.full((1, 4), np.nan), [1], np.zeros(1, bool))
    assert not coverage.locate(blank).unflagged.any()


def test_the_prior_of_such_a_source_is_a_mixture_of_the_populations():
    chain = Chain({"": Flat(), "agn": Volume()})
    sources = make_sources(photometry(3, 0), np.ones(3), np.array([True, False, False]))
    volume, flat, mixture = chain.prior(sources, GRID, np.array([[0], [0], [0.25]])).values
    assert flat == pytest.approx(1 / np.ptp(GRID.z))
    assert mixture == pytest.approx(0.25 * volume + 0.75 * flat)


def test_each_bit_is_raised_for_its_own_reason_alone():
    world = World(8, 0)
    rows = Gaussians(np.ones(8), np.full(8, 0.05)).on(GRID).values
    rows[3] = Mixture([[0.6, 0.4]], [[1, 2]], [[0.05, 0.05]]).on(GRID).values[0]
    rows[4], rows[7] = 1, 0
    consensus, other = PDFs.from_density(GRID, rows), rows.copy()
    other[2] = np.roll(other[2], 100)
    panel = world.panel(("trained", consensus), ("template", PDFs.from_density(GRID, other)))
    magnitudes = photometry(8, 0)
    magnitudes[5, 1:] = np.nan
    sources = replace(sources_of(magnitudes), excluded=np.arange(8) == 6)
    panel = replace(panel, sources=sources, novelty=2.0 * (np.arange(8) == 1))
    assert FlagRules().apply(
        panel, consensus, consensus.summarise(), np.zeros(len(panel))
    ).tolist() == [
        *(0, Flag.OUTSIDE_TRAINING, Flag.MEMBERS_DISAGREE, Flag.SEVERAL_PEAKS),
        *(Flag.PRIOR_DOMINATED, Flag.FEW_BANDS, Flag.EXCLUDED, Flag.NO_PZ),
    ]


def test_a_redshift_past_every_spectrum_is_outside_the_training_data():
    fits = Gaussians(np.array([1.0, 2.1, 3.5]), np.full(3, 0.05)).on(GRID)
    trained = PDFs.from_density(GRID, fits.values[[0, 0, 0]], z_range=(0, 2))
    panel = World(3, 0).panel(("trained", trained), ("template", fits))
    flags = FlagRules().apply(panel, fits, fits.summarise(), np.zeros(3))
    assert (flags & Flag.OUTSIDE_TRAINING > 0).tolist() == [False, False, True]
