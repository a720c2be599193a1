"""Whole fits on real data."""

import numpy as np
import pytest
from astropy.table import Table

import photzplug


@pytest.mark.parametrize("name", ["stripe82", "atlas"])
def test_for_agn_the_hybrid_has_fewer_outliers_than_the_templates(shared, name):
    field = shared / "fields" / name / "field.toml"
    model = photzplug.fit(field, recipe="duncan2018", fitting={"folds": 3}, workers=1)
    scores = model.metrics["consensus"]
    for population in model.selectors:
        hybrid, template = (scores[kind][population] for kind in ("hybrid", "template"))
        assert hybrid["outliers"] < template["outliers"], population


@pytest.mark.parametrize(("origin", "n_scored"), [({}, 0), ({"out_of_fold": True}, 100)])
def test_a_gpzpp_model_is_a_member_whose_training_set_must_be_stated(shared, origin, n_scored):
    folder, bands = shared / "gpz-vectors", ["f125w", "f160w", "f606w", "f814w"]
    catalog = Table.read(folder / "vc_features_input.txt", format="ascii")[:100]
    features = [f"column:f_{kind}_{band}" for kind in ("lnerr", "mag") for band in bands]
    entry = {"plugin": "gpzpp", "path": folder / "vc_features_model.dat", "features": features}
    field = {"catalog": catalog, "id": "id", "z_spec": "z_spec", "fitting": {"folds": 2}}
    model = photzplug.fit(field, estimators={"mixture": False, "theirs": entry | origin})
    assert model.metrics["member"]["theirs"]["all"]["n"] == n_scored
    theirs = photzplug.read_pz(folder / "vc_features_output.txt").read(np.arange(100))
    assert np.median(np.abs(model.predict(catalog).columns["z_mode"] - theirs.mean)) < 0.03
