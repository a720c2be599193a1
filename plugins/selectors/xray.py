"""AGN by their X-ray emission."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from photzplug import Cell, ConfigError, InputError, Selector, Sources
from photzplug.toolkit import columns_named, find_filter, is_marker, usable_numbers

_LIGHT_SPEED = 2.998e14  # microns a second
_AB_FLUX = 3.631e-20  # erg/s/cm²/Hz at magnitude 0
_AB_MICROJANSKY = 3.631e9
_BRIGHTEST = 1e-6  # erg/s/cm², above any source in the sky but the Sun
_LIMIT_SIGMA = 2.0
_FLUX_NAMES = r"f_?x(_\w+)?", r"(\w+_)?x_?(ray)?_flux(_\w+)?", r"flux_x_?(ray)?(_\w+)?"


@dataclass
class Xray(Selector):
    """X-ray sources that are bright for their magnitude, or hard.

    X/O = log10(fX) + 0.4 m + `constant` must pass `min_xo`, where fX is `flux` times `flux_unit`
    in erg/s/cm² and m is the AB magnitude in `band`, by default the reference band. Or else the
    ratio H/S of hard to soft counts must pass `min_band_ratio`. `hardness_kind` says whether the
    `hardness` column holds H/S ("ratio") or (H-S)/(H+S) ("normalised").
    """

    name = "xray"
    flux: str
    hardness: str | None = None
    hardness_kind: Literal["ratio", "normalised"] | None = None
    flux_unit: Annotated[float, Field(gt=0)] = 1.0
    band: str | None = None
    constant: float | None = None
    min_xo: float = -1.0
    min_band_ratio: Annotated[float, Field(ge=0)] = 0.8

    def __post_init__(self) -> None:
        if (self.hardness is None) != (self.hardness_kind is None):
            raise ValueError(
                'give `hardness` with its `hardness_kind`: "ratio" for H/S, or "normalised" for '
                "(H-S)/(H+S)"
            )

    @classmethod
    def propose(
        cls, bands: Sequence[str], columns: Mapping[str, np.ndarray]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """`xray_agn`, for each of the `columns` that is named as an X-ray flux."""
        for name in columns_named(columns, *_FLUX_NAMES):
            if "err" not in name.lower() and len(usable_numbers(columns[name])):
                yield "xray_agn", {"flux": name}

    def required_columns(self) -> Sequence[str]:
        """The X-ray flux, and the hardness if there is one."""
        return (self.flux, self.hardness) if self.hardness else (self.flux,)

    def select(self, sources: Sources) -> np.ndarray:
        """Which `sources` are detected in X-rays, and are bright for their magnitude or hard."""
        flux = self._xray_flux(sources)
        return (flux > 0) & (self._bright(flux, sources) | self._hard(sources))

    def _xray_flux(self, sources: Sources) -> np.ndarray:
        given = sources.numbers(self.flux)
        flux = np.where(is_marker(given), np.nan, given * self.flux_unit)
        logarithm = (flux > -20) & (flux < -10)
        if (wrong := (flux > _BRIGHTEST) | logarithm).any():
            raise InputError(
                f"column {self.flux!r} holds {given[wrong][0]:g}, which is no X-ray flux in "
                "erg/s/cm². Give a flux, not its logarithm, and its `flux_unit`, such as 1e-14"
            )
        return flux

    def _bright(self, flux: np.ndarray, sources: Sources) -> np.ndarray:
        band = self.band or sources.reference_band
        if band is None:
            raise ConfigError("the xray selector needs an optical band in [bands]")
        (place,) = sources.band_indices([band])
        # A source too faint to be seen is judged by its limit, and passes if it has none.
        limit = np.nan_to_num(_LIMIT_SIGMA * sources.error[:, place])
        optical = np.where(sources.detected[:, place], sources.flux[:, place], limit)
        least = 10 ** (self.min_xo - self._constant(band)) * optical / _AB_MICROJANSKY
        return (flux > least) & (sources.state[:, place] != Cell.NOT_OBSERVED)

    def _constant(self, band: str) -> float:
        """Minus the logarithm of the flux through the whole band at magnitude 0."""
        if self.constant is not None:
            return self.constant
        known = find_filter(band)
        if known is None:
            raise ConfigError(
                f"the xray selector does not know the width of band {band!r}: give its `constant` "
                "(5.6 suits an i band), or another `band`"
            )
        return float(-np.log10(_AB_FLUX * _LIGHT_SPEED * known.width / known.wavelength**2))

    def _hard(self, sources: Sources) -> np.ndarray:
        if self.hardness is None:
            return np.zeros(len(sources), bool)
        hardness, least = sources.numbers(self.hardness), self.min_band_ratio
        if self.hardness_kind == "normalised":
            return (hardness > (least - 1) / (least + 1)) & (hardness <= 1)
        return (hardness > least) & ~is_marker(hardness)
