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
    """One estimator's or one code's P(z), ready to be combined with others.

    Args:
        name: Its name in the configuration.
        kind: "template" for a template fit, or "trained" if it learned from spectra.
        pdfs: Its calibrated posterior densities, on the panel's grid.
        self_calibrated: Whether its estimator declares that it can be taken at its word.
    """

    name: str
    kind: MemberKind
    pdfs: PDFs
    self_calibrated: bool = False


@dataclass(frozen=True)
class Panel:
    """The members' P(z) for some sources, with all else that a combiner may use.

    Index with a slice, a mask or row numbers to take some of the sources.

    Args:
        sources: The sources, with their photometry and populations.
        members: The members. Outside its own `z_range`, each holds the mean of the members
            that do cover those redshifts.
        prior: Each source's redshift prior, on the members' grid.
        magnitude: The reference magnitude, estimated from other bands where it is missing.
            It is never NaN: with no photometry it is constant.
        novelty: The distance from the training data: 0 well within them, and 1 at their edge.
            It is never NaN either.
    """

    sources: Sources
    members: Sequence[Member]
    prior: PDFs
    magnitude: np.ndarray
    novelty: np.ndarray

    @property
    def grid(self) -> Grid:
        """The grid that the members and the prior share: some or all of the output's nodes."""
        return self.prior.grid

    @cached_property
    def present(self) -> np.ndarray:
        """Whether each member has a P(z) for each source, of shape (rows, members)."""
        return np.column_stack([member.pdfs.present for member in self.members])

    @property
    def any_present(self) -> np.ndarray:
        """Whether any member has a P(z) for each source, of shape (rows,)."""
        return np.asarray(self.present.any(axis=1))

    @classmethod
    def assemble(cls, sources: Sources, parts: Sequence[tuple[Rows, Panel]]) -> Panel:
        """Gather panels that were computed for separate sets of rows.

        Args:
            sources: All of the sources.
            parts: Pairs of rows and their panel, which together cover `sources`. Each panel
                has the same members, in the same order.

        Returns:
            The panel of `sources`.
        """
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
        """Select members.

        Args:
            names: The members to keep.

        Returns:
            A panel of those members, in their present order. It shares this one's arrays.
        """
        return replace(self, members=[member for member in self.members if member.name in names])

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: Rows) -> Panel:
        members = [replace(member, pdfs=member.pdfs[rows]) for member in self.members]
        return Panel(
            self.sources[rows], members, self.prior[rows], self.magnitude[rows], self.novelty[rows]
        )
