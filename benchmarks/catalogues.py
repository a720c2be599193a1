"""Reading catalogues in chunks, from the file to fluxes and states."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from astropy.table import Table

from photzplug.catalog import Catalog, CatalogSpec

BANDS = "ugrizy"
SPEC = CatalogSpec.parse(
    {"id": "id", "z_spec": "z_spec", "bands": {b: {"mag": b, "err": f"{b}_err"} for b in BANDS}}
)
CHUNK_ROWS = 8192


def simulate(n_rows: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    columns = {"id": np.arange(n_rows), "z_spec": rng.random(n_rows, np.float32)}
    for band in BANDS:
        columns[band] = np.round(20 + 5 * rng.random(n_rows, np.float32), 4)
        columns[band][rng.random(n_rows) < 0.03] = 99
        columns[f"{band}_err"] = np.round(0.01 + rng.random(n_rows, np.float32) / 5, 4)
    return columns


def write_hdf5(columns: dict[str, np.ndarray], path: Path) -> None:
    with h5py.File(path, "w") as file:
        file.update(columns)


WRITERS: dict[str, Callable[[dict[str, np.ndarray], Path], None]] = {
    "FITS": lambda columns, path: Table(columns, copy=False).write(path, format="fits"),
    "Parquet": lambda columns, path: pyarrow.parquet.write_table(pa.table(columns), path),
    "HDF5": write_hdf5,
    "CSV": lambda columns, path: pyarrow.csv.write_csv(pa.table(columns), path),
}


def read_through(source: Any) -> None:
    catalog = Catalog(source, SPEC)
    for start in range(0, catalog.n_rows, CHUNK_ROWS):
        catalog.read(start, start + CHUNK_ROWS)


def seconds(work: Callable[[], None], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def run(quick: bool) -> list[dict]:
    n_rows, rows = 100_000 if quick else 1_000_000, []
    common = {"peer": None, "ratio": None, "note": "six bands"}
    columns = simulate(n_rows)
    with tempfile.TemporaryDirectory() as folder:
        for format, write in WRITERS.items():
            write(columns, path := Path(folder) / format)
            rate = n_rows / seconds(partial(read_through, path), 2)
            figures = {"size": f"{n_rows:,} rows", "ours": rate, "unit": "rows/s"}
            rows.append({"work": f"Reading a {format} catalogue", **figures, **common})
    small = simulate(100)
    tables = {"dict": small, "astropy": Table(small), "Arrow": pa.table(small)}
    for kind, table in (tables | {"pandas": pa.table(small).to_pandas()}).items():
        milliseconds = 1e3 * seconds(partial(read_through, table), 30)
        figures = {"size": "100 rows", "ours": milliseconds, "unit": "ms"}
        rows.append({"work": f"Reading a table in memory ({kind})", **figures, **common})
    return rows


if __name__ == "__main__":
    for row in run(quick=False):
        print(row)
