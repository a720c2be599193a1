"""n(z) against simulations whose truth is known, and the command's files."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.io.votable.ucd import check_ucd
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

import photzplug
from photzplug import Flag, Grid, InputError, PDFs, Result
from photzplug.nz import census, rows

GRID = Grid.uniform(0, 3, 0.02)
RELEASED = Path(__file__).parents[1] / "fixtures" / "model1-output1"


def observe(z, sigma, seed=0, prior=None):
    """Gaussian likelihoods of noisy measurements, or posteriors if there is a prior."""
    seen = z + sigma * np.random.default_rng(seed).standard_normal(len(z))
    ln_l = -0.5 * ((GRID.z - seen[:, None]) / sigma) ** 2
    if prior is not None:
        return Result.of(PDFs.from_density(GRID, np.exp(ln_l) * prior), np.arange(len(z)))
    pdfs = PDFs.from_ln_likelihood(GRID, ln_l)
    return Result(pdfs, Result.of(pdfs.density(), np.arange(len(z))).columns)


def gaussian(mean, sigma):
    return np.exp(-0.5 * ((GRID.z - mean) / sigma) ** 2)


def spread(found, density):
    centres = (found.edges[1:] + found.edges[:-1]) / 2
    return np.sqrt(np.cov(centres, aweights=density * np.diff(found.edges), ddof=0))


@given(st.lists(st.floats(0, 5), min_size=3, max_size=8), st.floats(0.01, 1))
def test_cells_hold_the_integral_of_the_density(values, step):
    grid, edges = Grid(0.3 + np.arange(len(values)) ** 1.2), np.arange(0, 12, step)
    pdfs = PDFs.from_density(grid, np.tile(np.add(values, 0.1), (len(edges) - 1, 1)))
    masses = pdfs.values[0] @ census.cell_weights(grid, tuple(edges))
    assert masses == pytest.approx(pdfs.probability(edges[:-1], edges[1:]), abs=1e-5)


def test_likelihoods_are_deconvolved_and_bins_lose_their_eddington_bias():
    z = np.random.default_rng(1).normal(1.2, 0.2, 3000)
    result = observe(z, 0.2)
    whole = photzplug.infer_nz(result)
    assert spread(whole, whole.stack[0]) == pytest.approx(0.2 * np.sqrt(3), rel=0.05)
    assert spread(whole, whole.density[0]) == pytest.approx(0.2, rel=0.1)
    top = photzplug.infer_nz(result, "z1_median > 1.5").summary[0]
    truth = z[result.columns["z1_median"] > 1.5].mean()
    assert top["z_mean_of_stack"] - truth > 0.15
    assert top["z_mean"] == pytest.approx(truth, abs=0.03)


def test_calibrated_pz_stay_unbiased_under_a_cut_on_photo_z():
    z = np.random.default_rng(2).normal(1.2, 0.3, 4000)
    result = observe(z, 0.2, prior=gaussian(1.2, 0.3))
    result.columns["z_spec"][::4] = z[::4]
    found = photzplug.infer_nz(result, bins=[0, 1, 1.4, 3])
    places = np.digitize(result.columns["z1_median"], [1, 1.4])
    for place, row in enumerate(found.summary):
        assert abs(row["z_mean"] - z[places == place].mean()) < 2.5 * row["z_mean_error"] < 0.04
        true = np.histogram(z[places == place], found.edges)[0] / np.diff(found.edges)
        inside = (found.band["l95"][place] <= true) & (true <= found.band["u95"][place])
        assert inside[true > 0].mean() > 0.8
    assert found.density @ np.diff(found.edges) == pytest.approx(np.bincount(places))


def test_spectra_reveal_a_selection_that_the_photometry_knows_nothing_of():
    rng = np.random.default_rng(3)
    z = rng.normal(1.2, 0.3, 6000)
    result = observe(z, 0.3, prior=gaussian(1.2, 0.3))
    result.columns["z_spec"][::4] = z[::4]
    loud = result.columns["loud"] = z + rng.normal(0, 0.3, len(z)) > 1.4
    row = photzplug.infer_nz(result, "loud").summary[0]
    assert abs(row["z_mean"] - z[loud].mean()) < 0.3 * abs(row["z_mean_of_stack"] - z[loud].mean())


@pytest.mark.parametrize("where", ["z_best > 1.3", "log_mass > 10.3", "not z_spec < 1.3", "mask"])
def test_a_cut_that_uses_the_spectra_does_not_move_the_other_sources(where):
    z = np.random.default_rng(11).normal(1.2, 0.3, 2000)
    result = observe(z, 0.3, prior=gaussian(1.2, 0.3))
    columns = result.columns
    columns["z_spec"][::2] = columns["z_best"][::2] = z[::2]
    columns["log_mass"] = columns["log_mass_l68"] = columns["log_mass_u68"] = 9 + columns["z_best"]
    chosen = ~(columns["z_spec" if "z_spec" in where else "z_best"] < 1.3)
    row = photzplug.infer_nz(result, chosen if where == "mask" else where).summary[0]
    assert row["z_mean"] == pytest.approx(z[chosen].mean(), abs=0.015)


def test_the_band_widens_outside_the_training_data():
    z = np.random.default_rng(4).normal(1.2, 0.3, 1000)
    result = observe(z, 0.05, prior=gaussian(1.2, 0.3))
    result.columns["z_spec"][:300] = z[:300]
    inside = photzplug.infer_nz(result).summary["z_mean_error"][0]
    result.columns["flags"][300:] |= Flag.OUTSIDE_TRAINING.value
    assert photzplug.infer_nz(result).summary["z_mean_error"][0] > 3 * inside


def with_faint_sources(z_faint, z_seen, sigma):
    """1,500 spectra around z = 0.8, and sources outside them that look as if at `z_seen`."""
    z = np.r_[np.random.default_rng(6).normal(0.8, 0.25, 1500).clip(0.05), z_seen]
    result = observe(z, sigma, prior=gaussian(0.8, 0.25) + 1e-4)
    result.columns["z_spec"][:1500] = z[:1500]
    result.columns["flags"][1500:] |= Flag.OUTSIDE_TRAINING.value
    found = photzplug.infer_nz(result, "isnan(z_spec)")
    return found, np.histogram(z_faint, found.edges)[0] / np.diff(found.edges)


def test_the_spectras_prior_is_weakened_only_for_sources_that_lie_elsewhere():
    alike = np.random.default_rng(7).normal(0.8, 0.25, 1500)
    row = with_faint_sources(alike, alike, 0.2)[0].summary[0]
    assert row["z_mean"] == pytest.approx(row["z_mean_of_stack"], abs=0.005)
    row = with_faint_sources(alike + 0.6, alike + 0.6, 0.2)[0].summary[0]
    assert row["z_mean_of_stack"] + 0.01 < row["z_mean"] < 1.4


def test_the_band_holds_a_tail_that_sharp_pz_outside_the_training_data_rule_out():
    rng = np.random.default_rng(8)
    seen = rng.normal(0.9, 0.02, 4000)
    z = seen + rng.exponential(0.08, len(seen)) * (rng.random(len(seen)) < 0.5)
    found, true = with_faint_sources(z, seen, 0.03)
    assert (true <= found.band["u95"][0])[true > 0.01 * true.max()].mean() > 0.85


def test_doubtful_sources_widen_the_limits_of_the_mean_most_toward_high_redshift():
    result = observe(np.random.default_rng(9).normal(0.5, 0.1, 500), 0.05, prior=1)

    def limits(chance):
        result.columns["p_outlier"] = np.full(500, chance)
        row = photzplug.infer_nz(result).summary[0]
        return row["z_mean_l95"] - row["z_mean"], row["z_mean_u95"] - row["z_mean"]

    sure, doubtful = limits(0.003), limits(0.3)
    assert doubtful[1] > 2 * sure[1] and doubtful[1] > -1.5 * doubtful[0]


def test_sources_inside_the_training_data_share_the_doubt_of_a_catalogue_that_is_not():
    z = np.random.default_rng(10).normal(1.2, 0.3, 3000)
    result = observe(z, 0.05, prior=gaussian(1.2, 0.3))
    result.columns["z_spec"][:1000] = z[:1000]
    fair = photzplug.infer_nz(result, "id < 2000").summary["z_mean_error"][0]
    result.columns["flags"][2000:] |= Flag.OUTSIDE_TRAINING.value
    assert photzplug.infer_nz(result, "id < 2000").summary["z_mean_error"][0] > 3 * fair


def test_spectra_count_exactly_and_stars_not_at_all():
    result = observe(np.full(5, 1.0), 0.1, prior=1)
    result.columns["z_spec"][:] = 0.5, 0.5, 4.0, 0.0001, np.nan
    result.columns["flags"][[0, 4]] |= Flag.STAR.value
    found = photzplug.infer_nz(result)
    counts = np.histogram([0.5, 0.5, 4.0], found.edges)[0]
    assert found.density[0] * np.diff(found.edges) == pytest.approx(counts)
    assert found.notes == ["Left out: 2 selected rows that are stars."]


def test_the_mean_is_not_rounded_to_the_cells():
    result = observe(np.full(4, 1.0), 0.1, prior=1)
    result.columns["z_spec"][:] = 0.01, 0.02, 0.03, 0.04
    assert photzplug.infer_nz(result, step=0.1).summary["z_mean"][0] == pytest.approx(0.025)


def test_sources_beyond_the_grid_do_not_move_the_rest():
    z = np.random.default_rng(6).uniform(0.5, 2.5, 3000)
    result = observe(z, 0.05, prior=1)
    result.columns["z_spec"][:1000] = 5.0
    result.columns["flags"][:1500] |= Flag.OFF_GRID.value
    found = photzplug.infer_nz(result, "id >= 0")
    assert found.notes == ["Left out: 500 selected rows that may lie beyond the output's grid."]
    assert found.summary["z_mean"][0] == pytest.approx(np.r_[[5] * 1000, z[1500:]].mean(), abs=0.01)


def test_neither_chunks_nor_sampling_change_the_answer(monkeypatch):
    result = observe(np.random.default_rng(5).normal(1.2, 0.2, 2000), 0.1)
    everyone = photzplug.infer_nz(result).summary["z_mean"][0]
    monkeypatch.setattr(census, "SAMPLED_ROWS", 500)
    sampled = photzplug.infer_nz(result)
    monkeypatch.setattr(rows, "_CHUNK_ROWS", 130)
    assert photzplug.infer_nz(result).density == pytest.approx(sampled.density, rel=1e-3, abs=0.01)
    assert sampled.summary["z_mean"][0] == pytest.approx(everyone, abs=0.01)


def test_the_command_writes_tables_a_figure_and_qp_files(cli, tmp_path):
    qp = pytest.importorskip("qp")
    out = tmp_path / "nz"
    command = ["nz", RELEASED / "output", "--bins", "0,0.8,inf", "--where", "id > 0", "-o", out]
    assert "0.8 ≤ z1_median < inf" in cli(*command).out
    table, bins = Table.read(out / "nz.fits"), Table.read(out / "bins.fits")
    totals = np.bincount(table["bin"], table["nz"] * (table["z_high"] - table["z_low"]))
    assert totals == pytest.approx(bins["n_sources"])
    assert np.ravel(qp.read(str(out / "nz.hdf5")).mean()) == pytest.approx(bins["z_mean"], abs=0.01)
    assert (bins["z_mean_l95"] < bins["z_mean"]).all() and (
        bins["z_mean"] < bins["z_mean_u95"]
    ).all()
    for name in ("nz.fits", "bins.fits"):
        header = fits.getheader(out / name, 1)
        assert header["BIN1"] == "(id > 0) and 0.8 <= z1_median < inf"
        for place in range(1, header["TFIELDS"] + 1):
            assert header[f"TCOMM{place}"] and check_ucd(header[f"TUCD{place}"], True)
    assert qp.read(str(out / "nz_draws.hdf5")).npdf == 800
    assert photzplug.infer_nz(RELEASED / "compact").to_qp().npdf == 1
    assert (out / "nz.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in cli(*command, expect=2).err


def test_partitions_add_up(tmp_path):
    for name in ("a", "b/c"):
        shutil.copytree(RELEASED / "output", tmp_path / "parts" / name)
    (tmp_path / "parts/empty").mkdir()
    Table.read(RELEASED / "output/photoz.fits")[:0].write(tmp_path / "parts/empty/photoz.fits")
    once, twice = photzplug.infer_nz(RELEASED / "output"), photzplug.infer_nz(tmp_path)
    assert twice.stack == pytest.approx(2 * once.stack)


def test_ids_may_mix_numbers_and_text(cli, tmp_path):
    (tmp_path / "a.csv").write_text("id,z_phot,z_phot_err\n12,1,0.1\n12B,1,0.1\n")
    cli("convert", tmp_path / "a.csv", "-o", tmp_path / "out")
    assert photzplug.infer_nz(tmp_path / "out").summary["n_sources"][0] == 2


def test_an_output_is_never_replaced_and_a_sorted_summary_is_refused(cli, tmp_path):
    out = shutil.copytree(RELEASED / "output", tmp_path / "out")
    assert "another command's" in cli("nz", out, "-o", out, "--overwrite", expect=2).err
    Table.read(out / "photoz.fits")[::-1].write(out / "photoz.fits", overwrite=True)
    with pytest.raises(InputError, match="rows are not those"):
        photzplug.infer_nz(out)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--bins", "4"], "increasing edges"),
        (["--bins", "1,0.5"], "increasing edges"),
        (["--bins", "0,9,10"], "no source"),
        (["--step", "0"], "step"),
        (["--by", "z_best"], "give the edges"),
    ],
)
def test_bad_options_are_named(cli, tmp_path, options, message):
    assert message in cli("nz", RELEASED / "output", *options, "-o", tmp_path / "nz", expect=2).err
    assert not list(tmp_path.iterdir())
