"""The sky positions that come with a P(z) file."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from photzplug.catalog import open_table
from photzplug.catalog.sky import Sky
from photzplug.catalog.tables import first_present, read_ids
from photzplug.contracts import PzReader, TableReader
from photzplug.data.ids import ID_NAMES, same_ids
from photzplug.errors import PhotzplugError
from photzplug.storage.names import find_summary, pz_name


def sky_of(reader: PzReader, label: str) -> Sky | None:
    """Find positions in the summaries of our own output, or in a file that the reader reads.

    Args:
        reader: The P(z), still with its ids.
        label: What messages call it.

    Returns:
        A position for each of its rows, or None.
    """
    summaries = [summary for path in reader.files if (summary := _summary_beside(path))]
    for paths in [summaries] if summaries else [[path] for path in reader.files]:
        with suppress(PhotzplugError):  # Most P(z) files are not tables.
            tables = [open_table(path) for path in paths]
            sky = Sky.find(label, tables)
            if sky and len(sky) == len(reader) and (summaries or _in_order(tables[0], reader)):
                return sky
    return None


def _summary_beside(path: Path) -> Path | None:
    suffix = path.stem.removeprefix(Path(pz_name()).stem)
    summary = find_summary(path.parent, suffix)
    return summary if path.name == pz_name(suffix) and summary.is_file() else None


def _in_order(table: TableReader, reader: PzReader) -> bool:
    """A companion may list the sources in another order, if it names them."""
    if (ids := reader.packed_ids) is None or (column := first_present(table, ID_NAMES)) is None:
        return True
    return same_ids(read_ids(table, column, column), ids)
