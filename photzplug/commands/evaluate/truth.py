"""The table of true redshifts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from photzplug.astro.column_names import SPECTROSCOPIC_Z, TRUE_Z, bands_beside_z, columns_named
from photzplug.catalog import Catalog, CatalogSpec, find_column, open_table, with_ranges
from photzplug.catalog.sky import Sky
from photzplug.catalog.tables import first_present, has_column, name_of, spans
from photzplug.contracts import TableReader
from photzplug.data.ids import ID_NAMES, as_ids, require_unique
from photzplug.errors import InputError


@dataclass(frozen=True)
class Truth:
    """`z` is NaN where unusable. Without `ids`, `possible_ids` are columns that look like some."""

    name: str
    column: str
    z: np.ndarray
    ids: np.ndarray | None
    possible_ids: list[str]
    sky: Sky | None

    @classmethod
    def read(
        cls, source: Any, z_column: str | None, id_column: str | None, usual_id: str | None
    ) -> Truth:
        """Read the redshifts and ids.

        Args:
            source: A table, or its path.
            z_column: Its redshifts, or None to find them by name.
            id_column: Its ids, likewise.
            usual_id: The field's id column, which the table need not have.

        Returns:
            A redshift for every row of the table.
        """
        table, name = open_table(source), name_of(source)
        column = find_column(table, z_column, name) if z_column else _redshift_column(table, name)
        if (
            id_column is None
            and usual_id
            and all(has_column(table, c) for c in usual_id.split("+"))
        ):
            id_column = usual_id
        if id_column is None:
            id_column = first_present(table, ID_NAMES)
        spec = CatalogSpec.parse({"id": id_column, "z_spec": column})
        catalog = Catalog(table, with_ranges(spec, [table]), name=name)
        z = np.concatenate([catalog.z_spec(*span) for span in spans(catalog.n_rows)])
        if np.isnan(z).all():
            raise InputError(f"{name}: column {column!r} has no redshift from 0.002 to 20")
        if catalog.has_ids:
            return cls(name, column, z, catalog.ids(), [], catalog.sky)
        possible_ids = [c for c in table.columns if _could_be_ids(table, c)]
        return cls(name, column, z, None, possible_ids, catalog.sky)


def _could_be_ids(table: TableReader, column: str) -> bool:
    try:
        ids = as_ids(table.read([column], 0, min(table.n_rows, 1000))[column], column)
        require_unique(ids, column)
    except InputError:
        return False
    return True


def _redshift_column(table: TableReader, name: str) -> str:
    found = columns_named(table.columns, SPECTROSCOPIC_Z, TRUE_Z, "redshift")
    if not found and not bands_beside_z(table.columns):
        found = columns_named(table.columns, "z")
    if len(found) == 1:
        return found[0]
    listed = ", ".join((found or table.columns)[:30])
    raise InputError(
        f"{name}: cannot tell which column holds the truth. Give --z-column, one of: {listed}"
    )
