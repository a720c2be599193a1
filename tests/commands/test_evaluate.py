import json
import shutil

import numpy as np
import pytest
from astropy.table import Table
from scipy.stats import norm
from typer.testing import CliRunner

import photzplug
from photzplug import Grid, InputError, OutputError
from photzplug.cli import app
from photzplug.commands.evaluate import scores, write_evaluation
from photzplug.demo import write_eazy, write_field
from photzplug.metrics import figures as metrics

GRID = Grid.uniform(0, 3, 0.005)
IDS = np.arange(60) * 7 + 100
Z = np.linspace(0.5, 2, 60)
MISS = 5e-4  # as exact copies of the truth are refused


def write_fits(path, ids, z):
    write_eazy(path, ids, GRID, [((GRID.z - z[:, None] - MISS) / 0.05) ** 2])
    return path


def table(path, **columns):
    Table(columns).write(path)
    return path


@pytest.fixture
def exact(tmp_path):
    return write_fits(tmp_path / "exact" / "photz.pz", IDS, Z)


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    field = write_field(tmp_path_factory.mktemp("field"), 400)
    out = field.parent / "out"
    return field, out, photzplug.Job(out, workers=1, output={"report": False}).merge([], field)


def test_files_are_joined_by_id_and_scored_on_the_same_sources(exact, tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "rows_per_chunk", lambda grid: 16)
    order = np.random.default_rng(0).permutation(60)
    biased = write_fits(tmp_path / "biased" / "photz.pz", IDS[:9:-1], (Z + 0.1 * (1 + Z))[:9:-1])
    marked = np.r_[Z[:56], -99, 0.001, 99, np.nan]
    truth = table(tmp_path / "truth.csv", ID=np.r_[IDS[order], 5], Z_TRUE=np.r_[marked[order], 1])
    validation = photzplug.evaluate([exact, biased, exact], truth)
    assert sorted(validation.sources.ids) == IDS[10:56].tolist()
    first, second, third = (one["all"] for one in metrics.tabulate(validation)["member"].values())
    assert first == third and first["n"] == second["n"] == 46
    assert (first["bias"], second["bias"]) == pytest.approx((0, 0.1), abs=1e-3)
    assert first["log_score"] == pytest.approx(-norm.logpdf(0, 0, 0.05), abs=0.01)
    assert validation.methods[0].stacks["all"] @ validation.grid.weights == pytest.approx(46)
    explained = validation.explain(np.array([40, 2])).consensus.summarise()["z1_median"]
    assert explained == pytest.approx(validation.sources.z_spec[[40, 2]], abs=2e-3)


def test_a_trained_code_is_noted_as_perhaps_not_held_out(exact):
    trained = photzplug.InMemory(
        photzplug.Gaussians(Z + MISS, np.full(60, 0.05)), IDS, kind="trained"
    )
    notes = photzplug.evaluate({"net": trained, "fits": exact}, {"id": IDS, "z": Z}).notes
    assert [note.split()[0] for note in notes if "not held out" in note] == ["net"]


def test_sources_that_a_code_was_trained_on_are_left_out(exact):
    entry = {"path": exact, "trained_on": IDS[:25]}
    validation = photzplug.evaluate([entry], {"id": IDS, "z": Z})
    assert validation.sources.ids.tolist() == IDS[25:].tolist()


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ({"id": IDS, "z_spec": Z, "z_true": Z}, "--z-column, one of: z_spec, z_true"),
        ({"id": IDS, "i": Z + 18, "z": Z + 17}, "--z-column"),
        ({"label": IDS, "z_true": Z}, "--id-column"),
        ({"id": IDS + 1, "z_true": Z}, "no id in common"),
        ({"id": IDS // 14, "z_true": Z}, "duplicate ids"),
        ({"id": IDS, "z_true": -Z}, "no redshift"),
        ({"id": [100, 1], "z_true": [-99, 1.0]}, "none of the 1 sources"),
    ],
)
def test_a_doubtful_truth_table_is_refused(exact, truth, message):
    with pytest.raises(InputError, match=message):
        photzplug.evaluate([exact], truth)


def test_numbered_rows_are_paired_by_position_only_if_the_truth_can_have_no_ids(tmp_path):
    numbered = write_fits(tmp_path / "run.pz", np.arange(1, 61), Z)
    assert len(photzplug.evaluate([numbered], {"Z True": Z}).sources) == 60
    with pytest.raises(InputError, match="--id-column, perhaps 'label'"):
        photzplug.evaluate([numbered], {"label": np.arange(60, 0, -1), "z_true": Z[::-1]})


