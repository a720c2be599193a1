"""Files that earlier versions wrote. If one of these fails, mend the code and keep the file."""

import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import photzplug
from photzplug.storage.names import MODEL_FORMAT_VERSION, OUTPUT_FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"
CURRENT = FIXTURES / f"model{MODEL_FORMAT_VERSION}-output{OUTPUT_FORMAT_VERSION}"
every_format = pytest.mark.parametrize(
    "folder", sorted({CURRENT, *FIXTURES.glob("model*")}), ids=lambda folder: folder.name
)


def predict(model, folder):
    with np.load(folder / "catalog.npz") as catalog, np.load(folder / "stellar.npz") as fits:
        grid = photzplug.Grid(fits["z"])
        stellar = photzplug.PDFs.from_ln_likelihood(grid, fits["ln_likelihood"])
        return model.predict(dict(catalog), {"stellar": stellar})


@every_format
def test_an_earlier_model_predicts_what_it_did(folder):
    found = predict(photzplug.load(folder / "output"), folder)
    saved = photzplug.read_result(folder / "output")
    assert found.columns["n_members"].max() == 3
    np.testing.assert_allclose(found.pdfs.values, saved.pdfs.values, rtol=5e-3, atol=2e-3)
    for name in ("id", "z_median", "z_l68", "z_u68", "n_members", "ir_agn", "z_spec"):
        np.testing.assert_allclose(found.columns[name], saved.columns[name], atol=2e-3)


@every_format
@pytest.mark.parametrize(
    ("recipe", "model"), [("default", "output"), ("duncan2018", "hard/duncan2018.hdf5")]
)
@pytest.mark.parametrize("saved_again", [False, True])
def test_it_does_so_for_faint_and_far_off_sources(folder, recipe, model, saved_again, tmp_path):
    model = photzplug.load(folder / model)
    if saved_again:
        model.save(tmp_path / "again.hdf5")
        model = photzplug.load(tmp_path / "again.hdf5")
    found = predict(model, folder / "hard")
    with np.load(folder / "hard/expected.npz") as expected:
        np.testing.assert_allclose(found.pdfs.values, expected[recipe], rtol=2e-3, atol=1e-4)
        assert (found.columns["flags"] % 128 == expected[f"{recipe}_flags"] % 128).all()


def test_an_earlier_output_can_be_merged_by_its_ids():
    old = FIXTURES / "model1-output1"
    assert photzplug.merge([old / "output", old / "compact"]).ids.tolist() == list(range(1, 31))


@every_format
@pytest.mark.parametrize("name", ["output", "compact"])
def test_an_earlier_output_agrees_with_its_summary(folder, name):
    saved = photzplug.read_result(folder / name)
    assert len(saved) == 30 and saved.pdfs.present.all()
    np.testing.assert_allclose(
        saved.pdfs.quantiles(0.5)[:, 0], saved.columns["z_median"], atol=0.01
    )


@pytest.mark.parametrize(
    ("name", "key", "read"),
    [
        ("model.hdf5", "photzplug_model_version", photzplug.load),
        ("pz.hdf5", "photzplug_format_version", photzplug.read_result),
    ],
)
def test_a_newer_format_is_refused(name, key, read, tmp_path):
    folder = shutil.copytree(CURRENT / "output", tmp_path / "output")
    with h5py.File(folder / name, "r+") as file:
        file.attrs[key] += 1
    with pytest.raises(photzplug.PhotzplugError, match=f"{name}.*format.*Upgrade photzplug"):
        read(folder)


@every_format
def test_the_fixtures_are_small_and_name_no_path(folder):
    contents = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert 0 < sum(map(len, contents)) < 700_000
    assert not any(re.search(rb'"/\w+/\w', content) for content in contents)
