"""Text tables whose header gives each column's place or type. astropy reads them whole."""

from __future__ import annotations

import re
import warnings
from pathlib import Path

from photzplug import InputError, TableReader, open_table
from photzplug.plugins._io.content import first_bytes, whole_content

# astropy's name for each format, and what shows it near the top of a file.
_SIGNS = {
    "cds": rb"(?im)^Byte-by-byte Description.*\n-{6}",
    # Names between bars, and then either types between bars or a row with no bars.
    "ipac": rb"(?im)\A\\fixlen|\A(\\.*\n|\s*\n)*+\|.*\|\s*\n([^|+\n]+$|"
    rb"(\|[ -]*(int|integer|long|float|double|real|char|date|[ilfdrc])[ -]*)+\|\s*$)",
    "rdb": rb"(?i)\A(\s*#.*\n)*+.+\n\d*[NS](\t\d*[NS])+\r?\n",
}


def open_described(path: Path) -> TableReader | None:
    """An IPAC, CDS, machine-readable (MRT) or RDB table, or None if the file is none of these."""
    head = first_bytes(path, 1 << 20).removeprefix(b"\xef\xbb\xbf")
    format = next((name for name, sign in _SIGNS.items() if re.search(sign, head)), None)
    if format is None:
        return None
    from astropy.io import ascii

    text = whole_content(path, f"{format.upper()} table").decode("utf-8-sig")
    if len(re.findall(r"(?im)^byte-by-byte", text)) > 1:
        raise InputError("it describes several tables; save the one that you want by itself")
    lines = text.splitlines()
    kind = {"cds": ascii.Cds, "ipac": ascii.Ipac, "rdb": ascii.Rdb}[format]
    with warnings.catch_warnings(action="ignore"):
        reader = ascii.get_reader(kind, fill_values=[("", "0")])
        table = reader.read(lines)
    # A row of fixed widths that is cut short would be read as one with empty cells.
    if text[-1] not in "\r\n" and len(lines[-1]) <= getattr(reader.header.cols[-1], "start", -1):
        raise ValueError("its last row is short and has no line break")
    return open_table(table)
