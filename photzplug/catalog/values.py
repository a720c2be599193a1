"""One column's cells as numbers or words, whatever type the file gave them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from photzplug.errors import InputError

NINES = (99, 99.9, 99.99, 99.999, 99.9999, 999, 999.9, 999.99, 999.999, 9999, 99999, 999999)
NEGATIVE_NINES = (*(-marker for marker in NINES), -9999.9, -9999.99, -9999999, -999999999)
BLANK_WORDS = ("", "-", "--", "---", "...", "na", "n/a", "#n/a", "null", "none", "indef")
_PLAIN = "Write a plain number, such as 1234.5, or leave the cell empty"


def as_words(cells: np.ndarray) -> np.ndarray:
    """Trimmed text in lower case, "" where the cell is empty."""
    plain = np.asarray(cells)
    text = np.strings.decode(plain, "utf-8", "replace") if plain.dtype.kind == "S" else plain
    words = np.strings.lower(np.strings.strip(text.astype(str)))
    return np.where(np.ma.getmaskarray(cells), "", words)


def as_numbers(
    cells: np.ndarray,
    what: str,
    start: int = 0,
    meanings: Mapping[str, float] | None = None,
    fix: str = _PLAIN,
) -> np.ndarray:
    """Numbers in the column's own precision, with NaN in empty cells.

    `meanings` are words that stand for numbers. `start` is the number of the first cell's row.
    """
    if cells.ndim != 1:
        raise InputError(f"{what} has {int(np.prod(cells.shape[1:]))} values a row, not one")
    if cells.dtype.kind in "biuf":
        if isinstance(cells, np.ma.MaskedArray):
            return np.where(np.ma.getmaskarray(cells), np.nan, cells.data)
        return cells
    known = {**dict.fromkeys(BLANK_WORDS, np.nan), **(meanings or {})}
    numbers = np.empty(len(cells))
    for row, word in enumerate(as_words(cells).tolist()):
        try:
            numbers[row] = known[word] if word in known else float(word.replace("\u2212", "-"))
        except ValueError:
            raise InputError(
                f"{what} must hold numbers, but row {start + row + 1:,} has "
                f"{str(cells[row])[:40]!r}. {fix}"
            ) from None
    return numbers


def among(numbers: np.ndarray, markers: Sequence[float]) -> np.ndarray:
    """Compared in single precision, since a file may hold 99.9 in either."""
    with np.errstate(over="ignore"):
        single, wanted = numbers.astype(np.float32), np.sort(np.array(markers, np.float32))
    found = wanted.take(wanted.searchsorted(single), mode="clip") == single
    return found | np.isnan(single) if np.isnan(wanted[-1]) else found


def is_marker(numbers: np.ndarray) -> np.ndarray:
    """The cells that hold NaN, an infinity, or a run of nines such as 99, -99.9 or -9999."""
    return among(numbers, (*NINES, *NEGATIVE_NINES, np.inf, -np.inf, np.nan))
