"""Finding a survey's columns in a table that was cross-matched with others."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

_JOIN_MARK = "[1-9xy]"  # what TOPCAT, astropy and pandas add to a name that clashes
_OWN = "own"


class _Column(NamedTuple):
    name: str
    stem: str
    mark: str


class JoinedColumns:
    """A table's columns, to be found whatever their case, join suffix or added survey name.

    Args:
        names: The columns, in the table's order.
        own: The words that mean the survey.
    """

    def __init__(self, names: Sequence[str], own: Sequence[str]) -> None:
        self._places = {name: place for place, name in enumerate(names)}
        self._columns: dict[str, list[_Column]] = defaultdict(list)
        words = "|".join(map(re.escape, own))
        affix = re.compile(rf"^(?:{words})[_.]|_(?:{words}|({_JOIN_MARK}))$", re.IGNORECASE)
        for name in names:
            self._columns[name.casefold()].insert(0, _Column(name, name, ""))
            if found := affix.search(name):
                stem = affix.sub("", name)
                self._columns[stem.casefold()].append(_Column(name, stem, found[1] or _OWN))
        clashes = (column for same in self._columns.values() if len(same) > 1 for column in same)
        self._clashes = sorted(clashes, key=lambda column: self._places[column.name])

    def find(self, name: str, mark: str = "") -> str | None:
        """The column for a `name`, from the joined table that `mark` stands for if it has one.

        The same letter case comes first: in VizieR, gmag is SDSS's and Gmag is Gaia's.
        """

        def demerit(column: _Column) -> tuple[bool, bool, bool, int]:
            place = self._places[column.name]
            return column.stem != name, column.mark != mark, bool(column.mark), place

        found = self._columns.get(name.casefold())
        return min(found, key=demerit).name if found else None

    def marks(self, sign: str | None, leads: bool) -> list[str]:
        """The marks of the joined tables, the likeliest to be the survey's first.

        Args:
            sign: A column that only the survey has. Each table's columns lie together.
            leads: Whether it tends to come before the table's photometry, as an id does.
        """
        marks = list(dict.fromkeys(column.mark for column in self._clashes)) or [""]
        place = self._places[sign] if sign else -1
        before = [c.mark for c in self._clashes if self._places[c.name] < place][-1:]
        after = [c.mark for c in self._clashes if self._places[c.name] > place][:1]
        nearest = (after + before if leads else before + after) if sign else [""]
        return sorted(marks, key=lambda mark: (mark != _OWN, [mark] != nearest[:1]))
