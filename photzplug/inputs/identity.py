"""Whether two rows are the same source, from ids, positions and photometry within its rounding.

Row numbers are never ids: callers say whether theirs are real.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from photzplug.astro.match import ARCSEC, unit_vectors
from photzplug.data.ids import NO_MATCH, IdIndex
from photzplug.data.sources import Cell, Sources

Pairs = tuple[np.ndarray, np.ndarray]

LEAST_BANDS = 3  # fewer agree by chance too often to name a source
_KEY_BANDS = 5
_N_RIVALS = 128


@dataclass
class KnownSources:
    """Sources that can be found again in another catalogue.

    Attributes:
        ids: Of the first rows, or None if the rows had only numbers.
        prints: Each row's `fingerprints`.
        softening: Per band, the flux below which `brightness` is linear. None if no photometry
            was kept, as in a model of format 1.
        brightness: asinh(flux / softening), NaN unless measured.
        sky: Right ascension and declination in degrees, of shape (rows, 2).
        rounding: How far rounding may move `brightness`: a little over 0.005 mag.
        radius_arcsec: Rows this near are one source.
        apart_arcsec: Rows this far apart are two, even under one id.
    """

    ids: np.ndarray | None
    prints: np.ndarray
    softening: np.ndarray | None = None
    brightness: np.ndarray | None = None
    sky: np.ndarray | None = None
    rounding: float = 0.0055
    radius_arcsec: float = 1.0
    apart_arcsec: float = 10.0

    @classmethod
    def of(cls, sources: Sources, has_ids: bool) -> KnownSources:
        errors = np.ma.masked_invalid(
            np.where(sources.state == Cell.MEASURED, sources.error, np.nan)
        )
        # A faint flux is rounded by a good share of itself, but by little of its error.
        softening = np.ones(len(sources.bands))
        if errors.size:
            softening = 20 * np.ma.median(errors, axis=0).filled(1.0)
        ids, brightness = sources.ids if has_ids else None, _photometry(sources, softening)[0]
        return cls(ids, fingerprints(sources), softening, brightness, _sky(sources))

    def __len__(self) -> int:
        return len(self.prints)

    def rows_of(self, sources: Sources, has_ids: bool) -> np.ndarray:
        """The known row that each source is, or `NO_MATCH`."""
        if not len(self):
            return np.full(len(sources), NO_MATCH)
        exact, by_id = self._by_print(sources), self._by_id(sources, has_ids)
        if self.softening is None:
            return np.where(exact != NO_MATCH, exact, by_id)
        telling = (sources.state == Cell.MEASURED).sum(axis=1) >= LEAST_BANDS
        rows = np.where(telling, exact, NO_MATCH)
        if len(rest := np.flatnonzero(rows == NO_MATCH)):
            rows[rest] = self._likeliest(sources[rest], by_id[rest])
        return np.where(rows != NO_MATCH, rows, exact)

    def repeats(self, z: np.ndarray, others: Sources, has_ids: bool) -> Pairs:
        """Pairs of a row of `others` and a known row, of redshift `z`, that are surely one source.

        A repeat is left out of training, so this asks for more than `rows_of`: two signs at once.
        """
        assert self.softening is not None
        if not len(self):
            return _join()
        brightness, noise = _photometry(others, self.softening)

        def redshift_gap(pairs: Pairs) -> np.ndarray:
            return np.abs(others.z_spec[pairs[0]] - z[pairs[1]]) / (1 + z[pairs[1]])

        by_id = self._by_id(others, has_ids)
        sky = _sky(others)
        same_id = np.flatnonzero(by_id != NO_MATCH), by_id[by_id != NO_MATCH]
        named = _join(self._near(sky), self._not_apart(sky, same_id))
        resembles = self._resembles(brightness, noise, named)
        alike = self._alike(brightness)
        n_shared = self._n_shared(brightness, alike)
        close = self._not_apart(sky, _only(alike, n_shared >= _KEY_BANDS))
        same_fluxes = fingerprints(others)[close[0]] == self.prints[close[1]]
        allowed = np.where(n_shared >= LEAST_BANDS, 1e-4, 1e-6)
        close_gaps = redshift_gap(close)
        return _join(
            _only(close, close_gaps < np.where(same_fluxes, 0.01, _beyond_chance(close_gaps))),
            self._not_apart(sky, self._of_one_spectrum(z, others.z_spec, brightness, noise)),
            _only(named, resembles | (redshift_gap(named) < 2e-3)),
            _only(alike, redshift_gap(alike) < allowed),
            _only(same_id, redshift_gap(same_id) < 1e-4),  # even if their positions differ
        )

    def _of_one_spectrum(
        self, z: np.ndarray, their_z: np.ndarray, brightness: np.ndarray, noise: np.ndarray
    ) -> Pairs:
        """Pairs that resemble each other and have the very same redshift, of over three decimals.

        There are none unless such pairs resemble far more often than those of the next redshift.
        """
        assert self.brightness is not None
        order = np.argsort(z)
        ours, theirs = z[order].astype(np.float32), their_z.astype(np.float32)
        low, high = ours.searchsorted(theirs), ours.searchsorted(theirs, "right")
        precise = np.abs(1e3 * their_z - np.rint(1e3 * their_z)) > 0.002
        tied = _join(
            *(
                (rows := np.flatnonzero(precise & (low + k < high)), order[low[rows] + k])
                for k in range(4)
            )
        )
        tied = _only(tied, self._gap(brightness[tied[0]], noise[tied[0]], tied[1]) > 0)
        beside = tied[0], order[high[tied[0]] % len(z)]
        found, by_chance = (self._resembles(brightness, noise, p, True) for p in (tied, beside))
        return _only(tied, found & (found.sum() > 3 * by_chance.sum()))

    def _likeliest(self, sources: Sources, by_id: np.ndarray) -> np.ndarray:
        """Of the rows that an id, a position or rounded photometry suggests, the most like."""
        assert self.softening is not None
        brightness, noise = _photometry(sources, self.softening)
        sky, rows = _sky(sources), np.full(len(sources), NO_MATCH)
        named = self._not_apart(sky, (np.flatnonzero(by_id != NO_MATCH), by_id[by_id != NO_MATCH]))
        if len(named[0]):
            unjudged = self._n_shared(brightness, named) == 0
            named = _only(named, unjudged | self._resembles(brightness, noise, named))
        alike = self._alike(brightness)
        telling = self._n_shared(brightness, alike) >= LEAST_BANDS
        strong = _join(named, self._near(sky), _only(alike, telling))
        for theirs, ours in (self._not_apart(sky, _only(alike, ~telling)), strong):
            if len(theirs):
                gaps = self._gap(brightness[theirs], noise[theirs], ours)
                unshared = (np.isfinite(brightness[theirs]) != self._measured[ours]).sum(axis=1)
                order = np.lexsort((gaps + 0.1 * unshared, theirs))
                found, first = np.unique(theirs[order], return_index=True)
                rows[found] = ours[order[first]]
        return rows

    def _by_print(self, sources: Sources) -> np.ndarray:
        (known, rows), prints = self._print_index, fingerprints(sources)
        places = np.minimum(np.searchsorted(known, prints), len(known) - 1)
        return np.where((known[places] == prints) & (prints != 0), rows[places], NO_MATCH)

    def _by_id(self, sources: Sources, has_ids: bool) -> np.ndarray:
        if not has_ids or self.ids is None:
            return np.full(len(sources), NO_MATCH)
        return self._id_index.rows_of(sources.ids).astype(np.intp)

    def _not_apart(self, sky: np.ndarray | None, pairs: Pairs) -> Pairs:
        if sky is None or self.sky is None or not len(pairs[0]):
            return pairs
        return _only(pairs, ~(_arcsec(sky[pairs[0]], self.sky[pairs[1]]) > self.apart_arcsec))

    def _n_shared(self, brightness: np.ndarray, pairs: Pairs) -> np.ndarray:
        return (np.isfinite(brightness[pairs[0]]) & self._measured[pairs[1]]).sum(axis=1)

    def _near(self, sky: np.ndarray | None) -> Pairs:
        if sky is None or self.sky is None:
            return _join()
        # A search in declination is much cheaper than the trigonometry that it spares.
        declinations, reach = self._declinations, self.radius_arcsec / 3600
        places = np.searchsorted(declinations, sky[:, 1] - reach)
        rows = np.flatnonzero(declinations[places] <= sky[:, 1] + reach)
        theirs, ours = self._sky_index.candidates(unit_vectors(*sky[rows].T))
        pairs = rows[theirs], ours
        return _only(pairs, _arcsec(sky[pairs[0]], self.sky[ours]) <= self.radius_arcsec)

    def _alike(self, brightness: np.ndarray) -> Pairs:
        """The pairs whose photometry agrees within rounding, in nearly all their shared bands."""
        assert self.brightness is not None
        best = self._best_bands
        usable = np.isfinite(brightness[:, best])
        usable &= np.cumsum(usable, axis=1) <= _KEY_BANDS
        patterns = usable @ (np.uint64(1) << np.arange(len(best), dtype=np.uint64))
        found = []
        for pattern, first in zip(*np.unique(patterns, return_index=True), strict=True):
            if len(bands := best[usable[first]]):
                rows = np.flatnonzero(patterns == pattern)
                theirs, ours = self._band_index(bands).candidates(brightness[np.ix_(rows, bands)])
                found.append((rows[theirs], ours))
        pairs = _join(*found)
        gaps = np.abs(brightness[pairs[0]] - self.brightness[pairs[1]])
        n_shared = self._n_shared(brightness, pairs)
        return _only(pairs, (gaps > self.rounding).sum(axis=1) <= np.maximum(n_shared - 2, 0) // 4)

    def _resembles(
        self, brightness: np.ndarray, noise: np.ndarray, pairs: Pairs, among_known: bool = False
    ) -> np.ndarray:
        """Whether each pair's known row is nearer in photometry than all of a fixed set of rivals.

        A stranger passes about once in `_N_RIVALS`. A remeasured source that fails is no nearer
        its old self than to others, so a model cannot have memorised it. If the rows may be
        `among_known`, a row is not its own rival.
        """
        rivals = np.unique(np.linspace(0, len(self) - 1, _N_RIVALS).astype(int))
        own = self._gap(brightness[pairs[0]], noise[pairs[0]], pairs[1])
        standing = np.flatnonzero(np.isfinite(own))
        for some in np.array_split(rivals, 16):  # Most strangers fall to the first few.
            rows = pairs[0][standing]
            gaps = self._gap(brightness[rows, None], noise[rows, None], some)
            beaten = (gaps < own[standing, None]) & (some != pairs[1][standing, None])
            beaten &= (gaps > 0) | (not among_known)
            standing = standing[~beaten.any(axis=1)]
        return np.isin(np.arange(len(own)), standing)

    def _gap(self, brightness: np.ndarray, noise: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A distance that one wild band cannot rule, and infinite with no band in common."""
        assert self.brightness is not None
        terms = np.log1p((brightness - self.brightness[rows]) ** 2 / (2 * noise**2 + 0.03**2))
        shared = np.isfinite(terms)
        total, count = np.where(shared, terms, 0).sum(axis=-1), shared.sum(axis=-1)
        return np.where(count > 0, total / np.maximum(count, 1), np.inf)

    def _band_index(self, bands: np.ndarray) -> _Cells:
        assert self.brightness is not None
        indexes, key = self._band_indexes, tuple(bands.tolist())
        if (index := indexes.get(key)) is None:
            if len(indexes) * len(self) > 4_000_000:
                indexes.clear()
            index = indexes[key] = _Cells(self.brightness[:, bands], self.rounding)
        return index

    @cached_property
    def _band_indexes(self) -> dict[tuple[int, ...], _Cells]:
        return {}

    @cached_property
    def _measured(self) -> np.ndarray:
        assert self.brightness is not None
        return np.isfinite(self.brightness)

    @cached_property
    def _best_bands(self) -> np.ndarray:
        """The most complete first. Half of the rows must have a band for it to be a key."""
        counts = self._measured.sum(axis=0)
        order = np.argsort(-counts, kind="stable")[:64]
        return order[: max((2 * counts > len(self)).sum(), LEAST_BANDS)]

    @cached_property
    def _print_index(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.prints, return_index=True)

    @cached_property
    def _id_index(self) -> IdIndex:
        assert self.ids is not None
        return IdIndex(self.ids, "the training sources")

    @cached_property
    def _declinations(self) -> np.ndarray:
        assert self.sky is not None
        return np.sort(np.append(self.sky[:, 1], np.nan))

    @cached_property
    def _sky_index(self) -> _Cells:
        assert self.sky is not None
        return _Cells(unit_vectors(*self.sky.T), self.radius_arcsec * ARCSEC)


