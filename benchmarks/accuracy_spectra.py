"""The default recipe's accuracy against the number of spectra, and beyond their reach.

    python benchmarks/accuracy_spectra.py [--seeds N] [--keep FOLDER] [--figure FILE] [PART ...]

The SED model is always one that never saw the field. Runs are kept in the folder and not made
again, so empty it after a change to the code. Errors come from resampling the scored rows.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from accuracy_tables import N_RESAMPLES, print_table
from spectra_runs import ALL, BOTH, BRIGHT, FILES, NEARBY, NEITHER, ROOT, SED, Run, Runs

from photzplug.metrics import figures as metrics

COUNTS = (0, 10, 30, 100, 300)
LEAST_SPECTRA = {FILES: 1, NEITHER: 38}  # for a fit with no filters
Spectra = int | str


@dataclass(frozen=True)
class Sample:
    """A field's scored rows: those of one population, or all."""

    label: str
    field: str
    population: str | None = None
    counts: tuple[int, ...] = COUNTS

    @property
    def has_files(self) -> bool:
        return self.field in ("stripe82", "atlas")


QUASARS = Sample("Stripe 82 quasars", "stripe82", "optical_agn")
GALAXIES = Sample("Stripe 82 galaxies", "stripe82", "galaxy")
ATLAS, JWST = Sample("ATLAS", "atlas"), Sample("JWST", "jwst")
ZFOURGE = Sample("ZFOURGE", "zfourge", counts=COUNTS[:-1])
CURVES = (
    ZFOURGE,
    Sample("Stripe 82X", "stripe82x"),
    Sample("SDSS quasars", "quasars"),
    QUASARS,
    GALAXIES,
    ATLAS,
    JWST,
)


@dataclass(frozen=True)
class Study:
    """Runs on a few spectra, drawn at random, have several seeds. The others have one."""

    runs: Runs
    n_seeds: int

    def repeats(self, sample: Sample, members: str, spectra: Spectra) -> list[Run]:
        seeds = range(self.n_seeds if isinstance(spectra, int) and spectra else 1)
        return [self.runs.get(sample.field, members, spectra, seed) for seed in seeds]

    def values(
        self, sample: Sample, members: str, spectra: Spectra, key: str, method: str = "output"
    ) -> np.ndarray:
        """Of shape (seeds, the field's rows), with NaN for those that were not scored."""
        sources, repeats = (
            self.runs.field(sample.field).sources,
            self.repeats(sample, members, spectra),
        )
        table = np.full((len(repeats), len(sources)), np.nan)
        for row, run in zip(table, repeats, strict=True):
            if scores := run.get(method):
                row[scores["row"]] = np.where(np.isfinite(scores["crps"]), scores[key], np.nan)
        return table[:, sources.populations[sample.population]] if sample.population else table

    def cells(self, sample: Sample, members: str, spectra: Spectra) -> list[str]:
        """The rows, scatter, outlier fraction and CRPS."""
        errors, crps = (self.values(sample, members, spectra, key) for key in ("error", "crps"))
        return [
            f"{np.isfinite(errors[0]).sum():,}",
            "{:.4f} ± {:.4f}".format(*estimate(errors, metrics.sigma_nmad)),
            "{:.3f} ± {:.3f}".format(*estimate(errors, metrics.outlier_share)),
            "{:.4f} ± {:.4f}".format(*estimate(crps, np.mean)),
        ]


def estimate(table: np.ndarray, measure: Callable) -> tuple[float, float]:
    """The mean over the seeds of a measure, and its error."""
    table = table[:, np.isfinite(table).any(axis=0)]

    def mean(rows: np.ndarray) -> float:
        return float(np.mean([measure(seed[np.isfinite(seed)]) for seed in rows]))

    draws = np.random.default_rng(0).integers(table.shape[1], size=(N_RESAMPLES, table.shape[1]))
    return mean(table), float(np.std([mean(table[:, draw]) for draw in draws]))


HEADER = ["Rows", "Scatter", "Outliers", "CRPS"]


def all_spectra(study: Study) -> None:
    samples = [*CURVES, Sample("ZFOURGE X-ray sources", "zfourge", "xray")]
    rows = [[sample.label, *study.cells(sample, SED, ALL)] for sample in samples]
    rows += [
        [f"{s.label}, faint", *study.cells(s, SED, BRIGHT)]
        for s in (QUASARS, GALAXIES, JWST, ZFOURGE)
    ]
    print_table("With all spectra or the bright ones, and filters.", ["Sample", *HEADER], rows)
    rows = [[s.label, *study.cells(s, FILES, ALL)] for s in CURVES if s.has_files]
    rows += [[f"{s.label}, faint", *study.cells(s, FILES, BRIGHT)] for s in (QUASARS, GALAXIES)]
    rows += [["DC2", *study.cells(Sample("DC2", "dc2"), NEITHER, ALL)]]
    print_table("With no filters, and any EAZY files.", ["Sample", *HEADER], rows)


def few_spectra(study: Study) -> None:
    rows = [[s.label, str(n), *study.cells(s, SED, n)] for s in CURVES for n in (0, 100)]
    for sample in (Sample("HDF-N", "hdfn"), Sample("COSMOS2020", "cosmos2020")):
        rows.append([sample.label, "0", *study.cells(sample, SED, 0)])
    print_table("With few spectra, and filters.", ["Sample", "Spectra", *HEADER], rows)


