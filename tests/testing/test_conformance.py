from dataclasses import dataclass
from itertools import count

import numpy as np
import pytest
from astropy.table import Table
from pz_reading import EXAMPLES, IDS, Z, density

import photzplug
from photzplug.plugin_host.kinds import KINDS
from photzplug.plugin_host.registry import registry
from photzplug.testing import check_plugin, example_sources

DRAWS = count(0, 0.1)


def built_in(*labels):
    return [
        pytest.param(offer.plugin, id=f"{label}-{offer.plugin.name}")
        for kind, label in KINDS.items()
        for offer in registry.offers(kind)
        if label in labels and offer.package == "photzplug"
    ]


@pytest.mark.parametrize("plugin", built_in("prior", "combiner", "weighting", "recipe"))
def test_built_in_methods_conform(plugin):
    check_plugin(plugin)


@pytest.mark.parametrize("plugin", built_in("estimator"))
def test_built_in_estimators_conform(plugin, request):
    options = {"mixture": {"n_steps": 50, "n_members": 2}, "gpz": {"n_basis": 5, "max_iter": 10}}
    if plugin.name == "gpzpp":
        path = request.getfixturevalue("shared") / "gpz-vectors/vc_missing_model.dat"
        options["gpzpp"] = {"path": path, "features": ["g", "r", "i", "z"]}
    check_plugin(plugin, options.get(plugin.name))


@pytest.mark.parametrize("plugin", built_in("selector"))
def test_built_in_selectors_conform(plugin, tmp_path):
    columns = example_sources().columns
    Table({name: columns[name][::3] for name in ("ra", "dec")}).write(tmp_path / "list.fits")
    options = {
        "column": {"column": "is_quasar"},
        "crossmatch": {"catalog": tmp_path / "list.fits"},
        "stern2012": {"bands": ["ch1", "ch2"]},
        "xray": {"flux": "fx", "flux_unit": 1e-15},
    }
    check_plugin(plugin, options.get(plugin.name))


@pytest.mark.parametrize("plugin", built_in("pz_format"))
def test_built_in_pz_formats_conform(plugin, tmp_path):
    if plugin.name == "array":
        np.savez(tmp_path / "a.npz", p=density(), nodes=Z, id=IDS)
        return check_plugin(plugin, {"values": "p", "z": "nodes"}, example=tmp_path / "a.npz")
    write = next(write for name, write in EXAMPLES.values() if name == plugin.name)
    check_plugin(plugin, example=write(tmp_path))


@pytest.mark.parametrize("plugin", built_in("catalog_format"))
def test_built_in_catalog_formats_conform(plugin, tmp_path):
    path = tmp_path / f"a.{plugin.name}"
    formats = {"text": "ascii.csv", "ecsv": "ascii.ecsv", "lephare-input": "fits"}
    table = Table({"id": [1, 2, 3, 4], "flux": [0.5, np.nan, 2, 3], "name": list("abcd")})
    extra = {"path": "data"} if plugin.name == "hdf5" else {}
    table.write(path, format=formats.get(plugin.name, plugin.name), **extra)
    options = {"context": "id", "bits": ["flux"]} if plugin.name == "lephare-input" else None
    check_plugin(plugin, options, example=path)


@dataclass
class Careless(photzplug.Estimator):
    name = "careless"
    fault: str = ""

    def fit(self, training):
        if len(training.z) < 10 and self.fault != "few rows":
            raise photzplug.TooFewRowsError("too few")
        self.mean_ = training.z[:10] @ np.full(10, 0.1)
        self.calls_ = 0
        if self.fault == "unseeded":
            self.mean_ += next(DRAWS)
        if self.fault == "prints":
            print("fitting")

    def predict(self, sources):
        mean = np.full(len(sources), self.mean_)
        match self.fault:
            case "peeks":
                mean = np.where(np.isnan(sources.z_spec), mean, sources.z_spec)
            case "chunk":
                mean += len(sources) / 100
            case "counts":
                self.calls_ += 1
            case "edits":
                sources.flux[np.isnan(sources.flux)] = 0
            case "gaps":
                assert sources.detected.any(axis=1).all()
        return photzplug.Gaussians(mean, np.full(len(sources), 0.3))


def test_a_sound_estimator_passes_and_is_not_left_registered():
    check_plugin(Careless)
    assert Careless not in [offer.plugin for offer in registry.offers(photzplug.Estimator)]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("peeks", "whether or not a source has a z_spec"),
        ("chunk", "in any chunk"),
        ("counts", "not change what it has learned"),
        ("edits", "not change the arrays"),
        ("gaps", "failed to predict: AssertionError"),
        ("unseeded", "when fitted again"),
        ("few rows", "failed to fit"),
        ("prints", "not print"),
    ],
)
def test_each_broken_promise_is_named(fault, message):
    with pytest.raises(photzplug.PluginError, match=f"'careless'.*{message}"):
        check_plugin(Careless, {"fault": fault})


@dataclass
class FirstRows(photzplug.PzFormat):
    name = "first_rows"

    @classmethod
    def identify(cls, path):
        return False

    def open(self, path):
        if path.stat().st_size != 1:
            raise photzplug.InputError("not mine")
        reader = FirstRowsReader((Z, density()))
        reader.files = [path]
        return reader


class FirstRowsReader(photzplug.InMemory):
    def read(self, rows):
        return super().read(np.arange(len(rows)))


def test_a_reader_that_gives_other_rows_is_caught(tmp_path):
    (tmp_path / "a").write_text("x")
    with pytest.raises(photzplug.PluginError, match="read the rows asked for"):
        check_plugin(FirstRows, example=tmp_path / "a")
    with pytest.raises(photzplug.ConfigError, match="example"):
        check_plugin(FirstRows)
