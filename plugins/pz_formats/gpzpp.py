"""The predictions of GPz++."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import InputError, PzReader

from . import lines
from .base import FileFormat
from .readers import gaussian_reader

HEADER = rf"(?:id{lines.GAP})?value{lines.GAP}uncertainty"


@dataclass(frozen=True)
class GpzPlusPlus(FileFormat):
    """The catalogue of predictions that GPz++ writes."""

    name = "gpzpp"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        start = lines.top(path)
        return bool(lines.find_line(start, rf"(?:GPz version:|{HEADER}{lines.GAP}var\.density)"))

    def reader(self, path: Path) -> PzReader:
        line, offset = lines.header(path, HEADER, "GPz++'s output", "# id value uncertainty")
        names = lines.split(line.lower())
        first = names.index("value")

        def take(block: lines.Block) -> list[np.ndarray]:
            numbers = block.numbers(first, len(names) - first, to_the_end=True)
            return [numbers[:, 0], numbers[:, 1]]

        ids, (mean, sigma) = lines.scan(path, offset, 0 if first else None, take)
        if not sigma.any():
            raise InputError("every uncertainty is 0. Run GPz++ with PREDICT_ERROR = 1")
        return gaussian_reader(path, ids if first else None, mean, sigma, "GPz++ Gaussians")
