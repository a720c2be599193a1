"""Working out a text table's delimiter and column names from its first lines."""

from __future__ import annotations

import codecs
import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from photzplug import InputError
from photzplug.plugins._io.content import Content
from photzplug.toolkit import BLANK_WORDS, limits

_DELIMITERS = ",\t;| "
_HEAD_BYTES, _HEAD_LINES = 1 << 20, 25_000
_SAMPLE_ROWS, _SAMPLE_BYTES = 100, 1 << 17
_NUMBER = re.compile(
    r"[-+\u2212]?((\d++[.,]?\d*+|[.,]\d++)([ed][-+]?\d++)?|nan|inf|infinity)", re.I
)
_DECIMAL_COMMA = re.compile(r"(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?\d++,\d++(e[-+]?\d+)?", re.I)
_UNIT = re.compile(
    r"[\[(]?((ab|vega|m)? ?mags?(\(\w+\))?|\w{0,5}jy(/beam)?|(nano)?magg(y|ies)|n?mgy"
    r"|deg|degrees?|arcsec|.*(erg|w)[ /.].*(m|hz).*)[\])]?|\[.*\]|\(.*\)",
    re.I,
)


@dataclass
class Layout:
    """How to read the rows of a text table.

    Args:
        names: The columns.
        units: The units that the file states.
        offset: The byte at which the rows start.
        delimiter: " " stands for any run of white space.
        decimal: The decimal mark.
        words: The columns that are known to hold text.
        vectors: Those of them that hold lists in JSON, each with its type and shape.
        heading: The comments above the rows.
    """

    names: list[str]
    units: dict[str, str]
    offset: int
    delimiter: str
    decimal: str = "."
    words: Sequence[str] = ()
    vectors: dict[str, tuple[str, Sequence[int]]] = field(default_factory=dict)
    heading: Sequence[str] = ()

    def is_other_header(self, comment: str) -> bool:
        """Whether a `comment` among the rows gives the columns other names, places or units."""
        line = Line(comment, True, 0, 0).split(self.delimiter)
        if listed := _listed_column(comment):
            own = [column for column in map(_listed_column, self.heading) if column]
            return (
                bool(own)
                and own[0][:2] == ("1", self.names[0].casefold())
                and int(listed[0]) <= len(self.names)
                and listed not in own
            )
        if len(line.cells) != len(self.names):
            return False
        cells, names = ([cell.casefold() for cell in row] for row in (line.cells, self.names))
        if cells == names or comment.split() in map(str.split, self.heading):
            return False
        if _are_units(line):
            return bool(self.units) and _units(self.names, line.cells) != self.units
        likeness = max(_likeness_to_names(cells), len(set(cells) & set(names)))
        return 2 * likeness > len(names) and not any(map(_is_number, cells))


class Line(NamedTuple):
    text: str  # with no leading #
    is_comment: bool
    start: int
    end: int
    cells: Sequence[str] = ()

    def split(self, delimiter: str) -> Line:
        text = self.text.replace("\t", " ").strip() if delimiter == " " else self.text
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            cells = [text]
        return self._replace(cells=[cell.strip() for cell in cells])

    @property
    def is_rule(self) -> bool:
        return not set(self.text) - set("-=|+:;, \t")


def head_lines(content: Content) -> list[Line]:
    """The comments at the top of the file, and enough rows to judge it by. No line is blank."""
    head = content.read(0, _HEAD_BYTES)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    raw = head[start:].splitlines(keepends=True)
    lines, n_rows, n_bytes = [], 0, 0
    for data in (raw if len(head) == content.size else raw[:-1])[:_HEAD_LINES]:
        text, start = data.decode(errors="replace").rstrip("\r\n"), start + len(data)
        is_comment = text.lstrip().startswith("#")
        if text.strip():
            text = text.lstrip().lstrip("#") if is_comment else text
            lines.append(Line(text, is_comment, start - len(data), start))
        if text.strip(" \t,;") and not is_comment:
            n_rows, n_bytes = n_rows + 1, n_bytes + len(data)
        if n_rows > _SAMPLE_ROWS or (n_bytes > _SAMPLE_BYTES and n_rows > 3):
            break
    if not lines or (not n_rows and start < content.size):
        raise InputError(
            f"it has no row in its first {_HEAD_LINES:,} lines or {_HEAD_BYTES:,} bytes"
        )
    return lines


