"""A logarithmic pool whose weights are fitted, and vary from source to source."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from photzplug import Combiner, Panel, PDFs, loglinear
from photzplug._ext.loglinear import EvidenceTerms

LEAST_ROWS = 30
# No member can make a redshift less likely than this share of the prior.
FLOORS = {"trained": 3e-3, "template": 0.1}
# Before any evidence: the templates' strength beside a trained member, and its growth with novelty.
TEMPLATE_STRENGTH, TEMPLATE_GAIN = 0.35, 0.4
# How far each ln weight may stray without evidence: overall, by population, and with the rest.
SHARE_SPREAD, TEMPLATE_SPREAD, TRAINED_SPREAD = (1.0, 0.5, 0.15), (1.0, 0.5, 0.1), (0.2, 0.1, 0.02)
RANGE_MARGIN = 0.03  # in ln(1 + z), past the highest training redshift


@dataclass
class Pool(Combiner):
    """Learns whom to trust, and where, from held-out P(z).

    ln P = ln prior + sum_i w_i ln(P_i / prior + floor). The trained members share one strength,
    and the templates another, so an absent member's weight passes to its kind. Shares and strengths
    depend on population, magnitude, novelty and how sharp the members are. A second pool, of the
    templates alone, serves the sources that have no trained member, and decides how much
    probability lies past the highest training redshift.
    """

    name = "pool"

    def __post_init__(self) -> None:
        self.pools_: dict[str, Any] = {}
        self.z_max_ = 0.0

    def fit(self, panel: Panel) -> None:
        if len(panel.members) < 2 or len(panel) < LEAST_ROWS:
            return
        self.z_max_ = float((1 + panel.sources.z_spec.max()) * np.exp(RANGE_MARGIN) - 1)
        trained = _is_trained(panel)
        self.pools_["all"] = self._fit_pool(panel, np.ones_like(trained))
        if trained.any() and not trained.all():
            self.pools_["templates"] = self._fit_pool(panel, ~trained)

    def combine(self, panel: Panel) -> PDFs:
        if len(panel.members) == 1:
            return panel.members[0].pdfs
        weights, beyond = self._weights(panel)
        values = _terms(panel).evaluate(weights, beyond, self._span(panel))
        return PDFs(panel.grid, values, panel.any_present, panel.grid.z_range)

    def trust(self, panel: Panel) -> np.ndarray:
        weights = self._weights(panel)[0]
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)

    def _span(self, panel: Panel) -> tuple[int, int]:
        return 0, max(panel.grid.span(0, self.z_max_ or np.inf)[1], 2)

    def _weights(self, panel: Panel) -> tuple[np.ndarray, np.ndarray | None]:
        present, trained = panel.present, _is_trained(panel)
        if not self.pools_:
            return super().trust(panel).astype(np.float32), None
        weights = _apply(self.pools_["all"], panel, np.ones_like(trained))
        if "templates" not in self.pools_:
            return weights, None
        alone = _apply(self.pools_["templates"], panel, ~trained)
        return np.where(present[:, trained].any(axis=1, keepdims=True), weights, alone), alone

    def _fit_pool(self, panel: Panel, chosen: np.ndarray) -> dict[str, Any]:
        present, trained = panel.present & chosen, _is_trained(panel)
        rows = np.flatnonzero(present.sum(axis=1) > 1)
        peaks = _peaks(panel, chosen)
        scales = loglinear.context_scales(panel, peaks)
        features = loglinear.context(panel, peaks, scales)[rows]
        beside_trained = trained[chosen].any()
        expected = np.zeros((features.shape[1], len(chosen) + 2))
        expected[loglinear.CONSTANT, -1] = np.log(TEMPLATE_STRENGTH) * beside_trained
        expected[loglinear.PAST_EDGE, -1] = TEMPLATE_GAIN * beside_trained
        if len(rows) < LEAST_ROWS:
            return {"scales": scales, "coefficients": expected}
        spreads = [SHARE_SPREAD] * len(chosen) + [TRAINED_SPREAD, TEMPLATE_SPREAD]
        spread = loglinear.spread_table(np.array(spreads).T, len(expected))
        same_kind, kinds = trained[:, None] == trained, np.column_stack([trained, ~trained])

        def link(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shares, weights = _shares(outputs, present[rows], trained)
            by_share = np.eye(len(chosen)) - shares[:, None, :] * same_kind
            by_strength = np.broadcast_to(kinds, (len(rows), *kinds.shape))
            return weights, weights[:, :, None] * np.concatenate([by_share, by_strength], axis=2)

        z, span = panel.sources.z_spec[rows], self._span(panel)
        coefficients = loglinear.maximise(
            _terms(panel), rows, z, panel.grid, span, features, link, expected, spread
        )
        return {"scales": scales, "coefficients": coefficients}


def _is_trained(panel: Panel) -> np.ndarray:
    return np.array([member.kind == "trained" for member in panel.members])


def _terms(panel: Panel) -> EvidenceTerms:
    tables = [member.pdfs.values for member in panel.members]
    floors = np.array([FLOORS[member.kind] for member in panel.members], np.float32)
    present = panel.present.view(np.uint8)
    return EvidenceTerms(tables, present, panel.prior.values, floors, panel.grid.weights)


def _peaks(panel: Panel, chosen: np.ndarray) -> np.ndarray:
    """The mean height of the trained members among those chosen, or else of the templates."""
    trained = chosen & _is_trained(panel)
    which = np.flatnonzero(trained if trained.any() else chosen)
    total = np.sum([panel.members[i].pdfs.peaks for i in which.tolist()], axis=0)
    return total / np.maximum(panel.present[:, which].sum(axis=1), 1)


def _shares(
    outputs: np.ndarray, present: np.ndarray, trained: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's share among those of its kind that are present, and its weight."""
    odds = np.exp(np.clip(outputs, -30, 30))
    shares = odds[:, :-2] * present
    shares /= np.maximum(shares @ (trained[:, None] == trained), 1e-30)
    # A member that stands alone is already calibrated.
    strengths = np.where(present.sum(axis=1, keepdims=True) > 1, odds[:, -1 - trained], 1)
    return shares, strengths * shares


def _apply(pool: dict[str, Any], panel: Panel, chosen: np.ndarray) -> np.ndarray:
    features = loglinear.context(panel, _peaks(panel, chosen), pool["scales"])
    outputs = features @ pool["coefficients"]
    return np.asarray(
        _shares(outputs, panel.present & chosen, _is_trained(panel))[1], np.float32, "C"
    )
