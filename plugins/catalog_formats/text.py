"""The formats of text tables."""

from __future__ import annotations

import codecs
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from photzplug import CatalogFormat, InputError, TableReader
from photzplug.plugins._io.content import Content, first_bytes, reading

from .described import open_described
from .text_layout import Layout, find_layout, head_lines
from .text_table import TextTable

_NOT_TABLES = (b"<", b"{", b"%PDF")
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass
class Text(CatalogFormat):
    """CSV or whitespace-separated text with a header, or an IPAC, CDS, MRT or RDB table.

    The `delimiter` and the `decimal` mark are told from the rows if they are not given.
    `names` are those of the columns, for a file that has no header.
    """

    name = "text"
    priority = -1  # Files of other formats may be text, or start with it.
    delimiter: Literal[",", ";", "\t", "|", " "] | None = None
    decimal: Literal[".", ","] | None = None
    names: list[str] | None = None

    @classmethod
    def identify(cls, path: Path) -> bool:
        head = _head(path)
        controls = len(re.findall(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]", head))
        is_text = controls < len(head) / 50 and not head.startswith(_NOT_TABLES)
        return is_text or head.startswith(_UTF16)

    def open(self, path: Path) -> TableReader:
        if _head(path).startswith(_UTF16):
            raise InputError(f"{path} is encoded as UTF-16; save it as UTF-8")
        with reading(path, "a text table"):
            if not (self.delimiter or self.names) and (table := open_described(path)):
                return table
            content = Content(path)
            return TextTable(
                content, find_layout(content, self.delimiter, self.decimal, self.names)
            )


@dataclass
class Ecsv(CatalogFormat):
    """astropy's enhanced CSV, gzipped or not."""

    name = "ecsv"

    @classmethod
    def identify(cls, path: Path) -> bool:
        return _head(path).startswith(b"# %ECSV")

    def open(self, path: Path) -> TableReader:
        from astropy.io import ascii

        with reading(path, "ECSV"), warnings.catch_warnings(action="ignore"):
            lines = head_lines(content := Content(path))
            names = next((line for line in lines if not line.is_comment), lines[-1])
            header = ascii.Ecsv().header
            header.get_cols(content.read(0, names.end).decode("utf-8-sig").splitlines())
            units = {c.name: c.unit for c in header.cols if isinstance(getattr(c, "unit", 0), str)}
            layout = Layout(list(header.names), units, names.end, header.splitter.delimiter)
            for column in header.cols:
                if column.dtype == "str":
                    layout.words = [*layout.words, column.name]
                if all(column.shape or [0]) and re.match("bool|u?int|float", column.subtype or ""):
                    layout.vectors[column.name] = column.subtype, column.shape
            table = TextTable(content, layout)
        table.descriptions = {
            c.name: str(t) for c in header.cols if (t := getattr(c, "description", 0))
        }
        return table


def _head(path: Path) -> bytes:
    return first_bytes(path, 4096).removeprefix(codecs.BOM_UTF8).lstrip()
