"""What n(z) needs to know of any number of rows, gathered in one pass and in fixed memory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from photzplug.data.grid import Grid
from photzplug.model.flags import Flag
from photzplug.model.outliers import outlier_mass
from photzplug.model.result import Result

SAMPLED_ROWS = 5000


@lru_cache(maxsize=2)
def cell_weights(grid: Grid, edges: tuple[float, ...]) -> np.ndarray:
    """Takes densities that are linear between nodes to their integrals between the `edges`."""
    steps = np.diff(grid.z)[:, None]
    passed = ((np.array(edges) - grid.z[:-1, None]) / steps).clip(0, 1)
    rising = steps * np.diff(passed**2) / 2
    weights = np.zeros((len(grid), len(edges) - 1), np.float32)
    weights[1:] += rising
    weights[:-1] += np.maximum(steps * np.diff(passed) - rising, 0)
    return weights


class Sample:
    """Totals over some rows, and a random few thousand of them: those with the lowest keys.

    Attributes:
        n_rows: How many were added.
        n_outside: How many of them lie outside the training data.
        stack: The sum of their probabilities in each cell of redshift.
        outside_stack: The same for those outside the training data.
        histogram: The counts of their spectroscopic redshifts.
        z_phot_sum: The sum of the means of their P(z).
        z_spec_sum: That of their spectroscopic redshifts.
    """

    def __init__(self, edges: np.ndarray) -> None:
        self.edges, self.n_rows, self.n_outside = edges, 0, 0
        self.z_phot_sum = self.z_spec_sum = 0.0
        self.stack, self.outside_stack, self.histogram = np.zeros((3, len(edges) - 1))
        self._most_key = 1.0
        self._parts: list[dict[str, np.ndarray]] = [
            {
                "key": np.empty(0),
                "masses": np.empty((0, len(edges) - 1), np.float32),
                "cell": np.empty(0, int),
                "width": np.empty(0),
                "p_outlier": np.empty(0),
                "outside": np.empty(0, bool),
            }
        ]

    @property
    def kept(self) -> dict[str, np.ndarray]:
        """The sampled rows, in random order.

        They have `masses` in each cell, the `cell` of z_spec, the `width` of the primary peak as a
        Gaussian's sigma in ln(1 + z), `p_outlier`, and whether each is `outside`.
        """
        self._thin()
        return self._parts[0]

    def add(self, chunk: Result, chosen: np.ndarray, keys: np.ndarray) -> None:
        """Count the `chosen` rows of a `chunk` of densities. Each row has a key, from 0 to 1."""
        if not chosen.any():
            return
        columns, pdfs = chunk.columns, chunk.pdfs
        z_spec, weights = np.asarray(columns["z_spec"]), cell_weights(pdfs.grid, tuple(self.edges))
        outside = np.asarray(columns["flags"]) & Flag.OUTSIDE_TRAINING.value > 0
        self.n_rows += int(chosen.sum())
        self.n_outside += int(outside[chosen].sum())
        # Copying a few rows is quicker than reading them all, and copying most is slower.
        summed = slice(None) if chosen.mean() > 0.3 else chosen
        factors = np.array([chosen, chosen & outside], np.float32)
        densities = factors[:, summed] @ pdfs.values[summed]
        self.stack += densities[0] @ weights
        self.outside_stack += densities[1] @ weights
        self.z_phot_sum += densities[0] @ (pdfs.grid.weights * pdfs.grid.z)
        spectra = z_spec[chosen & (z_spec > 0)]
        self.z_spec_sum += spectra.sum(dtype=float)
        cells = np.searchsorted(self.edges[1:-1], spectra, side="right")
        self.histogram += np.bincount(cells, minlength=len(self.stack))

        rows = np.flatnonzero(chosen & pdfs.present & (keys < self._most_key))
        low, high = (np.log1p(np.asarray(columns[k][rows])) for k in ("z1_min", "z1_max"))
        new = {"key": keys[rows], "masses": pdfs.values[rows] @ weights, "outside": outside[rows]}
        new["cell"] = np.searchsorted(self.edges[1:-1], z_spec[rows], side="right")
        new["width"] = (high - low) / 2.563  # a Gaussian holds 80% within this many sigma
        new["p_outlier"] = (
            np.asarray(columns["p_outlier"][rows])
            if "p_outlier" in columns
            else outlier_mass(pdfs[rows], np.asarray(columns["z1_median"][rows]))
        )
        self._parts += [new] if len(rows) else []
        if sum(len(part["key"]) for part in self._parts) > 1.3 * SAMPLED_ROWS:
            self._thin()

    def _thin(self) -> None:
        if len(parts := self._parts) > 1:
            joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            order = np.argsort(joined["key"])[:SAMPLED_ROWS]
            self._parts = [{name: values[order] for name, values in joined.items()}]
            if len(order) == SAMPLED_ROWS:
                self._most_key = joined["key"][order[-1]]


@dataclass
class Census:
    """A set of sources, split by whether they have a spectroscopic redshift.

    The `checks` are the sources with one that would have been chosen without it. Only they show
    how good the P(z) of the rest are: a cut on z_spec keeps the errors of one sign. Those that lie
    off the grid take no part, as no P(z) could have found them.
    """

    photometric: Sample
    spectroscopic: Sample
    checks: Sample

    @classmethod
    def empty(cls, edges: np.ndarray) -> Census:
        """No sources yet, in the cells of redshift between `edges`."""
        return cls(Sample(edges), Sample(edges), Sample(edges))

    def add(self, chunk: Result, chosen: np.ndarray, blindly: np.ndarray, keys: np.ndarray) -> None:
        """As `Sample.add`. The rows `chosen`, or chosen `blindly`, have a P(z) or a spectrum."""
        z_spec, (low, high) = np.asarray(chunk.columns["z_spec"]), chunk.pdfs.grid.z_range
        known = z_spec > 0
        self.photometric.add(chunk, chosen & ~known, keys)
        self.spectroscopic.add(chunk, chosen & known, keys)
        self.checks.add(chunk, blindly & known & (low <= z_spec) & (z_spec <= high), keys)

    @property
    def stack(self) -> np.ndarray:
        """The count in each cell, with the P(z) summed as they are."""
        return self.photometric.stack + self.spectroscopic.histogram

    @property
    def mean_z(self) -> float:
        """That of `stack`, without the rounding to cells."""
        return (self.photometric.z_phot_sum + self.spectroscopic.z_spec_sum) / len(self)

    def __len__(self) -> int:
        return self.photometric.n_rows + self.spectroscopic.n_rows
