"""Folders and globs of partitions, with members partitioned alike."""

import shutil

import numpy as np
import pytest
from astropy.table import Table
from in_memory import QUICK_MIXTURE
from job_helpers import (
    assert_same,
    external_options,
    members_of,
    quick_field,
    read_output,
    write_partitions,
)

import photzplug
from photzplug import InputError, Job

PIXELS = ["Norder=0/Dir=0/Npix=4", "Norder=1/Dir=0/Npix=4", "Norder=1/Dir=0/Npix=44"]
LAYOUTS = {
    "fits": (["tile1.fits", "tile2.fits", "tile10.fits"], None),
    "dotted": (["a.north.parquet", "a.south.parquet", "a.west.parquet"], None),
    "numbers": ([f"part.{n}.parquet" for n in range(3)], [f"run{n:03}/photz.pz" for n in range(3)]),
    "folders": (["a.fits", "b.fits", "c.fits"], ["a/photz.pz", "b/photz.pz", "c/photz.pz"]),
    "hats": ([f"dataset/{pixel}.parquet" for pixel in PIXELS], [f"{p}.pz" for p in PIXELS]),
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory, demo_field):
    """The outputs of run and merge on the field in one piece."""
    folder = tmp_path_factory.mktemp("whole")
    Job(folder / "run").run(quick_field(demo_field, folder / "field.toml"))
    Job(folder / "merge").merge(members_of(demo_field))
    return folder


@pytest.fixture
def tiles(demo_field, tmp_path):
    return write_partitions(demo_field, tmp_path, LAYOUTS["fits"][0])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_predict_and_merge(whole, demo_field, cli, tmp_path, layout):
    names, member_names = LAYOUTS[layout]
    catalog, members = write_partitions(demo_field, tmp_path, names, member_names=member_names)
    (catalog / "README.md").write_text("Not a partition.")
    if layout == "hats":
        for name in ("point_map.fits", "partition_info.csv", "dataset/_metadata", "properties"):
            (catalog / name).write_text("not a partition")
    cli("predict", whole / "run", catalog, *external_options(members), "-o", tmp_path / "out")
    assert_same(tmp_path / "out", whole / "run")
    for name in names:
        assert (tmp_path / "out" / "parts" / name.rpartition(".")[0] / "pz.hdf5").is_file()
    cli("merge", *members.values(), "-o", tmp_path / "merged", "--chunk-size", 100)
    assert_same(tmp_path / "merged", whole / "merge")


def test_run_on_globs_with_an_empty_partition(whole, demo_field, tmp_path):
    names = [f"{n}.parquet" for n in (1, 2, 10, 11)]
    catalog, members = write_partitions(demo_field, tmp_path, names, (0, 0, 250, 260, 600))
    globs = {name: folder / "*.pz" for name, folder in members.items()}
    field = quick_field(demo_field, tmp_path / "field.toml", catalog / "*.parquet", globs)
    Job(tmp_path / "out").run(field)
    assert_same(tmp_path / "out", whole / "run")
    last = read_output(whole / "run")["id"][-1]
    assert photzplug.explain(tmp_path / "out", [last]).panel.sources.ids.tolist() == [last]


def test_merge_with_a_partitioned_field(demo_field, tiles, tmp_path):
    for name, inputs in {"whole": (), "parts": tiles}.items():
        Job(tmp_path / name).merge([], quick_field(demo_field, tmp_path / "field.toml", *inputs))
    assert_same(tmp_path / "parts", tmp_path / "whole")


def test_a_partitioned_output_can_be_merged_again(tiles, tmp_path):
    Job(tmp_path / "first").merge(tiles[1])
    Job(tmp_path / "second").merge([tmp_path / "first", tiles[1]["active"]])
    assert len(read_output(tmp_path / "second")["id"]) == 600


