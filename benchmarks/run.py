"""Run the timing benchmarks, each in a process of its own, and print one Markdown table.

    python benchmarks/run.py [--quick] [TOPIC ...]

A topic is a file in this folder with a function `run(quick)`. With none named, all run but
`scale`, which needs some minutes and 20 GB of disk. Peers come with the `benchmark` extra.
"""

from __future__ import annotations

import argparse
import contextlib
import multiprocessing
import os
import platform
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

ONLY_IF_NAMED = ("scale",)
HEADER = ("Work", "Size", "Ours", "Peer", "Unit", "Times faster", "Note")


def topics() -> list[str]:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return [file.stem for file in files if "\ndef run(quick" in file.read_text(encoding="utf-8")]


def measure(topic: str, quick: bool) -> list[dict]:
    with contextlib.redirect_stdout(sys.stderr):
        return import_module(topic).run(quick)


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{float(f'{value:.3g}'):,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def print_row(cells: tuple[str, ...]) -> None:
    print("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |", flush=True)


def main(default: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quick", action="store_true", help="use small sizes only")
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(topics()))
    given = parser.parse_args()
    if unknown := set(given.topics) - set(topics()):
        parser.error(f"there is no topic {min(unknown)!r}; choose from {', '.join(topics())}")
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")

    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print_row(HEADER)
    print_row(("---", "---", "---:", "---:", "---", "---:", "---"))
    failed = []
    for topic in given.topics or default or [t for t in topics() if t not in ONLY_IF_NAMED]:
        try:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                rows = pool.submit(measure, topic, given.quick).result()
        except Exception:
            traceback.print_exc()
            failed.append(topic)
            continue
        for row in rows:
            ours, peer, ratio = (figure(row[key]) for key in ("ours", "peer", "ratio"))
            print_row((row["work"], str(row["size"]), ours, peer, row["unit"], ratio, row["note"]))
    if failed:
        sys.exit(f"These topics failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
