"""The rows of a text table. One pass finds where their blocks lie, and each column's type."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from photzplug import InputError, open_table
from photzplug.plugins._io.content import Content, last_line_end, reading

from .blocks import Block, BlockTable
from .text_layout import Layout

_BLOCK_BYTES = 1 << 20
_BLOCK_BYTES_A_COLUMN = 1 << 12


class _Index(NamedTuple):
    spans: list[tuple[int, int]]  # the offset and size of each block
    starts: list[int]
    types: list[str | None]


class TextTable(BlockTable):
    """Rows are not touched, and Arrow is not imported, until they are needed."""

    def __init__(self, content: Content, layout: Layout) -> None:
        super().__init__(content.path)
        self._content, self._layout = content, layout
        self.columns, self.units = layout.names, layout.units

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self._index.starts[-1]

    def block_starts(self) -> Sequence[int]:
        return self._index.starts

    def decode(self, number: int, columns: tuple[str, ...]) -> Block:
        from pyarrow import ArrowInvalid

        from .text_cells import convert, split_rows

        (spans, starts, types), layout = self._index, self._layout
        places = [layout.names.index(name) for name in columns]
        rows = split_rows(self._content.read(*spans[number]), layout, places, starts[number])
        if len(rows) != starts[number + 1] - starts[number]:
            raise InputError("it changed while it was being read")
        block = {}
        for name, place, cells in zip(columns, places, rows.columns, strict=True):
            try:
                cells.validate(full=True)
            except ArrowInvalid:
                raise InputError(f"column {name!r} is not in UTF-8; save it as that") from None
            block[name] = convert(cells, types[place], layout.decimal)
            if name in layout.vectors:
                block[name] = _as_vectors(block[name].to_pylist(), *layout.vectors[name])
        return open_table(block).read(columns, 0, len(rows))

    @cached_property
    def _index(self) -> _Index:
        from .text_cells import split_rows, type_of

        layout, spans, starts = self._layout, [], [0]
        types = ["string" if name in layout.words else None for name in layout.names]
        step = max(_BLOCK_BYTES, _BLOCK_BYTES_A_COLUMN * len(types))
        with reading(self.path, "a text table"):
            for offset, data in self._content.line_blocks(layout.offset, step, _last_row_end):
                rows = split_rows(bytes(data), layout, range(len(types)), starts[-1])
                for place, cells in enumerate(rows.columns):
                    types[place] = type_of(cells, layout.decimal, types[place])
                spans.append((offset, len(data)))
                starts.append(starts[-1] + len(rows))
        return _Index(spans, starts, types) if spans else _Index([(0, 0)], [0, 0], types)


def _as_vectors(cells: list[str | None], dtype: str, shape: Sequence[int]) -> np.ndarray:
    values = np.full((len(cells), *shape), None)
    for row, cell in enumerate(cells):
        if cell:
            values[row] = np.array(json.loads(cell), object).reshape(shape)
    empty = np.equal(values, np.array(None))
    return np.ma.array(np.where(empty, 0, values).astype(dtype), mask=empty)


def _last_row_end(data: bytes) -> int:
    """Just past the last line break that is not inside quotes, if the quotes pair up at all."""
    last = end = last_line_end(data)
    newline, quotes = data[end - 1 : end], data.count(b'"', 0, end)
    while quotes % 2 and end:
        earlier = data.rfind(newline, 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', earlier, end), earlier
    return end if end > last // 2 else last
