"""Opening a few partitions of a catalogue, for a first look at it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from photzplug.catalog import open_table
from photzplug.errors import InputError
from photzplug.inputs.partitions import find_partitions

_MOST_OPENED = 10


class Spread:
    """A file, or evenly spaced partitions of a folder, glob or HATS catalogue.

    Args:
        source: Its path.

    Attributes:
        is_partitioned: Whether `source` is a folder or glob.
        n_partitions: How many files it has.
        tables: Those that were opened, by path.
    """

    def __init__(self, source: Path) -> None:
        files = [partition.catalog for partition in find_partitions(source, {}, numbered=False)]
        self.is_partitioned, self.n_partitions = files != [source], len(files)
        places = np.unique(np.linspace(0, len(files) - 1, _MOST_OPENED).round().astype(int))
        self.tables = {files[place]: open_table(files[place]) for place in places}


def readable(
    names: Sequence[str], read: Callable[[Sequence[str]], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """What `read` gives for these columns. The list is halved until the faulty are left out."""
    try:
        return read(names)
    except InputError:
        half = len(names) // 2
        return readable(names[:half], read) | readable(names[half:], read) if half else {}
