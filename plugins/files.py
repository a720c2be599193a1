"""For readers of every format: any span of a file, gzipped or not, with no handle kept open."""

from __future__ import annotations

import gzip
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from photzplug import InputError, PhotzplugError

_GZIP = b"\x1f\x8b"
_PACKED_STEP, _STEP = 1 << 15, 1 << 18
_BOOKMARK_EVERY = 8 << 20
_RECENT = 16  # more bookmarks are kept where the latest reads ended


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file's content, or nothing if it has none that can be read."""
    if not path.is_file():
        return b""
    try:
        with path.open("rb") as file:
            head = file.read(count + 1024)
        return _decoder().decompress(head, count) if head.startswith(_GZIP) else head[:count]
    except (OSError, zlib.error):
        return b""


def starts_with(path: Path, signature: bytes) -> bool:
    return first_bytes(path, len(signature)) == signature


@contextmanager
def reading(path: Path, format: str = "readable") -> Iterator[None]:
    """Libraries raise errors of every kind on a damaged file. Report them as the file's fault."""
    try:
        yield
    except PhotzplugError as error:
        if str(path) not in str(error):
            error.args = (f"{path}: {error}",)
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path}: no such file") from None
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise InputError(f"{path} is damaged, cut short or not {format}: {cause}") from error


class _Bookmark(NamedTuple):
    start: int  # in the content
    position: int  # in the file
    decoder: Any


class Content:
    """A file's bytes. Gzip has no random access, so its decoder is bookmarked along the way."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._zipped = file.read(2) == _GZIP
        self._bookmarks: list[_Bookmark] = []
        self._recent: list[_Bookmark] = []
        self.size = self._measure() if self._zipped else path.stat().st_size

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_bookmarks": [], "_recent": []}

    def read(self, offset: int, count: int) -> bytes:
        """`count` bytes, or as many as lie before the end."""
        count = max(min(count, self.size - offset), 0)
        with reading(self.path):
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
        with reading(self.path, "gzip"):
            return max((mark.start + len(piece) for mark, piece in self._pieces(0)), default=0)

    def _inflate(self, offset: int, count: int) -> bytes:
        parts = []
        for mark, piece in self._pieces(offset):
            parts.append(piece[max(offset - mark.start, 0) : offset + count - mark.start])
            if mark.start + len(piece) >= offset + count:
                self._recent = [mark, *self._recent[:_RECENT]]
                break
        return b"".join(parts)

    def _pieces(self, offset: int) -> Iterator[tuple[_Bookmark, bytes]]:
        """Inflated pieces and where each starts, from the last bookmark before `offset`."""
        bookmarks, by_start = self._bookmarks, attrgetter("start")
        earlier = bookmarks[: bisect_right(bookmarks, offset, key=by_start)][-1:]
        earlier += [mark for mark in self._recent if mark.start <= offset]
        mark = max(earlier, key=by_start, default=_Bookmark(0, 0, None))
        with self.path.open("rb") as file:
            while True:
                file.seek(mark.position)
                packed = file.read(_PACKED_STEP)
                if mark.decoder is None and not packed.startswith(_GZIP):
                    return
                decoder = mark.decoder.copy() if mark.decoder else _decoder()
                piece = decoder.decompress(packed, _STEP)
                if not (packed or piece or decoder.eof):
                    raise gzip.BadGzipFile("the compressed data end early")
                yield mark, piece
                left = decoder.unused_data if decoder.eof else decoder.unconsumed_tail
                position = mark.position + len(packed) - len(left)
                # Another member may follow the one that has ended.
                mark = _Bookmark(
                    mark.start + len(piece), position, None if decoder.eof else decoder
                )
                if mark.start >= (bookmarks[-1].start if bookmarks else 0) + _BOOKMARK_EVERY:
                    bookmarks = self._bookmarks = [*bookmarks, mark]


def _decoder() -> Any:
    return zlib.decompressobj(zlib.MAX_WBITS | 16)
