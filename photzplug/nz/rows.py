"""The rows of an output, a few thousand at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from photzplug.catalog import open_table
from photzplug.data.ids import as_ids
from photzplug.data.masked import unmasked
from photzplug.data.pdfs import PDFs
from photzplug.errors import InputError
from photzplug.inputs.external import read_pz
from photzplug.model.result import Result
from photzplug.nz import selection
from photzplug.plugin_host.detect import native_format
from photzplug.storage.listing import files_of
from photzplug.storage.names import PARTS, find_summary, pz_name

_CHUNK_ROWS = 4000


@dataclass
class Rows:
    """A result in memory, or the folders that each hold a summary and its P(z)."""

    parts: Sequence[Result | Path]
    where: str | np.ndarray | None

    @classmethod
    def of(cls, source: Result | str | os.PathLike[str], where: str | ArrayLike | None) -> Rows:
        """Check the arguments of `infer_nz` that have these names."""
        if not (where is None or isinstance(where, str)):
            where = unmasked(where, False)
            if not (isinstance(source, Result) and where.shape == (len(source),)) or (
                where.dtype != bool
            ):
                raise InputError("`where` must be a condition, or a mask of the rows of a Result")
        if isinstance(source, Result):
            return cls([source], where)
        folder = Path(source).expanduser()
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder: give the output of run, predict or merge")
        files = files_of(folder / PARTS) if (folder / PARTS).is_dir() else []
        parts = dict.fromkeys(
            f.parent for f in files if f == find_summary(f.parent) or f.name == pz_name()
        )
        return cls(list(parts) or [folder], where)

    def reach(self) -> float:
        """The highest redshift on any grid or in any spectrum."""
        highest = 0.0
        for part in self.parts:
            if isinstance(part, Result):
                grids, spectra = [part.pdfs.grid], iter([part.columns["z_spec"]])
            else:
                grids = [chunk.pdfs.grid for chunk in _read(part, most_rows=1)]
                table = open_table(find_summary(part))
                starts = range(0, table.n_rows, size := 100 * _CHUNK_ROWS)
                spectra = (
                    table.read(["z_spec"], at, min(at + size, table.n_rows))["z_spec"]
                    for at in starts
                )
            ends = [np.nanmax(unmasked(z), initial=0) for z in spectra]
            highest = max([highest, *ends, *(grid.z[-1] for grid in grids)])
        return highest

    def chunks(self) -> Iterator[tuple[Result, np.ndarray, np.ndarray]]:
        """Some rows at a time, which are selected, and which would be if none had a spectrum."""
        for part in self.parts:
            for number, chunk in enumerate(
                _split(part) if isinstance(part, Result) else _read(part)
            ):
                chunk.columns["z_spec"] = unmasked(chunk.columns["z_spec"])
                if isinstance(self.where, np.ndarray):
                    # Nothing says whether z_spec went into a mask.
                    wanted = self.where[number * _CHUNK_ROWS :][: len(chunk)]
                    yield chunk, wanted, np.zeros(len(chunk), bool)
                else:
                    views = chunk.columns, selection.without_spectra(chunk.columns)
                    wanted, blindly = (selection.select(self.where or "True", v) for v in views)
                    yield chunk, wanted, blindly


def _split(result: Result) -> Iterator[Result]:
    for start in range(0, len(result), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        yield Result(result.pdfs[rows], {name: one[rows] for name, one in result.columns.items()})


def _read(folder: Path, most_rows: int | None = None) -> Iterator[Result]:
    summary = find_summary(folder)
    if summary.exists() and not open_table(summary).n_rows:
        return
    reader, table = read_pz(folder, native_format()), open_table(summary)
    changed = (
        f"{folder}: the summary's rows are not those of {pz_name()}. "
        "Restore it, and select with a condition instead"
    )
    if len(reader) != table.n_rows:
        raise InputError(changed)
    n_rows = min(len(reader), most_rows or len(reader))
    for start in range(0, n_rows, _CHUNK_ROWS):
        stop = min(start + _CHUNK_ROWS, n_rows)
        pdfs, columns = reader.read(np.arange(start, stop)), table.read(table.columns, start, stop)
        assert isinstance(pdfs, PDFs)
        ids = (
            reader.first_row + np.arange(start, stop)
            if reader.ids is None
            else reader.ids[start:stop]
        )
        # Some rows of a column of text may all spell integers.
        if not np.array_equal(as_ids(columns["id"], str(folder)), as_ids(ids, str(folder))):
            raise InputError(changed)
        yield Result(pdfs, columns)
