"""What n(z) needs to know of any number of rows, gathered in one pass and in fixed memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.data.grid import Grid
from photzplug.model.flags import Flag
from photzplug.model.result import Result

SAMPLED_ROWS = 5000


def cell_masses(grid: Grid, density: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The integral, between each pair of `edges`, of rows that are linear between nodes."""
    z, steps, edges = grid.z, np.diff(grid.z), edges.clip(*grid.z_range)
    below = np.zeros(density.shape)
    np.cumsum((density[..., 1:] + density[..., :-1]) * (steps / 2), axis=-1, out=below[..., 1:])
    node = np.searchsorted(z[1:-1], edges)
    past, left, right = edges - z[node], density[..., node], density[..., node + 1]
    cdf = below[..., node] + past * (left + (right - left) * past / (2 * steps[node]))
    return np.maximum(np.diff(cdf), 0)


class Sample:
    """Totals over some rows, and a random few thousand of them: those with the lowest keys.

    Attributes:
        n_rows: How many were added.
        n_outside: How many of them lie outside the training data.
        stack: The sum of their probabilities in each cell of redshift.
        histogram: The counts of their spectroscopic redshifts.
        kept: For the sampled rows: `masses` in each cell, the `cell` of z_spec, the `width` of the
            primary peak as a Gaussian's sigma in ln(1 + z), and whether each is `outside`.
    """

    def __init__(self, edges: np.ndarray) -> None:
        self.edges, self.n_rows, self.n_outside = edges, 0, 0
        self.stack, self.histogram = np.zeros((2, len(edges) - 1))
        self.kept: dict[str, np.ndarray] = {
            "key": np.empty(0),
            "masses": np.empty((0, len(edges) - 1), np.float32),
            "cell": np.empty(0, int),
            "width": np.empty(0),
            "outside": np.empty(0, bool),
        }

    def add(self, chunk: Result, chosen: np.ndarray, keys: np.ndarray) -> None:
        """Count the `chosen` rows of a `chunk`. `keys` are random, one for each of its rows."""
        if not chosen.any():
            return
        pdfs = chunk.pdfs
        z_spec = np.asarray(chunk.columns["z_spec"])
        self.n_rows += int(chosen.sum())
        outside = np.asarray(chunk.columns["flags"]) & Flag.OUTSIDE_TRAINING.value > 0
        self.n_outside += int(outside[chosen].sum())
        self.stack += cell_masses(pdfs.grid, pdfs[chosen].stack(), self.edges)
        cells = np.searchsorted(self.edges[1:-1], z_spec, side="right")
        self.histogram += np.bincount(cells[chosen & (z_spec > 0)], minlength=len(self.stack))

        rows = np.flatnonzero(chosen & pdfs.present)
        contenders = np.r_[self.kept["key"], keys[rows]]
        if len(contenders) > SAMPLED_ROWS:
            rows = rows[keys[rows] < np.partition(contenders, SAMPLED_ROWS)[SAMPLED_ROWS]]
        low, high = (np.log1p(np.asarray(chunk.columns[k][rows])) for k in ("z1_min", "z1_max"))
        masses = cell_masses(pdfs.grid, pdfs[rows].density().values, self.edges)
        new = {"key": keys[rows], "masses": masses.astype(np.float32), "cell": cells[rows]}
        new["width"] = (high - low) / 2.563  # a Gaussian holds 80% within this many sigma
        new["outside"] = outside[rows]
        order = np.argsort(np.r_[self.kept["key"], new["key"]])[:SAMPLED_ROWS]
        self.kept = {name: np.concatenate([self.kept[name], new[name]])[order] for name in new}


@dataclass
class Census:
    """A set of sources, split by whether they have a spectroscopic redshift."""

    photometric: Sample
    spectroscopic: Sample

    @classmethod
    def empty(cls, edges: np.ndarray) -> Census:
        """No sources yet, in the cells of redshift between `edges`."""
        return cls(Sample(edges), Sample(edges))

    def add(self, chunk: Result, chosen: np.ndarray, keys: np.ndarray) -> None:
        """As `Sample.add`. The `chosen` rows each have a P(z) or a spectrum."""
        known = np.asarray(chunk.columns["z_spec"]) > 0
        self.photometric.add(chunk, chosen & ~known, keys)
        self.spectroscopic.add(chunk, chosen & known, keys)

    def __len__(self) -> int:
        return self.photometric.n_rows + self.spectroscopic.n_rows
