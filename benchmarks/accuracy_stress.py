"""The default recipe in hard cases: bad members, lost bands, unseen redshifts, biased spectra.

    python benchmarks/accuracy_stress.py [CHECK ...]

Unless rows are hidden outright, each is scored by the fold that did not see it.
"""

from __future__ import annotations

import sys
from dataclasses import replace

import numpy as np
from accuracy_fields import Field, Scores
from accuracy_tables import cell, chosen, mean_of, print_table, worst_deficit

from photzplug import Gaussians, Grid, InMemory, PDFs

SMALL = ("stripe82", "atlas")
COMBINERS = ("pool", "hierarchical", "bma", "bmc", "switch")


def cross_fitted(field: Field, **changes: object) -> dict[str, Scores]:
    return field.score(field.fit(np.zeros_like(field.known), 0, **changes), field.known)


def combiners() -> None:
    baselines, rows = {name: name for name in COMBINERS}, []
    for name, faint in (("stripe82", False), ("atlas", False), ("stripe82", True)):
        field = Field.load(name).with_settings(baselines=baselines)
        hidden = next(field.splits(0, faint=True))
        run = field.score(field.fit(hidden, 0), hidden) if faint else cross_fitted(field)
        for population, mask in field.sources.populations.items():
            means = [
                [mean_of([run[c]], mask, key) for key in ("crps", "log_score")] for c in COMBINERS
            ]
            cells = [f"{crps:.4f} / {log_score:.2f}" for crps, log_score in means]
            rows.append([f"{'faint' if faint else name} {population}", *cells])
    print_table("CRPS / log score, before the final calibration.", ["Population", *COMBINERS], rows)


def bad_members() -> None:
    rows = []
    for name in SMALL:
        field, rng, grid = Field.load(name), np.random.default_rng(0), Grid.uniform()
        z, ids = np.nan_to_num(field.sources.z_spec, nan=0.5), field.sources.ids
        sharp = 0.008 * (1 + z)
        caught = np.where(rng.random(len(z)) < 0.03, rng.permutation(z), rng.normal(z, sharp))
        added = {
            "pure noise": PDFs.from_density(grid, rng.random((len(z), len(grid))) ** 8),
            "confidently wrong": Gaussians(rng.uniform(0, 6, len(z)), sharp),
            "far sharper": Gaussians(caught, sharp),
        }
        entries = {label: InMemory(pz, ids) for label, pz in added.items()}
        entries["wrong, and called trained"] = InMemory(
            added["confidently wrong"], ids, "trained", True
        )
        for label, entry in entries.items():
            run = cross_fitted(
                field.with_settings(external=field.settings["external"] | {"added": entry})
            )
            for population, mask in field.sources.populations.items():
                deficit = worst_deficit([run], mask, field.sources.magnitude())
                rows.append([f"{name} {population}", label, cell([run["output"]], mask), deficit])
    print_table(
        "With one member added.", ["Population", "Member", "Consensus", "Worst deficit"], rows
    )


def lost_bands() -> None:
    rows = []
    for name, bands in (("stripe82", ("u", "i", "w1")), ("atlas", ("g", "i", "ch1"))):
        field = Field.load(name)
        model = field.fit(np.zeros_like(field.known), 0)
        for band in bands:
            others = {key: value for key, value in field.settings["bands"].items() if key != band}
            columns = field.settings["bands"][band]
            blank = {columns.get("mag") or columns["flux"]: np.nan, columns["err"]: np.nan}
            # The IRAC selector cannot be configured without all four of its bands.
            populations = {} if band == "ch1" else field.settings["populations"]
            trained = cross_fitted(field, bands=others, reference_band="r", populations=populations)
            removed = field.score(model, field.known, blank)
            crps = [mean_of([run["output"]], field.known, "crps") for run in (trained, removed)]
            rows.append([name, band, *(f"{x:.4f}" for x in crps), f"{crps[1] / crps[0] - 1:+.0%}"])
    print_table("CRPS.", ["Field", "Band", "Trained without", "Removed later", "Change"], rows)


def unseen_redshifts() -> None:
    field = Field.load("stripe82")
    hidden, far = field.sources.z_spec >= 2, field.sources.z_spec > 2.3
    rows = []
    for label, changed in (
        ("with templates", field),
        ("without", field.with_settings(external={})),
    ):
        run = changed.score(changed.fit(hidden, 0), hidden)["output"]
        above, density = chosen(run, far, "above_2"), np.exp(-chosen(run, far, "log_score"))
        rows.append([label, str(len(above)), f"{above.mean():.2f}", f"{np.median(density):.3f}"])
    header = ["Trained on z < 2", "Rows at z > 2.3", "Mean P(z > 2)", "Median density at z_spec"]
    print_table("stripe82.", header, rows)


def working_grid() -> None:
    rows = []
    for name in (*SMALL, "stripe82x", "zfourge", "jwst", "dc2"):
        field = Field.load(name)
        few, every = (cross_fitted(field, grid=grid)["output"] for grid in ({}, {"step": 0.01}))
        changes = (few["crps"] - every["crps"]) / np.nanmean(every["crps"])
        error = np.nanstd(changes) / np.sqrt(len(changes))
        cells = [cell([run], field.known) for run in (few, every)]
        rows.append([name, *cells, f"{np.nanmean(changes):+.2%} ± {error:.2%}"])
    header = ["Field", "Working grid", "Every node", "Change in CRPS"]
    print_table("Scatter / outliers / CRPS.", header, rows)


def weighting() -> None:
    field = Field.load("boss")
    truth = field.table.copy()
    truth["z_spec"] = truth["z_check"]
    scored, rows = replace(field, table=truth), []
    unseen = scored.known & ~field.known
    for name in ("none", "lima"):
        models = [field.fit(np.zeros_like(unseen), seed, weighting=name) for seed in range(3)]
        runs = [scored.score(model, unseen)["output"] for model in models]
        rows.append([name, cell(runs, unseen), f"{mean_of(runs, unseen, 'log_score'):.3f}"])
    print_table("boss, rows without z_spec.", ["Weighting", "Scores", "Log score"], rows)


CHECKS = [combiners, bad_members, lost_bands, unseen_redshifts, weighting, working_grid]

if __name__ == "__main__":
    for check in CHECKS:
        if check.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            check()
