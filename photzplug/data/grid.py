"""The redshift grid."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from photzplug.errors import InputError
from photzplug.limits import MAX_GRID_NODES


class Grid:
    """The redshifts at which P(z) are tabulated.

    A density on a grid is linear between the nodes and zero outside them, so its integral is
    `density @ grid.weights`. Two grids are equal if their nodes are.

    Args:
        z: From 2 to 20,000 increasing redshifts, at any spacing.

    Attributes:
        z: The nodes, as float64.
        cell_edges: The first node, the midpoints between nodes, and the last node.
        weights: The width of each node's cell, which is its weight in the trapezoid rule.

    Raises:
        InputError: If the nodes are too few, too many, not finite or not increasing.
    """

    def __init__(self, z: ArrayLike) -> None:
        self.z = np.array(z, dtype=np.float64)
        if self.z.ndim != 1 or not 2 <= len(self.z) <= MAX_GRID_NODES:
            raise InputError(
                f"a redshift grid is a list of 2 to {MAX_GRID_NODES:,} nodes, "
                f"but this one has shape {self.z.shape}"
            )
        if not (np.isfinite(self.z).all() and (np.diff(self.z) > 0).all()):
            raise InputError("the nodes of a redshift grid must be finite and increasing")
        self.cell_edges = np.r_[self.z[0], (self.z[1:] + self.z[:-1]) / 2, self.z[-1]]
        self.weights = np.diff(self.cell_edges).astype(np.float32)
        self._hash = hash(float(self.z.sum()))

    @classmethod
    def uniform(cls, z_min: float = 0.0, z_max: float = 7.0, step: float = 0.01) -> Grid:
        """Make a grid with equal steps in redshift.

        Args:
            z_min: The first node.
            z_max: The grid ends at the node nearest to this.
            step: The spacing.

        Returns:
            The grid.
        """
        return cls(np.round(z_min + step * np.arange(round((z_max - z_min) / step) + 1), 12))

    @property
    def z_range(self) -> tuple[float, float]:
        """The first and the last node."""
        return float(self.z[0]), float(self.z[-1])

    def span(self, low: float, high: float) -> tuple[int, int]:
        """Find the nodes whose cells overlap a range of redshift.

        Args:
            low: The start of the range.
            high: Its end.

        Returns:
            The start and the stop of a slice of nodes. A range off the grid gets the nearest.
        """
        first, last = np.searchsorted(self.cell_edges[1:-1], (low, high))
        return int(first), int(last) + 1

    def __len__(self) -> int:
        return len(self.z)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grid) or self._hash != other._hash:
            return False
        return self is other or np.array_equal(self.z, other.z)

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"Grid({len(self)} nodes from {self.z[0]:g} to {self.z[-1]:g})"
