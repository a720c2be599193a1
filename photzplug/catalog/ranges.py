"""What a catalogue's bands and spectra can plausibly hold, learned from a sample of its rows.

A model keeps these ranges, so a row is judged alike whatever rows are read with it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from photzplug.catalog.rules import ReadingRules
from photzplug.data.markers import among

LEAST_ROWS = 10
HIGHEST_COMMON_Z = 3.0
_LEAST_PILE = 20


@dataclass(frozen=True)
class BandRange:
    """A band's usual `error`, usual `flux` and `bright` end, in microjansky.

    `fills` are numbers that its column repeats in place of a measurement, as the file has them.
    """

    error: float
    flux: float
    bright: float
    fills: tuple[float, ...] = ()

    @classmethod
    def learn(cls, values: np.ndarray, flux: np.ndarray, error: np.ndarray) -> BandRange | None:
        """The range of a band's measured cells, or None if there are too few.

        Args:
            values: The cells as the file has them.
            flux: Their fluxes.
            error: The errors of those fluxes.
        """
        # A fill value then counts once, even if most rows hold it.
        distinct, first, counts = np.unique(values, return_index=True, return_counts=True)
        flux, error = flux[first], error[first]
        clear = flux > ReadingRules().clear_snr * error
        if clear.sum() < LEAST_ROWS:  # a band that detects next to nothing
            clear = flux > 0
        if clear.sum() < LEAST_ROWS:
            return None
        noise, usual = float(np.median(error[clear])), float(np.median(flux[clear]))
        # Some surveys give every non-detection the band's limit, which is then near the truth.
        at_limit = (flux > -0.1 * noise) & (flux < 5 * error) & (error > noise / 3)
        extreme = np.abs(flux) > 20 * noise
        fills = _piled_up(distinct, counts, extreme) & (extreme | ~at_limit) & (distinct != 0)
        ordered = np.sort(flux[clear & ~fills])
        bright = ordered[-3 - len(ordered) // 200]
        return cls(noise, usual, float(bright), tuple(distinct[fills].tolist()))


@dataclass(frozen=True)
class RedshiftRange:
    """A spectroscopic redshift is a marker if it is in `fills`, or round and above `reach`."""

    reach: float | None = None
    fills: tuple[float, ...] = (9.0, 10.0)

    @classmethod
    def learn(cls, z: np.ndarray) -> RedshiftRange:
        """The range of some spectra. A value such as 10.603 is real, however far from the rest."""
        distinct, counts = np.unique(z, return_counts=True)
        measured = ~_is_multiple(distinct, 0.5)
        if measured.sum() < LEAST_ROWS:
            return cls()
        # The spectra reach as far as they go on without a gap of a fifth in 1 + z.
        upper = distinct[measured][int(0.9 * (measured.sum() - 1)) :]
        reaches = 1.2 * (1 + upper) - 1
        reach = float(reaches[np.argmax(np.append(upper[1:] > reaches[:-1], True))])
        fills = (distinct > reach) & (counts >= 3) & _is_multiple(distinct, 0.01)
        for place in np.flatnonzero(_is_multiple(distinct, 1) & (distinct > HIGHEST_COMMON_Z)):
            nearby = counts[measured & (np.abs(distinct - distinct[place]) < 0.25)]
            fills[place] |= counts[place] >= 5 + 5 * nearby.max(initial=0)
        for place in np.flatnonzero(_is_placeholder(distinct) & (counts >= _LEAST_PILE)):
            # Redshifts of one or two decimals pile up too, but so do their neighbours.
            apart = np.abs(distinct - distinct[place])
            nearby = counts[(apart > 1e-6) & (apart < 0.11)]
            fills[place] |= counts[place] >= 10 * nearby.max(initial=0)
        return cls(max(reach, HIGHEST_COMMON_Z), tuple(distinct[fills].tolist()))

    def is_marker(self, z: np.ndarray) -> np.ndarray:
        marked = among(z, self.fills)
        if self.reach is not None and len(high := np.flatnonzero(z > self.reach)):
            marked[high] |= _is_multiple(z[high], 0.5)
        return marked


@dataclass(frozen=True)
class Ranges:
    """The ranges of one catalogue. Of a band that has none, only the impossible is refused."""

    bands: dict[str, BandRange] = field(default_factory=dict)
    z_spec: RedshiftRange = RedshiftRange()
    rules: ReadingRules = field(default_factory=ReadingRules)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Ranges:
        def fields(entry: Mapping[str, Any]) -> dict[str, Any]:
            return {**entry, "fills": tuple(entry.get("fills", ()))}

        bands = {name: BandRange(**fields(band)) for name, band in saved.get("bands", {}).items()}
        z_spec = RedshiftRange(**fields(saved.get("z_spec", {})))
        return cls(bands, z_spec, ReadingRules(**saved.get("rules", {})))


class Screen:
    """Finds the cells that lie far beyond their band's range."""

    def __init__(self, names: Sequence[str], ranges: Ranges) -> None:
        self._rules = ranges.rules
        known = [ranges.bands.get(name) for name in names]
        self._fills = {place: band.fills for place, band in enumerate(known) if band and band.fills}
        self._usual = np.array([band.flux if band else np.nan for band in known])
        limits = np.array([_limits(band, ranges.rules) for band in known]).reshape(-1, 5).T
        self._quietest, self._noisiest, self._lowest, self._bright, self._brightest = limits

    def wild(self, values: np.ndarray, flux: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Which cells are no measurement. Arrays are (rows, bands); `values` are the file's own."""
        odd = (error < self._quietest) | (error > self._noisiest)
        odd |= (flux < self._lowest) | (flux > self._bright)
        if len(rows := np.flatnonzero(odd.any(axis=1))):
            odd[rows] = self._judge(values[rows], flux[rows], error[rows])
        for place, fills in self._fills.items():
            odd[:, place] |= among(values[:, place], fills)
        return odd

    def _judge(self, values: np.ndarray, flux: np.ndarray, error: np.ndarray) -> np.ndarray:
        size = np.maximum(np.abs(flux), error)
        wild = (size < self._quietest) | (flux > self._brightest)
        wild |= (error > self._noisiest) & ~(flux > self._rules.clear_snr * error)
        wild |= flux < np.minimum(self._lowest, -self._rules.negative_snr * error)
        # A really bright source is bright in another band too, and not by the very same number.
        excess = np.where(wild, np.nan, size / self._usual)
        rows, bands = np.nonzero((flux > self._bright) & ~wild)
        others = np.where(values[rows] == values[rows, bands, None], np.nan, excess[rows])
        runner_up = np.fmax.reduce(others, axis=1, initial=np.nan)
        wild[rows, bands] = excess[rows, bands] > self._rules.lone_excess * np.maximum(runner_up, 1)
        return wild


def _limits(band: BandRange | None, rules: ReadingRules) -> tuple[float, ...]:
    """The least and greatest error, the lowest flux, and the fluxes that are odd and impossible."""
    stars, margin = rules.brightest_stars, rules.bright_margin
    if band is None:
        return rules.least_error, stars, -stars, margin * stars, margin * stars
    errors = (band.error * x for x in (rules.quietest, rules.noisiest, -rules.most_negative))
    return *errors, band.bright, max(stars, margin * band.bright)


def _piled_up(distinct: np.ndarray, counts: np.ndarray, extreme: np.ndarray) -> np.ndarray:
    """The values that far more rows share than chance, or the column's rounding, explains."""

    def of_neighbours(quantity: np.ndarray) -> np.ndarray:
        def total(terms: np.ndarray) -> np.ndarray:
            return np.convolve(terms, [1] * 5 + [0] + [1] * 5)[5:-5]

        return total(quantity) / total(np.ones(len(quantity)))

    whole = distinct == np.round(distinct)
    piled = counts >= 8 + 5 * of_neighbours(counts)
    piled |= (
        (counts >= 3) & extreme & whole & (np.abs(distinct) >= 100) & (of_neighbours(whole) < 0.25)
    )
    # Many piles mean that a part of the catalogue is rounded more coarsely.
    return piled & (piled.sum() <= 4)


def _is_placeholder(z: np.ndarray) -> np.ndarray:
    """Numbers that people choose to stand for no redshift. A pile at any other may be a cluster."""
    chosen = _is_multiple(z, 0.5) | among(z, (0.005, 0.01, 0.1))
    chosen |= _is_multiple(z + 0.01, 1) | _is_multiple(z + 0.001, 1)
    return chosen | (_is_multiple(z, 0.01) & (z > HIGHEST_COMMON_Z))


def _is_multiple(z: np.ndarray, step: float) -> np.ndarray:
    """As nearly as single precision can say."""
    return np.abs(z - step * np.round(z / step)) <= 1e-7 * z
