"""Files are known by their content, and an input is never replaced."""

import shutil

import numpy as np
import pytest
from astropy.table import Table
from merging_helpers import qp_file, refused

import photzplug
from photzplug import InputError, ModelError
from photzplug.demo import simulate
from photzplug.model import encoding


@pytest.fixture
def moved(demo_field, demo_model, tmp_path):
    """A copy of the field in another place, and its model as a colleague would get it."""
    demo_model.save(tmp_path / "model.hdf5")
    folder = shutil.copytree(demo_field.parent, tmp_path / "elsewhere")
    return folder, photzplug.load(tmp_path / "model.hdf5")


def test_a_model_names_no_absolute_path(demo_field, moved, tmp_path):
    assert bytes(demo_field.parent.parent) not in (tmp_path / "model.hdf5").read_bytes()


def test_the_training_catalogue_finds_its_members_under_any_name_or_order(moved):
    folder, model = moved
    Table.read(folder / "catalog.fits")[::-1].write(folder / "renamed.parquet")
    assert model.predict(folder / "renamed.parquet").columns["n_members"].max() == 3


def test_another_field_at_the_training_path_gets_none_of_them(demo_field, tmp_path):
    folder = shutil.copytree(demo_field.parent, tmp_path / "field")
    quick = {"estimators": {"mixture": {"n_members": 1, "n_steps": 20}}, "fitting": {"folds": 2}}
    model = photzplug.fit(folder / "field.toml", workers=1, **quick)
    with (folder / "stellar/photz.pz").open("r+b") as file:
        file.seek(4000)
        file.write(np.float32(12.5).tobytes())
    with pytest.raises(InputError, match=r"photz\.pz has changed.*--external stellar"):
        model.predict(folder / "catalog.fits")
    Table(simulate(600, seed=5).catalog).write(folder / "catalog.fits", overwrite=True)
    assert model.predict(folder / "catalog.fits").columns["n_members"].max() == 1


@pytest.mark.parametrize("second", ["a.hdf5", "copy.hdf5"])
def test_one_file_is_not_two_members(cli, tmp_path, second):
    shutil.copy(qp_file(tmp_path / "a.hdf5", [1], 2.0), tmp_path / "copy.hdf5")
    assert "the same P(z)" in refused(
        cli, tmp_path, "merge", tmp_path / "a.hdf5", tmp_path / second
    )


def test_overwrite_never_replaces_an_input(cli, tmp_path):
    for run, z in (("a", 1.0), ("b", 1.1)):
        (tmp_path / run).mkdir()
        qp_file(tmp_path / run / "tile1.hdf5", [1], z)
    out = tmp_path / "out"
    cli("merge", tmp_path / "a", tmp_path / "b/*.hdf5", "-o", out, expect=None)
    cli("merge", tmp_path / "a/*.hdf5", tmp_path / "b/*.hdf5", "-o", out, "--overwrite")
    before = (out / "parts/tile1/pz.hdf5").read_bytes()
    again = "merge", out / "parts", tmp_path / "b/*.hdf5", "--overwrite"
    assert "is an input" in refused(cli, tmp_path, *again)
    assert (out / "parts/tile1/pz.hdf5").read_bytes() == before

    Table(simulate(100).catalog).write(catalog := tmp_path / "catalog.csv")
    assert "is an input" in cli("init", catalog, "-o", catalog, "--overwrite", expect=2).err


def test_a_plugins_newer_state_is_refused(demo_model):
    arrays = []
    node = encoding.encode(demo_model.final_chain.priors[""], arrays)
    with pytest.raises(ModelError, match="newer version"):
        encoding.decode(node | {"state_version": 99}, arrays)
