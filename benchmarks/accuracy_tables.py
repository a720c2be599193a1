"""Turning row scores into the cells of the accuracy tables. Each list has one run per seed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from accuracy_fields import Scores

from photzplug.metrics import figures as metrics

N_RESAMPLES = 500


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        lines = ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)]
        print(title, "", *lines, "", sep="\n", flush=True)


def chosen(run: Scores, mask: np.ndarray, key: str) -> np.ndarray:
    return run[key][mask[run["row"]] & np.isfinite(run["crps"])]


def mean_of(runs: Sequence[Scores], mask: np.ndarray, key: str, of: Callable = np.mean) -> float:
    return float(np.mean([of(chosen(run, mask, key)) for run in runs]))


def cell(runs: Sequence[Scores], mask: np.ndarray) -> str:
    scatter = mean_of(runs, mask, "error", metrics.sigma_nmad)
    outliers = mean_of(runs, mask, "error", metrics.outlier_share)
    return f"{scatter:.4f} / {outliers:.3f} / {mean_of(runs, mask, 'crps'):.4f}".replace("0.", ".")


def excess(ours: Sequence[Scores], theirs: Sequence[Scores], mask: np.ndarray) -> list[str]:
    """The change in CRPS; then that in scatter and in outliers, in paired bootstrap deviations."""
    gain = mean_of(ours, mask, "crps") / mean_of(theirs, mask, "crps") - 1
    errors = [np.abs([run["error"][mask[run["row"]]] for run in runs]) for runs in (ours, theirs)]
    both = np.isfinite(np.vstack(errors)).all(axis=0)
    draws = np.random.default_rng(0).choice(np.flatnonzero(both), (N_RESAMPLES, both.sum()))
    cells = [f"{gain:+.0%}"]
    for measure in (metrics.sigma_nmad, metrics.outlier_share):
        a, b = (
            np.mean([[measure(run[draw]) for draw in draws] for run in e], axis=0) for e in errors
        )
        cells.append(f"{(a - b).mean() / max((a - b).std(), 1e-12):+.1f} sd")
    return cells


def thirds(run: Scores, mask: np.ndarray, magnitude: np.ndarray) -> Iterator[np.ndarray]:
    """Masks of the catalogue: the scored rows of a population, then each third of them."""
    rows = run["row"][mask[run["row"]]]
    rows = rows[np.argsort(magnitude[rows])]
    for part in (rows, *np.array_split(rows, 3)):
        yield np.isin(np.arange(len(mask)), part)


def calibration(
    runs: Sequence[Scores], mask: np.ndarray, magnitude: np.ndarray, faint: bool
) -> list[str]:
    found = []
    for part in thirds(runs[0], mask, magnitude):
        limit = max(0.08 if faint else 0.03, 1.63 / np.sqrt(part.sum()))
        found.append(
            [*(mean_of(runs, part, key, metrics.ks_distance) for key in ("level", "pit")), limit]
        )
    worst = max(found[1:], key=lambda row: max(row[:2]) / row[2])
    return [*(f"{value:.3f}" for value in found[0]), f"{max(worst[:2]):.3f} / {worst[2]:.3f}"]


def worst_deficit(
    runs: Sequence[dict[str, Scores]], mask: np.ndarray, magnitude: np.ndarray
) -> str:
    """The most that the output trails a member, in CRPS or log score, overall or in any third.

    It is in standard errors of the paired difference, and negative if the output always leads.
    """
    deficits = []
    for part in thirds(runs[0]["output"], mask, magnitude):
        for name in (name for name in runs[0] if name.startswith("member ")):
            for key in ("crps", "log_score"):
                gaps = np.mean([run["output"][key] - run[name][key] for run in runs], axis=0)
                gaps = gaps[part[runs[0]["output"]["row"]] & np.isfinite(gaps)]
                if len(gaps) > 1:
                    error = max(gaps.std() / np.sqrt(len(gaps)), 1e-12)
                    size = f"{gaps.mean():+.4f} in {key.replace('_', ' ')}"
                    deficits.append((gaps.mean() / error, size))
    return "{:+.1f} sd ({})".format(*max(deficits))
