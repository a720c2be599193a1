"""Ids that are kept in a table beside the P(z)."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from photzplug import ID_NAMES, InputError, as_ids, first_present, open_table

from .files import require_rows
from .stored import Column


def listed_ids(listing: Path, path: Path, n_rows: int) -> np.ndarray:
    """The ids of the rows of `path`, from a table that has them in the same order."""
    table = open_table(listing)
    require_rows(path, n_rows, listing, table.n_rows)
    name = first_present(table, ID_NAMES)
    if name is None:
        raise InputError(f"{listing} should hold the ids of {path}, but it has no column 'id'")
    return as_ids(Column(table, name).whole(), str(listing))
