"""Time and peak memory of predict, merge and run, from 1e5 to 1e7 rows on one worker.

To spare the disk, members have 27 nodes and the output is compact.
"""

from __future__ import annotations

import multiprocessing
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from surveys import default_model, write_survey
from timing import cost_of_command, row

THINNING = 8


def measure(
    n_rows: int, names: tuple[str, ...] = ("predict", "merge", "run"), **kind: bool
) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as folder:
        # A command's peak memory counts that of its parent, so this process stays small.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            survey = pool.submit(write_survey, Path(folder), n_rows, THINNING, **kind).result()
        out = Path(folder) / "out"
        for name in names:
            if name == "predict":
                args = [default_model(), survey.catalog, *survey.external_options]
            else:
                args = [survey.field, "--no-report"] if name == "run" else survey.members.values()
            cost = cost_of_command(name, *args, "-o", out, "--pz", "compact", "--workers", 1)
            size = sum(path.stat().st_size for path in out.iterdir())
            shutil.rmtree(out)
            work = ", ".join([f"`photzplug {name}`", *(key.replace("_", " ") for key in kind)])
            note = (
                f"peak {cost.peak_bytes / 2**20:.0f} MiB; {size / n_rows:.0f} bytes a row written"
            )
            yield row(work, n_rows, cost.cpu, "s", note=note)


def run(quick: bool) -> list[dict]:
    sizes = (10**5,) if quick else (10**5, 10**6, 10**7)
    rows = [line for n_rows in sizes for line in measure(n_rows, shuffled=True)]
    rows += measure(sizes[:2][-1], ("predict", "merge"))
    return [*rows, *measure(sizes[:2][-1], ("predict", "merge"), shuffled=True, text_ids=True)]


if __name__ == "__main__":
    from run import main

    main(["scale"])
