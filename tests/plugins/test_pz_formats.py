"""What every reader promises, and what is particular to each format."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from pz_reading import (
    EXAMPLES,
    GRID,
    IDS,
    LOG_Z,
    MEAN,
    OURS,
    SIGMA,
    Z,
    chi2,
    compact,
    density,
    medians,
    open_pz,
    own,
    read_all,
    write,
)

from photzplug import Grid, InputError, PzFormat
from photzplug.demo import write_eazy
from photzplug.plugin_host.detect import identify
from photzplug.toolkit import OUTPUT_FORMAT_VERSION


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_format_gives_any_rows_to_any_thread_or_process(tmp_path, example):
    format, make = EXAMPLES[example]
    path = make(tmp_path)
    assert identify(PzFormat, path) == format
    reader = pickle.loads(pickle.dumps(open_pz(path)))
    assert reader.ids.tolist() == IDS.tolist()
    assert set(reader.files) == set(tmp_path.iterdir())
    whole = read_all(reader).on(GRID)
    assert (np.abs(whole.values - density(GRID.z)) @ GRID.weights < 0.03).all()

    picks = [np.array(rows) for rows in ([0], [5], [1, 2, 4], [0, 5])] * 4
    with ThreadPoolExecutor(4) as pool:
        for rows, part in zip(picks, pool.map(reader.read, picks), strict=True):
            np.testing.assert_allclose(part.on(GRID).values, whole.values[rows], rtol=1e-5)


@pytest.mark.parametrize("storage", [{}, {"chunks": (64, 7), "compression": "gzip"}])
def test_long_files_give_scattered_rows(tmp_path, storage):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 50, (3000, len(Z))).astype(">f4")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["z"] = Z
        file.create_dataset("fit/chi2", data=values, **storage)
    reader = open_pz(tmp_path / "a.h5", "array", values="fit/chi2", z="z", quantity="chi2")
    assert reader.ids is None
    for count in (5, 300, 3000):
        rows = np.sort(rng.choice(3000, count, replace=False))
        excess = values[rows] - values[rows].min(axis=1, keepdims=True)
        np.testing.assert_array_equal(reader.read(rows).values, -excess / 2)


def test_long_text_files_keep_ids_that_turn_to_text_late(tmp_path):
    ids = np.array([*map(str, range(1, 1500)), "007", "J0012+34"])
    path = write.write_lephare(tmp_path / "a.prob", ids, Z, density()[np.arange(len(ids)) % 6])
    assert path.stat().st_size > 2 << 20
    reader = open_pz(path)
    assert reader.ids.tolist() == ids.tolist()
    np.testing.assert_allclose(medians(reader), MEAN[np.arange(len(ids)) % 6], atol=1e-3)


@pytest.mark.parametrize("example", ["lephare", "bpz-text", "gpzpp"])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r").rstrip(),
        lambda text: "My run\n\n" + text.replace("\n", "\n\n"),
        lambda text: "".join("\t".join(line.split()) + "\n" for line in text.splitlines()),
        lambda text: "".join(",".join(line.split()) + "\n" for line in text.upper().splitlines()),
    ],
)
def test_text_saved_another_way_reads_the_same(tmp_path, example, resave):
    path = EXAMPLES[example][1](tmp_path)
    clean = medians(open_pz(path))
    path.write_bytes(resave(path.read_text()).encode())
    np.testing.assert_array_equal(medians(open_pz(path)), clean)


def test_failed_fits_are_absent(tmp_path):
    values = density()
    values[0], values[1], values[2, 9], values[3] = 0, -99, np.nan, 0.2
    values[4, 0] = -1e-4  # as interpolation leaves
    path = write.write_hdf5(tmp_path / "a.h5", {"p": values, "z": Z})
    for likelihood in (False, True):
        pdfs = read_all(open_pz(path, "array", values="p", z="z", likelihood=likelihood))
        assert pdfs.present.tolist() == [False] * 4 + [True] * 2
        assert not pdfs.values[:4].any()


def test_likelihoods_keep_tails_far_below_float32(tmp_path):
    path = write.write_lephare(tmp_path / "a.prob", IDS, Z, 1e-100 * density())
    ln_l = read_all(open_pz(path, likelihood=True)).values
    np.testing.assert_allclose(ln_l[0, :80], -0.5 * ((Z[:80] - 1) / SIGMA[0]) ** 2, atol=1e-3)


def test_eazy_applies_the_runs_chi2_scale_and_finds_moved_companions(tmp_path):
    path = EXAMPLES["eazy"][1](tmp_path)
    plain = read_all(open_pz(path)).values
    (tmp_path / "a.param").write_text("CHI2_SCALE  4.000  # Scale ML Chi-squared\n")
    np.testing.assert_allclose(read_all(open_pz(path)).values, plain / 4)
    moved = path.with_suffix(".tempfilt").rename(tmp_path / "cache")
    with pytest.raises(InputError, match=r"a\.tempfilt, which holds the grid, is missing"):
        open_pz(path)
    assert moved in open_pz(path, tempfilt=moved).files


@pytest.mark.parametrize("gaps", [[0], [5], [0, 1, 3], [2, 4]])
def test_eazy_rows_stay_in_place_when_some_were_not_written(tmp_path, gaps):
    values, written = chi2(), ~np.isin(np.arange(6), gaps)
    values[gaps] = 0
    path = write_eazy(tmp_path / "a.pz", IDS, Grid(LOG_Z), [values])
    path.write_bytes(path.read_bytes()[:8] + values[written].tobytes())
    zout = path.with_suffix(".zout")
    zout.write_text(zout.read_text().replace("-99.000", "-99.9"))
    reader = open_pz(path)
    for rows in map(np.array, [range(6), [0], [1, 2, 5], [3, 4]]):
        found = reader.read(rows).quantiles(0.5)[:, 0]
        np.testing.assert_allclose(found, np.where(written, MEAN, np.nan)[rows], atol=1e-3)


def test_eazy_text_takes_ids_from_names_and_keeps_runs_apart(tmp_path):
    ids = np.array(["a_1", "a_2", "b_1", "b_2", "c", "d"])
    write.write_eazy_text(tmp_path, ids, LOG_Z, chi2())
    assert open_pz(tmp_path / "photz_b_1.pz").ids.tolist() == ["b_1"]
    assert open_pz((tmp_path / "photz_c.pz").rename(tmp_path / "photz_c.PZ")).ids.tolist() == ["c"]
    (tmp_path / "photz_c.PZ").unlink()
    assert read_all(open_pz(tmp_path)).present.tolist() == [True] * 4 + [False, True]

    (tmp_path / "other_1.pz").write_bytes((tmp_path / "photz_d.pz").read_bytes())
    (tmp_path / "other.zout").touch()
    with pytest.raises(InputError, match="holds 2 EAZY runs"):
        open_pz(tmp_path)
    assert len(open_pz(tmp_path / "photz.zout")) == 6
    for name in ("other_1.pz", "other.zout", "photz.zout"):
        (tmp_path / name).unlink()
    assert open_pz(tmp_path).ids.tolist() == ["a_1", "a_2", "b_1", "b_2", "d"]


def test_eazy_py_variance_term_and_its_cut_in_redshift(tmp_path):
    flux = np.tile([30.0, -2.0, 500.0], (6, 1))
    flux[1, 1:] = np.nan  # Only 3500 A is left, which is 1100 A at z = 2.18.
    values = chi2()
    values[2] = 0
    pdfs = read_all(open_pz(write.write_eazy_py_hdf5(tmp_path / "a.h5", IDS, LOG_Z, values, flux)))
    rest = np.array([[3500], [22000]]) / (1 + LOG_Z)
    template_error = 0.2 * (0.1 + 0.1 * np.log(rest / 5000) ** 2)
    variance = 1 + (0.01**2 + template_error**2) * np.array([[30], [500]]) ** 2
    ln_l = -0.5 * (values[0] + np.log(variance).sum(axis=0))
    np.testing.assert_allclose(pdfs.values[0], ln_l - ln_l.max(), atol=2e-3)
    assert np.isfinite(pdfs.values[1]).tolist() == (LOG_Z < 3500 / 1100 - 1).tolist()
    assert not pdfs.present[2]


@pytest.mark.parametrize(
    ("limits", "prior", "likelihood"),
    [("0 0", "-1 -1", True), ("-24 -5", "-1 -1", False), ("0.0 0.0", "4 3", False)],
)
def test_lephare_learns_of_a_prior_from_its_catalogue(tmp_path, limits, prior, likelihood):
    path = EXAMPLES["lephare"][1](tmp_path)
    assert "taken to hold a prior" in open_pz(path).description
    out = tmp_path / "any_name.out"
    out.write_text(f"# MAG_ABS : {limits}\n# NZ_PRIOR : {prior}\n# PDZ_OUT : runs/a\n")
    (tmp_path / "b.out").write_text("# MAG_ABS : 0 0\n# NZ_PRIOR : -1 -1\n# PDZ_OUT : b\n")
    reader = open_pz(path)
    assert (read_all(reader).likelihood, reader.files) == (likelihood, [path, out])
    with pytest.raises(InputError, match="MASS, not of redshift"):
        open_pz(path.rename(tmp_path / "a_MASS.prob"))


@pytest.mark.parametrize(
    ("prior", "column", "likelihood"),
    [("hdfn_gen", "M_0", False), ("flat", "M_0", True), ("hdfn_gen", "Z_S", True)],
)
def test_bpz_learns_of_a_prior_from_its_catalogue(tmp_path, prior, column, likelihood):
    text, hdf5 = (EXAMPLES[example][1](tmp_path) for example in ("bpz-text", "bpz-hdf5"))
    settings = f"##Parameters used to run BPZ:\n##PRIOR={prior}\n# 6 ODDS\n# 7 {column}\n"
    (tmp_path / "a.bpz").write_text(settings)
    columns = dict.fromkeys(["Z_B", "T_B", "ODDS", column], MEAN)
    write.write_hdf5(tmp_path / "a.bpz.h5", columns, {"PRIOR": prior})
    assert [read_all(open_pz(path)).likelihood for path in (text, hdf5)] == [likelihood] * 2


def test_files_without_ids_say_so(tmp_path):
    pype = write.write_hdf5(tmp_path / "pz_all_hb.hdf", {"Pz": density(), "zgrid": Z})
    gpz = tmp_path / "gpz.cat"
    gpz.write_text("# GPz version: 1.0.0\n# value uncertainty var.density\n1.5 0.1 0\n2.5 0.2 0\n")
    assert open_pz(pype).ids is None and open_pz(gpz).ids is None
    np.testing.assert_allclose(medians(open_pz(gpz)), [1.5, 2.5], atol=1e-4)


@pytest.mark.parametrize("make", [own, compact])
def test_own_output_states_what_it_holds(tmp_path, make):
    with h5py.File(make(tmp_path), "r+") as file:
        del file["ancil/id"]
        file["ancil/id"] = np.array([name.encode() for name in "aébcde"])
        next(iter(file["data"].values()))[2] = np.nan
    reader = open_pz(tmp_path)
    pdfs = read_all(reader)
    assert reader.ids.tolist() == list("aébcde")
    assert (reader.kind, reader.out_of_fold) == ("template", True)
    assert (pdfs.z_range, pdfs.likelihood) == ((0, 4.5), False)
    assert pdfs.present.tolist() == [True, True, False, True, True, True]

    make(tmp_path, likelihood=True, kind="trained", out_of_fold=False)
    reader = open_pz(tmp_path)
    assert (reader.kind, reader.out_of_fold, read_all(reader).likelihood) == (
        "trained",
        False,
        True,
    )
    np.testing.assert_allclose(medians(reader), MEAN, atol=1e-3)

    make(tmp_path, photzplug_format_version=OUTPUT_FORMAT_VERSION + 1)
    with pytest.raises(InputError, match="Upgrade photzplug"):
        open_pz(tmp_path)


def test_own_output_keeps_flat_posteriors_and_exact_likelihoods(tmp_path):
    flat = {"yvals": np.full((6, len(Z)), 0.2, "f4")}
    path = write.write_qp(tmp_path / "pz.hdf5", "interp", IDS, {"xvals": Z}, flat, OURS)
    assert read_all(open_pz(path)).present.all()
    ln_l = (-1000 * np.abs(Z - 1) * np.ones((6, 1))).astype("f4")
    with h5py.File(own(tmp_path, likelihood=True), "r+") as file:
        file["ancil/ln_likelihood"] = ln_l
    np.testing.assert_array_equal(read_all(open_pz(path)).values, ln_l)


def test_a_summary_only_output_is_named_as_one(tmp_path):
    Table({"id": IDS, "z1_median": MEAN, "n_members": IDS}).write(tmp_path / "photoz.fits")
    for path in (tmp_path, tmp_path / "photoz.fits"):
        with pytest.raises(InputError, match="summary-only"):
            open_pz(path)


def _in_fits(path, arrays):
    images = [
        fits.ImageHDU(arrays["z"], name="z"),
        fits.ImageHDU(arrays["id"].astype("u8"), name="id"),
    ]
    fits.HDUList([fits.PrimaryHDU(arrays["p"]), *images]).writeto(path)
    return {"values": "0", "z": "z"}


def _in_fits_table(path, arrays):
    Table({"ID": arrays["id"], "PDF": arrays["p"]}).write(path, format="fits")
    return {"values": "1/pdf", "z_range": [0, 5]}


def _in_npz(save, order):
    def store(path, arrays):
        with path.open("wb") as file:
            save(file, **{name: np.asarray(a, order=order) for name, a in arrays.items()})
        return {"values": "p", "z": "z", "ids": "id"}

    return store


@pytest.mark.parametrize(
    "store",
    [
        _in_fits,
        _in_fits_table,
        _in_npz(np.savez, "C"),
        _in_npz(np.savez, "F"),
        _in_npz(np.savez_compressed, "C"),
    ],
)
def test_named_arrays_in_any_container(tmp_path, store):
    options = store(tmp_path / "a", {"id": IDS, "z": Z, "p": density()})
    reader = open_pz(tmp_path / "a", "array", **options)
    assert (reader.ids.tolist(), reader.kind) == (IDS.tolist(), "trained")
    np.testing.assert_allclose(medians(reader), MEAN, atol=1e-3)
    with pytest.raises(InputError, match="Its arrays are: "):
        open_pz(tmp_path / "a", "array")


@pytest.mark.parametrize("likelihood", [True, False])
@pytest.mark.parametrize(
    ("quantity", "values"),
    [
        ("probability", density(LOG_Z) * (1 + LOG_Z)),
        ("ln_density", -chi2() / 2),
        ("chi2", chi2()),
        ("density", np.round(1e4 * density(LOG_Z)).astype("i4")),
    ],
)
def test_each_quantity_means_the_same_distribution(tmp_path, quantity, values, likelihood):
    path = write.write_hdf5(tmp_path / "a.h5", {"p": values, "z": LOG_Z})
    reader = open_pz(path, "array", values="p", z="z", quantity=quantity, likelihood=likelihood)
    assert read_all(reader).likelihood == likelihood
    np.testing.assert_allclose(medians(reader), MEAN, atol=1e-3)


def test_a_table_marks_markers_absent_and_takes_named_columns(tmp_path):
    z = np.ma.array([1, -99, 99, 2, 2, 3.0], mask=[0, 0, 0, 1, 0, 0])
    sigma = [0.1, 5, 99, 0.1, -1, 0.2]
    Table({"name": IDS, "best": z, "width": sigma}).write(tmp_path / "a.fits")
    with pytest.raises(InputError, match="options 'z' and 'sigma'"):
        open_pz(tmp_path / "a.fits", "table")
    reader = open_pz(tmp_path / "a.fits", "table", id="NAME", z="best", sigma="width")
    assert reader.ids.tolist() == IDS.tolist()
    np.testing.assert_allclose(medians(reader), [1, *[np.nan] * 4, 3], atol=1e-4)


@pytest.mark.parametrize(
    "names", ["id i i_err z z_err", "id z_phot z z_err", "id z_phot redshift redshift_err"]
)
def test_the_z_band_or_another_redshift_is_not_taken_for_a_photo_z(tmp_path, names):
    Table(dict.fromkeys(names.split(), IDS)).write(tmp_path / "a.fits")
    with pytest.raises(InputError, match="file of a known format"):
        open_pz(tmp_path / "a.fits")
