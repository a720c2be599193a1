"""How each way of getting a P(z) fared on each row with a known redshift."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from photzplug.config.sections import Radio
from photzplug.data.grid import Grid
from photzplug.data.panel import MemberKind, Panel
from photzplug.data.pdfs import PDFs, Rows
from photzplug.data.sources import ALL, Sources

Role = Literal["consensus", "baseline", "member", "uncalibrated"]
CONSENSUSES = ("hybrid", "template", "trained")


@dataclass(frozen=True)
class Scores:
    """One consensus, baseline or member (calibrated or not), scored row by row.

    `rows` has the summary columns, `density`, `level`, `pit` and `crps` at the true redshift, and
    `square`, the integral of P(z) squared. They are NaN where the method gave no P(z).
    `stacks` has the sum of the P(z) of each population, and of `ALL`.
    """

    name: str
    role: Role
    kind: MemberKind | None
    rows: dict[str, np.ndarray]
    stacks: dict[str, np.ndarray]

    @classmethod
    def score(
        cls, name: str, role: Role, kind: MemberKind | None, pdfs: PDFs, sources: Sources
    ) -> Scores:
        pdfs = pdfs.density()
        square = np.where(pdfs.present, np.square(pdfs.values) @ pdfs.grid.weights, np.nan)
        rows = pdfs.summarise() | pdfs.scores(sources.z_spec) | {"square": square}
        stacks = {label: pdfs.stack(mask) for label, mask in subsets(sources).items()}
        return cls(name, role, kind, rows, stacks)

    @classmethod
    def concatenate(cls, parts: Sequence[Scores]) -> Scores:
        first = parts[0]
        rows = {key: np.concatenate([part.rows[key] for part in parts]) for key in first.rows}
        stacks = {key: np.sum([part.stacks[key] for part in parts], axis=0) for key in first.stacks}
        return cls(first.name, first.role, first.kind, rows, stacks)

    @property
    def present(self) -> np.ndarray:
        return np.isfinite(self.rows["z_median"])


@dataclass(frozen=True)
class Explanation:
    """The calibrated members and the prior of some sources, and the consensus that they gave."""

    panel: Panel
    consensus: PDFs

    @classmethod
    def assemble(cls, sources: Sources, parts: Sequence[tuple[Rows, Explanation]]) -> Explanation:
        panel = Panel.assemble(sources, [(rows, part.panel) for rows, part in parts])
        return cls(panel, PDFs.assemble(len(sources), [(r, part.consensus) for r, part in parts]))


@dataclass(frozen=True)
class Validation:
    """Scores on held-out rows, with all that a report needs beside them.

    The first of `methods` is the output. Per-row arrays follow `sources`. `weights` are those
    that the rows had in training. `trust` is each member's share in the output. `sample` is a
    random draw from the whole catalogue, and `sample_flags` are its output flags. `explain` takes
    row numbers of `sources`. What was not available, as when other codes' files are scored, is
    None or empty.
    """

    grid: Grid
    sources: Sources
    methods: Sequence[Scores]
    magnitude: np.ndarray | None = None
    flags: np.ndarray | None = None
    weights: np.ndarray | None = None
    trust: Mapping[str, np.ndarray] = field(default_factory=dict)
    sample: Sources | None = None
    sample_flags: np.ndarray | None = None
    radio: Radio | None = None
    explain: Callable[[np.ndarray], Explanation] | None = None
    notes: Sequence[str] = ()


def subsets(sources: Sources) -> dict[str, np.ndarray]:
    return {ALL: np.ones(len(sources), bool), **sources.populations}
