from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import photzplug
from photzplug import ModelError
from photzplug.fitting import unfitted_model
from photzplug.model import encoding

LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
LEAVES |= arrays.arrays(
    st.sampled_from(["?", "i1", "u8", "f4", ">f8", "S3"]),
    arrays.array_shapes(min_dims=0, min_side=0),
)
LEAVES |= st.lists(st.sampled_from(["", "g", "µJy"])).map(lambda texts: np.array(texts, str))
KEYS = st.text() | st.integers() | st.just("type") | st.tuples(st.integers(), st.text())
STATES = st.recursive(LEAVES, lambda x: st.lists(x) | st.tuples(x, x) | st.dictionaries(KEYS, x))


@pytest.fixture(scope="module")
def small_model():
    config = photzplug.load_config({"external": {"a": ([0, 1, 2], [[0, 1, 0]])}})
    return unfitted_model(config.for_merging(config.external))


@pytest.fixture
def path(small_model, tmp_path):
    small_model.save(tmp_path / "model.hdf5")
    return tmp_path / "model.hdf5"


@given(state=STATES)
def test_plain_state_comes_back_as_it_was(small_model, tmp_path_factory, state):
    path = tmp_path_factory.getbasetemp() / "state.hdf5"
    replace(small_model, metrics=state).save(path, overwrite=True)
    assert repr(photzplug.load(path).metrics) == repr(state)


def test_saving_does_not_replace_a_file_unasked(small_model, path):
    with pytest.raises(photzplug.OutputError, match="overwrite"):
        small_model.save(path)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_truncated_file_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ModelError, match=r"model\.hdf5.*damaged"):
        photzplug.load(path)


def test_a_changed_number_is_noticed(path):
    with h5py.File(path, "r+") as file:
        file["arrays/0"][-1] += 1
    with pytest.raises(ModelError, match="checksum"):
        photzplug.load(path)


def test_arrays_larger_than_the_file_are_not_read(path):
    with h5py.File(path, "r+") as file:
        del file["arrays/0"]
        file.create_dataset("arrays/0", (10**6, 10**6), "f8", chunks=(10, 10))
    with pytest.raises(ModelError, match="larger than the file"):
        photzplug.load(path)


def test_other_files_are_refused(tmp_path):
    h5py.File(tmp_path / "other.hdf5", "w").close()
    with pytest.raises(ModelError, match="not a photzplug model"):
        photzplug.load(tmp_path / "other.hdf5")
    with pytest.raises(ModelError, match="no such file"):
        photzplug.load(tmp_path)


def test_a_file_can_build_only_known_records():
    with pytest.raises(KeyError, match="Path"):
        encoding.decode({"type": "Path", "fields": {}}, [])
