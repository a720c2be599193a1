"""Surveys of any size, made by repeating the sources of a small field."""

from __future__ import annotations

import tempfile
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import Table
from timing import cost_of_command

import photzplug
from photzplug.demo import write_eazy, write_field

STRIPE82 = Path(__file__).resolve().parents[2] / "shared" / "fields" / "stripe82" / "field.toml"
BLOCK_ROWS = 50_000
FIRST_ID = 10**12

_scratch = tempfile.TemporaryDirectory()


class Survey(NamedTuple):
    catalog: Path
    members: dict[str, Path]
    field: Path

    @property
    def external_options(self) -> list[str]:
        return [f"--external={name}={path}" for name, path in self.members.items()]


@cache
def small_field() -> tuple[Path, str]:
    """A configuration and its name: the real stripe82 field if it is here, else the demo's."""
    if STRIPE82.exists():
        return STRIPE82, "stripe82"
    return write_field(Path(_scratch.name) / "field", 2100), "simulated field"


@cache
def default_model() -> Path:
    path = Path(_scratch.name) / "model.hdf5"
    cost_of_command("train", small_field()[0], "-o", path)
    return path


def write_survey(
    folder: Path, n_rows: int, thinning: int = 1, shuffled: bool = False, text_ids: bool = False
) -> Survey:
    """The field's own rows and spectra, then copies with none, and new ids, places and noise.

    Members keep every `thinning`-th node of their grid. If `shuffled`, each has its own order.
    """
    folder.mkdir(parents=True, exist_ok=True)
    field, rng = small_field()[0], np.random.default_rng(0)
    settings = tomllib.loads(field.read_text())
    table = Table.read(field.parent / settings["catalog"], mask_invalid=False)
    own = {name: table[name].astype(table[name].dtype.newbyteorder("=")) for name in table.colnames}
    ids = np.r_[own["id"], FIRST_ID + np.arange(len(table), n_rows)][:n_rows]
    ids = np.strings.add("SURVEY_J", ids.astype("U13")) if text_ids else ids

    def block(rows: np.ndarray) -> pa.Table:
        columns = {name: np.asarray(values)[rows % len(table)] for name, values in own.items()}
        copy = rows >= len(table)
        columns["id"], columns["z_spec"][copy] = ids[rows], -99
        if "dec" in columns:
            columns["dec"] += copy * rng.uniform(3, 30, len(rows))
        for band in settings["bands"].values():
            magnitudes = columns[band["mag"]]
            magnitudes += (copy & (abs(magnitudes) < 50)) * rng.normal(0, 0.02, len(rows))
        return pa.table(columns)

    with pq.ParquetWriter(folder / "catalog.parquet", block(np.arange(1)).schema) as writer:
        for rows in _blocks(np.arange(n_rows)):
            writer.write_table(block(rows))
    members = {}
    for name, path in settings["external"].items():
        fits = photzplug.read_pz(field.parent / path).read(np.arange(len(table)))
        chi2 = -2 * fits.values[:, ::thinning]
        order = rng.permutation(n_rows) if shuffled else np.arange(n_rows)
        blocks = (chi2[rows % len(table)] for rows in _blocks(order))
        grid = photzplug.Grid(fits.grid.z[::thinning])
        members[name] = write_eazy(folder / path, ids[order], grid, blocks)
    (folder / "field.toml").write_text(
        field.read_text().replace(settings["catalog"], "catalog.parquet")
    )
    return Survey(folder / "catalog.parquet", members, folder / "field.toml")


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))
