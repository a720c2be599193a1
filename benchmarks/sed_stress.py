"""The SED model's speed, and its accuracy with few rows, spoiled cells and spoiled bands.

python -m benchmarks.sed_stress [FIELD ...]
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace
from time import process_time

import numpy as np

from benchmarks.sed_accuracy import calibrated, describe, row_scores, with_spectra
from photzplug import Cell, Sources
from photzplug.plugins.sed import diagnostics, learning
from photzplug.plugins.sed.population import Population
from tools import refine, refine_fields
from tools.refine_fields import Field

TIMED_CELLS = 200_000
MOST_BANDS_STRESSED = 12


def time_field(field: Field) -> None:
    population, rng = Population.load(), np.random.default_rng(0)
    start = process_time()
    model, survey = calibrated(field, population)
    model.predict(field.sources[:1])
    prepared = process_time()
    spectra = learning.Spectra.of(model, field.sources[with_spectra(field)[:2000]], rng)
    learning.learn(model, spectra, survey, rng)
    learned = process_time()
    n_bands = len(field.sources.filters)
    sources = field.sources[rng.integers(len(field.sources), size=TIMED_CELLS // n_bands)]
    predicting = process_time()
    model.predict(sources)
    print(
        f"{field.name}: {n_bands} bands, set-up {prepared - start:.1f} s, {len(spectra.u)} spectra "
        f"{learned - prepared:.1f} s, {len(sources) / (process_time() - predicting):,.0f} rows/s"
    )


def spoiled_cells(sources: Sources, rng: np.random.Generator) -> Iterator[tuple[str, Sources]]:
    """One detected cell of every row is changed."""
    cells = np.arange(len(sources)), (rng.random(sources.flux.shape) * sources.detected).argmax(1)
    state, flux = sources.state.copy(), sources.flux.copy()
    state[cells] = Cell.NOT_OBSERVED
    flux[cells] *= rng.choice([0, 0.1, 3, 10], len(sources))
    yield "a cell missing", replace(sources, state=state)
    yield "a cell times 0, 0.1, 3 or 10", replace(sources, flux=flux)


def changed_surveys(sources: Sources) -> Iterator[tuple[str, Sources]]:
    bands = list(sources.filters)
    band = bands[len(bands) // 2]
    factors = np.where(np.array(sources.bands) == band, 10, 1)
    flux, error = sources.flux * factors, sources.error * factors
    yield f"{band} 2.5 mag off", replace(sources, flux=flux, error=error)
    wrong = {**sources.filters, band: sources.filters[bands[len(bands) // 2 - 2]]}
    yield f"{band} with a wrong curve", replace(sources, filters=wrong)


def stress(field: Field, population: Population) -> None:
    def show(label: str, scores: np.ndarray, named: object = "") -> None:
        print(f"| {field.name} | {label} | {describe(scores[:, None])} | {named} |", flush=True)

    rng, rows = np.random.default_rng(0), with_spectra(field)
    model = calibrated(field, population)[0]
    show("as it is", row_scores(model, field.sources[rows]))
    for label, sources in spoiled_cells(field.sources[rows], rng):
        show(label, row_scores(model, sources))
    few = replace(field, sources=field.sources[rng.permutation(len(field.sources))[:30]])
    show("calibrated on 30 rows", row_scores(calibrated(few, population)[0], field.sources[rows]))
    for label, sources in changed_surveys(field.sources):
        model = calibrated(replace(field, sources=sources), population)[0]
        named = ", ".join(note.split()[1] for note in diagnostics.irreconcilable(model))
        show(label, row_scores(model, sources[rows]), named)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "fields", nargs="*", default=["hdfn", "stripe82", "atlas", "jwst", "zfourge"]
    )
    parser.add_argument("--only-time", action="store_true")
    options = parser.parse_args()
    fields = refine_fields.load_all()
    for name in options.fields:
        time_field(fields[name])
    refinery = refine.Refinery(Population.load(refine.MOCK), fields)
    for name in [] if options.only_time else options.fields:
        if len(fields[name].sources.filters) <= MOST_BANDS_STRESSED:
            stress(fields[name], refinery.refine([name]))


if __name__ == "__main__":
    main()
