"""An outsider's template fitter, and a plugin that runs after the consensus."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from astropy.table import Table

import photzplug
from photzplug import OutputColumn, PluginError
from photzplug.testing import check_plugin

EXAMPLE = Path(__file__).parents[2] / "examples/chi_square_fitter.py"
EDGES = np.geomspace(3300, 11000, 9)
WAVELENGTH = np.geomspace(500, 2e5, 4000)
# In f_nu: a red galaxy with a break, and a blue one with a smaller break and a line.
F_NU = [
    (WAVELENGTH / 5000) ** 0.8 * np.where(WAVELENGTH < 4000, 0.3, 1),
    np.where(WAVELENGTH < 3700, 0.6, 1) + 3 * np.exp(-0.5 * ((WAVELENGTH - 5007) / 60) ** 2),
]


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("templates") / "sed.txt" for _ in F_NU]
    for path, f_nu in zip(paths, F_NU, strict=True):
        np.savetxt(path, np.column_stack([WAVELENGTH, f_nu / WAVELENGTH**2]))
    with photzplug.register(EXAMPLE):
        yield paths


def field(templates, n_rows=120):
    """Top-hat photometry of the templates, integrated here and not by photzplug."""
    rng = np.random.default_rng(0)
    z, kinds = rng.uniform(0.1, 1.0, n_rows), rng.integers(2, size=n_rows)
    catalog, bands = {"z": z, "kind": kinds}, {}
    for band, (blue, red) in enumerate(pairwise(EDGES)):
        seen = np.geomspace(blue, red, 200)
        flux = [
            np.interp(seen / (1 + a), WAVELENGTH, F_NU[k]).mean()
            for a, k in zip(z, kinds, strict=True)
        ]
        catalog[f"f{band}"] = 10 * np.array(flux) + rng.normal(0, 0.1, n_rows)
        curve = {"wavelength": [blue, blue, red, red], "throughput": [0, 1, 1, 0], "unit": "A"}
        bands[f"b{band}"] = {"flux": f"f{band}", "err": 0.1, "unit": "uJy", "filter": curve}
    fitter = {"plugin": "chi_square", "templates": templates, "error_floor": 0.01}
    return {"catalog": catalog, "bands": bands, "estimators": {"fit": fitter, "sed": False}}


def test_the_example_is_short_and_conforms(templates):
    assert len(EXAMPLE.read_text().splitlines()) <= 60
    fitter = photzplug.load_config(field(templates)).method.estimators["fit"].choice.plugin
    check_plugin(fitter, {"templates": templates})


@pytest.mark.parametrize("summary", ["fits", "parquet"])
def test_it_needs_no_spectra_and_adds_columns_with_units(templates, tmp_path, summary):
    keys = field(templates)
    model = photzplug.Job(tmp_path, output={"summary": summary}).run(keys)
    assert [(member.name, member.kind) for member in model.members] == [("fit", "template")]
    table, truth = photzplug.open_table(tmp_path / f"photoz.{summary}"), keys["catalog"]
    found = table.read(table.columns, 0, table.n_rows)
    assert np.median(np.abs(found["z1_median"] - truth["z"])) < 0.01
    assert (found["fit_template"] == truth["kind"]).mean() > 0.98
    assert table.units["fit_flux"] == "uJy"
    loaded = photzplug.load(tmp_path)
    assert loaded.spec.filters == model.spec.filters
    assert loaded.predict(truth).summary["fit_flux"].unit == "uJy"


def test_its_tables_are_built_and_saved_once_and_it_joins_a_hybrid(templates, tmp_path):
    keys = field(templates)
    keys["estimators"]["mixture"] = {"n_members": 1, "n_steps": 20}
    photzplug.fit(keys, z_spec="z", fitting={"folds": 3}).save(tmp_path / "model.hdf5")
    model = photzplug.load(tmp_path / "model.hdf5")
    assert list(model.metrics["consensus"]) == ["hybrid", "template", "trained"]
    chains = [model.final_chain, *model.fold_chains]
    assert len({id(chain.estimators["fit"].fluxes_) for chain in chains}) == 1


@dataclass
class Counting(photzplug.Estimator):
    name = "counting"
    predicted: ClassVar[list] = []

    def fit(self, training):
        self.seen_ = training.sources.ids

    def predict(self, sources):
        self.predicted.extend(np.setdiff1d(sources.ids, self.seen_))
        return photzplug.Gaussians(sources.flux[:, 0] / 10, np.full(len(sources), 0.3))


@dataclass
class Distance(photzplug.Deriver):
    name = "distance"
    column: str = "speed"

    def output_columns(self):
        return [OutputColumn(self.column, "km / s", "cz at z_best", "float64")]

    def derive(self, outcome):
        return {"speed": 299_792.458 * outcome.columns["z_best"]}


@pytest.fixture
def counted(templates):
    Counting.predicted.clear()
    estimators = {"mixture": False, "counting": "counting"}
    with photzplug.register(Counting, Distance):
        yield field(templates) | {"estimators": estimators, "z_spec": "z"}


def test_each_out_of_fold_pz_is_computed_once(counted):
    photzplug.fit(counted)
    assert sorted(Counting.predicted) == list(range(120))


def test_a_deriver_runs_after_the_consensus(counted, tmp_path):
    check_plugin(Distance)
    photzplug.Job(tmp_path, output={"report": False}).run(counted, derivers={"cz": "distance"})
    table = Table.read(tmp_path / "photoz.fits")
    assert table["speed"].unit == "km / s"
    np.testing.assert_allclose(table["speed"], 299_792.458 * counted["catalog"]["z"])


def test_its_columns_must_be_new_and_as_declared(counted):
    with pytest.raises(photzplug.ConfigError, match="already has a column 'Z_best'"):
        photzplug.fit(counted, derivers={"cz": {"plugin": "distance", "column": "Z_best"}})
    model = photzplug.fit(counted, derivers={"cz": {"plugin": "distance", "column": "other"}})
    with pytest.raises(PluginError, match=r"declares the columns \['other'\]"):
        model.predict(counted["catalog"])
