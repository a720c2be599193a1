"""n(z) against the truth, for sources whose redshifts the model never saw.

python benchmarks/nz.py [SAMPLE ...] [--keep FOLDER] [--populations FOLDER]

The settings were chosen on atlas, dc2, jwst and quasars, with boss and stripe82 in view.
"""

from __future__ import annotations

from collections.abc import Iterator

import field_outputs
import numpy as np
from accuracy_fields import FAINT

import photzplug

# The magnitude from which spectra are hidden. None is the median, and boss hides its own.
FAINT_FROM = {"stripe82": FAINT, "atlas": None, "dc2": 23.5, "jwst": None, "quasars": None}
SAMPLES = ["boss", *FAINT_FROM, "hdfn", "zfourge", "stripe82x", "stripe82_random", "jwst_random"]
N_BINS = 4


def samples(
    label: str, outputs: field_outputs.Outputs
) -> Iterator[tuple[str, photzplug.Result, np.ndarray, np.ndarray]]:
    """A name, the result, the true redshifts of the hidden rows, and the population to score."""
    name = label.removesuffix("_random")
    field = field_outputs.load(name)
    z, magnitude = field.sources.z_spec, field.sources.magnitude()
    if name == "boss":
        z, hidden = np.asarray(field.table["z_check"], float), ~field.known
    elif label != name:
        hidden = field.known & (np.random.default_rng(0).random(len(z)) < 0.5)
    else:
        limit = FAINT_FROM.get(name) or np.nanmedian(magnitude[field.known])
        hidden = field.known & ~(magnitude < limit)
    result = outputs.of(f"nz_{label}", field, hidden)
    counted = result.columns["flags"] & (photzplug.Flag.NO_PZ | photzplug.Flag.STAR).value == 0
    truth = np.where(hidden & counted & (z > 0), z, np.nan)
    if label == "stripe82":
        yield "stripe82 quasars", result, truth, result.columns["optical_agn"]
        yield "stripe82 galaxies", result, truth, ~result.columns["optical_agn"]
    else:
        yield label, result, truth, np.ones(len(z), bool)


def score(
    result: photzplug.Result, truth: np.ndarray, rows: np.ndarray, bins: np.ndarray | None
) -> np.ndarray:
    """For each bin: the distances of the sum and of n(z), errors in the mean, and coverage.

    The spectra stay in the selection, as a user's would, and their exact counts are taken off.
    """
    z_phot, z_spec = result.columns["z1_median"], result.columns["z_spec"]
    rows = rows & (np.isfinite(truth) | (z_spec > 0.002))
    found = photzplug.infer_nz(result, rows, bins)
    edges, scores = found.edges, []
    centres, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    for place in range(len(found.labels)):
        chosen = rows & (z_phot >= bins[place]) & (z_phot < bins[place + 1]) if bins else rows
        true, known = (np.histogram(z[chosen], edges)[0] for z in (truth, z_spec))
        stack, nz, draws = (
            n[place] * widths - known for n in (found.stack, found.density, found.draws)
        )
        total = true.sum()
        distances = [
            np.abs(np.cumsum(n - true)) @ np.diff(np.log1p(edges)) / total for n in (stack, nz)
        ]
        offsets = [(n - true) @ centres / total for n in (stack, nz)]
        central = np.abs(np.cumsum(true) / total - 0.5) < 0.49
        covered = []
        for level in (0.68, 0.95):
            low, high = np.quantile(draws, [0.5 - level / 2, 0.5 + level / 2], axis=0).round()
            covered.append(((low <= true) & (true <= high))[central].mean())
        scores.append([*distances, *offsets, (draws @ centres).std() / total, *covered])
    return np.array(scores)


def main() -> None:
    outputs, labels = field_outputs.Outputs.from_arguments(__doc__.splitlines()[0], SAMPLES)
    print("| Sample | Rows | Whole: sum, nz | Bins: sum, nz | In 68%, 95% | Mean: sum | Mean: nz |")
    for label in labels:
        for name, result, truth, rows in samples(label, outputs):
            z_phot = result.columns["z1_median"][rows & np.isfinite(truth)]
            inner = np.quantile(z_phot, np.arange(1, N_BINS) / N_BINS).tolist()
            whole = score(result, truth, rows, None)
            binned = score(result, truth, rows, [0, *inner, np.inf])
            cells = [
                name,
                f"{len(z_phot):,}",
                *(f"{part[:, 0].mean():.4f}, {part[:, 1].mean():.4f}" for part in (whole, binned)),
                ", ".join(f"{share:.0%}" for share in np.r_[whole, binned][:, 5:].mean(axis=0)),
                ", ".join(f"{offset:+.3f}" for offset in binned[:, 2]),
                ", ".join(f"{offset:+.3f} ± {error:.3f}" for offset, error in binned[:, 3:5]),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
