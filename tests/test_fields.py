"""The paper's finding, on real fields."""

import pytest

import photzplug


@pytest.mark.parametrize("name", ["stripe82", "atlas"])
def test_for_agn_the_hybrid_has_fewer_outliers_than_the_templates(shared, name):
    field = shared / "fields" / name / "field.toml"
    model = photzplug.fit(field, recipe="duncan2018", fitting={"folds": 3}, workers=1)
    scores = model.metrics["consensus"]
    for population in model.selectors:
        hybrid, template = (scores[kind][population] for kind in ("hybrid", "template"))
        assert hybrid["outliers"] < template["outliers"], population
