import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.table import Table
from in_memory import NEW, QUICK_MIXTURE, SETTINGS, TRAINING, assert_same, template_fits
from scipy.stats import kstest, norm
from threadpoolctl import threadpool_info, threadpool_limits

import photzplug
from photzplug import Gaussians, InMemory, Result, errors

TESTS = Path(__file__).parents[1] / "support"
MEAN, SIGMA = np.array([1.0, 2.0, 3.0]), np.array([0.1, 0.2, 0.3])
Z = np.linspace(0, 5, 501)
DENSITY = norm.pdf(Z, MEAN[:, None], SIGMA[:, None])


def fit(catalog=TRAINING.catalog, workers=1):
    external = {"sed": template_fits(TRAINING)}
    settings = SETTINGS | {"estimators": QUICK_MIXTURE, "external": external}
    return photzplug.fit(settings, catalog=catalog, workers=workers)


def predict(model, catalog=NEW.catalog, fits=template_fits(NEW)):  # noqa: B008
    return model.predict(catalog, {"sed": fits})


@pytest.fixture(scope="module")
def model():
    return fit()


@pytest.fixture(scope="module")
def qp():
    return pytest.importorskip("qp")


def test_the_hybrid_finds_the_redshifts(model):
    result = predict(model)
    assert np.median(np.abs(result.summary["z1_median"] - NEW.z_true) / (1 + NEW.z_true)) < 0.1
    assert np.median(result.summary["n_members"]) == 2


@pytest.mark.parametrize(
    "convert",
    [Table, pd.DataFrame, pa.table, lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype)],
)
def test_every_kind_of_table_gives_the_same(model, convert):
    assert_same(predict(fit(convert(TRAINING.catalog)), convert(NEW.catalog)), predict(model))


@pytest.mark.parametrize("rows", [slice(0), slice(1), slice(7, 90, 3)])
def test_a_source_gets_the_same_in_any_batch(model, rows):
    z, density = template_fits(NEW)
    part = predict(model, Table(NEW.catalog)[rows], (z, density[rows]))
    np.testing.assert_allclose(part.pdfs.values, predict(model).pdfs.values[rows], 1e-3, 1e-4)


def test_members_in_memory_are_joined_by_id_or_position(model, qp):
    (z, density), ids = template_fits(NEW), NEW.catalog["id"]
    density = np.nan_to_num(density)
    given = density.copy()
    ensemble = qp.interp.create_ensemble(z, density[::-1], ancil={"id": ids[::-1]}, warn=False)
    assert_same(predict(model, fits=InMemory((z, density[::-1]), ids[::-1])), predict(model), 1e-4)
    kept = density * (density > 1e-30)  # As in a qp file, less than this share of the peak is 0.
    assert_same(predict(model, fits=ensemble), predict(model, fits=(z, kept)), 1e-4)
    np.testing.assert_array_equal(density, given)


@pytest.mark.parametrize(
    ("member", "message"),
    [(DENSITY, r"tuple \(z, densities\)"), ((Z[1:], DENSITY), "shape"), ((Z, DENSITY), "position")],
)
def test_a_wrong_member_is_explained(model, member, message):
    with pytest.raises(photzplug.InputError, match=message):
        predict(model, fits=member)


def test_merge_takes_arrays():
    result = photzplug.merge({"a": (Z, DENSITY), "b": Gaussians(MEAN, SIGMA)})
    np.testing.assert_allclose(result.summary["z_median"], MEAN, atol=0.02)
    assert list(result.summary["n_members"]) == [2, 2, 2]


QUIET = """
import logging, os, random, sys, threading, warnings
import numpy as np, scipy.linalg, scipy.optimize, scipy.spatial, scipy.special, scipy.stats
import astropy.table, astropy.cosmology  # Importing these sets their own loggers and filters.
from threadpoolctl import threadpool_info, threadpool_limits

def state():
    blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    root = logging.getLogger()
    return repr((root.level, root.handlers, logging.getLoggerClass(), warnings.filters, np.geterr(),
        random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2:], blas,
        dict(os.environ), threading.active_count()))

def watch(event, arguments):
    opens = event == "open" and arguments[0] != os.devnull
    writes = opens and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    assert not (writes or event == "os.mkdir"), arguments

threadpool_limits(2, "blas")
warnings.simplefilter("error")
before = state()
sys.addaudithook(watch)
import photzplug
from in_memory import *

for recipe, estimators in (("default", QUICK_MIXTURE), ("duncan2018", {})):
    model = photzplug.fit(SETTINGS, catalog=TRAINING.catalog, workers=2, recipe=recipe,
        estimators=estimators, external={"sed": template_fits(TRAINING)})
    result = model.predict(NEW.catalog, {"sed": template_fits(NEW)}, workers=2)
    result.summary, result.pdfs.draw(3), result.pdfs.stack(), result.pdfs.probability(1, 2)
photzplug.merge([template_fits(NEW)] * 2)
assert state() == before, "the process's state has changed"
"""


def test_the_library_is_silent_and_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    done = subprocess.run([sys.executable, "-Bc", QUIET], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout.decode(), done.stderr.decode()) == (0, "", "")
    assert not list(tmp_path.iterdir())


