"""A logarithmic pool whose weights are fitted, and vary from source to source."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from photzplug import Combiner, Panel, PDFs
from photzplug._ext.loglinear import EvidenceTerms
from photzplug.toolkit import loglinear

LEAST_ROWS = 30


@dataclass(frozen=True)
class PoolTuning:
    """The pool's tuned numbers, which are saved with it.

    They were chosen on the cross-validated and the faint samples of Stripe 82 and ATLAS.

    Attributes:
        trained_floor: Epsilon: no trained member makes a redshift less likely than this share of
            the prior.
        template_floor: The same for a template fit.
        template_doubt: Delta. Bad photometry sends template fits where the prior is thin. Beside a
            trained member, this density of such failures limits the evidence that they can claim.
        far_novelty: Past this, a trained member gives way to the prior.
        far_power: It then keeps the share (far_novelty / novelty)^far_power.
        chance_density: Added to P(z_spec) when a member is compared with chance.
        least_significance: In standard errors, of a member's lead over chance.
        template_strength: The templates' total weight beside trained members, before any evidence.
        past_edge_powers: The powers of novelty by which the trained and the template weights then
            change past the edge of the training data.
        share_spread: How far a member's ln share may stray without evidence: overall, by
            population, and with the rest of the context.
        template_spread: The same for the templates' ln weight.
        trained_spread: The same for the trained members'.
        range_margin: In ln(1 + z), past the highest training redshift.
    """

    trained_floor: float = 1e-3
    template_floor: float = 0.1
    template_doubt: float = 0.03
    far_novelty: float = 5.0
    far_power: float = 2.0
    chance_density: float = 0.05
    least_significance: float = 2.5
    template_strength: float = 0.35
    past_edge_powers: tuple[float, float] = (-0.15, 0.4)
    share_spread: tuple[float, ...] = (1.0, 0.5, 0.15)
    template_spread: tuple[float, ...] = (1.0, 0.5, 0.1)
    trained_spread: tuple[float, ...] = (0.06, 0.12, 0.015)
    range_margin: float = 0.03


@dataclass
class Pool(Combiner):
    """A logarithmic pool, whose weights are fitted to held-out P(z) and vary by source.

    ln P = ln prior + sum_i w_i ln(P_i / (prior + doubt) + floor). The trained members share one
    strength, and the templates another, so an absent member's weight passes to its kind. Shares and
    strengths depend on population, magnitude, novelty and how sharp the members are. A second pool,
    of the templates alone, serves the sources that have no trained member, and decides how much
    probability lies past the highest training redshift. A member that does no better than chance
    is used only where there is no other.

    The weights maximise the likelihood of the held-out redshifts. It has no options: its numbers
    are in `PoolTuning`. For logarithmic pools, see Genest & Zidek (1986).
    """

    name = "pool"
    state_version = 2

    @classmethod
    def upgrade_state(cls, version: int, options: dict[str, Any], learned: dict[str, Any]) -> None:
        floors = {"trained_floor": 1e-3, "template_floor": 0.1}
        learned["tuning_"] = floors | {"template_doubt": 0.03, "far_novelty": 5.0, "far_power": 2.0}
        for pool in learned["pools_"]:
            pool["scales"] += [0.1, 2.0, 30.0]  # the limits of `loglinear.context`

    @cached_property
    def _tuning(self) -> PoolTuning:
        return PoolTuning(**self.tuning_)

    def __post_init__(self) -> None:
        self.tuning_ = asdict(PoolTuning())
        self.pools_: list[dict[str, Any]] = []
        self.z_max_ = 0.0
        self.notes_: list[str] = []

    def fit(self, panel: Panel) -> None:
        if len(panel.members) < 2 or len(panel) < LEAST_ROWS:
            return
        self.z_max_ = float(
            (1 + panel.sources.z_spec.max()) * np.exp(self._tuning.range_margin) - 1
        )
        useful = _beat_chance(panel, self._tuning)
        self.notes_ = [
            f"{member.name} does no better than chance, so it gets no weight. Check its ids."
            for member, kept in zip(panel.members, useful, strict=True)
            if not kept
        ]
        templates = useful & ~_is_trained(panel)
        # Whoever decides beyond the span must answer for the probability that it wastes there.
        whole = 0, len(panel.grid)
        if templates.any() and (useful != templates).any():
            self.pools_ = [
                _fit(panel, useful, self._span(panel), self._tuning),
                _fit(panel, templates, whole, self._tuning),
            ]
        elif useful.any():
            self.pools_ = [_fit(panel, useful, whole, self._tuning)]

    def combine(self, panel: Panel) -> PDFs:
        pdfs, far = self._pool(panel), panel.novelty > self._tuning.far_novelty
        if far.any() and _is_trained(panel).any():
            if pdfs is panel.members[0].pdfs:
                pdfs = replace(pdfs, values=pdfs.values.copy())
            pdfs.values[far] = self._pool(_doubted(panel[far], self._tuning)).values
        return pdfs

    def _pool(self, panel: Panel) -> PDFs:
        if len(panel.members) == 1:
            return panel.members[0].pdfs
        weights, beyond = self._weights(panel)
        values = _terms(panel, self._tuning).evaluate(weights, beyond, self._span(panel))
        # The floor is for a member among others: one that stands alone is taken as it is.
        alone = np.count_nonzero(weights, axis=1) == 1
        for i in np.flatnonzero(weights[alone].any(axis=0)).tolist():
            rows = alone & (weights[:, i] > 0)
            values[rows] = panel.members[i].pdfs.values[rows]
        return PDFs(panel.grid, values, panel.any_present, panel.grid.z_range)

    def trust(self, panel: Panel) -> np.ndarray:
        """Shares in the precision: a large weight on a flat P(z) sways nothing."""
        peaks = np.column_stack([member.pdfs.peaks for member in panel.members])
        weights = self._weights(panel)[0] * peaks**2
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)

    def _span(self, panel: Panel) -> tuple[int, int]:
        return 0, max(panel.grid.span(0, self.z_max_ or np.inf)[1], 2)

    def _weights(self, panel: Panel) -> tuple[np.ndarray, np.ndarray | None]:
        """The weights within the span, and any others for beyond it."""
        trained, beyond = _is_trained(panel), None
        weights = np.zeros(panel.present.shape, np.float32)
        if self.pools_:
            weights = _apply(self.pools_[0], panel, trained)
        if len(self.pools_) > 1:
            beyond = _apply(self.pools_[1], panel, trained)
            weights = np.where(weights[:, trained].any(axis=1, keepdims=True), weights, beyond)
        if (unheard := ~weights.any(axis=1)).any():
            weights[unheard] = super().trust(panel)[unheard]
        return weights, beyond


def _doubted(panel: Panel, tuning: PoolTuning) -> Panel:
    """Far from its training data, a trained member can be narrow and wrong. Works in place."""
    kept = (tuning.far_novelty / panel.novelty[:, None]) ** tuning.far_power
    for member in panel.members:
        if member.kind == "trained":
            member.pdfs.values[:] = kept * member.pdfs.values + (1 - kept) * panel.prior.values
            member.pdfs.normalise()
    return panel


def _beat_chance(panel: Panel, tuning: PoolTuning) -> np.ndarray:
    """Which members prefer a source's own redshift to that of a like source."""
    z, order = panel.sources.z_spec, np.lexsort((panel.magnitude, panel.sources.groups))
    others = np.empty_like(z)
    others[order] = np.roll(z[order], 1)
    useful = []
    for member in panel.members:
        own, other = (
            np.log(member.pdfs.density_at(truth) + tuning.chance_density) for truth in (z, others)
        )
        lead = (own - other)[member.pdfs.present]
        useful.append(lead.sum() > tuning.least_significance * np.sqrt(np.square(lead).sum()))
    return np.array(useful)


