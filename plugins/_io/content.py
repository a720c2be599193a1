"""For readers of every format: any span of a file, gzipped or not, with the file left closed."""

from __future__ import annotations

import errno
import gzip
import os
import shutil
import tempfile
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from photzplug import InputError, PhotzplugError
from photzplug.toolkit import limits

FITS, HDF5, ZIP = b"SIMPLE  =", b"\x89HDF\r\n\x1a\n", b"PK\x03\x04"  # how such files start
_UNZIPPING = threading.Lock()


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file's content, or nothing if it has none that can be read."""
    if not path.is_file():
        return b""
    head = b""
    with (
        suppress(OSError, EOFError, zlib.error),
        gzip.open(path) if is_gzipped(path) else path.open("rb") as file,
    ):
        # In pieces, so that a file that is cut short still shows its format.
        while piece := file.read1(count - len(head)):
            head += piece
    return head


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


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


def whole_content(path: Path, what: str) -> bytes:
    """All of a file, unzipped, for a format that cannot be read in chunks."""
    content = Content(path)
    if content.size > limits.MAX_WHOLE_TABLE_BYTES:
        raise InputError(
            f"{path} holds {content.size:,} bytes, and the limit for one {what} is "
            f"{limits.MAX_WHOLE_TABLE_BYTES:,}. Save it as FITS or Parquet"
        )
    return content.read(0, content.size)


def last_line_end(data: bytes) -> int:
    return (data.rfind(b"\n") + 1) or (data.rfind(b"\r") + 1)


class Content:
    """A file's bytes. Gzip has no random access, so it is read through an unzipped copy."""

    def __init__(self, path: Path) -> None:
        self.path, self._zipped = path, is_gzipped(path)
        self.size = self._copy().size if self._zipped else path.stat().st_size

    def read(self, offset: int, count: int) -> bytes:
        """`count` bytes, or as many as lie before the end."""
        count = max(min(count, self.size - offset), 0)
        with reading(self.path), self.path.open("rb") as file:
            copy = self._copy() if self._zipped else None
            data = os.pread((copy.file if copy else file).fileno(), count, offset)
        if len(data) < count:
            raise InputError(f"{self.path} was cut short while it was being read")
        return data

    def line_blocks(
        self, offset: int, step: int, row_end: Callable[[bytes], int] = last_line_end
    ) -> Iterator[tuple[int, memoryview]]:
        """Whole rows of text from byte `offset` on, up to `step` bytes at a time, with offsets."""
        while data := self.read(offset, step):
            size = row_end(data) if offset + len(data) < self.size else len(data)
            if not size:
                raise InputError(f"{self.path} is damaged: a line is over {step:,} bytes long")
            yield offset, memoryview(data)[:size]
            offset += size

    def _copy(self) -> _Unzipped:
        status = self.path.stat()
        with _UNZIPPING, reading(self.path, "gzip"):
            return _unzipped(self.path, (status.st_ino, status.st_size, status.st_ctime_ns))


class _Unzipped:
    """A scratch file with no name, so that not even a kill leaves it behind."""

    def __init__(self, path: Path, version: tuple[int, ...]) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        try:
            with gzip.open(path) as packed:
                shutil.copyfileobj(packed, self.file)
            self.file.flush()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise InputError(
                f"{path} cannot be unzipped in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room, or unzip the file"
            ) from error
        self.size = self.file.tell()


_unzipped = lru_cache(maxsize=4)(_Unzipped)
