"""The datasets of an HDF5 file, named by their paths."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from h5py import h5o, h5t

from photzplug import InputError
from photzplug.toolkit import limits, open_hdf5

from .archive import MAX_NAMES, Archive
from .stored import LoadedArray, RawArray, Sliced, Stored

MAX_COMPRESSION = 2000  # Deflate cannot pass 1,032.


class Hdf5(Archive):
    def __init__(self, path: Path, file: Any) -> None:
        def note(name: bytes, info: Any) -> bool | None:
            if info.type == h5o.TYPE_DATASET:
                names.append(name.decode("utf-8", "replace"))
            return True if len(names) >= MAX_NAMES else None

        names: list[str] = []
        h5o.visit(file.id, note, info=True)  # This follows no link to another file.
        self.path, self.names, self._file = path, names, file

    def attributes(self, group: str = "/") -> Mapping[str, Any]:
        return self._file[group].attrs

    def _array(self, name: str) -> Stored:
        dataset = self._file[name]
        if dataset.external or dataset.is_virtual:
            raise InputError(f"{name} is stored in other files. Copy it into this one")
        require_room(dataset, min(dataset.id.get_storage_size(), self.path.stat().st_size))
        if not dataset.shape:
            return LoadedArray(np.atleast_1d(dataset[()]))
        offset, dtype = dataset.id.get_offset(), dataset.dtype
        # h5py takes four times as long over scattered rows, under a lock that all threads share.
        if offset and dtype.kind in "fiuS" and dataset.id.get_type() == h5t.py_create(dtype):
            return RawArray(self.path, offset, np.dtype(dtype.str), dataset.shape)
        chunk = dataset.chunks or (1,)
        if math.prod(chunk) * dtype.itemsize > limits.MAX_UNPACKED_BYTES:
            raise InputError(
                f"{name} is in chunks of shape {chunk}, past the limit of "
                f"{limits.MAX_UNPACKED_BYTES >> 20} MiB. Make them smaller with h5repack"
            )
        return Sliced(partial(open_node, self.path, name), dataset.shape, chunk[0])


def require_room(dataset: Any, n_bytes: int) -> None:
    """A dataset may claim any shape, and reading it would allocate that."""
    if dataset.nbytes > MAX_COMPRESSION * n_bytes + (1 << 20):
        raise ValueError(
            f"{dataset.name} claims the shape {dataset.shape}, but is too small for it"
        )


@contextmanager
def open_node(path: Path, name: str) -> Iterator[Any]:
    with open_hdf5(path) as file:
        yield file[name]
