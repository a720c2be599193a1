"""Putting one P(z) file on our grid, with no prior or combination added."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from photzplug.contracts import PzReader
from photzplug.data.grid import Grid
from photzplug.data.pdfs import PDFs
from photzplug.inputs.external import External
from photzplug.inputs.joined_catalog import JoinedCatalog
from photzplug.model.flags import Flag, FlagRules
from photzplug.model.result import Result

_LN_FAINT = -40.0
_CELLS_IN_CACHE = 40_000


@dataclass
class Converter:
    grid: Grid

    def attributes_of(self, reader: PzReader, entry: External) -> dict[str, Any]:
        """What pz.hdf5 says of its rows, so that it means what the file did."""
        first = reader.read(np.zeros(1, np.int64)) if len(reader) else None
        return {
            "z_range": getattr(first, "z_range", None) or self.grid.z_range,
            "likelihood": isinstance(first, PDFs) and first.likelihood,
            "kind": entry.kind or reader.kind,
            "out_of_fold": entry.origin.out_of_fold or reader.out_of_fold,
        }

    def apply(
        self, opened: JoinedCatalog, start: int, stop: int, names: Sequence[str]
    ) -> dict[str, Result]:
        sources, tally = opened.read(start, stop)
        if not opened.joined:  # an empty partition
            return {names[0]: Result.of(PDFs.absent(self.grid, 0), sources.ids)}
        ((name, joined),) = opened.joined.items()
        estimate = joined.read(start + np.arange(len(sources)), self.grid)
        pdfs = estimate.broadened(None, None) if estimate else PDFs.absent(self.grid, len(sources))
        result = Result.of(pdfs, sources.ids)
        if estimate and (lost := estimate.off_grid()) is not None:
            result.columns["flags"][lost > FlagRules.most_off_grid] |= Flag.OFF_GRID.value
        if estimate and isinstance(native := estimate.densities, PDFs) and native.likelihood:
            result.pdfs = _with_tails(pdfs, native)
        counts = {name: int(pdfs.present.sum())}
        return {names[0]: replace(result, tally=tally, member_counts=counts)}


def _with_tails(resampled: PDFs, native: PDFs) -> PDFs:
    """ln L on the new grid. Where the density underflows, calibration may still need its value."""
    z, own = resampled.grid.z, native.grid.z
    steps = np.searchsorted(own[1:-1], z)
    along = np.clip((z - own[steps]) / np.diff(own)[steps], 0, 1).astype(np.float32)
    outside, peaks = (z < own[0]) | (z > own[-1]), resampled.peaks[:, None]
    ln_l, size = np.empty_like(resampled.values), max(_CELLS_IN_CACHE // len(z), 1)
    for rows in (slice(start, start + size) for start in range(0, len(ln_l), size)):
        finite = np.maximum(native.values[rows], np.float32(-1e30))
        tails = finite.take(steps, axis=1) * (1 - along) + finite.take(steps + 1, axis=1) * along
        tails[:, outside] = -np.inf
        with np.errstate(divide="ignore", invalid="ignore"):
            heights = np.log(resampled.values[rows] / peaks[rows])
        ln_l[rows] = np.where(heights > _LN_FAINT, heights, np.minimum(tails, _LN_FAINT))
    return PDFs.from_ln_likelihood(resampled.grid, ln_l, resampled.present, native.z_range)
