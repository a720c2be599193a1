"""A companion file must describe the P(z) beside it, and a run must not be fixed at z_spec."""

import shutil

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from pz_reading import EXAMPLES, IDS, LOG_Z, MEAN, Z, chi2, density, medians, open_pz, write

from photzplug import Grid, InputError
from photzplug.demo import write_eazy

PARAM = {"Z_MIN": 0, "Z_MAX": 5, "Z_STEP": 0.02, "Z_STEP_TYPE": 1, "TEMPLATE_COMBOS": 99}


def reorder(path, order):
    lines = path.read_text().splitlines(keepends=True)
    rows = [line for line in lines if line[0] != "#"]
    path.write_text("".join(lines[: len(lines) - len(rows)] + [rows[row] for row in order]))


def eazy(example, folder, **settings):
    path = EXAMPLES[example][1](folder)
    lines = [f"{key:20} {value} # comment\n" for key, value in (PARAM | settings).items()]
    next(folder.glob("*.zout")).with_suffix(".param").write_text("".join(lines))
    return path


def lephare(folder, ids=IDS, z=MEAN, zfix="NO", name="a.out"):
    (folder / name).write_text(
        f"# MAG_ABS : 0 0\n# NZ_PRIOR : -1 -1\n# ZFIX : {zfix}\n# PDZ_OUT : a\n"
        "# Format topcat: \n# IDENT  Z_BEST  Z_MED\n"
        + "".join(f"{source} 0 {median}\n" for source, median in zip(ids, z, strict=True))
    )
    return EXAMPLES["lephare"][1](folder)


def bpz_text(folder, ids=IDS, z=MEAN, only_type="no"):
    (folder / "a.bpz").write_text(
        f"##Parameters used to run BPZ:\n##ONLY_TYPE={only_type}\n# 1 ID\n# 2 Z_B\n# 3 ODDS\n"
        + "".join(f"{source} {mode} 1\n" for source, mode in zip(ids, z, strict=True))
    )
    return EXAMPLES["bpz-text"][1](folder)


def bpz_hdf5(folder, ids=IDS, z=MEAN, only_type="no"):
    columns = {"ID": ids, "Z_B": z, "T_B": z, "ODDS": z}
    write.write_hdf5(folder / "a.bpz.h5", columns, {"ONLY_TYPE": only_type})
    return EXAMPLES["bpz-hdf5"][1](folder)


def test_two_swapped_rows_of_a_zout_are_noticed(tmp_path):
    path = EXAMPLES["eazy"][1](tmp_path)
    reorder(tmp_path / "a.zout", [0, 1, 3, 2, 4, 5])
    with pytest.raises(InputError, match=r"a\.zout does not belong.*z_a.* 2 of the 6 rows"):
        open_pz(path)


def test_a_long_zout_is_checked_from_end_to_end(tmp_path):
    z, n_rows = np.linspace(0, 5, 11), 20_000
    values = (z - np.random.default_rng(0).uniform(0, 5, (n_rows, 1))) ** 2
    path = write_eazy(tmp_path / "a.pz", np.arange(n_rows), Grid(z), [values])
    assert len(open_pz(path)) == n_rows
    reorder(tmp_path / "a.zout", np.r_[:19_900, np.roll(np.r_[19_900:n_rows], 1)])
    with pytest.raises(InputError, match="of the 4,096 rows checked"):
        open_pz(path)


def test_a_tempfilt_with_another_grid_is_refused(tmp_path):
    path = EXAMPLES["eazy"][1](tmp_path)
    write_eazy(tmp_path / "b.pz", IDS, Grid(LOG_Z + 0.005), [chi2()])
    with pytest.raises(InputError, match=r"b\.tempfilt does not belong"):
        open_pz(path, tempfilt=tmp_path / "b.tempfilt")


@pytest.mark.parametrize("example", ["eazy", "eazy-text"])
@pytest.mark.parametrize(
    "change",
    [{"Z_MIN": 0.01}, {"Z_MAX": 4}, {"Z_MAX": 6}, {"Z_STEP": 0.01}, {"TEMPLATE_COMBOS": 1}],
)
def test_a_param_of_another_run_is_refused(tmp_path, example, change):
    assert len(open_pz(eazy(example, tmp_path))) == 6
    with pytest.raises(InputError, match=rf"\.param does not belong.*{next(iter(change))}"):
        open_pz(eazy(example, tmp_path, **change))


def test_a_text_run_takes_its_zout_in_any_order_but_from_no_other_run(tmp_path):
    zout = EXAMPLES["eazy-text"][1](tmp_path) / "photz.zout"
    reorder(zout, range(5, -1, -1))
    np.testing.assert_allclose(medians(open_pz(zout)), MEAN[::-1], atol=1e-3)
    reorder(zout, range(5))
    with pytest.raises(InputError, match="no row for 1 of the"):
        open_pz(zout)
    shutil.copy(write.write_eazy_text(tmp_path / "b", IDS, LOG_Z, chi2()[::-1]) / zout.name, zout)
    with pytest.raises(InputError, match="z_a does not fit"):
        open_pz(zout)


