"""Text files with `#` comments and one long row per source, read a block at a time."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import InputError, as_ids
from photzplug._ext import textrows

from .files import head, read_spans, reading

BLOCK_BYTES = 1 << 20  # Also the longest line.
LONGEST_ID = 200


def split(line: str) -> list[str]:
    """A line's fields, as the kernel sees them."""
    return re.findall(r'[^ \t,;|"\r\n]+', line)


def comments(path: Path, size: int = BLOCK_BYTES) -> list[str]:
    """The comment lines near the top of a file, without their `#`."""
    text = head(path, size).decode("utf-8-sig", "replace")
    return [line.strip() for line in re.findall(r'(?:^|[\r\n])[ \t"]*#+([^\r\n]*)', text)]


@dataclass(frozen=True)
class Block:
    """Rows of text. They begin at `starts` in `text`, and at `offsets` in the file."""

    path: Path
    text: np.ndarray
    starts: np.ndarray
    offsets: np.ndarray

    def ids(self, column: int) -> np.ndarray:
        ids = textrows.integers(self.text, self.starts, column)
        if ids is None:
            ids = textrows.words(self.text, self.starts, column, LONGEST_ID)
        if ids is None:
            raise InputError(f"{self.path} is damaged: an id is longer than {LONGEST_ID} bytes")
        return ids

    def numbers(self, first: int, count: int, to_the_end: bool = False) -> np.ndarray:
        values = np.empty((len(self.starts), count))
        if fault := textrows.numbers(self.text, self.starts, first, to_the_end, values):
            raise self._error(*fault, expected=first + count)
        return values

    def fields(self, row: int) -> list[str]:
        line = self.text[self.starts[row] :][:BLOCK_BYTES].tobytes().splitlines()[0]
        return split(line.decode("utf-8", "replace"))

    def _error(self, row: int, column: int, expected: int) -> InputError:
        fields = self.fields(row)
        where = f"{self.path}: the row that starts with {' '.join(fields[:2])[:40]!r}"
        if column < min(len(fields), expected):
            return InputError(
                f"{where} has {fields[column][:40]!r} in column {column + 1}, which is not a number"
            )
        cause = "the file is truncated or damaged"
        if len(fields) > expected:
            cause = "the header does not fit the rows, or numbers have decimal commas"
        return InputError(f"{where} has {len(fields)} fields instead of {expected}: {cause}")


def blocks(path: Path) -> Iterator[Block]:
    """All the rows of a file. Each block is valid only until the next is asked for."""
    offset = len(codecs.BOM_UTF8) if head(path, 3) == codecs.BOM_UTF8 else 0
    buffer = bytearray(BLOCK_BYTES)
    with reading(path), path.open("rb") as file:
        while file.seek(offset) >= 0 and (size := file.readinto(buffer)):
            if size == BLOCK_BYTES:
                size = (buffer.rfind(b"\n") + 1) or (buffer.rfind(b"\r") + 1)
            if not size:
                raise InputError(f"{path} is damaged: a line is over {BLOCK_BYTES:,} bytes long")
            text = np.frombuffer(buffer, np.uint8, size)
            if len(starts := textrows.row_starts(text)):
                yield Block(path, text, starts, starts + offset)
            offset += size


@dataclass(frozen=True)
class Scan:
    """What one pass over a file keeps. `offsets` ends with the file's size."""

    ids: np.ndarray
    offsets: np.ndarray
    columns: list[np.ndarray]


def scan(path: Path, id_column: int = 0, columns: Sequence[int] = ()) -> Scan:
    """Every row's id and place, and its numbers in the given columns."""
    parts = [
        (block.ids(id_column), block.offsets, *(block.numbers(c, 1)[:, 0] for c in columns))
        for block in blocks(path)
    ]
    if not parts:
        raise InputError(f"{path} has no rows: it is empty or truncated")
    ids, offsets, *numbers = zip(*parts, strict=True)
    if any(part.dtype.kind == "S" for part in ids):
        ids = tuple(part.astype(bytes) for part in ids)
    return Scan(
        as_ids(np.concatenate(ids), str(path)),
        np.concatenate([*offsets, [path.stat().st_size]]),
        [np.concatenate(column) for column in numbers],
    )


@dataclass(frozen=True)
class TextArray:
    """The numbers that follow the id in each row."""

    path: Path
    offsets: np.ndarray
    width: int

    def __post_init__(self) -> None:
        # A wrong header shows in the first row, and truncation in the last.
        self[np.unique([0, self.shape[0] - 1])]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.width

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        offsets = self.offsets[rows]
        lengths = np.minimum(self.offsets[rows + 1] - offsets, BLOCK_BYTES)
        text = read_spans(self.path, offsets, lengths)
        block = Block(self.path, text, np.cumsum(lengths) - lengths, offsets)
        return block.numbers(1, self.width, to_the_end=True)
