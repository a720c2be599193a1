import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from in_memory import NEW, SETTINGS, TRAINING, assert_same, template_fits
from scipy.stats import norm

import photzplug
from photzplug import Gaussians, Grid, Mixture, PDFs, PluginError, Samples, register
from photzplug.plugin_host.registry import Registry, registry

EXAMPLE = Path(__file__).parents[2] / "examples/photzplug-neighbours/photzplug_neighbours.py"
GRID = Grid.uniform(0, 4, 0.005)
UNCALIBRATED = {"folds": 2, "calibrate_members": False, "calibrate_consensus": False}


def estimator(predict=None, fit=None, name="mine"):
    methods = {
        "fit": lambda self, training: fit and fit(self, training),
        "predict": lambda self, sources: (predict or gaussians)(self, len(sources)),
    }
    return type("Mine", (photzplug.Estimator,), {"name": name, **methods})


def gaussians(self, n):
    return Gaussians(np.full(n, 1.5), np.full(n, 0.2))


def fit_alone(name="mine", **overrides):
    settings = {"estimators": {"mixture": False, "only": name}, "fitting": UNCALIBRATED}
    settings |= {"catalog": TRAINING.catalog, "combiner": "switch"}
    return photzplug.fit(SETTINGS, workers=1, **settings | overrides)


def names():
    return [offer.plugin.name for offer in registry.offers(photzplug.Estimator)]


def test_classes_hooks_and_files_are_registered_and_withdrawn():
    hooks = SimpleNamespace(photzplug_estimators=photzplug.hookimpl(lambda: [estimator(name="b")]))
    before = names()
    with register(estimator(name="a"), hooks, str(EXAMPLE)):
        assert set(names()) - set(before) == {"a", "b", "neighbours"}
        register(hooks, EXAMPLE).close()  # They were there already, so they stay.
        assert len(names()) == len(before) + 3
    assert names() == before and not registry.files


def test_a_class_defined_again_replaces_its_earlier_self():
    with register(estimator()), register(again := estimator()):
        assert registry.find(photzplug.Estimator, "mine").plugin is again


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (estimator(name="GPz"), "name 'gpz' is taken by both photzplug and .*Mine"),
        (estimator(name=None), "Mine has no `name`"),
        (type("Half", (photzplug.Prior,), {"name": "half"}), "Half lacks evaluate"),
        (estimator()(), "is not a class that derives from"),
        (np, "numpy has no function marked"),
        (SimpleNamespace(photzplug_estimator=photzplug.hookimpl(lambda: [])), "misnamed"),
        ("absent.py", "absent.py: there is no such .py file"),
    ],
)
def test_a_refused_registration_leaves_nothing_behind(plugin, message):
    before = names()
    with pytest.raises(PluginError, match=message):
        register(EXAMPLE, plugin)
    assert names() == before


@pytest.mark.parametrize("code", ["import absent_library", "def (", "raise SystemExit(3)"])
def test_a_file_that_fails_to_import_is_named(code, tmp_path, cli):
    (tmp_path / "bad.py").write_text(code)
    assert "bad.py failed to load" in cli("plugins", "--plugin", tmp_path / "bad.py", expect=2).err


