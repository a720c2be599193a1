"""What photzplug itself writes: a qp file whose root attributes say what the rows mean."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from photzplug import Grid, InputError, PzReader, load, open_table
from photzplug.plugins.files import reading
from photzplug.toolkit import OUTPUT_FORMAT_VERSION, QpForm

from .archives import Archive, open_archive
from .files import FileFormat, grid_of, refuse_companion
from .gridded import GridReader, Quantity
from .qp import VERSION_ATTRIBUTE, ensemble, quantile_form
from .stored import Stored, as_floats

PZ_FILE = "pz.hdf5"
SUMMARY_FILES = ("photoz.fits", "photoz.parquet")


@dataclass(frozen=True)
class OwnOutput(FileFormat):
    """An output folder of photzplug, or its pz.hdf5."""

    name = "photzplug"
    reads_folders = True

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.is_dir():
            return any((path / name).is_file() for name in (PZ_FILE, *SUMMARY_FILES))
        if _is_summary(path):
            return True
        with open_archive(path) as archive:
            marked = VERSION_ATTRIBUTE in archive.attributes()
            return marked and (path.name == PZ_FILE or archive.has("meta/pdf_name"))

    def reader(self, path: Path) -> PzReader:
        if _is_summary(path):
            if not path.with_name(PZ_FILE).exists():
                _refuse_folder(path.parent)
            refuse_companion(path, "photzplug's summary", [path.with_name(PZ_FILE)], PZ_FILE)
        if path.is_dir():
            if not (path / PZ_FILE).exists():
                _refuse_folder(path)
            return self.open(path / PZ_FILE)
        with open_archive(path) as archive:
            return _reader(archive)


def _reader(archive: Archive) -> PzReader:
    path, attributes = archive.path, archive.attributes()
    if VERSION_ATTRIBUTE not in attributes:
        raise InputError(f"{path} was not written by photzplug: it has no {VERSION_ATTRIBUTE}")
    if (version := int(attributes[VERSION_ATTRIBUTE])) > OUTPUT_FORMAT_VERSION:
        raise InputError(
            f"{path} is in output format {version}, but this photzplug reads up to "
            f"{OUTPUT_FORMAT_VERSION}. Upgrade photzplug"
        )
    name, (values, *_), ids = ensemble(archive)
    low, high = grid_of(path, attributes["z_range"]).z
    z_range, likelihood = (float(low), float(high)), bool(attributes["likelihood"])
    if name == "quant":
        grid = grid_of(path, attributes["grid"])
        values = _Expanded(path, values, quantile_form(archive, values, z_range), grid)
    else:
        grid = archive.grid("meta/xvals")
    quantity: Quantity = "density"
    if likelihood and archive.has("ancil/ln_likelihood"):
        values, quantity = archive.array("ancil/ln_likelihood"), "ln_density"
    form = "compact " if name == "quant" else ""
    numbered = ids is not None and _are_row_numbers(path, attributes, ids)
    reader = GridReader(
        values,
        grid,
        None if numbered else ids,
        [path],
        f"photzplug {form}output, a {'likelihood' if likelihood else 'posterior'}",
        quantity,
        likelihood,
        kind="template" if attributes["kind"] in ("template", b"template") else "trained",
        keep_flat=True,
        z_range=z_range,
    )
    reader.out_of_fold = bool(attributes["out_of_fold"])
    reader.first_row = int(ids[0]) if ids is not None and numbered and len(ids) else 0
    return reader


def _are_row_numbers(path: Path, attributes: Mapping[str, Any], ids: np.ndarray) -> bool:
    """A file that does not say is judged by how its folder was made."""
    if "row_numbers" in attributes:
        return bool(attributes["row_numbers"])
    if ids.dtype.kind != "i" or (np.diff(ids) != 1).any():
        return False
    folders = [path.parent, *(above.parent for above in path.parents if above.name == "parts")]
    for folder in (folder for folder in folders if (folder / "provenance.json").is_file()):
        made = json.loads((folder / "provenance.json").read_text(encoding="utf-8"))
        if (folder / "model.hdf5").is_file() and (spec := load(folder).spec).z_spec:
            return spec.id is None
        joins = made["counts"]["descriptions"].values()
        return bool(joins) and all(join.endswith("by position") for join in joins)
    return False


class _Expanded(Stored):
    """Quantiles, as densities on the grid that they were taken from."""

    def __init__(self, path: Path, redshifts: Stored, form: QpForm, grid: Grid) -> None:
        self.path, self.redshifts, self.form, self.grid = path, redshifts, form, grid
        self.shape = (redshifts.shape[0], len(grid))

    @property
    def block_rows(self) -> int:
        return min(self.redshifts.block_rows, 32 * super().block_rows)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        with reading(self.path):
            quantiles = self.form.densities(as_floats(self.path, self.redshifts[rows]))
        return quantiles.on(self.grid).values


def _is_summary(path: Path) -> bool:
    if path.name not in SUMMARY_FILES:
        return False
    return {"z1_median", "n_members"} <= set(open_table(path).columns)


def _refuse_folder(folder: Path) -> NoReturn:
    if any((folder / name).exists() for name in SUMMARY_FILES):
        raise InputError(
            f"{folder} is a summary-only output: it has no {PZ_FILE}, and so no P(z). "
            "Make it again with the P(z) written"
        )
    raise InputError(f"{folder} is not an output of photzplug: it has no {PZ_FILE}")
