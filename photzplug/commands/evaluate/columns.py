"""Columns of photo-z in any table, each paired with the rows of the truth."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from photzplug.catalog import Catalog, CatalogSpec, find_column, open_table
from photzplug.catalog.aliases import with_id
from photzplug.catalog.sky import require_same_places
from photzplug.catalog.tables import first_present, has_column, name_of, path_of, read_column
from photzplug.commands.evaluate.truth import Truth
from photzplug.commands.merge import Members
from photzplug.config.sections import Compared
from photzplug.contracts import PzReader, TableReader
from photzplug.data.ids import ID_NAMES, NO_MATCH, IdIndex
from photzplug.errors import InputError, naming
from photzplug.metrics.points import PointEstimates
from photzplug.plugin_host.detect import is_pz

_PHOTO_Z = re.compile(r"(?i)(\w+_)?(z_?ph(ot)?|phot?o?_?z|z_peak|z_published)\w*")
_NOT_THE_VALUE = re.compile(r"(?i)err|sig|std|unc|flag|chi|^e_|\d\d$|_(lo|low|hi|high|up|min|max)")
_BOUNDS = (("16", "84"), ("_16", "_84"), ("_p16", "_p84"), ("_l68", "_u68"), ("_low68", "_high68"))


@dataclass(frozen=True)
class Column:
    """A table's photo-z, and its row for each row of the truth."""

    points: PointEstimates
    rows: np.ndarray
    note: str


def split_files(
    files: Members, wanted: Sequence[Any], truth: Truth, source: Any, id_column: str | None
) -> tuple[Members, list[Column]]:
    """Tell the tables of photo-z from the P(z) files, and read them.

    Args:
        files: As `evaluate` was given them.
        wanted: Columns, each as an entry of `[compare]`. One that no file has is the truth's.
        truth: The true redshifts.
        source: Their table.
        id_column: The ids in the tables that have it, or None.

    Returns:
        The P(z) files, and the columns.
    """
    entries = [Compared.parse(entry, "columns") for entry in wanted]
    listed = [files] if isinstance(files, str | os.PathLike | PzReader) else files
    given = listed.items() if isinstance(listed, Mapping) else [(None, file) for file in listed]
    others: list[tuple[Any, Any]] = []
    found = []
    for name, file in given:
        table = _as_table(file, bool(entries))
        own = [entry for entry in entries if table and has_column(table, entry.z)]
        if table and not own and not is_pz(path_of(file)):  # type: ignore[arg-type]
            own = [_usual_column(table, str(file))]
        if table and own:
            found += [(name if len(own) == 1 else None, file, entry) for entry in own]
        else:
            others.append((name, file))
    claimed = [entry for *_, entry in found]
    found += [(None, source, entry) for entry in entries if entry not in claimed]
    names = [name or entry.z for name, _, entry in found]
    columns = [
        _read(name if names.count(name) == 1 else f"{name} of {name_of(file)}", entry, file, truth,
              file is source or _same_file(file, source), id_column)
        for name, (_, file, entry) in zip(names, found, strict=True)
    ]  # fmt: skip
    return dict(others) if isinstance(listed, Mapping) else [file for _, file in others], columns


def _as_table(file: Any, by_name: bool) -> TableReader | None:
    """A code's own catalogue is taken for a table only if columns were named."""
    path = path_of(file)
    if path is None or not path.is_file() or (not by_name and is_pz(path)):
        return None
    try:
        return open_table(path)
    except InputError:
        return None  # The P(z) readers will say what is wrong with it.


def _same_file(one: Any, other: Any) -> bool:
    first, second = path_of(one), path_of(other)
    return first is not None and second is not None and first.samefile(second)


def _usual_column(table: TableReader, label: str) -> Compared:
    found = [c for c in table.columns if _PHOTO_Z.fullmatch(c) and not _NOT_THE_VALUE.search(c)]
    if len(found) != 1:
        raise InputError(
            f"{label} is not a P(z) file of a known format. To score a column of it, give "
            f"--column, one of: {', '.join((found or table.columns)[:30])}"
        )
    for low, high in ((found[0] + a, found[0] + b) for a, b in _BOUNDS):
        if has_column(table, low) and has_column(table, high):
            return Compared(found[0], low, high)
    return Compared(found[0])


def _read(
    name: str, entry: Compared, source: Any, truth: Truth, is_truth: bool, id_column: str | None
) -> Column:
    table, label = open_table(source), name_of(source)
    with naming(label):
        cells = {c: read_column(table, find_column(table, c)) for c in entry.columns}
        points = PointEstimates.read(name, entry, cells)
    rows, by = np.arange(len(truth.z)), "row"
    if not is_truth:
        rows, by = _join(table, label, truth, id_column)
    note = (
        f"{name}: read from {', '.join(entry.columns)} of {label}, by {by}. If its code learned "
        "from any of these sources, its scores are too good."
    )
    return Column(points, rows, note)


def _join(
    table: TableReader, label: str, truth: Truth, id_column: str | None
) -> tuple[np.ndarray, str]:
    parts = id_column.split("+") if id_column else []
    if not (parts and all(has_column(table, part) for part in parts)):
        id_column = first_present(table, ID_NAMES)
    catalog = Catalog(with_id(table, id_column, label), CatalogSpec(id=id_column), name=label)
    if truth.ids is not None and catalog.has_ids:
        rows, by = IdIndex(catalog.ids(), label).rows_of(truth.ids), "id"
    elif truth.ids is None and not catalog.has_ids and table.n_rows == len(truth.z):
        rows, by = np.arange(table.n_rows), "row order"
    else:
        raise InputError(
            f"{label} and {truth.name} must both have ids, or neither and as many rows. "
            "Give --id-column"
        )
    if (rows == NO_MATCH).all():
        raise InputError(f"{label} and {truth.name} have no id in common")
    require_same_places(truth.sky, catalog.sky, rows, by)
    return rows, by
