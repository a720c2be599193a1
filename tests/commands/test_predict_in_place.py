"""`predict` never replaces the model that it reads."""

import pytest
from astropy.table import Table

import photzplug
from photzplug.demo import simulate


def test_the_models_folder_is_no_output(demo_model, tmp_path):
    demo_model.save(tmp_path / "model.hdf5")
    model, table = photzplug.load(tmp_path), Table(simulate(20).catalog)
    with pytest.raises(photzplug.OutputError, match=r"model\.hdf5 is an input"):
        photzplug.Job(tmp_path, overwrite=True).predict(model, table)
    assert [path.name for path in tmp_path.iterdir()] == ["model.hdf5"]
