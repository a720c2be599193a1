"""P(z) and summary columns for a list of sources."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from photzplug.catalog import Tally
from photzplug.contracts import OutputColumn
from photzplug.data.grid import Grid
from photzplug.data.pdfs import SUMMARY_COLUMNS, PDFs, Rows
from photzplug.data.sources import Sources, concatenate_column
from photzplug.model.descriptions import describe
from photzplug.model.flags import Flag

if TYPE_CHECKING:
    from astropy.table import Table

OWN_COLUMNS = ("id", *SUMMARY_COLUMNS, "n_members", "flags", "z_spec", "z_best")


@dataclass(eq=False)
class Result:
    """P(z) and their summary, with one row per source in input order.

    Attributes:
        pdfs: The P(z), which give probabilities, quantiles, draws and stacks.
        columns: Those of photoz.fits, as arrays.
        notes: What was assumed or doubted.
        tally: How the catalogue's cells were read.
        member_counts: For how many sources each member had a P(z).
        described: The units and meanings of the columns.
    """

    pdfs: PDFs
    columns: dict[str, np.ndarray]
    notes: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    member_counts: dict[str, int] = field(default_factory=dict)
    described: Mapping[str, OutputColumn] = field(default_factory=dict)

    @property
    def ids(self) -> np.ndarray:
        """Each source's id, or its row number from 0."""
        return self.columns["id"]

    @cached_property
    def summary(self) -> Table:
        """The columns as an astropy Table."""
        from astropy.table import Table

        table = Table(self.columns, copy=False)
        for name, column in self.described.items():
            if name in table.colnames:
                table[name].unit, table[name].description = column.unit or None, column.description
        return table

    def __len__(self) -> int:
        return len(self.pdfs)

    def to_qp(self) -> Any:
        """A `qp.Ensemble` with the columns as its ancillary data. Absent rows are NaN."""
        from photzplug.data.qp import to_ensemble

        return to_ensemble(self.pdfs, self.columns)

    @classmethod
    def from_qp(cls, ensemble: Any, grid: Grid | None = None) -> Result:
        """A qp `ensemble` on a `grid`: by default its own, if it has one."""
        from photzplug.data.qp import from_ensemble

        densities, ids = from_ensemble(ensemble)
        own = densities.grid if isinstance(densities, PDFs) else Grid.uniform()
        pdfs = densities.on(grid or own)
        return cls.of(pdfs, np.arange(len(pdfs)) if ids is None else ids)

    @classmethod
    def of(cls, pdfs: PDFs, ids: np.ndarray) -> Result:
        """The summary of P(z) that have been through no combination."""
        result = cls.blank(pdfs.grid, Sources.from_ids(ids), (), {})
        flags = np.where(pdfs.present, 0, Flag.NO_PZ)
        columns = pdfs.summarise() | {"n_members": pdfs.present, "flags": flags}
        columns["z_best"] = columns["z1_median"]
        result.fill(slice(None), pdfs, columns)
        result.pdfs = replace(result.pdfs, z_range=pdfs.z_range)
        return result

    @classmethod
    def blank(
        cls,
        grid: Grid,
        sources: Sources,
        kept: Sequence[OutputColumn],
        extra: Mapping[str, OutputColumn],
    ) -> Result:
        """The catalogue's columns, and room for those that `fill` must supply for every row."""
        n_rows = len(sources)
        values, present = np.empty((n_rows, len(grid)), np.float32), np.empty(n_rows, bool)
        columns = {
            "id": sources.ids,
            **{name: np.empty(n_rows, np.float32) for name in SUMMARY_COLUMNS},
            **{name: np.empty(n_rows, np.int16) for name in ("n_members", "flags")},
            **sources.populations,
            "z_spec": _known_redshifts(sources),
            "z_best": np.empty(n_rows),
            **{name: np.empty(n_rows, column.dtype) for name, column in extra.items()},
            **{
                own.name: sources.columns[own.name]
                for own in kept
                if own.name.casefold() not in ("id", "z_spec")
            },
        }
        described = describe(sources.populations, kept, extra)
        described = {name: described[name] for name in columns if name in described}
        return cls(PDFs(grid, values, present, grid.z_range), columns, described=described)

    def fill(self, rows: Rows, pdfs: PDFs, columns: Mapping[str, np.ndarray]) -> None:
        self.pdfs.values[rows], self.pdfs.present[rows] = pdfs.values, pdfs.present
        for name, values in columns.items():
            self.columns[name][rows] = values

    @classmethod
    def concatenate(cls, parts: Iterable[Result], n_rows: int, notes: Sequence[str] = ()) -> Result:
        """One or more parts, of `n_rows` in all. Each is dropped once it is copied."""
        rest = iter(parts)
        first = next(rest)
        if len(first) == n_rows and next(rest, None) is None:
            return replace(first, notes=list(notes))
        pdfs = replace(PDFs.absent(first.pdfs.grid, n_rows), z_range=first.pdfs.z_range)
        whole, columns, start = cls(pdfs, {}, list(notes), described=first.described), [], 0
        for part in chain([first], rest):
            rows, start = slice(start, start + len(part)), start + len(part)
            pdfs.values[rows], pdfs.present[rows] = part.pdfs.values, part.pdfs.present
            columns.append(part.columns)
            whole.tally += part.tally
            for name, count in part.member_counts.items():
                whole.member_counts[name] = whole.member_counts.get(name, 0) + count
        whole.columns = {
            name: concatenate_column([c[name] for c in columns]) for name in columns[0]
        }
        return whole


def best_redshifts(sources: Sources, summary: Mapping[str, np.ndarray]) -> np.ndarray:
    known = _known_redshifts(sources)
    return np.where(np.isnan(known), summary["z1_median"], known)


def _known_redshifts(sources: Sources) -> np.ndarray:
    return np.where(np.isnan(sources.z_spec), sources.z_star, sources.z_spec)
