"""Time and peak memory of predict, merge and run, from 1e5 to 1e7 rows in one file.

    python benchmarks/scale.py [--rows N ...] [--ids KIND ...] [--work NAME ...]

Each file is in its own random order. To spare the disk, members have 27 nodes and the output is
compact; 1e7 rows still need 20 GB. Times are CPU time on one worker, but wall-clock under Dask.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import resource
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from surveys import Survey, default_model, small_field, write_survey
from timing import MAXRSS_BYTES, Cost, cost_of_command, row

THINNING = 8
DASK_WORKERS = 2
SIZES = (10**5, 10**6, 10**7)
WORK = {
    "predict": "`predict` with three EAZY files",
    "sed": "`predict` with `sed`",
    "dask": f"`predict` with `sed`, on {DASK_WORKERS} Dask workers",
    "merge": "`merge`",
    "run": "`run`, with no report",
}

_scratch = tempfile.TemporaryDirectory()


@cache
def sed_model() -> Path:
    """From the configuration beside the small field's that gives its bands filters."""
    (field, name), path = small_field(), Path(_scratch.name) / "sed.hdf5"
    with_filters = field.with_name("filters.toml" if name == "stripe82" else "no_spectra.toml")
    cost_of_command("train", with_filters, "-o", path)
    return path


def apart(function: Callable[..., Any], *args: Any) -> Any:
    """A command's peak memory counts that of its parent, so this process must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def arguments(name: str, survey: Survey) -> list[Any]:
    if name == "predict":
        return ["predict", default_model(), survey.catalog, *survey.external_options]
    if name == "merge":
        return ["merge", *survey.members.values()]
    if name == "run":
        return ["run", survey.field, "--no-report"]
    return ["predict", sed_model(), survey.catalog]


def cost_under_dask(*args: Any) -> Cost:
    """On a cluster of this machine. The peak is that of the largest process."""
    from distributed import Client, LocalCluster

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=DASK_WORKERS, **settings) as cluster, Client(cluster) as client:
        cost = cost_of_command(*args, "--scheduler", cluster.scheduler_address)
        workers = client.run(resource.getrusage, resource.RUSAGE_SELF).values()
    peaks = [used.ru_maxrss * MAXRSS_BYTES for used in workers]
    return cost._replace(peak_bytes=max(cost.peak_bytes, *peaks))


def measure(n_rows: int, ids: str, names: Sequence[str]) -> Iterator[tuple[str, float, str]]:
    """Each command's name, seconds and peak memory, on one survey."""
    with tempfile.TemporaryDirectory() as folder:
        survey = apart(write_survey, Path(folder), n_rows, THINNING, True, ids == "text")
        out = Path(folder) / "out"
        for name in names:
            args = [*arguments(name, survey), "-o", out, "--pz", "compact", "--workers", 1]
            cost = apart(cost_under_dask, *args) if name == "dask" else cost_of_command(*args)
            shutil.rmtree(out)
            seconds = cost.wall if name == "dask" else cost.cpu
            yield name, seconds, f"{cost.peak_bytes / 2**20:.0f} MiB"


def surveys(sizes: Sequence[int], kinds: Sequence[str] | None) -> list[tuple[int, str]]:
    """By default, text ids, which cost more, at every size, and integers at the second."""
    if kinds:
        return [(n_rows, kind) for kind in kinds for n_rows in sizes]
    return [*((n_rows, "text") for n_rows in sizes), (sizes[:2][-1], "integer")]


def run(quick: bool) -> list[dict]:
    return [
        row(f"{WORK[name]}, {ids} ids", n_rows, seconds, "s", note=f"peak {peak}")
        for n_rows, ids in surveys(SIZES[:1] if quick else SIZES, None)
        for name, seconds, peak in measure(n_rows, ids, list(WORK))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", nargs="+", type=lambda n: int(float(n)), default=SIZES)
    parser.add_argument("--ids", nargs="+", choices=["text", "integer"])
    parser.add_argument("--work", nargs="+", choices=list(WORK), default=list(WORK))
    given = parser.parse_args()
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    print("| Rows | Ids | " + " | ".join(WORK[name] for name in given.work) + " |")
    print("|---:|---|" + "---|" * len(given.work))
    for n_rows, ids in surveys(given.rows, given.ids):
        print(f"| {n_rows:,} | {ids} |", end="", flush=True)
        for _, seconds, peak in measure(n_rows, ids, given.work):
            print(f" {seconds:.{int(seconds < 10)}f} s, {peak} |", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
