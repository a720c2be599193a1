"""The fitted stages that take a block of sources to a consensus: estimate, calibrate, combine.

A model has one chain for each fold, fitted without that fold, and one fitted on every row.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from photzplug._ext import panelops
from photzplug.contracts import Combiner, Estimator, Prior
from photzplug.data.grid import Grid
from photzplug.data.ids import NO_MATCH, IdIndex
from photzplug.data.panel import Member, MemberKind, Panel
from photzplug.data.pdfs import PDFs
from photzplug.data.raw import RawPz
from photzplug.data.sources import Sources
from photzplug.inputs.join import Joined
from photzplug.model.consensus_calibration import ConsensusCalibration
from photzplug.model.member_calibration import MemberCalibration
from photzplug.model.outliers import OutlierCalibration
from photzplug.plugin_host import calls

RawMembers = dict[str, RawPz | None]


@dataclass
class MemberInfo:
    """`seen_ids` are the training sources that a member, trained elsewhere, learned from."""

    name: str
    kind: MemberKind
    external: bool
    population: str | None = None
    may_have_seen_any: bool = False
    seen_ids: np.ndarray | None = None
    self_calibrated: bool = False

    def has_seen(self, ids: np.ndarray) -> np.ndarray:
        """Of training sources, by the ids that they had in the fit."""
        if self.seen_ids is None:
            return np.full(len(ids), self.may_have_seen_any)
        return IdIndex(self.seen_ids, self.name).rows_of(ids) != NO_MATCH


@dataclass
class Consensus:
    """The `unfitted` members, whose trust cannot be judged, join by the `cautious` combiner."""

    fitted: list[str]
    unfitted: list[str]
    combiner: Combiner
    cautious: Combiner
    recalibration: ConsensusCalibration | None = None

    def combine(self, panel: Panel) -> PDFs:
        members = []
        if self.fitted:
            fitted = panel.only(self.fitted)
            pdfs = calls.combine(self.combiner, fitted)
            if self.recalibration:
                pdfs = self.recalibration.apply(fitted, pdfs)
            if not self.unfitted:
                return pdfs
            # The fitted consensus has a vote for each member that went into it.
            members = [replace(member, pdfs=pdfs) for member in fitted.members]
        members += panel.only(self.unfitted).members
        return calls.combine(self.cautious, replace(panel, members=members))


@dataclass
class Chain:
    """`priors` are by population, with "" for the rest. Some estimators may be missing."""

    priors: dict[str, Prior] = field(default_factory=dict)
    estimators: dict[str, Estimator] = field(default_factory=dict)
    calibrations: dict[str, MemberCalibration] = field(default_factory=dict)
    consensuses: dict[str, Consensus] = field(default_factory=dict)
    outliers: dict[str, OutlierCalibration] = field(default_factory=dict)  # by consensus

    def prior(self, sources: Sources, grid: Grid, unflagged: np.ndarray) -> PDFs:
        """Each source's own population's, mixed with the others' by its `Location.unflagged`."""
        if len(self.priors) == 1 or not len(sources):
            return calls.prior_density(self.priors[""], sources, grid)
        parts, priors = [], [self.priors.get(name, self.priors[""]) for name in sources.populations]
        for group, prior in enumerate(priors):
            if len(rows := np.flatnonzero(sources.groups == group)):
                parts.append((rows, calls.prior_density(prior, sources[rows], grid)))
        pdfs = parts[0][1] if len(parts) == 1 else PDFs.assemble(len(sources), parts)
        if len(rows := np.flatnonzero(unflagged.any(axis=1))):
            doubted, shares = sources[rows], unflagged[rows].astype(np.float32)
            mixed = pdfs.values[rows] * (1 - shares.sum(axis=1, keepdims=True))
            for prior, share in zip(priors, shares.T, strict=False):
                mixed += share[:, None] * calls.prior_density(prior, doubted, grid).values
            pdfs.values[rows] = mixed
        return pdfs

    def estimate(
        self,
        members: Sequence[MemberInfo],
        sources: Sources,
        joined: Mapping[str, Joined],
        rows: np.ndarray,
        grid: Grid,
    ) -> RawMembers:
        """Every member's P(z) as it comes. `rows` are the sources' places in the joins."""
        estimates: RawMembers = dict.fromkeys(member.name for member in members)
        for member in members:
            if member.name in joined:
                estimates[member.name] = joined[member.name].read(rows, grid)
            elif estimator := self.estimators.get(member.name):
                own = None
                if member.population is not None:
                    own = np.flatnonzero(sources.populations[member.population])
                if own is None or len(own):
                    estimates[member.name] = calls.estimate(estimator, sources, own, grid)
        return estimates

    def calibrate(
        self,
        members: Sequence[MemberInfo],
        estimates: RawMembers,
        sources: Sources,
        prior: PDFs,
        magnitude: np.ndarray,
    ) -> list[Member]:
        calibrated = []
        for member in members:
            if (estimate := estimates[member.name]) is None:
                pdfs = PDFs.absent(prior.grid, len(sources))
            else:
                calibration = self.calibrations.get(member.name)
                factors = calibration.factors(magnitude, sources.groups) if calibration else None
                pdfs = estimate.broadened(factors, prior)
            calibrated.append(Member(member.name, member.kind, pdfs, member.self_calibrated))
        return calibrated


def drop_seen_rows(
    infos: Sequence[MemberInfo], members: Sequence[Member], ids: np.ndarray, spare_last: bool
) -> None:
    """Make members absent, in place, for the training sources whose redshifts they may have seen.

    With `spare_last`, a source that would be left with no member keeps them.
    """
    if not any(info.may_have_seen_any or info.seen_ids is not None for info in infos):
        return
    seen = np.array([info.has_seen(ids) for info in infos])
    if spare_last:
        seen &= (np.array([member.pdfs.present for member in members]) & ~seen).any(axis=0)
    for member, rows in zip(members, seen, strict=True):
        member.pdfs.present[rows], member.pdfs.values[rows] = False, 0


def fill_beyond_range(panel: Panel, end_tolerance: float) -> Panel:
    """Let no member veto redshifts beyond its range (see `panelops.complete`). Works in place."""
    grid = panel.grid
    ranges = tuple(tuple(member.pdfs.z_range) for member in panel.members)
    cuts, covers = _spans(grid, ranges, end_tolerance)
    if len(cuts) > 2:
        tables, present = [m.pdfs.values for m in panel.members], panel.present.view(np.uint8)
        panelops.complete(tables, present, cuts, covers, grid.weights, panel.prior.values)
    return panel


@lru_cache(maxsize=256)
def _spans(
    grid: Grid, ranges: tuple[tuple[float, ...], ...], end_tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes where any range starts or stops, and who covers each span between them."""
    # One that ends just short of the grid, as on steps in ln(1 + z), is taken to reach its end.
    near_end = (1 + grid.z[-1]) * (1 - end_tolerance) - 1
    spans = np.array([grid.span(low, high if high < near_end else np.inf) for low, high in ranges])
    cuts = np.unique(np.append(spans, (0, len(grid))))
    covers = (spans[:, 0] <= cuts[:-1, None]) & (cuts[:-1, None] < spans[:, 1])
    return cuts, covers.view(np.uint8)
