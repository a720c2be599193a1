"""The fitted combiners, on members whose best combination is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import GRID, World, halves, log_score, width, without

from photzplug import ConfigError, Gaussians, Mixture, PDFs
from photzplug._ext.loglinear import EvidenceTerms, ShapeTerms
from photzplug.model.chain import fill_beyond_range
from photzplug.plugins.combiners import Hierarchical, ModelAveraging, ModelCombination, Pool, Switch


def fitted(combiner, panel):
    seen, unseen = halves(panel)
    combiner.fit(seen)
    return combiner.combine(unseen), unseen


def test_pool_of_independent_members_has_the_inverse_variance_width():
    world = World(3000, 0)
    pdfs, _ = fitted(
        Pool(), world.panel(world.member("trained", 0.06), world.member("template", 0.08))
    )
    assert np.median(width(pdfs)) == pytest.approx((0.06**-2 + 0.08**-2) ** -0.5, rel=0.07)


@pytest.mark.parametrize("kind", ["trained", "template"])
def test_pool_counts_the_same_member_once(kind):
    world = World(3000, 1)
    member = world.member(kind, 0.06)
    pdfs, _ = fitted(Pool(), world.panel(member, member))
    assert np.median(width(pdfs)) == pytest.approx(0.06, rel=0.1)


@pytest.mark.parametrize("kind", ["trained", "template"])
def test_pool_ignores_members_that_know_nothing(kind):
    world = World(1000, 2)
    good = [world.member("trained", 0.05), world.member("template", 0.1)]
    noise = PDFs.from_density(GRID, world.rng.random((1000, len(GRID))) ** 8)
    wrong = Gaussians(world.rng.uniform(0, 4, 1000), np.full(1000, 0.01)).on(GRID)
    pool = Pool()
    pdfs, unseen = fitted(pool, world.panel(*good, (kind, noise), (kind, wrong)))
    np.testing.assert_allclose(pdfs.values, fitted(Pool(), world.panel(*good))[0].values, atol=1e-3)
    assert not pool.trust(unseen)[:, 2:].any()
    assert [note.split()[0] for note in pool.notes_] == ["m2", "m3"]


def test_pool_follows_templates_that_are_far_sharper():
    world = World(1500, 3)
    panel = world.panel(world.member("trained", 0.2), world.member("template", 0.015))
    pdfs, unseen = fitted(Pool(), panel)
    assert log_score(pdfs, unseen) < log_score(unseen.members[1].pdfs, unseen) + 0.03


def test_pool_learns_whom_to_trust_in_each_population():
    world = World(3000, 4)
    bad_on_agn = world.member("template", np.where(world.is_agn, 0.4, 0.05), claimed=0.05)
    bad_on_galaxies = world.member("template", np.where(world.is_agn, 0.05, 0.4), claimed=0.05)
    pool = Pool()
    _, unseen = fitted(pool, world.panel(bad_on_agn, bad_on_galaxies))
    trust, is_agn = pool.trust(unseen)[:, 0], unseen.sources.populations["agn"]
    assert trust[is_agn].mean() < 0.3 and trust[~is_agn].mean() > 0.7


def test_pool_leans_on_templates_beyond_the_training_data():
    world, pool = World(600, 5), Pool()
    _, unseen = fitted(
        pool, world.panel(world.member("trained", 0.05), world.member("template", 0.1))
    )
    novel = replace(unseen, novelty=unseen.novelty + 5)
    assert (pool.trust(novel)[:, 1] > 1.3 * pool.trust(unseen)[:, 1]).all()


def test_far_from_the_training_data_a_narrow_trained_member_gives_way():
    world, pool = World(600, 13), Pool()
    members = world.member("trained", 0.05), world.member("template", 0.1)
    pool.fit(world.panel(*members))
    wrong = world.member("trained", 0.02, bias=0.5)
    errors = (
        pool.combine(world.panel(wrong, members[1], novelty=20)).summarise()["z1_median"] - world.z
    )
    assert np.median(np.abs(errors)) < 0.1
    assert (width(Pool().combine(world.panel(wrong, novelty=20))) > 1).all()


def test_a_wild_template_fit_gains_little_from_a_thin_prior():
    world, pool = World(600, 14), Pool()
    pool.fit(world.panel(world.member("trained", 0.05), world.member("template", 0.05)))
    unsure = Mixture(*(np.tile(row, (600, 1)) for row in ([0.9, 0.1], [1, 3], [0.05, 0.05])))
    wild = Gaussians(np.full(600, 3.0), np.full(600, 0.05))
    panel = world.panel(("trained", unsure.on(GRID)), ("template", wild.on(GRID)))
    thin = PDFs.from_density(GRID, np.tile(np.where(GRID.z < 2, 1, 1e-4), (600, 1)))
    odds = [1 / pool.combine(p).probability(0, 2) - 1 for p in (panel, replace(panel, prior=thin))]
    # The template's weight is near 1, so with no limit the gain would be the prior's 1e4.
    assert (odds[1] < 100 * odds[0]).all()


def test_redshifts_that_training_lacks_stay_reachable_through_the_templates():
    world, pool = World(1500, 6), Pool()
    low = world.z < 2
    blind = Gaussians(np.where(low, world.gaussians(0.05).mean, 1.5), np.full(1500, 0.05)).on(GRID)
    blind = replace(blind, z_range=(0.0, 2.15))
    panel = fill_beyond_range(world.panel(("trained", blind), world.member("template", 0.08)), 0.03)
    pool.fit(panel[low])
    far = panel[world.z > 2.5]
    errors = pool.combine(far).summarise()["z1_median"] - far.sources.z_spec
    assert np.abs(errors).max() < 0.35


def test_pool_gives_a_lone_member_back_unchanged():
    world = World(600, 7)
    alone = np.arange(600) % 7 == 0
    members = without(world.member("trained", 0.05), alone), world.member("template", 0.1)
    pdfs, unseen = fitted(Pool(), world.panel(*members))
    np.testing.assert_array_equal(
        pdfs.values[alone[1::2]], unseen.members[1].pdfs.values[alone[1::2]]
    )


def test_model_averaging_picks_the_better_member():
    world, combiner = World(1200, 8), ModelAveraging()
    _, unseen = fitted(
        combiner, world.panel(world.member("trained", 0.05), world.member("template", 0.2))
    )
    assert combiner.trust(unseen)[:, 0].min() > 0.99


def test_model_combination_finds_the_share_in_which_each_member_is_right():
    world, combiner = World(4000, 9), ModelCombination(magnitude_bins=1)
    first_is_right = world.rng.random(4000) < 0.7
    members = [
        world.member("template", 0.03, bias=np.where(right, 0, 0.5))
        for right in (first_is_right, ~first_is_right)
    ]
    _, unseen = fitted(combiner, world.panel(*members))
    assert combiner.trust(unseen)[:, 0].mean() == pytest.approx(0.7, abs=0.04)


def test_switch_gives_agn_to_the_trained_member_and_falls_back_on_the_other():
    world = World(100, 10)
    failed = np.arange(100) == 99
    panel = world.panel(
        world.member("trained", 0.05), without(world.member("template", 0.1), failed)
    )
    trained, template = (member.pdfs.values for member in panel.members)
    expected = np.where((world.is_agn | failed)[:, None], trained, template)
    np.testing.assert_allclose(Switch().combine(panel).values, expected, atol=1e-4)
    with pytest.raises(ConfigError, match="no member 'm7'"):
        Switch(agn="m7").fit(panel)


@pytest.mark.parametrize(("copies", "expected"), [(False, 0.0), (True, 1.0)])
def test_hierarchical_beta_tells_independent_members_from_copies(copies, expected):
    world, combiner = World(2500, 11), Hierarchical(f_galaxy=(0, 0.001))
    members = [world.member("template", 0.08) for _ in range(3)]
    combiner.fit(world.panel(*(members[:1] * 3 if copies else members)))
    assert combiner.dependence_["galaxy"] == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("plugin", [Pool, ModelAveraging, ModelCombination, Switch])
@given(seed=st.integers(0, 99), n_seen=st.sampled_from([0, 10, 120]))
def test_any_member_may_be_absent_for_any_source(plugin, seed, n_seen):
    world = World(150, seed)
    kinds = world.rng.choice(["trained", "template"], 3).tolist()
    panel = world.panel(
        *(without(world.member(k, 0.1), world.rng.random(150) < 0.4) for k in kinds)
    )
    combiner = plugin()
    combiner.fit(panel[:n_seen])
    pdfs = combiner.combine(panel)
    np.testing.assert_array_equal(pdfs.present, panel.any_present)
    np.testing.assert_allclose(pdfs.values @ GRID.weights, pdfs.present, atol=1e-4)


@pytest.mark.parametrize("form", ["evidence", "shape"])
def test_loglinear_kernels_match_numpy_and_finite_differences(form):
    world, rng = World(20, 12), np.random.default_rng(0)
    p, q = (world.member("trained", 0.2)[1].values for _ in range(2))
    prior = PDFs.from_density(GRID, np.tile(1 / (1 + GRID.z), (20, 1))).values
    if form == "evidence":
        doubts, floors = np.float32([[0, 0.03], [0.01, 0.1]])
        terms = EvidenceTerms(
            [p, q], np.ones((20, 2), np.uint8), prior, doubts, floors, GRID.weights
        )
        base, table = np.log(prior), np.log([p / prior + 0.01, q / (prior + 0.03) + 0.1])
    else:
        terms, u = ShapeTerms(p, prior, 0.01, GRID.weights), (p + 0.01 * prior) / p.max(1)[:, None]
        c = np.cumsum(p * GRID.weights, axis=1) - p * GRID.weights / 2 - 0.5
        base, table = 0, np.array([np.log(u), u, c, 4 * c**2, c * (12 * c**2 - 1.8)])
    w = rng.uniform(0.3, 1, (20, len(table)))

    def density(w):
        values = np.exp(base + np.einsum("jnk,nj->nk", table.astype(float), w))
        return values / (values @ GRID.weights)[:, None]

    def ln_p(w):
        return np.log(
            [np.interp(z, GRID.z, row) for z, row in zip(world.z, density(w), strict=True)]
        )

    np.testing.assert_allclose(terms.evaluate(np.float32(w)), density(w), rtol=2e-4, atol=1e-7)
    steps, along = np.divmod(world.z / 0.01, 1)
    found, slope, covariance = terms.derivatives(
        np.float32(w), np.arange(20), steps.astype(np.intp), np.float32(along), (0, len(GRID))
    )
    nudges = 1e-4 * np.eye(len(table))
    np.testing.assert_allclose(found, ln_p(w), atol=1e-4)
    np.testing.assert_allclose(
        slope.T, [(ln_p(w + d) - ln_p(w - d)) / 2e-4 for d in nudges], atol=1e-3
    )
    mass = density(w) * GRID.weights
    expected = [np.cov(table[:, n], aweights=mass[n], bias=True) for n in range(20)]
    np.testing.assert_allclose(covariance, expected, atol=1e-3)
