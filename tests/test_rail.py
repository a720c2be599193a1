"""The stages in real RAIL, on part of the DC2 sample that it ships."""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest

import photzplug

pytest.importorskip("rail.estimation.estimator")

import qp
import tables_io
from rail.core.data import TableHandle
from rail.estimation.algos.random_gauss import RandomGaussEstimator, RandomGaussInformer

from photzplug.plugins.rail import PhotzplugEstimator, PhotzplugInformer

QUICK = {"fitting": {"folds": 2}, "estimators": {"mixture": {"n_members": 2}}}


def dc2(part, step):
    name = f"rail/examples_data/testdata/test_dc2_{part}_9816.hdf5"
    table = tables_io.read(str(distribution("pz-rail-base").locate_file(name)))["photometry"]
    return {"photometry": {key: values[::step] for key, values in table.items()}}


TRAINING, TEST = dc2("training", 10), dc2("validation", 40)
Z, IDS = TEST["photometry"]["redshift"], TEST["photometry"]["id"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def on_disk(table, name):
    return TableHandle(name, path=tables_io.write(table, name, "hdf5"))


def scatter(ensemble):
    return 1.48 * np.nanmedian(np.abs(np.ravel(ensemble.ancil["zmode"]) - Z) / (1 + Z))


def test_inform_and_estimate_in_memory_and_in_chunks():
    guide = (Path(__file__).parents[1] / "docs/python.md").read_text()
    names = {"training_table": TRAINING, "test_table": TEST}
    exec(guide.split("<!-- rail -->\n```python")[1].split("```")[0], names)
    model, whole = names["model"], names["ensemble"]
    assert whole.npdf == len(Z) and scatter(whole) < 0.05
    np.testing.assert_array_equal(whole.ancil["redshift"], Z)

    options = {"chunk_size": 200, "calculated_point_estimates": ["zmean"], "id_col": "id"}
    stage = PhotzplugEstimator.make_stage(name="chunks", model=model.path, **options)
    chunked = qp.read(stage.estimate(on_disk(TEST, "test")).path)
    np.testing.assert_array_equal(chunked.ancil["id"], IDS)
    assert np.nanmedian(np.abs(np.ravel(chunked.ancil["zmean"]) - Z)) < 0.1
    direct = photzplug.load(model.path).predict(TEST["photometry"]).pdfs.values
    for ensemble in (whole, chunked):
        np.testing.assert_allclose(ensemble.objdata["yvals"], direct, rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("id_col", ["id", "object_id"])
def test_rails_outputs_serve_as_members(id_col):
    other = RandomGaussInformer.make_stage(name="inform_other").inform(TRAINING)
    seen, new = (
        RandomGaussEstimator.make_stage(name=name, model=other, id_col=id_col).estimate(table)
        for name, table in (("seen", TRAINING), ("new", TEST))
    )
    member = {"other": {"path": seen.path, "out_of_fold": True}}
    options = {"settings": QUICK, "id_col": id_col, "zmax": 3.0, "nzbins": 151}
    model = PhotzplugInformer.make_stage(name="inform", external=member, **options).inform(TRAINING)

    def estimate(path):
        options = {"external": {"other": path}, "chunk_size": 200, "zmax": 3.0, "nzbins": 151}
        stage = PhotzplugEstimator.make_stage(name="hybrid", model=model, **options)
        return stage.estimate(on_disk(TEST, "test")).data

    hybrid = estimate({"path": new.path, "out_of_fold": True})
    # This member is noise, and the hybrid learns to distrust it.
    assert np.median(hybrid.ancil["n_members"]) == 2 and scatter(hybrid) < 0.05
    direct = model.data.predict(TEST["photometry"], {"other": new.data}).pdfs.values
    np.testing.assert_allclose(hybrid.objdata["yvals"], direct, rtol=2e-3, atol=1e-3)
    if id_col == "id":
        new.data[np.arange(len(Z))[::-1]].write_to("reversed.hdf5")
        np.testing.assert_allclose(estimate("reversed.hdf5").objdata["yvals"], direct, 2e-3, 1e-3)
    else:
        with pytest.raises(photzplug.InputError, match="paired by position"):
            estimate(seen.path)