def test_broken_packages_stop_only_what_needs_them(tmp_path, monkeypatch):
    sources = {
        "unimportable": "import absent_library",
        "usurper": EXAMPLE.read_text().replace('"neighbours"', '"gpz"'),
        "half_sound": EXAMPLE.read_text().replace("[Neighbours]", "[int, Neighbours]"),
    }
    for name, code in sources.items():
        (tmp_path / f"{name}.py").write_text(code)
        (info := tmp_path / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[photzplug]\nx = {name}\n")
    monkeypatch.syspath_prepend(tmp_path)
    fresh, kind = Registry(), photzplug.Estimator
    assert fresh.find(kind, "mixture").package == "photzplug"
    assert fresh.find(kind, "neighbours").package == "half_sound"
    with pytest.raises(PluginError, match=r"taken by both.*usurper"):
        fresh.find(kind, "gpz")
    with pytest.raises(PluginError, match=r"unimportable.*absent_library"):
        fresh.find(kind, "its_estimator")


def format_of(kind, identify, open=None):
    methods = {"name": "odd", "identify": staticmethod(identify), "open": staticmethod(open)}
    return type(f"Odd{kind.__name__}", (kind,), methods)


def test_a_format_whose_identify_raises_stops_nothing(demo_field, tmp_path, cli):
    folder, kinds = demo_field.parent, (photzplug.PzFormat, photzplug.CatalogFormat)
    (tmp_path / "junk").write_bytes(bytes(100))
    with register(*(format_of(kind, lambda path: 1 / 0) for kind in kinds)):
        cli("merge", folder / "stellar/photz.pz", folder / "active/photz.pz", "-o", tmp_path / "o")
        cli("convert", folder / "stellar/*.pz", "-o", tmp_path / "partitions")
        cli("inspect", folder / "catalog.fits")
        cli("init", folder / "catalog.fits", "-o", tmp_path / "field.toml")
        with pytest.raises(photzplug.InputError, match=r"'odd' from .*ZeroDivisionError"):
            photzplug.read_pz(tmp_path / "junk")


class ShortReader(photzplug.InMemory):
    def read(self, rows):
        return super().read(rows[:1])


class ShortTable(photzplug.TableReader):
    columns, units, n_rows = list(TRAINING.catalog), {}, 500

    def read(self, columns, start, stop):
        return {name: TRAINING.catalog[name][start : stop - 1] for name in columns}


def test_faulty_formats_are_named(demo_field):
    odd = format_of(photzplug.PzFormat, lambda path: False, lambda path: {}["key"])
    with register(odd), pytest.raises(PluginError, match=r"'odd' failed to open .*toml: KeyError"):
        photzplug.read_pz(demo_field, "odd")
    with pytest.raises(PluginError, match=r"'ShortReader'.*shape \(1, \d+\) for 120 sources"):
        photzplug.merge([ShortReader(template_fits(NEW))])
    with pytest.raises(PluginError, match=r"'ShortTable'.*499 rows"):
        fit_alone("mixture", catalog=ShortTable())


def rows(n, values):
    return np.tile(values, (n, 1))


@pytest.mark.parametrize(
    "predict",
    [
        gaussians,
        lambda _, n: PDFs.from_density(GRID, rows(n, 7 * norm.pdf(GRID.z, 1.5, 0.2))),
        lambda _, n: Mixture(rows(n, [0.3, 0.7]), rows(n, [1.5, 1.5]), rows(n, [0.2, 0.2])),
        lambda _, n: Samples(rows(n, norm.ppf(np.arange(0.5, 99) / 99, 1.5, 0.199)), 0.008),
    ],
    ids=["gaussians", "grid", "mixture", "samples"],
)
def test_an_estimator_may_return_any_form(predict):
    with register(estimator(predict)):
        columns = fit_alone().predict(NEW.catalog).columns
    for name, expected in (("z_l68", 1.3), ("z_median", 1.5), ("z_u68", 1.7)):
        np.testing.assert_allclose(columns[name], expected, atol=0.01)


def raw(n, value):
    return PDFs(GRID, np.full((n, len(GRID)), value, np.float32), np.ones(n, bool), GRID.z_range)


@pytest.mark.parametrize(
    ("predict", "message"),
    [
        (lambda _, n: np.ones((n, 701)), "returned a ndarray"),
        (lambda _, n: gaussians(_, n + 1), "mean of shape"),
        (lambda _, n: Gaussians(np.ones((n, 1)), np.ones(n)), "mean of shape"),
        (lambda _, n: Gaussians(np.ones(n), -np.ones(n)), "negative sigma"),
        (lambda _, n: Gaussians(np.ones(n), np.full(n, np.nan)), "NaN"),
        (lambda _, n: PDFs.from_density(GRID, np.ones((n, 5))), "shape"),
        (lambda _, n: PDFs.from_density(GRID, rows(n, 1 - GRID.z)), "negative"),
        (lambda _, n: PDFs.from_density(GRID, rows(n, np.where(GRID.z, 1, np.nan))), "NaN"),
        (lambda _, n: raw(n, np.nan), "NaN"),
        (lambda _, n: raw(n, -1), "negative"),
        (lambda _, n: Mixture(*[rows(n, [0.5, np.nan])] * 3), "NaN"),
        (lambda _, n: Mixture(rows(n, [2, -1]), *[np.ones((n, 2))] * 2), "negative"),
        (lambda _, n: Samples(np.ones(n)), "draws of shape"),
        (lambda _, n: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_bad_prediction_is_named(predict, message):
    with register(estimator(predict)), pytest.raises(PluginError, match=f"'mine'.*{message}"):
        fit_alone()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("tree_", object(), "tree_ holds a object"),
        ("z_", {"a": [np.ma.masked_all(2)]}, "z_ holds a MaskedArray"),
        ("tree", 1.0, "Call it tree_"),
        ("_tree", 1.0, "does not predict the same once saved"),
    ],
)
def test_state_that_cannot_be_saved_is_found_by_the_first_fold(key, value, message):
    fits = []

    def fit(self, training):
        fits.append(setattr(self, key, value))

    plugin = estimator(lambda self, n: getattr(self, key) and gaussians(self, n), fit)
    with register(plugin), pytest.raises(PluginError, match=f"'mine'.*{message}"):
        fit_alone()
    assert len(fits) == 1


@pytest.mark.parametrize(
    ("kind", "method", "key", "result"),
    [
        (photzplug.Prior, "evaluate", "prior", np.ones(3)),
        (photzplug.Prior, "evaluate", "prior", np.full(701, np.nan)),
        (photzplug.Prior, "evaluate", "prior", -np.ones(701)),
        (photzplug.Combiner, "combine", "combiner", raw(1, 1)),
        (photzplug.Weighting, "weigh", "weighting", np.ones(3)),
        (photzplug.Selector, "select", "populations", np.ones(3, bool)),
    ],
)
def test_other_kinds_are_held_to_their_contracts(kind, method, key, result):
    plugin = type("Bad", (kind,), {"name": "bad", method: lambda *_: result})
    choice = {"agn": "bad"} if key == "populations" else "bad"
    with (
        register(estimator(), plugin),
        pytest.raises(PluginError, match=f"'bad' failed to {method}"),
    ):
        fit_alone(**{key: choice})


def test_a_field_that_is_no_option_is_explained():
    @dataclass
    class Mine(estimator()):
        z_: np.ndarray = field(init=False)

    with register(Mine), pytest.raises(PluginError, match=r"'mine'.*fields are options"):
        fit_alone()


def test_a_model_says_where_its_missing_plugin_came_from(tmp_path):
    package = SimpleNamespace(
        __name__="photzplug-mine", photzplug_estimators=photzplug.hookimpl(lambda: [estimator()])
    )
    for plugin, name, message in (
        (package, "mine", "'mine' from photzplug-mine; install"),
        (EXAMPLE, "neighbours", "from photzplug_neighbours.py; name it with --plugin"),
    ):
        with register(plugin):
            fit_alone(name).save(tmp_path / name)
        with pytest.raises(PluginError, match=message):
            photzplug.load(tmp_path / name)


def test_a_model_with_a_plugin_from_a_file_goes_to_another_process():
    code = (
        "import pickle, sys; model, table = pickle.load(sys.stdin.buffer);"
        "pickle.dump(model.predict(table), sys.stdout.buffer)"
    )
    with register(EXAMPLE):
        model = fit_alone("neighbours")
        sent = pickle.dumps((model, NEW.catalog))
    done = subprocess.run([sys.executable, "-Pc", code], input=sent, capture_output=True)
    assert not done.stderr
    assert_same(pickle.loads(done.stdout), model.predict(NEW.catalog))


def test_an_installed_plugin_stays_the_same_class_as_others_come_and_go():
    before = registry.find(photzplug.Preset, "wise").plugin
    register(estimator()).close()
    assert registry.find(photzplug.Preset, "wise").plugin is before
