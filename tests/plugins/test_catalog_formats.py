"""Every format against files that astropy, pandas, h5py and pyarrow wrote."""

import gzip
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from photzplug import InputError, open_table
from photzplug.commands.inspect.files import describe_table
from photzplug.plugins.catalog_formats import parquet, text_table


def example(n_rows=40):
    rng = np.random.default_rng(0)
    gaps = np.arange(n_rows) % 7 == 3
    return Table(
        {
            "id": 2**62 + np.arange(n_rows),
            "name": np.array([f"NGC {row}" for row in range(n_rows)], "U10"),
            "flux": MaskedColumn(rng.normal(size=n_rows), mask=gaps, unit="mJy"),
            "count": MaskedColumn(np.arange(n_rows, dtype="i4"), mask=gaps),
            "is_agn": gaps,
        }
    )


def zipped(write):
    def write_zipped(table, path):
        write(table, path)
        data = path.read_bytes()
        path.write_bytes(gzip.compress(data[:999], 1) + gzip.compress(data[999:], 1))

    return write_zipped


def by_astropy(format, **options):
    return lambda table, path: table.write(str(path), format=format, **options)


WRITERS = {
    "fits": by_astropy("fits"),
    "fits.gz": zipped(by_astropy("fits")),
    "hdf5": by_astropy("hdf5", path="deep/data", serialize_meta=True),
    "parquet": by_astropy("parquet"),
    "ecsv": by_astropy("ascii.ecsv"),
    "comma ecsv": by_astropy("ascii.ecsv", delimiter=",", serialize_method="data_mask"),
    "votable": by_astropy("votable"),
    "binary votable": by_astropy("votable", tabledata_format="binary2"),
    "csv": by_astropy("ascii.csv"),
    "csv.gz": zipped(by_astropy("ascii.csv")),
    "tsv": by_astropy("ascii.tab"),
    "commented": by_astropy("ascii.commented_header"),
    "arrow parquet": lambda table, path: table.to_pandas().to_parquet(path, row_group_size=250),
}
WITHOUT_UNITS = ("csv", "csv.gz", "tsv", "commented", "arrow parquet")


def written(tmp_path, format, n_rows=40):
    path = tmp_path / "table"  # no extension: the content must tell
    WRITERS[format](example(n_rows), path)
    return path


def cells(values):
    values = (
        np.ma.masked_invalid(np.ma.filled(values, np.nan))
        if values.dtype.kind == "f"
        else np.ma.asarray(values)
    )
    return (values.astype(str) if values.dtype.kind == "S" else values).tolist()


@pytest.mark.parametrize("format", WRITERS)
def test_any_span_from_any_thread_or_process(tmp_path, monkeypatch, format):
    monkeypatch.setattr(text_table, "_BLOCK_BYTES", 3000)
    monkeypatch.setattr(text_table, "_BLOCK_BYTES_A_COLUMN", 1)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 32)
    truth, table = example(600), open_table(written(tmp_path, format, 600))
    assert (list(table.columns), table.n_rows) == (truth.colnames, 600)
    assert table.units == ({} if format in WITHOUT_UNITS else {"flux": "mJy"})
    spans = [
        *np.sort(np.random.default_rng(1).integers(0, 601, (12, 2))).tolist(),
        (0, 0),
        (600, 600),
    ]

    def check(reader, span):
        for name, values in reader.read(truth.colnames, *span).items():
            assert cells(values) == cells(truth[name][slice(*span)])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda span: check(table, span), spans))
    check(pickle.loads(pickle.dumps(table)), (0, 600))


@pytest.mark.parametrize("format", [name for name in WRITERS if name != "binary votable"])
def test_a_table_with_no_rows(tmp_path, format):
    table = open_table(written(tmp_path, format, 0))
    assert (list(table.columns), table.n_rows) == (example().colnames, 0)
    assert len(table.read(["flux"], 0, 0)["flux"]) == 0


def read_all(path):
    table = open_table(path)
    return table.read(table.columns, 0, table.n_rows)


