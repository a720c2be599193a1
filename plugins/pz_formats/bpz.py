"""The outputs of BPZ (Benitez 2000): the classic .probs text, and DESC's HDF5."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import Grid, InputError, PzReader

from . import text
from .archives import archive_type, holds, open_archive
from .companions import (
    INEXACT_SHARE,
    disagreement,
    is_on,
    off_peak,
    refuse_fixed_redshifts,
    require_same_run,
    shared_rows,
)
from .files import FileFormat, companion, grid_of, refuse_companion, require_nodes
from .gridded import GridReader, prior_note
from .stored import Stored, as_floats

HEADER = rf"id{text.GAP}p_bayes\(z\)"
EXAMPLE = "# ID p_bayes(z) where z=arange(0.01,6.02,0.02)"


@dataclass(frozen=True)
class Bpz(FileFormat):
    """BPZ's .probs or .probs.h5 file.

    The run's catalogue, `bpz`, tells whether a prior was used, unless `likelihood` is given.
    """

    name = "bpz"

    bpz: Path | None = None
    likelihood: bool | None = None

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if _catalog(path) is not None:
            return True
        return holds(path, "ID", "ZGRID", "PDF") or bool(text.find_line(text.top(path), HEADER))

    def reader(self, path: Path) -> PzReader:
        if _catalog(path) is not None:
            instead = [_swap(path, "bpz", "probs")]
            refuse_companion(path, "BPZ's catalogue", instead, "a .probs file (set PROBS_LITE)")
        ids, values, grid = _from_hdf5(path) if archive_type(path) else _from_text(path)
        # The grid is uniform, so probabilities per node are densities on another scale.
        reader = GridReader(values, grid, ids, [path], "")
        likelihood, other = self.likelihood, _swap(path, "probs", "bpz")
        other = companion(path, self.bpz, "the settings", "bpz") if self.bpz else other
        if catalog := _catalog(other):
            settings, columns = catalog
            if is_on(settings.get("ONLY_TYPE")):
                refuse_fixed_redshifts(other, "BPZ", "ONLY_TYPE", "no")
            if likelihood is None:
                require_same_run(path, other, _fault(reader, other, columns))
                likelihood = settings.get("PRIOR") in ("none", "flat") or "M_0" not in columns
                reader.files = [path, other]
        reader.likelihood = bool(likelihood)
        reader.description = f"BPZ P(z), {prior_note(likelihood)}"
        if likelihood is None:
            reader.description += " (no .bpz file says)"
        return reader


def _fault(reader: GridReader, catalog: Path, columns: list[str]) -> str | None:
    """Z_B is the mode. Sources are paired by id, so the catalogue's order does not matter."""
    if not {"ID", "Z_B"} <= set(columns):
        return None
    if archive_type(catalog):
        with open_archive(catalog) as archive:
            z = as_floats(catalog, archive.array("Z_B").whole())
            ids = archive.ids("ID", len(z))
    else:
        offset = text.top(catalog).index("##Parameters")
        ids, z = text.ids_and_column(catalog, offset, columns.index("ID"), columns.index("Z_B"))
    rows, places = shared_rows(reader, ids)
    if not len(rows):
        return "they have no id in common"
    return disagreement(off_peak(reader, rows, z[places], exact=False), "Z_B", INEXACT_SHARE)


def _from_hdf5(path: Path) -> tuple[np.ndarray, Stored, Grid]:
    with open_archive(path) as archive:
        values = archive.array("PDF")
        return archive.ids("ID", values.shape[0]), values, archive.grid("ZGRID")


def _from_text(path: Path) -> tuple[np.ndarray, Stored, Grid]:
    line, offset = text.header(path, HEADER, "BPZ's .probs file", EXAMPLE)
    found = re.search(r"arange\(([^()]*)\)", line, re.IGNORECASE)
    numbers = text.split(found[1]) if found else []
    if len(numbers) != 3 or not all(re.fullmatch(r"-?\d{1,9}(\.\d*)?", n) for n in numbers):
        raise InputError(f"{path}: its header should give the grid, as in {EXAMPLE!r}")
    start, stop, step = map(float, numbers)
    expected = round((stop - start) / max(step, 1e-9))
    require_nodes(path, expected)
    # Rounding decides whether arange reaches its stop value, so the first row has the last word.
    first = next(text.blocks(path, offset), None)
    n_nodes = len(first.fields(0)) - 1 if first else expected
    n_nodes = n_nodes if n_nodes in (expected, expected + 1) else expected
    ids, values = text.id_and_values(path, offset, n_nodes)
    return ids, values, grid_of(path, np.round(start + step * np.arange(n_nodes), 10))


def _catalog(path: Path) -> tuple[Mapping[str, Any], list[str]] | None:
    """If this is a .bpz file: the run's settings, and the names of its columns."""
    if archive_type(path):
        with open_archive(path) as archive:
            if not archive.has("Z_B", "T_B", "ODDS") or archive.has("PDF"):
                return None
            return dict(archive.attributes()), [name.upper() for name in archive.names]
    start = text.top(path)
    if "##Parameters used to run BPZ" not in start or not re.search(r"# \d+ ODDS", start):
        return None
    settings = dict(re.findall(r"^##(\w+)=(\S*)", start, re.MULTILINE))
    return settings, re.findall(r"^# +\d+ (\S+)", start, re.MULTILINE)


def _swap(path: Path, old: str, new: str) -> Path:
    return path.with_name(f".{new}".join(path.name.rsplit(f".{old}", 1)))
