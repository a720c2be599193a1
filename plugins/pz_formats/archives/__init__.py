"""Files that hold named arrays: HDF5, FITS and NumPy's .npz, behind one interface."""

from __future__ import annotations

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from photzplug import InputError
from photzplug.plugins.files import first_bytes, reading
from photzplug.toolkit import open_hdf5

from ..files import is_gzipped
from .base import Archive
from .fits import Fits, open_fits
from .hdf5 import Hdf5
from .npz import Npz

__all__ = ["Archive", "Fits", "archive_type", "holds", "open_archive"]


def archive_type(path: Path) -> str | None:
    start = b"" if is_gzipped(path) else first_bytes(path, 9)
    signatures = {"HDF5": b"\x89HDF\r\n\x1a\n", "FITS": b"SIMPLE  =", "npz": b"PK\x03\x04"}
    return next((name for name, magic in signatures.items() if start.startswith(magic)), None)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    kind = archive_type(path)
    with reading(path):
        if kind == "HDF5":
            with open_hdf5(path) as file:
                yield Hdf5(path, file)
        elif kind == "npz":
            with zipfile.ZipFile(path) as members:
                yield Npz(path, members)
        elif kind == "FITS":
            with warnings.catch_warnings(action="ignore"), open_fits(path) as units:
                yield Fits(path, units)
        else:
            raise InputError(f"{path} is not an HDF5, FITS or .npz file")


def holds(path: Path, *names: str) -> bool:
    if archive_type(path) is None:
        return False
    with open_archive(path) as archive:
        return archive.has(*names)
