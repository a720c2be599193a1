"""The text output of EAZY: a file of chi-square for each source."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from photzplug import InputError, PzReader
from photzplug._ext import textrows
from photzplug.plugins._io.content import reading
from photzplug.plugins._io.stored import Stored
from photzplug.toolkit import as_ids

from . import lines
from .base import FileFormat
from .companions import require_same_run
from .eazy import heads_text_run
from .eazy_run import Param, Zout, run_reader
from .readers import grid_of

HEADER = f"z{lines.GAP}chi2"
MAX_FILE_BYTES = 4 * lines.BLOCK_BYTES


@dataclass(frozen=True)
class EazyText(FileFormat):
    """EAZY's text .pz files: a run's folder or .zout, or one source's file."""

    name = "eazy-text"
    reads_folders = True

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.is_dir():
            return any(_is_text(path / name) for name in islice(_names(path, ".pz"), 100))
        return heads_text_run(path) if path.suffix == ".zout" else _is_text(path)

    def reader(self, path: Path) -> PzReader:
        folder = path if path.is_dir() else path.parent
        whole_run = path.is_dir() or path.suffix == ".zout"
        names = sorted(_names(folder, ".pz")) if whole_run else [path.name]
        stem = _run_name(path, folder, names)
        prefix = f"{stem}_" if stem else ""
        by_id = {Path(n).stem.removeprefix(prefix): n for n in names if n.startswith(prefix)}
        param, catalog = Param(folder / f"{stem}.param"), None
        if whole_run and (zout := folder / f"{stem}.zout").exists():
            catalog = Zout(zout)
            ids, listed = catalog.ids, [by_id.get(str(n), "") for n in catalog.ids[:].tolist()]
            _require_all_listed(zout, set(by_id.values()).difference(listed))
        else:
            ids = as_ids(np.array(list(by_id), str), str(path))
            order = np.argsort(ids, kind="stable")
            ids, listed = ids[order], np.array(list(by_id.values()))[order].tolist()
        if not (files := [folder / name for name in listed if name]):
            raise InputError("there are no text .pz files of an EAZY run here")
        chi2 = _PerSource(folder, listed, files[0])
        # Each row that is checked is a file to open, so there are few.
        reader = run_reader(folder, chi2, chi2.grid, ids, catalog, param, run_rows=8)
        reader.files = [*files, *param.files, *([catalog.path] if catalog else [])]
        reader.description = (
            f"EAZY text chi-square, with files for {len(files):,} of {len(ids):,} sources"
        )
        return reader


def _require_all_listed(zout: Path, unlisted: set[str]) -> None:
    """Files that a run's catalogue does not list must be those of a run with a longer name."""
    runs = (Path(name).stem for name in _names(zout.parent, ".zout"))
    others = tuple(f"{run}_" for run in runs if len(run) > len(zout.stem))
    if strays := sorted(name for name in unlisted if not name.startswith(others)):
        fault = f"it has no row for {len(strays):,} of the .pz files"
        require_same_run(zout.with_name(strays[0]), zout, fault)


class _PerSource(Stored):
    """The chi-square column of each file, and NaN for a source that has none."""

    def __init__(self, folder: Path, names: list[str], first: Path) -> None:
        self.folder, self.names, self.first = folder, names, first
        with reading(first):
            self.grid = grid_of(_table(first)[:, 0])
        self.shape = (len(names), len(self.grid))

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        chi2 = np.full((len(rows), self.shape[1]), np.nan)
        for place in (place for place, row in enumerate(rows) if self.names[row]):
            with reading(path := self.folder / self.names[rows[place]]):
                z, values = _table(path).T
                if not np.array_equal(z, self.grid.z):
                    fault = "one is truncated, or they come from different runs"
                    raise InputError(f"it is not on the grid of {self.first}: {fault}")
            chi2[place] = values
        return chi2


def _table(path: Path) -> np.ndarray:
    """The columns z and chi2. With no prior the header names more columns than there are."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError("it is too large to be one source's text .pz file from EAZY")
    content = path.read_bytes()
    header = lines.find_line(content[:4096].decode("latin-1").replace("\r", "\n"), HEADER)
    body = np.frombuffer(content[header.end() :] if header else b"", np.uint8)
    if not len(starts := textrows.row_starts(body)):
        raise InputError("it has no rows under '# z chi2': it is empty, truncated or not from EAZY")
    if not content.endswith(b"\n"):
        lines.require_whole_last_number(path)
    block = lines.Block(body, starts)
    return block.numbers(0, max(len(block.fields(0)), 2), to_the_end=True)[:, :2]


def _run_name(path: Path, folder: Path, names: list[str]) -> str:
    """What comes before `_<id>.pz` in the names. Ids may hold underscores too."""
    if path.suffix == ".zout":
        return path.stem
    runs = sorted(Path(name).stem for name in _names(folder, ".zout"))
    runs = [run for run in runs if any(name.startswith(f"{run}_") for name in names)]
    if path.is_dir() and len(runs) > 1:
        raise InputError(
            f"{path} holds {len(runs)} EAZY runs. Give the .zout of one, such as {runs[0]}.zout"
        )
    if runs:
        return max(runs, key=len)
    stem = names[0] if names else ""
    while stem and not all(name.startswith(f"{stem}_") for name in names):
        stem = stem.rpartition("_")[0]
    return stem


def _is_text(path: Path) -> bool:
    return bool(lines.find_line(lines.top(path, 1024), f"{HEADER}{lines.GAP}prior"))


def _names(folder: Path, suffix: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        names = (entry.name for entry in entries)
        yield from (
            name for name in names if name.lower().endswith(suffix) and not name.startswith(".")
        )
