"""The arrays of a NumPy .npz file, read without unpickling anything."""

from __future__ import annotations

import math
import struct
import zipfile
from pathlib import Path

import numpy as np

from photzplug import InputError
from photzplug.toolkit import limits

from .archive import MAX_NAMES, Archive
from .stored import LoadedArray, RawArray, Stored


class Npz(Archive):
    def __init__(self, path: Path, members: zipfile.ZipFile) -> None:
        self.path, self._members = path, members
        files = members.namelist()[:MAX_NAMES]
        self.names = [name.removesuffix(".npy") for name in files if name.endswith(".npy")]

    def _array(self, name: str) -> Stored:
        npy, info = np.lib.format, self._members.getinfo(f"{name}.npy")
        with self._members.open(info) as member:
            old = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, by_columns, dtype = read_header(member)
            if dtype.hasobject:
                raise InputError(f"{name} holds pickled Python objects; save it as numbers or text")
            shape, size = shape or (1,), math.prod(shape) * dtype.itemsize
            if member.tell() + size != info.file_size:
                raise ValueError(f"the size of {name} does not fit its shape {shape}")
            if info.compress_type == zipfile.ZIP_STORED and not by_columns:
                return RawArray(self.path, self._start(info) + member.tell(), dtype, shape)
            if size > limits.MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{name} is compressed or in Fortran order, so it must be read "
                    f"whole, and it is past the limit of {limits.MAX_UNPACKED_BYTES >> 20} MiB. "
                    "Save it in C order with numpy.savez, or as HDF5"
                )
            member.seek(0)
            return LoadedArray(np.load(member, allow_pickle=False).reshape(shape))

    def _start(self, info: zipfile.ZipInfo) -> int:
        """Where a member's bytes begin: after a local header, a name and extra fields."""
        with self.path.open("rb") as file:
            file.seek(info.header_offset)
            return info.header_offset + 30 + sum(struct.unpack("<26x2H", file.read(30)))
