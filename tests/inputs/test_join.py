"""Rows are joined by id. Each source has its own redshift, so a wrong pairing shows."""

from unittest.mock import Mock

import h5py
import numpy as np
import pytest
from astropy.table import Table
from merging_helpers import member, qp_file, refused, summary
from numpy.testing import assert_allclose

import photzplug
from photzplug import ConfigError, InputError
from photzplug.toolkit import as_ids

Z = np.array([0.5, 1.0, 1.5, 2.0, 2.5])
LONG = 39_627_745_000_000_001 + np.arange(5)  # as floats, these would collide
ORDER = [3, 0, 4, 2, 1]


def assert_paired(columns, z, n_members):
    assert_allclose(columns["z1_median"], z, atol=0.005)
    assert columns["n_members"].tolist() == n_members


@pytest.mark.parametrize(
    ("ids", "others"),
    [
        ([5, 3, 9, 0, -4], None),
        (["J1+2", "b", "B", "naïve", "7"], None),
        (LONG, None),
        (LONG, LONG.astype(str)),
        (LONG.astype(str), LONG.astype(np.uint64)),
        (np.arange(5, dtype=np.uint64) + np.uint64(2**63 + 5), None),
        ([1, 2, 3, 4, 5], ["001", "002", "003", "004", "005"]),
        (["01", "02", "03", "04", "05"], np.arange(1, 6, dtype=np.int16)),
    ],
)
def test_files_in_another_order_are_joined_by_id(cli, tmp_path, ids, others):
    others = np.array(ids if others is None else others)
    Table({"id": ids, "z_phot": Z, "z_err": 0.1 + 0 * Z}).write(tmp_path / "a.parquet")
    Table({"id": others, "z_phot": Z, "z_err": 0.1 + 0 * Z})[ORDER].write(tmp_path / "b.csv")
    done = cli("merge", tmp_path / "a.parquet", tmp_path / "b.csv", "-o", tmp_path / "out")
    assert done.out.count("joined by id: 5 rows matched") == 2
    assert_paired(summary(tmp_path / "out"), Z, [2] * 5)
    assert photzplug.read_pz(tmp_path / "out").ids.astype(str).tolist() == list(map(str, ids))


def test_output_follows_the_first_file_and_then_the_ids_that_later_ones_add():
    first, second = member(Z[[2, 0]], ids=[30, 10]), member(Z[[4, 0, 1]], ids=["x", "10", "20"])
    result = photzplug.merge([first, second, member(Z[[3, 1]], ids=[40, 20])])
    assert result.ids.tolist() == ["30", "10", "x", "20", "40"]
    assert_paired(result.columns, Z[[2, 0, 4, 1, 3]], [1, 2, 1, 2, 1])


def test_output_follows_the_catalogue_when_there_is_one():
    catalog = {"id": [40, 99, 10, 20], "z": [2.0, np.nan, np.nan, np.nan]}
    field = {"catalog": catalog, "id": "id", "z_spec": "z"}
    result = photzplug.merge([member(Z, ids=[10, 20, 30, 40, 50])], field)
    assert result.ids.tolist() == catalog["id"]
    assert_paired(result.columns, [2, np.nan, 0.5, 1], [1, 0, 1, 1])


def test_a_file_with_no_ids_is_joined_by_position_and_says_so():
    result = photzplug.merge({"bare": member(Z), "named": member(Z, ids=LONG)})
    assert result.ids.tolist() == LONG.tolist()
    assert_paired(result.columns, Z, [2] * 5)
    assert any(note.startswith("bare:") and "by position" in note for note in result.notes)
    with pytest.raises(InputError, match=r"no ids.* 4 .* 5"):
        photzplug.merge([member(Z, ids=LONG), member(Z[:4])])


def test_position_is_not_used_where_ids_could_contradict_it():
    ids = np.arange(5)
    members = {"a": member(Z, ids=ids), "b": member(Z[ORDER], ids=ids[ORDER])}
    with pytest.raises(ConfigError, match='set id = "ObjID"'):
        photzplug.merge([members["b"]], {"catalog": {"ObjID": ids, "z": Z}, "z_spec": "z"})
    with pytest.raises(ConfigError, match="another order"):
        photzplug.merge(members, {"catalog": {"z": Z}, "z_spec": "z"})
    result = photzplug.merge([members["a"]], {"catalog": {"z": Z}, "z_spec": "z"})
    assert_paired(result.columns, Z, [1] * 5)


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([1, 2, 3, 2, 5], "Id 2 is in rows 2 and 4"),
        ([11, 12, 13, 14, 15], "no id in common"),
        (LONG.astype(float), "stored as floats"),
    ],
)
def test_ids_that_cannot_be_joined_are_errors(cli, tmp_path, ids, message, place):
    files = [qp_file(tmp_path / "good.hdf5", np.arange(1, 6), Z)]
    files.insert(place, qp_file(tmp_path / "bad.hdf5", ids, Z))
    error = refused(cli, tmp_path, "merge", *files)
    assert message in error and "bad.hdf5" in error


