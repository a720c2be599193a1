"""No row, mask, unit or id that a file holds is lost on the way in."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.io import fits, votable
from astropy.table import MaskedColumn, Table

from photzplug import InputError, limits, open_table


def read(source, **options):
    table = open_table(source, None, options)
    cells = table.read(table.columns, 0, table.n_rows)
    return {name: values.tolist() for name, values in cells.items()}


def chip(start, stop, **more):
    ids = np.arange(start, stop)
    return Table({"NUMBER": ids, "MAG": 20.0 + ids, "NAME": ids.astype(f"U{stop}"), **more})


def write_fits(path, *tables):
    hdus = [fits.BinTableHDU(table, name=table.meta.get("name")) for table in tables]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path, overwrite=True)


def write_votable(path, *tables):
    file = votable.from_table(tables[0])
    for table in tables[1:]:
        file.resources[0].tables.append(votable.tree.TableElement.from_table(file, table))
    file.to_xml(str(path))


@pytest.mark.parametrize(("write", "option"), [(write_fits, "hdu"), (write_votable, "table")])
def test_further_tables_of_the_same_columns(tmp_path, write, option):
    path, filters = tmp_path / "x", Table({"band": ["g"], "wavelength": [0.48]})
    write(path, chip(0, 3), filters, chip(3, 3), chip(3, 4)["MAG", "NAME", "NUMBER"], chip(4, 12))
    table = open_table(path)
    for start in range(13):
        for stop in range(start, 14):
            cells = table.read(["MAG", "NAME"], start, stop)
            assert cells["MAG"].tolist() == [20.0 + n for n in range(12)][start:stop]
            assert cells["NAME"].tolist() == [str(n) for n in range(12)][start:stop]
    assert read(path, **{option: 4 + (option == "hdu")})["NUMBER"] == list(range(4, 12))

    write(path, chip(0, 3), chip(3, 6, FLAG=[0, 0, 1]))
    with pytest.raises(InputError, match=f"differ in the columns flag.*{option} ="):
        open_table(path)
    other = chip(3, 6)
    other["MAG"].unit = "mJy"
    write(path, chip(0, 3), other)
    with pytest.raises(InputError, match="differ in units"):
        open_table(path)


def test_the_chips_of_an_ldac_file(tmp_path):
    header = Table({"Field Header Card": [["SIMPLE", "END"]]}, meta={"name": "LDAC_IMHEAD"})
    chips = chip(0, 10), chip(10, 30)
    for table in chips:
        table.meta["name"] = "LDAC_OBJECTS"
    write_fits(path := tmp_path / "x.cat", header, chips[0], header, chips[1])
    assert read(path)["NUMBER"] == read(path, hdu="ldac_objects")["NUMBER"] == list(range(30))
    data = path.read_bytes()
    for kept in (3, 500, 2880 + 100):  # of the last chip
        path.write_bytes(data[: data.rfind(b"XTENSION") + kept])
        with pytest.raises(InputError, match="cut short"):
            open_table(path)


def test_two_measurements_of_the_same_sources_are_not_stacked(tmp_path):
    tables = chip(0, 5), chip(0, 5)
    tables[0].meta["name"], tables[1].meta["name"] = "CIRC", "CIRC_CONV"
    write_fits(tmp_path / "x", *tables)
    with pytest.raises(InputError, match=r"the same sources.*hdu ="):
        open_table(tmp_path / "x")


def test_a_further_hdf5_table_of_one_row_is_not_taken_for_settings(tmp_path):
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file["a"], file["b"] = (t["NUMBER", "MAG"].as_array() for t in (chip(0, 5), chip(5, 6)))
    with pytest.raises(InputError, match="several tables"):
        open_table(path)


def test_hdf5_needs_no_file_lock(tmp_path):
    fcntl = pytest.importorskip("fcntl")
    chip(0, 3)["NUMBER", "MAG"].write(path := tmp_path / "x.h5", path="data")
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # so that any further flock fails
        assert read(path)["NUMBER"] == [0, 1, 2]
    with h5py.File(path):
        assert read(path)["NUMBER"] == [0, 1, 2]


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "i2", "i8"])
def test_masked_integers_as_astropy_writes_them(tmp_path, dtype):
    top = np.iinfo(dtype).max
    column = MaskedColumn(np.array([0, 0, 1, top, top // 2], dtype), mask=[1, 0, 0, 0, 0])
    Table({"n": column}).write(tmp_path / "x.fits")
    assert read(tmp_path / "x.fits")["n"] == [None, 0, 1, top, top // 2]


@pytest.mark.parametrize(
    ("null", "expected"), [(32767, [0, 32767, None]), (-32768, [None, 32767, 65535])]
)
def test_masked_unsigned_integers_as_the_standard_has_them(tmp_path, null, expected):
    column = fits.Column("n", "I", bzero=32768, null=null, array=np.uint16([0, 32767, 65535]))
    fits.BinTableHDU.from_columns([column]).writeto(tmp_path / "x.fits")
    assert read(tmp_path / "x.fits")["n"] == expected


def test_the_fields_of_an_ascii_fits_table(tmp_path):
    spellings = {"2150": 21.5, "21.5": 21.5, "2.15D+1": 21.5, "215.-1": 21.5, "-215E1": -21.5}
    spellings |= {"": None, "NULL": None}
    column = fits.Column("g", "A8", array=[text.rjust(8) for text in spellings], ascii=True)
    fits.TableHDU.from_columns([column]).writeto(path := tmp_path / "x.fits")
    fits.setval(path, "TNULL1", value="NULL", ext=1)
    path.write_bytes(path.read_bytes().replace(b"'A8      '", b"'F8.2    '"))
    assert read(path)["g"] == list(spellings.values())


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("format", ["rdb", "mrt", "ipac"])
def test_tables_that_describe_their_columns(tmp_path, monkeypatch, format, zipped):
    flux = MaskedColumn([1.5, 0, 3.25], mask=[0, 1, 0], unit="mJy")
    table = Table({"id": [1, 2, 3], "name": ["NGC 1", "M 2", "x"], "f": flux, "e_f": [0.5] * 3})
    table.write(path := tmp_path / "x", format=f"ascii.{format}")
    if zipped:
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert read(path) == {name: table[name].tolist() for name in table.colnames}
    assert open_table(path).units == ({} if format == "rdb" else {"f": "mJy"})
    monkeypatch.setattr(limits, "MAX_WHOLE_TABLE_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        open_table(path)


@pytest.mark.parametrize("format", ["rdb", "mrt", "ipac"])
def test_a_described_table_that_ends_within_a_row(tmp_path, format):
    chip(0, 5).write(path := tmp_path / "x", format=f"ascii.{format}")
    path.write_text(path.read_text().rpartition("24.0")[0] + "2")
    with pytest.raises(InputError, match="cut short"):
        open_table(path)


@pytest.mark.parametrize("units", [[" ", "deg", "nMgy", "nMgy"], ["ct", "rad", "ct/s", "ct/s"]])
@pytest.mark.parametrize("mark", "\t;|")
def test_vizier_units(tmp_path, mark, units):
    rows = [["ID", "RA", "Fg", "e_Fg"], units, ["--"] * 4, ["1", "10.5", " ", ".5"], list("2345")]
    (path := tmp_path / "x").write_text("#\n#Column\tID\n\n" + "\n".join(map(mark.join, rows)))
    assert read(path) == {"ID": [1, 2], "RA": [10.5, 3], "Fg": [None, 4], "e_Fg": [0.5, 5]}
    assert open_table(path).units["Fg"] == units[2]


def test_ecsv_vectors(tmp_path):
    apertures = np.ma.array(np.arange(6.0).reshape(2, 3), mask=[[0, 1, 0], [0, 0, 0]])
    table = Table({"aper": apertures, "cube": np.arange(8).reshape(2, 2, 2), "id": [1, 2]})
    table.write(tmp_path / "x.ecsv")
    assert read(tmp_path / "x.ecsv") == {name: table[name].tolist() for name in table.colnames}


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(7, 1, -2, name="id"),
        pd.Index([7, 5, 3], name="id"),
        pd.MultiIndex.from_arrays([["a", "a", "b"], [7, 5, 3]], names=["field", "id"]),
        pd.MultiIndex.from_arrays([[0, 0, 1], [7, 5, 3]], names=[None, "id"]),
    ],
)
def test_ids_in_a_pandas_index(tmp_path, index):
    frame = pd.DataFrame({"g": [20.0, 21.0, 22.0]}, index)
    frame.to_parquet(tmp_path / "x", row_group_size=2)
    for source in (frame, pa.Table.from_pandas(frame), tmp_path / "x"):
        cells = open_table(source).read(["id", "g"], 1, 5)
        assert (cells["id"].tolist(), cells["g"].tolist()) == ([5, 3], [21, 22])


def test_row_numbers_and_stale_ranges_are_not_ids():
    frame = pd.DataFrame({"g": [20.0, 21.0, 22.0]})
    assert open_table(pa.Table.from_pandas(frame)).columns == ["g"]
    assert open_table(pa.Table.from_pandas(frame.rename_axis("id"))[1:]).columns == ["g"]
