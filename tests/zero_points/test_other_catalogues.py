"""A model meets catalogues other than its own, and outputs meet their own inputs."""

import pytest
from astropy.table import Table
from in_memory import SETTINGS, TRAINING

import photzplug
from photzplug import InputError, TooFewRowsError

QUICK = SETTINGS | {
    "estimators": {"mixture": {"n_steps": 20, "n_members": 1, "features": ["radio_flux"]}},
    "output": {"report": False},
}
MAGNITUDES = {b: {"mag": f"{b}_mag", "err": f"{b}_magerr"} for b in "ugriz"}
QUICK |= {"bands": MAGNITUDES, "populations": {}}


@pytest.fixture
def table():
    table = Table(TRAINING.catalog)
    table["radio_flux"].unit = "mJy"
    return table


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.hdf5"
    photzplug.fit(QUICK, catalog=Table(TRAINING.catalog, units={"radio_flux": "mJy"})).save(path)
    return photzplug.load(path)


def with_extra(table):
    return {"deep": {"catalog": table, "z_spec": "z_spec", "bands": MAGNITUDES}}


def test_a_feature_in_another_unit_is_refused(model, table):
    table["radio_flux"].unit = "1e-3 Jy"
    assert model.predict(table).pdfs.present.any()
    other = table.copy()
    other["radio_flux"] = other["radio_flux"].to("Jy")
    with pytest.raises(InputError, match=r"'radio_flux' is in Jy, .* in mJy"):
        model.predict(other)
    with pytest.raises(InputError, match="'radio_flux' is in Jy"):
        photzplug.fit(QUICK, catalog=table[:250], extra_training=with_extra(other[250:]))


def test_a_missing_column_is_met_with_the_way_round_it(model, table):
    del table["radio_flux"]
    with pytest.raises(InputError, match="--absent radio_flux"):
        model.predict(table)


def test_a_zero_point_of_25_taken_for_23_9_is_refused(model, table):
    assert not model.predict(table).notes
    for band in MAGNITUDES:
        table[f"{band}_mag"] -= 1.1
    with pytest.raises(InputError, match=r"u, g, r, i, z are 1\.1\d mag too bright"):
        model.predict(table)


def test_extra_spectra_are_checked_and_void_the_claim_to_be_out_of_fold(table, tmp_path):
    extra = table[250:].copy()
    extra["g_mag"] -= 2
    settings = QUICK | {"catalog": table[:250], "extra_training": with_extra(extra)}
    with pytest.raises(InputError, match=r"extra_training\.deep: .* g is [12]\.\d+ mag too bright"):
        photzplug.fit(settings)
    model = photzplug.Job(tmp_path).run(settings, accept_zero_points=True)
    assert any(note.endswith("too bright. Accepted.") for note in model.notes)
    assert not photzplug.read_pz(tmp_path).out_of_fold


def test_a_count_of_too_few_rows_says_that_it_is_a_folds(table):
    with pytest.raises(TooFewRowsError, match="once a fold is held out"):
        photzplug.fit(QUICK, catalog=table[table["z_spec"] > 0.01][:40])


def test_overwrite_never_replaces_the_catalogue(cli, model, table, tmp_path):
    table.write(catalog := tmp_path / "photoz.fits")
    model.save(tmp_path / "saved.hdf5")
    before = catalog.read_bytes()
    cli("init", catalog, "-o", tmp_path / "field.toml")
    for command in (
        ["init", catalog, "-o", catalog],
        ["train", tmp_path / "field.toml", "-o", catalog],
        ["run", tmp_path / "field.toml", "-o", tmp_path],
        ["predict", tmp_path / "saved.hdf5", catalog, "-o", tmp_path],
    ):
        assert "photoz.fits" in cli(*command, "--overwrite", expect=2).err
    assert catalog.read_bytes() == before
