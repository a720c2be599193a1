"""The estimators' out-of-fold P(z), made once and then read by every later stage."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from photzplug.data.grid import Grid
from photzplug.data.ids import NO_MATCH
from photzplug.data.raw import RawPz
from photzplug.data.sources import Sources
from photzplug.inputs.external import InMemory
from photzplug.inputs.join import Joined
from photzplug.model.model import Model
from photzplug.plugin_host import calls


@dataclass(frozen=True)
class _WithColumns(Joined):
    """The estimator's `columns` follow the reader's rows."""

    columns: dict[str, np.ndarray] = field(default_factory=dict)

    def read(self, rows: np.ndarray, grid: Grid) -> RawPz | None:
        if raw := super().read(rows, grid):
            assert self.rows is not None
            own = self.rows[rows[raw.places]]
            raw.columns = {name: values[own] for name, values in self.columns.items()}
        return raw


def predict_fold(model: Model, fold: int, sources: Sources, rows: np.ndarray) -> dict[str, Joined]:
    """Each of a fold's estimators for these `rows`, as if it were a file that follows `sources`."""
    chain = model.fold_chains[fold]
    joined: dict[str, Joined] = {}
    for member in (member for member in model.members if not member.external):
        own = rows[sources.populations[member.population][rows]] if member.population else rows
        if len(own):
            raw = calls.estimate(chain.estimators[member.name], sources[own], None, model.grid)
            places = np.full(len(sources), NO_MATCH, np.int32)
            places[own] = np.arange(len(own))
            joined[member.name] = _WithColumns(
                InMemory(raw.as_given), places, len(own), columns=raw.columns
            )
    return joined
