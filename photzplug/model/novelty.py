"""Where the training sources lie in magnitude and colour, and how far a source is from them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from photzplug.data.sources import GALAXY, MAGS_PER_LN_FLUX, Sources

LEAST_ROWS = 30
_ROWS_IN_CACHE = 512


@dataclass(frozen=True)
class NoveltyTuning:
    """Novelty's tuned numbers. Only the first acts on new sources, and `Novelty` saves it.

    They were set while developing on the samples of docs/accuracy.md, and not measured one by one.

    Attributes:
        mags_per_novelty: Past the faint edge, novelty grows by 1 in this many magnitudes.
        edge_quantile: Of the training magnitudes and distances, where novelty is 1.
        typical_quantile: Of the distances, where it is 0.
        least_edge_ratio: The distance at the edge is at least this many times the typical one.
        n_landmarks: The training sources that distances are measured to.
        least_spread: In magnitudes: the least standard deviation by which a colour is divided.
    """

    mags_per_novelty: float = 0.5
    edge_quantile: float = 0.99
    typical_quantile: float = 0.75
    least_edge_ratio: float = 1.5
    n_landmarks: int = 256
    least_spread: float = 0.02


def band_offsets(sources: Sources, band: str | None = None) -> dict[str, float]:
    """The median colour `band` minus each band, from the steadiest colour to the least.

    Args:
        sources: The sample whose colours count.
        band: By default, the reference band.
    """
    colours = sources.magnitude(band)[:, None] - sources.magnitudes
    found = []
    for other, colour in zip(sources.bands, colours.T, strict=True):
        if len(known := colour[np.isfinite(colour)]):
            is_own = other == (band or sources.reference_band)
            doubt = -1 if is_own else _tamed(known).std() + (len(known) < LEAST_ROWS)
            found.append((doubt, other, float(np.median(known))))
    return {other: offset for _, other, offset in sorted(found)}


def _tamed(values: np.ndarray) -> np.ndarray:
    """With wild values drawn in, so that they do not decide a mean or a spread."""
    if len(known := values[np.isfinite(values)]) < LEAST_ROWS:
        return values
    low, high = np.quantile(known, 0.02, method="higher"), np.quantile(known, 0.98, method="lower")
    return values.clip(low - 2 * (high - low), high + 2 * (high - low))


def estimate_magnitude(sources: Sources, offsets: dict[str, float]) -> np.ndarray:
    """Each source's magnitude in the first band of `offsets` that it has, plus that offset.

    Args:
        sources: Those whose magnitude is wanted.
        offsets: From `band_offsets`.
    """
    magnitude = np.full(len(sources), np.nan)
    for band, offset in offsets.items():
        if not (lacking := np.isnan(magnitude)).any():
            break
        magnitude = np.where(lacking, sources.magnitude(band) + offset, magnitude)
    return magnitude


class Location(NamedTuple):
    """Where sources lie among the training data. Nothing in it is NaN.

    Attributes:
        magnitude: In the reference band.
        novelty: See `Novelty`.
        unflagged: Of shape (sources, populations), galaxies aside: the chance that a source in no
            population belongs to each, and only lacks its flag.
    """

    magnitude: np.ndarray
    novelty: np.ndarray
    unflagged: np.ndarray


@dataclass
class Novelty:
    """Novelty is the greater of two measures, each 1 at the edge of the training data.

    One is the distance in magnitude and colours to the nearest of some training sources. The other
    is how much fainter the source is than the faintest hundredth of its population.

    `unflagged` is `Location.unflagged` at each of those landmarks.
    """

    offsets: dict[str, float]
    typical_magnitude: float
    mags_per_novelty: float
    faint_edges: np.ndarray | None = None
    softening: np.ndarray | None = None
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None
    landmarks: np.ndarray | None = None
    distances: list[float] | None = None
    unflagged: np.ndarray | None = None

    @classmethod
    def fit(cls, sources: Sources, rng: np.random.Generator, missed: float = 0.0) -> Novelty:
        """For each flagged source, `missed` more like it are taken to lack the flag."""
        offsets = band_offsets(sources)
        magnitude = estimate_magnitude(sources, offsets)
        known = np.isfinite(magnitude)
        typical, tuning = (
            float(np.median(magnitude[known])) if known.any() else 0.0,
            NoveltyTuning(),
        )
        novelty = cls(offsets, typical, tuning.mags_per_novelty)
        if known.sum() >= LEAST_ROWS:
            novelty._learn_edges(sources[known], magnitude[known], tuning.edge_quantile)
            sample = rng.permutation(np.flatnonzero(known))[:10_000]
            novelty._learn_landmarks(sources[sample], tuning)
            if missed and len(sources.populations) > 1:
                novelty._learn_unflagged(sources[sample], missed)
        return novelty

    def locate(self, sources: Sources) -> Location:
        magnitude = estimate_magnitude(sources, self.offsets)
        detected = np.isfinite(magnitude)
        magnitude[~detected] = self.typical_magnitude
        unflagged = np.zeros((len(sources), 0))
        if self.faint_edges is None or self.distances is None:
            return Location(magnitude, np.zeros(len(sources)), unflagged)
        typical, edge = self.distances
        nearest, distance = self._nearest(self._standardised(sources))
        unlike = np.maximum((distance - typical) / (edge - typical), 0)
        fainter = 1 + (magnitude - self.faint_edges[sources.groups]) / self.mags_per_novelty
        if self.unflagged is not None:
            # A landmark says less of a source that lies far from it.
            likeness = (sources.populations[GALAXY] & detected) / (1 + unlike) ** 2
            unflagged = self.unflagged[nearest] * likeness[:, None]
        return Location(magnitude, np.maximum(unlike, fainter), unflagged)

    def _learn_edges(self, sources: Sources, magnitude: np.ndarray, quantile: float) -> None:
        groups = [sources.groups == group for group in range(max(len(sources.populations), 1))]
        self.faint_edges = np.array(
            [
                np.quantile(magnitude[g] if g.sum() >= LEAST_ROWS else magnitude, quantile)
                for g in groups
            ]
        )

    def _learn_landmarks(self, sources: Sources, tuning: NoveltyTuning) -> None:
        errors = np.ma.masked_invalid(sources.error)
        self.softening = np.ma.median(errors, axis=0).filled(np.nan).clip(1e-20)
        features = np.ma.masked_invalid(np.apply_along_axis(_tamed, 0, self._features(sources)))
        self.centre = features.mean(axis=0).filled(np.nan)
        self.scale = features.std(axis=0).filled(1.0).clip(tuning.least_spread)
        points = self._standardised(sources)
        # Half are drawn at random, and the rest fill the widest gaps that those leave.
        candidates, checks = np.nan_to_num(points[::2]), points[1::2]
        chosen = list(range(min(tuning.n_landmarks // 2, len(candidates))))
        gaps = np.min([np.square(candidates - candidates[i]).sum(axis=1) for i in chosen], axis=0)
        while len(chosen) < min(tuning.n_landmarks, len(candidates)):
            chosen.append(int(gaps.argmax()))
            gaps = np.minimum(gaps, np.square(candidates - candidates[chosen[-1]]).sum(axis=1))
        # In this form, one matrix product gives |x - l|^2 - |x|^2 over the features that x has.
        self.landmarks = np.vstack([-2 * candidates[chosen].T, np.square(candidates[chosen].T)])
        typical, edge = np.quantile(
            self._nearest(checks)[1], [tuning.typical_quantile, tuning.edge_quantile]
        )
        self.distances = [float(typical), float(max(edge, tuning.least_edge_ratio * typical, 1e-3))]

    def _learn_unflagged(self, sources: Sources, missed: float) -> None:
        assert self.landmarks is not None
        counts = np.zeros((self.landmarks.shape[1], len(sources.populations)))
        np.add.at(counts, (self._nearest(self._standardised(sources))[0], sources.groups), 1)
        hidden, galaxies = missed * counts[:, :-1], counts[:, -1:] + 1  # one that was not seen
        self.unflagged = hidden / (hidden.sum(axis=1, keepdims=True) + galaxies)

    def _features(self, sources: Sources) -> np.ndarray:
        """Neighbouring colours and the reference magnitude, all from asinh magnitudes."""
        magnitudes = -MAGS_PER_LN_FLUX * np.arcsinh(sources.flux / self.softening)
        reference = sources.band_indices([next(iter(self.offsets))])
        return np.hstack([np.diff(magnitudes, axis=1), magnitudes[:, reference]])

    def _standardised(self, sources: Sources) -> np.ndarray:
        return ((self._features(sources) - self.centre) / self.scale).astype(np.float32)

    def _nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest landmark, and the rms gap to it over the features that each source has."""
        assert self.landmarks is not None
        known = np.isfinite(points)
        points = np.where(known, points, np.float32(0))
        terms = np.hstack([points, known])
        pieces = np.array_split(terms, len(points) // _ROWS_IN_CACHE + 1)
        nearest = np.concatenate([(piece @ self.landmarks).argmin(axis=1) for piece in pieces])
        squared = np.einsum("ij,ij->i", terms, self.landmarks.T[nearest])
        squared = np.maximum(squared + np.square(points).sum(axis=1), 0)
        return nearest, np.sqrt(squared / np.maximum(known.sum(axis=1), 1))
