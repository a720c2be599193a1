"""The stages work on fewer nodes than the output has, and that costs the P(z) nothing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from merging_helpers import bells, densities, distance, summary
from numpy.testing import assert_allclose
from scipy.stats import norm

import photzplug
from photzplug import Gaussians, Grid, InMemory, Job, PDFs
from photzplug.data.resampling import thinned

Z = np.linspace(0.3, 5.5, 60)
GRID = Grid.uniform()


@given(ln_step=st.floats(0, 0.1), n_nodes=st.integers(2, 900), seed=st.integers(0, 99))
def test_a_density_on_the_thinned_grid_is_the_same_curve_on_the_whole(ln_step, n_nodes, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(np.cumsum(rng.uniform(0.002, 0.02, n_nodes)))
    few = thinned(grid, ln_step)
    assert few.z_range == grid.z_range and np.isin(few.z, grid.z).all()
    skips = np.diff(np.searchsorted(grid.z, few.z)) > 1
    assert (np.diff(np.log1p(few.z))[skips] <= ln_step + 1e-12).all()
    pdfs = PDFs.from_density(few, rng.random((2, len(few))))
    expected = [np.interp(grid.z, few.z, row) for row in pdfs.values]
    assert_allclose(pdfs.on(grid).values, expected, rtol=1e-4, atol=1e-6)


def test_thinning_keeps_a_spikes_mean_and_changes_nothing_where_all_nodes_are_kept():
    few, spikes = thinned(GRID, 0.0101), PDFs.from_density(GRID, np.eye(len(GRID)))
    moved = spikes.on(few).values
    assert_allclose(moved @ (few.weights * few.z), GRID.z, atol=1e-5)
    assert_allclose(moved[:100, :100], spikes.values[:100, :100], atol=1e-4)


@pytest.mark.parametrize("width", [0.004, 0.01, 0.02, 0.05])
@pytest.mark.parametrize("gridded", [False, True])
def test_a_gaussian_keeps_its_centre_and_width(width, gridded):
    sigma = np.maximum(width * (1 + Z), 0.015)
    member = PDFs.from_density(GRID, bells(Z, sigma, GRID.z)) if gridded else Gaussians(Z, sigma)
    found = photzplug.merge([member], cautious_combiner="bma").columns
    assert np.abs((found["z_median"] - Z) / sigma).max() < 0.02
    assert_allclose((found["z_u68"] - found["z_l68"]) / 2, sigma, rtol=0.06)


def test_the_written_pz_have_every_node_and_the_written_summary(tmp_path):
    members = [InMemory(Gaussians(Z + shift, 0.04 * (1 + Z))) for shift in (0, 0.05)]
    model = Job(tmp_path).merge(members)
    assert model.grid == GRID and len(model.working_grid) == 272
    written, table = PDFs.from_density(GRID, densities(tmp_path)), summary(tmp_path)
    for name, values in written.summarise().items():
        assert_allclose(table[name], values, atol=2e-4, err_msg=name)
    assert_allclose(photzplug.merge(members).pdfs.values, written.values, rtol=1e-5, atol=1e-9)
    on_every_node = photzplug.merge(members, grid={"step": 0.01}).pdfs
    assert distance(on_every_node.values, written.values).max() < 0.01


def test_a_few_sharp_sources_among_many_broad_ones_are_not_widened():
    z = np.linspace(0.1, 4, 5000)
    sharp = np.random.default_rng(0).random(len(z)) < 0.03
    found = photzplug.merge([Gaussians(z, np.where(sharp, 0.02, 0.1 * (1 + z)))]).columns
    assert_allclose((found["z_u68"] - found["z_l68"])[sharp] / 2, 0.02, rtol=0.2)


def test_with_a_step_every_node_is_worked_on():
    sigma = np.where(np.arange(len(Z)) == 50, 0.012, 0.05 * (1 + Z))
    found = photzplug.merge([Gaussians(Z, sigma)], cautious_combiner="bma", grid={"step": 0.01})
    assert_allclose(found.pdfs.values[50], norm.pdf(GRID.z, Z[50], 0.012), atol=0.01)
