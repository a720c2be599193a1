"""Timing calls and commands, and making rows for the table."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak_bytes: int = 0


def cost_of(work: Callable[[], Any], repeats: int = 1, tidy: Callable[[], Any] = int) -> Cost:
    """The least CPU and wall time of some calls. `tidy` follows each, and is not timed."""
    costs = []
    for _ in range(repeats):
        cpu, wall = time.process_time(), time.perf_counter()
        work()
        costs.append((time.process_time() - cpu, time.perf_counter() - wall))
        tidy()
    return Cost(*map(min, zip(*costs, strict=True)))


def cost_of_command(*args: Any) -> Cost:
    """`photzplug ARGS` in a new process, start-up included."""
    command, wall = [sys.executable, "-m", "photzplug", *map(str, args)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    peak = used.ru_maxrss * MAXRSS_BYTES
    return Cost(used.ru_utime + used.ru_stime, time.perf_counter() - wall, peak)


def has_flexzboost() -> bool:
    return find_spec("flexcode") is not None


def row(
    work: str, size: int | str, ours: float, unit: str, peer: float | None = None, note: str = ""
) -> dict:
    """The ratio is how many times faster ours is, for a rate and a time alike."""
    ratio = None if peer is None else ours / peer if unit.endswith("/s") else peer / ours
    size = f"{size:,} rows" if isinstance(size, int) else size
    figures = {"ours": ours, "peer": peer, "unit": unit, "ratio": ratio}
    return {"work": work, "size": size, **figures, "note": note}
