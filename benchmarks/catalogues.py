"""Reading catalogues in chunks, from the file to fluxes and states."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from astropy.table import Table
from support import write
from timing import cost_of, row

from photzplug.catalog import Catalog, CatalogSpec

BANDS = "ugrizy"
SPEC = CatalogSpec.parse(
    {"id": "id", "z_spec": "z_spec", "bands": {b: {"mag": b, "err": f"{b}_err"} for b in BANDS}}
)
CHUNK_ROWS = 8192
NOTE = "six bands"


def simulate(n_rows: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    columns = {"id": np.arange(n_rows), "z_spec": rng.random(n_rows, np.float32)}
    for band in BANDS:
        columns[band] = np.round(20 + 5 * rng.random(n_rows, np.float32), 4)
        columns[band][rng.random(n_rows) < 0.03] = 99
        columns[f"{band}_err"] = np.round(0.01 + rng.random(n_rows, np.float32) / 5, 4)
    return columns


WRITERS: dict[str, Callable[[dict[str, np.ndarray], Path], object]] = {
    "FITS": lambda columns, path: Table(columns, copy=False).write(path, format="fits"),
    "Parquet": lambda columns, path: pyarrow.parquet.write_table(pa.table(columns), path),
    "HDF5": lambda columns, path: write.write_hdf5(path, columns),
    "CSV": lambda columns, path: pyarrow.csv.write_csv(pa.table(columns), path),
}


def read_through(source: Any) -> None:
    catalog = Catalog(source, SPEC)
    for start in range(0, catalog.n_rows, CHUNK_ROWS):
        catalog.read(start, start + CHUNK_ROWS)


def run(quick: bool) -> list[dict]:
    n_rows, rows = 100_000 if quick else 1_000_000, []
    columns = simulate(n_rows)
    with tempfile.TemporaryDirectory() as folder:
        for format, save in WRITERS.items():
            save(columns, path := Path(folder) / format)
            rate = n_rows / cost_of(partial(read_through, path), 2).cpu
            rows.append(row(f"Reading a {format} catalogue", n_rows, rate, "rows/s", note=NOTE))
    small = simulate(100)
    tables = {"dict": small, "astropy": Table(small), "Arrow": pa.table(small)}
    for kind, table in (tables | {"pandas": pa.table(small).to_pandas()}).items():
        milliseconds = 1e3 * cost_of(partial(read_through, table), 30).cpu
        rows.append(row(f"Reading a table in memory ({kind})", 100, milliseconds, "ms", note=NOTE))
    return rows


if __name__ == "__main__":
    from run import main

    main(["catalogues"])
