"""Settings laid over recipes, extra training catalogues, and the Python interface."""

from dataclasses import dataclass

import numpy as np
import pytest
from astropy.table import Table
from merging_helpers import distance, member, summary
from pz_reading import write

import photzplug
from photzplug import Estimator, Gaussians, PhotzplugError, limits, load_config
from photzplug.plugin_host.registry import Offer, registry

AGN = {"populations": {"agn": {"selector": "column", "column": "agn"}}}


def settings(**given):
    return load_config(AGN | given).to_dict()


def test_an_option_changes_only_itself_and_another_plugin_starts_afresh():
    def prior(**given):
        return load_config(given).method.priors[""].to_dict()

    assert prior(prior={"band": "r"}) == prior() | {"band": "r"}
    assert prior(prior="flat") == {"plugin": "flat"}
    paper = settings(recipe="duncan2018")["fitting"]
    assert settings(recipe="duncan2018", fitting={"folds": 3})["fitting"] == paper | {"folds": 3}


def test_a_population_can_have_its_own_prior():
    prior = settings(prior={"plugin": "Magnitude", "c": 0.1, "populations": {"agn": {"band": "r"}}})
    own = prior["prior"]["populations"]["agn"]
    assert (own["plugin"], own["band"], own["c"]) == ("magnitude", "r", 0.1)


def test_estimators_are_changed_replaced_added_and_dropped():
    def estimators(**entries):
        return settings(recipe="duncan2018", estimators=entries)["estimators"]

    assert estimators(gpz_agn={"n_basis": 5})["gpz_agn"] == estimators()["gpz_agn"] | {"n_basis": 5}
    assert set(estimators(mine={"plugin": "gpz", "population": "agn"})) == {"mine", "gpz_galaxy"}
    assert set(estimators(mine="mixture")) == {"mine", "gpz_agn", "gpz_galaxy"}
    assert set(estimators(gpz_agn=False)) == {"gpz_galaxy"}


def test_keys_and_names_may_be_in_any_case():
    typed = {"Recipe": "DUNCAN2018", "FITTING": {"Folds": 3}, "Combiner": {"Plugin": "Pool"}}
    assert settings(**typed) == settings(recipe="duncan2018", fitting={"folds": 3}, combiner="pool")


def test_paths_start_from_the_file_and_a_callers_from_the_caller(tmp_path, monkeypatch):
    path = tmp_path / "field/field.toml"
    path.parent.mkdir()
    text = 'catalog = "a.fits"\r\nexternal.b = "b.pz"\r\ngrid.step = 0.02\r\n'
    path.write_bytes(text.encode("utf-8-sig"))
    monkeypatch.chdir(tmp_path)
    assert load_config(path).catalog == path.parent / "a.fits"
    config = load_config("field/field.toml", catalog="c.fits", grid={"z_max": 4})
    assert (config.catalog, config.external["b"].source) == (
        tmp_path / "c.fits",
        path.parent / "b.pz",
    )
    assert len(config.grid.build()) == 201


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"recipe": "duncan"}, "mean 'duncan2018'"),
        ({"seed": -1}, "seed = -1"),
        ({"catalog": ["a", "b"]}, "one path"),
        ({"grid": {"step": 0}}, "grid: step = 0"),
        ({"grid": {"z_min": 3, "z_max": 2}}, "grid: .*20,000 nodes"),
        ({"output": {"pz": "full"}}, "'grid', 'compact' or 'none'"),
        ({"radio": {"flux": "s", "unit": "K"}}, "radio: .*mJy"),
        ({"combiner": "poll"}, "combiner: .*mean 'pool'"),
        ({"estimators": {"mixtures": False}}, "mean 'mixture'"),
        ({"estimators": {"a": {"plugin": "gpz", "nbasis": 3}}}, "estimators.a: .*mean 'n_basis'"),
        ({"estimators": {"a": {"plugin": "gpz", "population": "AGNs"}}}, "mean 'agn'"),
        ({"estimators": {"mixture": {"out_of_fold": True}}}, "trained elsewhere"),
        ({"external": {"mixture": "a.pz"}}, "both an estimator and an external"),
        ({"external": {"a": {"pth": "a.pz"}}}, "external.a: .*'path'.*'pth'"),
        ({"external": ["a.pz"]}, "external: expected a table"),
        ({"populations": {"Galaxy": "donley"}}, "reserved"),
        ({"extra_training": {"a": {"catalog": "a.fits"}}}, "extra_training.a: .*'z_spec'"),
        (
            {"bands": {f"b{i}": {"mag": "m", "err": "e"} for i in range(limits.MAX_BANDS + 1)}},
            "200",
        ),
    ],
)
def test_a_mistake_names_its_key(given, message):
    with pytest.raises(PhotzplugError, match=message):
        settings(**given)


