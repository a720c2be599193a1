"""Merging with spectra: calibration, and trust that a member has earned."""

import json

import numpy as np
import pytest
from astropy.table import Table
from merging_helpers import GRID, densities, distance, member, qp_file, refused, summary
from scipy.stats import kstest

import photzplug
from photzplug import ConfigError, Gaussians, InMemory, InputError

N, N_SPECTRA = 700, 400
IDS, KNOWN = np.arange(N) + 100, np.arange(N) < N_SPECTRA
_rng = np.random.default_rng(4)
Z = _rng.uniform(0.7, 3, N)
HONEST, OVERCONFIDENT, POOR = Z + np.array([[0.1], [0.1], [0.4]]) * _rng.standard_normal((3, N))
CATALOG = {"id": IDS, "z_spec": np.where(KNOWN, Z, -99)}
FIELD = {"catalog": CATALOG, "id": "id", "z_spec": "z_spec", "fitting": {"folds": 2}}


def scatter(result):
    """On the rows that have no spectrum, and so took no part in the fit."""
    return np.sqrt(np.mean((result.columns["z_median"] - Z)[~KNOWN] ** 2))


def with_memoriser(seen, **origin):
    """The trained code is exact where it has `seen` the answer, and poor elsewhere."""
    pz = member(np.where(seen, Z, POOR), 0.03, IDS, kind="trained")
    return photzplug.merge({"honest": member(HONEST, 0.1, IDS), "ml": {"pz": pz, **origin}}, FIELD)


def test_the_fit_calibrates_and_learns_whom_to_trust():
    members = [
        member(HONEST, 0.1, IDS),
        InMemory(Gaussians(OVERCONFIDENT, np.full(N, 0.02)), IDS),
        member(POOR, 0.05, IDS),
    ]
    fitted, cautious = photzplug.merge(members, FIELD), photzplug.merge(members)
    assert not any("uncalibrated" in note for note in fitted.notes)
    assert scatter(fitted) < 0.085 < scatter(cautious)  # the best possible is 0.07
    gaps = [kstest(r.pdfs.credible_levels(Z)[~KNOWN], "uniform")[0] for r in (fitted, cautious)]
    assert gaps[0] < 0.12 < gaps[1]


def test_a_member_that_may_have_memorised_the_spectra_gets_no_fitted_trust():
    silent, believed = with_memoriser(KNOWN), with_memoriser(KNOWN, out_of_fold=True)
    assert any(note.startswith("ml ") and "no fitted weight" in note for note in silent.notes)
    assert scatter(silent) < 0.75 * scatter(believed)
    # It is kept from the sources whose answers it may know, so their errors stay honest.
    assert silent.columns["n_members"].tolist() == np.where(KNOWN, 1, 2).tolist()


def test_trust_is_fitted_on_the_rows_that_a_member_did_not_train_on():
    seen = KNOWN & (IDS % 2 == 0)
    result = with_memoriser(seen, trained_on=IDS[seen])
    assert not any("uncalibrated" in note for note in result.notes)
    assert result.columns["n_members"].tolist() == np.where(seen, 1, 2).tolist()
    assert scatter(result) < 0.115


def test_a_member_that_trained_on_every_spectrum_joins_uncalibrated():
    result = with_memoriser(KNOWN, trained_on=IDS[KNOWN])
    assert any("ml has only 0 held-out rows" in note for note in result.notes)
    assert distance(result.pdfs.values, with_memoriser(KNOWN).pdfs.values).max() < 1e-5


def test_an_out_of_fold_member_earns_its_trust():
    good = member(Z + (OVERCONFIDENT - Z) / 5, 0.02, IDS, kind="trained")
    members = {"poor": member(POOR, 0.05, IDS), "ml": {"pz": good, "out_of_fold": True}}
    errors = photzplug.merge(members, FIELD).columns["z_median"] - Z
    assert 1.48 * np.median(np.abs(errors[~KNOWN])) < 0.025


def test_the_order_of_members_and_of_their_rows_changes_nothing():
    order = np.random.default_rng(0).permutation(N)
    forward = {"a": member(HONEST, 0.1, IDS), "b": member(POOR, 0.2, IDS)}
    backward = {
        "b": member(POOR[order], 0.2, IDS[order]),
        "a": member(HONEST[::-1], 0.1, IDS[::-1]),
    }
    one, other = (photzplug.merge(members, FIELD).pdfs.values for members in (forward, backward))
    np.testing.assert_allclose(one @ GRID.weights, 1, atol=1e-5)
    assert distance(one, other).max() < 2e-3


def test_the_order_of_the_catalogue_changes_nothing():
    order = np.random.default_rng(0).permutation(N)
    members = [member(HONEST, 0.1, IDS), member(POOR, 0.2, IDS)]
    shuffled = FIELD | {"catalog": {name: values[order] for name, values in CATALOG.items()}}
    one, other = (photzplug.merge(members, field).pdfs.values for field in (FIELD, shuffled))
    assert distance(one[order], other).max() < 1e-5


