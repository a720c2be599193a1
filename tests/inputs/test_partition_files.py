"""Which files of a folder are the catalogue, and which of a member's belong to each."""

import numpy as np
import pytest
from astropy.table import Table

from photzplug import InputError
from photzplug.inputs.external import External
from photzplug.inputs.partitions import find_partitions

NAMES = ["id", "ra", "dec", "g", "e_g", "r", "e_r", "z_spec"]
CATALOG = Table(np.arange(24).reshape(3, 8) + 0.5, names=NAMES)
GAUSSIANS = "id,z_phot,z_phot_err\n1,0.5,0.1\n"


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def found(folder):
    return [part.catalog.name for part in find_partitions(folder, {}, False)]


@pytest.mark.parametrize("first", ["t0.fits", "t0.csv"])
def test_catalogues_are_known_by_content(tmp_path, first):
    formats = {"t1.csv": "csv", "t2.cat": "fits", "t3": "parquet", "t4.txt": "ascii.basic"}
    formats |= {"t5.xml": "votable", "t6.tbl": "ascii.ipac"}
    for name, format in {first: None, **formats}.items():
        CATALOG.write(tmp_path / name, format=format)
    CATALOG.write(tmp_path / "t7.hdf5", path="data")
    Table.read(GAUSSIANS, format="csv").write(tmp_path / "t0.zout.fits")
    beside = {
        "README": "Columns: " + ", ".join(NAMES),
        "notes.txt": "These are the tiles of the second release of the survey.\nAsk before use.\n",
        "MD5SUMS": "".join(f"{n:032x}  t{n}.fits\n" for n in range(8)),
        "field.toml": 'catalog = "."\n',
        "spectra.csv": "id,ra,dec,z_spec\n1,2,3,0.5\n",
        "t1.zout": GAUSSIANS,
        "t1.flux_comparison": "1 2 3 4 5 6 7 8\n",
        "done": "",
    }
    put(tmp_path, beside)
    assert found(tmp_path) == [first, *formats, "t7.hdf5"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("renamed.csv", "a,b,c,d,e,f,g1,h\n1,2,3,4,5,6,7,8\n"),
        ("bare.dat", "1 2 3 4 5 6 7 8\n"),
        ("cut.part", "SIMPLE  =                    T"),
        ("cut.fits.gz", "SIMPLE  =                    T"),
        ("sheet.xlsx", "PK\3\4\0\0"),
    ],
)
def test_a_doubtful_file_is_kept_to_be_refused(tmp_path, name, text):
    CATALOG.write(tmp_path / "t0.fits")
    put(tmp_path, {name: text})
    assert name in found(tmp_path)


def pair(tmp_path, tiles, files):
    put(tmp_path / "cat", {f"{name}.csv": "id,g\n1,2\n" for name in tiles.split()})
    put(tmp_path / "pz", {f"{name}.csv": GAUSSIANS for name in files.split()})
    member = External(tmp_path / "pz", None, {}, None, None, None)
    parts = find_partitions(tmp_path / "cat", {"m": member}, False)
    return " ".join(entry.source.stem for part in parts for entry in part.external["m"])


@pytest.mark.parametrize(
    ("tiles", "files", "expected"),
    [
        ("tile1 tile2", "run01 run02", "run01 run02"),
        ("north1 north2", "north0_pz north1_pz north2_pz south1_pz", "north1_pz north2_pz"),
        ("ra1_dec+2 ra2_dec+1", "ra02_dec+01 ra01_dec+02", "ra01_dec+02 ra02_dec+01"),
    ],
)
def test_pairs_by_numbers(tmp_path, tiles, files, expected):
    assert pair(tmp_path, tiles, files) == expected


@pytest.mark.parametrize(
    ("tiles", "files"),
    [
        ("north", "south"),
        ("north1 north2", "south1 south2"),
        ("tile1_n tile2_n", "tile1_s tile2_s"),
        ("tile1 tile2", "part0 part1 part2"),
        ("tile1 tile2", "tile1 old/run2"),
        ("ra1_dec2 ra2_dec1", "dec1_ra2 dec2_ra1"),
        ("dec-10", "dec+10"),
        ("a north/a", "north/a"),
    ],
)
def test_doubtful_pairs_are_refused(tmp_path, tiles, files):
    with pytest.raises(InputError, match="partition"):
        pair(tmp_path, tiles, files)
