"""Reading any span of a file, gzipped or not, with no handle kept open."""

from __future__ import annotations

import gzip
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from photzplug import InputError, PhotzplugError

_GZIP = b"\x1f\x8b"
_STEP = 1 << 20
_BOOKMARK_EVERY = 4 * _STEP


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file's content, or nothing if it has none that can be read."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        head = file.read(count + 1024)
    if head.startswith(_GZIP):
        try:
            return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, count)
        except zlib.error:
            return b""
    return head[:count]


def starts_with(path: Path, signature: bytes) -> bool:
    try:
        return first_bytes(path, len(signature)) == signature
    except OSError:
        return False


@contextmanager
def blaming(path: Path, format: str) -> Iterator[None]:
    """Libraries raise errors of every kind on a damaged file. Report them as the file's fault."""
    try:
        yield
    except PhotzplugError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise InputError(f"{path} is damaged, cut short or not {format}: {cause}") from error


class Content:
    """A file's bytes. Gzip has no random access, so its decoder is bookmarked along the way."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._zipped = file.read(2) == _GZIP
        self._bookmarks: list[tuple[int, int, Any]] = []
        self.size = self._measure() if self._zipped else path.stat().st_size

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_bookmarks": []}

    def read(self, offset: int, count: int) -> bytes:
        """`count` bytes, or as many as lie before the end."""
        count = max(min(count, self.size - offset), 0)
        with blaming(self.path, "readable"):
            if self._zipped:
                data = self._inflate(offset, count)
            else:
                with self.path.open("rb") as file:
                    file.seek(offset)
                    data = file.read(count)
        if len(data) < count:
            raise InputError(f"{self.path} was cut short while it was being read")
        return data

    def _measure(self) -> int:
        with blaming(self.path, "gzip"):
            return max((start + len(piece) for start, piece in self._pieces(0)), default=0)

    def _inflate(self, offset: int, count: int) -> bytes:
        parts = []
        for start, piece in self._pieces(offset):
            parts.append(piece[max(offset - start, 0) : offset + count - start])
            if start + len(piece) >= offset + count:
                break
        return b"".join(parts)

    def _pieces(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """Inflated pieces and where each starts, from the last bookmark before `offset`."""
        bookmarks = self._bookmarks
        place = bisect_right(bookmarks, offset, key=lambda bookmark: bookmark[0])
        start, position, saved = bookmarks[place - 1] if place else (0, 0, None)
        decoder = saved.copy() if saved else None
        with self.path.open("rb") as file:
            while True:
                file.seek(position)
                packed = file.read(_STEP // 4)
                if decoder is None or decoder.eof:  # a file may hold several members
                    if not packed.startswith(_GZIP):
                        return
                    decoder = zlib.decompressobj(zlib.MAX_WBITS | 16)
                piece = decoder.decompress(packed, _STEP)
                if not (packed or piece or decoder.eof):
                    raise gzip.BadGzipFile("the compressed data end early")
                left = decoder.unused_data if decoder.eof else decoder.unconsumed_tail
                position += len(packed) - len(left)
                yield start, piece
                start += len(piece)
                if start >= (bookmarks[-1][0] if bookmarks else 0) + _BOOKMARK_EVERY:
                    saved = decoder.copy()
                    bookmarks = self._bookmarks = [*bookmarks, (start, position, saved)]
