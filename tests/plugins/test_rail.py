"""The stages in real RAIL, on part of the DC2 sample that it ships."""

import json
import os
import subprocess
import sys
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

from photzplug.plugins.rail import (
    PhotzplugEstimator,
    PhotzplugEstimator1,
    PhotzplugInformer,
    PhotzplugInformer1,
)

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


def from_guide(label):
    guide = (Path(__file__).parents[2] / "docs/rail.md").read_text()
    return guide.split(f"<!-- {label} -->\n```")[1].split("```")[0].partition("\n")[2]


def on_disk(table, name):
    return TableHandle(name, path=tables_io.write(table, name, "hdf5"))


def scatter(ensemble):
    return 1.48 * np.nanmedian(np.abs(np.ravel(ensemble.ancil["zmode"]) - Z) / (1 + Z))


def test_inform_and_estimate_in_memory_and_in_chunks():
    names = {"training_table": TRAINING, "test_table": TEST}
    exec(from_guide("rail"), names)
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

    shifted = {
        "photometry": TEST["photometry"] | {"mag_r_lsst": TEST["photometry"]["mag_r_lsst"] + 2}
    }

    def estimate(**options):
        return (
            PhotzplugEstimator.make_stage(name="shifted", model=model, **options)
            .estimate(shifted)
            .data
        )

    with pytest.raises(photzplug.InputError, match="mag_r_lsst"):
        estimate()
    assert scatter(estimate(accept_zero_points=True)) > 2 * scatter(whole)
    corrected = estimate(zero_points={"mag_r_lsst": -2.0})
    np.testing.assert_allclose(corrected.ancil["zmedian"], whole.ancil["zmedian"], atol=0.01)


def test_filters_stand_in_for_spectra():
    table = {"photometry": {k: v for k, v in TEST["photometry"].items() if k != "redshift"}}
    names = {"test_table": table}
    exec(from_guide("no spectra"), names)
    assert names["ensemble"].npdf == len(Z) and scatter(names["ensemble"]) < 0.1
    for options, message in [
        ({"filters": names["filters"]}, 'redshift_col=""'),
        ({"filters": {"r": "sdss_r0"}}, "'r' is not one of the bands"),
    ]:
        with pytest.raises(photzplug.PhotzplugError, match=message):
            PhotzplugInformer.make_stage(name="refused", **options).inform(table)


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


def test_ceci_runs_the_guides_pipeline_with_members_first():
    tables_io.write(dc2("training", 25), "training", "hdf5")
    tables_io.write(TEST, "test", "hdf5")
    brief = QUICK | {"estimators": {"mixture": {"n_members": 1, "n_steps": 50}}}
    for name in ("pipeline.yml", "config.yml"):
        Path(name).write_text(from_guide(name).replace("{fitting: {folds: 2}}", json.dumps(brief)))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command, environment = ["ceci", "pipeline.yml"], os.environ | {"PATH": path}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert not done.returncode, [done.stderr, *map(Path.read_text, Path("logs").iterdir())]
    hybrid, model = qp.read("hybrid.hdf5"), photzplug.load("hybrid_model.hdf5")
    direct = model.predict(TEST["photometry"], {"member_1": "other_test.hdf5"})
    np.testing.assert_array_equal(hybrid.ancil["id"], IDS)
    np.testing.assert_array_equal(np.ravel(hybrid.metadata["xvals"]), model.grid.z)
    np.testing.assert_allclose(hybrid.objdata["yvals"], direct.pdfs.values, 2e-3, 1e-3)
    assert np.median(hybrid.ancil["n_members"]) == 2


def test_text_ids_a_shuffled_member_and_the_models_own_grid(monkeypatch):
    def named(table):
        ids = np.array([f"s{number}" for number in range(len(table["photometry"]["id"]))], "S")
        return {"photometry": table["photometry"] | {"id": ids}}

    def member(table, order, name):
        columns = {key: values[order] for key, values in table["photometry"].items()}
        z = columns["redshift"] + np.random.default_rng(0).normal(0, 0.1, len(order))
        data = {"loc": z[:, None], "scale": np.full((len(z), 1), 0.1)}
        qp.Ensemble(qp.stats.norm, data=data, ancil={"id": columns["id"]}).write_to(name)
        return name

    training, test = named(dc2("training", 25)), named(TEST)
    seen = member(training, np.arange(400), "seen.hdf5")
    new = member(test, np.arange(len(Z))[:199:-1], "new.hdf5")  # none of the first chunk
    options = {"settings": QUICK, "external": {"member_1": {"kind": "template"}}, "zmax": 4.0}
    informer = PhotzplugInformer1.make_stage(name="inform", id_col="id", member_1=seen, **options)
    model = informer.inform(training)
    direct = model.data.predict(test["photometry"], {"member_1": new})

    joined, predict = [], photzplug.Model.predict

    def spy(self, data, external, **options):
        joined.append(len(external["member_1"]))
        return predict(self, data, external, **options)

    monkeypatch.setattr(photzplug.Model, "predict", spy)
    options = {"model": model.path, "chunk_size": 200}
    stage = PhotzplugEstimator1.make_stage(name="hybrid", member_1=new, **options)
    hybrid = stage.estimate(on_disk(test, "test")).data
    assert max(joined) == 200 and model.data.grid.z[-1] == 4
    assert np.array_equal(hybrid.ancil["id"].astype("S"), test["photometry"]["id"])
    np.testing.assert_allclose(hybrid.objdata["yvals"], direct.pdfs.values, 2e-3, 1e-3)

    low = PhotzplugEstimator1.make_stage(name="low", member_1=new, zmax=1.0, **options)
    flagged = (low.estimate(test).data.ancil["flags"] & photzplug.Flag.OFF_GRID.value) > 0
    z_median = direct.columns["z_median"]
    assert flagged[z_median > 1].all() and flagged[z_median < 0.5].mean() < 0.2

    strangers = member(TEST, np.arange(50), "strangers.hdf5")
    with pytest.raises(photzplug.InputError, match="no id in common"):
        PhotzplugEstimator1.make_stage(name="other", member_1=strangers, **options).estimate(test)


def test_a_member_that_is_not_yet_written_is_told_how_to_be_declared():
    stage = PhotzplugInformer.make_stage(name="inform", external={"other": "later.hdf5"})
    with pytest.raises(photzplug.InputError, match=r"PhotzplugInformer1.*member_1"):
        stage.inform(TRAINING)
