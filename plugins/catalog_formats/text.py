"""Text tables. One pass finds where the blocks of rows lie and each column's type."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from photzplug import CatalogFormat, InputError, TableReader, open_table
from photzplug.plugins.files import Content, first_bytes, reading

from .astropy_header import parse_header, units_in
from .blocks import Block, BlockTable
from .described import open_described
from .text_cells import Kind, convert, split_rows, widen
from .text_layout import Layout, find_layout, head_lines

_ECSV = b"# %ECSV"
_OTHERS = (_ECSV, b"SIMPLE  =", b"PAR1", b"<", b"{", b"%PDF")
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_VECTOR = re.compile(r"(bool|u?int\d+|float\d+)(\[[\d, ]+\])")
_BLOCK_BYTES = 1 << 20
_BLOCK_BYTES_A_COLUMN = 1 << 12


@dataclass
class Text(CatalogFormat):
    """CSV or whitespace-separated text with a header, or an IPAC, CDS, MRT or RDB table.

    The `delimiter` and the `decimal` mark are told from the rows if they are not given.
    `names` are those of the columns, for a file that has no header.
    """

    name = "text"
    delimiter: Literal[",", ";", "\t", "|", " "] | None = None
    decimal: Literal[".", ","] | None = None
    names: list[str] | None = None

    @classmethod
    def identify(cls, path: Path) -> bool:
        head = _head(path)
        controls = len(re.findall(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]", head))
        return head.startswith(_UTF16) or (
            controls < len(head) / 50 and not head.startswith(_OTHERS)
        )

    def open(self, path: Path) -> TableReader:
        if _head(path).startswith(_UTF16):
            raise InputError(f"{path} is encoded as UTF-16; save it as UTF-8")
        with reading(path, "a text table"):
            if not (self.delimiter or self.names) and (table := open_described(path)):
                return table
            content = Content(path)
            layout = find_layout(content, self.delimiter, self.decimal, self.names)
            return TextTable(content, layout)


@dataclass
class Ecsv(CatalogFormat):
    """astropy's enhanced CSV, gzipped or not."""

    name = "ecsv"

    @classmethod
    def identify(cls, path: Path) -> bool:
        return _head(path).startswith(_ECSV)

    def open(self, path: Path) -> TableReader:
        content = Content(path)
        with reading(path, "ECSV"):
            lines = [line for line in head_lines(content) if line.text.strip()]
            n_comments = next((n for n, line in enumerate(lines) if not line.is_comment), 0)
            if not n_comments:
                raise ValueError("it needs a header, and then a line of column names")
            yaml = [line.text.lstrip()[2:] for line in lines[1:n_comments]]
            header = parse_header(yaml)
            names = [str(column["name"]) for column in header["datatype"]]
            delimiter = header.get("delimiter", " ")
            if lines[n_comments].cells(delimiter) != [name.strip() for name in names]:
                raise ValueError("the line of column names differs from the header")
            layout = Layout(names, units_in(header), delimiter, ".", lines[n_comments].end)
            words = [c["name"] for c in header["datatype"] if c["datatype"] == "string"]
            subtypes = {c["name"]: c.get("subtype", "") for c in header["datatype"]}
            vectors = {n: form for n, form in subtypes.items() if _VECTOR.fullmatch(form)}
            return TextTable(content, layout, words, vectors)


class _Index(NamedTuple):
    spans: list[tuple[int, int]]  # the offset and size of each block
    starts: list[int]
    kinds: list[Kind]


class TextTable(BlockTable):
    """Rows are not touched until they are needed.

    `words` are the columns known to hold text. `vectors` are those of them that hold lists in
    JSON, each with its type and shape, such as "float64[5]".
    """

    def __init__(
        self,
        content: Content,
        layout: Layout,
        words: Sequence[str] = (),
        vectors: dict[str, str] | None = None,
    ) -> None:
        super().__init__()
        self._content, self._layout = content, layout
        self._words, self._vectors = words, vectors or {}
        self.columns, self.units = layout.names, layout.units

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self._index.starts[-1]

    def block_starts(self) -> Sequence[int]:
        return self._index.starts

    def decode(self, number: int, columns: tuple[str, ...]) -> Block:
        import pyarrow as pa

        spans, starts, kinds = self._index
        places = [self._layout.names.index(name) for name in columns]
        with reading(self._content.path, "a text table"):
            rows = self._split(self._content.read(*spans[number]), starts[number], places)
            if len(rows) != starts[number + 1] - starts[number]:
                raise InputError(f"{self._content.path} changed while it was being read")
            block = {}
            for name, place, cells in zip(columns, places, rows.columns, strict=True):
                try:
                    cells.validate(full=True)
                except pa.ArrowInvalid:
                    raise InputError(
                        f"{self._content.path}: column {name!r} is not in UTF-8; save it as that"
                    ) from None
                block[name] = convert(cells, kinds[place], self._layout.decimal)
            vectors = {
                name: _as_vectors(block.pop(name).to_pylist(), form)
                for name, form in self._vectors.items()
                if name in block
            }
            return open_table(pa.table(block)).read(list(block), 0, len(rows)) | vectors

    @cached_property
    def _index(self) -> _Index:
        kinds = [Kind.TEXT if name in self._words else Kind.EMPTY for name in self.columns]
        spans, starts = [], [0]
        with reading(self._content.path, "a text table"):
            for offset, data in self._whole_lines():
                rows = self._split(data, starts[-1], range(len(kinds)))
                for place, cells in enumerate(rows.columns):
                    kinds[place] = widen(kinds[place], cells, self._layout.decimal)
                if len(rows):
                    spans.append((offset, len(data)))
                    starts.append(starts[-1] + len(rows))
        return _Index(spans, starts, kinds) if spans else _Index([(0, 0)], [0, 0], kinds)

    def _split(self, data: bytes, first_row: int, places: Sequence[int]) -> Any:
        return split_rows(data, self._layout, places, str(self._content.path), first_row)

    def _whole_lines(self) -> Iterator[tuple[int, bytes]]:
        offset, size = self._layout.offset, self._content.size
        step = max(_BLOCK_BYTES, _BLOCK_BYTES_A_COLUMN * len(self.columns))
        while offset < size:
            data = self._content.read(offset, step)
            if offset + len(data) < size:
                data = data[: _last_row_end(data)]
            yield offset, data
            offset += len(data)


def _as_vectors(cells: list[str | None], form: str) -> np.ndarray:
    dtype, _, shape = form.partition("[")
    values = np.full((len(cells), *json.loads("[" + shape)), None)
    for row, cell in enumerate(cells):
        if cell:
            values[row] = np.array(json.loads(cell), object).reshape(values.shape[1:])
    empty = np.equal(values, np.array(None))
    return np.ma.array(np.where(empty, 0, values).astype(dtype), mask=empty)


def _last_row_end(data: bytes) -> int:
    """Just past the last line break that is not inside quotes, if the quotes pair up at all."""
    newline = b"\n" if b"\n" in data else b"\r"
    last = end = data.rfind(newline) + 1
    if not last:
        raise ValueError(f"a line is longer than {len(data):,} bytes")
    quotes = data.count(b'"', 0, end)
    while quotes % 2 and end:
        earlier = data.rfind(newline, 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', earlier, end), earlier
    return end if end > last // 2 else last


def _head(path: Path) -> bytes:
    return first_bytes(path, 4096).removeprefix(codecs.BOM_UTF8).lstrip()
