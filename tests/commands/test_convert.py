"""`convert` and `inspect`, on the real codes' files and on made ones."""

import numpy as np
import pytest
from merging_helpers import GRID, densities, distance, summary
from numpy.testing import assert_allclose
from pz_reading import EXAMPLES, IDS, MEAN, density
from real_samples import SAMPLES, expected, share_off_the_grid

import photzplug
from photzplug import Flag


@pytest.mark.parametrize(("file", "format", "likelihood", "column"), SAMPLES)
def test_every_sample_converts_to_its_medians(
    cli, shared, tmp_path, file, format, likelihood, column
):
    path = shared / "samples" / file
    ids, ok, z = expected(path, column)
    if "quant" in file:  # qp's own median of id 444 lies below the file's 0.43 quantile
        z[ids == 444] = expected(shared / "samples/qp/interp", column)[2][ids == 444]
    cli("convert", path, "-o", tmp_path)
    table, original = summary(tmp_path), photzplug.read_pz(path)
    assert table["id"].tolist() == original.ids.tolist()
    rows = np.flatnonzero(np.isin(table["id"], ids))
    assert (table["n_members"][rows] == ok).all()
    assert (table["flags"][rows] & Flag.NO_PZ == np.where(ok, 0, Flag.NO_PZ)).all()
    assert np.isnan(densities(tmp_path)[rows][~ok]).all()

    written = photzplug.read_pz(tmp_path)
    pdfs = written.read(rows)
    assert (pdfs.likelihood, written.kind) == (likelihood, original.kind)
    off = np.broadcast_to(share_off_the_grid(original.read(rows)), len(z))
    # In a valley a sliver of probability moves the median far, so it may be near in either sense.
    near_in_z = np.abs(table["z_median"][rows] - z) < 0.01
    near_in_probability = np.abs(pdfs.scores(np.nan_to_num(z))["pit"] - 0.5) < 0.003 + off
    assert (near_in_z | near_in_probability)[ok & (off < 0.05)].all()


def test_a_missing_row_shifts_none_of_the_others(cli, shared, tmp_path):
    path = shared / "samples/eazy_c/two_short/photz.pz"
    ids, ok, z = expected(path, "z_mode_chi2")
    cli("convert", path, "-o", tmp_path)
    table = summary(tmp_path)
    assert table["id"].tolist() == ids.tolist() and (table["n_members"] == ok).all()
    near = np.abs(GRID.z - z[ok, None]) < 0.011 * (1 + z[ok, None])
    rows = densities(tmp_path)[ok]
    assert ((rows * near).max(axis=1) > 0.7 * rows.max(axis=1)).all()


def test_no_folder_of_samples_is_left_out(shared):
    samples = shared / "samples"
    paths = [samples / file for file, *_ in [*SAMPLES, ["eazy_c/two_short"]]]
    tested = {path if path.is_dir() else path.parent for path in paths}
    assert tested == {path.parent for path in samples.rglob("expected.csv")}


def test_one_merge_takes_all_the_samples(cli, shared, tmp_path):
    paths = [shared / "samples" / file for file, *_ in SAMPLES]
    done = cli("merge", *paths, "-o", tmp_path)
    assert done.out.count("122 rows matched") == len(paths)
    readers = list(map(photzplug.read_pz, paths))
    members = [reader.read(np.arange(122)).on(GRID) for reader in readers]
    table = summary(tmp_path)
    assert table["id"].tolist() == readers[0].ids.tolist()
    assert (table["n_members"] == sum(pdfs.present for pdfs in members)).all()
    assert_allclose(densities(tmp_path) @ photzplug.load(tmp_path).grid.weights, 1, atol=1e-5)
    typical = np.nanmedian([pdfs.quantiles(0.5)[:, 0] for pdfs in members], axis=0)
    assert np.median(np.abs(table["z1_median"] - typical)) < 0.05


@pytest.mark.parametrize("name", EXAMPLES)
def test_nothing_is_added_and_converting_twice_changes_nothing(cli, tmp_path, name):
    path = EXAMPLES[name][1](tmp_path)
    cli("convert", path, "-o", tmp_path / "once")
    cli("convert", tmp_path / "once", "-o", tmp_path / "twice")
    assert summary(tmp_path / "twice")["id"].tolist() == IDS.tolist()
    assert distance(densities(tmp_path / "once"), density(GRID.z)).max() < 0.015
    assert distance(densities(tmp_path / "once"), densities(tmp_path / "twice")).max() < 1e-5
    ranges = [photzplug.read_pz(tmp_path / n).read(np.arange(1)).z_range for n in ("once", "twice")]
    own = getattr(photzplug.read_pz(path).read(np.arange(1)), "z_range", None)
    assert ranges[0] == ranges[1] == pytest.approx(own or ranges[0])


def test_a_converted_chi_square_merges_like_the_original(cli, demo_field, tmp_path):
    """Calibration flattens these fits, so a lost tail shows, as well as a second prior."""
    originals = [demo_field.parent / name / "photz.pz" for name in ("stellar", "active")]
    for path in originals:
        cli("convert", path, "-o", tmp_path / path.parent.name)
    converted = [tmp_path / path.parent.name for path in originals]
    for settings in ({"field": demo_field}, {"prior": "volume"}):
        settings["grid"] = {"step": 0.01}  # so that both work on the same nodes
        before, after = (photzplug.merge(files, **settings) for files in (originals, converted))
        gaps = distance(before.pdfs.values, after.pdfs.values)
        assert np.median(gaps) < 0.02 and gaps.max() < 0.15
    pair = (photzplug.read_pz(files[0]).read(np.arange(600)) for files in (originals, converted))
    assert np.median(distance(*(pdfs.temper(1 / 30).on(GRID).values for pdfs in pair))) < 0.02


def test_options_reach_the_format_and_the_grid(cli, tmp_path):
    path = EXAMPLES["bpz-hdf5"][1](tmp_path)
    names = ["--format", "array", "--option", "values=/PDF", "--option", "z=ZGRID"]
    cli("convert", path, *names, "--z-max", 4, "--z-step", 0.05, "-o", tmp_path / "out")
    assert densities(tmp_path / "out").shape == (6, 81)
    assert_allclose(summary(tmp_path / "out")["z_median"], MEAN, atol=0.005)
    assert "101 nodes from 0 to 5" in cli("inspect", path, *names).out


def described(cli, path):
    lines = cli("inspect", path).out.split("\n\n")[0].splitlines()
    return {label: text.strip() for label, _, text in (line.partition("  ") for line in lines)}


def test_inspect_describes_a_catalogue_a_field_a_file_and_a_model(
    cli, demo_field, demo_model, tmp_path
):
    folder = demo_field.parent
    catalog = described(cli, folder / "catalog.fits")
    assert (catalog["format"], catalog["rows"], catalog["id"]) == ("fits", "600", "int64")
    assert "folds = 3" in described(cli, demo_field)["fitting"]
    pz = described(cli, folder / "stellar/photz.pz")
    assert "EAZY" in pz["P(z) format"] and pz["values"].startswith("likelihoods")
    assert "Give" in described(cli, folder / "stellar/photz.zout")["note"]
    demo_model.save(tmp_path / "model.hdf5")
    model = described(cli, tmp_path / "model.hdf5")
    assert model["members"] == "mixture (trained), stellar (template), active (template)"
    assert model["training rows"].endswith("in 3 folds")


def test_inspect_describes_every_sample(cli, shared):
    for file, _, likelihood, _ in SAMPLES:
        lines = described(cli, shared / "samples" / file)
        assert lines["rows"] == "122" and lines["values"].startswith("likelihood") == likelihood
