"""The accuracy of the default recipe, beside duncan2018 and FlexZBoost on the same splits.

    python benchmarks/accuracy.py [--seeds N] [SAMPLE ...]

Every score is on rows whose redshifts were hidden from the whole fit. The two small fields are
cross-validated; the large ones have one fixed split. Scores are means over the seeds 0 to N - 1.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
from accuracy_fields import Field, Scores, concatenate
from accuracy_tables import calibration, cell, excess, print_table, worst_deficit

SAMPLES = ("stripe82", "atlas", "faint", "quasars", "dc2")
LARGE = ("quasars", "dc2")
Results = dict[tuple[str, str], list[dict[str, Scores]]]


@cache
def field_of(sample: str) -> Field:
    return Field.load("stripe82" if sample == "faint" else sample)


def measure(task: tuple[str, str, int]) -> dict[str, Scores]:
    sample, method, seed = task
    field, parts = field_of(sample), []
    for hidden in field.splits(seed, faint=sample == "faint"):
        if method == "flexzboost":
            parts.append({"output": field.flexzboost(hidden)})
            continue
        changes = {"no flag": {"populations": {}}, "duncan2018": {"recipe": method}}.get(method, {})
        model = field.fit(hidden, seed, **changes)
        parts.append(field.score(model, hidden))
        if method == "default" and field.name == "stripe82":
            parts[-1]["cleared"] = field.score(model, hidden, {"is_quasar": 0})["output"]
    return {name: concatenate([part[name] for part in parts]) for name in parts[0]}


def tasks_for(sample: str, n_seeds: int) -> Iterator[tuple[str, str, int]]:
    methods = ["flexzboost", "default", "duncan2018"]
    for method in methods + ["no flag"] * (field_of(sample).name == "stripe82"):
        # With a fixed split, FlexZBoost's fixed seed would only repeat itself.
        fixed = method == "flexzboost" and sample in (*LARGE, "faint")
        yield from ((sample, method, seed) for seed in range(1 if fixed else n_seeds))


def rows_of(sample: str) -> dict[str, np.ndarray]:
    field = field_of(sample)
    if field.name != "stripe82":
        return {sample: field.known}
    quasars = field.sources.populations["optical_agn"]
    return {f"{sample} quasars": quasars, f"{sample} galaxies": ~quasars}


def report(results: Results, samples: list[str]) -> None:
    scores, flags, checks = [], [], []
    for sample in samples:
        runs = {m: r for (s, m), r in results.items() if s == sample}
        output = {method: [run["output"] for run in runs[method]] for method in runs}
        for label, mask in rows_of(sample).items():
            n_rows = int(mask[output["default"][0]["row"]].sum())
            cells = [cell(output[m], mask) for m in ("duncan2018", "flexzboost", "default")]
            scores.append(
                [
                    label,
                    f"{n_rows:,}",
                    *cells,
                    *excess(output["default"], output["flexzboost"], mask),
                ]
            )
            if "no flag" in runs:
                cleared = [run["cleared"] for run in runs["default"]]
                flags.append([label, cells[-1], cell(cleared, mask), cell(output["no flag"], mask)])
        sources = field_of(sample).sources
        for name, mask in sources.populations.items():
            label = sample if len(sources.populations) == 1 else f"{sample} {name}"
            found = calibration(output["default"], mask, sources.magnitude(), sample == "faint")
            checks.append(
                [label, *found, worst_deficit(runs["default"], mask, sources.magnitude())]
            )
    print_table(
        "Scatter / outliers / CRPS. The last three columns compare the default with FlexZBoost.",
        ["Sample", "Rows", "duncan2018", "FlexZBoost", "Default", "CRPS", "Scatter", "Outliers"],
        scores,
    )
    print_table(
        "The quasar flag.", ["Sample", "Flag", "Cleared at prediction", "Never given"], flags
    )
    print_table(
        "Calibration, and the consensus against its best member.",
        ["Population", "KS, HPD", "KS, PIT", "Limit", "Worst third / its limit", "Worst deficit"],
        checks,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="*", metavar="SAMPLE", help=", ".join(SAMPLES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    samples = arguments.samples or list(SAMPLES)
    tasks = [task for sample in samples for task in tasks_for(sample, arguments.seeds)]
    tasks.sort(key=lambda task: task[0] != "quasars")  # the longest first
    results: Results = {}
    with ProcessPoolExecutor(arguments.workers) as pool:
        for (sample, method, _), found in zip(tasks, pool.map(measure, tasks), strict=True):
            results.setdefault((sample, method), []).append(found)
    report(results, samples)


if __name__ == "__main__":
    main()
