"""A long column of text, in little memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

BLOCK_ROWS = 1 << 13
_CODEC = "zstd"


class PackedText:
    """Text as compressed blocks of UTF-8. Indexing it, or `np.asarray`, gives NumPy's text.

    NumPy's takes four bytes for each character of the longest cell, in every row. Here a long cell
    widens only its own block, and that only while the block is unpacked.

    Args:
        parts: Arrays of text, which are joined.

    Attributes:
        dtype: That of the whole column, were it unpacked.
        widths: For each block, the bytes of its longest cell.
        starts: The first row of each block, then the number of rows.
    """

    def __init__(self, parts: Iterable[np.ndarray] = ()) -> None:
        self._blocks: list[bytes] = []
        self.dtype = np.dtype("U1")
        self.widths: list[int] = []
        self.starts = [0]
        for part in parts:
            self.append(part)

    def append(self, text: np.ndarray) -> None:
        """Add the rows of the array `text`."""
        import pyarrow as pa

        for start in range(0, len(text), BLOCK_ROWS):
            cells = text[start : start + BLOCK_ROWS]
            block = to_utf8(cells)
            self._blocks.append(pa.compress(block.tobytes(), _CODEC, asbytes=True))
            self.widths.append(block.itemsize)
            self.starts.append(len(self) + len(block))
            self.dtype = np.result_type(self.dtype, f"U{np.strings.str_len(cells).max()}")

    def block(self, number: int) -> np.ndarray:
        """The block of this `number`, as bytes."""
        import pyarrow as pa

        width, n_rows = self.widths[number], self.starts[number + 1] - self.starts[number]
        raw = pa.decompress(self._blocks[number], width * n_rows, _CODEC, asbytes=True)
        return np.frombuffer(raw, f"S{width}")

    def slabs(self, most_bytes: int) -> Iterator[tuple[int, np.ndarray]]:
        """Runs of blocks as bytes, up to `most_bytes` or one block, with their first rows."""
        first, starts, widths = 0, self.starts, self.widths
        while first < len(widths):
            stop, width = first + 1, widths[first]
            while stop < len(widths):
                if max(width, widths[stop]) * (starts[stop + 1] - starts[first]) > most_bytes:
                    break
                stop, width = stop + 1, max(width, widths[stop])
            slab = np.empty(starts[stop] - starts[first], f"S{width}")
            for n in range(first, stop):
                slab[starts[n] - starts[first] : starts[n + 1] - starts[first]] = self.block(n)
            yield starts[first], slab
            del slab
            first = stop

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, rows: Any) -> np.ndarray:
        """A row, a slice, or an array of row numbers from 0."""
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        flat = rows.ravel()
        numbers = np.searchsorted(self.starts, flat, "right") - 1
        order = np.argsort(numbers, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(flat) else []
        width = max((self.widths[numbers[group[0]]] for group in groups), default=1)
        text = np.empty(len(flat), f"U{min(width, self.dtype.itemsize // 4)}")
        for group in groups:
            number = numbers[group[0]]
            text[group] = from_utf8(self.block(number)[flat[group] - self.starts[number]])
        return text if rows.ndim else text[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        text = np.empty(len(self), self.dtype)
        for number, start in enumerate(self.starts[:-1]):
            text[start : self.starts[number + 1]] = from_utf8(self.block(number))
        return text


class Unpacking:
    """An attribute that may be set to `PackedText`, and turns into an array when it is read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: Any) -> None:
        vars(instance)[self._name] = value

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        # Seen on the class, it would be taken for the default of a dataclass's field.
        if instance is None or self._name not in vars(instance):
            raise AttributeError(f"{owner and owner.__name__} has no attribute {self._name!r}")
        if isinstance(value := vars(instance)[self._name], PackedText):
            value = vars(instance)[self._name] = np.asarray(value)
        return value


def to_utf8(text: np.ndarray) -> np.ndarray:
    """An array of `text` as bytes, no wider than its longest cell."""
    codes = np.ascontiguousarray(text)[..., None].view(np.uint32)
    if codes.max(initial=0) > 127:
        return np.strings.encode(text, "utf-8")
    # Narrowing ASCII is many times faster than encoding it.
    width = int(np.strings.str_len(text).max(initial=1))
    return codes[..., :width].astype(np.uint8).view(f"S{width}")[..., 0]


def from_utf8(cells: np.ndarray) -> np.ndarray:
    """A column of `cells` that are bytes, as text."""
    codes = np.ascontiguousarray(cells)[:, None].view(np.uint8)
    if codes.max(initial=0) > 127:
        return np.strings.decode(cells, "utf-8", "replace")
    return codes.astype(np.uint32).view(f"U{cells.itemsize}")[:, 0]
