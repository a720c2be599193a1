"""Opening an archive of any type."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from photzplug import InputError
from photzplug.toolkit import open_hdf5

from .archive import Archive
from .content import FITS, HDF5, ZIP, first_bytes, is_gzipped, reading
from .fits import Fits, open_fits
from .hdf5 import Hdf5
from .npz import Npz


def is_archive(path: Path) -> bool:
    return first_bytes(path, 9).startswith((FITS, HDF5, ZIP)) and not is_gzipped(path)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    if not is_archive(path):
        raise InputError(f"{path} is not an HDF5, FITS or .npz file")
    types = {FITS[:4]: (Fits, open_fits), HDF5[:4]: (Hdf5, open_hdf5), ZIP: (Npz, zipfile.ZipFile)}
    archive, opened = types[first_bytes(path, 4)]
    with reading(path), opened(path) as file:  # type: ignore[operator]
        yield archive(path, file)
