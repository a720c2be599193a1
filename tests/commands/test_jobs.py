"""What an output folder holds, however the work is shared out."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from job_helpers import assert_same, members_of, quick_field, read_output

import photzplug
from photzplug import Job


@pytest.fixture(scope="module")
def catalog(demo_field):
    return demo_field.with_name("catalog.fits")


@pytest.fixture(scope="module")
def plain(tmp_path_factory, demo_model, catalog):
    out = tmp_path_factory.mktemp("plain")
    Job(out, workers=1).predict(demo_model, catalog)
    return out


def test_the_files_hold_what_predict_gives_in_memory(plain, demo_model, catalog):
    result, written = demo_model.predict(catalog), read_output(plain)
    present = result.pdfs.present
    np.testing.assert_array_equal(written["pz"][present], result.pdfs.values[present])
    assert np.isnan(written["pz"][~present]).all()
    for name, values in result.columns.items():
        np.testing.assert_array_equal(written[name], values)


@pytest.mark.parametrize(("workers", "chunk_rows"), [(1, 7), (3, 64), (2, 599)])
def test_workers_and_chunks_change_nothing(
    plain, demo_model, catalog, tmp_path, workers, chunk_rows
):
    Job(tmp_path, workers=workers, chunk_rows=chunk_rows).predict(demo_model, catalog)
    assert_same(tmp_path, plain)


def test_a_run_is_the_same_on_any_number_of_workers(demo_field, tmp_path):
    field = quick_field(demo_field, tmp_path / "field.toml")
    Job(tmp_path / "one", workers=1).run(field)
    Job(tmp_path / "three", workers=3, chunk_rows=111).run(field)
    assert_same(tmp_path / "three", tmp_path / "one")


def test_summary_only_in_parquet(plain, demo_model, catalog, tmp_path):
    output = {"pz": "none", "summary": "parquet"}
    Job(tmp_path, chunk_rows=30, output=output).predict(demo_model, catalog)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"photoz.parquet", "model.hdf5", "provenance.json"}
    table, expected = pq.read_table(tmp_path / "photoz.parquet"), read_output(plain)
    assert [*table.column_names, "pz"] == list(expected)
    for name in ("id", "z_median", "flags", "galaxy"):
        np.testing.assert_allclose(table[name].to_numpy(), expected[name], atol=1e-4)


def test_other_consensuses_get_files_of_their_own(demo_model, catalog, tmp_path):
    Job(tmp_path, output={"also": ["template", "trained"]}).predict(demo_model, catalog)
    counts = [
        fits.getdata(tmp_path / f"photoz{suffix}.fits")["n_members"]
        for suffix in ("", "_template", "_trained")
    ]
    assert np.array_equal(counts[0], counts[1] + counts[2])
    assert len(photzplug.read_pz(tmp_path / "pz_trained.hdf5")) == 600
    main, trained = (
        photzplug.read_result(tmp_path / name) for name in ("pz.hdf5", "pz_trained.hdf5")
    )
    assert np.array_equal(trained.columns["n_members"], counts[2])
    assert not np.allclose(trained.pdfs.values, main.pdfs.values, atol=0.1)


def test_every_path_may_start_from_home(demo_model, catalog, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "catalog.fits").symlink_to(catalog)
    demo_model.save("~/model.hdf5")
    Job("~/out", workers=1).predict(photzplug.load("~/model.hdf5"), "~/catalog.fits")
    result = photzplug.read_result("~/out")
    # It is the training catalogue, so the training members serve it.
    assert result.columns["n_members"].max() == 3
    assert len(photzplug.explain("~/out", result.ids[:2]).panel) == 2
    assert not (tmp_path / "~").exists()


def odd_columns(n_rows):
    rows = np.arange(n_rows)
    late = rows % 200 == 199  # so that the first part has no empty cell
    return {
        "text": np.array([f"é{'x' * (row // 100)} {row}" for row in rows]),
        "logical": rows % 3 == 0,
        "tiny": (rows % 256 - 128).astype("i1"),
        **{f"u{n}": np.iinfo(f"u{n}").max - (rows % 200).astype(f"u{n}") for n in (1, 2, 4, 8)},
        "vector": rows[:, None] * np.float32([1, 2, 3]),
        "matrix": np.arange(6 * n_rows, dtype="u2").reshape(n_rows, 2, 3),
        "gappy_short": MaskedColumn((rows - 32768).astype("i2"), mask=late),
        "gappy_long": MaskedColumn(2**60 + rows, mask=late),
        "gappy_unsigned": MaskedColumn(2**31 + rows.astype("u4"), mask=late),
        "gappy_float": MaskedColumn(rows / 7, mask=late),
        "gappy_text": MaskedColumn(rows.astype(str), mask=late),
        "gappy_logical": MaskedColumn(rows % 2 == 0, mask=late),
    }


@pytest.fixture(scope="module")
def keeping(demo_field, catalog, tmp_path_factory):
    """A table with text ids and a column of every type, and a model that keeps them all."""
    table = Table.read(catalog)
    table.update(odd_columns(len(table)))
    table["id"] = [f"J{row}é" for row in range(len(table))]
    field = quick_field(demo_field, tmp_path_factory.mktemp("keeping") / "field.toml")
    field.write_text(field.read_text().replace("\nstellar =", "\n#").replace("\nactive =", "\n#"))
    return table, photzplug.fit(field, catalog=table, keep=list(odd_columns(1)))


def test_kept_columns_survive_in_parquet(keeping, tmp_path):
    table, model = keeping
    Job(tmp_path, chunk_rows=100, output={"summary": "parquet"}).predict(model, table)
    written = pq.read_table(tmp_path / "photoz.parquet")
    for name in ("id", *odd_columns(1)):
        assert written[name].to_pylist() == table[name].tolist(), name
    assert str(written.schema.field("u8").type) == "uint64"


@pytest.mark.filterwarnings("ignore:Column 'gappy_logical' contains NULL")
def test_kept_columns_survive_in_fits(keeping, tmp_path):
    table, model = keeping
    Job(tmp_path, chunk_rows=100).predict(model, table)
    with fits.open(tmp_path / "photoz.fits") as units:
        units.verify("exception")
    theirs, ours = Table.read(tmp_path / "photoz.fits"), photzplug.read_result(tmp_path).columns
    for name in ("id", *odd_columns(1)):
        expected = table[name].tolist()
        if name == "gappy_text":  # only newer versions of astropy mask it
            assert [text or None for text in theirs[name].tolist()] == expected
        elif name != "gappy_logical":  # astropy takes an undefined logical for False
            assert theirs[name].tolist() == expected, name
        if name not in ("gappy_float", "gappy_text"):  # NaN and "" are FITS's empty cells
            assert ours[name].tolist() == expected, name
    assert theirs["u8"].dtype == np.uint64


@pytest.mark.parametrize("output", [{}, {"pz": "compact", "summary": "parquet"}])
@pytest.mark.parametrize("format", ["fits", "parquet"])
def test_a_catalogue_with_no_rows(plain, demo_model, demo_field, catalog, tmp_path, output, format):
    empty = Table.read(catalog)[:0]
    path, out = tmp_path / f"empty.{format}", tmp_path / "out"
    empty.write(path) if format == "fits" else empty.to_pandas().to_parquet(path)
    Job(out, output=output).predict(demo_model, path, members_of(demo_field))
    summary = photzplug.open_table(next(out.glob("photoz.*")))
    assert summary.n_rows == 0 and [*summary.columns, "pz"] == list(read_output(plain))
    assert (out / "pz.hdf5").exists()
