"""What the P(z) formats have in common."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator

from photzplug import InputError, PhotzplugError, PzFormat, PzReader
from photzplug.plugins._io.content import reading


def _two_numbers(given: Any) -> Any:
    """On the command line a pair comes as text, such as "[0, 7]" or "0,7"."""
    return given.strip("[]() ").replace(",", " ").split() if isinstance(given, str) else given


def _increasing(pair: tuple[float, float]) -> tuple[float, float]:
    if not pair[0] < pair[1]:
        raise ValueError("z_range must be [lowest, highest]")
    return pair


RedshiftRange = Annotated[
    tuple[float, float], BeforeValidator(_two_numbers), AfterValidator(_increasing)
]


class FileFormat(PzFormat):
    """Keeps the contract's promises about errors, so that a format only has to parse.

    A subclass is a dataclass whose fields are the user's options. It gives `recognises` and
    `reader`. Any error that they raise is reported as the file's fault, with the file's name.

    Attributes:
        reads_folders: Whether the format may be given a folder as well as a file.
    """

    reads_folders: ClassVar[bool] = False

    @classmethod
    def identify(cls, path: Path) -> bool:
        try:
            with reading(path):
                return (cls.reads_folders or path.is_file()) and cls.recognises(path)
        except PhotzplugError:
            return False

    def open(self, path: Path) -> PzReader:
        with reading(path):
            if path.is_dir() and not self.reads_folders:
                raise InputError(f"{path} is a folder, but the format {self.name} reads one file")
            if not path.is_dir() and not path.stat().st_size:
                raise InputError(f"{path}: the file is empty")
            return self.reader(path.absolute())

    @classmethod
    @abstractmethod
    def recognises(cls, path: Path) -> bool:
        """As `identify`, but it may raise, which counts as no.

        Args:
            path: A file, or for a format that `reads_folders`, any path.

        Returns:
            Whether its content is of this format, even if damaged.
        """

    @abstractmethod
    def reader(self, path: Path) -> PzReader:
        """As `open`, but it may let a library's errors through.

        Args:
            path: The absolute path of a file that is not empty, or of a folder.

        Returns:
            The reader of its rows, such as a `GridReader`.
        """
