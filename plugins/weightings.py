"""Ways to weight the training rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field

from photzplug import Sources, Weighting, hookimpl
from photzplug.toolkit import GOOD_SHARE, blue_to_red, measured_shares

_SURVEYED_ROWS = 100_000  # enough to measure a coverage or a percentile
_LEAST_WEIGHT = 0.01  # times the mean: a sampled catalogue can miss a row's neighbours by chance
_LARGEST_SHARE = 0.02  # of the total weight, for one row
_MOST_BINS, _ROWS_PER_BIN, _SWEEPS = 20, 30, 5
_Rows = TypeVar("_Rows", Sources, np.ndarray)


@hookimpl
def photzplug_weightings() -> list[type[Weighting]]:
    """The built-in weightings."""
    return [Equal, Lima]


@dataclass
class Equal(Weighting):
    """Every training row counts the same."""

    name = "none"

    def weigh(self, training: Sources, photometric: Sources) -> np.ndarray:
        """1 for each row of `training`, whatever `photometric` holds."""
        return np.ones(len(training))


@dataclass
class Lima(Weighting):
    """Makes the training rows resemble the catalogue in magnitude and colour (Lima et al. 2008).

    A row's weight is the number of catalogue rows per training row in the sphere that reaches its
    `neighbours`-th nearest training row. The axes are the magnitude in the first of `bands` and
    the colours of the others against it. No weight passes `max_weight` times the mean.

    Catalogue rows that lie in no sphere, as where targets were chosen by colour, count for nothing
    there. `match_magnitudes` then scales the weights until the magnitude distributions agree.
    """

    name = "lima"
    reweights_scores = True
    bands: Annotated[tuple[str, ...], Field(min_length=1, max_length=6)] | None = None
    neighbours: Annotated[int, Field(ge=1, le=1000)] = 9
    max_weight: Annotated[float, Field(ge=1)] = 30.0
    match_magnitudes: bool = True

    def weigh(self, training: Sources, photometric: Sources) -> np.ndarray:
        """A weight for each row of `training`, with a mean of 1, to resemble `photometric`."""
        if len(training) <= self.neighbours or not len(photometric) or not training.bands:
            return np.ones(len(training))
        places = training.band_indices(self.bands or _choose_bands(training, photometric))
        ours, theirs = _coordinates(training, places), _coordinates(photometric, places)
        spans = _spans(theirs)
        ours /= spans
        theirs /= spans
        cap = min(self.max_weight, max(_LARGEST_SHARE * len(training), 2))
        weights = _bounded(self._shares(ours, theirs), cap)
        if not self.match_magnitudes:
            return weights
        wanted = _thinned(photometric).magnitudes[:, places]
        return _raked(weights, training.magnitudes[:, places], wanted, cap)

    def _shares(self, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        """How many catalogue rows each training row stands for.

        Catalogue rows that lack a band are matched on the axes that they have: to training rows
        that lack the same band if there are enough, or else to all that have those axes.
        """
        bits = 1 << np.arange(ours.shape[1], dtype=np.uint8)
        our_axes, their_axes = np.isfinite(ours) @ bits, np.isfinite(theirs) @ bits
        shares = np.zeros(len(ours))
        for axes in np.flatnonzero(np.bincount(their_axes)):
            donors = our_axes == axes
            if donors.sum() <= self.neighbours:
                donors = (our_axes & axes) == axes
            kept = (bits & axes) > 0
            targets = theirs[np.ix_(their_axes == axes, kept)]
            ratios = self._density_ratios(ours[np.ix_(donors, kept)], targets)
            if ratios.any():
                shares[donors] += ratios * (len(targets) / ratios.sum())
        return shares

    def _density_ratios(self, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        from scipy.spatial import KDTree

        if len(ours) <= self.neighbours or not ours.shape[1]:
            return np.ones(len(ours))
        trees = [
            KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
            for points in (ours, theirs)
        ]
        # Rounded magnitudes put many rows on the sphere itself, so both counts must include it.
        radii = trees[0].query(ours, [self.neighbours + 1])[0][:, 0] + 1e-9
        n_ours, n_theirs = (t.query_ball_point(ours, radii, return_length=True) for t in trees)
        return n_theirs / n_ours


def _choose_bands(training: Sources, photometric: Sources) -> list[str]:
    """The reference band, and the bluest and reddest of the others that are well measured."""
    shares = np.minimum(measured_shares(_thinned(training)), measured_shares(_thinned(photometric)))
    coverage = dict(zip(training.bands, shares, strict=True))
    by_coverage = sorted(training.bands, key=lambda band: -coverage[band])
    first = training.reference_band or by_coverage[0]
    others = [band for band in by_coverage if band != first]
    good = blue_to_red([b for b in training.bands if b != first and coverage[b] >= GOOD_SHARE])
    return [first, *others[:2]] if len(good) < 2 else [first, good[0], good[-1]]


def _coordinates(sources: Sources, places: list[int]) -> np.ndarray:
    """A magnitude and colours, up to a scale, with NaN where a band is not detected."""
    points = sources.flux[:, places].astype(np.float64, copy=False)
    points[~sources.detected[:, places]] = np.nan
    np.log(points, out=points)
    points[:, 1:] -= points[:, :1]
    return points


def _spans(points: np.ndarray) -> np.ndarray:
    """The range that holds 99% of each axis, so that the axes count alike."""
    spans = np.ones(points.shape[1])
    for axis, values in enumerate(_thinned(points).T):
        if len(values := values[np.isfinite(values)]):
            spans[axis] = np.ptp(np.percentile(values, [0.5, 99.5])) or 1.0
    return spans


def _thinned(rows: _Rows) -> _Rows:
    return rows[:: len(rows) // _SURVEYED_ROWS + 1]


def _raked(weights: np.ndarray, ours: np.ndarray, theirs: np.ndarray, cap: float) -> np.ndarray:
    """Weights scaled, band by band in turn, to give each magnitude bin the catalogue's share."""
    margins = []
    for our_band, their_band in zip(ours.T[::-1], theirs.T[::-1], strict=True):
        seen = np.sort(our_band[np.isfinite(our_band)])
        n_bins = min(len(seen) // _ROWS_PER_BIN, _MOST_BINS)
        edges = [*seen[np.arange(1, n_bins) * len(seen) // max(n_bins, 1)], np.inf]
        # NaN sorts past infinity, so rows that lack the band get a bin of their own.
        wanted = np.bincount(np.searchsorted(edges, their_band), minlength=len(edges) + 1)
        margins.append((np.searchsorted(edges, our_band), wanted))
    for bins, wanted in margins * _SWEEPS:
        weights = _bounded(weights * wanted[bins] / np.bincount(bins, weights)[bins], cap)
    return weights


def _bounded(shares: np.ndarray, cap: float) -> np.ndarray:
    """Weights with a mean of 1, in proportion to the shares except where they meet a bound."""
    if not shares.any():
        return np.ones(len(shares))
    ordered = np.sort(shares := np.maximum(shares, _LEAST_WEIGHT * shares.mean()))
    # With the k largest at the cap, the rest are scaled to make up the total. Find the least k.
    n_capped = np.arange(len(shares))[::-1]
    scales = (len(shares) - cap * n_capped) / np.cumsum(ordered)
    fitting = np.flatnonzero(scales * ordered <= cap * (1 + 1e-9))
    return np.minimum(shares * scales[fitting[-1]], cap)
