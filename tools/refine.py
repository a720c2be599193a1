"""Refine the mock population on public spectra, and write the population that photzplug ships.

python -m tools.refine [--without FIELD ...] [-o FILE]
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from photzplug.plugins.sed import calibration, learning
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.population import SHIPPED, Population
from photzplug.plugins.sed.settings import Settings
from tools import refine_fields
from tools.refine_fields import Field

MOCK = SHIPPED.with_name("mock.npz")
# The most spectra to take from each field, so that the largest does not drown the others.
# boss is left out: its spectra were chosen by colour, which would bias the SEDs.
SPECTRA = {
    "stripe82": 2100, "atlas": 1000, "quasars": 3000, "stripe82x": 900, "zfourge": 500,
    "jwst": 3000, "hdfn": 200, "cosmos2020": 100,
}  # fmt: skip
# The offsets are fitted afresh, since self-calibration used the unrefined mock.
SETTINGS = Settings(shared_shift=0.5, offset_refit=1.0, stages=2)
ROUNDS, STEPS = 2, 3


class Refinery:
    """Calibrates each field once, however many populations are then made."""

    def __init__(
        self, mock: Population, fields: Mapping[str, Field], settings: Settings = SETTINGS
    ) -> None:
        self.mock, self.fields, self.settings = mock, fields, settings
        self._models: dict[str, SedModel] = {}

    def refine(self, without: Sequence[str] = ()) -> Population:
        """A population that has seen neither these fields nor any of their sources."""
        names = [name for name in SPECTRA if name not in without]
        models = [self._calibrated(name) for name in names]
        starts = [m.changed(offsets=0 * m.parameters.offsets) for m in models]
        samples = [self._spectra(name, without) for name in names]
        for _ in range(ROUNDS):
            matches = [sample.match(model) for sample, model in zip(samples, models, strict=True)]
            for step in range(STEPS):
                models = learning.improve(models, starts, samples, matches, spreads=step > 0)
        found = models[0].parameters
        return replace(
            self.mock, shift=found.shift, evolution=found.evolution, covariance=found.covariance
        )

    def _calibrated(self, name: str) -> SedModel:
        if name not in self._models:
            field, rng = self.fields[name], np.random.default_rng(0)
            sources = field.sources[np.isfinite(field.sources.z_spec)]
            model = calibration.uncalibrated(sources, sources.filters, self.mock, self.settings)
            survey = calibration.sample(model, sources, rng)
            self._models[name] = calibration.self_calibrate(model, survey, rng)
        return self._models[name]

    def _spectra(self, name: str, without: Sequence[str]) -> learning.Spectra:
        field, rng = self.fields[name], np.random.default_rng(0)
        rows = np.isfinite(field.sources.z_spec)
        rows &= ~refine_fields.withheld(field, self.fields, without)
        chosen = rng.permutation(np.flatnonzero(rows))[: SPECTRA[name]]
        return learning.Spectra.of(self._calibrated(name), field.sources[chosen], rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--without", nargs="+", default=[], choices=refine_fields.NAMES)
    parser.add_argument("--fields", type=Path, default=refine_fields.FOLDER)
    parser.add_argument("--mock", type=Path, default=MOCK)
    parser.add_argument("-o", "--output", type=Path)
    options = parser.parse_args()
    if options.without and options.output is None:
        parser.error("--without needs -o: the shipped population is refined on every field")
    refinery = Refinery(Population.load(options.mock), refine_fields.load_all(options.fields))
    refinery.refine(options.without).save(options.output or SHIPPED)


if __name__ == "__main__":
    main()
