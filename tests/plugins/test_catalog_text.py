"""Text tables as people save and type them."""

import numpy as np
import pytest

from photzplug import InputError, open_table
from photzplug.plugins.catalog_formats import text_table as text_format

CLEAN = {"id": [1, 2], "g": [22.5, -99], "e_g": [0.125, 0.5]}


@pytest.fixture
def parse(tmp_path):
    def parse(text, **options):
        (tmp_path / "table.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        parse.table = table = open_table(tmp_path / "table.txt", None, options)
        cells = table.read(table.columns, 0, table.n_rows)
        return {name: values.tolist() for name, values in cells.items()}

    return parse


@pytest.mark.parametrize(
    "text",
    [
        "id,g,e_g\n1,22.5,0.125\n2,-99,0.5",
        "\ufeffid,g,e_g\r\n1,22.5,0.125\r\n\r\n2,-99,0.5\r\n,,\r\n  \r\n",
        "id,g,e_g\r1,22.5,0.125\r2,-99,0.5\r",
        '"id", "g", "e_g"\n"1", "22.5", "0.125"\n"2", "-99", "0.5"\n',
        "sep=;\nid;g;e_g\n1;22,5;0,125\n2;-99;0,5\n",
        "My survey,,\nYear,2024,\n,,\nid,g,e_g\n1,22.5,0.125\n2,-99,0.5\n",
        "My survey, second release\n\nid\tg\te_g\n1\t+22.5\t1.25D-01\n2\t\u221299\t.5\n",
        "#id,g,e_g\n1,22.5,0.125\n# a remark\n2,-99,0.5\n",
        "# id g e_g\n# made by hand\n   1  22.5\t0.125 \n#3 1 1\n\n   2 -99     0.5\n",
        "# made by hand\n#  id g e_g\n1 22.5 0.125\n2 -99 0.5\n",
        "id   g  e_g\n-- ---- -----\n 1 22.5 0.125\n 2  -99   0.5\n",
        "id|g|e_g\n |mag|mag\n--|--|--\n1|22.5|0.125\n2|-99|0.5\n",
        "#  1 id  Running number\n#  2 g  Kron [mag]\n#  3 e_g\n1 22.5 0.125\n2 -99 0.5\n",
    ],
)
def test_one_table_in_many_spellings(parse, text):
    assert parse(text) == CLEAN


def test_units_under_the_header(parse):
    assert parse("id,f,e\n,[uJy],uJy\n1,2,3\n") == {"id": [1], "f": [2], "e": [3]}
    assert parse.table.units == {"f": "uJy", "e": "uJy"}
    assert parse("id,f,t\n,,ks\n1,2,3\n2,3,4\n")["id"] == [1, 2]


def test_a_first_row_with_no_numbers_is_kept(parse):
    assert parse("id,g,r\na,N/A,\nb,1,2\nc,3,4\n")["id"] == ["a", "b", "c"]
    assert parse("# id g r\na -- --\nb 1 2\nc 3 4\n")["g"] == [None, 1, 3]
    assert parse("id,g,r\n1,bad,2\n2,1,2\n3,3,4\n")["id"] == [1, 2, 3]


def test_bars_around_rows_do_not_make_an_ipac_table(parse):
    assert parse("|i|r|\n|1|2.5|\n|2|3|\n")["r"] == [2.5, 3]
    assert parse("|  i |  r  |\n   1   2.5\n") == {"i": [1], "r": [2.5]}


def test_ids_keep_every_digit(parse):
    cells = parse("a,b,c,d\n007,9007199254740993,99999999999999999999,0x10\n8,1,2,3\n")
    assert [values[0] for values in cells.values()] == ["007", 2**53 + 1, "9" * 20, "0x10"]


def test_types_rest_on_every_block(parse, monkeypatch):
    monkeypatch.setattr(text_format, "_BLOCK_BYTES", 200)
    monkeypatch.setattr(text_format, "_BLOCK_BYTES_A_COLUMN", 1)
    cells = parse("a,b,c,d\n" + '1,1,,"two\nlines"\n' * 200 + "0.5,x,True,y\n")
    assert cells["d"] == ["two\nlines"] * 200 + ["y"]
    first = parse.table.read(["a", "b", "c"], 0, 1)
    assert [values.dtype.kind for values in first.values()] == ["f", "U", "b"]


def test_a_comma_that_could_group_thousands_is_not_guessed(parse):
    assert parse("id;f\n1;1,234\n")["f"] == ["1,234"]
    assert parse("id;f\n1;1,234\n", decimal=",")["f"] == [1.234]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,g,r\n1,2,3\n4,5\n6,7,8\n", "row 2, which starts '4,5', has 2 values"),
        ("id,g,r\n4,5\n1,2,3\n6,7,8\n", "row 1"),
        ("# id g r\n4 5\n1 2 3\n6 7 8\n", "row 1"),
        ("# id g\n1 2 3\n4 5 6\n", "3 values"),
        ("id,g\n1,2\n2,3\nTotal,5\n", "totals"),
        ("id,g,r\n1,2,3\n#4,5,6\n", "comment or a row"),
        ("id,g,r\n#4,5,6\n1,2,3\n", "comment or a row"),
        ('id,g,note\n1,2,"open\n3,4,x\n5,6,y\n', "never closed"),
        ("id,g\nJos\u00e9,2\n".encode("latin-1"), "UTF-8"),
        ("id,g\n" + "x" * 2000 + ",2\n", "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_doubtful_rows_are_refused(parse, text, cause):
    with pytest.raises(InputError, match=f"table.txt.*{cause}"):
        parse(text)


def test_other_codes_tables(shared):
    for pattern in ("input/*.cat", "eazy_c/*/*.zout", "bpz/classic/*.bpz"):
        path = next((shared / "samples").glob(pattern))
        table = open_table(path)
        assert table.columns[0].lower() == "id"
        ours = np.column_stack(list(table.read(table.columns, 0, table.n_rows).values()))
        np.testing.assert_array_equal(ours, np.loadtxt(path))


def test_a_file_with_no_header_is_read_with_the_names_given(tmp_path):
    (path := tmp_path / "bare.cat").write_text("# a remark\n1 21.5\n2 22.5\n")
    table = open_table(path, None, {"names": ["id", "g"]})
    assert table.read(["g"], 0, table.n_rows)["g"].tolist() == [21.5, 22.5]
    with pytest.raises(InputError, match="2 values, and `names` has 1"):
        open_table(path, None, {"names": ["id"]})
