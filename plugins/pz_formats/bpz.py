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
from .files import FileFormat, companion, grid_of, refuse_companion, require_nodes
from .gridded import GridReader, prior_note
from .stored import Stored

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
        likelihood, files = self.likelihood, [path]
        if likelihood is None:
            other = _swap(path, "probs", "bpz")
            other = companion(path, self.bpz, "the settings", "bpz") if self.bpz else other
            if catalog := _catalog(other):
                settings, has_magnitudes = catalog
                likelihood = settings.get("PRIOR") in ("none", "flat") or not has_magnitudes
                files.append(other)
        description = f"BPZ P(z), {prior_note(likelihood)}"
        if likelihood is None:
            description += " (no .bpz file says)"
        # The grid is uniform, so probabilities per node are densities on another scale.
        return GridReader(values, grid, ids, files, description, likelihood=bool(likelihood))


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


def _catalog(path: Path) -> tuple[Mapping[str, Any], bool] | None:
    """If this is a .bpz file: the run's settings, and whether it had magnitudes for a prior."""
    if archive_type(path):
        with open_archive(path) as archive:
            if not archive.has("Z_B", "T_B", "ODDS") or archive.has("PDF"):
                return None
            return {"PRIOR": archive.attributes().get("PRIOR")}, archive.has("M_0")
    start = text.top(path)
    if "##Parameters used to run BPZ" not in start or not re.search(r"# \d+ ODDS", start):
        return None
    settings = dict(re.findall(r"^##(\w+)=(\S*)", start, re.MULTILINE))
    return settings, bool(re.search(r"# \d+ M_0", start))


def _swap(path: Path, old: str, new: str) -> Path:
    return path.with_name(f".{new}".join(path.name.rsplit(f".{old}", 1)))
