"""Packed ids must behave as the plain arrays that they stand for."""

import pickle
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import photzplug
from photzplug import Grid, InputError, PzReader
from photzplug.catalog import Catalog, CatalogSpec
from photzplug.data import ids, packed_text
from photzplug.data.ids import NO_MATCH, IdIndex, as_ids, hash_ids, pack_ids, same_ids
from photzplug.demo import write_eazy

WORDS = st.text("ab7é星", min_size=1, max_size=4) | st.integers(-9, 99).map(str)
LISTS = st.lists(WORDS, min_size=1, max_size=20, unique=True)


@pytest.fixture(scope="module", autouse=True)
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed_text, "BLOCK_ROWS", 3)
        patch.setattr(ids, "_TEXT_BLOCK_ROWS", 4)
        patch.setattr(ids, "_SLAB_BYTES", 20)
        yield


def packed(words, n_parts=3):
    return pack_ids(np.array_split(np.array(words), n_parts), "ids")


@given(LISTS, st.integers(1, 8), st.slices(20))
def test_packing_in_any_parts_gives_what_as_ids_does(words, n_parts, span):
    plain, found = as_ids(words, "ids"), pickle.loads(pickle.dumps(packed(words, n_parts)))
    assert found.dtype == plain.dtype and same_ids(found, plain) and same_ids(plain, found)
    assert_array_equal(np.asarray(found), plain, strict=True)
    rows = np.arange(len(words))[::-2]
    for index in span, rows, rows[0]:
        assert found[index].tolist() == plain[index].tolist()


@given(LISTS, LISTS, st.booleans(), st.booleans())
def test_rows_are_those_that_a_dict_finds(own, wanted, pack_own, pack_wanted):
    index = IdIndex(packed(own) if pack_own else as_ids(own, ""), "ids")
    found = index.rows_of(packed(wanted) if pack_wanted else as_ids(wanted, ""))
    rows = {word: row for row, word in enumerate(own)}
    assert found.tolist() == [rows.get(word, NO_MATCH) for word in wanted]


@pytest.mark.parametrize("form", [np.array, packed])
def test_ids_that_share_a_hash_are_told_apart(monkeypatch, form):
    def first_letter(text):
        return text.astype("S1").view(np.uint8).astype(np.uint64) << np.uint64(32)

    monkeypatch.setattr(ids, "hash_ids", first_letter)
    monkeypatch.setattr(ids, "_BLOCK_ROWS", 2)
    own = ["g1", "c3", "a1", "c1", "f1", "c2", "g2"]
    wanted = ["a2", "a1", "c1", "c2", "c3", "c4", "g2", "g1", "f1", "z1"]
    found = IdIndex(form(own), "names").rows_of(form(wanted))
    assert found.tolist() == [NO_MATCH, 2, 3, 5, 1, NO_MATCH, 6, 0, 4, NO_MATCH]
    with pytest.raises(InputError, match="Id c is in rows 1 and 3"):
        IdIndex(form(["c", "a", "c"]), "names")


@pytest.mark.parametrize("last", [["c", " "], np.ma.array([1, 2], mask=[0, 1]), [1.0, 1.5]])
def test_an_error_counts_rows_from_the_first_part(last):
    with pytest.raises(InputError, match="in row 4 is"):
        pack_ids([["a", "b"], last], "ids")


def test_the_hashes_that_models_save_are_unchanged():
    assert hash_ids(np.array(["J1234+56", "é星"])).tolist() == [
        8399277892300884977,
        13935885579116738553,
    ]


def test_a_long_id_widens_only_its_own_block(monkeypatch):
    monkeypatch.setattr(packed_text, "BLOCK_ROWS", 100)
    monkeypatch.setattr(ids, "_SLAB_BYTES", 1 << 18)
    parts = [*np.split(np.strings.add("J", np.arange(20_000).astype("U5")), 20), ["x" * 1000]]
    packed(["a"])  # loads the codec
    tracemalloc.start()
    rows = IdIndex(pack_ids(parts, ""), "").rows_of(pack_ids(parts[::-1], ""))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(rows)
    assert rows[:2].tolist() == [20_000, 19_000]


def test_a_reader_gives_its_ids_as_an_array(tmp_path):
    names, grid = np.array(["J1", "J22", "7", "J4444"]), Grid.uniform(0, 3, 0.5)
    reader = photzplug.read_pz(
        write_eazy(tmp_path / "a.pz", names, grid, [[grid.z] * np.ones((4, 1))])
    )
    assert isinstance(reader.packed_ids, packed_text.PackedText)
    assert type(reader.ids) is np.ndarray and reader.ids is reader.packed_ids
    assert_array_equal(reader.ids, names, strict=True)


def test_a_plugins_reader_may_have_ids_as_a_required_field():
    @dataclass
    class Reader(PzReader):
        ids: np.ndarray
        n_rows: int

        def read(self, rows):
            raise NotImplementedError

    assert Reader(np.array([4, 5]), 2).packed_ids.tolist() == [4, 5]


def test_rows_beside_a_long_id_do_not_take_its_width():
    catalog = Catalog(
        {"id": np.array(["a", "x" * 1000, "bb", "7"])}, CatalogSpec.parse({"id": "id"})
    )
    assert_array_equal(catalog.read_rows([0, 2]).ids, np.array(["a", "bb"]), strict=True)
    assert_array_equal(catalog.read(2, 4).ids, np.array(["bb", "7"]), strict=True)
    assert catalog.read(3, 4).ids.tolist() == ["7"]
    assert catalog.read_rows([1, 2]).ids.tolist() == ["x" * 1000, "bb"]


def test_integers_that_share_a_hash_are_told_apart(monkeypatch):
    monkeypatch.setattr(ids, "hash_ids", lambda block: np.ones(len(block), np.uint64))
    numbers = np.arange(-3, 5)
    assert IdIndex(numbers[5::-1], "").rows_of(numbers).tolist() == [5, 4, 3, 2, 1, 0, -1, -1]
    assert IdIndex(numbers[:1], "").rows_of(numbers[:2]).tolist() == [0, NO_MATCH]