def find_layout(
    content: Content, delimiter: str | None, decimal: str | None, names: list[str] | None
) -> Layout:
    """The layout under which most cells are numbers, among those that have a header."""
    lines = head_lines(content)
    splits = [_Split(lines, mark) for mark in delimiter or _DELIMITERS]
    best, *others = sorted(splits, key=lambda split: (-split.n_numbers, -min(split.width, 2)))
    values = f"the rows have {best.width:,} values"
    if best.width > limits.MAX_TEXT_COLUMNS:
        raise InputError(f"{values}, and the limit for text is {limits.MAX_TEXT_COLUMNS:,}")
    if names is not None:
        if len(names) != best.width:
            raise InputError(f"{values}, and `names` has {len(names)}")
        offset = best.rows[0].start if best.rows else lines[-1].end
        return Layout(names, {}, offset, best.delimiter, decimal or best.decimal)
    for split in [best, *(s for s in others if s.width > 1 and 2 * s.n_numbers >= best.n_numbers)]:
        if header := split.header():
            heading = [line.text for line in lines if line.is_comment and line.start < header[2]]
            return Layout(*header, split.delimiter, decimal or split.decimal, heading=heading)
    raise InputError(f"{values}, but no line above has as many names. Add or correct the header")


_Header = tuple[list[str], dict[str, str], int]  # the names, the units, and where the rows start


