"""Looking into files, finding their companions, and naming the file when something is wrong."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BeforeValidator

from photzplug import CompanionError, Grid, InputError, PhotzplugError, PzFormat, PzReader
from photzplug._ext import pzrows
from photzplug.plugins.files import reading
from photzplug.toolkit import limits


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
    """Keeps the contract's promises about errors, so that a format only has to parse."""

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
        """As `identify`, but it may raise."""

    @abstractmethod
    def reader(self, path: Path) -> PzReader:
        """As `open`, but it may let a library's errors through."""


def is_gzipped(path: Path) -> bool:
    if not path.is_file():
        return False
    with reading(path), path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def read_spans(path: Path, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The given spans of bytes, joined. A memory map would let resident memory grow instead."""
    with reading(path), path.open("rb", buffering=0) as file:
        joined = np.empty(lengths.sum(), np.uint8)
        if not pzrows.read_spans(file.fileno(), starts, lengths, joined):
            raise InputError(f"{path} was truncated while it was being read")
    return joined


def companion(path: Path, other: Path, holding: str, option: str) -> Path:
    """A file that `path` cannot be read without."""
    if not other.is_file():
        raise InputError(
            f"{path}: its companion {other}, which holds {holding}, is missing. "
            f"Put it there, or give its path as the option {option!r}"
        )
    return other.absolute()


def refuse_companion(path: Path, what: str, instead: Sequence[Path], fix: str) -> NoReturn:
    """Say that a code's other output was given, and which file holds the P(z)."""
    for right in instead:
        if right.exists():
            raise CompanionError(f"{path} is {what}, which holds no P(z). Give {right} instead")
    raise CompanionError(f"{path} is {what}, which holds no P(z). Give {fix} instead")


def require_nodes(path: Path, n_nodes: int) -> None:
    if not 2 <= n_nodes <= limits.MAX_GRID_NODES:
        raise InputError(
            f"{path} claims {n_nodes:,} redshift nodes, but a grid has 2 to "
            f"{limits.MAX_GRID_NODES:,}"
        )


def require_rows(path: Path, n_rows: int, other: Path | str, n_other: int) -> None:
    if n_other != n_rows:
        raise InputError(
            f"{path} has {n_rows:,} rows but {other} has {n_other:,}: "
            "one of them is truncated, or they come from different runs"
        )


def grid_of(path: Path, z: ArrayLike) -> Grid:
    with reading(path), np.errstate(all="ignore"):
        grid = Grid(z)
    if max(abs(end) for end in grid.z_range) > limits.MAX_REDSHIFT:
        raise InputError(
            f"{path}: the grid runs from {grid.z[0]:g} to {grid.z[-1]:g}, "
            f"but redshifts must lie below {limits.MAX_REDSHIFT:g}"
        )
    return grid
