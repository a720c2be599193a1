"""The outputs of BPZ (Benitez 2000): the classic .probs text, and DESC's HDF5."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import Grid, InputError, PzReader
from photzplug.plugins._io.opening import is_archive, open_archive
from photzplug.plugins._io.stored import Stored
from photzplug.toolkit import Ids

from . import lines
from .base import FileFormat
from .companions import (
    companion,
    fault_by_id,
    refuse_companion,
    require_free_redshifts,
    require_same_run,
)
from .readers import GridReader, grid_of, require_nodes

HEADER = rf"id{lines.GAP}p_bayes\(z\)"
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
        if is_archive(path):
            with open_archive(path) as archive:
                return archive.has("ID", "ZGRID", "PDF") or _catalog(path) is not None
        return bool(lines.find_line(lines.top(path), HEADER) or _catalog(path))

    def reader(self, path: Path) -> PzReader:
        if _catalog(path) is not None:
            instead = [_swap(path, "bpz", "probs")]
            refuse_companion(path, "BPZ's catalogue", instead, "a .probs file (set PROBS_LITE)")
        # The grid is uniform, so probabilities per node are densities on another scale.
        reader = GridReader(
            path, *(_from_hdf5 if is_archive(path) else _from_text)(path), "BPZ P(z)"
        )
        likelihood, other = self.likelihood, path.with_name(_swap(path, "probs", "bpz"))
        other = companion(self.bpz, "the settings", "bpz") if self.bpz else other
        if catalog := _catalog(other):
            settings, columns = catalog
            require_free_redshifts(other, "ONLY_TYPE", settings.get("ONLY_TYPE"), "no")
            if likelihood is None:
                require_same_run(path, other, _fault(reader, other, columns))
                likelihood = settings.get("PRIOR") in ("none", "flat") or "M_0" not in columns
                reader.files = [path, other]
        return reader.note_prior(likelihood, " (no .bpz file says)")


def _fault(reader: GridReader, catalog: Path, columns: list[str]) -> str | None:
    if not {"ID", "Z_B"} <= set(columns):
        return None
    if is_archive(catalog):
        with open_archive(catalog) as archive:
            z = archive.array("Z_B").whole()
            ids = archive.ids("ID", len(z))
            assert ids is not None
            return fault_by_id(reader, ids, z, "Z_B")
    offset = lines.top(catalog).index("##Parameters")
    ids, z = lines.ids_and_column(catalog, offset, columns.index("ID"), columns.index("Z_B"))
    return fault_by_id(reader, ids, z, "Z_B")


def _from_hdf5(path: Path) -> tuple[Stored, Grid, Ids | None]:
    with open_archive(path) as archive:
        values = archive.array("PDF")
        return values, grid_of(archive.array("ZGRID")), archive.ids("ID", values.shape[0])


def _from_text(path: Path) -> tuple[Stored, Grid, Ids | None]:
    line, offset = lines.header(path, HEADER, "BPZ's .probs file", EXAMPLE)
    found = re.search(r"arange\(([^()]*)\)", line, re.IGNORECASE)
    numbers = lines.split(found[1]) if found else []
    if len(numbers) != 3 or not all(re.fullmatch(r"-?\d{1,9}(\.\d*)?", n) for n in numbers):
        raise InputError(f"its header should give the grid, as in {EXAMPLE!r}")
    start, stop, step = map(float, numbers)
    expected = round((stop - start) / max(step, 1e-9))
    require_nodes(expected)
    # Rounding decides whether arange reaches its stop value, so the first row has the last word.
    first = next(lines.blocks(path, offset), None)
    n_nodes = len(first.fields(0)) - 1 if first else expected
    n_nodes = n_nodes if n_nodes in (expected, expected + 1) else expected
    ids, values = lines.id_and_values(path, offset, n_nodes)
    return values, grid_of(np.round(start + step * np.arange(n_nodes), 10)), ids


def _catalog(path: Path) -> tuple[Mapping[str, Any], list[str]] | None:
    """If this is a .bpz file: the run's settings, and the names of its columns."""
    if is_archive(path):
        with open_archive(path) as archive:
            if not archive.has("Z_B", "T_B", "ODDS") or archive.has("PDF"):
                return None
            return dict(archive.attributes()), [name.upper() for name in archive.names]
    start = lines.top(path)
    if "##Parameters used to run BPZ" not in start or not re.search(r"# \d+ ODDS", start):
        return None
    settings = dict(re.findall(r"^##(\w+)=(\S*)", start, re.MULTILINE))
    return settings, re.findall(r"^# +\d+ (\S+)", start, re.MULTILINE)


def _swap(path: Path, old: str, new: str) -> str:
    return f".{new}".join(path.name.rsplit(f".{old}", 1))
