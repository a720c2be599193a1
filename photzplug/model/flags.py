"""The bits of the output's `flags` column."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntFlag

import numpy as np

from photzplug._ext import panelops
from photzplug.data.panel import Panel
from photzplug.data.pdfs import PDFs
from photzplug.data.sources import Cell


class Flag(IntFlag):
    """Reasons to doubt a source's P(z)."""

    NO_PZ = 1
    OUTSIDE_TRAINING = 2
    MEMBERS_DISAGREE = 4
    SEVERAL_PEAKS = 8
    PRIOR_DOMINATED = 16
    FEW_BANDS = 32
    EXCLUDED = 64
    STAR = 128
    ZERO_POINT = 256
    OFF_GRID = 512


@dataclass(frozen=True)
class FlagRules:
    """The thresholds of the flags, as docs/outputs.md gives them. They are saved with a model."""

    least_agreement: float = 0.02
    least_second_peak: float = 0.1
    most_prior_overlap: float = 0.8
    least_bands: int = 4
    most_off_grid: float = 0.2
    most_p_star: float = 0.5
    most_past_spectra: float | None = 0.1  # as a share of 1 + z

    def apply(
        self,
        panel: Panel,
        consensus: PDFs,
        summary: Mapping[str, np.ndarray],
        off_grid: np.ndarray,
    ) -> np.ndarray:
        """`off_grid` is the members' mean probability at redshifts that the grid lacks."""
        sources, weights = panel.sources, panel.grid.weights
        tables = [member.pdfs.values for member in panel.members] if len(panel.members) > 1 else []
        present = panel.present.view(np.uint8)
        nodes = np.searchsorted(panel.grid.cell_edges[1:-1], summary["z1_median"])
        disagree = panelops.any_disagrees(
            tables, present, nodes, len(weights), self.least_agreement
        )
        like_prior = panelops.overlap(consensus.values, panel.prior.values, weights)
        n_measured = (sources.state == Cell.MEASURED).sum(axis=1)
        outside = panel.novelty > 1
        ends = [member.pdfs.z_range[1] for member in panel.members if member.kind == "trained"]
        if ends and self.most_past_spectra is not None:
            outside |= 1 + summary["z1_median"] > (1 + max(ends)) * (1 + self.most_past_spectra)
        raised = {
            Flag.NO_PZ: ~consensus.present,
            Flag.OUTSIDE_TRAINING: outside,
            Flag.MEMBERS_DISAGREE: disagree,
            Flag.SEVERAL_PEAKS: summary["z2_area"] > self.least_second_peak,
            Flag.PRIOR_DOMINATED: like_prior > self.most_prior_overlap,
            Flag.FEW_BANDS: n_measured < min(self.least_bands, len(sources.bands)),
            Flag.EXCLUDED: sources.excluded,
            Flag.OFF_GRID: off_grid > self.most_off_grid,
        }
        return np.array(list(raised), np.int16) @ np.array(list(raised.values()), np.int16)
