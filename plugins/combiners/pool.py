"""A logarithmic pool whose weights are fitted, and vary from source to source."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from photzplug import Combiner, Panel, PDFs
from photzplug.plugins.combiners.pool_alarms import Alarms
from photzplug.plugins.combiners.pool_tuning import LEAST_ROWS, PoolTuning
from photzplug.plugins.combiners.pool_weights import (
    ANCHOR,
    TEMPLATE,
    TRAINED,
    Weights,
    apply_weights,
    fit_weights,
    normalised,
    roles_in,
    terms_of,
    unfitted_weights,
)


@dataclass
class Pool(Combiner):
    """A logarithmic pool, whose weights are fitted to held-out P(z) and vary by source.

    ln P = ln B + sum_i w_i ln(P_i / (B + doubt) + floor). A member that is self-calibrated is the
    anchor: it is B, the weights sum to 1, and the others get only the weight that the spectra
    support. With no anchor, B is the prior and the sum is free.

    The trained members share one strength, and the templates another, so an absent member's weight
    passes to its kind. Shares and strengths depend on population, magnitude, novelty and how sharp
    the members are. The trained members have no say in how much probability lies past the highest
    training redshift, and the others are believed there as far as their false alarms allow. A
    member that does no better than chance is used only where there is no other.

    The weights maximise the likelihood of the held-out redshifts. It has no options: its numbers
    are in `PoolTuning`. For logarithmic pools, see Genest & Zidek (1986).

    Attributes:
        pools_: The weights of all members and, with both kinds and no anchor, of the templates.
        z_max_: The end of the span of the training redshifts.
        alarms_: The `Alarms` that say how far to believe in redshifts past that.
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
        self.pools_: list[Weights] = []
        self.z_max_ = 0.0
        self.alarms_: dict[str, float] | None = None
        self.notes_: list[str] = []

    def fit(self, panel: Panel) -> None:
        if len(panel.members) < 2 or len(panel) < LEAST_ROWS:
            return
        tuning, roles = self._tuning, roles_in(panel)
        self.z_max_ = float((1 + panel.sources.z_spec.max()) * np.exp(tuning.range_margin) - 1)
        useful = _beat_chance(panel, tuning) | (roles == ANCHOR)
        self.notes_ = [
            f"{member.name} does no better than chance, so it gets no weight. Check its ids."
            for member, kept in zip(panel.members, useful, strict=True)
            if not kept
        ]
        span, whole = self._span(panel), (0, len(panel.grid))
        if ANCHOR in roles:
            plans = [(useful, span)]
        elif set(roles[useful]) == {TRAINED, TEMPLATE}:
            # Whoever decides beyond the span must answer for the probability that it wastes there.
            plans = [(useful, span), (useful & (roles == TEMPLATE), whole)]
        else:
            plans = [(useful, whole)] if useful.any() else []
        self.pools_ = [fit_weights(panel, chosen, nodes, tuning) for chosen, nodes in plans]

        self.alarms_ = None
        beyond = self._pool(panel).values[:, span[1] :] @ panel.grid.weights[span[1] :]
        self.alarms_ = asdict(Alarms.count(panel, beyond, tuning))

    def combine(self, panel: Panel) -> PDFs:
        pdfs, roles = self._pool(panel), roles_in(panel)
        far = panel.novelty > self._tuning.far_novelty
        if far.any() and TRAINED in roles and ANCHOR not in roles:
            if pdfs is panel.members[0].pdfs:
                pdfs = replace(pdfs, values=pdfs.values.copy())
            pdfs.values[far] = self._pool(_doubted(panel[far], self._tuning)).values
        return pdfs

    def trust(self, panel: Panel) -> np.ndarray:
        """Shares in the precision: a large weight on a flat P(z) sways nothing."""
        peaks = np.column_stack([member.pdfs.peaks for member in panel.members])
        return normalised(self._weights(panel)[0] * peaks**2)

    def _pool(self, panel: Panel) -> PDFs:
        if len(panel.members) == 1:
            return panel.members[0].pdfs
        weights, beyond = self._weights(panel)
        believed = Alarms(**self.alarms_).believed(panel, self._tuning) if self.alarms_ else None
        values = terms_of(panel, self._tuning).evaluate(
            np.asarray(weights, np.float32, "C"),
            None if beyond is None else np.asarray(beyond, np.float32, "C"),
            self._span(panel),
            None if believed is None else believed.astype(np.float32),
        )
        # The floor is for a member among others: one that stands alone is taken as it is.
        alone = np.count_nonzero(weights, axis=1) == 1
        for i in np.flatnonzero(weights[alone].any(axis=0)).tolist():
            rows = alone & (weights[:, i] > 0)
            values[rows] = panel.members[i].pdfs.values[rows]
        return PDFs(panel.grid, values, panel.any_present, panel.grid.z_range)

    def _span(self, panel: Panel) -> tuple[int, int]:
        return 0, max(panel.grid.span(0, self.z_max_ or np.inf)[1], 2)

    def _weights(self, panel: Panel) -> tuple[np.ndarray, np.ndarray | None]:
        """The weights within the span, and any others for beyond it."""
        if not self.pools_:
            return unfitted_weights(panel, self._tuning), None
        roles, weights, beyond = roles_in(panel), apply_weights(self.pools_[0], panel), None
        trained = roles == TRAINED
        if len(self.pools_) > 1:
            beyond = apply_weights(self.pools_[1], panel)
            weights = np.where(weights[:, trained].any(axis=1, keepdims=True), weights, beyond)
        elif ANCHOR in roles and trained.any():
            beyond = normalised(weights * ~trained)
        if (unheard := ~weights.any(axis=1)).any():
            weights[unheard] = normalised(panel.present[unheard])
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
        asked = tuning.least_significance * min(len(lead) / tuning.rows_for_significance, 1)
        useful.append(lead.sum() > asked * np.sqrt(np.square(lead).sum()))
    return np.array(useful)
