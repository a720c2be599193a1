"""The commands as a user meets them: outputs, messages and exit statuses."""

import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from astropy.table import Table
from merging_helpers import GRID, densities, distance, qp_file, refused, summary
from numpy.testing import assert_allclose, assert_array_equal
from pz_reading import EXAMPLES

import photzplug
from photzplug import Flag
from photzplug.commands.inspect.plugins import list_plugins

PEAKS = [f"z{rank}_{part}" for rank in (1, 2) for part in ("median", "min", "max", "area")]
PHOTO_Z = [*PEAKS, "z_median", "z_mode", "z_l68", "z_u68"]
ALSO = ("--also", "template", "--also", "trained")
BLANK = 17  # a source with no photometry, and so with no member


def edit_catalog(folder, change):
    table = Table.read(folder / "catalog.fits")
    change(table)
    table.write(folder / "catalog.fits", overwrite=True)


def edit_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture(scope="module")
def field(demo_field, tmp_path_factory):
    """The demo's field, with a short training, some rows excluded and one with nothing."""
    folder = shutil.copytree(demo_field.parent, tmp_path_factory.mktemp("cli") / "field")

    def change(table):
        table["is_star"] = np.arange(len(table)) % 20 == 3
        table["id"][BLANK], table["z_spec"][BLANK] = 10**6, -99
        for name in table.colnames:
            if name.endswith(("_mag", "_flux")):
                table[name][BLANK] = -99

    edit_catalog(folder, change)
    edit_text(folder / "field.toml", "id =", 'keep = ["radio_flux"]\nexclude = "is_star"\nid =')
    edit_text(folder / "field.toml", "[fitting]", "[estimators.mixture]\nn_steps = 30\n[fitting]")
    return folder / "field.toml"


@pytest.fixture(scope="module")
def ran(cli, field):
    done = cli("run", field, "-o", field.parents[1] / "out", "--no-report", *ALSO)
    done.folder = field.parents[1] / "out"
    return done


@pytest.fixture
def copy(field, tmp_path):
    return shutil.copytree(field.parent, tmp_path / "copy")


def test_a_run_writes_the_files_and_columns_that_it_promises(ran, field):
    names = ("", "_template", "_trained")
    assert {path.name for path in ran.folder.iterdir()} == {
        *(f"pz{name}.hdf5" for name in names),
        *(f"photoz{name}.fits" for name in names),
        *("model.hdf5", "metrics.json", "provenance.json"),
    }
    table, catalog = summary(ran.folder), Table.read(field.parent / "catalog.fits")
    kept = [name for name in ("ra", "dec", "radio_flux") if name in catalog.colnames]
    populations = ["optical_agn", "ir_agn", "galaxy"]
    own = ["id", *PHOTO_Z, "n_members", "flags", *populations, "z_spec", "z_best", "p_outlier"]
    derived = [f"log_radio_luminosity{end}" for end in ("", "_l68", "_u68")]
    assert table.colnames == [*own, *derived, *kept]
    for name in ("id", *kept):
        assert_array_equal(table[name], catalog[name])
    assert_array_equal(table["galaxy"], ~(table["optical_agn"] | table["ir_agn"]))
    known = catalog["z_spec"] > 0
    assert_array_equal(table["z_spec"], np.where(known, catalog["z_spec"], np.nan))
    assert_array_equal(table["z_best"], np.where(known, catalog["z_spec"], table["z1_median"]))


def test_a_run_prints_its_reading_its_scores_and_its_outputs(ran):
    for words in ("upper limit (mag 99)", "Scores on held-out rows", "optical_agn  hybrid"):
        assert words in ran.out
    assert ran.out.splitlines()[-1].startswith(f"Wrote {ran.folder}:") and not ran.err


@pytest.mark.filterwarnings("ignore:There are non-finite values")
def test_qp_opens_the_output(ran):
    ensemble = pytest.importorskip("qp").read(str(ran.folder / "pz.hdf5"))
    table = summary(ran.folder)
    assert ensemble.metadata["pdf_name"][0] in (b"interp", "interp")
    assert_array_equal(ensemble.ancil["id"], table["id"])
    assert_allclose(ensemble[:10].ppf(0.5)[:, 0], table["z_median"][:10], atol=0.01)


def test_a_source_with_no_member_is_flagged_and_nan(ran):
    table, rows = summary(ran.folder), densities(ran.folder)
    assert table["n_members"][BLANK] == 0 and table["flags"][BLANK] & Flag.NO_PZ
    assert all(np.isnan(table[name][BLANK]) for name in [*PHOTO_Z, "z_best"])
    assert np.isnan(rows[BLANK]).all()
    assert_allclose(rows[table["n_members"] > 0] @ GRID.weights, 1, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "suffix", "most"),
    [("hybrid", "", 3), ("template", "_template", 2), ("trained", "_trained", 1)],
)
def test_the_scores_are_those_of_the_written_rows(ran, name, suffix, most):
    table = summary(ran.folder, f"photoz{suffix}.fits")
    assert table["n_members"].max() == most
    table = table[(table["flags"] & (Flag.EXCLUDED | Flag.NO_PZ) == 0) & (table["z_spec"] > 0)]
    errors = np.abs(table["z1_median"] - table["z_spec"]) / (1 + table["z_spec"])
    scores = json.loads((ran.folder / "metrics.json").read_text())["consensus"][name]["all"]
    expected = [len(table), 1.48 * np.median(errors), np.mean(errors > 0.2)]
    assert [scores[key] for key in ("n", "sigma_nmad", "outliers")] == pytest.approx(expected, 1e-3)


