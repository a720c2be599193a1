"""Sources that go through one chain together, and the columns that follow from their consensus."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from photzplug.config.labels import is_star
from photzplug.contracts import Outcome
from photzplug.data.panel import Panel
from photzplug.data.pdfs import PDFs
from photzplug.model.chain import Chain, RawMembers, fill_beyond_range
from photzplug.model.extra_columns import empty_column
from photzplug.model.flags import Flag
from photzplug.model.outliers import P_OUTLIER, outlier_mass
from photzplug.model.result import best_redshifts
from photzplug.plugin_host import calls

if TYPE_CHECKING:
    from photzplug.model.model import Model


@dataclass(frozen=True)
class Block:
    """Sources that share a chain. `places` are their rows in the chunk."""

    places: np.ndarray | slice
    chain: Chain
    estimates: RawMembers
    panel: Panel
    model: Model
    off_scale: np.ndarray
    has_ids: bool

    def completed(self) -> Panel:
        """The panel as combiners get it. This changes `panel`, so call it once."""
        return fill_beyond_range(self.panel, self.model.end_tolerance)

    @cached_property
    def class_columns(self) -> dict[str, np.ndarray]:
        """`p_star`, `p_galaxy` and `p_quasar`, if the model gives them."""
        if not ((classes := self.model.classes) and classes.columns):
            return {}
        found = classes.probabilities(self.panel.sources, self.estimates, self.has_ids)
        return dict(zip(classes.columns, found.T, strict=True))

    def off_grid(self, panel: Panel) -> np.ndarray:
        """The mean probability of the members in `panel` at redshifts that the grid lacks."""
        total, n_members = np.zeros(len(panel)), np.zeros(len(panel))
        for member in panel.members:
            estimate = self.estimates[member.name]
            lost = estimate.off_grid() if estimate else None
            total += 0 if lost is None else lost
            n_members += member.pdfs.present if lost is None else member.pdfs.present | (lost > 0)
        return total / np.maximum(n_members, 1)

    def flags(
        self, panel: Panel, pdfs: PDFs, summary: Mapping[str, np.ndarray], off_grid: np.ndarray
    ) -> np.ndarray:
        """The flags of a consensus of the members in `panel`."""
        flags = self.model.flag_rules.apply(panel, pdfs, summary, off_grid)
        flags[self.off_scale] |= Flag.ZERO_POINT.value
        if classes := self.model.classes:
            likely = self.class_columns.get("p_star", 0) > self.model.flag_rules.most_p_star
            flags[likely | is_star(classes.labels.possible(panel.sources))] |= Flag.STAR.value
        return flags

    def conclude(self, name: str) -> tuple[PDFs, dict[str, np.ndarray]]:
        """The named consensus, and its summary columns."""
        consensus = self.chain.consensuses[name]
        panel = self.panel.only(consensus.fitted + consensus.unfitted)
        pdfs = consensus.combine(panel)
        columns = pdfs.summarise()
        columns["n_members"] = panel.present.sum(axis=1)
        columns["flags"] = self.flags(panel, pdfs, columns, off_grid := self.off_grid(panel))
        columns["z_best"] = best_redshifts(panel.sources, columns)
        if calibration := self.chain.outliers.get(name):
            masses = outlier_mass(pdfs, columns["z1_median"])
            on_grid = calibration.apply(masses, columns["flags"])
            columns[P_OUTLIER.name] = on_grid + (1 - on_grid) * off_grid.clip(0, 1)
        return pdfs, columns | self._extra_columns(panel, pdfs, columns)

    def _extra_columns(
        self, panel: Panel, pdfs: PDFs, summary: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        declared, sources = self.model.extra_columns, panel.sources
        extra = {n: empty_column(c, len(panel)) for n, c in declared.items() if n not in summary}
        for member, raw in self.estimates.items():
            for name, values in raw.columns.items() if raw else ():
                assert raw is not None
                if f"{member}_{name}" in extra:
                    extra[f"{member}_{name}"][raw.places] = values
        extra |= self.class_columns
        for deriver in self.model.derivers.values():
            columns = {**summary, **extra}
            outcome = Outcome(sources, pdfs, columns, panel, self.model.final_chain.estimators)
            extra |= calls.derive(deriver, outcome)
        return extra
