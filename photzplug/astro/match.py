"""Matching positions on the sky."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from photzplug.data.ids import NO_MATCH

ARCSEC = np.pi / (180 * 3600)


class SkyIndex:
    """Finds the nearest of a list of positions, in degrees. Threads may share it.

    A position that is masked, NaN or off the sphere (a marker such as -999) matches nothing.

    Args:
        ra: The right ascensions to search among.
        dec: Their declinations.
    """

    def __init__(self, ra: ArrayLike, dec: ArrayLike) -> None:
        from scipy.spatial import KDTree

        usable, vectors = _on_the_sky(ra, dec)
        self._rows = np.flatnonzero(usable)
        self._tree = KDTree(vectors, balanced_tree=False)

    def match(self, ra: ArrayLike, dec: ArrayLike, radius_arcsec: float) -> np.ndarray:
        """For each `ra` and `dec`, the row of the nearest within `radius_arcsec`, or -1."""
        return self.nearest(ra, dec, radius_arcsec)[0]

    def nearest(
        self, ra: ArrayLike, dec: ArrayLike, radius_arcsec: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the nearest listed position to each of those given.

        Args:
            ra: In degrees.
            dec: In degrees.
            radius_arcsec: The farthest that counts as a match.

        Returns:
            The rows that `match` gives, and the separations in arcseconds (NaN for no match).
        """
        usable, vectors = _on_the_sky(ra, dec)
        # The tree's bound is exclusive, so it is widened by a rounding error.
        reach = 2 * np.sin(min(radius_arcsec * ARCSEC, np.pi) / 2) + 1e-15
        chords, places = self._tree.query(vectors, distance_upper_bound=reach)
        found = np.isfinite(chords)
        matched = np.flatnonzero(usable)[found]
        rows, separations = np.full(len(usable), NO_MATCH), np.full(len(usable), np.nan)
        rows[matched] = self._rows[places[found]]
        separations[matched] = 2 * np.arcsin(np.minimum(chords[found] / 2, 1)) / ARCSEC
        return rows, separations


def match_sky(
    ra: ArrayLike, dec: ArrayLike, other_ra: ArrayLike, other_dec: ArrayLike, radius_arcsec: float
) -> np.ndarray:
    """Match one list of positions to another. All are in degrees.

    Args:
        ra: The right ascensions to look up.
        dec: Their declinations.
        other_ra: The right ascensions to search among.
        other_dec: Their declinations.
        radius_arcsec: The farthest that counts as a match.

    Returns:
        For each position, the row of the nearest other one within the radius, or -1.
    """
    return SkyIndex(other_ra, other_dec).match(ra, dec, radius_arcsec)


def _on_the_sky(ra: ArrayLike, dec: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    ra, dec = (np.ma.array(angle, np.float64, ndmin=1).filled(np.nan) for angle in (ra, dec))
    usable = (np.abs(ra) <= 360) & (np.abs(dec) <= 90)
    return usable, unit_vectors(ra[usable], dec[usable])


def unit_vectors(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    """Directions of shape (rows, 3), from `ra` and `dec` in degrees."""
    ra, dec = np.radians(ra), np.radians(dec)
    across = np.cos(dec)
    return np.column_stack([across * np.cos(ra), across * np.sin(ra), np.sin(dec)])
