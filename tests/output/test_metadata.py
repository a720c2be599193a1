"""Outputs that say what they hold, and HATS catalogues."""

import io
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits, votable
from astropy.io.votable.ucd import check_ucd
from astropy.table import Table

from photzplug import Flag, Job, OutputColumn
from photzplug.demo.survey import simulate
from photzplug.inputs.partition_files import list_files
from photzplug.output.summary_file import write_fits, write_parquet

NEW = simulate(40, first_id=10**6).catalog
PIXELS = {"Norder=0/Dir=0/Npix=4": slice(0, 25), "Norder=1/Dir=0/Npix=44": slice(25, 40)}


def fields_of(path):
    content = pq.read_metadata(path).metadata[b"IVOA.VOTable-Parquet.content"]
    return votable.parse(io.BytesIO(content)).get_first_table()


@pytest.mark.parametrize("summary", ["fits", "parquet"])
def test_every_column_and_flag_is_explained(demo_model, tmp_path, summary):
    catalog = Table(NEW, units={"radio_flux": "mJy"})
    Job(tmp_path, workers=1, output={"summary": summary}).predict(demo_model, catalog)
    if summary == "fits":
        with warnings.catch_warnings(action="error"):
            names = Table.read(tmp_path / "photoz.fits").colnames
        flags = fits.getheader(tmp_path / "photoz.fits", 1)
        found = {
            name: [flags.get(f"{key}{n}") for key in ("TCOMM", "TUNIT", "TUCD")]
            for n, name in enumerate(names, 1)
        }
    else:
        table = fields_of(tmp_path / "photoz.parquet")
        found = {field.name: [field.description, field.unit, field.ucd] for field in table.fields}
        flags = {param.name: param.value for param in table.params}
        assert list(found) == pq.read_schema(tmp_path / "photoz.parquet").names
    assert all(text and (not ucd or check_ucd(ucd, True)) for text, _, ucd in found.values())
    assert found["ra"][1:] == ["deg", "pos.eq.ra;meta.main"] and found["radio_flux"][1] == "mJy"
    assert all(flags[f"FLAG{flag.value}"].startswith(flag.name) for flag in Flag)


@pytest.mark.parametrize("form", ["memory", "fits", "parquet", "ecsv", "hdf5", "vot"])
def test_a_kept_column_keeps_its_description(demo_model, tmp_path, form):
    catalog, path = Table(NEW, descriptions={"radio_flux": "Peak flux"}), tmp_path / f"in.{form}"
    if form == "fits":
        hdu = fits.table_to_hdu(catalog)
        hdu.header[f"TCOMM{catalog.colnames.index('radio_flux') + 1}"] = "Peak flux"
        hdu.writeto(path)
    elif form != "memory":
        options = {"hdf5": {"path": "t", "serialize_meta": True}, "vot": {"format": "votable"}}
        catalog.write(path, **options.get(form, {}))
    summary = demo_model.predict(catalog if form == "memory" else path).summary
    assert summary["radio_flux"].description == "Peak flux"


def test_users_text_stays_text(tmp_path):
    text = "</DESCRIPTION><a href='x'> & \u00b5Jy"
    columns, described = {"id": np.array(["007"])}, {"id": OutputColumn("id", "", text + "\x07")}
    write_parquet(tmp_path / "a.parquet", lambda: iter([columns]), 1, described)
    assert fields_of(tmp_path / "a.parquet").fields[0].description == text
    write_fits(tmp_path / "a.fits", lambda: iter([columns]), 1, described)
    assert fits.getval(tmp_path / "a.fits", "TCOMM1", 1).startswith(text[:-3])
    assert Table.read(tmp_path / "a.fits")["id"][0] == "007"


@pytest.mark.parametrize("suffix", [".parquet", "/"])
def test_a_hats_catalogue_gives_a_hats_catalogue(demo_model, tmp_path, suffix):
    source, out = tmp_path / "in", tmp_path / "out"
    index, ending = 2**60 + np.arange(40), suffix.replace("/", "/part0.parquet")
    for pixel, rows in PIXELS.items():
        (path := source / f"dataset/{pixel}{ending}").parent.mkdir(parents=True)
        pq.write_table(pa.table({"_healpix_29": index, **NEW})[rows], path)
    (source / "hats.properties").write_text(
        "#HATS\nobs_collection=demo\ndataproduct_type=object\nhats_col_ra=ra\nhats_col_dec=dec\n"
        f"hats_cols_default=i_mag\nhats_npix_suffix={suffix}\n"
    )
    for _ in range(2):
        Job(out, overwrite=True, workers=1, chunk_rows=10).predict(demo_model, source)

    files = [out / f"hats/dataset/{pixel}{ending}" for pixel in PIXELS]
    found = pa.concat_tables(pq.ParquetFile(path).read() for path in files)
    assert found["_healpix_29"].to_pylist() == index.tolist()
    assert found["ra"].to_pylist() == NEW["ra"].tolist()
    expected = demo_model.predict(NEW).columns["z_median"]
    np.testing.assert_allclose(found["z_median"], expected, atol=1e-3)
    assert pq.read_metadata(out / "hats/dataset/_metadata").num_rows == 40
    assert (out / "hats/partition_info.csv").read_text() == "Norder,Npix\n0,4\n1,44\n"
    properties = (out / "hats/hats.properties").read_text()
    assert "hats_nrows=40" in properties and "i_mag" not in properties
    assert all(key.startswith("parts/") for key, _ in list_files(out))