def test_the_most_bands_are_accepted():
    rng = np.random.default_rng(0)
    z, names = rng.uniform(0.1, 2, 90), [f"b{i}" for i in range(limits.MAX_BANDS)]
    catalog = {"z": z} | {name: 21 + z * rng.normal() + rng.normal(0, 0.05, 90) for name in names}
    bands = {name: {"mag": name, "err": 0.05} for name in names}
    field = {"catalog": catalog, "z_spec": "z", "bands": bands, "fitting": {"folds": 2}}
    result = photzplug.merge([member(z + rng.normal(0, 0.05, 90), 0.05)], field)
    assert np.std(result.columns["z1_median"] - z) < 0.1


@dataclass
class Recall(Estimator):
    """Exact for a source whose r magnitude it trained on, so that any leak shows."""

    name = "recall"

    def fit(self, training):
        self.r_, self.z_ = training.sources.magnitude("r"), training.z

    def predict(self, sources):
        nearest = np.abs(sources.magnitude("r")[:, None] - self.r_).argmin(axis=1)
        return Gaussians(self.z_[nearest], np.full(len(sources), 0.05))


@pytest.fixture
def recalling(monkeypatch):
    offers = [*registry.offers(Estimator), Offer(Recall, "tests")]
    monkeypatch.setitem(registry._offers, Estimator, offers)
    rng = np.random.default_rng(1)
    table = Table(
        {"id": np.arange(200), "r": 18 + rng.permutation(200) / 50, "z": rng.uniform(0.1, 3, 200)}
    )
    table["ra"], table["dec"] = rng.uniform(10, 11, (2, 200))
    keys = {"id": "id", "z_spec": "z", "bands": {"r": {"mag": "r", "err": 0.1}}}
    method = {"estimators": {"mixture": False, "recall": "recall"}, "fitting": {"folds": 2}}
    return table, keys, keys | method | {"catalog": table[:100]}


@pytest.mark.parametrize("clue", ["position", "id", "photometry"])
def test_an_extra_catalogue_teaches_but_its_copies_of_our_sources_do_not(recalling, clue):
    table, keys, field = recalling
    extra = table.copy()
    extra["id"] += 1000 * (clue != "id")
    extra["r"] += 0.001 * (clue != "photometry")
    extra["dec"] += 0.0001 if clue == "position" else 5
    model = photzplug.fit(field, extra_training={"deep": keys | {"catalog": extra}})
    assert "deep: 100 rows in r; 100 more" in model.notes[0]
    scores = model.metrics["uncalibrated"]["recall"]["all"]
    assert scores["n"] == 100 and scores["outliers"] > 0.4
    assert sorted(model.final_chain.estimators["recall"].z_) == sorted(table["z"])