def test_train_then_predict_is_run_and_excluded_rows_teach_nothing(cli, ran, copy):
    def spoil(table):
        table["z_spec"][table["is_star"]] = 5.0

    edit_catalog(copy, spoil)
    done = cli("train", copy / "field.toml", "-o", copy / "model.hdf5", "--workers", 1)
    assert "Scores on held-out rows" in done.out
    cli("predict", copy / "model.hdf5", copy / "catalog.fits", "-o", copy / "out", *ALSO)
    for name in ("pz.hdf5", "pz_template.hdf5", "pz_trained.hdf5"):
        assert distance(densities(ran.folder, name), densities(copy / "out", name)).max() < 1e-5
    table = summary(copy / "out")
    assert_array_equal(table["flags"] & Flag.EXCLUDED > 0, np.arange(600) % 20 == 3)
    assert (
        "--overwrite" in cli("train", copy / "field.toml", "-o", copy / "model.hdf5", expect=2).err
    )


def test_training_rows_get_their_folds_pz_from_any_catalogue(cli, ran, field, tmp_path):
    catalog, rows = Table.read(field.parent / "catalog.fits"), np.arange(599, 0, -3)
    trained_on = ((catalog["z_spec"] > 0) & ~catalog["is_star"])[rows]
    catalog.remove_columns(["z_spec", "is_star"])
    catalog[rows].write(tmp_path / "part.fits")
    members = [f"--external={n}={field.parent / n / 'photz.pz'}" for n in ("stellar", "active")]
    cli("predict", ran.folder, tmp_path / "part.fits", *members, "-o", tmp_path / "out")
    assert distance(densities(tmp_path / "out"), densities(ran.folder)[rows]).max() < 1e-4

    # Under other ids, elsewhere and with other fluxes, they meet the model that saw them.
    strangers = catalog[rows]
    for band in "ugriz":
        strangers[f"{band}_mag"] += 0.007
    strangers["id"] += 10**7
    strangers["ra"] += 1
    result = photzplug.load(ran.folder).predict(strangers)
    assert any("stellar, active" in note for note in result.notes)
    own = photzplug.load(ran.folder).predict(catalog[rows])
    gaps = distance(result.pdfs.values, own.pdfs.values)
    assert np.median(gaps[trained_on]) > 0.02 > np.quantile(gaps[~trained_on], 0.95)


def test_predict_says_plainly_that_a_band_is_missing(cli, ran, copy):
    edit_catalog(copy, lambda table: table.remove_columns(["u_mag", "u_magerr"]))
    command = ["predict", ran.folder, copy / "catalog.fits"]
    error = refused(cli, copy, *command)
    assert "catalog.fits" in error and "'u_mag'" in error and "--absent" in error
    assert "600 not observed" in cli(*command, "--absent", "u", "-o", copy / "out").out
    assert (summary(copy / "out")["n_members"] > 0).mean() > 0.95


def test_a_members_options_serve_its_file_for_another_catalogue(tmp_path):
    files = [qp_file(tmp_path / f"{n}.hdf5", [n], n) for n in (1, 2)]
    entry = {"path": files[0], "format": "array", "values": "/data/yvals", "z_range": [0, 7]}
    field = {"catalog": {"id": [1], "z": [1.0]}, "id": "id", "z_spec": "z"}
    model = photzplug.Job(tmp_path / "out", output={"report": False}).merge({"a": entry}, field)
    result = model.predict({"id": [2]}, {"a": files[1]})
    assert result.columns["z1_median"] == pytest.approx(2, abs=1e-3)


