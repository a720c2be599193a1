"""Creating HDF5 files on a disk that may be full."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py


@contextmanager
def new_hdf5(path: Path) -> Iterator[h5py.File]:
    """HDF5 cannot close a file once a write has failed, so it is not told: we raise later."""
    with _Forbearing(path, "w+") as raw, h5py.File(raw, "w", libver="v108") as file:
        yield file
    if raw.error:
        raise raw.error


class _Forbearing(io.FileIO):
    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while len(rest) and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return size or 0