def test_rows_without_ids_are_numbered_on(demo_field, tiles, tmp_path):
    field = quick_field(demo_field, tmp_path / "field.toml", tiles[0])
    text = field.read_text().replace('id = "id"', "")
    field.write_text(text.replace("\nstellar =", "\n#").replace("\nactive =", "\n#"))
    Job(tmp_path / "out").run(field)
    last = Table.read(tmp_path / "out" / "parts" / "tile10" / "photoz.fits")
    assert np.array_equal(last["id"], np.arange(260, 600))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("missing", "no file for the partition 'tile2'"),
        ("twice", "both hold P.z. for one partition"),
        ("damaged", r"tile2\.pz is damaged, cut short .* does not fit 10 rows"),
        ("whole", "must be a folder or glob"),
        ("no match", "no partitions there"),
    ],
)
def test_faults_are_named(whole, demo_field, tiles, tmp_path, fault, message):
    catalog, members = tiles
    if fault == "missing":
        for path in members["active"].glob("tile2.*"):
            path.unlink()
    elif fault == "twice":
        for name, folder in members.items():
            shutil.copytree(folder, tmp_path / "both" / name)
        members["active"] = tmp_path / "both"
    elif fault == "damaged":
        path = members["active"] / "tile2.pz"
        path.write_bytes(path.read_bytes()[:-9])
    elif fault == "whole":
        members["active"] = members_of(demo_field)["active"]
    else:
        catalog /= "*.parquet"
    with pytest.raises(InputError, match=message):
        Job(tmp_path / "out").predict(photzplug.load(whole / "run"), catalog, members)
    assert not list(tmp_path.glob("*out*"))


def test_a_merge_drops_no_partition(tiles, tmp_path):
    members = tiles[1]
    with pytest.raises(InputError, match=r"no partition to pair with .*tile2"):
        Job(tmp_path / "out").merge([members["stellar"] / "tile1*.pz", members["active"]])


@pytest.mark.parametrize("command", ["merge", "convert"])
def test_a_member_may_have_empty_partitions(demo_model, demo_field, cli, tmp_path, command):
    catalog = Table.read(demo_field.with_name("catalog.fits"))
    (tmp_path / "in").mkdir()
    for number, rows in enumerate([slice(0), slice(30), slice(0), slice(30, 50)]):
        catalog[rows].write(tmp_path / f"in/tile{number}.fits")
    Job(tmp_path / "first", workers=1).predict(demo_model, tmp_path / "in")
    assert "50 of 50 sources" in cli(command, tmp_path / "first", "-o", tmp_path / "out").out
    assert (
        "no rows"
        in cli(command, tmp_path / "first/parts/tile0", "-o", tmp_path / "no", expect=2).err
    )


def test_a_fit_is_the_same_for_tiles_whose_ids_interleave(demo_field, tmp_path):
    catalog = Table.read(demo_field.with_name("catalog.fits"))
    z = Table.read(demo_field.with_name("truth.fits"))["z_true"]
    noisy = z + np.random.default_rng(0).normal(0, 0.1, len(z))
    member = Table({"id": catalog["id"], "z_phot": noisy, "z_phot_err": np.full(len(z), 0.1)})
    for name, table in {"catalog": catalog, "member": member}.items():
        table.write(tmp_path / f"{name}.fits")
        (tmp_path / name).mkdir()
        for number in range(3):
            table[number::3].write(tmp_path / f"{name}/tile{number}.fits")

    def redshifts(end):
        inputs = {
            "catalog": tmp_path / f"catalog{end}",
            "external": {"m": tmp_path / f"member{end}"},
        }
        model = photzplug.fit(demo_field, fitting={"folds": 2}, estimators=QUICK_MIXTURE, **inputs)
        return model.predict(catalog, {"m": tmp_path / "member.fits"}).columns["z_median"]

    one, tiled = redshifts(".fits"), redshifts("")
    np.testing.assert_allclose(tiled, one, atol=1e-4)
