"""Columns of photo-z whose errors are known by construction."""

import json

import numpy as np
import pytest
from astropy.table import Table

import photzplug
from photzplug import ConfigError, InputError
from photzplug.metrics import tabulate
from photzplug.report import tables
from photzplug.report.report_data import ReportData


@pytest.fixture
def table():
    """Of 200 sources, 20 have no photo-z, 18 are off by 0.5 (1 + z), and the rest by 0.01."""
    rng = np.random.default_rng(0)
    z = rng.uniform(0.1, 1, 200)
    z_phot = z + np.where(np.arange(200) < 38, 0.5, 0.01) * (1 + z)
    z_phot[:20] = np.tile([-99, -1, 9.99, 99, np.nan], 4)
    columns = {"id": rng.permutation(200) + 5, "z_spec": z, "z_phot": z_phot}
    columns |= {"z_phot16": z_phot - 0.05, "z_phot84": z_phot + 0.05, "e": np.full(200, 0.03)}
    return Table(columns | {"g": 21 + z + rng.normal(0, 0.03, 200), "r": rng.normal(21, 0.03, 200)})


def assert_known(scores):
    expected = {"n": 180, "n_failed": 20, "sigma_nmad": 0.0148, "bias": 0.01, "outliers": 0.1}
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    assert scores["within_68"] == pytest.approx(0.9)


def fit(table, **settings):
    estimators = {"gp": {"plugin": "gpz", "n_basis": 3, "max_iter": 10}}
    bands = {band: {"mag": band, "err": "e"} for band in "gr"}
    field = {"catalog": table, "id": "id", "z_spec": "z_spec", "bands": bands}
    quick = {"recipe": "duncan2018", "estimators": estimators, "fitting": {"folds": 2}}
    return photzplug.fit(field | quick | settings, workers=1)


def test_a_compared_column_is_scored_on_our_rows_and_changes_nothing(table):
    model = fit(table, compare={"theirs": {"z": "z_phot", "low": "z_phot16", "high": "z_phot84"}})
    scores = model.metrics["compared"]["theirs"]["all"]
    assert_known(scores)
    ours = model.predict(table["id", "g", "r", "e"]).summary["z1_median"]
    errors = ((ours - table["z_spec"]) / (1 + table["z_spec"]))[20:]
    assert scores["output"]["sigma_nmad"] == pytest.approx(1.48 * np.median(abs(errors)), rel=1e-3)
    assert model.metrics["consensus"] == fit(table).metrics["consensus"]
    assert "z_phot" not in model.validation.sources.columns
    shown = tables.lay_out(tables.against_columns(ReportData(model.validation)))["rows"]
    assert shown[0][1][1:4] == ("theirs", "180", "0.0148") and shown[1][1][2] == "180"


@pytest.mark.parametrize(
    ("entry", "error", "message"),
    [
        ("z_best", InputError, "true redshift itself"),
        ("g", ConfigError, "also an input"),
        ("z_fot", InputError, "no column 'z_fot'"),
        (["z_phot", "e", "e"], InputError, "not as distances"),
        ({"z": "z_phot", "low": "e"}, ConfigError, "both `low` and `high`"),
    ],
)
def test_a_column_that_is_no_fair_rival_is_refused(table, entry, error, message):
    table["z_spec"][::2] = -1
    table["z_best"] = np.where(table["z_spec"] > 0, table["z_spec"], table["z_phot"])
    with pytest.raises(error, match=message):
        fit(table, compare={"theirs": entry})


def test_evaluate_finds_a_column_and_joins_it_by_id(table, cli, tmp_path):
    table["id", "z_spec"].write(truth := tmp_path / "truth.fits")
    table["id", "z_phot", "z_phot16", "z_phot84"][::-1].write(theirs := tmp_path / "theirs.csv")
    assert "0.0148" in cli("evaluate", theirs, "--truth", truth, "-o", tmp_path / "out").out
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert_known(metrics["compared"]["z_phot"]["all"])
    table["z_phot",].write(theirs, overwrite=True)
    with pytest.raises(InputError, match="must both have ids"):
        photzplug.evaluate([theirs], truth)


def test_evaluate_scores_the_truths_column_beside_pz(table):
    pz = photzplug.Gaussians(np.array(table["g"] - 21), np.full(200, 0.03))
    files = {"ours": photzplug.InMemory(pz, table["id"])}
    found = photzplug.evaluate(files, table, columns=[["z_phot", "z_phot16", "z_phot84"], "e"])
    scores = tabulate(found)["compared"]
    assert_known(scores["z_phot"]["all"])
    assert scores["z_phot"]["all"]["output"]["n"] == 180 and "within_68" not in scores["e"]["all"]