def test_files_that_share_ids_only_through_a_third_are_joined():
    parts = [member(Z[:2], ids=[0, 1]), member(Z[3:], ids=[3, 4]), member(Z, ids=range(5))]
    assert_paired(photzplug.merge(parts).columns, Z[[0, 1, 3, 4, 2]], [2, 2, 2, 2, 1])


@pytest.mark.parametrize("order", [1, -1])
def test_two_spellings_of_a_number_do_not_share_its_row(order):
    members = [member(Z[:3], ids=["007", "7", "8"]), member(Z[1:3], ids=[7, 8])]
    with pytest.raises(InputError, match="7"):
        photzplug.merge(members[::order])


def test_ids_keep_their_spelling():
    assert as_ids([b" 12", b"-3"], "").tolist() == [12, -3]
    assert as_ids([1.0, 2.0], "").dtype == np.int64
    for text in (["007", "8"], ["1e3", "2"], ["9" * 19, "1"], ["1.0", "2"]):
        assert as_ids(text, "").tolist() == text
    for bad in ([1.5], np.float32([2**24 + 2]), ["a", ""], np.ma.array([1, 2], mask=[0, 1])):
        with pytest.raises(InputError, match=r"^here: .*row"):
            as_ids(bad, "here")


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0), (0, 2, 1)])
def test_an_integer_matches_its_padded_text_after_other_text_has_been_met(order):
    ids = [[1, 2], ["001", "x"], ["001", "002"]]
    result = photzplug.merge([member(Z[:2], ids=ids[place]) for place in order])
    assert sorted(result.columns["n_members"]) == [1, 2, 3]


def test_a_member_may_miss_a_whole_partition_or_chunk_but_not_all(cli, tmp_path):
    for name in ("tiles", "deep", "wide"):
        (tmp_path / name).mkdir()
    for tile, ids in enumerate([[1, 2], [3, 4]]):
        Table({"id": ids, "z": [np.nan, 1]}).write(tmp_path / f"tiles/{tile}.fits")
        qp_file(tmp_path / f"wide/{tile}.hdf5", ids, Z[:2])
        qp_file(tmp_path / f"deep/{tile}.hdf5", [4, 99 + tile], Z[1:3])
    members = {name: tmp_path / name for name in ("wide", "deep")}
    field = {"catalog": tmp_path / "tiles", "id": "id", "z_spec": "z", "output": {"report": False}}
    templates = {name: {"path": path, "kind": "template"} for name, path in members.items()}
    model = photzplug.Job(tmp_path / "fitted").merge(templates, field)
    assert_paired(summary(tmp_path / "fitted/parts/0"), Z[:2], [1, 1])
    assert_paired(summary(tmp_path / "fitted/parts/1"), Z[:2], [1, 2])
    cli("merge", *members.values(), "-o", tmp_path / "plain")

    result = model.predict({"id": [1, 2]}, {n: path / "0.hdf5" for n, path in members.items()})
    assert_paired(result.columns, Z[:2], [1, 1])
    assert any(note.startswith("deep was left out") for note in result.notes)

    qp_file(tmp_path / "deep/1.hdf5", [98, 100], Z[:2])
    given = [f"--external={name}={path}" for name, path in members.items()]
    for command in (
        ["merge", *members.values()],
        ["predict", tmp_path / "fitted", tmp_path / "tiles", *given],
    ):
        assert "no id in common" in refused(cli, tmp_path, *command)


@pytest.mark.parametrize(("column", "options"), [("TARGETID", {}), ("uid", {"ids": "uid"})])
def test_a_surveys_own_name_for_its_ids_does_not_mean_pairing_by_position(
    tmp_path, column, options
):
    with h5py.File(qp_file(tmp_path / "pz.h5", LONG[ORDER], Z[ORDER]), "r+") as file:
        file.move("ancil/id", f"ancil/{column}")
    members = [member(Z, ids=LONG), {"path": tmp_path / "pz.h5", **options}]
    assert_paired(photzplug.merge(members).columns, Z, [2] * 5)


def test_a_file_that_may_not_be_read_is_not_called_unknown(tmp_path, monkeypatch):
    path = qp_file(tmp_path / "pz.h5", LONG, Z)
    monkeypatch.setattr(type(path), "open", Mock(side_effect=PermissionError(13, "denied")))
    with pytest.raises(InputError, match="cannot be read: denied"):
        photzplug.read_pz(path)