def test_a_fitted_merge_lets_no_short_run_veto_a_quasar():
    short, quasars = photzplug.Grid.uniform(0, 3.2, 0.02), IDS[-10] <= IDS
    members = [
        member(np.where(quasars, 0.8, HONEST), 0.1, IDS, short),
        member(np.where(quasars, 4.0, OVERCONFIDENT), 0.1, IDS),
    ]
    medians = photzplug.merge(members, FIELD).columns["z1_median"]
    np.testing.assert_allclose(medians[quasars], 4, atol=0.1)


@pytest.fixture
def folder(tmp_path):
    Table(CATALOG).write(tmp_path / "catalog.fits")
    qp_file(tmp_path / "fits.hdf5", IDS, HONEST)
    qp_file(tmp_path / "rail.hdf5", IDS, np.where(IDS < 300, Z, POOR), 0.03)
    (tmp_path / "seen.csv").write_text("\n".join(map(str, ["id", *IDS[IDS < 300]])))
    (tmp_path / "field.toml").write_text(
        'catalog = "catalog.fits"\nid = "id"\nz_spec = "z_spec"\nfitting.folds = 2\n[external]\n'
        'templates = { path = "fits.hdf5", kind = "template" }\n'
        'ml = { path = "rail.hdf5", trained_on = "seen.csv" }\n'
    )
    return tmp_path


def test_files_on_the_command_line_keep_their_entries_in_the_field(cli, folder, monkeypatch):
    monkeypatch.chdir(folder)
    options = ["--field", "field.toml", "--no-report"]
    done = cli("merge", "fits.hdf5", "rail.hdf5", *options, "-o", "named")
    assert "Scores on held-out rows" in done.out and "uncalibrated" not in done.out
    scores = json.loads((folder / "named/metrics.json").read_text())["member"]
    assert {name: s["all"]["n"] for name, s in scores.items()} == {"templates": 400, "ml": 200}
    assert scores["ml"]["all"]["sigma_nmad"] > 0.08  # none of the memorised rows is scored

    cli("merge", *options, "-o", "listed", "--chunk-size", 123, "--workers", 2)
    assert distance(densities(folder / "named"), densities(folder / "listed")).max() < 1e-6
    assert summary(folder / "listed")["id"].tolist() == IDS.tolist()


def test_a_trained_format_is_not_made_out_of_fold_by_passing_through_photzplug(cli, folder):
    cli("convert", folder / "rail.hdf5", "-o", folder / "converted")
    cli("merge", folder / "rail.hdf5", folder / "fits.hdf5", "-o", folder / "merged")
    listed = {"path": folder / "rail.hdf5", "trained_on": folder / "seen.csv"}
    photzplug.Job(folder / "listed").merge([listed])
    members = [folder / name for name in ("converted", "merged", "listed")]
    notes = photzplug.merge(members, FIELD).notes
    assert sum("no fitted weight" in note for note in notes) == 3


def test_a_bare_list_of_names_hides_none_of_them_as_its_header(tmp_path):
    names = np.char.add("J", IDS.astype(str))
    (tmp_path / "seen.txt").write_text("\n".join(names[:5]))
    ml = {"pz": member(POOR, 0.3, names), "trained_on": tmp_path / "seen.txt"}
    field = FIELD | {"catalog": CATALOG | {"id": names}}
    result = photzplug.merge([member(HONEST, 0.1, names), ml], field)
    assert result.columns["n_members"][:6].tolist() == [1, 1, 1, 1, 1, 2]


def test_a_claim_that_cannot_be_checked_is_refused(cli, folder):
    with pytest.raises(ConfigError, match="not both"):
        with_memoriser(KNOWN, trained_on=[1], out_of_fold=True)
    with pytest.raises(ConfigError, match="table of ids"):
        with_memoriser(KNOWN, trained_on=True)
    with pytest.raises(ConfigError, match="catalogue's 'id'"):
        photzplug.merge([{"pz": member(Z), "trained_on": [1]}], FIELD | {"id": None})
    with pytest.raises(InputError, match="no id in common"):
        photzplug.merge([member(Z, ids=-IDS)], FIELD)
    (folder / "seen.csv").unlink()
    error = refused(cli, folder, "merge", "--field", folder / "field.toml")
    assert "external.ml.trained_on" in error and "seen.csv: no such file" in error


@pytest.mark.parametrize("form", [{"fmt": "%d"}, {}, {"fmt": "%d", "header": "my training set"}])
def test_a_bare_list_of_integers_needs_no_header(tmp_path, form):
    np.savetxt(tmp_path / "seen.txt", IDS[:5], **form)
    ml = {"pz": member(POOR, 0.3, IDS), "trained_on": tmp_path / "seen.txt"}
    result = photzplug.merge([member(HONEST, 0.1, IDS), ml], FIELD)
    assert result.columns["n_members"][:6].tolist() == [1, 1, 1, 1, 1, 2]


def test_training_ids_of_the_wrong_kind_vouch_for_nothing():
    with pytest.raises(InputError, match="ml: trained_on lists no source"):
        with_memoriser(KNOWN, trained_on=np.char.add("J", IDS[KNOWN].astype(str)))