def test_our_own_row_numbers_are_not_taken_for_ids(tmp_path):
    unnamed = photzplug.InMemory(photzplug.Gaussians(Z + MISS, np.full(60, 0.05)))
    photzplug.Job(tmp_path / "out").convert(unnamed)
    validation = photzplug.evaluate([tmp_path / "out"], {"id": np.arange(1, 61), "z_true": Z})
    assert validation.methods[0].rows["z1_median"] == pytest.approx(Z, abs=2e-3)
    assert validation.sources.z_spec.tolist() == Z.tolist()


def test_an_output_scores_as_it_did_in_its_own_run(merged):
    field, out, model = merged
    validation = photzplug.evaluate([out], field.with_name("catalog.fits"))
    ours, own = (
        metrics.tabulate(validation)["member"]["out"],
        model.metrics["consensus"]["template"],
    )
    assert list(ours) == ["all", "optical_agn", "ir_agn", "galaxy"]
    for population in ours:
        assert ours[population] == pytest.approx(own[population], abs=1e-4)
    catalog = Table.read(field.with_name("catalog.fits"))[validation.sources.ids - 1]
    assert validation.magnitude == pytest.approx(np.array(catalog["i_mag"]), abs=1e-4)
    flags = Table.read(out / "photoz.fits")["flags"][validation.sources.ids - 1]
    assert validation.flags.tolist() == flags.tolist()
    assert validation.radio.flux in validation.sources.columns


def test_an_output_keeps_its_populations_when_its_catalogue_is_gone(merged, tmp_path):
    field, out, _ = merged
    moved = shutil.copytree(out, tmp_path / "moved")
    made = json.loads((moved / "provenance.json").read_text())
    (moved / "provenance.json").write_text(json.dumps(made | {"catalog": str(tmp_path / "gone")}))
    validation = photzplug.evaluate([moved], field.with_name("truth.fits"))
    quasars = Table.read(field.with_name("catalog.fits"))["is_quasar"]
    assert validation.sources.populations["optical_agn"].tolist() == quasars.tolist()
    assert validation.magnitude is None
    assert any("photometry behind moved was not used" in note for note in validation.notes)


def test_a_field_names_the_files_and_gives_their_populations(merged):
    field, _, _ = merged
    files = [field.parent / name / "photz.pz" for name in ("stellar", "active")]
    truth = Table.read(field.with_name("truth.fits"))[::-1]
    found = metrics.tabulate(photzplug.evaluate(files, truth, field=field))["member"]
    assert found["active"]["optical_agn"]["outliers"] < found["stellar"]["optical_agn"]["outliers"]


def test_a_partitioned_output_is_scored_whole(tmp_path):
    for number, rows in enumerate((slice(0, 25), slice(25, 60))):
        write_fits(tmp_path / "fits" / f"tile{number}.pz", IDS[rows], Z[rows])
    photzplug.Job(tmp_path / "out", workers=1).convert(tmp_path / "fits")
    validation = photzplug.evaluate([tmp_path / "out"], {"id": IDS[::-1], "z_true": Z[::-1]})
    assert validation.methods[0].rows["z1_median"] == pytest.approx(Z, abs=2e-3)
    assert len(validation.flags) == 60


def test_the_command_reports_and_overwrites_nothing(exact, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["evaluate", str(exact), "--truth", str(table(tmp_path / "t.fits", id=IDS, z=Z))]
    first = CliRunner().invoke(app, command, catch_exceptions=False)
    CliRunner().invoke(app, [*command, "--no-report"], catch_exceptions=False)
    assert "photz" in first.output and "held-out" not in first.output
    assert "is left out. It needs a [radio]" in (tmp_path / "evaluation/report.html").read_text()
    written = json.loads((tmp_path / "evaluation-2/metrics.json").read_text())
    assert written["member"]["photz"]["all"]["n"] == 60


def test_an_output_of_pz_is_never_replaced_by_its_scores(merged):
    field, out, _ = merged
    validation = photzplug.evaluate([out], field.with_name("truth.fits"))
    with pytest.raises(OutputError, match="folder of its own"):
        write_evaluation(validation, out, overwrite=True, report=False)
    assert (out / "pz.hdf5").exists()


@pytest.mark.parametrize("share", [1, 0.3, 0])
@pytest.mark.parametrize("form", ["gaussians", "narrow gaussians", "grid"])
def test_copies_of_the_truth_are_refused(form, share):
    rng = np.random.default_rng(1)
    z, ids = rng.uniform(0.3, 2, 400).round(4), np.arange(400) * 3
    best = np.where(rng.random(400) < share, z, z + rng.normal(0, 0.01, 400))
    pz = photzplug.Gaussians(best, np.full(400, 1e-4 if form == "narrow gaussians" else 0.03))
    member = photzplug.InMemory(pz.on(GRID) if form == "grid" else pz, ids)
    truth = {"id": ids[::-1], "z_true": z[::-1]}
    if share:
        with pytest.raises(InputError, match="purely photometric"):
            photzplug.evaluate([member], truth)
    else:
        assert len(photzplug.evaluate([member], truth).sources) == 400