def calibration(study: Study) -> None:
    faint = [(s, m) for s in (QUASARS, GALAXIES) for m in (SED, FILES)]
    cases = [(sample, SED, spectra) for spectra in (0, ALL) for sample in CURVES]
    cases += [(*case, BRIGHT) for case in (*faint, (JWST, SED), (ZFOURGE, SED))]
    rows = []
    for case in cases:
        levels = [study.values(*case, key) for key in ("level", "pit")]
        distances = [metrics.ks_distance(values[np.isfinite(values)]) for values in levels]
        chance = 1.63 / np.sqrt(np.isfinite(levels[0]).sum())
        rows.append(
            [case[0].label, *map(str, case[1:]), *(f"{x:.3f}" for x in (*distances, chance))]
        )
    print_table("KS distances.", ["Sample", "Members", "Spectra", "HPD", "PIT", "Chance"], rows)


def distant(study: Study) -> None:
    z, rows = study.runs.field("jwst").sources.z_spec, []
    for spectra in (0, NEARBY, ALL):
        error = study.values(JWST, SED, spectra, "error")[0]
        right, claimed = np.abs(error) <= 0.15, z + error * (1 + z) > 9
        shares = [(~right, z > 7), (right, z > 9)]
        cells = [f"{(these & among).sum()} of {among.sum()}" for these, among in shares]
        rows.append([str(spectra), *cells, str((claimed & ~right).sum())])
    print_table("JWST.", ["Spectra", "Outliers at z > 7", "Found at z > 9", "False at z > 9"], rows)


def points(sample: Sample, members: str) -> list[Spectra]:
    least = LEAST_SPECTRA.get(members, 0)
    return [*(count for count in sample.counts if count >= least), ALL]


def comparisons(study: Study, sample: Sample, members: str) -> Iterator[tuple[str, str, tuple]]:
    """For each rule: what to call a rival, and the arguments of `values` for us and for it."""
    for spectra in points(sample, members):
        for method in study.repeats(sample, members, spectra)[0]:
            if method.startswith("member "):
                label = f"{spectra}, {method.removeprefix('member ')}"
                yield "member", label, (spectra, members, spectra, method)
        for fewer in {BOTH: (SED, FILES), FILES: (NEITHER,)}.get(members, ()):
            if spectra in points(sample, fewer):
                yield "fewer members", f"{spectra}, {fewer}", (spectra, fewer, spectra, "output")
    for before, after in pairwise(points(sample, members)):
        yield "fewer spectra", f"{after}, {before}", (after, members, before, "output")


def row_means(table: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(table).mean(axis=0).filled(np.nan)


def rules(study: Study) -> None:
    """The most that the consensus trails what it should match, in standard errors of CRPS."""
    rows, names = [], ("member", "fewer members", "fewer spectra")
    for sample in CURVES:
        for members in (SED, BOTH, FILES) if sample.has_files else (SED,):
            found: dict[str, list[tuple[float, str]]] = {}
            for rule, label, (spectra, others, their_spectra, method) in comparisons(
                study, sample, members
            ):
                ours = row_means(study.values(sample, members, spectra, "crps"))
                theirs = row_means(study.values(sample, others, their_spectra, "crps", method))
                both = np.isfinite(ours - theirs)
                gaps = (ours - theirs)[both] / theirs[both].mean()
                error = max(gaps.std() / np.sqrt(len(gaps)), 1e-6)
                text = f"{gaps.mean():+.1%} ± {error:.1%} ({label})"
                found.setdefault(rule, []).append((gaps.mean() - 2 * error, text))
            cells = (max(found[rule])[1] if rule in found else "" for rule in names)
            rows.append([sample.label, members, *cells])
    header = ["Sample", "Members", *(f"Against {name}" for name in names)]
    print_table("The clearest loss in CRPS on each learning curve.", header, rows)


LINES = (
    ("Consensus", SED, "output", {"color": "black", "marker": "o", "linewidth": 2}),
    ("Consensus, with EAZY too", BOTH, "output", {"color": "#E69F00", "marker": "x"}),
    ("sed alone", SED, "member sed", {"color": "#009E73", "linestyle": "--"}),
    ("mixture alone", SED, "member mixture", {"color": "#0072B2", "linestyle": ":", "marker": "."}),
    ("Consensus, EAZY but no filters", FILES, "output", {"color": "#D55E00", "marker": "s"}),
)


def draw(study: Study, path: Path, samples: Sequence[Sample] = CURVES) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    figure = Figure(figsize=(11, 5.6), layout="constrained")
    *panels, corner = figure.subplots(2, 4).flat
    ticks, handles = [*COUNTS, ALL], {}
    for panel, sample in zip(panels, samples, strict=True):
        for label, members, method, style in LINES:
            if members == SED or sample.has_files:
                along = points(sample, members)
                tables = (study.values(sample, members, n, "crps", method) for n in along)
                means = [np.ma.masked_invalid(row_means(table)).mean() for table in tables]
                x, y = [ticks.index(n) for n in along], np.ma.hstack(means)
                (handles[label],) = panel.plot(x, y, markersize=4, **style)
        panel.set(title=sample.label, yscale="log", xlabel="Spectra")
        panel.set_xticks(range(len(ticks)), map(str, ticks))
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 6, 8)))
        panel.yaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_minor_formatter(NullFormatter())
    for panel in panels[::4]:
        panel.set_ylabel("Mean CRPS")
    corner.axis("off")
    corner.legend(handles.values(), handles, loc="center", frameon=False)
    figure.savefig(path, dpi=90)


PARTS = {part.__name__: part for part in (all_spectra, few_spectra, calibration, distant, rules)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--keep", type=Path, default=ROOT / "build" / "runs")
    parser.add_argument("--figure", type=Path, help="where to draw the learning curves")
    arguments = parser.parse_args()
    arguments.keep.mkdir(parents=True, exist_ok=True)
    study = Study(Runs(arguments.keep.resolve()), arguments.seeds)
    for name in arguments.parts or PARTS:
        PARTS[name](study)
    if arguments.figure:
        draw(study, arguments.figure)


if __name__ == "__main__":
    main()