def fingerprints(sources: Sources) -> np.ndarray:
    """A 64-bit hash of each source's measured fluxes; 0 if it has none."""
    flux = np.where(sources.state == Cell.MEASURED, sources.flux, 0).astype(np.float32)
    return flux.view(np.uint32).astype(np.uint64) @ _multipliers(flux.shape[1])


def originals_of(sources: Sources, known: KnownSources) -> np.ndarray:
    """For each of the spectroscopic rows that `known` was made from, the first of its source."""
    return first_of_group(len(sources), known.repeats(sources.z_spec, sources, False))


def first_of_group(n_rows: int, pairs: Pairs) -> np.ndarray:
    """For each row, the lowest row that a chain of the pairs links it to."""
    first = np.arange(n_rows)
    while (first[pairs[0]] != first[pairs[1]]).any():
        lowest = np.minimum(first[pairs[0]], first[pairs[1]])
        for rows in pairs:
            np.minimum.at(first, rows, lowest)
        first = first[first]
    return first


class _Cells:
    """Finds the points within `reach` on every axis, and a few more, by one search for each.

    A point is listed in every cell that its reach touches. A crowded cell, as where all rows share
    one made-up position, tells nobody apart and gives no candidates.
    """

    MOST_IN_A_CELL = 64

    def __init__(self, points: np.ndarray, reach: float) -> None:
        self._side = 4 * reach
        rows = np.flatnonzero(np.isfinite(points).all(axis=1))
        low = self._cell(points[rows] - reach)
        straddles = self._cell(points[rows] + reach) != low
        keys, owners = [], []
        for step in map(np.array, product((0, 1), repeat=points.shape[1])):
            touching = straddles[:, step == 1].all(axis=1)
            keys.append(self._key(low[touching] + step))
            owners.append(rows[touching])
        order = np.argsort(listed := np.concatenate(keys), kind="stable")
        self._rows = np.concatenate(owners)[order].astype(np.int32)
        self._keys, self._starts, counts = np.unique(
            listed[order], return_index=True, return_counts=True
        )
        self._counts = np.where(counts > self.MOST_IN_A_CELL, 0, counts)

    def candidates(self, points: np.ndarray) -> Pairs:
        """Pairs of a row of `points`, which are finite, and a row of the indexed ones."""
        if not len(self._keys):
            return _join()
        keys = self._key(self._cell(points))
        cells = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        counts = np.where(self._keys[cells] == keys, self._counts[cells], 0)
        theirs = np.repeat(np.arange(len(points)), counts)
        offsets = self._starts[cells] - (np.cumsum(counts) - counts)
        return theirs, self._rows[offsets[theirs] + np.arange(len(theirs))]

    def _cell(self, points: np.ndarray) -> np.ndarray:
        return np.floor(points.astype(np.float64) / self._side).astype(np.int64)

    @staticmethod
    def _key(cells: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(cells).view(np.uint64) @ _multipliers(cells.shape[1])


def _beyond_chance(gaps: np.ndarray) -> float:
    """The widest redshift gap within which look-alikes are five times commoner than by chance.

    In a large sample of one kind of galaxy, strangers agree in every band.
    """
    density = ((gaps >= 0.01) & (gaps < 0.03)).sum() / 0.02
    limits = (0.01, 0.002, 5e-4)
    return next((g for g in limits if ((gaps > 0) & (gaps < g)).sum() >= 5 * density * g), 0.0)


def _multipliers(count: int) -> np.ndarray:
    return np.cumprod(np.full(count, 0x9E3779B97F4A7C15, np.uint64))


def _photometry(sources: Sources, softening: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scaled = np.where(sources.state == Cell.MEASURED, sources.flux, np.nan) / softening
    scaled = scaled.clip(-1e18, 1e18).astype(np.float32)
    noise = np.minimum(sources.error / softening, 1e18).astype(np.float32) / np.sqrt(1 + scaled**2)
    return np.arcsinh(scaled), noise


def _sky(sources: Sources) -> np.ndarray | None:
    if not {"ra", "dec"} <= sources.columns.keys():
        return None
    if any(sources.columns[name].dtype.kind not in "fiu" for name in ("ra", "dec")):
        return None
    sky = np.column_stack([sources.numbers("ra"), sources.numbers("dec")])
    sky[~np.isfinite(sky).all(axis=1)] = np.nan
    return sky


def _arcsec(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.linalg.norm(unit_vectors(*one.T) - unit_vectors(*other.T), axis=1) / ARCSEC


def _only(pairs: Pairs, kept: np.ndarray) -> Pairs:
    return pairs[0][kept], pairs[1][kept]


def _join(*parts: Pairs) -> Pairs:
    none = np.zeros(0, np.intp)
    theirs, ours = zip((none, none), *parts, strict=True)
    return np.concatenate(theirs), np.concatenate(ours)
