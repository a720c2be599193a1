"""Source ids, and joining by them. Ids are int64 or text, and never pass through a float."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from photzplug.errors import InputError

NO_MATCH = -1
ID_NAMES = ("id", "object_id", "objectid", "objid", "source_id", "sourceid", "ident", "number")


def as_ids(values: ArrayLike, where: str) -> np.ndarray:
    """Ids as int64 if they are integers, or text that spells integers plainly; else as text."""
    if np.ma.is_masked(values):
        row = np.flatnonzero(np.ma.getmaskarray(np.ma.asarray(values)))[0]
        raise InputError(f"{where}: the id in row {row + 1} is empty")
    ids = np.asarray(values)
    if ids.ndim == 2 and ids.shape[1] == 1:
        ids = ids[:, 0]
    if ids.ndim != 1:
        raise InputError(f"{where}: ids must be one column, not an array of shape {ids.shape}")
    if ids.dtype.kind == "f":
        return _from_floats(ids, where)
    if ids.dtype.kind in "iu" and ids.max(initial=0) <= np.iinfo(np.int64).max:
        return ids.astype(np.int64, copy=False)
    return _from_text(ids, where)


def to_utf8(text: np.ndarray) -> np.ndarray:
    """Text as bytes, no wider than its longest cell."""
    codes = np.ascontiguousarray(text)[..., None].view(np.uint32)
    if codes.max(initial=0) > 127:
        return np.strings.encode(text, "utf-8")
    width = int(np.strings.str_len(text).max(initial=1))
    return codes[..., :width].astype(np.uint8).view(f"S{width}")[..., 0]


def require_unique(ids: np.ndarray, where: str) -> None:
    ordered = ids if _increasing(ids) else np.sort(ids)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeated):
        first, second = np.flatnonzero(ids == repeated[0])[:2] + 1
        raise InputError(
            f"{where}: duplicate ids ({len(repeated):,} in all). Id {repeated[0]} is in rows "
            f"{first} and {second}; each source must appear once"
        )


class IdIndex:
    """Finds the rows of given ids in a list of unique ids."""

    def __init__(self, ids: np.ndarray, where: str) -> None:
        self._order = None if _increasing(ids) else np.argsort(ids)
        self._sorted = ids if self._order is None else ids[self._order]
        if not _increasing(self._sorted):
            require_unique(ids, where)
        self._as_numbers: IdIndex | None = None
        self._where = where

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        """The row of each id, or `NO_MATCH`. The integer 7 matches the text "7" and "007"."""
        rows = np.full(len(ids), NO_MATCH)
        if not len(self._sorted) or not len(ids):
            return rows
        if ids.dtype.kind == self._sorted.dtype.kind:
            places = np.minimum(np.searchsorted(self._sorted, ids), len(self._sorted) - 1)
        elif ids.dtype.kind == "U":
            numeric = _spells_integer(ids)
            rows[numeric] = self.rows_of(ids[numeric].astype(np.int64))
            return rows
        else:
            return self._rows_of_numbers(ids)
        found = self._sorted[places] == ids
        rows[found] = self._unsorted(places[found])
        return rows

    def _rows_of_numbers(self, ids: np.ndarray) -> np.ndarray:
        if self._as_numbers is None:
            self._numeric = np.flatnonzero(_spells_integer(self._sorted))
            self._as_numbers = IdIndex(self._sorted[self._numeric].astype(np.int64), self._where)
        rows = self._as_numbers.rows_of(ids)
        found = rows != NO_MATCH
        rows[found] = self._unsorted(self._numeric[rows[found]])
        return rows

    def _unsorted(self, places: np.ndarray) -> np.ndarray:
        return places if self._order is None else self._order[places]


def _increasing(ids: np.ndarray) -> bool:
    return bool((ids[1:] > ids[:-1]).all())


def _from_floats(ids: np.ndarray, where: str) -> np.ndarray:
    exact = (np.abs(ids) < 2.0 ** (np.finfo(ids.dtype).nmant + 1)) & (ids == np.round(ids))
    if not exact.all():
        row = np.flatnonzero(~exact)[0]
        raise InputError(
            f"{where}: ids are stored as floats, and {ids[row]} in row {row + 1} is not surely a "
            "whole number with all its digits. Store ids as integers or text"
        )
    return ids.astype(np.int64)


def _from_text(ids: np.ndarray, where: str) -> np.ndarray:
    if ids.dtype.kind == "O":
        ids = np.array([_as_text(value) for value in ids], dtype=str)
    elif ids.dtype.kind == "S":
        ids = np.strings.decode(ids, "utf-8", "replace")
    text = np.strings.strip(ids.astype(str))
    if (text == "").any():
        raise InputError(f"{where}: the id in row {np.flatnonzero(text == '')[0] + 1} is empty")
    padded = np.strings.startswith(np.strings.lstrip(text, "-"), "0") & (text != "0")
    return text.astype(np.int64) if (_spells_integer(text) & ~padded).all() else text


def _as_text(value: object) -> str:
    if value is None or value != value:
        return ""
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def _spells_integer(text: np.ndarray) -> np.ndarray:
    digits = np.strings.lstrip(text, "-")
    length = np.strings.str_len(digits)
    fits = (length < 19) | ((length == 19) & (digits <= str(np.iinfo(np.int64).max)))
    return np.strings.isdecimal(digits) & fits & (np.strings.str_len(text) - length <= 1)
