"""Opening HDF5 files with no lock, and creating them on a disk that may be full."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from photzplug.storage.names import MODEL_VERSION_KEY


def open_hdf5(path: Path) -> h5py.File:
    """Open an HDF5 file with no lock, since flock fails on many cluster file systems.

    Args:
        path: The file.

    Returns:
        An h5py file, to read.
    """
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        # HDF5 refuses if the user's program has the file open with a lock. Locks then work.
        if "locking" not in str(error):
            raise
        return h5py.File(path, "r")


def is_model(path: Path) -> bool:
    """Whether `path` is an HDF5 file that is marked as a photzplug model."""
    try:
        with open_hdf5(path) as file:
            return MODEL_VERSION_KEY in file.attrs
    except OSError:
        return False


@contextmanager
def new_hdf5(path: Path) -> Iterator[h5py.File]:
    """A new file at `path`. HDF5 cannot close after a failed write, so that error is held back."""
    with _DeferredErrors(path, "w+") as raw, h5py.File(raw, "w", libver="v108") as file:
        yield file
    if raw.error:
        raise raw.error


class _DeferredErrors(io.FileIO):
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
