"""AGN by their mid-infrared colours. A source must be detected in every band that a cut uses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from photzplug import ConfigError, Selector, Sources
from photzplug.toolkit import find_filter

IRAC = ("ch1", "ch2", "ch3", "ch4")
WISE = ("w1", "w2")

FourBands = Annotated[tuple[str, ...], Field(min_length=4, max_length=4)]
TwoBands = Annotated[tuple[str, ...], Field(min_length=2, max_length=2)]


@dataclass
class Donley(Selector):
    """Infrared AGN by the IRAC colours of Donley et al. (2012).

    `bands` are those at 3.6, 4.5, 5.8 and 8.0 microns; by default they are told by their names.
    """

    name = "donley"
    bands: FourBands | None = None

    @classmethod
    def propose(
        cls, bands: Sequence[str], columns: Mapping[str, np.ndarray]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """`ir_agn`, if `bands` has the four of IRAC."""
        return _proposal(bands, IRAC)

    def select(self, sources: Sources) -> np.ndarray:
        """Which `sources` lie in the box and have rising fluxes (the paper's equations 1 and 2)."""
        f36, f45, f58, f80 = _fluxes(sources, _places(sources, self.bands, IRAC)).T
        x, y = np.log10(f58 / f36), np.log10(f80 / f45)
        rising = (f36 < f45) & (f45 < f58) & (f58 < f80)
        return (x >= 0.08) & (y >= 0.15) & (np.abs(y - 1.21 * x) <= 0.27) & rising


@dataclass
class Stern2005(Selector):
    """Infrared AGN in the IRAC wedge of Stern et al. (2005).

    `bands` are those at 3.6, 4.5, 5.8 and 8.0 microns; by default they are told by their names.
    """

    name = "stern2005"
    bands: FourBands | None = None

    def select(self, sources: Sources) -> np.ndarray:
        """Which `sources` lie in the wedge of [3.6] - [4.5] against [5.8] - [8.0], in Vega."""
        ab = sources.magnitudes[:, _places(sources, self.bands, IRAC)]
        m36, m45, m58, m80 = _in_vega(ab, IRAC).T
        x, y = m58 - m80, m36 - m45
        return (x > 0.6) & (y > 0.2 * x + 0.18) & (y > 2.5 * x - 3.5)


@dataclass
class Stern2012(Selector):
    """Infrared AGN with W1 - W2 >= 0.8 in Vega magnitudes (Stern et al. 2012).

    The cut holds only where W2 is well detected: brighter than `faintest_w2` (AB; the default is
    the paper's 15.05 in Vega) and with a signal-to-noise ratio of `min_snr`.
    """

    name = "stern2012"
    bands: TwoBands | None = None
    faintest_w2: float = 18.389
    min_snr: Annotated[float, Field(ge=0)] = 5.0

    @classmethod
    def propose(
        cls, bands: Sequence[str], columns: Mapping[str, np.ndarray]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """`ir_agn`, if `bands` has W1 and W2."""
        return _proposal(bands, WISE)

    def select(self, sources: Sources) -> np.ndarray:
        """Which `sources` are red enough in W1 - W2, and well detected in W2."""
        places = _places(sources, self.bands, WISE)
        ab = sources.magnitudes[:, places]
        w1, w2 = _in_vega(ab, WISE).T
        clear = sources.flux[:, places[1]] >= self.min_snr * sources.error[:, places[1]]
        return (w1 - w2 >= 0.8) & (ab[:, 1] <= self.faintest_w2) & clear


def _proposal(bands: Sequence[str], filters: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    by_filter = {known.name: band for band in bands if (known := find_filter(band))}
    if all(name in by_filter for name in filters):
        yield "ir_agn", {"bands": [by_filter[name] for name in filters]}


def _in_vega(ab: np.ndarray, filters: Sequence[str]) -> np.ndarray:
    return ab - [known.vega_offset for known in map(find_filter, filters) if known]


def _fluxes(sources: Sources, places: list[int]) -> np.ndarray:
    return np.where(sources.detected[:, places], sources.flux[:, places], np.nan)


def _places(sources: Sources, given: Sequence[str] | None, filters: Sequence[str]) -> list[int]:
    """The bands that were given, or else those that are named after the filters."""
    if given is not None:
        return sources.band_indices(given)
    known = [(found := find_filter(band)) and found.name for band in sources.bands]
    if any(known.count(name) != 1 for name in filters):
        raise ConfigError(
            f"cannot tell which of the bands ({', '.join(sources.bands)}) are "
            f"{', '.join(filters)}; give the selector its `bands`, in that order"
        )
    return [known.index(name) for name in filters]
