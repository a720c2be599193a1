"""The hierarchical combination against a float64 integral over f."""

import numpy as np
import pytest
from scipy.special import logsumexp

from photzplug import Grid, Member, Mixture, Panel, PDFs, Sources
from photzplug.plugins.combiners.hierarchical import Hierarchical

GRID = Grid.uniform(0, 7, 0.04)
N_ROWS = 8
RANGES = [(0, 0.05), (0, 0.2), (0, 1), (0.001, 0.5), (0.3, 0.6), (0.9, 1), (0.1, 0.1), (0, 1e-4)]


def make_panel(n_members, rng):
    """From row to row, more members are outliers, and more are absent."""
    shape = (n_members, N_ROWS, 2)
    truth = rng.uniform(0.2, 4, (N_ROWS, 1))
    sigmas = rng.choice([0.03, 0.1, 0.5], shape)
    astray = rng.random(shape) < np.array([0, 0, 0.1, 0.3, 0.5, 1, 0.3, 0.3])[:, None]
    means = np.where(astray, rng.uniform(0, 7, shape), truth + sigmas * rng.normal(size=shape))
    weights = rng.dirichlet([2, 0.3], shape[:2])
    weights[rng.random(shape[:2]) < np.array([0, 0, 0, 0, 0, 0, 0.5, 1])] = 0
    members = [
        Member(f"m{i}", "template", Mixture(weights[i], means[i], sigmas[i]).on(GRID))
        for i in range(n_members)
    ]
    prior = (GRID.z**2 + 0.01) * np.exp(-GRID.z / rng.uniform(0.3, 1.5, (N_ROWS, 1)))
    flat = np.zeros(N_ROWS)
    sources = Sources.from_ids(np.arange(N_ROWS))
    return Panel(sources, members, PDFs.from_density(GRID, prior), flat, flat)


def integrate(panel, limits, dependence):
    nodes, weights = np.polynomial.legendre.leggauss(200)
    f = np.interp(nodes, (-1, 1), limits)[:, None, None]
    out = np.zeros((len(panel), len(GRID)))
    for row in np.flatnonzero(panel.any_present):
        p = np.array([m.pdfs.values[row] for m in panel.members if m.pdfs.present[row]], float)
        ln_product = np.log(f * panel.prior.values[row] + (1 - f) * p).sum(axis=1)
        ln_p = logsumexp(ln_product / (1 + dependence * (len(p) - 1)), 0, weights[:, None])
        out[row] = np.exp(ln_p - ln_p.max())
        out[row] /= out[row] @ GRID.weights
    return out


@pytest.mark.parametrize("n_members", [1, 2, 3, 5, 7, 16, 64])
def test_it_matches_the_integral(n_members):
    rng, worst = np.random.default_rng(n_members), {}
    for limits in RANGES:
        panel = make_panel(n_members, rng)
        for dependence in (0, 0.3 / n_members, 1.5 / (n_members + 1), 0.5, 1):
            found = Hierarchical(f_galaxy=limits, dependence=dependence).combine(panel)
            assert np.array_equal(found.present, panel.any_present)
            gaps = abs(found.values - integrate(panel, limits, dependence)) @ GRID.weights / 2
            worst[limits, dependence] = gaps.max()
    assert not {case: gap for case, gap in worst.items() if not gap < 1e-3}


def test_members_that_are_never_wrong_are_multiplied():
    panel = make_panel(2, np.random.default_rng(0))[:2]
    found = Hierarchical(f_galaxy=(0, 0), dependence=0).combine(panel)
    product = np.prod([member.pdfs.values.astype(float) for member in panel.members], axis=0)
    np.testing.assert_allclose(found.values, PDFs.from_density(GRID, product).values, atol=2e-3)
