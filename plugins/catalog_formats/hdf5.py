"""Tables in HDF5: a compound dataset, or a group with one dataset for each column."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from photzplug import CatalogFormat, InputError, TableReader, open_table
from photzplug.plugins._io.content import HDF5, first_bytes, reading
from photzplug.plugins._io.hdf5 import open_node, require_room
from photzplug.toolkit import open_hdf5, suggest

from .astropy_header import stated

_ASTROPY_HEADER = ".__table_column_meta__"
_Tables = dict[str, tuple[int, frozenset[str]]]  # the number of rows and the columns, by path


@dataclass
class Hdf5(CatalogFormat):
    """An HDF5 compound dataset, or group of columns.

    `path` is its place in the file, and is needed only if there are several tables.
    """

    name = "hdf5"
    path: str | None = None

    @classmethod
    def identify(cls, path: Path) -> bool:
        return first_bytes(path, len(HDF5)) == HDF5

    def open(self, path: Path) -> TableReader:
        with reading(path, "HDF5"), open_hdf5(path) as file:
            return Hdf5Table(path, file[self._choose(path, _find_tables(file))])

    def _choose(self, path: Path, tables: _Tables) -> str:
        if self.path is not None:
            wanted = "/" + self.path.strip("/")
            if wanted not in tables:
                raise InputError(f"{path} has no table at {wanted!r}. {suggest(wanted, tables)}")
            return wanted
        # Settings are often stored beside a table, as lone arrays or as one row.
        kinds = {names for n_rows, names in tables.values() if min(n_rows, len(names)) > 1}
        large = [n for n, (n_rows, names) in tables.items() if n_rows and names in kinds]
        large = large or list(tables)
        if not large:
            raise InputError(f"{path} is an HDF5 file with no table in it")
        if len(large) > 1:
            raise InputError(
                f"{path} holds several tables ({', '.join(large[:10])}). Choose one, as in "
                f'catalog_options = {{ path = "{large[0]}" }}'
            )
        return large[0]


class Hdf5Table(TableReader):
    def __init__(self, path: Path, node: Any) -> None:
        if "pandas_type" in node.attrs or "pandas_type" in node.parent.attrs:
            raise InputError(f"{path} is in pandas' own HDF5 layout; save it with to_parquet")
        self._path, self._node = path, node.name
        self._is_compound = hasattr(node, "dtype")
        datasets = {"": node} if self._is_compound else _columns_of(node)
        self.columns = list(node.dtype.names if self._is_compound else datasets)
        self.n_rows = len(next(iter(datasets.values())))
        self.units = {name: unit for name, data in datasets.items() if (unit := _unit(data))}
        for data in datasets.values():
            if not data.is_virtual:
                require_room(data, path.stat().st_size)
        if (described := node.file.get(node.name + _ASTROPY_HEADER)) is not None:
            self.units = stated("unit", described[:])
            self.descriptions = stated("description", described[:])

    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        names = list(dict.fromkeys(columns))
        with reading(self._path, "HDF5"), open_node(self._path, self._node) as node:
            if self._is_compound and names:
                rows = node.fields(names)[start:stop]
            else:
                rows = {name: node[name][start:stop] for name in names}
            return open_table(rows).read(names, 0, stop - start)


def _find_tables(file: Any) -> _Tables:
    tables = {}

    def note(_: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.dtype.names and node.ndim == 1:
            tables[node.name] = len(node), frozenset(node.dtype.names)
        elif isinstance(node, h5py.Group) and (columns := _columns_of(node)):
            tables[node.name] = len(next(iter(columns.values()))), frozenset(columns)

    note("/", file)
    file.visititems(note)
    return tables


def _columns_of(group: Any) -> dict[str, Any]:
    """The plain datasets that share the commonest length."""
    arrays = {
        name: node
        for name, node in group.items()
        if getattr(node, "shape", None) and not (node.dtype.names or name.endswith(_ASTROPY_HEADER))
    }
    lengths = Counter(len(node) for node in arrays.values())
    n_rows = max(lengths, key=lambda length: (length > 1, lengths[length], length), default=0)
    return {name: node for name, node in arrays.items() if len(node) == n_rows}


def _unit(dataset: Any) -> str:
    unit = dataset.attrs.get("unit", dataset.attrs.get("units"))
    unit = unit.decode(errors="replace") if isinstance(unit, bytes) else unit
    return unit if isinstance(unit, str) else ""
