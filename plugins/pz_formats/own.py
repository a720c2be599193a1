"""What photzplug itself writes: a qp file whose root attributes say what the rows mean."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import Grid, InputError, PzReader, load, open_table
from photzplug.plugins._io.archive import Archive
from photzplug.plugins._io.opening import open_archive
from photzplug.plugins._io.stored import Stored
from photzplug.toolkit import OUTPUT_FORMAT_VERSION, Ids, QpForm, output_names

from .base import FileFormat
from .companions import refuse_companion
from .qp import VERSION_ATTRIBUTE, ensemble, form_of
from .readers import GridReader, grid_of

PZ_FILE = output_names.pz_name()
SUMMARY_FILES = [output_names.summary_name(format) for format in ("fits", "parquet")]


@dataclass(frozen=True)
class OwnOutput(FileFormat):
    """An output folder of photzplug, or its pz.hdf5."""

    name = "photzplug"
    native = reads_folders = True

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
        folder = path if path.is_dir() else path.parent
        if not path.is_dir() and not _is_summary(path):
            with open_archive(path) as archive:
                return _reader(archive)
        if not (folder / PZ_FILE).exists():
            if any((folder / name).exists() for name in SUMMARY_FILES):
                fault = f"it has no {PZ_FILE}, and so no P(z). Make it again with the P(z) written"
                raise InputError(f"{folder} is a summary-only output: {fault}")
            raise InputError(f"{folder} is not an output of photzplug: it has no {PZ_FILE}")
        if not path.is_dir():
            refuse_companion(path, "photzplug's summary", [PZ_FILE], PZ_FILE)
        return self.open(path / PZ_FILE)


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
    z_range, likelihood = grid_of(attributes["z_range"]).z_range, bool(attributes["likelihood"])
    grid = grid_of(attributes["grid"] if name == "quant" else archive.array("meta/xvals"))
    if in_logs := likelihood and archive.has("ancil/ln_likelihood"):
        values = archive.array("ancil/ln_likelihood")
    elif name == "quant":
        values = _Expanded(values, form_of(archive, name, values, z_range), grid)
    form = "compact " if name == "quant" else ""
    what = f"photzplug {form}output, a {'likelihood' if likelihood else 'posterior'}"
    reader = GridReader(path, values, grid, ids, what, "ln_density" if in_logs else "density")
    reader.likelihood, reader.z_range, reader.keep_flat = likelihood, z_range, True
    reader.kind = "template" if attributes["kind"] in ("template", b"template") else "trained"
    reader.out_of_fold = bool(attributes["out_of_fold"])
    if ids is not None and _are_row_numbers(path, attributes, ids):
        reader.ids, reader.first_row = None, int(ids[0])
    return reader


def _are_row_numbers(path: Path, attributes: Mapping[str, Any], ids: Ids) -> bool:
    """A file that does not say is judged by how its folder was made."""
    if "row_numbers" in attributes:
        return bool(attributes["row_numbers"])
    if ids.dtype.kind != "i" or (np.diff(ids) != 1).any():
        return False
    folders = [path.parent, *(up.parent for up in path.parents if up.name == output_names.PARTS)]
    for folder in (folder for folder in folders if (folder / output_names.PROVENANCE).is_file()):
        made = json.loads((folder / output_names.PROVENANCE).read_text(encoding="utf-8"))
        if (folder / output_names.MODEL).is_file() and (spec := load(folder).spec).z_spec:
            return spec.id is None
        joins = made["counts"]["descriptions"].values()
        return bool(joins) and all(join.endswith("by position") for join in joins)
    return False


class _Expanded(Stored):
    """Quantiles, as densities on the grid that they were taken from."""

    def __init__(self, redshifts: Stored, form: QpForm, grid: Grid) -> None:
        self.redshifts, self.form, self.grid = redshifts, form, grid
        self.shape = (redshifts.shape[0], len(grid))

    @property
    def block_rows(self) -> int:
        return min(self.redshifts.block_rows, 32 * super().block_rows)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.form.densities(self.redshifts.floats(rows)).on(self.grid).values


def _is_summary(path: Path) -> bool:
    return path.name in SUMMARY_FILES and {"z1_median", "n_members"} <= {*open_table(path).columns}
