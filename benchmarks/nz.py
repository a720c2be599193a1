"""n(z) against the truth, for sources whose redshifts the model never saw.

python benchmarks/nz.py [SAMPLE ...] [--keep FOLDER] [--populations FOLDER]

FIELD hides the faint sources' spectra. FIELD_few also hides all but a few of the rest, FIELD_random
a random half, and FIELD_none all of them, which needs --populations.

The settings were chosen on atlas, boss, dc2, jwst, quasars and stripe82. The SED model took no
part, but for jwst_none and stripe82_none. The other samples were in view.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import field_outputs
import numpy as np
from accuracy_fields import FAINT

import photzplug

# The magnitude from which spectra are hidden. None is the median, and boss hides its own.
FAINT_FROM = {"stripe82": FAINT, "atlas": None, "dc2": 23.5, "jwst": None, "quasars": None}
SAMPLES = ["boss", *FAINT_FROM, "hdfn", "zfourge", "stripe82x", "sdss_stars"]
SAMPLES += ["stripe82_random", "jwst_random"]
N_BINS = 4
FEW = 100  # the spectra that FIELD_few keeps


def samples(
    label: str, outputs: field_outputs.Outputs
) -> Iterator[tuple[str, photzplug.Result, np.ndarray, np.ndarray]]:
    """A name, the result, the true redshifts of the hidden rows, and the population to score."""
    name = re.sub("_(random|few|none)$", "", label)
    field = field_outputs.load(name)
    z, magnitude = field.sources.z_spec, field.sources.magnitude()
    if name == "boss" and label != "boss_none":
        z, hidden = np.asarray(field.table["z_check"], float), ~field.known
    elif label.endswith("_none"):
        hidden = field.known
    elif label.endswith("_random"):
        hidden = field.known & (np.random.default_rng(0).random(len(z)) < 0.5)
    else:
        limit = FAINT_FROM.get(name) or np.nanmedian(magnitude[field.known])
        hidden = field.known & ~(magnitude < limit)
    dropped = np.zeros(len(z), bool)
    if label.endswith("_few"):
        shown = np.flatnonzero(field.known & ~hidden)
        dropped[np.random.default_rng(0).permutation(shown)[FEW:]] = True
    result = outputs.of(
        label if label.endswith("_none") else f"nz_{label}", field, hidden | dropped
    )
    counted = result.columns["flags"] & (photzplug.Flag.NO_PZ | photzplug.Flag.STAR).value == 0
    truth = np.where(hidden & counted & (z > 0), z, np.nan)
    if label == "stripe82":
        yield "stripe82 quasars", result, truth, result.columns["optical_agn"]
        yield "stripe82 galaxies", result, truth, ~result.columns["optical_agn"]
    else:
        yield label, result, truth, np.ones(len(z), bool)
    if label == "boss":
        outside = result.columns["flags"] & photzplug.Flag.OUTSIDE_TRAINING.value > 0
        yield "boss, without flag 2", result, truth, ~outside


def distance(counts: np.ndarray, true: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean shift in ln(1 + z) that would turn the `counts` into the `true` ones."""
    shares = [np.cumsum(n, axis=-1) / n.sum(axis=-1, keepdims=True) for n in (counts, true)]
    return np.abs(shares[0] - shares[1]) @ np.diff(np.log1p(edges))


def score(
    result: photzplug.Result, truth: np.ndarray, rows: np.ndarray, bins: list[float] | None
) -> dict[str, np.ndarray]:
    """For each bin: the distances of the sum and of n(z), errors in the mean, and coverage.

    The spectra stay in the selection, as a user's would, and their exact counts are taken off.
    `gains` are the falls in distance with the true redshifts resampled, the same for both.
    """
    z_phot, z_spec = result.columns["z1_median"], result.columns["z_spec"]
    rows = rows & (np.isfinite(truth) | (z_spec > 0.002))
    result.columns["scored"] = rows
    found, rng = photzplug.infer_nz(result, "scored", bins), np.random.default_rng(0)
    edges, scores = found.edges, []
    centres, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    for place in range(len(found.labels)):
        chosen = rows & (z_phot >= bins[place]) & (z_phot < bins[place + 1]) if bins else rows
        true, known = (np.histogram(z[chosen], edges)[0] for z in (truth, z_spec))
        stack, nz, draws = (
            n[place] * widths - known for n in (found.stack, found.density, found.draws)
        )
        total = true.sum()
        resampled = rng.multinomial(total, true / total, 300)
        low, l68, u68, high = np.quantile(draws @ centres, [0.025, 0.16, 0.84, 0.975])
        one = {
            "sum": distance(stack, true, edges),
            "nz": distance(nz, true, edges),
            "gains": distance(stack, resampled, edges) - distance(nz, resampled, edges),
            "offset": (nz - true) @ centres / total,
            "error": (u68 - l68) / 2 / total,
            "mean_held": low <= true @ centres <= high,
        }
        central = np.abs(np.cumsum(true) / total - 0.5) < 0.49
        for level in (68, 95):
            low, high = np.percentile(draws, [50 - level / 2, 50 + level / 2], axis=0).round()
            one[f"in_{level}"] = ((low <= true) & (true <= high))[central].mean()
        scores.append(one)
    return {key: np.array([one[key] for one in scores]) for key in scores[0]}


def main() -> None:
    outputs, labels = field_outputs.Outputs.from_arguments(__doc__.splitlines()[0], SAMPLES)
    print("| Sample | Rows | Sum | nz | Gain | In bins: sum | nz | Gain | In 68%, 95% | Means |")
    for label in labels:
        for name, result, truth, rows in samples(label, outputs):
            z_phot = result.columns["z1_median"][rows & np.isfinite(truth)]
            inner = np.quantile(z_phot, np.arange(1, N_BINS) / N_BINS).tolist()
            whole, binned = (score(result, truth, rows, b) for b in (None, [0, *inner, np.inf]))
            cells = [name, f"{len(z_phot):,}"]
            for part in (whole, binned):
                summed, inferred = part["sum"].mean(), part["nz"].mean()
                noise = part["gains"].mean(axis=0).std() / summed
                cells += [f"{summed:.4f}", f"{inferred:.4f}"]
                cells += [f"{round(100 * (1 - inferred / summed))} ± {np.ceil(100 * noise):.0f}%"]
            held = (np.r_[whole[key], binned[key]].mean() for key in ("in_68", "in_95"))
            cells.append(", ".join(f"{share:.0%}" for share in held))
            means = zip(binned["offset"], binned["error"], binned["mean_held"], strict=True)
            cells += [f"{off:+.3f} ± {error:.3f}{'' if ok else ' †'}" for off, error, ok in means]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
