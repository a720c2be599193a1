"""The commands around a fit: init, inspect, filters, evaluate, demo, and training on no spectra."""

from __future__ import annotations

import tempfile
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from catalogues import WRITERS
from surveys import small_field, write_survey
from timing import cost_of_command, row

Command = tuple[str, int | str, list[Any], str]  # the work, its size, its arguments and a note
APERTURES = ("", "_auto", "_iso", "_aper2", "_aper3")


def photometry(n_rows: int, n_bands: int) -> tuple[np.ndarray, np.ndarray]:
    """Fluxes in microjansky and their errors, by band."""
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.02, 0.03, (n_bands, n_rows)).astype(np.float32)
    fluxes = rng.lognormal(0, 1.2, n_rows) * rng.lognormal(0, 0.2, errors.shape)
    return rng.normal(fluxes, errors).astype(np.float32), errors


def places(n_rows: int) -> dict[str, np.ndarray]:
    ra, dec, z = np.random.default_rng(1).random((3, n_rows))
    return {"ra": 150 + ra, "dec": 2 + dec, "z_spec": np.where(z < 0.05, 40 * z, -99)}


def wide_catalogue(n_rows: int) -> dict[str, np.ndarray]:
    """COSMOS2020's bands in five apertures, as fluxes and magnitudes: over 600 columns."""
    preset = files("photzplug.plugins.presets") / "surveys" / "cosmos2020.toml"
    labels = [band["label"] for band in tomllib.loads(preset.read_text())["bands"].values()]
    columns = {"ID": np.arange(n_rows), **places(n_rows), "EBV_MW": np.full(n_rows, 0.02)}
    columns["FLAG_COMBINED"] = np.zeros(n_rows, np.int16)
    for label, flux, error in zip(labels, *photometry(n_rows, len(labels)), strict=True):
        kinds = {"FLUX": flux, "FLUXERR": error, "MAGERR": error / abs(flux)}
        kinds["MAG"] = 23.9 - 2.5 * np.log10(abs(flux))
        columns |= {f"{label}_{k}{a.upper()}": v for a in APERTURES for k, v in kinds.items()}
    return columns


def long_catalogue(n_rows: int) -> dict[str, np.ndarray]:
    """The main columns of the Legacy Surveys."""
    columns = {"ls_id": np.random.default_rng(2).permutation(n_rows), **places(n_rows)}
    bands = ("g", "r", "z", "w1", "w2")
    for band, flux, error in zip(bands, *photometry(n_rows, len(bands)), strict=True):
        columns |= {f"flux_{band}": flux, f"flux_ivar_{band}": error**-2}
        columns[f"mw_transmission_{band}"] = np.full(n_rows, 0.97, np.float32)
    return columns


def on_catalogues(folder: Path, quick: bool) -> Iterator[Command]:
    sizes = [(wide_catalogue, 1000), (long_catalogue, 1000)]
    sizes += [] if quick else [(wide_catalogue, 30_000), (long_catalogue, 1_000_000)]
    for make, n_rows in sizes:
        columns = make(n_rows)
        for format in ("FITS", "Parquet", "CSV"):
            WRITERS[format](columns, path := folder / f"{make.__name__}_{n_rows}.{format.lower()}")
            note = f"{format}, {len(columns)} columns"
            yield "init", n_rows, [path, "-o", path.with_name(f"{path.name}.toml")], note
            yield "inspect", n_rows, [path], note


def on_fields(folder: Path, quick: bool) -> Iterator[Command]:
    yield "filters", "", [], "all names"
    yield "filters", "", ["hsc", "vista", "-o", folder / "curves.pdf"], "drawing two cameras"
    for n_rows in (2500,) if quick else (2500, 100_000):
        survey, note = write_survey(folder / f"survey{n_rows}", n_rows), small_field()[1]
        truth = survey.catalog.with_name("truth.parquet")
        table = pq.read_table(survey.catalog, columns=["id"])
        z = np.random.default_rng(0).uniform(0.01, 2, n_rows)
        pq.write_table(table.append_column("z_true", [z]), truth)
        scored = [*survey.members.values(), "--truth", truth, "-o", folder / f"scores{n_rows}"]
        yield "evaluate", n_rows, [*scored, "--workers", 1], f"{note}, three files, with the report"
        yield "inspect", n_rows, [next(iter(survey.members.values()))], "an EAZY file"

        demo = folder / f"demo{n_rows}"
        yield "demo", n_rows, ["-o", demo, "--rows", n_rows, "--inputs-only"], "its inputs alone"
        model, field = demo / "model.hdf5", demo / "inputs" / "no_spectra.toml"
        yield "train", n_rows, [field, "-o", model, "--workers", 1], "`sed`, self-calibrated"
    yield "inspect", "", [model], "a model"
    yield "demo", 2500, ["-o", folder / "demo", "--workers", 1], "with the run and the report"


def run(quick: bool) -> list[dict]:
    with tempfile.TemporaryDirectory() as name:
        return [
            row(f"`photzplug {work}`", size, cost_of_command(work, *args).cpu, "s", note=note)
            for commands in (on_catalogues, on_fields)
            for work, size, args, note in commands(Path(name), quick)
        ]


if __name__ == "__main__":
    from run import main

    main(["features"])
