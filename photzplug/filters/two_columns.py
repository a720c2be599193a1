"""Text files of a quantity against wavelength: filter curves and SED templates."""

from __future__ import annotations

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from photzplug.errors import ConfigError, InputError, naming, suggest

MAX_BYTES = 32 << 20
ANGSTROMS_IN = {"Angstrom": 1.0, "nm": 10.0, "um": 1e4}

_UNIT_SPELLINGS = {
    "Angstrom": r"angstroms?|angstroems?|ångströms?|ang|aa|a|å",
    "nm": r"nanomet(?:er|re)s?|nm",
    "um": r"microns?|micromet(?:er|re)s?|[uµμ]m",
}
# A column's title, such as "Wavelength (nm)", but not a figure: "central wavelength (nm): 550".
_TITLE = r"(?:wave[a-z]*|lambda|wl|λ)[\W_]+(?:(?:in|unit)[\W_]+)?(?:{})(?!\w|\W*[:=]\s*\d)"
_STARTS_WITH_NUMBER = re.compile(r"""["']?[-+]?\.?\d[\d.,]*([de][-+]?\d+)?["']?[\s,;|]""", re.I)
_ENDS_WITH_NUMBER = re.compile(r"(?:[^\s,;]*\s|[^,;]*[,;]|[^\t]*\t)\s*[-+]?\.?\d[\d.,e+-]*", re.I)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # Spreadsheets mark errors as #N/A or #DIV/0!.


class TwoColumns(NamedTuple):
    """A file's numbers in the order of its rows, the unit that it gives, and its header."""

    wavelength: np.ndarray
    values: np.ndarray
    unit: str | None
    header: str = ""


def wavelength_unit(typed: str) -> str:
    """The key of `ANGSTROMS_IN` for a unit of wavelength.

    Args:
        typed: The unit as people spell it, such as "microns".
    """
    for unit, spellings in _UNIT_SPELLINGS.items():
        if re.fullmatch(spellings, typed.strip(), re.IGNORECASE):
            return unit
    raise ConfigError(f"{typed!r} is not a unit of wavelength. {suggest(typed, ANGSTROMS_IN)}")


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines of a small text file that are not blank, each after its number from 1."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"is over the limit of {MAX_BYTES >> 20} MB: sample it more coarsely")
    if "\0" in text:
        raise InputError("is not plain text: save it as text in UTF-8, with two columns")
    stripped = (line.strip() for line in text.splitlines())
    return [(number, line) for number, line in enumerate(stripped, 1) if line.strip(",; \t")]


def read_two_columns(path: Path) -> TwoColumns:
    """Reads wavelengths and one other column.

    Spaces, tabs, commas or semicolons may part the columns. Titles may come first, `#` starts a
    comment, and a first column that only counts the rows is passed over.

    Args:
        path: The file.

    Returns:
        Its finite numbers, in the file's own units and order.
    """
    with naming(str(path)):
        lines = read_lines(path)
        starts = (place for place, (_, line) in enumerate(lines) if _STARTS_WITH_NUMBER.match(line))
        first = next(starts, len(lines))
        if first and _ENDS_WITH_NUMBER.fullmatch(_uncommented(lines[first - 1][1])):
            first -= 1  # A first row with a damaged wavelength is no title.
        wavelength, values = parse_two_columns(lines[first:])
    header = "\n".join(line for _, line in lines[:first])
    units = [
        unit
        for unit, spellings in _UNIT_SPELLINGS.items()
        if re.search(_TITLE.format(spellings), header, re.IGNORECASE)
    ]
    return TwoColumns(wavelength, values, units[0] if len(units) == 1 else None, header)


def parse_two_columns(lines: list[tuple[int, str]]) -> tuple[np.ndarray, np.ndarray]:
    """The two columns in some of the lines that `read_lines` gave."""
    lines = [(number, kept) for number, line in lines if (kept := _uncommented(line))]
    if not lines:
        raise InputError("has no rows of numbers: it needs a wavelength and a value on each line")
    text = [line.replace("\t", " ") for _, line in lines]
    # Where something else parts the columns, a comma is a decimal mark.
    decimal_commas = not any("." in line for line in text) and all(
        re.search(r"\d[ ;]+[-+]?\d", line) for line in text
    )
    separator = next((mark for mark in (";|" if decimal_commas else ";|,") if mark in text[0]), " ")
    rows: list[list[float]] = []
    for (number, line), spaced in zip(lines, text, strict=True):
        try:
            cells = next(csv.reader([spaced], delimiter=separator, skipinitialspace=True))
            row = [_number(cell, decimal_commas) for cell in cells if cell.strip()]
        except (ValueError, csv.Error):
            row = []
        if len(row) < 2 or len(row) != len(rows[0] if rows else row) or not np.isfinite(sum(row)):
            raise InputError(
                f"line {number} should be a wavelength and a value, both finite numbers, "
                f"but is {line[:60]!r}. Mend it, or start it with #"
            )
        rows.append(row)
    columns = np.transpose(rows)
    if len(columns) == 3 and columns[0, 0] in (0, 1) and (np.diff(columns[0]) == 1).all():
        columns = columns[1:]
    if len(columns) != 2:
        raise InputError(f"has {len(columns)} columns: keep only the wavelength and one other")
    return columns[0], columns[1]


def _uncommented(line: str) -> str:
    return _COMMENT.sub("", line).strip()


def _number(cell: str, decimal_commas: bool) -> float:
    cell = cell.strip("' ").lower().replace("d", "e").replace("\N{MINUS SIGN}", "-")
    cell = cell.replace(",", ".") if decimal_commas else cell
    return float(cell[:-1]) / 100 if cell.endswith("%") else float(cell)
