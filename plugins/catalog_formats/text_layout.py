"""Working out a text table's delimiter and column names from its first lines."""

from __future__ import annotations

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from photzplug import InputError
from photzplug.plugins.files import Content
from photzplug.toolkit import BLANK_WORDS, limits

_DELIMITERS = (",", "\t", ";", "|", " ")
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


@dataclass(frozen=True)
class Layout:
    """`delimiter` is " " for any run of white space. The rows start at the byte `offset`."""

    names: list[str]
    units: dict[str, str]
    delimiter: str
    decimal: str
    offset: int


class Line(NamedTuple):
    text: str
    start: int
    end: int

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip().startswith("#")

    @property
    def is_rule(self) -> bool:
        return not set(self.text) - set("-=|+:;, \t")

    def cells(self, delimiter: str) -> list[str]:
        text = self.text.lstrip().lstrip("#") if self.is_comment else self.text
        text = text.replace("\t", " ").strip() if delimiter == " " else text
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return [text]
        return [cell.strip() for cell in cells]


def head_lines(content: Content) -> Iterator[Line]:
    """The comments at the top of the file, and enough rows to judge it by."""
    head = content.read(0, _HEAD_BYTES)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    raw = head[start:].splitlines(keepends=True)
    n_rows = n_bytes = 0
    for text in (raw if len(head) == content.size else raw[:-1])[:_HEAD_LINES]:
        line = Line(text.decode(errors="replace").rstrip("\r\n"), start, start + len(text))
        yield line
        start = line.end
        if line.text.strip(" \t,;") and not line.is_comment:
            n_rows, n_bytes = n_rows + 1, n_bytes + len(text)
        if n_rows > _SAMPLE_ROWS or (n_bytes > _SAMPLE_BYTES and n_rows > 3):
            return


def find_layout(
    content: Content, delimiter: str | None, decimal: str | None, names: list[str] | None
) -> Layout:
    """The layout under which most cells are numbers, among those that have a header."""
    lines = [line for line in head_lines(content) if line.text.strip()]
    if all(line.is_comment for line in lines) and (not lines or lines[-1].end + 80 < content.size):
        raise InputError(
            f"{content.path} has no row in its first {_HEAD_LINES:,} lines or {_HEAD_BYTES:,} bytes"
        )
    splits = [_Split(lines, mark) for mark in ((delimiter,) if delimiter else _DELIMITERS)]
    splits.sort(key=lambda split: (-split.n_numbers, -min(split.width, 2)))
    if splits[0].width > limits.MAX_TEXT_COLUMNS:
        raise InputError(
            f"{content.path} has {splits[0].width:,} columns, and the limit for text is "
            f"{limits.MAX_TEXT_COLUMNS:,}"
        )
    if names is not None:
        if len(names) != splits[0].width:
            raise InputError(
                f"{content.path}: the rows have {splits[0].width} values, and `names` has "
                f"{len(names)}"
            )
        return splits[0].without_header(names, decimal)
    for split in splits:
        plausible = split.width > 1 and 2 * split.n_numbers >= splits[0].n_numbers
        if (plausible or split is splits[0]) and (layout := split.layout(decimal)):
            return layout
    raise InputError(
        f"{content.path}: the rows have {splits[0].width} values, but no line above them has as "
        "many column names. Add or correct the header"
    )


