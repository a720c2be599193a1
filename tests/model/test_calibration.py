"""Calibration of members and of the consensus, scored on rows that it did not see."""

from dataclasses import replace

import numpy as np
import pytest
from panels import GRID, World, halves, log_score

from photzplug import Grid, PDFs
from photzplug.data.raw import RawPz
from photzplug.metrics.figures import ks_distance
from photzplug.model.consensus_calibration import ConsensusCalibration
from photzplug.model.member_calibration import MemberCalibration, tabulate_scores


def calibration_of(world, densities, groups=None):
    n, estimate = len(world.z), RawPz(densities, GRID, len(world.z))
    levels = tabulate_scores(estimate, world.panel().prior, world.z)
    groups = np.zeros(n, int) if groups is None else groups
    return MemberCalibration.fit(
        levels, world.magnitude, groups, groups.max() + 1, estimate.is_gaussian
    )


def test_gaussian_widths_are_scaled_by_a_line_in_magnitude():
    world = World(3000, 0)
    alpha = 1.5 + 0.4 * (world.magnitude - 18)
    calibration = calibration_of(world, world.gaussians(0.03 * alpha, claimed=0.03))
    found = calibration.factors(np.array([19.0, 23.0]), np.zeros(2, int)) ** 0.5
    np.testing.assert_allclose(found, [1.9, 3.5], rtol=0.1)


def test_a_likelihood_is_tempered_before_it_can_underflow():
    world, native = World(1500, 1), Grid.uniform(0, 4, 0.005)
    chi2 = 3000 + ((native.z - world.gaussians(0.1).mean[:, None]) / 0.005) ** 2
    calibration = calibration_of(world, PDFs.from_ln_likelihood(native, -chi2 / 2))
    assert calibration.factors(np.array([21.0]), np.zeros(1, int)) == pytest.approx(400, rel=0.15)


def test_each_population_has_its_own_line_unless_it_is_too_small():
    world = World(2000, 2)
    groups = np.where(np.arange(2000) < 5, 2, world.is_agn)
    gaussians = world.gaussians(np.where(world.is_agn, 0.12, 0.04), claimed=0.04)
    alphas = calibration_of(world, gaussians, groups).factors(np.full(3, 21.0), np.arange(3)) ** 0.5
    np.testing.assert_allclose(alphas[:2], [1, 3], rtol=0.1)
    assert alphas[0] < alphas[2] < alphas[1]


def test_a_biased_likelihood_is_not_flattened_into_the_prior():
    world = World(1500, 6)
    world.z = world.rng.uniform(0, 4, 1500)  # as the flat prior says, so its Q-Q curve is perfect
    wild = world.rng.random(1500) < 0.15
    mean = world.gaussians(np.where(wild, 1.0, 0.01), bias=0.04).mean
    chi2 = ((GRID.z - mean[:, None]) / 0.1) ** 2 * 4
    prior = PDFs.from_density(GRID, np.tile(1 + 0.01 * GRID.z, (1500, 1)))
    table = tabulate_scores(
        RawPz(PDFs.from_ln_likelihood(GRID, -chi2 / 2), GRID, 1500), prior, world.z
    )
    calibration = MemberCalibration.fit(table, world.magnitude, np.zeros(1500, int), 1, False)
    assert calibration.factors(np.array([21.0]), np.zeros(1, int)) < 10


def test_too_few_rows_are_left_uncalibrated():
    world = World(20, 3)
    panel = world.panel(world.member("trained", 0.1))
    assert calibration_of(world, world.gaussians(0.1)) is None
    assert ConsensusCalibration.fit(panel, panel.members[0].pdfs) is None


def recalibrated(world, member):
    seen, unseen = halves(world.panel(member))
    recalibration = ConsensusCalibration.fit(seen, seen.members[0].pdfs)
    return recalibration, unseen, recalibration.apply(unseen, unseen.members[0].pdfs)


@pytest.mark.parametrize(("claimed", "bias"), [(0.04, 0), (0.09, 0), (0.06, 0.025)])
def test_the_consensus_gets_uniform_levels_and_pit(claimed, bias):
    world = World(5000, 4)
    _, unseen, pdfs = recalibrated(world, world.member("trained", 0.06, claimed, bias))
    before, after = (p.scores(unseen.sources.z_spec) for p in (unseen.members[0].pdfs, pdfs))
    assert max(ks_distance(before[key]) for key in ("level", "pit")) > 0.12
    assert max(ks_distance(after[key]) for key in ("level", "pit")) < 0.04


def test_an_honest_consensus_is_left_alone():
    world = World(2000, 5)
    _, unseen, pdfs = recalibrated(world, world.member("trained", 0.06))
    given = unseen.members[0].pdfs
    assert log_score(pdfs, unseen) == pytest.approx(log_score(given, unseen), abs=0.01)


def test_a_shift_that_suits_the_spectra_fades_far_from_them():
    world = World(2000, 5)
    recalibration, unseen, near = recalibrated(world, world.member("trained", 0.06, bias=0.03))
    given = unseen.members[0].pdfs
    far = recalibration.apply(replace(unseen, novelty=unseen.novelty + 20), given)
    shifts = [np.median(given.quantiles(0.5) - pdfs.quantiles(0.5)) for pdfs in (near, far)]
    np.testing.assert_allclose(shifts, [0.03, 0.03 / 20**0.5], atol=0.006)


def test_a_calibration_from_few_rows_can_be_shrunk():
    calibration = MemberCalibration(np.array([[18.0, 22.0, 4.0, 9.0]]), False).shrunk(100)
    np.testing.assert_allclose(calibration.factors(np.array([18, 22]), np.zeros(2, int)), [2, 3])
