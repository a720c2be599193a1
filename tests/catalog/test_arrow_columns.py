import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from photzplug import open_table

TYPES = ["bool", "int8", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]
CHUNKS = st.lists(st.lists(st.none() | st.integers(0, 100), max_size=20), max_size=3)


@settings(max_examples=200)
@given(st.sampled_from(TYPES), CHUNKS, st.integers(0, 30), st.integers(0, 30))
def test_any_slice_of_numbers_is_what_arrow_lists(dtype, chunks, start, n_rows):
    arrays = [
        pa.array(np.array([c or 0 for c in cells], dtype), mask=np.array(cells, object) == None)  # noqa: E711
        for cells in chunks
    ]
    column = pa.chunked_array(arrays, pa.from_numpy_dtype(dtype))
    found = open_table(pa.table({"x": column})).read(["x"], start, start + n_rows)["x"]
    assert found.dtype == dtype
    assert found.tolist() == column.to_pylist()[start : start + n_rows]