class _Split:
    """The top of a file as split by one delimiter."""

    def __init__(self, lines: list[Line], delimiter: str) -> None:
        lines, self.delimiter = [line.split(delimiter) for line in lines], delimiter
        self._comments = [line for line in lines if line.is_comment]
        self.rows = [line for line in lines if any(line.cells) and not line.is_comment]
        widths = Counter(len(line.cells) for line in reversed(self.rows or self._comments))
        numbered = Counter(len(r.cells) for r in self.rows for c in r.cells if _is_number(c))
        self.width = max(widths, key=lambda width: (numbered[width], widths[width]), default=0)
        self.n_numbers = numbered[self.width]
        self._full = [row.cells for row in self.rows if len(row.cells) == self.width]
        self._numeric = {
            place
            for place, cells in enumerate(zip(*self._full[len(self._full) // 2 :], strict=True))
            if sum(map(_is_number, cells)) > sum(map(_is_word, cells))
        }
        # A comma only if some cell could not be a group of thousands, and none has a point.
        numbers = [cell for row in self._full for cell in row if _is_number(cell)]
        commas = any(map(_DECIMAL_COMMA.fullmatch, numbers)) and "." not in "".join(numbers)
        self.decimal = "," if commas else "."

    def header(self) -> _Header | None:
        ruled_units = self._ruled_units()
        found = self._header_row(ruled_units) or self._header_comment()
        if found is None and self.rows and not self._numeric:
            found = next((list(r.cells), {}, r.end) for r in self.rows if self._fits(r))
        if found is None:
            return None
        given, units, offset = found
        names = [name or f"col{n}" for n, name in enumerate([*given, ""][: self.width], 1)]
        for row in (row for row in self.rows if row.start >= offset):
            # Units of any spelling are words over columns of numbers, in a row that names nothing.
            words = {place for place, cell in enumerate(row.cells) if _is_word(cell)}
            unnamed = words and words <= self._numeric - {0} and not any(map(_is_number, row.cells))
            if len(row.cells) == self.width and (unnamed or row == ruled_units or _are_units(row)):
                units = _units(names, row.cells)
            elif not row.is_rule:
                break
            offset = row.end
        return names, units, offset

    def _fits(self, line: Line) -> bool:
        """Whether there is a name for each column, allowing for a delimiter that ends lines."""
        if len(line.cells) == self.width - 1:
            return self.delimiter != " " and not any(row[-1] for row in self._full)
        return len(line.cells) >= self.width and not any(line.cells[self.width :])

    def _ruled_units(self) -> Line | None:
        """VizieR puts units, of any spelling, between the names and a rule of dashes."""
        if len(self.rows) < 3 or self.delimiter == " ":
            return None
        names, units, dashes = (row.cells for row in self.rows[:3])
        ruled = self.rows[2].is_rule and all(dashes) and len(names) == len(units) == len(dashes)
        named = all(map(_is_word, names)) and not any(map(_is_number, units))
        return self.rows[1] if ruled and named else None

    def _header_row(self, ruled_units: Line | None) -> _Header | None:
        """Of the lines above the data, the last with the most words over columns of numbers."""
        best: _Header | None = None
        most = 1
        for row in self.rows:
            over = [cell for place, cell in enumerate(row.cells) if place in self._numeric]
            n_words, n_numbers = sum(map(_is_word, over)), sum(map(_is_number, over))
            is_data = len(row.cells) == self.width and n_numbers > max(n_words, 0 if best else 1)
            if is_data or row == ruled_units:
                break
            if self._fits(row) and n_words >= max(most, n_numbers) and not _are_units(row):
                best, most = (list(row.cells), {}, row.end), n_words
        return best

    def _header_comment(self) -> _Header | None:
        first_row = next((row.start for row in self.rows if self._fits(row)), _HEAD_BYTES)
        above = [line for line in self._comments if line.start < first_row]
        if listed := _listed_columns(above, self.width):
            return *listed, above[-1].end
        fitting = [line for line in above if self._fits(line) and any(map(_is_word, line.cells))]
        if not (headers := [line.cells for line in fitting if not _are_units(line)]):
            return None
        names = max(reversed(headers), key=_likeness_to_names)
        stated = next((line.cells for line in fitting if _are_units(line)), ())
        return list(names), _units(names, stated), above[-1].end


def _listed_columns(comments: list[Line], width: int) -> tuple[list[str], dict[str, str]] | None:
    """SExtractor's header: a line for each column, which gives its number, name and unit."""
    listed = [line.text for line in comments if re.match(r"\s*\d+\s+\w", line.text)]
    firsts = [int(text.split()[0]) for text in listed]
    if len(firsts) < 2 or firsts[0] != 1 or firsts != sorted(set(firsts)) or firsts[-1] > width:
        return None
    from astropy.io.ascii import SExtractor

    header = SExtractor().header
    header.get_cols([*(f"#{text.rstrip()[:500]}" for text in listed), "0 " * width])
    return header.names, {column.name: column.unit for column in header.cols if column.unit}


def _listed_column(comment: str) -> tuple[str, ...] | None:
    """The number, name and unit in one line of such a header."""
    found = re.match(r"\s*(\d{1,5})\s+([A-Za-z]\w*)[^\[]*(\[.*\])?", comment)
    return (found[1], found[2].casefold(), found[3] or "") if found else None


def _are_units(line: Line) -> bool:
    words = [cell for cell in line.cells if _is_word(cell)]
    n_units = sum(bool(_UNIT.fullmatch(word[:40])) for word in words)
    return 2 * n_units > len(words) and not any(map(_is_number, line.cells))


def _units(names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    stated = [(name, cell) for name, cell in zip(names, cells, strict=False) if _is_word(cell)]
    return {name: u[1:-1] if u[0] + u[-1] in ("[]", "()") else u for name, u in stated}


def _likeness_to_names(cells: Sequence[str]) -> int:
    """Tells a header from a remark that happens to have as many words."""
    typical = {cell for cell in cells if re.search(r"(?i)_|[a-z]\d|mag|err|^(id|ra|dec|z)$", cell)}
    return len(typical) - sum(_is_number(cell) or cell.endswith(tuple(":.,=")) for cell in cells)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    return cell.lower() not in BLANK_WORDS and bool(cell.strip("-=")) and not _is_number(cell)
