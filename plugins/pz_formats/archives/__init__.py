"""Files that hold named arrays: HDF5, FITS and NumPy's .npz, behind one interface."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from photzplug import InputError
from photzplug.plugins.files import reading

from ..files import head
from .base import Archive
from .fits import Fits
from .hdf5 import Hdf5
from .npz import Npz

__all__ = ["Archive", "Fits", "archive_type", "holds", "open_archive"]


def archive_type(path: Path) -> str | None:
    start = head(path, 9)
    signatures = {"HDF5": b"\x89HDF\r\n\x1a\n", "FITS": b"SIMPLE  =", "npz": b"PK\x03\x04"}
    return next((name for name, magic in signatures.items() if start.startswith(magic)), None)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    kind = archive_type(path)
    with reading(path):
        if kind == "HDF5":
            import h5py

            with h5py.File(path, "r") as file:
                yield Hdf5(path, file)
        elif kind == "npz":
            with zipfile.ZipFile(path) as members:
                yield Npz(path, members)
        elif kind == "FITS":
            yield Fits(path)
        else:
            raise InputError(f"{path} is not an HDF5, FITS or .npz file")


def holds(path: Path, *names: str) -> bool:
    if archive_type(path) is None:
        return False
    with open_archive(path) as archive:
        return archive.has(*names)
