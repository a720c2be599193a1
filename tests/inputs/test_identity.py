"""Who is who: repeats, training sources in new clothes, strangers, and row numbers."""

import h5py
import numpy as np
import pytest
from astropy.table import Table, vstack
from hypothesis import given
from hypothesis import strategies as st
from merging_helpers import member, qp_file, refused, summary

import photzplug
from photzplug import InputError
from photzplug.catalog import Catalog, CatalogSpec
from photzplug.demo import simulate
from photzplug.inputs.identity import KnownSources, first_of_group, originals_of

BANDS = {b: {"mag": f"{b}_mag", "err": f"{b}_magerr"} for b in "ugriz"}
BANDS |= {b: {"flux": f"{b}_flux", "err": f"{b}_fluxerr", "unit": "uJy"} for b in ("ch1", "ch2")}
KEYS = {"id": "id", "z_spec": "z_spec", "bands": BANDS}
QUICK = {"fitting": {"folds": 2}, "estimators": {"mixture": {"n_members": 1, "n_steps": 100}}}
VALUES = [band.get("mag") or band["flux"] for band in BANDS.values()]


def read(table, absent=()):
    catalog = Catalog(table, CatalogSpec.parse(KEYS), strict=False, absent_bands=absent)
    return catalog.read(0, len(table))


def spectra(n_rows=1500, seed=0):
    table = Table(simulate(n_rows, seed).catalog)
    return table[table["z_spec"] > 0]


def changed(table, ids=0, decimals=None, noise=0.0, positions=True):
    table, rng = table.copy(), np.random.default_rng(1)
    table["id"] += ids
    for name in VALUES:
        real = abs(table[name]) != 99
        step = noise * rng.standard_normal(len(table)) * (1 if "mag" in name else table[name])
        values = table[name].astype(float) + np.where(real, step, 0)
        table[name] = values if decimals is None else np.round(values, decimals)
    if not positions:
        table.remove_columns(["ra", "dec"])
    return table


@pytest.mark.parametrize(
    ("change", "absent"),
    [
        ({"ids": 10**6, "positions": False}, ()),
        ({"ids": 10**6, "decimals": 2, "positions": False}, ()),
        ({"ids": 1, "decimals": 4, "positions": False}, ("i",)),
        ({"ids": 10**6, "noise": 0.3}, ()),
        ({"noise": 0.01, "positions": False}, ()),
    ],
)
def test_a_source_is_found_again(change, absent):
    table = spectra()
    rows = KnownSources.of(read(table), True).rows_of(read(changed(table, **change), absent), True)
    assert (rows == np.arange(len(table))).mean() >= (0.99 if "noise" in change else 1)


@pytest.mark.parametrize(("positions", "most"), [(True, 0), (False, 0.025)])
def test_a_stranger_with_a_colliding_id_is_not(positions, most):
    strangers = changed(Table(simulate(1500, seed=5).catalog), positions=positions)
    rows = KnownSources.of(read(spectra()), True).rows_of(read(strangers), True)
    assert (rows >= 0).mean() <= most


def test_a_made_up_position_joins_nobody():
    table = spectra()
    table["ra"] = table["dec"] = 0.0
    sources = read(table)
    assert (originals_of(sources, KnownSources.of(sources, True)) == np.arange(len(table))).all()


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=25))
def test_groups_are_the_connected_components(links):
    from scipy.sparse import coo_array, csgraph

    pairs = tuple(np.array(links, int).reshape(-1, 2).T)
    labels = csgraph.connected_components(coo_array((np.ones(len(links)), pairs), (20, 20)))[1]
    assert first_of_group(20, pairs).tolist() == [list(labels).index(one) for one in labels]


@pytest.fixture(scope="module")
def fitted():
    table = spectra(400)
    return table, photzplug.fit(KEYS | QUICK, catalog=table, workers=1)


