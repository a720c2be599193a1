"""Text files with `#` comments and one long row per source, read a block at a time."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import InputError
from photzplug._ext import textrows
from photzplug.plugins._io.content import Content, first_bytes, is_gzipped, reading
from photzplug.plugins._io.stored import Stored, read_spans
from photzplug.toolkit import Ids, pack_ids

BLOCK_BYTES = 1 << 20  # Also the longest line.
LONGEST_ID = 200
GAP = r'[ \t,;|"]++'  # between fields


def split(line: str) -> list[str]:
    """A line's fields, as the kernel sees them."""
    return re.findall(r'[^ \t,;|"\r\n]+', line)


def top(path: Path, size: int = 1 << 16) -> str:
    """The start of a file, a character for each byte, with every line ending in a line feed."""
    return first_bytes(path, size).decode("latin-1").replace("\r", "\n")


def find_line(text: str, pattern: str) -> re.Match[str] | None:
    """The first line that starts with `pattern`, in any letter case, after any `#` or quotes."""
    return re.search(rf"^[^a-z0-9\n]*+(?P<line>{pattern}.*)", text, re.IGNORECASE | re.MULTILINE)


def header(path: Path, pattern: str, what: str, example: str) -> tuple[str, int]:
    """The line that heads the rows, and the byte at which they start."""
    if is_gzipped(path):
        raise InputError(f"{path} is gzipped, so its rows cannot be picked out. Unpack it")
    found = find_line(top(path, BLOCK_BYTES), pattern)
    if found is None:
        raise InputError(f"{path} is not {what}: it has no header line like {example!r}")
    return found["line"], found.end()


@dataclass(frozen=True)
class Block:
    """Rows of text. They begin at `starts` in `text`, which is at the file's byte `offset`."""

    text: np.ndarray
    starts: np.ndarray
    offset: int = 0

    def ids(self, column: int = 0) -> np.ndarray:
        ids = textrows.integers(self.text, self.starts, column)
        if ids is None:
            ids = textrows.words(self.text, self.starts, column, LONGEST_ID)
        if ids is None:
            raise ValueError(f"an id is longer than {LONGEST_ID} bytes")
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
        where = f"the row that starts with {' '.join(fields[:2])[:40]!r}"
        if column < min(len(fields), expected):
            return InputError(
                f"{where} has {fields[column][:40]!r} in column {column + 1}, which is not a number"
            )
        cause = "the file is truncated or damaged"
        if len(fields) > expected:
            cause = "the header does not fit the rows, or numbers have decimal commas"
        return InputError(f"{where} has {len(fields)} fields instead of {expected}: {cause}")


def blocks(path: Path, offset: int) -> Iterator[Block]:
    """The rows from byte `offset` on."""
    for at, data in Content(path).line_blocks(offset, BLOCK_BYTES):
        if len(starts := textrows.row_starts(text := np.frombuffer(data, np.uint8))):
            yield Block(text, starts, at)


def scan(
    path: Path, offset: int, id_column: int | None, take: Callable[[Block], list[np.ndarray]]
) -> tuple[Ids, list[np.ndarray]]:
    """The ids in `id_column`, if any, and the columns that `take` gets from each block, joined."""
    # Buffers grow in place. Joining a list of parts would take twice the memory.
    buffers: dict[tuple[int, np.dtype], bytearray] = defaultdict(bytearray)

    def ids() -> Iterator[np.ndarray]:
        with reading(path):
            for block in blocks(path, offset):
                for number, values in enumerate(take(block)):
                    buffers[number, values.dtype] += values.tobytes()
                if id_column is not None:
                    yield block.ids(id_column)

    packed = pack_ids(ids(), str(path))
    if not buffers:
        raise InputError(f"{path} has no rows: it is empty or truncated")
    return packed, [np.frombuffer(buffer, dtype) for (_, dtype), buffer in buffers.items()]


def ids_and_column(path: Path, offset: int, id_column: int, column: int) -> tuple[Ids, np.ndarray]:
    """The ids and one column of numbers, from the rows of a code's catalogue."""
    ids, (numbers,) = scan(path, offset, id_column, lambda block: [block.numbers(column, 1)[:, 0]])
    return ids, numbers


def require_whole_last_number(path: Path) -> None:
    """A cut inside the last number leaves a valid one: 5.6e-234 becomes 5.6."""
    content = Content(path)
    end = content.read(max(content.size - 200, 0), 200).decode("latin-1")
    if cut := re.search(rf"(?:\d\.\d+e[+-]\d\d+{GAP}){{3}}([\d.]+(?:e[+-]?\d?)?)\Z", end):
        raise InputError(f"{path} is truncated: it ends inside the number {cut[1]!r}")


@dataclass(frozen=True)
class TextArray(Stored):
    """The numbers that follow the id in each row. `offsets` ends with the file's size."""

    path: Path
    offsets: np.ndarray
    shape: tuple[int, int]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        offsets = self.offsets[rows]
        lengths = np.minimum(self.offsets[rows + 1] - offsets, BLOCK_BYTES)
        block = Block(read_spans(self.path, offsets, lengths), np.cumsum(lengths) - lengths)
        return block.numbers(1, self.shape[1], to_the_end=True)


def id_and_values(path: Path, offset: int, width: int) -> tuple[Ids, TextArray]:
    """Rows of an id and `width` numbers, from byte `offset` on."""

    def take(block: Block) -> list[np.ndarray]:
        # A wrong header shows in the first row, and truncation in the last.
        Block(block.text, block.starts[[0, -1]]).numbers(1, width, to_the_end=True)
        return [block.offset + block.starts]

    ids, (offsets,) = scan(path, offset, 0, take)
    require_whole_last_number(path)
    values = TextArray(path, np.append(offsets, path.stat().st_size), (len(ids), width))
    return ids, values
