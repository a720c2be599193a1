"""EAZY's FILTER.RES: each curve is a line with its length and description, then numbered rows."""

from __future__ import annotations

from pathlib import Path

from photzplug.errors import InputError, naming
from photzplug.filters.two_columns import TwoColumns, parse_two_columns, read_lines


def read_filter_res(path: Path, number: int) -> tuple[str, TwoColumns]:
    """One curve of the file.

    Args:
        path: The file.
        number: The curve's place, from 1, as in EAZY's translate files.

    Returns:
        The first word of its description, and its points.
    """
    with naming(str(path)):
        lines = [line for line in read_lines(path) if not line[1].startswith("#")]
        start, rows, words = 0, [], []
        for place in range(number):
            if start == len(lines):
                raise InputError(f"has {place} curves, counted from 1, so none is number {number}")
            line_number, header = lines[start]
            length, *words = header.split()
            if not length.isdecimal() or not any(map(_is_word, words or ["none"])):
                raise InputError(
                    f"line {line_number} should give a curve's number of points and its name, but "
                    f"is {header[:60]!r}. If the file has just two columns, remove `number`"
                )
            rows = lines[start + 1 : start + 1 + int(length)]
            if len(rows) < int(length):
                raise InputError(f"ends within curve {place + 1}, which has {length} points")
            start += 1 + len(rows)
        # Files that were edited by hand seldom keep their rows numbered in order.
        points = [(at, " ".join(row.split()[-2:])) for at, row in rows]
        return words[0] if words else path.name, TwoColumns(*parse_two_columns(points), None)


def _is_word(text: str) -> bool:
    return bool(text.strip("0123456789.+-eE"))