def test_another_fields_file_lends_its_catalogue_in_the_bands_that_we_share(recalling, tmp_path):
    table, _, field = recalling
    other = Table({"zs": table["z"], "flux": 10 ** (-0.4 * (table["r"] - 23.9)), "k": table["r"]})
    other[100:].write(tmp_path / "other.fits")
    (tmp_path / "other.toml").write_text(
        'catalog = "other.fits"\nz_spec = "zs"\nreference_band = "k"\nexternal.a = "unused.pz"\n'
        'bands.k = { mag = "k", err = 0.1 }\nbands.r = { flux = "flux", err = 0.1, unit = "uJy" }\n'
    )
    extra = {"other": tmp_path / "other.toml"}
    recall = photzplug.fit(field, extra_training=extra).final_chain.estimators["recall"]
    np.testing.assert_allclose(recall.r_, table["r"], atol=1e-5)

    # A field with no spectra of its own can borrow them all.
    model = photzplug.fit(field | {"catalog": table[100:], "z_spec": None}, extra_training=extra)
    assert model.metrics is None and any("uncalibrated" in note for note in model.notes)
    medians = model.predict(table[100:]).columns["z1_median"]
    np.testing.assert_allclose(medians, table["z"][100:], atol=0.01)


def test_python_takes_tables_of_any_kind_and_a_saved_model_is_the_same(
    demo_field, demo_model, tmp_path
):
    table = Table.read(demo_field.parent / "catalog.fits")[:50]
    result = demo_model.predict(table)
    assert len(result.pdfs) == 50 and result.summary["id"].tolist() == table["id"].tolist()
    demo_model.save(tmp_path / "model.hdf5")
    loaded = photzplug.load(tmp_path / "model.hdf5")
    for catalog in (table.to_pandas(), {name: np.array(table[name]) for name in table.colnames}):
        assert distance(loaded.predict(catalog).pdfs.values, result.pdfs.values).max() < 1e-6
    paths = sorted(demo_field.parent.glob("*/photz.pz"))
    merged = photzplug.merge([photzplug.read_pz(path) for path in paths])
    assert merged.columns["n_members"].max() == 2


EVERYTHING = """
recipe = "duncan2018"
seed = 0

[populations]
xray_agn = { selector = "xray", flux = "fx", hardness = "hr", hardness_kind = "ratio" }
optical_agn = { selector = "crossmatch", catalog = "milliquas.fits", radius_arcsec = 1.0 }
ir_agn = "donley"

[external]
bpz = { path = "run.probs", format = "bpz" }

[estimators.ir]
plugin = "gpz"
population = "ir_agn"
bands = ["r", "i", "ch1", "ch2", "ch3", "ch4"]
n_basis = 25

[combiner]
plugin = "hierarchical"

[fitting]
folds = 2
"""


def test_a_field_that_overrides_every_part_of_a_recipe_runs(cli, demo_field, tmp_path):
    rng, table = np.random.default_rng(0), Table.read(demo_field.parent / "catalog.fits")
    table["ra"], table["dec"], table["hr"] = rng.uniform(0.1, 1.1, (3, len(table)))
    table["fx"] = np.where(table["is_quasar"], 1e-14, np.nan)
    table.write(tmp_path / "catalog.fits")
    table[table["is_quasar"] > 0]["ra", "dec"].write(tmp_path / "milliquas.fits")
    z, pz = np.arange(0.02, 5, 0.02), photzplug.read_pz(demo_field.parent / "active/photz.pz")
    rows = pz.read(np.arange(600)).on(photzplug.Grid(z)).values
    write.write_bpz(tmp_path / "run.probs", pz.ids, z, rows)
    head, bands = demo_field.read_text().split("[populations]")[0].split("[bands]")
    (tmp_path / "field.toml").write_text(f"{head}{EVERYTHING}[bands]{bands}")

    cli("run", tmp_path / "field.toml", "-o", tmp_path / "out", "--no-report")
    members = [member.name for member in photzplug.load(tmp_path / "out").members]
    assert {"ir", "gpz_galaxy", "bpz"} <= set(members) and "gpz_ir_agn" not in members
    written = summary(tmp_path / "out")
    assert written["optical_agn"].tolist() == (table["is_quasar"] > 0).tolist()
    assert written["xray_agn"].any() and written["ra"].tolist() == table["ra"].tolist()
