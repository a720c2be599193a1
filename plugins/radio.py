"""Radio luminosities."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from photzplug import Deriver, Outcome, OutputColumn, Survey, Wanted, hookimpl
from photzplug.toolkit import distance_table, is_marker, microjansky, radio_luminosity

COLUMN = "log_radio_luminosity"


@hookimpl
def photzplug_derivers() -> list[type[Deriver]]:
    return [RadioLuminosity]


@dataclass
class RadioLuminosity(Deriver):
    """The radio luminosity at `z_best`, with the interval that P(z) gives it.

    Attributes:
        flux: The column of flux densities. A catalogue that lacks it gets NaN.
        frequency_mhz: That of the flux, and of the luminosity in the rest frame.
        unit: The column's, where a catalogue states none. By default the first catalogue's, or mJy.
        spectral_index: The index in S ~ frequency^index.
        cosmology: As in `[derived]`.
    """

    name = "radio_luminosity"

    flux: str = "radio_flux"
    frequency_mhz: float = 1400.0
    unit: str | None = None
    spectral_index: float = -0.7
    cosmology: str | dict[str, Any] | None = None

    @classmethod
    def propose(cls, wanted: Wanted) -> Mapping[str, Any] | None:
        return {**wanted.radio, "cosmology": wanted.cosmology} if wanted.radio else None

    def output_columns(self) -> list[OutputColumn]:
        meaning = f"log10 of the luminosity in W/Hz, at rest {self.frequency_mhz:g} MHz"
        return OutputColumn(COLUMN, description=meaning, ucd="phys.luminosity;em.radio").with_68()

    def prepare(self, survey: Survey) -> None:
        self.distances_ = distance_table(self.cosmology)
        stated = survey.sources.units.get(self.flux, "")
        self.microjansky_ = microjansky(stated) or microjansky(self.unit or "") or 1e3

    def derive(self, outcome: Outcome) -> dict[str, np.ndarray]:
        sources, flux = outcome.sources, np.full(len(outcome.sources), np.nan)
        if self.flux in sources.columns:
            size = microjansky(sources.units.get(self.flux, "")) or self.microjansky_
            given = sources.numbers(self.flux)
            detected = (given > 0) & ~is_marker(given)
            flux[detected] = given[detected] * size / 1e3
        # Luminosity rises with redshift, so its percentiles lie at those of P(z).
        z = outcome.redshifts("z_best", "z_l68", "z_u68").T
        values = np.log10(radio_luminosity(flux, z, self.spectral_index, self.distances_))
        return dict(zip((column.name for column in self.output_columns()), values, strict=True))
