"""A catalogue or partition on another scale stops a run, until it is corrected or accepted."""

import json
import re

import numpy as np
import pytest
from astropy.table import Table, vstack
from in_memory import SETTINGS, assert_same

import photzplug
from photzplug import ConfigError, Flag, InputError, Job
from photzplug.demo import simulate
from photzplug.fitting.training_set import gather
from photzplug.storage import staging

IRAC = ("ch1", "ch2", "ch3", "ch4")
QUICK = SETTINGS | {
    "estimators": {"mixture": {"n_steps": 20, "n_members": 1}},
    "output": {"report": False},
}


def tile(number, n_rows=400, **shifts):
    """Simulated rows, with these magnitudes added."""
    table = Table(simulate(n_rows, first_id=number * 10**5).catalog)
    for band, shift in shifts.items():
        for name in [name for name in table.colnames if name.startswith(f"{band}_")]:
            table[name] = values = table[name].astype(float)
            if "flux" in name:
                table[name][values != -99] *= 10 ** (-0.4 * shift)
            else:  # The error of a non-detection is its limiting magnitude.
                table[name][(values > 10) & (values < 90)] += shift
    return table


def irac(shift):
    return dict.fromkeys(IRAC, shift)


def provenance(out):
    return json.loads((out / "provenance.json").read_text())


def flagged(result):
    return result.columns["flags"] & Flag.ZERO_POINT > 0


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.hdf5"
    photzplug.fit(QUICK, catalog=tile(0, 600), workers=1).save(path)
    return path


@pytest.fixture(scope="module")
def model(saved):
    return photzplug.load(saved)


@pytest.fixture
def survey(tmp_path):
    (folder := tmp_path / "survey").mkdir()
    tile(1).write(folder / "t1.fits")
    tile(2, **irac(-1.1)).write(folder / "t2.fits")
    return folder


def test_a_later_partition_stops_the_run_and_the_printed_options_correct_it(cli, saved, survey):
    command = ["predict", saved, survey, "-o", out := survey.parent / "out", "--workers", 1]
    message = cli(*command, expect=2).err
    assert re.search(r"t2\.fits .* ch1, ch2, ch3, ch4 are 1\.\d\d mag too bright", message)
    assert "--accept-zero-points" in message and not out.exists()
    options = re.findall(r"(--zero-point) (\S+)", message)
    cli(*command, *(word for option in options for word in option))
    first, second = provenance(out)["zero_points"].values()
    assert first["verdict"] == second["verdict"] == "agrees" and not first["corrected"]
    assert second["corrected"] == pytest.approx(irac(1.1), abs=0.05)
    written = photzplug.read_result(out / "parts" / "t2", 0, 3)
    again = photzplug.explain(out, written.columns["id"].tolist())
    np.testing.assert_allclose(again.consensus.values, written.pdfs.values, atol=1e-4)


def test_199_rows_stop_it_and_a_wrong_sign_does_too(model):
    table = tile(2, 199, **irac(-1.1))
    with pytest.raises(InputError, match=r"--zero-point ch1=\+1\.[01]"):
        model.predict(table)
    with pytest.raises(InputError, match=r"are 2\.\d\d mag too bright[\s\S]*ch1=\+1\.[01]"):
        model.predict(table, zero_points=irac(-1.1))


@pytest.mark.parametrize("shifts", [irac(15), irac(73), {"ch2": -7.5}, {"g": 1.1}])
@pytest.mark.parametrize("number", [0, 1])  # Tile 0 was trained on, and must be recognised.
def test_a_corrected_catalogue_gives_the_clean_ones_pz(model, shifts, number):
    table = tile(number, 600, **shifts)
    with pytest.raises(InputError, match=next(iter(shifts))):
        model.predict(table)
    corrected = model.predict(table, zero_points={band: -m for band, m in shifts.items()})
    assert_same(corrected, model.predict(tile(number, 600)), atol=1e-3)


@pytest.mark.parametrize("given", [{"ch9": 1}, {"t3:g": 1}, {"g": "much"}, {"g": np.nan}])
def test_a_correction_must_name_a_band_and_a_number(model, survey, given):
    with pytest.raises(ConfigError, match="zero points: "):
        Job(survey.parent / "out").predict(model, survey, zero_points=given)