class _Split:
    """The top of a file as split by one delimiter."""

    def __init__(self, lines: list[Line], delimiter: str) -> None:
        self._delimiter, self._end = delimiter, lines[-1].end
        parsed = [(line, line.cells(delimiter)) for line in lines]
        self._comments = [(line, cells) for line, cells in parsed if line.is_comment]
        self._rows = [(line, cells) for line, cells in parsed if any(cells) and not line.is_comment]
        widths = Counter(len(cells) for _, cells in reversed(self._rows or self._comments))
        numbered = Counter[int]()
        for _, cells in self._rows:
            numbered[len(cells)] += sum(map(_is_number, cells))
        self.width = max(widths, key=lambda width: (numbered[width], widths[width]), default=0)
        self.n_numbers = numbered[self.width]
        self._full = [cells for _, cells in self._rows if len(cells) == self.width]
        self._numeric = [
            place
            for place, cells in enumerate(zip(*self._full[len(self._full) // 2 :], strict=True))
            if sum(map(_is_number, cells)) > sum(map(_is_word, cells))
        ]
        self._ruled_units = self._find_ruled_units()

    def layout(self, decimal: str | None) -> Layout | None:
        header = self._header_row() or self._header_comment()
        if header is None and self._rows and not self._numeric:
            header = next((cells, {}, line.end) for line, cells in self._rows if self._fits(cells))
        if header is None:
            return None
        given, units, offset = header
        names = [*given, *[""] * self.width][: self.width]
        names = [name or f"col{place + 1}" for place, name in enumerate(names)]
        for line, cells in (row for row in self._rows if row[0].start >= offset):
            if len(cells) == self.width and self._is_units_row(line, cells):
                stated = zip(names, cells, strict=True)
                units = {name: _bare(cell) for name, cell in stated if _is_word(cell)}
            elif not line.is_rule:
                break
            offset = line.end
        return Layout(names, units, self._delimiter, decimal or self._decimal(), offset)

    def without_header(self, names: list[str], decimal: str | None) -> Layout:
        offset = self._rows[0][0].start if self._rows else self._end
        return Layout(names, {}, self._delimiter, decimal or self._decimal(), offset)

    def _find_ruled_units(self) -> Line | None:
        """VizieR puts units, of any spelling, between the names and a rule of dashes."""
        if len(self._rows) < 3 or self._delimiter == " ":
            return None
        (_, names), (line, units), (rule, dashes) = self._rows[:3]
        ruled = rule.is_rule and all(dashes) and len(names) == len(units) == len(dashes)
        named = all(map(_is_word, names)) and not any(map(_is_number, units))
        return line if ruled and named else None

    def _is_units_row(self, line: Line, cells: list[str]) -> bool:
        """Units of any spelling are words over columns of numbers, in a row that names nothing."""
        words = {place for place, cell in enumerate(cells) if _is_word(cell)}
        unnamed = bool(words) and 0 not in words and not any(map(_is_number, cells))
        over_numbers = unnamed and words <= set(self._numeric)
        return over_numbers or line == self._ruled_units or _are_units(cells)

    def _fits(self, cells: list[str]) -> bool:
        """Whether there is a name for each column, allowing for a delimiter that ends lines."""
        if len(cells) == self.width - 1:
            return self._delimiter != " " and not any(row[-1] for row in self._full)
        return len(cells) >= self.width and not any(cells[self.width :])

    def _header_row(self) -> tuple[list[str], dict[str, str], int] | None:
        """Of the lines above the data, the last with the most words over columns of numbers."""
        best, most = None, 1
        for line, cells in self._rows:
            if line == self._ruled_units:
                break
            over = [cells[place] for place in self._numeric if place < len(cells)]
            n_words, n_numbers = sum(map(_is_word, over)), sum(map(_is_number, over))
            if len(cells) == self.width and n_numbers > n_words and (best or n_numbers > 1):
                break
            if self._fits(cells) and n_words >= max(most, n_numbers) and not _are_units(cells):
                best, most = (cells, dict[str, str](), line.end), n_words
        return best

    def _header_comment(self) -> tuple[list[str], dict[str, str], int] | None:
        first_row = next((line.start for line, row in self._rows if self._fits(row)), self._end)
        above = [(line, cells) for line, cells in self._comments if line.start < first_row]
        if listed := _listed_columns([line for line, _ in above], self.width):
            return *listed, above[-1][0].end
        fitting = [cells for _, cells in above if self._fits(cells) and any(map(_is_word, cells))]
        headers = [cells for cells in fitting if not _are_units(cells)]
        if not headers:
            return None
        names = max(reversed(headers), key=_likeness_to_names)
        stated = next(filter(_are_units, fitting), [])
        units = {
            name: _bare(cell) for name, cell in zip(names, stated, strict=False) if _is_word(cell)
        }
        return names, units, above[-1][0].end

    def _decimal(self) -> str:
        """A comma only if some cell could not be a group of thousands, and none has a point."""
        numbers = [cell for row in self._full for cell in row if _is_number(cell)]
        commas = any(map(_DECIMAL_COMMA.fullmatch, numbers))
        return "," if commas and not any("." in cell for cell in numbers) else "."


def _listed_columns(comments: list[Line], width: int) -> tuple[list[str], dict[str, str]] | None:
    """SExtractor's header: a line for each column, which gives its number, name and unit."""
    listed = [line.text.strip() for line in comments if re.match(r"\s*#\s*\d+\s+\w", line.text)]
    firsts = [int(text[1:].split()[0]) for text in listed]
    if len(firsts) < 2 or firsts[0] != 1 or firsts != sorted(set(firsts)) or firsts[-1] > width:
        return None
    from astropy.io.ascii import SExtractor

    header = SExtractor().header
    header.get_cols([*(text[:500] for text in listed), "0 " * width])
    return header.names, {column.name: column.unit for column in header.cols if column.unit}


def _likeness_to_names(cells: Sequence[str]) -> int:
    """Tells a header from a remark that happens to have as many words."""
    typical = sum(
        bool(re.search(r"(?i)_|[a-z]\d|mag|err|^(id|ra|dec|z)$", cell)) for cell in set(cells)
    )
    return typical - sum(_is_number(cell) or cell.endswith((":", ".", ",", "=")) for cell in cells)


def _are_units(cells: Sequence[str]) -> bool:
    words = [cell for cell in cells if _is_word(cell)]
    n_units = sum(bool(_UNIT.fullmatch(word[:40])) for word in words)
    return 2 * n_units > len(words) and not any(map(_is_number, cells))


def _bare(unit: str) -> str:
    return unit[1:-1] if unit[0] + unit[-1] in ("[]", "()") else unit


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    return cell.lower() not in BLANK_WORDS and bool(cell.strip("-=")) and not _is_number(cell)
