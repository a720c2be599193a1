"""Looking into files, finding their companions, and naming the file when something is wrong."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from photzplug import Grid, InputError, limits


def head(path: Path, size: int) -> bytes:
    """The first bytes of a file, or none if it is not one that can be read."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what the system and the file libraries raise into an error that names the file."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is damaged or cannot be read: {error}") from error


def read_spans(path: Path, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The given spans of bytes, joined. A memory map would let resident memory grow instead."""
    places = np.r_[0, np.cumsum(lengths)]
    runs = np.flatnonzero(np.r_[True, starts[1:] != starts[:-1] + lengths[:-1]])
    bounds = np.r_[places[runs], places[-1]].tolist()
    joined = np.empty(bounds[-1], np.uint8)
    view = joined.data
    with reading(path), path.open("rb", buffering=0) as file:
        for start, low, high in zip(starts[runs].tolist(), bounds, bounds[1:], strict=False):
            if os.preadv(file.fileno(), [view[low:high]], start) != high - low:
                raise InputError(f"{path} is truncated: it ends before byte {start + high - low:,}")
    return joined


def companion(path: Path, candidates: Sequence[Path], holding: str, option: str) -> Path:
    """The first of the candidates that exists."""
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise InputError(
        f"{path}: its companion {candidates[0]}, which holds {holding}, is missing. "
        f"Put it there, or give its path as the option {option!r}"
    )


def refuse_companion(path: Path, what: str, instead: Sequence[Path], fix: str) -> NoReturn:
    """Say that a code's other output was given, and which file holds the P(z)."""
    for right in instead:
        if right.exists():
            raise InputError(f"{path} is {what}, which holds no P(z). Give {right} instead")
    raise InputError(f"{path} is {what}, which holds no P(z). Give {fix} instead")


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
    try:
        grid = Grid(z)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if max(abs(end) for end in grid.z_range) > limits.MAX_REDSHIFT:
        raise InputError(
            f"{path}: the grid runs from {grid.z[0]:g} to {grid.z[-1]:g}, "
            f"but redshifts must lie below {limits.MAX_REDSHIFT:g}"
        )
    return grid
