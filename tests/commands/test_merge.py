"""Merging with no spectra."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from merging_helpers import GRID, bells, densities, distance, member, qp_file, refused, summary
from numpy.testing import assert_allclose
from pz_reading import EXAMPLES, IDS, MEAN

import photzplug
from photzplug import ConfigError, Flag, Gaussians, Grid, InMemory, PDFs, limits

SHORT = Grid.uniform(0, 3, 0.02)


def test_one_merge_takes_every_format(cli, tmp_path):
    files = []
    for name, (_, make) in EXAMPLES.items():
        (tmp_path / name).mkdir()
        files.append(make(tmp_path / name))
    done = cli("merge", *files, "-o", tmp_path / "out")
    table = summary(tmp_path / "out")
    assert table["id"].tolist() == IDS.tolist()
    assert table["n_members"].tolist() == [len(files)] * 6
    assert_allclose(table["z1_median"], MEAN, atol=0.01)
    assert done.out.count("6 rows matched, 0 of them failed") == len(files)


def test_it_says_what_was_read_and_that_it_is_uncalibrated(cli, tmp_path):
    first = qp_file(tmp_path / "first.hdf5", [1, 2, 3], [1, np.nan, np.nan])
    (tmp_path / "second.csv").write_text("id,z_phot,z_err\n2,2,0.1\n1,1,0.1\n")
    lines = cli("merge", first, tmp_path / "second.csv", "-o", tmp_path / "out").out.splitlines()
    assert "uncalibrated" in lines[0]
    assert lines[1].startswith("first: read as qp interp") and "3 rows matched, 2 of" in lines[1]
    assert lines[2].startswith("second: read as ") and "2 rows matched, 0 of" in lines[2]
    assert lines[3] == "2 of 3 sources have a P(z)."

    table, rows = summary(tmp_path / "out"), densities(tmp_path / "out")
    assert table["n_members"].tolist() == [2, 1, 0]
    assert table["flags"].tolist() == [0, 0, Flag.NO_PZ]
    assert np.isnan(rows[2]).all()
    assert all(np.isnan(table[name][2]) for name in table.colnames if name.startswith("z"))


def test_a_failed_fit_is_as_if_the_member_were_not_there():
    pair = [member(1.0), member(1.1, 0.2)]
    failed = InMemory(PDFs.from_ln_likelihood(SHORT, np.full((1, len(SHORT)), np.nan)))
    merged = photzplug.merge([*pair, failed])
    assert distance(merged.pdfs.values, photzplug.merge(pair).pdfs.values) < 1e-5
    assert merged.columns["n_members"] == 2


def test_members_that_agree_are_not_taken_as_independent():
    columns = photzplug.merge([member(2.0)] * 4).columns
    assert (columns["z_u68"] - columns["z_l68"]) / 2 == pytest.approx(0.1, rel=0.06)


@pytest.mark.parametrize(
    "stopped",
    [member(3.2, 0.2, grid=SHORT), member(1.5, 3, grid=SHORT), member(0.4, 0.05, grid=SHORT)],
    ids=["piled at its edge", "vague", "sure of another redshift"],
)
def test_a_run_that_stopped_at_3_does_not_veto_a_quasar_at_4(stopped):
    result = photzplug.merge([stopped, stopped, member(4.0)])
    assert result.columns["z1_median"] == pytest.approx(4, abs=0.01)
    assert result.pdfs.probability(3.5, 4.5) > 0.95


def test_a_short_run_still_speaks_within_its_range():
    undecided = InMemory(PDFs.from_density(GRID, bells([0.5, 2, 4], 0.1).sum(0, keepdims=True)))
    pdfs = photzplug.merge([member(2.0, grid=SHORT), undecided]).pdfs
    at = [pdfs.probability(z - 0.4, z + 0.4)[0] for z in (0.5, 2, 4)]
    assert at[0] < 0.05 and at[1] > 0.5 and at[2] > 0.25


def test_no_probability_goes_where_no_member_looked():
    pdfs = photzplug.merge([member(1.0, grid=SHORT), member(1.2, grid=SHORT)]).pdfs
    assert pdfs.probability(3.09, 7) == 0  # two steps of the working grid


def test_the_grid_grows_to_hold_a_member_that_reaches_further():
    far = Grid.uniform(0, 12, 0.02)
    result = photzplug.merge([member(9.0, grid=far), member(2, 3)])
    assert result.pdfs.grid.z_range == (0, 12)
    assert result.columns["z1_median"] == pytest.approx(9, abs=0.01)


def test_exact_zeros_do_not_erase_the_product():
    boxes = [InMemory(PDFs.from_density(GRID, 1.0 * (abs(GRID.z - z) < 0.1)[None])) for z in (1, 3)]
    result = photzplug.merge(boxes)
    near = [result.pdfs.probability(z - 0.11, z + 0.11)[0] for z in (1, 3)]
    assert near[0] == pytest.approx(near[1], abs=0.02) and min(near) > 0.25
    assert_allclose(sorted(result.columns[f"z{n}_median"][0] for n in (1, 2)), [1, 3], atol=0.01)
    outvoted = photzplug.merge([*boxes, member(3.0)])
    assert outvoted.columns["z1_median"] == pytest.approx(3, abs=0.01)


def test_a_peak_narrower_than_a_step_survives():
    fine = Grid.uniform(0, 2, 0.0002)
    spike = InMemory(Gaussians(np.array([1.2345]), np.array([1e-5])))
    result = photzplug.merge([member(1.2345, 3e-4, grid=fine), spike])
    assert result.pdfs.probability(1.22, 1.25) > 0.9


@pytest.mark.parametrize("likelihood", [True, False])
def test_a_prior_is_given_to_likelihoods_alone(likelihood):
    shape = bells(0.6, 0.3)
    pz = PDFs.from_ln_likelihood(GRID, np.log(shape + 1e-300))
    exact = {"plugin": "hierarchical", "f_galaxy": [0, 0]}
    members = [InMemory(pz if likelihood else pz.density())] * 3
    result = photzplug.merge(members, prior="volume", cautious_combiner=exact)
    expected = shape * (photzplug.toolkit.comoving_volume(GRID.z) if likelihood else 1)
    assert distance(result.pdfs.values, expected / (expected @ GRID.weights)) < 3e-4


def random_member(rng, ids):
    """Any form, on any grid, with some rows failed, spiky or partly zero."""
    mean, sigma = rng.uniform(0, 6, len(ids)), 10 ** rng.uniform(-4, 0.5, len(ids))
    mean[rng.random(len(ids)) < 0.2] = np.nan
    grid = Grid(np.linspace(rng.uniform(0, 0.5), rng.uniform(2, 7), rng.integers(5, 400)))
    ln_l = -0.5 * ((grid.z - mean[:, None]) / sigma[:, None]) ** 2
    form = rng.integers(3)

    def rows(order):
        if form == 0:
            return InMemory(Gaussians(mean[order], sigma[order]), ids[order])
        make = PDFs.from_ln_likelihood if form == 1 else PDFs.from_density
        return InMemory(make(grid, (ln_l if form == 1 else np.exp(ln_l))[order]), ids[order])

    return rows


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_any_merge_is_normalised_and_ignores_the_order_of_members_and_rows(seed, n_members):
    rng = np.random.default_rng(seed)
    makers = [random_member(rng, rng.permutation(15)[:10]) for _ in range(n_members)]
    result = photzplug.merge([make(np.arange(10)) for make in makers])
    values, present = result.pdfs.values, result.pdfs.present
    assert np.isfinite(values).all() and (values >= 0).all()
    assert_allclose(values @ result.pdfs.grid.weights, present, atol=1e-5)
    assert np.array_equal(present, result.columns["n_members"] > 0)
    assert np.array_equal(present, np.isfinite(result.columns["z1_median"]))

    other = photzplug.merge([make(rng.permutation(10)) for make in rng.permutation(makers)])
    ours, theirs = np.argsort(result.ids), np.argsort(other.ids)
    assert np.array_equal(result.ids[ours], other.ids[theirs])
    assert distance(values[ours], other.pdfs.values[theirs], other.pdfs.grid).max() < 1e-5


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.integers(1, 9))
def test_the_chunk_size_and_the_workers_change_nothing(tmp_path_factory, seed, chunk_rows):
    rng, out = np.random.default_rng(seed), tmp_path_factory.mktemp("chunks")
    members = [random_member(rng, rng.permutation(15)[:10])(np.arange(10)) for _ in range(3)]
    photzplug.Job(out, workers=2, chunk_rows=chunk_rows).merge(members)
    whole = photzplug.merge(members)
    assert summary(out)["id"].tolist() == whole.ids.tolist()
    assert distance(densities(out), whole.pdfs.values, whole.pdfs.grid).max() < 1e-6


def test_files_with_one_name_are_told_apart_and_a_runs_folder_will_do(cli, tmp_path):
    for run in ("x/out", "y/out", "z"):
        (tmp_path / run).mkdir(parents=True)
        EXAMPLES["eazy"][1](tmp_path / run)
        with (tmp_path / run / "a.zout").open("a") as zout:
            zout.write(f"# {run}\n")  # or they would be one run, copied
    given = [tmp_path / "z", tmp_path / "x/out/a.pz", tmp_path / "y/out"]
    lines = cli("merge", *given, "-o", tmp_path / "merged").out.splitlines()
    assert [line.split(":")[0] for line in lines[1:4]] == ["z/a.pz", "x/out/a.pz", "y/out/a.pz"]
    assert summary(tmp_path / "merged")["n_members"].tolist() == [3] * 6

    EXAMPLES["bpz-text"][1](tmp_path / "z")
    assert "name the file" in refused(cli, tmp_path, "merge", *given)


def test_the_limit_on_members():
    most = [member(1.0)] * limits.MAX_MEMBERS
    result = photzplug.merge(most)
    assert result.columns["n_members"] == limits.MAX_MEMBERS
    assert result.columns["z1_median"] == pytest.approx(1, abs=1e-3)
    with pytest.raises(ConfigError, match="65 members, and the limit is 64"):
        photzplug.merge([*most, most[0]])


def test_the_limit_on_grid_nodes(cli, tmp_path):
    z = np.linspace(0, 7, limits.MAX_GRID_NODES)
    finest = qp_file(tmp_path / "finest.hdf5", [1], 2.0, z=z)
    cli(
        "merge",
        finest,
        qp_file(tmp_path / "other.hdf5", [1], 2.1, z=z),
        "--z-step",
        7 / 19_999,
        "-o",
        tmp_path / "fine",
    )
    assert densities(tmp_path / "fine").shape == (1, limits.MAX_GRID_NODES)
    assert "20,000" in refused(cli, tmp_path, "merge", finest, "--z-step", 1e-9)
    over = qp_file(tmp_path / "over.hdf5", [1], 2.0, z=np.r_[z, 7.1])
    error = refused(cli, tmp_path, "merge", finest, over)
    assert "over.hdf5" in error and "20,000" in error