def test_threads_share_a_model_while_others_fit(model):
    expected = predict(model)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = {library["filepath"]: library["num_threads"] for library in threadpool_info()}
        fits = [pool.submit(fit, workers=2) for _ in range(2)]
        for result in pool.map(predict, [model] * 20):
            assert_same(result, expected, 1e-4)
        for fitted in fits:
            assert_same(predict(fitted.result()), expected, 1e-4)
        after = {library["filepath"]: library["num_threads"] for library in threadpool_info()}
    assert before.items() <= after.items()


def test_a_pickled_or_saved_model_gives_the_same(model, tmp_path):
    model.save(tmp_path / "model.hdf5")
    for copy in (pickle.loads(pickle.dumps(model)), photzplug.load(tmp_path / "model.hdf5")):
        assert_same(predict(copy), predict(model))
        training = TRAINING.catalog, template_fits(TRAINING)
        assert_same(predict(copy, *training), predict(model, *training))


@pytest.mark.parametrize("form", ["memory", "grid", "compact"])
def test_probabilities_quantiles_draws_and_stacks(form, tmp_path):
    pdfs = InMemory((Z, DENSITY)).read(np.arange(3))
    if form != "memory":
        photzplug.Job(tmp_path / "out", output={"pz": form}).convert((Z, DENSITY))
        pdfs = photzplug.read_result(tmp_path / "out").pdfs
        np.testing.assert_array_equal(
            photzplug.read_result(tmp_path / "out", 1, 3).pdfs.values, pdfs.values[1:]
        )
    truth = norm(MEAN, SIGMA)
    np.testing.assert_allclose(
        pdfs.probability(1.1, 2.9), truth.cdf(2.9) - truth.cdf(1.1), atol=5e-3
    )
    np.testing.assert_allclose(pdfs.probability(3, np.inf), truth.sf(3), atol=5e-3)
    np.testing.assert_allclose(pdfs.quantiles([0.05, 0.7]), truth.ppf([[0.05], [0.7]]).T, atol=5e-3)
    draws = pdfs.draw(2000, seed=1)
    assert kstest(truth.cdf(draws.T).ravel(), "uniform").pvalue > 0.01
    assert (draws == pdfs.draw(2000, seed=1)).all() and (draws != pdfs.draw(2000, seed=2)).any()
    expected = truth.pdf(pdfs.grid.z[:, None]) @ [1, 2, 0.5]
    assert np.abs(pdfs.stack([1, 2, 0.5]) - expected) @ pdfs.grid.weights < 0.1


@pytest.mark.filterwarnings("ignore::RuntimeWarning:qp")
@pytest.mark.parametrize("rows", [slice(1), slice(None)])
def test_results_go_to_qp_and_back(model, qp, rows, tmp_path):
    catalog = Table(NEW.catalog)[rows]
    for name in catalog.colnames:
        catalog[name][1:2] = -99 if name.endswith(("mag", "flux")) else catalog[name][1:2]
    result = model.predict(catalog)
    ensemble, present = result.to_qp(), result.pdfs.present
    assert present.sum() == max(len(catalog) - 1, 1)
    medians = np.ravel(ensemble.ppf(0.5))[present]
    np.testing.assert_allclose(medians, result.summary["z_median"][present], atol=0.01)
    ensemble.write_to(str(tmp_path / "pz.hdf5"))
    for back in map(Result.from_qp, (ensemble, qp.read(str(tmp_path / "pz.hdf5")))):
        np.testing.assert_allclose(back.pdfs.values, result.pdfs.values, 1e-5, 1e-6)
        np.testing.assert_array_equal(back.ids, catalog["id"])


@pytest.mark.parametrize("form", ["norm", "mixmod", "hist", "quant", "other"])
def test_every_kind_of_ensemble_comes_in(form, qp):
    mean, sigma, levels = MEAN[:, None], SIGMA[:, None], np.linspace(0.001, 0.999, 200)
    ensemble = {
        "norm": lambda: qp.Ensemble(qp.stats.norm, {"loc": mean, "scale": sigma}),
        "mixmod": lambda: qp.mixmod.create_ensemble(mean, sigma, np.ones((3, 1))),
        "hist": lambda: qp.hist.create_ensemble(Z, np.diff(norm.cdf(Z, mean, sigma))),
        "quant": lambda: qp.quant.create_ensemble(levels, norm.ppf(levels, mean, sigma)),
        "other": lambda: qp.Ensemble(qp.stats.logistic, {"loc": mean, "scale": sigma / 1.668}),
    }[form]()
    np.testing.assert_allclose(Result.from_qp(ensemble).summary["z_u68"], MEAN + SIGMA, atol=0.01)


@pytest.mark.parametrize(("module", "extra"), [("qp", "qp"), ("rail.estimation.estimator", "rail")])
def test_a_feature_without_its_extra_says_what_to_install(module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "photzplug.plugins.rail", raising=False)
    with pytest.raises(photzplug.MissingExtraError, match=re.escape(f'pip install ".[{extra}]"')):
        photzplug.merge([(Z, DENSITY)]).to_qp() if extra == "qp" else __import__(
            "photzplug.plugins.rail"
        )


def test_the_errors_form_one_documented_hierarchy():
    guide = (TESTS.parents[1] / "docs/python.md").read_text()
    for name, error in vars(errors).items():
        if name.endswith("Error"):
            assert issubclass(error, photzplug.PhotzplugError) and getattr(photzplug, name) is error
            assert f"`{name}`" in guide
            assert str(pickle.loads(pickle.dumps(error("cause")))) == "cause"
