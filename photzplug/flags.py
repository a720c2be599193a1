"""The bits of the output's `flags` column."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntFlag

import numpy as np

from photzplug._ext import panelops
from photzplug.panel import Panel
from photzplug.pdfs import PDFs
from photzplug.sources import Cell

LEAST_AGREEMENT = 0.02
LEAST_SECOND_PEAK = 0.1
MOST_PRIOR_OVERLAP = 0.8
LEAST_BANDS = 4


class Flag(IntFlag):
    """Reasons to doubt a source's P(z)."""

    NO_PZ = 1
    OUTSIDE_TRAINING = 2
    MEMBERS_DISAGREE = 4
    SEVERAL_PEAKS = 8
    PRIOR_DOMINATED = 16
    FEW_BANDS = 32
    EXCLUDED = 64


def raise_flags(panel: Panel, consensus: PDFs, summary: Mapping[str, np.ndarray]) -> np.ndarray:
    sources, weights = panel.sources, panel.grid.weights
    tables = [member.pdfs.values for member in panel.members] if len(panel.members) > 1 else []
    present = panel.present.view(np.uint8)
    nodes = np.searchsorted(panel.grid.cell_edges[1:-1], summary["z1_median"])
    disagree = panelops.any_disagrees(tables, present, nodes, len(weights), LEAST_AGREEMENT)
    like_prior = panelops.overlap(consensus.values, panel.prior.values, weights)
    n_measured = (sources.state == Cell.MEASURED).sum(axis=1)
    raised = {
        Flag.NO_PZ: ~consensus.present,
        Flag.OUTSIDE_TRAINING: panel.novelty > 1,
        Flag.MEMBERS_DISAGREE: disagree,
        Flag.SEVERAL_PEAKS: summary["z2_area"] > LEAST_SECOND_PEAK,
        Flag.PRIOR_DOMINATED: like_prior > MOST_PRIOR_OVERLAP,
        Flag.FEW_BANDS: n_measured < min(LEAST_BANDS, len(sources.bands)),
        Flag.EXCLUDED: sources.excluded,
    }
    return np.array(list(raised), np.int16) @ np.array(list(raised.values()), np.int16)
