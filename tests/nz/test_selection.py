"""Conditions on columns give what NumPy would, and run no code."""

import numpy as np
import pytest

from photzplug import InputError
from photzplug.nz.selection import numbers, select

COLUMNS = {
    "id": np.array([2**60, 2**60 + 1, 3, 4]),
    "z": np.array([0.1, 1.5, np.nan, 3.0], np.float32),
    "flags": np.array([0, 2, 1, 12], np.int16),
    "galaxy": np.array([True, False, True, True]),
    "tile": np.array([b"a ", b"b", b"a", b"c"]),
    "count": np.ma.array([1, 99, 3, 4], mask=[0, 1, 0, 0]),
    "long": np.ma.array(2**60 + np.arange(4), mask=[0, 0, 0, 1]),
    "ok": np.ma.array([True, False, True, False], mask=[0, 0, 1, 1]),
    "field": np.ma.array(["n", "s", "", "x"], mask=[0, 0, 0, 1]),
    "vector": np.ones((4, 2)),
    "listed": [1.0, 2.0, 3.0, 4.0],
}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("flags & 3 == 0", [0, 3]),
        ("1 < Z <= 3 and galaxy", [3]),
        ("(z > 1) & ~galaxy", [1]),
        ("not flags & 2 or z > 9", [0, 2, 3]),
        ("z <= 0.1", [0]),
        ("z != 1.5", [0, 3]),
        ("isnan(z)", [2]),
        ("abs(-z) / (1 + z) ** 2 > 0.2", [1]),
        ("tile == 'a'", [0, 2]),
        ("count > 2", [2, 3]),
        (f"id == {2**60 + 1}", [1]),
        (f"long == {2**60 + 1}", [1]),
        (f"long != {2**60 + 1}", [0, 2]),
        ("long & 1 == 1", [1]),
        ("isnan(count)", [1]),
        ("count + 1 != 2", [2, 3]),
        ("ok == False", [1]),
        ("ok", [0]),
        ("~ok", [1, 2, 3]),
        ("ok | (z > 2)", [0, 3]),
        ("field != 'n'", [1]),
        ("field == ''", [2, 3]),
        ("listed > 3", [3]),
        ("flags & ~(4 | 8) == 0", [0, 3]),
        ("9 ** 9 ** 9 ** 9 < z", []),
    ],
)
def test_a_condition_picks_these_rows(text, rows):
    assert np.flatnonzero(select(text, COLUMNS)).tolist() == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("open('made', 'w')", "not allowed"),
        ("z.__class__", "not allowed"),
        ("[z for z in flags]", "not allowed"),
        ("z = 1", "not an expression"),
        ("mag < 20", "no column 'mag'.*keep"),
        ("flags", "not a condition"),
        ("z and galaxy", "not a condition"),
        ("flags > 1 & count < 4", "join conditions"),
        ("galaxy & flags == 0", "join conditions"),
        ("galaxy & flags & 3 == 0", "join conditions"),
        ("flags == 0 & galaxy", "join conditions"),
        ("flags & 3 == 0 | count", "join conditions"),
        ("count & flags == 0", "join conditions"),
        ("count == 1 | 2", "join conditions"),
        ("count == 1 or 2", "2 is not a condition"),
        ("vector > 1", "several values"),
        ("tile > 1", "mixes text"),
        ("-" * 1500 + "z", "not an expression"),
    ],
)
def test_anything_else_is_refused(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        select(text, COLUMNS)
    assert not list(tmp_path.iterdir())


def test_an_empty_cell_falls_in_no_bin():
    np.testing.assert_array_equal(numbers("ok", COLUMNS), [1, 0, np.nan, np.nan])
