"""Moving P(z) between grids conserves probability."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from merging_helpers import GRID, bells, distance
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid

from photzplug import Gaussians, Grid, PDFs


@given(st.integers(0, 10**6), st.integers(2, 300), st.integers(2, 300))
def test_each_cell_gets_the_probability_that_lay_in_it(seed, n_source, n_target):
    rng = np.random.default_rng(seed)
    source, target = (
        Grid(rng.uniform(0, 0.5) + np.cumsum(rng.uniform(0.2, 1.8, n)) * 4 / n)
        for n in (n_source, n_target)
    )
    pdfs = PDFs.from_density(source, rng.random((1, n_source)) ** 8 + 1e-4)
    z = np.union1d(source.z, target.cell_edges.clip(*source.z_range))
    cdf = cumulative_trapezoid(np.interp(z, source.z, pdfs.values[0]), z, initial=0)
    masses = np.diff(np.interp(target.cell_edges, z, cdf))
    moved = pdfs.on(target)
    assert moved.present[0] == (masses.sum() > 0)
    assert_allclose(moved.values[0] * target.weights, masses / (masses.sum() or 1), atol=2e-6)


@pytest.mark.parametrize("z", [1.0, 1.0031, 1.005, 1.0088])
def test_a_peak_narrower_than_a_step_keeps_its_share(z):
    fine = Grid.uniform(0, 3, 0.0002)
    pdfs = PDFs.from_density(fine, 0.3 * bells(z, 4e-4, fine.z) + 0.7 * bells(2, 0.1, fine.z))
    moved = pdfs.on(GRID)
    assert moved.probability(z - 0.02, z + 0.02) == pytest.approx(0.3, abs=1e-4)
    narrow = Gaussians(np.array([z]), np.array([1e-5])).on(GRID)
    assert narrow.present[0] and narrow.quantiles(0.5)[0, 0] == pytest.approx(z, abs=0.005)


def test_a_finer_grid_with_the_same_nodes_blurs_nothing():
    coarse = Grid(Grid.uniform(0, 6, 0.04).z.astype("f4"))
    pdfs = PDFs.from_density(coarse, bells(2, 0.05, coarse.z))
    assert_allclose(pdfs.on(GRID).values[0], np.interp(GRID.z, coarse.z, pdfs.values[0]), atol=1e-4)


def test_a_logarithmic_grid_needs_no_jacobian():
    log = Grid(np.expm1(np.linspace(0, 2, 800)))
    moved = PDFs.from_density(log, bells(3, 0.5, log.z)).on(GRID)
    assert distance(moved.values, bells(3, 0.5)) < 1e-4
    assert moved.z_range == log.z_range


def test_a_row_wholly_beyond_the_grid_is_absent():
    far = Grid.uniform(0, 12, 0.02)
    moved = PDFs.from_density(far, bells([10, 1], 0.05, far.z)).on(GRID)
    assert moved.present.tolist() == [False, True]
