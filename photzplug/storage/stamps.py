"""Telling whether a file is still the one that some work rested on."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

_BLOCK = 1 << 14


def stamps(paths: Iterable[Path]) -> dict[str, Any]:
    """For each of the `paths`, its size, time and a hash of its start; None if it is no file."""
    found: dict[str, Any] = {}
    for path in paths:
        found[str(path)] = None
        if os.path.isfile(path):  # noqa: PTH113 (it never raises)
            with path.open("rb") as file:
                status, start = os.fstat(file.fileno()), hashlib.sha256(file.read(_BLOCK))
            found[str(path)] = [status.st_size, status.st_mtime_ns, start.hexdigest()]
    return found


def content_digest(paths: Iterable[Path]) -> str:
    """A hash of the sizes of `paths` and of blocks all through them, but not of names or dates."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            digest.update(str(size).encode())
            for start in range(0, size, max(size // 64, _BLOCK)):
                file.seek(start)
                digest.update(file.read(_BLOCK))
    return digest.hexdigest()


def first_changed(recorded: Mapping[str, Any]) -> str | None:
    """The first file whose stamp is not as `recorded`, or None."""
    now = stamps(map(Path, recorded))
    return next((name for name, stamp in now.items() if stamp != recorded[name]), None)
