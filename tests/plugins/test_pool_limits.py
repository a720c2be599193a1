"""The pool where spectra run out: beside an anchor, and past the highest training redshift."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import GRID, World, halves, log_score, width, without

from photzplug import Gaussians, PDFs
from photzplug._ext.loglinear import EvidenceTerms
from photzplug.model.chain import fill_beyond_range
from photzplug.plugins.combiners import Pool, pool_weights


def anchored(world, *members, novelty=0.0):
    """The first member is self-calibrated."""
    panel = world.panel(*members, novelty=novelty)
    first, *rest = panel.members
    return replace(panel, members=[replace(first, self_calibrated=True), *rest])


def errors(pdfs, panel):
    return np.abs(pdfs.summarise()["z1_median"] - panel.sources.z_spec)


@pytest.mark.parametrize("n_seen", [0, 10, 40, 400])
def test_poor_members_cost_an_anchor_almost_nothing(n_seen):
    world, pool = World(1400, 0), Pool()
    poor = [world.member("template", 0.3, claimed=0.05) for _ in range(3)]
    panel = anchored(world, world.member("template", 0.05), world.member("trained", 0.4), *poor)
    seen, unseen = halves(panel)
    pool.fit(seen[:n_seen])
    assert (
        log_score(pool.combine(unseen), unseen) < log_score(unseen.members[0].pdfs, unseen) + 0.04
    )


@pytest.mark.parametrize("kind", ["trained", "template"])
def test_a_sharper_member_overtakes_the_anchor_once_spectra_show_it(kind):
    world, pool = World(1200, 1), Pool()
    members = world.member("template", 0.15), world.member(kind, 0.03)
    seen, unseen = halves(anchored(world, *members))
    pool.fit(seen)
    assert log_score(pool.combine(unseen), unseen) < log_score(unseen.members[1].pdfs, unseen) + 0.1


def test_what_the_anchor_and_a_trained_member_share_counts_once():
    world, pool = World(60, 2), Pool()
    _, pdfs = world.member("trained", 0.06)
    pool.fit(panel := anchored(world, ("template", pdfs), ("trained", pdfs)))
    np.testing.assert_allclose(width(pool.combine(panel)), 0.06, rtol=0.04)


def test_the_anchor_takes_over_far_from_the_spectra():
    world, pool = World(600, 3), Pool()
    anchor = world.member("template", 0.08)
    pool.fit(anchored(world, anchor, world.member("trained", 0.06)))
    novel = anchored(world, anchor, world.member("trained", 0.02, bias=0.5), novelty=20)
    assert np.median(errors(pool.combine(novel), novel)) < 0.08


def test_a_source_with_no_anchor_is_left_to_the_others():
    world = World(100, 4)
    lacking = np.arange(100) < 50
    members = without(world.member("template", 0.3), lacking), world.member("template", 0.05)
    pdfs = Pool().combine(anchored(world, *members))
    np.testing.assert_array_equal(pdfs.values[lacking], members[1][1].values[lacking])


def test_the_anchor_finds_redshifts_that_the_spectra_and_their_prior_lack():
    world, pool = World(1500, 5), Pool()
    low = world.z < 2
    blind = Gaussians(np.where(low, world.gaussians(0.03).mean, 1.5), np.full(1500, 0.03)).on(GRID)
    blind = "trained", replace(blind, z_range=(0.0, 2.15))
    wrong = "template", Gaussians(np.where(low, world.z, 0.3), np.full(1500, 0.1)).on(GRID)
    prior = PDFs.from_density(GRID, np.tile(np.where(GRID.z < 2, 1, 1e-6), (1500, 1)))
    panel = replace(anchored(world, world.member("template", 0.08), blind, wrong), prior=prior)
    pool.fit(fill_beyond_range(panel, 0.03)[low])
    assert pool.combine(panel[world.z > 2.5]).probability(2.1, 4).min() > 0.95


def test_templates_that_cry_wolf_are_not_believed_past_spectra_that_thin_out():
    world, pool = World(1100, 6), Pool()
    world.z = np.minimum(0.1 + world.rng.gamma(3, 0.2, 1100), 2.5)
    wild = np.arange(1100) % 10 == 0
    template = world.member("template", 0.05, bias=np.where(wild, 3.7 - world.z, 0))
    panel = world.panel(world.member("trained", 0.05), template)
    pool.fit(panel[:100])
    unseen = panel[100:]
    assert np.mean(errors(pool.combine(unseen), unseen) > 1) < 0.01


@pytest.mark.parametrize(("fainter", "believed"), [(0, False), (10, True)])
def test_a_record_redshift_is_believed_of_a_faint_source_but_not_of_wild_colours(fainter, believed):
    world, pool = World(600, 8), Pool()
    world.z = np.minimum(0.1 + world.rng.gamma(3, 0.2, 600), 2.5)
    trained = world.member("trained", 0.05)
    pool.fit(anchored(world, world.member("template", 0.05), trained))
    record = "template", Gaussians(np.full(600, 3.7), np.full(600, 0.05)).on(GRID)
    panel = replace(
        anchored(world, record, trained, novelty=20), magnitude=np.full(600, 24 + fainter)
    )
    np.testing.assert_allclose(pool.combine(panel).probability(3, 4), believed, atol=0.05)


@pytest.mark.parametrize("separate", [False, True])
def test_the_kernel_moves_what_is_not_believed_inside_the_span(separate):
    world = World(30, 7)
    tables = [world.member("trained", 0.5)[1].values for _ in range(2)]
    zeros, floors = np.float32([[0, 0], [0.1, 0.1]])
    prior, present = world.panel().prior.values, np.ones((30, 2), np.uint8)
    terms = EvidenceTerms(tables, present, prior, zeros, floors, GRID.weights)
    w, other = np.float32(world.rng.uniform(0.2, 1, (2, 30, 2)))
    believed, inside = np.float32(world.rng.random(30)), (GRID.z > 0.495) & (GRID.z < 1.995)
    inner = terms.evaluate(w) * inside
    outer = terms.evaluate(other if separate else w) * ~inside * believed[:, None]
    expected = outer + inner * ((1 - outer @ GRID.weights) / (inner @ GRID.weights))[:, None]
    found = terms.evaluate(w, other if separate else None, (50, 200), believed)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("roles", [[0, 0, 1, 1], [2, 0, 1, 1]])
def test_the_weights_derivatives_match_finite_differences(roles):
    rng = np.random.default_rng(0)
    link = pool_weights._link(rng.random((20, 4)) < 0.7, np.array(roles))
    outputs = rng.normal(size=(20, 6))
    slopes = [(link(outputs + d)[0] - link(outputs - d)[0]) / 2e-5 for d in 1e-5 * np.eye(6)]
    np.testing.assert_allclose(link(outputs)[1], np.stack(slopes, axis=2), atol=1e-6)


@given(seed=st.integers(0, 99), n_seen=st.sampled_from([0, 10, 120]))
def test_the_anchor_or_any_other_member_may_be_absent(seed, n_seen):
    world, pool = World(150, seed), Pool()
    kinds = world.rng.choice(["trained", "template"], 3).tolist()
    members = (without(world.member(k, 0.1), world.rng.random(150) < 0.4) for k in kinds)
    panel = anchored(world, *members)
    pool.fit(panel[:n_seen])
    pdfs = pool.combine(panel)
    np.testing.assert_array_equal(pdfs.present, panel.any_present)
    np.testing.assert_allclose(pdfs.values @ GRID.weights, pdfs.present, atol=1e-4)
