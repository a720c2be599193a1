"""Scores of each consensus and member, source by source, against known redshifts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from photzplug.config.sections import Radio
from photzplug.data.grid import Grid
from photzplug.data.panel import MemberKind, Panel
from photzplug.data.pdfs import PDFs, Rows
from photzplug.data.sources import ALL, Sources
from photzplug.metrics.classes import ClassValidation
from photzplug.metrics.points import PointEstimates

Role = Literal["consensus", "baseline", "member", "uncalibrated"]
CONSENSUSES = ("hybrid", "template", "trained")


@dataclass(frozen=True)
class Scores:
    """The scores of one consensus, baseline or member, source by source.

    Args:
        name: The name of what was scored.
        role: "consensus", "baseline", "member", or "uncalibrated" for a member before calibration.
        kind: "template" or "trained" for a member, or None.
        rows: The columns of `PDFs.summarise` and `PDFs.scores`, and `square`, the integral of
            P(z)^2. They are NaN where there was no P(z).
        stacks: The sum of the P(z) of each population, and under "all" of every source.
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
        """Score P(z) against spectroscopic redshifts.

        Args:
            name: The name of what is scored.
            role: Its role.
            kind: Its kind, if it is a member.
            pdfs: One P(z) for each source. A likelihood gets a flat prior.
            sources: The sources, with `z_spec` and populations.

        Returns:
            The scores.
        """
        pdfs = pdfs.density()
        p, steps = pdfs.values, np.diff(pdfs.grid.z).astype(np.float32)
        square = (2 * np.square(p) @ pdfs.grid.weights + (p[:, 1:] * p[:, :-1]) @ steps) / 3
        rows = pdfs.summarise() | pdfs.scores(sources.z_spec)
        rows["square"] = np.where(pdfs.present, square, np.nan)
        stacks = {label: pdfs.stack(mask) for label, mask in subsets(sources).items()}
        return cls(name, role, kind, rows, stacks)

    @classmethod
    def concatenate(cls, parts: Sequence[Scores]) -> Scores:
        """Join one method's scores on separate sets of sources.

        Args:
            parts: One or more sets of scores, on one grid.

        Returns:
            Scores with the rows in the order of the parts, and the stacks summed.
        """
        first = parts[0]
        rows = {key: np.concatenate([part.rows[key] for part in parts]) for key in first.rows}
        stacks = {key: np.sum([part.stacks[key] for part in parts], axis=0) for key in first.stacks}
        return cls(first.name, first.role, first.kind, rows, stacks)

    @property
    def present(self) -> np.ndarray:
        """Whether each source had a P(z)."""
        return np.isfinite(self.rows["z_median"])


@dataclass(frozen=True)
class Explanation:
    """What went into the P(z) of some sources, as `photzplug.explain` returns it.

    `photzplug.report.plot_sources` draws it.

    Args:
        panel: The sources, with their prior and their calibrated members.
        consensus: The P(z) that resulted, in the same order.
    """

    panel: Panel
    consensus: PDFs

    @classmethod
    def assemble(cls, sources: Sources, parts: Sequence[tuple[Rows, Explanation]]) -> Explanation:
        """Gather explanations that were computed for separate sets of rows.

        Args:
            sources: All of the sources.
            parts: Pairs of rows and their explanation, which together cover `sources`.

        Returns:
            The explanation of `sources`.
        """
        panel = Panel.assemble(sources, [(rows, part.panel) for rows, part in parts])
        return cls(panel, PDFs.assemble(len(sources), [(r, part.consensus) for r, part in parts]))

    def on(self, grid: Grid) -> Explanation:
        """Resample the prior, the members and the consensus to another `grid`."""
        members = [replace(member, pdfs=member.pdfs.on(grid)) for member in self.panel.members]
        panel = replace(self.panel, members=members, prior=self.panel.prior.on(grid))
        return Explanation(panel, self.consensus.on(grid))


@dataclass(frozen=True)
class Validation:
    """Scores against known redshifts, with all else that a report needs.

    `photzplug.evaluate` returns one, and a newly fitted `Model` has one for its held-out sources.
    `photzplug.metrics.tabulate` summarises it, and `photzplug.report.write_report` draws it.
    What was not available, as when other codes' files are scored, is None or empty.

    Args:
        grid: The grid of the stacked P(z).
        sources: The scored sources. Arrays with a value for each source follow their order.
        methods: The scores of each consensus, baseline and member. The first is the output.
            There are none if only columns were scored.
        magnitude: Each source's reference magnitude.
        flags: Its output flags.
        weights: Its weight in training.
        trust: By member, that member's share in the source's output P(z).
        sample: A random sample of the whole catalogue.
        sample_flags: The output flags of that sample.
        radio: The configuration's `[radio]` table.
        explain: A function from row numbers of `sources` to their `Explanation`.
        notes: Remarks for the reader of the report.
        classes: Held-out class probabilities, if the model gives any.
        compared: Columns of other photo-z for the same sources.
        cosmology: That of the configuration's `[derived]` table.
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
    classes: ClassValidation | None = None
    compared: Sequence[PointEstimates] = ()
    cosmology: str | Mapping[str, Any] | None = None


def subsets(sources: Sources) -> dict[str, np.ndarray]:
    """List the sets of sources that are scored separately.

    Args:
        sources: The sources.

    Returns:
        A mask for "all", and one for each population.
    """
    return {ALL: np.ones(len(sources), bool), **sources.populations}
