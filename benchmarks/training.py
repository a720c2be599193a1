"""Training the default recipe on DC2, beside FlexZBoost on the same rows."""

from __future__ import annotations

import json
import tempfile
from functools import partial
from pathlib import Path

import dc2
import numpy as np
from astropy.table import Table
from flexzboost import FlexZBoost
from timing import cost_of, cost_of_command, has_flexzboost, row

import photzplug

SETTINGS = {"catalog": "catalog.fits", "id": "id", "z_spec": "z_spec", "reference_band": "i"}


def write_field(folder: Path, sample: dc2.Sample) -> Path:
    columns = {"id": sample.ids, "z_spec": sample.z}
    lines = [f"{key} = {json.dumps(value)}" for key, value in SETTINGS.items()] + ["[bands]"]
    for band, magnitude, error in zip(dc2.BANDS, sample.magnitudes.T, sample.errors.T, strict=True):
        columns |= {f"{band}_mag": magnitude, f"{band}_err": error}
        lines.append(f'{band} = {{ mag = "{band}_mag", err = "{band}_err" }}')
    Table(columns).write(folder / SETTINGS["catalog"])
    (folder / "field.toml").write_text("\n".join(lines))
    return folder / "field.toml"


def run(quick: bool) -> list[dict]:
    whole, rows = dc2.load("training"), []
    for n_rows in (1000,) if quick else (1000, len(whole.z)):
        sample, peer = dc2.Sample(*(column[:n_rows] for column in whole)), None
        if has_flexzboost() and not quick:
            import rail.estimation.algos.flexzboost  # noqa: F401 (its import is not its training)

            magnitudes = np.where(sample.detected, sample.magnitudes, np.nan)
            peer = cost_of(partial(FlexZBoost(dc2.BANDS.index("i")).fit, magnitudes, sample.z)).cpu
        with tempfile.TemporaryDirectory() as folder:
            field = write_field(Path(folder), sample)
            model = field.with_name("model.hdf5")
            costs = {
                "`photzplug.fit`": cost_of(partial(photzplug.fit, field, workers=1)),
                "`photzplug train`": cost_of_command("train", field, "-o", model, "--workers", 1),
            }
        note = "DC2, default recipe, with its folds and calibration; peer: FlexZBoost"
        rows += [row(work, n_rows, cost.cpu, "s", peer, note) for work, cost in costs.items()]
    return rows


if __name__ == "__main__":
    from run import main

    main(["training"])
