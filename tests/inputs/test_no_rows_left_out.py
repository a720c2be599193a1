"""Rows in a further table, file or header are read, or else refused by name."""

import bz2
import lzma

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from photzplug import InputError, open_table
from photzplug.inputs.partitions import find_partitions

NAMES = ["id", "ra", "dec", "g", "e_g", "r", "e_r", "z_spec"]
CATALOG = Table(np.arange(24).reshape(3, 8) + 0.5, names=NAMES)
ROW = "1 2 3 4 5 6 7 8\n"


def n_rows(folder):
    return sum(open_table(part.catalog).n_rows for part in find_partitions(folder, {}, False))


def two_tables(path, names):
    second = Table(np.ones((2, len(names))), names=names)
    fits.HDUList([fits.PrimaryHDU(), *map(fits.BinTableHDU, (CATALOG, second))]).writeto(path)
    return path


@pytest.mark.parametrize(
    "names", [[*NAMES, *"abcdefhij"], [*NAMES[:6], *"abcde"], [f"{n}_south" for n in NAMES]]
)
def test_a_table_that_may_hold_more_rows_is_refused(tmp_path, names):
    with pytest.raises(InputError, match="tables 1 and 2 are alike"):
        open_table(two_tables(tmp_path / "two.fits", names))


def test_a_list_of_spectra_in_the_same_file_is_passed_over(tmp_path):
    assert open_table(two_tables(tmp_path / "two.fits", [*NAMES[:3], "z_spec"])).n_rows == 3


@pytest.mark.parametrize("name", ["readme_b.fits", "license_field.dat", "_b.fits", "_south/b.fits"])
def test_a_table_is_read_whatever_its_name(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    for path in ("a.fits", name):
        CATALOG.write(tmp_path / path, format="fits")
    for other in ("_SUCCESS", "_common_metadata", "map.png"):
        (tmp_path / other).write_bytes(b"\0\1")
    assert n_rows(tmp_path) == 6


@pytest.mark.parametrize(
    ("name", "pack", "cause"),
    [
        ("b.fits.bz2", bz2.compress, "Unpack it"),
        ("b.dat.xz", lzma.compress, "Unpack it"),
        ("b.pkl", lambda data: b"\x80\4" + bytes(500), "not a table of a known format"),
    ],
)
def test_data_that_cannot_be_read_are_refused(tmp_path, name, pack, cause):
    CATALOG.write(tmp_path / "a.fits")
    (tmp_path / name).write_bytes(pack((tmp_path / "a.fits").read_bytes()))
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        n_rows(tmp_path)


def one_line(names, unit="uJy"):
    return f"# {' '.join(names)}\n# - deg deg {unit} {unit} {unit} {unit} -\n"


def numbered(names, unit="uJy"):
    return "".join(f"# {n} {name} what it is [{unit}]\n" for n, name in enumerate(names, 1))


@pytest.mark.parametrize("header", [one_line, numbered])
def test_files_joined_end_to_end_need_one_header(tmp_path, header):
    def joined(*second):
        remark = "# the rows below are from the second night\n"
        (tmp_path / "ab.cat").write_text(header(NAMES) + ROW + remark + header(*second) + ROW)
        return open_table(tmp_path / "ab.cat").n_rows

    assert joined(NAMES) == 2
    for second in ([NAMES[::-1]], [[*NAMES[:5], "i", "e_i", "z_spec"]], [NAMES, "nJy"]):
        with pytest.raises(InputError, match="second header"):
            joined(*second)
