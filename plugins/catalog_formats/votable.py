"""VOTables. astropy reads them whole, so their size is limited."""

from __future__ import annotations

import codecs
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path

from photzplug import CatalogFormat, InputError, TableReader, open_table
from photzplug.plugins._io.content import first_bytes, reading, whole_content

from .blocks import stack

_MOST_PADDING = 100  # how much larger than the file its cells may be, once padded to full width


@dataclass
class VoTable(CatalogFormat):
    """A VOTable, gzipped or not.

    `table` is a table's number, counted from 0. By default the first table is read, and then all
    the others that have its columns.
    """

    name = "votable"
    table: int | None = None

    @classmethod
    def identify(cls, path: Path) -> bool:
        head = first_bytes(path, 8192).removeprefix(codecs.BOM_UTF8).lstrip()
        return head.startswith(b"<") and re.search(rb"<(\w+:)?VOTABLE", head) is not None

    def open(self, path: Path) -> TableReader:
        from astropy.io.votable import parse

        xml = whole_content(path, "VOTable")
        with reading(path, "a VOTable"):
            _check(xml)
            tables = list(parse(io.BytesIO(xml), verify="ignore").iter_tables())
            chosen = {
                number: open_table(table.to_table(use_names_over_ids=True))
                for number, table in enumerate(tables)
                if self.table in (None, number)
            }
            if not chosen:
                raise InputError(f"{path} has no table {self.table or 0}: it holds {len(tables)}")
            return stack(path, chosen, "table")


def _check(xml: bytes) -> None:
    """astropy would fetch any address that the file names, and allocate any size that it claims."""
    if b"<!ENTITY" in xml or re.search(rb"<(\w+:)?STREAM\b[^<]*\bhref\s*=", xml):
        raise ValueError("its data are not in the file itself")
    claims = re.findall(rb"""\bnrows\s*=\s*["']\s*(\d+)""", xml)
    n_rows = max([1, xml.count(b"TR>") // 2, *map(int, claims)])
    sizes = re.findall(rb"""\barraysize\s*=\s*["']([^"']*)""", xml)
    width = sum(math.prod(map(int, re.findall(rb"\d+", size))) for size in sizes)
    if n_rows > len(xml) or n_rows * width > _MOST_PADDING * len(xml):
        raise ValueError(f"it claims {n_rows:,} rows of {width or 1:,} or more values")
