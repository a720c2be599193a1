"""Absolute magnitudes and masses against a survey's own and a simulation's, and what they cost.

python -m benchmarks.derived zfourge [--population FILE]
python -m benchmarks.derived simulation    (needs the `population` extra)
python -m benchmarks.derived speed
"""

from __future__ import annotations

import argparse
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from astropy.table import Table, vstack

import photzplug
from benchmarks import derived_simulation
from photzplug.demo import write_field
from photzplug.demo.survey import simulate
from photzplug.plugins.sed.population import Population
from tools import refine, refine_fields

UVJ = {"U": "bessell_U", "V": "bessell_V", "J": "twomass_J"}
COLUMNS = [*(f"abs_mag_{name}" for name in UVJ), "log_mass"]
QUICK = {"fitting": {"folds": 2}, "derived": {"rest_frame": UVJ}, "workers": 1}


def offset_and_scatter(errors: np.ndarray) -> str:
    """The median and the NMAD, with errors from resampling the rows."""
    draws = np.vstack([errors, np.random.default_rng(0).choice(errors, (300, len(errors)))])
    median = np.median(draws, axis=1)
    scatter = 1.48 * np.median(abs(draws - median[:, None]), axis=1)
    return f"{median[0]:+.3f} ± {median.std():.3f} | {scatter[0]:.3f} ± {scatter.std():.3f}"


def zfourge(folder: Path, population: Path | None) -> None:
    if population is None:
        refinery = refine.Refinery(Population.load(refine.MOCK), refine_fields.load_all())
        refinery.refine(["zfourge"]).save(population := folder / "population.npz")
    field = refine_fields.FOLDER / "zfourge"
    estimators = {"sed": {"plugin": "sed", "population_file": str(population)}, "mixture": False}
    model = photzplug.fit(field / "filters.toml", estimators=estimators, **QUICK)
    ours, theirs = model.predict(field / "catalog.fits").columns, Table.read(field / "catalog.fits")
    published = [*(f"abs_{name}_published" for name in UVJ), "logmass_published"]
    spectra = (ours["z_spec"] > 0.002) & (theirs["star"] == 0)
    print("| Sample | Column | Rows | Without a value | Offset | Scatter |")
    print("|---|---|--:|--:|---|---|")
    for label, rows in {"all": spectra, "`use` = 1": spectra & (theirs["use"] == 1)}.items():
        for name, other in zip(COLUMNS, published, strict=True):
            errors = (ours[name] - np.ma.filled(theirs[other], np.nan))[rows]
            lost = np.isnan(errors)
            scores = offset_and_scatter(errors[~lost])
            print(f"| {label} | `{name}` | {rows.sum()} | {lost.sum()} | {scores} |")


def simulated_errors(catalog: dict[str, np.ndarray], truth: np.ndarray, bands: list[str]) -> Table:
    """Each galaxy's errors, and whether each of its intervals holds the truth."""
    settings = {b: {"flux": b, "err": f"{b}_err", "unit": "uJy", "filter": b} for b in bands}
    config = {"catalog": catalog, "z_spec": "z_spec", "bands": settings}
    config["reference_band"] = derived_simulation.REFERENCE
    ours = photzplug.fit(config, **QUICK).predict(catalog).columns
    value, low, high = (
        np.column_stack([ours[name + end] for name in COLUMNS]) for end in ("", "_l68", "_u68")
    )
    errors = Table({"error": value - truth, "inside": (low < truth) & (truth < high)})
    errors["redshift"] = np.where(ours["z_spec"] > 0, "`z_spec`", "P(z)")
    return errors[np.isfinite(ours["log_mass"])]


def print_coverage(errors: Table, keys: list[str]) -> None:
    print("\n|", " | ".join([*keys, "Rows", *COLUMNS]), "|")
    print("|---" * (len(keys) + 1 + len(COLUMNS)) + "|")
    for group in errors.group_by(keys).groups:
        offsets = np.median(group["error"], axis=0)
        scatters = 1.48 * np.median(abs(group["error"] - offsets), axis=0)
        scores = zip(offsets, scatters, 100 * group["inside"].mean(axis=0), strict=True)
        cells = ["{:+.2f}, {:.3f}, {:.0f}".format(*each) for each in scores]
        print("|", " | ".join([*group[keys][0], str(len(group)), *cells]), "|")


def simulation(seed: int) -> None:
    parts = []
    for number, family in enumerate(derived_simulation.FAMILIES):
        catalog, truth = derived_simulation.galaxies(family, 2000, UVJ, seed + number)
        for survey, bands in derived_simulation.SURVEYS.items():
            parts.append(errors := simulated_errors(catalog, truth, bands))
            errors["family"], errors["bands"] = family, survey
    print("Each cell is the offset, the scatter, and the per cent in the 68% interval.")
    print_coverage(vstack(parts), ["bands", "redshift"])
    print_coverage(vstack(parts), ["family", "bands"])


def speed(folder: Path) -> None:
    config = write_field(folder / "field", 2000).with_name("no_spectra.toml")
    model = photzplug.fit(config, z_spec="z_spec", radio={"flux": "radio_flux"}, **QUICK)
    model.save(folder / "model.hdf5")

    def predict(n_rows: int, derived: bool) -> float:
        start, model = time.process_time(), photzplug.load(folder / "model.hdf5")
        model.derivers = model.derivers if derived else {}
        photzplug.Job(folder / "out", True, 1).predict(model, folder / f"{n_rows}.fits")
        return time.process_time() - start

    for n_rows in (40_000, 120_000):
        Table(simulate(n_rows, 1, 10**6).catalog).write(folder / f"{n_rows}.fits")
        without, with_them = np.min([[predict(n_rows, d) for d in (0, 1)] for _ in range(2)], 0)
        tracemalloc.start()
        predict(n_rows, True)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{n_rows:,} rows: {without:.2f} s of CPU without, {with_them:.2f} s with "
            f"({with_them / without - 1:+.0%}), at a peak of {peak / 1e6:.0f} MB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["zfourge", "simulation", "speed"])
    parser.add_argument("--population", type=Path, help="one that has not seen zfourge")
    parser.add_argument("--seed", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.part == "zfourge":
            zfourge(Path(folder), options.population)
        elif options.part == "speed":
            speed(Path(folder))
        else:
            simulation(options.seed)


if __name__ == "__main__":
    main()
