"""Class probabilities and the STAR flag, from the configuration to the output."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from astropy.table import Table

import photzplug
from photzplug import (
    Classifier,
    ConfigError,
    Estimator,
    Flag,
    Gaussians,
    OutputColumn,
    PluginError,
    Prediction,
    Sources,
)
from photzplug.commands.overview import report_on
from photzplug.config.labels import Labels
from photzplug.fitting import classes as fitting
from photzplug.inputs.partitions import find_partitions
from photzplug.testing import check_plugin

NAMES = ["p_star", "p_galaxy", "p_quasar"]
BANDS = {band: {"mag": band, "err": "err"} for band in "griz"}


@dataclass
class Plain(Estimator):
    name, kind, needs_spectra = "plain", "template", False

    def predict(self, sources):
        return Gaussians(np.ones(len(sources)), np.full(len(sources), 0.3))


@dataclass
class Physical(Plain):
    name = "physical"

    def output_columns(self):
        return [OutputColumn(name) for name in (*NAMES, "chi2")]

    def predict(self, sources):
        star = 1 / (1 + np.exp(5 * (sources.magnitude("g") - sources.magnitude("r") - 0.4)))
        columns = dict(zip(NAMES, (star, 0.75 * (1 - star), 0.25 * (1 - star)), strict=True))
        return Prediction(super().predict(sources), columns | {"chi2": star})


@dataclass
class Memoriser(Classifier):
    """Calls a source a quasar if it has seen its label, or anything else that could tell it."""

    name = "memoriser"

    def fit(self, training):
        sources = training.sources
        seen = ~training.possible.all(axis=1) | np.isfinite(np.fmax(sources.z_spec, sources.z_star))
        self.seen_ = sources.magnitude()[seen | bool(sources.columns or sources.populations)]

    def predict(self, sources, estimated):
        seen = (abs(sources.magnitude()[:, None] - self.seen_) < 6e-4).any(axis=1)
        return np.column_stack([0 * seen, ~seen, seen]).astype(float)


@pytest.fixture(autouse=True)
def _plugins():
    with photzplug.register(Plain), photzplug.register(Physical), photzplug.register(Memoriser):
        yield


def catalog(n_rows=400):
    """A third are stars, which are blue. The first half have a spectrum."""
    rng, rows = np.random.default_rng(0), np.arange(n_rows)
    star, r = rows % 3 == 0, rng.permutation(np.linspace(18, 22, n_rows))
    colour = rng.normal(np.where(star, 0, 0.8), 0.2)
    z = np.where(star, rng.uniform(1e-4, 1e-3, n_rows), rng.uniform(0.1, 2, n_rows))
    columns = {"id": rows + 1000, "g": r + colour, "r": r, "err": np.full(n_rows, 0.02)}
    columns |= {band: r + rng.normal(0, 0.3, n_rows) for band in "iz"}
    kinds = np.where(star, "STAR", np.where(rows % 3 == 1, "Galaxy", "QSO"))
    return Table(columns | {"z_spec": np.where(rows < n_rows // 2, z, -99), "kind": kinds})


def settings(table, estimator="physical", **keys):
    return {
        "catalog": table,
        "id": "id",
        "z_spec": "z_spec",
        "reference_band": "r",
        "bands": BANDS,
        "estimators": {"mixture": False, "own": estimator},
        "fitting": {"folds": 2, "calibrate_members": False, "calibrate_consensus": False},
        "combiner": "hierarchical",
        "grid": {"z_max": 3, "step": 0.05},
    } | keys


def fit(*args, **keys):
    return photzplug.fit(settings(*args, **keys), workers=1)


def flagged(columns):
    return columns["flags"] & Flag.STAR > 0


def test_an_estimator_gives_the_columns_once_with_no_labels():
    table = catalog()
    columns = fit(table, z_spec=None).predict(table).columns
    assert [name for name in columns if name in NAMES or "own" in name] == [*NAMES, "own_chi2"]
    assert columns["p_star"] == pytest.approx(columns["own_chi2"], abs=1e-6)
    assert (flagged(columns) == (columns["p_star"] > 0.5)).all()


def test_with_too_few_labels_and_no_estimate_there_is_just_the_flag():
    table = catalog()
    table["z_spec"][9::3] = -99
    columns = fit(table, "plain").predict(table).columns
    assert "p_star" not in columns
    assert np.flatnonzero(flagged(columns)).tolist() == [0, 3, 6]


def test_spectra_alone_give_the_classes_the_scores_and_a_model_that_saves(tmp_path):
    table = catalog()
    table["g"][0] += 1.2  # a star that looks like none
    for band in BANDS:
        table[band][-1] = np.nan
    model = photzplug.Job(tmp_path / "out", workers=1, output={"report": False}).run(
        settings(table, "plain")
    )
    found = Table.read(tmp_path / "out" / "photoz.fits", mask_invalid=False)
    assert np.isnan(found["p_star"][-1])
    assert sum(found[name][:-1] for name in NAMES) == pytest.approx(1, abs=1e-5)
    assert np.mean((found["p_star"] > 0.5)[200:] == (table["kind"] == "STAR")[200:]) > 0.93
    assert found["p_star"][0] < 0.5
    assert flagged(found)[0]
    scores = json.loads((tmp_path / "out" / "metrics.json").read_text())["classes"]
    assert scores["star"]["n"] == 67
    assert scores["star"]["found"] == pytest.approx(np.mean(found["p_star"][:200:3] > 0.5))
    others = np.flatnonzero(table["z_spec"] > 0.01)
    assert (model.validation.flags & Flag.STAR > 0).sum() == flagged(found)[others].sum()
    again = photzplug.load(tmp_path / "out").predict(table[::-1]).columns
    assert again["p_star"][::-1] == pytest.approx(found["p_star"].data, abs=1e-5, nan_ok=True)


def test_the_classes_have_their_page_in_a_report_with_no_spectra(tmp_path):
    config = photzplug.load_config(settings(catalog(), z_spec=None, classes={"column": "kind"}))
    model = photzplug.fit(config, workers=1)
    report_on(model, config, find_partitions(config.catalog, {}, False), tmp_path)
    assert "Calibration of the classes" in (tmp_path / "report.html").read_text()
    counts = Table.read(tmp_path / "figures" / "class_counts.ecsv")
    assert counts["called"][0] == (model.predict(catalog()).columns["p_star"] > 0.5).sum()


def test_no_source_meets_a_classifier_that_saw_its_label():
    table = catalog()
    model = fit(table, classes={"plugin": "memoriser", "column": "kind"})
    assert len(model.classes.classifiers[-1].seen_) == len(table)
    renamed = table[::-1][[*BANDS, "err"]]
    for band in BANDS:
        renamed[band] = np.round(renamed[band], 3)
    for rows in (table, renamed):
        assert (model.predict(rows).columns["p_galaxy"] == 1).all()
    assert (flagged(model.predict(table).columns) == (table["kind"] == "STAR")).all()


def test_labels_outside_the_sample_are_found_and_weighted(monkeypatch):
    for module in ("classes", "training_set"):
        monkeypatch.setattr(f"photzplug.fitting.{module}.SAMPLE_ROWS", 100)
    monkeypatch.setattr(fitting, "MOST_OF_A_LABEL", 80)
    drawn = fit(catalog(), classes={"plugin": "memoriser"}).validation.classes
    assert np.isfinite(drawn.sources.z_star).sum() == 67
    assert len(drawn.sources) == 67 + 80 + 80
    assert drawn.weights[np.isfinite(drawn.sources.z_spec)].sum() == pytest.approx(133)


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        ([b"STAR ", b"qso", b"Galaxy", b"AGN", b"?"], {}, ["s", "q", "g", "gq", "sgq"]),
        ([1.0, 0.0, np.nan], {"star": (1,), "galaxy": (0,), "quasar": (0,)}, ["s", "gq", "sgq"]),
        (["6", "3.0", "star"], {"star": (6,), "galaxy": (3,)}, ["s", "g", "s"]),
        ([True, False], {"star": ("yes",)}, ["s", "sgq"]),
        (["agn"], {"quasar": ("AGN",)}, ["q"]),
        (np.ma.array(["star", "star"], mask=[0, 1]), {}, ["s", "sgq"]),
    ],
)
def test_values_name_classes_however_they_are_stored(cells, keys, expected):
    sources = replace(Sources.from_ids(np.arange(len(cells))), columns={"c": np.asanyarray(cells)})
    possible = Labels("c", **keys).possible(sources)
    assert ["".join(np.array(list("sgq"))[row]) for row in possible] == expected


def test_the_column_overrules_a_spectrum():
    sources = replace(
        Sources.from_ids(np.arange(3)),
        columns={"c": np.array(["galaxy", "star", ""])},
        z_star=np.array([1e-3, np.nan, np.nan]),
        z_spec=np.array([np.nan, 1.0, 1.0]),
    )
    assert Labels("c").possible(sources).tolist() == [[0, 1, 0], [1, 0, 0], [0, 1, 1]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"classes": {"colum": "kind"}}, "Did you mean 'column'"),
        ({"classes": {"star": 1}}, "set 'column'"),
        ({"classes": {"column": "err"}}, "no value of column 'err' names a class. It holds 0.02"),
        ({"classes": {"column": "kind", "morphology": "KIND"}}, "is the answer"),
        ({"keep": ["P_star"]}, "already has a column 'P_star'"),
    ],
)
def test_mistakes_are_named(keys, message):
    table = catalog()
    table["p_star"] = 0.0
    with pytest.raises(ConfigError, match=message):
        fit(table, **keys)


def test_the_checks_catch_probabilities_that_do_not_sum_to_one():
    @dataclass
    class Careless(Memoriser):
        name = "careless"

        def predict(self, sources, estimated):
            return np.full((len(sources), 3), 0.5)

    with pytest.raises(PluginError, match="do not sum to 1"):
        check_plugin(Careless)
