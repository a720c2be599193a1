"""Whether `p_outlier` counts the outliers, on rows that it was not calibrated on.

python benchmarks/outliers.py [FIELD ...] [--keep FOLDER] [--populations FOLDER]

FIELD_none hides every spectrum from the fit, and needs --populations. FIELD_faint scores the
faint sources of nz.py, whose spectra were hidden, and FIELD_few_faint those of its FIELD_few.
"""

from __future__ import annotations

import field_outputs
import numpy as np
import nz

from photzplug.metrics.figures import OUTLIER_LIMIT, scaled_errors

FIELDS = [
    "stripe82", "atlas", "quasars", "boss", "stripe82x", "zfourge", "jwst", "hdfn", "cosmos2020",
    "sdss_stars",
]  # fmt: skip
SAFE = 0.02


def describe(name: str, columns: dict[str, np.ndarray], z: np.ndarray) -> str:
    rows = (z > 0.002) & np.isfinite(columns["p_outlier"])
    chance = columns["p_outlier"][rows]
    wrong = np.abs(scaled_errors(columns["z1_median"], z)[rows]) > OUTLIER_LIMIT
    safe = wrong[chance < SAFE]
    cells = [name, f"{rows.sum():,}", f"{wrong.sum():,}", f"{chance.sum():,.0f}"]
    cells += [
        f"{len(safe) / len(wrong):.0%}",
        f"{safe.sum()} ({safe.sum() / max(len(safe), 1):.1%})",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    outputs, labels = field_outputs.Outputs.from_arguments(__doc__.splitlines()[0], FIELDS)
    print(f"| Field | Spectra | Outliers | Sum of p_outlier | Under {SAFE} | Outliers there |")
    for label in labels:
        if label.endswith("_faint"):
            _, result, truth, _ = next(nz.samples(label.removesuffix("_faint"), outputs))
            print(describe(label, result.columns, truth), flush=True)
            continue
        field = field_outputs.load(label.removesuffix("_none"))
        columns = outputs.of(label, field, field.known & (label != field.name)).columns
        print(describe(label, columns, field.sources.z_spec), flush=True)
        if label == "boss":
            hidden = np.where(field.known, np.nan, field.table["z_check"])
            print(describe("boss, rows without spectra", columns, hidden))


if __name__ == "__main__":
    main()
