"""How well stars are told from quasars and galaxies, with a population that never saw the field.

python -m benchmarks.classes [stars] [galaxies] [morphology] [speed] [--populations FOLDER]
"""

from __future__ import annotations

import argparse
import tempfile
import time
import tomllib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

import photzplug
from photzplug.metrics.classes import measure, reliability
from photzplug.plugins.sed.population import Population
from tools import refine, refine_fields

N_SEEDS = 3
N_BOOTSTRAPS = 200
SHARES = ("found", "others_taken", "others_taken_at_95", "calibration_error")
HEADER = "Found, % | Others taken, % | The same, at 95% found | Calibration error, % | Log score"
Populations = Callable[[str], Path]


@cache
def refinery() -> refine.Refinery:
    return refine.Refinery(Population.load(refine.MOCK), refine_fields.load_all())


def unseen_population(folder: Path, field: str) -> Path:
    if not (path := folder / f"no_{field}.npz").exists():
        refinery().refine([field]).save(path)
    return path.resolve()


def read(field: str) -> Table:
    return Table.read(refine_fields.FOLDER / field / "catalog.fits")


def fit(field: str, table: Table, labelled: Any, population: Path, **keys: Any) -> photzplug.Model:
    """The SED model alone, with only the `labelled` rows' redshifts. Those rows are not scored."""
    hidden = table.copy()
    hidden["z_spec"], hidden["z_spec"][labelled] = -99.0, table["z_spec"][labelled]
    estimators = {"mixture": False, "sed": {"population_file": population}}
    settings = {"catalog": hidden, "estimators": estimators, "fitting": {"folds": 2}} | keys
    return photzplug.fit(refine_fields.FOLDER / field / "filters.toml", workers=1, **settings)


def describe(label: str, runs: list[np.ndarray], truth: np.ndarray) -> None:
    """A row of the table. Errors come from resampling the sources and the runs; NaN is unscored."""

    def scores(run: np.ndarray, rows: np.ndarray) -> list[float]:
        rows = rows[np.isfinite(run[rows])]
        found = measure(run[rows], truth[rows])
        return [*(100 * found[key] for key in SHARES), found["log_score"]]

    rng, n_rows = np.random.default_rng(0), len(truth)
    each = np.array([scores(run, np.arange(n_rows)) for run in runs])
    again = [scores(runs[0], rng.integers(n_rows, size=n_rows)) for _ in range(N_BOOTSTRAPS)]
    errors = np.sqrt(np.var(again, axis=0) + np.var(each, axis=0) / max(len(runs) - 1, 1))
    cells = zip(each.mean(axis=0), errors, (1, 1, 1, 1, 3), strict=True)
    print(
        f"| {label} |", " | ".join(f"{v:.{n}f} ± {e:.{n}f}" for v, e, n in cells), "|", flush=True
    )


def stars(populations: Populations) -> None:
    table, population = read("sdss_stars"), populations("sdss_stars")
    truth, rows = np.asarray(table["spec_class"] == "STAR"), np.arange(len(table))
    bright = np.asarray(table["i_mag"] < np.quantile(table["i_mag"], 0.2))
    blue = np.asarray(table["u_mag"] - table["g_mag"] < 0.6)
    pools: dict[str, list[tuple[np.ndarray, int]]] = {
        "none": [(rows, 0)],
        **{str(count): [(rows, count)] for count in (10, 30, 100, 300)},
        "300 stars": [(rows[truth], 300)],
        "20 stars, 280 quasars": [(rows[truth], 20), (rows[~truth], 280)],
        "300 of the brightest fifth": [(rows[bright], 300)],
        "300 with u - g < 0.6": [(rows[blue], 300)],
    }
    print(f"| Labels | {HEADER} |")
    for label, parts in pools.items():
        runs = []
        for seed in range(N_SEEDS):
            rng = np.random.default_rng(seed)
            labelled = np.concatenate([rng.choice(*part, replace=False) for part in parts])
            model = fit("sdss_stars", table, labelled, population, seed=seed)
            runs.append(model.predict(table).columns["p_star"])
            runs[-1][labelled] = np.nan
        describe(label, runs, truth)
    unfiltered = photzplug.fit(refine_fields.FOLDER / "sdss_stars" / "field.toml", workers=1)
    filtered = fit("sdss_stars", table, rows, population, fitting={"folds": 5})
    for label, model in (("all, no filters", unfiltered), ("all", filtered)):
        describe(label, [p_star := model.predict(table).columns["p_star"]], truth)
    print("\n| Mean p_star | Rows | Share of stars |")
    for n, predicted, found in zip(*reliability(p_star, truth).values(), strict=True):
        print(f"| {predicted:.3f} | {n} | {found:.3f} ± {np.sqrt(found * (1 - found) / n):.3f} |")


def galaxies(populations: Populations) -> None:
    print("| Field | With a redshift | Called stars | % |")
    for field in refine_fields.NAMES[:-1]:
        table = read(field)[:10_000]
        columns = fit(field, table, [], populations(field)).predict(table).columns
        called = columns["p_star"][columns["z_spec"] > 0.002] > 0.5
        error = np.sqrt(max(called.sum(), 1)) / len(called)
        share = f"{100 * called.mean():.2f} ± {100 * error:.2f}"
        print(f"| {field} | {len(called)} | {called.sum()} | {share} |", flush=True)


def morphology(populations: Populations) -> None:
    """Quasars against galaxies among X-ray sources, from ugriz, with no labels."""
    table, path = read("stripe82x"), refine_fields.FOLDER / "stripe82x" / "filters.toml"
    kinds = np.ma.filled(table["spec_class"], "").astype(str)
    bands = tomllib.loads(path.read_text())["bands"]
    optical = {name: band for name, band in bands.items() if "sdss" in str(band.get("filter"))}
    print(f"| Quasars in stripe82x | {HEADER} |")
    for name, chosen in (("ugriz", optical), ("all bands", bands)):
        for label, classes in ((name, {}), (f"{name}, morphology", {"morphology": "morphology"})):
            model = fit(
                "stripe82x", table, [], populations("stripe82x"), classes=classes, bands=chosen
            )
            p_quasar = model.predict(table).columns["p_quasar"]
            scored = np.where(np.isin(kinds, ["QSO", "GALAXY"]), p_quasar, np.nan)
            describe(label, [scored], kinds == "QSO")


def speed(populations: Populations) -> None:
    table = read("sdss_stars")
    classes = fit("sdss_stars", table, slice(None), populations("sdss_stars")).classes
    assert classes
    assert classes.folds
    sources = refine_fields.Field.load(refine_fields.FOLDER / "quasars").sources[:4000]
    estimated, known = np.full((len(sources), 3), 1 / 3, np.float32), classes.folds.known
    steps: dict[str, Callable[[], Any]] = {
        "classifying": lambda: classes.by_fold(sources, estimated, np.full(len(sources), -1)),
        "looking for labelled sources": lambda: known.rows_of(sources, has_ids=False),
    }
    for name, step in steps.items():
        times = []
        for _ in range(20):
            start = time.process_time()
            step()
            times.append(time.process_time() - start)
        print(f"{name}: {1e6 * min(times) / len(sources):.2f} microseconds a row")


def main() -> None:
    parts = {part.__name__: part for part in (stars, galaxies, morphology, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--populations", type=Path, help="where to keep them between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts:
            parts[name](
                lambda field: unseen_population(options.populations or Path(scratch), field)
            )


if __name__ == "__main__":
    main()