def _fit(
    panel: Panel, chosen: np.ndarray, span: tuple[int, int], tuning: PoolTuning
) -> dict[str, Any]:
    present, trained = panel.present & chosen, _is_trained(panel)
    rows = np.flatnonzero(present.sum(axis=1) > 1)
    peaks = _peaks(panel, chosen, trained)
    scales = loglinear.context_scales(panel, peaks)
    features = loglinear.context(panel, peaks, scales)[rows]
    coefficients = np.zeros((features.shape[1], len(chosen) + 2))
    if trained[chosen].any():
        coefficients[loglinear.CONSTANT, -1] = np.log(tuning.template_strength)
        coefficients[loglinear.PAST_EDGE, -2:] = tuning.past_edge_powers
    spreads = [tuning.share_spread] * len(chosen) + [tuning.trained_spread, tuning.template_spread]
    spread = loglinear.spread_table(np.array(spreads).T, len(coefficients))
    same_kind, kinds = trained[:, None] == trained, np.column_stack([trained, ~trained])

    def link(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares, weights = _shares(outputs, present[rows], trained)
        by_share = np.eye(len(chosen)) - shares[:, None, :] * same_kind
        by_strength = np.broadcast_to(kinds, (len(rows), *kinds.shape))
        return weights, weights[:, :, None] * np.concatenate([by_share, by_strength], axis=2)

    if len(rows) >= LEAST_ROWS:
        z = panel.sources.z_spec[rows]
        coefficients = loglinear.maximise(
            _terms(panel, tuning), rows, z, panel.grid, span, features, link, coefficients, spread
        )
    return {"chosen": chosen, "scales": scales, "coefficients": coefficients}


def _apply(pool: dict[str, Any], panel: Panel, trained: np.ndarray) -> np.ndarray:
    features = loglinear.context(panel, _peaks(panel, pool["chosen"], trained), pool["scales"])
    weights = _shares(features @ pool["coefficients"], panel.present & pool["chosen"], trained)[1]
    return np.asarray(weights, np.float32, "C")


def _is_trained(panel: Panel) -> np.ndarray:
    return np.array([member.kind == "trained" for member in panel.members])


def _terms(panel: Panel, tuning: PoolTuning) -> EvidenceTerms:
    tables = [member.pdfs.values for member in panel.members]
    present = panel.present.view(np.uint8)
    trained = _is_trained(panel)
    floors = np.where(trained, tuning.trained_floor, tuning.template_floor).astype(np.float32)
    doubts = (tuning.template_doubt * trained.any() * ~trained).astype(np.float32)
    return EvidenceTerms(tables, present, panel.prior.values, doubts, floors, panel.grid.weights)


def _peaks(panel: Panel, chosen: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """The mean height of the trained members among those chosen, or else of the templates."""
    which = np.flatnonzero(chosen & trained if trained[chosen].any() else chosen)
    total = np.sum([panel.members[i].pdfs.peaks for i in which.tolist()], axis=0)
    return total / np.maximum(panel.present[:, which].sum(axis=1), 1)


def _shares(
    outputs: np.ndarray, present: np.ndarray, trained: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's share among those of its kind that are present, and its weight.

    `outputs` has each member's ln odds, then the ln strengths of the trained and the templates.
    """
    odds = np.exp(np.clip(outputs, -30, 30))
    shares = odds[:, :-2] * present
    shares /= np.maximum(shares @ (trained[:, None] == trained), 1e-30)
    return shares, odds[:, np.where(trained, -2, -1)] * shares
