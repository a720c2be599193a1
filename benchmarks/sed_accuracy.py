"""The SED model's accuracy on each field, with a population that never saw it or its sources.

python -m benchmarks.sed_accuracy [FIELD ...] [--spectra N ...]
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from photzplug import Sources
from photzplug.plugins.sed import calibration, learning
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.photometry import Photometry
from photzplug.plugins.sed.population import Population
from photzplug.plugins.sed.settings import Settings
from tools import refine, refine_fields
from tools.refine_fields import Field

# The settings were chosen on the first four; `Settings` names the few that saw the next two.
FIELDS = ("stripe82", "atlas", "jwst", "zfourge", "hdfn", "cosmos2020", "stripe82x")
N_SPLITS = 3
N_BOOTSTRAPS = 300


def calibrated(field: Field, population: Population, seed: int = 0) -> tuple[SedModel, Photometry]:
    """The model of a field whose redshifts are all hidden, and the rows that it calibrated on."""
    rng = np.random.default_rng(seed)
    sources = replace(field.sources, z_spec=np.full(len(field.sources), np.nan))
    model = calibration.uncalibrated(sources, sources.filters, population, Settings())
    survey = calibration.sample(model, sources, rng)
    return calibration.self_calibrate(model, survey, rng), survey


def with_spectra(field: Field) -> np.ndarray:
    sources = field.sources
    return np.flatnonzero((sources.z_spec > learning.MIN_REDSHIFT) & ~sources.excluded)


def row_scores(model: SedModel, sources: Sources) -> np.ndarray:
    """Each row's error in z1_median / (1 + z), and its PIT."""
    pdfs, z = model.predict(sources)[0], sources.z_spec
    return np.array([(pdfs.summarise()["z1_median"] - z) / (1 + z), pdfs.scores(z)["pit"]])


def describe(scores: np.ndarray) -> str:
    """Table cells, with errors from resampling the rows. `scores` is (2, splits, rows)."""

    def measure(rows: np.ndarray) -> list[float]:
        error, pit = scores[:, :, rows][:, np.isfinite(scores[0][:, rows])]
        shares = abs(error) > 0.2, abs(pit - 0.5) < 0.34, abs(pit - 0.5) < 0.45
        return [1.48 * np.median(abs(error)), *(100 * np.mean(share) for share in shares)]

    n_rows, rng = scores.shape[2], np.random.default_rng(0)
    errors = np.std([measure(rng.integers(n_rows, size=n_rows)) for _ in range(N_BOOTSTRAPS)], 0)
    cells = zip(measure(np.arange(n_rows)), errors, (4, 1, 0, 0), strict=True)
    return " | ".join(f"{value:.{n}f} ± {error:.{n}f}" for value, error, n in cells)


def samples(field: Field, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    sources = field.sources[rows]
    if field.name == "stripe82":
        yield "stripe82 quasars", sources.populations["optical_agn"]
        yield "stripe82 galaxies", ~sources.populations["optical_agn"]
    else:
        yield field.name, np.ones(len(rows), bool)
    if field.name == "jwst":
        yield "jwst, z > 7", sources.z_spec > 7


def score(field: Field, population: Population, counts: list[int]) -> None:
    model, survey = calibrated(field, population)
    rows = with_spectra(field)
    results = {"none": row_scores(model, field.sources[rows])[:, None]}
    for count in (count for count in counts if count <= len(rows) / 2):
        scores = results[str(count)] = np.full((2, N_SPLITS, len(rows)), np.nan)
        for split in range(N_SPLITS):
            rng = np.random.default_rng(split)
            seen, hidden = np.split(rng.permutation(len(rows)), [count])
            spectra = learning.Spectra.of(model, field.sources[rows[seen]], rng)
            learned = learning.learn(model, spectra, survey, rng)
            scores[:, split, hidden] = row_scores(learned, field.sources[rows[hidden]])
    for name, mask in samples(field, rows):
        for label, scores in results.items():
            print(f"| {name} | {mask.sum()} | {label} | {describe(scores[:, :, mask])} |")
    if "z_published" in field.table.colnames:
        z = field.sources.z_spec[rows]
        errors = (np.asarray(field.table["z_published"])[rows] - z) / (1 + z)
        cells = describe(np.array([[errors], [errors]])).split(" | ")[:2]
        print(f"| {field.name}, published | {len(rows)} | | {' | '.join(cells)} | | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fields", nargs="*", default=FIELDS)
    parser.add_argument("--spectra", nargs="*", type=int, default=[100])
    options = parser.parse_args()
    fields = refine_fields.load_all()
    refinery = refine.Refinery(Population.load(refine.MOCK), fields)
    print("| Sample | Rows | Spectra | σ_NMAD | Outliers, % | In 68% | In 90% |")  # noqa: RUF001
    print("|---|--:|--:|---|---|---|---|")
    for name in options.fields:
        score(fields[name], refinery.refine([name]), options.spectra)


if __name__ == "__main__":
    main()
