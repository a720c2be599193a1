"""The pool's terms and their weights: how these follow from a source's context, and their fit."""

from __future__ import annotations

from typing import Any

import numpy as np

from photzplug import Panel
from photzplug._ext.loglinear import EvidenceTerms
from photzplug.plugins.combiners.pool_tuning import LEAST_ROWS, PoolTuning
from photzplug.toolkit import loglinear

TRAINED, TEMPLATE, ANCHOR = range(3)

Weights = dict[str, Any]  # the members that are `chosen`, the context's `scales`, `coefficients`


def roles_in(panel: Panel) -> np.ndarray:
    """Each member's role. The first that is self-calibrated is the anchor."""
    roles = np.array([TRAINED if m.kind == "trained" else TEMPLATE for m in panel.members])
    roles[np.flatnonzero([member.self_calibrated for member in panel.members])[:1]] = ANCHOR
    return roles


def terms_of(panel: Panel, tuning: PoolTuning) -> EvidenceTerms:
    """The members' evidence against the anchor or, for a source that has none, the prior."""
    tables, roles = [member.pdfs.values for member in panel.members], roles_in(panel)
    base, doubts = panel.prior.values, np.zeros(len(roles), np.float32)
    if ANCHOR in roles:
        anchor = int(roles.argmax())
        share = np.where(panel.present[:, anchor], tuning.anchor_floor, 1).astype(np.float32)
        base = share[:, None] * base
        base += tables[anchor]
        tables[anchor], floors = base, [*tuning.anchored_floors, 1]
    else:
        floors = [tuning.trained_floor, tuning.template_floor]
        doubts[roles == TEMPLATE] = tuning.template_doubt * (TRAINED in roles)
    present, by_member = panel.present.view(np.uint8), np.array(floors, np.float32)[roles]
    return EvidenceTerms(tables, present, base, doubts, by_member, panel.grid.weights)


def fit_weights(
    panel: Panel, chosen: np.ndarray, span: tuple[int, int], tuning: PoolTuning
) -> Weights:
    """Those of the `chosen` members that make the redshifts most probable within `span`."""
    present, roles = panel.present & chosen, roles_in(panel)
    rows = np.flatnonzero(present.sum(axis=1) > 1)
    peaks = _peaks(panel, chosen, roles)
    scales = loglinear.context_scales(panel, peaks)
    features = loglinear.context(panel, peaks, scales)[rows]
    coefficients = np.zeros((features.shape[1], len(chosen) + 2))
    spreads = [tuning.share_spread] * len(chosen) + [tuning.trained_spread, tuning.template_spread]
    if ANCHOR in roles:
        odds = len(panel) / tuning.rows_to_match_anchor, tuning.odds_beside_anchor
        coefficients[loglinear.CONSTANT, -2:] = np.log(odds)
        coefficients[loglinear.PAST_EDGE, -2:] = tuning.anchored_powers
        spreads[-2:] = [tuning.anchored_spread] * 2
    elif TRAINED in roles[chosen]:
        coefficients[loglinear.CONSTANT, -1] = np.log(tuning.template_strength)
        coefficients[loglinear.PAST_EDGE, -2:] = tuning.past_edge_powers
    spread = loglinear.spread_table(np.array(spreads).T, len(coefficients))
    if len(rows) >= LEAST_ROWS:
        z, terms = panel.sources.z_spec[rows], terms_of(panel, tuning)
        link = _link(present[rows], roles)
        coefficients = loglinear.maximise(
            terms, rows, z, panel.grid, span, features, link, coefficients, spread
        )
    return {"chosen": chosen, "scales": scales, "coefficients": coefficients}


def apply_weights(fitted: Weights, panel: Panel) -> np.ndarray:
    """Of shape (rows, members)."""
    chosen, roles = fitted["chosen"], roles_in(panel)
    features = loglinear.context(panel, _peaks(panel, chosen, roles), fitted["scales"])
    return _weigh(features @ fitted["coefficients"], panel.present & chosen, roles)[1]


def unfitted_weights(panel: Panel, tuning: PoolTuning) -> np.ndarray:
    """With no evidence, the others count for little beside an anchor; with no anchor, alike."""
    roles = roles_in(panel)
    if ANCHOR not in roles:
        return normalised(panel.present)
    outputs = np.zeros((1, len(roles) + 2))
    outputs[:, -2:] = np.log(tuning.odds_beside_anchor)
    return _weigh(outputs, panel.present, roles)[1]


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)


def _peaks(panel: Panel, chosen: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """The mean height of the anchor, or else the chosen trained members, or else the templates."""
    first = next(role for role in (ANCHOR, TRAINED, TEMPLATE) if role in roles[chosen])
    which = np.flatnonzero(chosen & (roles == first))
    total = np.sum([panel.members[i].pdfs.peaks for i in which.tolist()], axis=0)
    return total / np.maximum(panel.present[:, which].sum(axis=1), 1)


def _weigh(
    outputs: np.ndarray, present: np.ndarray, roles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's share among those of its role that are present, and its weight.

    `outputs` has each member's ln odds, then the ln strengths of the trained and the templates.
    An anchor has a strength of 1, and the weights are then scaled to a sum of 1.
    """
    odds = np.exp(np.clip(outputs, -30, 30))
    shares = odds[:, :-2] * present
    shares /= np.maximum(shares @ (roles[:, None] == roles), 1e-30)
    weights = np.where(roles == ANCHOR, 1, odds[:, np.where(roles == TRAINED, -2, -1)]) * shares
    return shares, normalised(weights) if ANCHOR in roles else weights


def _link(present: np.ndarray, roles: np.ndarray) -> loglinear.Link:
    """`_weigh`, with the weights' derivatives."""
    same_role, own_strength = roles[:, None] == roles, roles[:, None] == [TRAINED, TEMPLATE]
    by_strength = np.broadcast_to(own_strength, (len(present), *own_strength.shape))

    def link(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares, weights = _weigh(outputs, present, roles)
        by_share = np.eye(len(roles)) - shares[:, None, :] * same_role
        ln_slopes = np.concatenate([by_share, by_strength], axis=2)
        if ANCHOR in roles:
            ln_slopes -= weights[:, None, :] @ ln_slopes
        return weights, weights[:, :, None] * ln_slopes

    return link
