"""The members' P(z) for a chunk of sources, side by side, as a combiner gets them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from photzplug.data.grid import Grid
from photzplug.data.pdfs import PDFs, Rows
from photzplug.data.sources import Sources

MemberKind = Literal["template", "trained"]


@dataclass(frozen=True)
class Member:
    """One source of P(z), as calibrated densities that hold a prior, on the working grid."""

    name: str
    kind: MemberKind
    pdfs: PDFs


@dataclass(frozen=True)
class Panel:
    """All that a combiner knows of a chunk.

    `magnitude` is the reference magnitude, estimated from other bands where it is missing.
    `novelty` is 0 well within the training data, and passes 1 at its edge.
    Neither holds NaN: with no photometry, both are constant. Beyond its own `z_range`, a member
    holds the mean of the members that reach there.
    """

    sources: Sources
    members: Sequence[Member]
    prior: PDFs
    magnitude: np.ndarray
    novelty: np.ndarray

    @property
    def grid(self) -> Grid:
        return self.prior.grid

    @cached_property
    def present(self) -> np.ndarray:
        """Which members speak for which source, of shape (rows, members)."""
        return np.column_stack([member.pdfs.present for member in self.members])

    @property
    def any_present(self) -> np.ndarray:
        return np.asarray(self.present.any(axis=1))

    @classmethod
    def assemble(cls, sources: Sources, parts: Sequence[tuple[Rows, Panel]]) -> Panel:
        """The panel of `sources`, from parts that each fill some of its rows."""
        magnitude, novelty = np.empty((2, len(sources)))
        for rows, part in parts:
            magnitude[rows], novelty[rows] = part.magnitude, part.novelty
        members = []
        for place, member in enumerate(parts[0][1].members):
            pieces = [(rows, part.members[place].pdfs) for rows, part in parts]
            members.append(replace(member, pdfs=PDFs.assemble(len(sources), pieces)))
        prior = PDFs.assemble(len(sources), [(rows, part.prior) for rows, part in parts])
        return cls(sources, members, prior, magnitude, novelty)

    def only(self, names: Collection[str]) -> Panel:
        return replace(self, members=[member for member in self.members if member.name in names])

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: Rows) -> Panel:
        members = [Member(m.name, m.kind, m.pdfs[rows]) for m in self.members]
        return Panel(
            self.sources[rows], members, self.prior[rows], self.magnitude[rows], self.novelty[rows]
        )
