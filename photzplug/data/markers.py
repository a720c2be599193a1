"""One column's cells as numbers or words, and the one definition of markers and blanks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from photzplug.errors import InputError

# 99, 99.9, 9999.99 and so on, up to the seven digits that single precision holds.
NINES = tuple(
    float(f"{'9' * whole}.{'9' * decimals}")
    for whole in range(2, 8)
    for decimals in range(8 - whole)
)
NEGATIVE_NINES = (*(-marker for marker in NINES), -99999999, -999999999)
# These are also real values of many quantities, so each is a marker only where the context says so.
SHORT_NINES = (9.9, 9.99, 9.999, 9.9999, 9.99999)
DOUBTFUL = (0, -1, -9, *SHORT_NINES, *(-marker for marker in SHORT_NINES))
MARKERS = (*DOUBTFUL, *NINES, *NEGATIVE_NINES)

BLANK_WORDS = ("", "-", "--", "---", "...", "na", "n/a", "#n/a", "<na>", "null", "none", "indef")
TRUTH_WORDS = dict.fromkeys(("true", "t", "yes", "y"), 1.0)
TRUTH_WORDS |= dict.fromkeys(("false", "f", "no", "n"), 0.0)
_PLAIN = "Write a plain number, such as 1234.5, or leave the cell empty"


def as_words(cells: np.ndarray) -> np.ndarray:
    """Read a column as text that can be compared in any letter case.

    Args:
        cells: A column of text, UTF-8 bytes or numbers, which may be masked.

    Returns:
        Trimmed text in lower case, with "" in masked cells.
    """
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
    *,
    truths: bool = False,
) -> np.ndarray:
    """Read a column as numbers, even if it is stored as text.

    Args:
        cells: A column with one value in each row, which may be masked.
        what: What to call the column in an error.
        start: The first cell's row in its table, counted from 0, for errors.
        meanings: Words, in lower case, and the numbers that they stand for.
        fix: The advice that ends an error about a word.
        truths: Whether "yes", "false" and the like stand for 1 and 0.

    Returns:
        Numbers in the column's own precision, with NaN for masked cells and `BLANK_WORDS`.
            Markers such as -99 are left as they are: see `is_marker`.

    Raises:
        InputError: If a cell holds another word, or several values.
    """
    if cells.ndim != 1:
        raise InputError(f"{what} has {int(np.prod(cells.shape[1:]))} values a row, not one")
    if cells.dtype.kind in "biuf":
        if isinstance(cells, np.ma.MaskedArray):
            return np.where(np.ma.getmaskarray(cells), np.nan, cells.data)
        return cells
    known = {**dict.fromkeys(BLANK_WORDS, np.nan), **(TRUTH_WORDS if truths else {})}
    known |= meanings or {}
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
    """Find the cells that equal one of some markers.

    They are compared in single precision, since a file may hold 99.9 in either precision.

    Args:
        numbers: The cells.
        markers: The values to look for. NaN matches NaN.

    Returns:
        A mask in the shape of `numbers`.
    """
    if not len(markers):
        return np.zeros(numbers.shape, bool)
    with np.errstate(over="ignore"):
        single, wanted = numbers.astype(np.float32), np.sort(np.array(markers, np.float32))
    found = wanted.take(wanted.searchsorted(single), mode="clip") == single
    if np.isinf(wanted).any():  # a luminosity of 1e44 overflows, but is not infinite
        found &= np.isfinite(single) | np.isin(numbers, markers)
    return found | np.isnan(single) if np.isnan(wanted[-1]) else found


def is_marker(numbers: np.ndarray, *, doubtful: bool = False) -> np.ndarray:
    """Find the cells that hold a placeholder for a missing value.

    Args:
        numbers: The cells.
        doubtful: Whether to count also 0, -1, -9 and short runs such as 9.99, which are real
            values of many quantities.

    Returns:
        True for NaN, an infinity, or a run of nines such as 99, -99.9 or -9999.
    """
    markers = MARKERS if doubtful else (*NINES, *NEGATIVE_NINES)
    return among(numbers, markers) | ~np.isfinite(numbers)