def test_plot_draws_what_was_written(cli, ran, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = summary(ran.folder)["id"][[40, 2, BLANK]].tolist()
    consensus = photzplug.explain(ran.folder, ids).consensus
    assert distance(consensus.values, densities(ran.folder)[[40, 2, BLANK]]).max() < 1e-5
    cli("plot", ran.folder, *ids)
    (figure,) = tmp_path.iterdir()
    assert figure.read_bytes().startswith(b"\x89PNG")
    assert "no source with the id nobody" in cli("plot", ran.folder, "nobody", expect=2).err
    below_a_file = ran.folder / "pz.hdf5" / "a.svg"
    assert "cannot be written" in cli("plot", ran.folder, ids[0], "-o", below_a_file, expect=2).err
    assert "a.doc: end" in cli("plot", ran.folder, ids[0], "-o", "a.doc", expect=2).err


def test_an_earlier_output_is_replaced_only_on_request(cli, tmp_path):
    files = [qp_file(tmp_path / f"{z}.hdf5", [7], z) for z in (1, 2)]
    cli("convert", files[0], "-o", tmp_path / "out")
    assert "--overwrite" in refused(cli, tmp_path, "convert", files[1])
    cli("convert", files[1], "-o", tmp_path / "out", "--overwrite")
    assert summary(tmp_path / "out")["z_mode"] == 2
    for earlier in ("out", "out/pz.hdf5"):
        command = ["merge", files[0], tmp_path / earlier, "--overwrite"]
        assert "is an input" in refused(cli, tmp_path, *command)


def test_plugins_lists_and_describes(cli):
    listed = [line.split()[:2] for line in cli("plugins").out.splitlines()]
    assert ["estimator", "gpz"] in listed and ["combiner", "hierarchical"] in listed
    assert "n_basis" in cli("plugins", "gpz").out
    assert "Did you mean 'hierarchical'?" in cli("plugins", "heirarchical", expect=2).err
    for _, name, *_ in list_plugins():
        assert cli("plugins", name).out.strip()


def truncate(folder):
    path = folder / "stellar/photz.pz"
    path.write_bytes(path.read_bytes()[:50_000])


def blank_the_spectra(table):
    table["z_spec"] = -99.0


def repeat_an_id(table):
    table["id"][9] = table["id"][4]


def retype(old, new):
    return lambda folder: edit_text(folder / "field.toml", old, new)


MISTAKES = {
    "column": (retype('"g_mag"', '"g_mga"'), ["catalog.fits", "band 'g'", "mean 'g_mag'"]),
    "catalogue": (retype("catalog.fits", "catalogue.fits"), ["catalog:", "mean 'catalog.fits'"]),
    "member": (retype("stellar/photz", "stellar/phot"), ["external.stellar", "mean 'photz.pz'"]),
    "key": (retype("reference_band", "refrence_band"), ["mean 'reference_band'"]),
    "inner key": (retype("folds", "fold"), ["fitting:", "mean 'folds'"]),
    "member's key": (
        retype('"stellar/photz.pz"', '{ path = "stellar/photz.pz", out_of_fould = true }'),
        ["photz.pz", "mean 'out_of_fold'"],
    ),
    "syntax": (retype("folds = 3", "folds = three"), ["not valid TOML", "line"]),
    "no z_spec": (retype('z_spec = "z_spec"', ""), ["set 'z_spec'"]),
    "no spectra": (lambda f: edit_catalog(f, blank_the_spectra), ["catalog.fits", "no spectro"]),
    "truncated": (truncate, ["stellar/photz.pz"]),
    "duplicates": (lambda f: edit_catalog(f, repeat_an_id), ["catalog.fits", "rows 5 and 10"]),
}


@pytest.mark.parametrize("command", ["run", "train"])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gets_one_message_and_nothing_is_written(cli, copy, mistake, command):
    make, words = MISTAKES[mistake]
    make(copy)
    error = refused(cli, copy, command, copy / "field.toml")
    assert all(word in error for word in ["field.toml", *words]), error


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from photzplug.cli import main
good, out, *bad = sys.argv[1:]
for path in bad:
    merge, convert = ["merge", good, path, "-o", out], ["convert", path, "-o", out]
    for command in (merge, convert, ["inspect", path]):
        try:
            main(command)
        except SystemExit as stop:
            assert stop.code == 2, command
main(["merge", good, "-o", out, "--workers", "2"])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_bad_files_are_refused_within_2_gib(tmp_path):
    bad = []
    for name in ("eazy", "eazy-py-fits", "eazy-py-hdf5", "lephare", "bpz-text", "qp-hist", "own"):
        (tmp_path / name).mkdir()
        bad.append(path := EXAMPLES[name][1](tmp_path / name))
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    for name, content in {
        "empty.pz": b"",
        "noise.pz": np.random.default_rng(0).bytes(9999),
    }.items():
        bad.append(tmp_path / name)
        bad[-1].write_bytes(content)
    bad.append(path := EXAMPLES["eazy"][1](tmp_path))
    path.write_bytes(np.int32([2**31 - 1] * 2).tobytes() + path.read_bytes()[8:])
    for name, shape in {"long": (10**9, 701), "wide": (1, 10**10)}.items():
        bad.append(qp_file(tmp_path / f"{name}.hdf5", [7], 1))
        with h5py.File(bad[-1], "r+") as file:
            del file["data/yvals"], file["ancil/id"]
            file.create_dataset("data/yvals", shape, "f4", chunks=(1, 701))
            file.create_dataset("ancil/id", shape[:1], "i8", chunks=(1,))

    good = qp_file(tmp_path / "good.hdf5", [7], 1)
    command = [sys.executable, "-P", "-c", CAPPED, good, tmp_path / "out", *bad]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    for path, line in zip(np.repeat(bad, 3), done.stderr.splitlines(), strict=True):
        assert line.startswith("Error: ") and path.name in line