def test_accepting_resumes_the_run_and_is_recorded(model, survey, monkeypatch):
    monkeypatch.setattr(staging, "WORTH_KEEPING_SECONDS", 0)
    job = Job(out := survey.parent / "out", workers=1)
    with pytest.raises(InputError, match=r"t2\.fits"):
        job.predict(model, survey)
    assert list(survey.parent.rglob("done.json"))
    job.predict(model, survey, accept_zero_points=True)
    found = provenance(out)["zero_points"]
    assert [(f["verdict"], f["accepted"]) for f in found.values()] == [
        ("agrees", False),
        ("differs", True),
    ]
    assert found["t1"]["rows_judged"] > 350
    assert found["t2"]["shifts"] == pytest.approx(irac(-1.1), abs=0.05)
    first, second = (flagged(photzplug.read_result(out / "parts" / key)).mean() for key in found)
    assert first < 0.015 and second > 0.6


def test_a_small_shift_flags_the_same_rows_in_any_chunks(model, tmp_path):
    result = model.predict(table := tile(1, r=0.3))
    assert flagged(result).mean() > 0.6 and re.search(r"r is 0\.[23]\d mag", result.notes[-1])
    Job(tmp_path, workers=2, chunk_rows=77).predict(model, table)
    np.testing.assert_array_equal(flagged(photzplug.read_result(tmp_path)), flagged(result))


def test_a_fit_compares_its_partitions(survey):
    with pytest.raises(InputError, match=r"t2\.fits: compared with .*t1\.fits, ch1, ch2, ch3, ch4"):
        photzplug.fit(QUICK, catalog=survey)
    Job(out := survey.parent / "out", workers=1).run(QUICK, catalog=survey, accept_zero_points=True)
    assert provenance(out)["zero_points"]["t2"]["accepted"]


@pytest.mark.parametrize("interleaved", [False, True])
def test_the_reference_is_the_same_for_any_partitioning(tmp_path, interleaved):
    table = tile(1, 1500)  # The last part has more rows than are read to judge its scale.
    if interleaved:
        table = table[np.random.default_rng(0).permutation(len(table))]
    for number, rows in enumerate(np.split(np.arange(len(table)), [1, 300])):
        table[rows].write(tmp_path / f"t{number}.fits")
    whole, parted = (
        gather(photzplug.load_config(QUICK, catalog=catalog), np.random.default_rng(0)).zero_points
        for catalog in (table, tmp_path)
    )
    np.testing.assert_equal(vars(parted), vars(whole))


@pytest.mark.parametrize("n_rows", [5, 400])
@pytest.mark.parametrize("shift", [15, 73])
def test_fluxes_in_a_wrong_unit_stop_everything(model, n_rows, shift):
    table = tile(1, n_rows, **irac(shift))
    with pytest.raises(InputError, match="band 'ch1' has a median magnitude"):
        photzplug.fit(QUICK, catalog=table, accept_zero_points=True)
    with pytest.raises(InputError, match="band 'ch1' has a median magnitude"):
        model.predict(table, accept_zero_points=True)


def test_dask_workers_check_their_partitions(model, survey):
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "n_workers": 1, "host": "127.0.0.1", "protocol": "tcp"}
    with distributed.Client(dashboard_address="127.0.0.1:0", **local) as client:
        job = Job(out := survey.parent / "out", client=client)
        with pytest.raises(InputError, match=r"t2\.fits"):
            job.predict(model, survey)
        job.predict(model, survey, zero_points={f"t2:{band}": 1.1 for band in IRAC})
    assert provenance(out)["zero_points"]["t2"]["corrected"] == irac(1.1)


@pytest.mark.parametrize("shift", [-1.1, -7.5])
def test_a_part_of_one_table_on_another_scale_stops_the_run(model, shift):
    mixed = vstack([tile(1, 500), tile(2, 125, **irac(shift))])
    with pytest.raises(InputError, match=r"in rows 501 to 625, ch1, ch2, ch3, ch4 are .* bright"):
        model.predict(mixed)
    assert flagged(model.predict(mixed, accept_zero_points=True))[500:].mean() > 0.5


@pytest.mark.parametrize("column", ["i_mag", "u_mag", "ch1_flux", "z_spec"])
def test_a_sorted_table_is_on_one_scale(model, column):
    table = tile(1, 1000)
    table.sort(column)
    assert len(model.predict(table).pdfs) == 1000


def test_a_part_of_one_table_on_another_scale_stops_a_fit():
    mixed = vstack([tile(1, 375), tile(2, 250, **irac(-2.5))])
    with pytest.raises(InputError, match=r"its first rows, in rows 376 to 500, ch1.* too bright"):
        photzplug.fit(QUICK, catalog=mixed, workers=1)
