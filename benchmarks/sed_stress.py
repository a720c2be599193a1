"""The SED model's accuracy with few rows, spoiled cells and spoiled bands.

python -m benchmarks.sed_stress [FIELD ...]
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.sed_accuracy import calibrated, describe, row_scores, with_spectra
from photzplug import Cell, Sources
from photzplug.plugins.sed import diagnostics
from photzplug.plugins.sed.population import Population
from tools import refine, refine_fields
from tools.refine_fields import Field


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
    parser.add_argument("fields", nargs="*", default=["hdfn", "stripe82", "atlas", "jwst"])
    options = parser.parse_args()
    fields = refine_fields.load_all()
    refinery = refine.Refinery(Population.load(refine.MOCK), fields)
    for name in options.fields:
        stress(fields[name], refinery.refine([name]))


if __name__ == "__main__":
    main()
