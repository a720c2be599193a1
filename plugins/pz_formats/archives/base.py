"""What every file of named arrays offers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import Grid, InputError
from photzplug.toolkit import ID_NAMES, as_ids, limits, suggest

from ..files import grid_of, require_nodes
from ..stored import Stored, as_floats

MAX_NAMES = 10_000  # Arrays past this many are not looked for.


class Archive(ABC):
    """Names may be given in any letter case. An array stays readable once this is closed."""

    path: Path
    names: Sequence[str]

    @abstractmethod
    def _array(self, name: str) -> Stored: ...

    def attributes(self, group: str = "/") -> Mapping[str, Any]:
        return {}

    def has(self, *names: str) -> bool:
        return all(self._spellings(name) for name in names)

    def array(self, name: str) -> Stored:
        found = self._spellings(name)
        if len(found) != 1:
            raise InputError(f"{self.path} has no array {name!r}. {suggest(name, self.names)}")
        return self._array(found[0])

    def small(self, name: str, most: int = limits.MAX_GRID_NODES) -> np.ndarray:
        """All of an array that does not grow with the number of sources, flattened."""
        array = self.array(name)
        if not 0 < math.prod(array.shape) <= most:
            raise InputError(
                f"{self.path}: {name} has shape {array.shape}, "
                f"but it should hold 1 to {most:,} values"
            )
        return array.whole().ravel()

    def grid(self, name: str) -> Grid:
        require_nodes(self.path, math.prod(self.array(name).shape))
        return grid_of(self.path, as_floats(self.path, self.small(name)))

    def ids(self, name: str, n_rows: int) -> np.ndarray:
        array = self.array(name)
        if array.shape not in [(n_rows,), (n_rows, 1)] or not n_rows:
            raise InputError(
                f"{self.path} has {n_rows:,} rows of P(z), but the ids in {name} "
                f"have shape {array.shape}"
            )
        return as_ids(array.whole(), f"{self.path}, {name}")

    def id_name(self, group: str | None = None) -> str | None:
        """The array, in `group` or anywhere, that has one of the usual names for ids."""
        by_last_part = defaultdict(list)
        for name in self.names:
            its_group, _, last = name.casefold().rpartition("/")
            if group in (None, its_group):
                by_last_part[last].append(name)
        for usual in ID_NAMES:
            found = by_last_part[usual]
            if len(found) > 1:
                raise InputError(f"{self.path}: the ids could be {' or '.join(found[:5])}")
            if found:
                return found[0]
        return None

    def _spellings(self, name: str) -> list[str]:
        name = name.strip("/")
        if name in self.names:
            return [name]
        return [known for known in self.names if known.casefold() == name.casefold()]