@pytest.mark.parametrize(
    ("example", "name", "column"),
    [
        ("eazy-py-fits", "a.zout.fits", "z_phot"),
        ("eazy-py-fits", "a.zout.fits", "z_raw_chi2"),
        ("eazy-pype", "photoz_all_merged.fits", "z1_median"),
    ],
)
def test_a_sorted_table_of_ids_is_refused(tmp_path, example, name, column):
    path = EXAMPLES[example][1](tmp_path)
    table = Table.read(tmp_path / name)
    table[column] = table.columns[1]
    table.write(tmp_path / name, overwrite=True)
    assert open_pz(path).ids.tolist() == IDS.tolist()
    table.sort("id")
    table.write(tmp_path / name, overwrite=True)
    with pytest.raises(InputError, match=f"{name} does not belong.*{column}"):
        open_pz(path)


@pytest.mark.parametrize("make", [lephare, bpz_text, bpz_hdf5])
def test_a_catalogue_gives_meaning_in_any_order_but_from_no_other_run(tmp_path, make):
    assert open_pz(make(tmp_path, IDS[:0:-1], MEAN[:0:-1])).likelihood
    with pytest.raises(InputError, match="does not fit the P"):
        open_pz(make(tmp_path, z=MEAN + 0.2))
    with pytest.raises(InputError, match="no id in common"):
        open_pz(path := make(tmp_path, IDS + 100))
    assert not open_pz(path, likelihood=False).likelihood


def test_lephare_passes_over_the_catalogue_of_an_earlier_run(tmp_path):
    lephare(tmp_path, z=MEAN + 1, zfix="YES", name="earlier.out")
    path = lephare(tmp_path)
    assert open_pz(path).files == [path, tmp_path / "a.out"]


def test_eazy_pys_fix_zspec_leaves_its_chi_square_honest(tmp_path):
    with h5py.File(path := EXAMPLES["eazy-py-hdf5"][1](tmp_path), "r+") as file:
        file["fit"].attrs["FIX_ZSPEC"] = "y"
    assert len(open_pz(path)) == len(IDS)


@pytest.mark.parametrize(
    ("make", "options", "fix"),
    [
        (lambda f: eazy("eazy", f, FIX_ZSPEC=1), {}, "FIX_ZSPEC n"),
        (lambda f: eazy("eazy-text", f, FIX_ZSPEC="y"), {}, "FIX_ZSPEC n"),
        (lambda f: lephare(f, zfix="YES"), {}, "ZFIX NO"),
        (lambda f: lephare(f, zfix="YES"), {"likelihood": True}, "ZFIX NO"),
        (lambda f: bpz_text(f, only_type="yes"), {"likelihood": True}, "ONLY_TYPE no"),
        (lambda f: bpz_hdf5(f, only_type="yes"), {}, "ONLY_TYPE no"),
    ],
)
def test_runs_fixed_at_the_spectroscopic_redshift_are_refused(tmp_path, make, options, fix):
    with pytest.raises(InputError, match=f"Run it again with {fix}"):
        open_pz(make(tmp_path), **options)


@pytest.mark.filterwarnings("ignore:It is strongly recommended that column names")
def test_the_table_that_lephare_saves_needs_no_options(tmp_path):
    columns = {"PDF_MASS()": density()[:, :9], "PDF_MIN_ZG()": density()[::-1]}
    table = Table({"IDENT": IDS.astype(str), "Z_BEST": MEAN, **columns, "PDF_BAY_ZG()": density()})
    table.meta |= dict.fromkeys(["BAY_ZG", "MIN_ZG"], " ".join(map(str, Z)))
    table.write(path := tmp_path / "a.fits")
    assert open_pz(path).ids.tolist() == IDS.tolist()
    np.testing.assert_allclose(medians(open_pz(path)), MEAN, atol=1e-3)
    np.testing.assert_allclose(medians(open_pz(path, pdz_type="MIN_ZG")), MEAN[::-1], atol=1e-3)


@pytest.mark.parametrize("z_range", ["[0, 5]", "0,5", "(0 5.0)"])
def test_a_range_is_taken_as_the_command_line_gives_it(tmp_path, z_range):
    Table({"ID": IDS, "PDF": density()}).write(tmp_path / "a.fits")
    reader = open_pz(tmp_path / "a.fits", "array", values="1/PDF", z_range=z_range)
    np.testing.assert_allclose(medians(reader), MEAN, atol=1e-3)


@pytest.mark.parametrize("unit", [fits.ImageHDU, fits.CompImageHDU])
def test_scaled_and_compressed_fits_images_are_read(tmp_path, unit):
    image = unit(np.round(2e4 * density()).astype("u2"), name="p")
    fits.HDUList([fits.PrimaryHDU(), image]).writeto(tmp_path / "a.fits")
    reader = open_pz(tmp_path / "a.fits", "array", values="p", z_range=[0, 5])
    np.testing.assert_allclose(medians(reader), MEAN, atol=1e-3)
