"""Opening HDF5 files to read."""

from pathlib import Path
from typing import Any

from photzplug.versions import MODEL_VERSION_KEY


def open_hdf5(path: Path) -> Any:
    """An h5py file to read, with no lock, since flock fails on many cluster file systems."""
    import h5py

    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        # HDF5 refuses if the user's program has the file open with a lock. Locks then work.
        if "locking" not in str(error):
            raise
        return h5py.File(path, "r")


def is_model(path: Path) -> bool:
    try:
        with open_hdf5(path) as file:
            return MODEL_VERSION_KEY in file.attrs
    except OSError:
        return False
