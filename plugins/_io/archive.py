"""Files that hold named arrays: HDF5, FITS and NumPy's .npz, behind one interface."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import InputError, NoRowsError
from photzplug.toolkit import ID_NAMES, Ids, limits, pack_ids, suggest

from .stored import Stored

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
            raise InputError(f"{name} has shape {array.shape}, not 1 to {most:,} values")
        return array.whole().ravel()

    def ids(self, name: str | None, n_rows: int, group: str | None = None) -> Ids | None:
        """The ids in the array `name`, or else in one of a usual name, in `group` or anywhere."""
        if (name := name or self._id_name(group)) is None:
            return None
        array = self.array(name)
        if not (n_rows or math.prod(array.shape)):
            raise NoRowsError("it has no rows")
        if array.shape not in [(n_rows,), (n_rows, 1)]:
            raise InputError(
                f"it has {n_rows:,} rows of P(z), but the ids have shape {array.shape}"
            )
        return pack_ids(array.parts(), f"{self.path}, {name}")

    def _id_name(self, group: str | None) -> str | None:
        places = {name: name.casefold().rpartition("/") for name in self.names}
        for usual in ID_NAMES:
            found = [
                n for n, (at, _, last) in places.items() if last == usual and group in (None, at)
            ]
            if len(found) > 1:
                raise InputError(f"the ids could be {' or '.join(found[:5])}")
            if found:
                return found[0]
        return None

    def _spellings(self, name: str) -> list[str]:
        name = name.strip("/")
        if name in self.names:
            return [name]
        return [known for known in self.names if known.casefold() == name.casefold()]
