"""Radio luminosities."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from photzplug import (
    ConfigError,
    Deriver,
    InputError,
    Outcome,
    OutputColumn,
    Sources,
    Survey,
    Wanted,
    hookimpl,
)
from photzplug.toolkit import distance_table, is_marker, microjansky, radio_luminosity

COLUMN = "log_radio_luminosity"
OTHER_SIGN = (0.5, 1.0)  # the usual indices of those who write S ~ frequency^-index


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
        if OTHER_SIGN[0] <= self.spectral_index <= OTHER_SIGN[1]:
            raise ConfigError(
                f"radio.spectral_index = {self.spectral_index:g} is a flux that rises with "
                f"frequency. For synchrotron emission, write {-self.spectral_index:g}"
            )
        self.distances_ = distance_table(self.cosmology)
        self.overruled_ = survey.sources.units.get(self.flux, "") if self.unit else ""
        self.microjansky_ = self._stated(survey.sources) or microjansky(self.unit or "") or 1e3

    def derive(self, outcome: Outcome) -> dict[str, np.ndarray]:
        sources, flux = outcome.sources, np.full(len(outcome.sources), np.nan)
        if self.flux in sources.columns:
            size = self._stated(sources) or self.microjansky_
            given = sources.numbers(self.flux)
            detected = (given > 0) & ~is_marker(given)
            flux[detected] = given[detected] * size / 1e3
        z = outcome.redshifts("z_best", "z_l68", "z_u68").T
        values = np.log10(radio_luminosity(flux, z, self.spectral_index, self.distances_))
        # Luminosity is monotonic in redshift, so its percentiles lie at those of P(z).
        found = values[0], np.minimum(*values[1:]), np.maximum(*values[1:])
        return dict(zip((column.name for column in self.output_columns()), found, strict=True))

    def _stated(self, sources: Sources) -> float | None:
        """The size in microjansky of the unit that the catalogue states, if it does."""
        stated = sources.units.get(self.flux, "")
        size = microjansky(stated)
        if size is None and stated != self.overruled_ and stated.strip("- "):
            raise InputError(
                f"the radio flux {self.flux!r} is in {stated}, which is no flux density. Give "
                'another column or, if the file is wrong, fit with radio.unit, as in unit = "mJy"'
            )
        return size