@pytest.mark.parametrize("change", [{"noise": 0.02}, {"decimals": 3, "positions": False}])
def test_repeats_share_a_fold_and_count_once(fitted, change):
    table, once = fitted
    first = changed(table, positions=change.get("positions", True))
    both = vstack([first, changed(table, ids=10**4, **change)])
    twice = photzplug.fit(KEYS | QUICK, catalog=both, workers=1)
    scores = [model.metrics["consensus"]["trained"]["all"] for model in (once, twice)]
    assert scores[1]["n"] == len(table) and scores[1] == pytest.approx(scores[0], rel=0.05)
    assert (twice.folds.folds[: len(table)] == twice.folds.folds[len(table) :]).all()


def test_a_renamed_and_rounded_training_source_gets_its_folds_pz(fitted, tmp_path):
    table, model = fitted
    model.save(tmp_path / "model.hdf5")
    again = changed(table, ids=10**6, decimals=4, positions=False)
    found = photzplug.load(tmp_path / "model.hdf5").predict(again).columns["z_median"]
    np.testing.assert_allclose(found, model.predict(table).columns["z_median"], atol=0.005)


@pytest.mark.parametrize("positions", [True, False])
def test_out_of_fold_is_claimed_only_if_no_source_can_be_missed(fitted, tmp_path, positions):
    table, model = fitted
    remeasured = changed(table, ids=10**6, noise=0.05, positions=positions)
    photzplug.Job(tmp_path, workers=1).predict(model, remeasured)
    with h5py.File(tmp_path / "pz.hdf5") as file:
        assert file.attrs["out_of_fold"] == positions


@pytest.mark.parametrize("recorded", [True, False])
def test_an_outputs_row_numbers_are_joined_by_position(cli, tmp_path, recorded):
    z = np.linspace(0.2, 4, 20)
    photzplug.Job(tmp_path / "numbered").convert(member(z))
    if not recorded:  # as output format 1 first had it
        with h5py.File(tmp_path / "numbered/pz.hdf5", "r+") as file:
            del file.attrs["row_numbers"]
    other = qp_file(tmp_path / "other.hdf5", 1 + np.arange(20), z)
    cli("merge", tmp_path / "numbered", other, "-o", tmp_path / "merged")
    merged = summary(tmp_path / "merged")
    assert merged["id"].tolist() == list(range(1, 21))
    np.testing.assert_allclose(merged["z_median"], z, atol=0.01)
    assert photzplug.read_result(tmp_path / "numbered").ids.tolist() == list(range(20))

    Table({"id": 1 + np.arange(20), "z_true": z})[::2].write(tmp_path / "half.csv")
    arguments = "evaluate", tmp_path / "numbered", "--truth", tmp_path / "half.csv"
    assert "by position" in refused(cli, tmp_path, *arguments)


def test_another_codes_row_numbers_are_refused_as_ids():
    z = np.linspace(0.2, 4, 20)
    with pytest.raises(InputError, match="look like row numbers"):
        photzplug.merge([member(z, ids=np.arange(20)), member(z, ids=1 + np.arange(20))])


def test_position_cannot_serve_where_the_other_files_differ_in_order():
    z, ids = np.array([1.0, 2.0]), np.array([7, 9])
    with pytest.raises(InputError, match="different orders"):
        photzplug.merge([member(z, ids=ids), member(z[::-1], ids=ids[::-1]), member(z)])


def n_distinct(table):
    sources = read(table)
    return len(np.unique(originals_of(sources, KnownSources.of(sources, True))))


def test_one_spectrum_and_like_photometry_make_a_repeat():
    once = changed(spectra(600), positions=False)
    assert n_distinct(vstack([once, changed(once, 10**6, noise=0.02)])) < 1.03 * len(once)
    strangers = changed(spectra(600, 1), 10**6, positions=False)[:300]
    strangers["z_spec"] = once["z_spec"][:300]
    assert n_distinct(vstack([once, strangers])) == len(once) + 300


def test_look_alikes_in_a_large_sample_of_one_kind_are_no_repeats(shared):
    table = Table.read(shared / "fields/boss/catalog.fits")
    spec = photzplug.load_config(shared / "fields/boss/field.toml").spec
    sources = Catalog(table[table["z_spec"] > 0.002], spec).read(0, len(table))
    originals = originals_of(sources, KnownSources.of(sources, True))
    assert len(sources) - len(np.unique(originals)) < 5