@pytest.mark.parametrize("format", [name for name in WRITERS if name != "binary votable"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, format):
    path = written(tmp_path, format, 300)
    data = path.read_bytes()
    path.write_bytes(data[: data.rfind(b"NGC 150") if b"NGC 150" in data else len(data) // 2])
    with pytest.raises(InputError, match=re.escape(str(path))):
        read_all(path)


@pytest.mark.parametrize("format", ["fits", "fits.gz", "ecsv", "csv", "commented"])
def test_fuzzed_files_are_read_or_refused(tmp_path, format):
    path = written(tmp_path, format, 8)
    data, rng, refused = path.read_bytes(), np.random.default_rng(2), 0
    inked = [place for place, code in enumerate(data) if code not in b" \0"]
    for _ in range(60):
        damaged = bytearray(data)
        for place in rng.choice(inked, 3):
            damaged[place] = rng.choice(list(b'\0\n\r"#,-.09 AEx\xff'))
        path.write_bytes(damaged)
        try:
            assert len({len(values) for values in read_all(path).values()}) <= 1
        except InputError as error:
            refused += 1
            assert str(path) in str(error)
    assert refused


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(100), "not a table"),
        (b"<html><body>404</body></html>", "not a table"),
        (b"\x1f\x8b" + bytes(50), "not a table"),
        (b"1 2 3\n4 5 6\n", "header"),
        ("id,z\n1,2\n".encode("utf-16"), "UTF-16"),
        (b"x" * 2_000_000, "no row"),
        (b"#\n" * 500_000, "no row"),
        (b"a," * 6000 + b"\n" + b"1," * 6000, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_table(tmp_path, content, cause):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(InputError, match=f"x.*{cause}"):
        read_all(tmp_path / "x")


@pytest.mark.parametrize(
    ("format", "old", "new"),
    [
        ("fits", b"NAXIS2  =                   40", b"NAXIS2  =           4000000000"),
        ("fits", b"TFIELDS =                    5", b"TFIELDS =          50000000000"),
        ("votable", b"<TABLE", b'<TABLE nrows="40000000000"'),
        ("votable", b'arraysize="10"', b'arraysize="2000000000"'),
        ("binary votable", b"<STREAM", b'<STREAM href="file:beside.bin"'),
    ],
)
def test_absurd_headers(tmp_path, format, old, new):
    path = written(tmp_path, format)
    path.write_bytes(
        path.read_bytes().replace(old + b">", new + b">").replace(old + b" ", new + b" ")
    )
    with pytest.raises(InputError, match=r"claims|promises|TFIELDS|not in the file"):
        open_table(path)


def test_fits_extensions_and_column_types(tmp_path):
    numbers = Table({"u": np.uint64([2**63 + 1, 2]), "v": np.arange(6.0).reshape(2, 3)})
    ascii = fits.TableHDU.from_columns([fits.Column("x", "E12.4", array=[1.5, -2])], name="PLAIN")
    hdus = [fits.PrimaryHDU(np.ones((3, 3))), fits.ImageHDU(), fits.table_to_hdu(numbers), ascii]
    fits.HDUList(hdus).writeto(path := tmp_path / "x.fits")
    assert {k: v.tolist() for k, v in read_all(path).items()} == {
        name: numbers[name].tolist() for name in "uv"
    }
    for hdu in (3, "plain"):
        assert open_table(path, None, {"hdu": hdu}).read(["x"], 0, 2)["x"].tolist() == [1.5, -2]
    with pytest.raises(InputError, match="3 PLAIN"):
        open_table(path, None, {"hdu": 1})
    assert ("v", "float64[3]") in describe_table(path)


def test_hdf5_groups_of_columns(tmp_path):
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file["photometry/id"] = np.array(["a", "b", "c"], h5py.string_dtype())
        file["photometry/g"] = np.array([1, 2, 3], ">f4")
        file["photometry/g"].attrs["units"] = "nJy"
        file["photometry/version"], file["grid"] = 3, np.arange(9)
    assert {k: cells(v) for k, v in read_all(path).items()} == {"g": [1, 2, 3], "id": list("abc")}
    assert open_table(path).units == {"g": "nJy"}
    with h5py.File(path, "a") as file:
        for name in "ab":
            file.create_dataset(f"huge/{name}", (10**14,), "f4", chunks=(100,))
    with pytest.raises(InputError, match="several tables"):
        open_table(path)
    assert open_table(path, None, {"path": "photometry"}).n_rows == 3
    with pytest.raises(InputError, match="claims"):
        open_table(path, None, {"path": "huge"})


def test_parquet_rows_are_decoded_once(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 50)
    columns = {"x": np.arange(4000), "bands": [[n, -n] for n in range(4000)]}
    pq.write_table(pa.table(columns), tmp_path / "x", row_group_size=2000)
    table, opened = open_table(tmp_path / "x"), []
    batches = table._batches
    table._batches = lambda *key: opened.append(key) or batches(*key)
    for start in range(0, 4000, 40):
        assert table.read(["x"], start, start + 40)["x"][0] == start
        assert table.read(["bands"], start, start + 40)["bands"][0].tolist() == [start, -start]
    assert len(opened) == 4
