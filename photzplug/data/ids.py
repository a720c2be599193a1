"""Source ids, and joining by them. Ids are int64 or text, and never pass through a float."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from photzplug.errors import InputError

NO_MATCH = -1
_BLOCK_ROWS = 1 << 17
ID_NAMES = (
    "id",
    "object_id",
    "objectid",
    "objid",
    "obj_id",
    "source_id",
    "sourceid",
    "ident",
    "number",
    "targetid",
    "target_id",
    "coadd_object_id",
    "galaxy_id",
    "source_name",
)


def as_ids(values: ArrayLike, where: str) -> np.ndarray:
    """Check ids, and give them one of two types.

    Args:
        values: A column, with no empty cell.
        where: Its name, for messages.

    Returns:
        int64 if they are integers, or text that spells integers plainly; else text.
    """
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
    """An array of `text` as bytes, no wider than its longest cell."""
    codes = np.ascontiguousarray(text)[..., None].view(np.uint32)
    if codes.max(initial=0) > 127:
        return np.strings.encode(text, "utf-8")
    # Narrowing ASCII is many times faster than encoding it.
    width = int(np.strings.str_len(text).max(initial=1))
    return codes[..., :width].astype(np.uint8).view(f"S{width}")[..., 0]


def require_unique(ids: np.ndarray, where: str) -> None:
    """Raise `InputError`, which names `where`, if one of the `ids` is repeated."""
    if _increasing(ids):
        return
    keys = _hashes(ids, 0) if ids.dtype.kind == "U" else ids
    ordered = np.sort(keys)
    if not len(shared := ordered[1:][ordered[1:] == ordered[:-1]]):
        return
    suspects = np.sort(ids[np.isin(keys, shared)])
    if len(repeated := suspects[1:][suspects[1:] == suspects[:-1]]):
        first, second = np.flatnonzero(ids == repeated[0])[:2] + 1
        raise InputError(
            f"{where}: duplicate ids ({len(repeated):,} in all). Id {repeated[0]} is in rows "
            f"{first} and {second}; each source must appear once"
        )


def same_ids(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether `one` and `other` list the same ids, of the same kind and in the same order."""
    return one.dtype.kind == other.dtype.kind and np.array_equal(one, other)


def hash_ids(ids: np.ndarray) -> np.ndarray:
    """An odd 64-bit number for each of the `ids`. Models save sums of them: never change it."""
    keys = _hashes(ids, 0) if ids.dtype.kind == "U" else ids.astype(np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64
        keys = (keys ^ (keys >> np.uint64(29))) * np.uint64(multiplier) + np.uint64(1)
    return (keys ^ (keys >> np.uint64(31))) | np.uint64(1)


class IdIndex:
    """Finds the rows of given ids in a list of unique ids.

    Text is sorted by a hash, which takes less time and memory, and each match is then confirmed.
    `pyarrow.compute.index_in` would pass 1 GiB for 1e7 ids, and builds its table at every call.

    Args:
        ids: As `as_ids` gives them.
        where: Their name, for the message if one is repeated.
    """

    def __init__(self, ids: np.ndarray, where: str) -> None:
        self._ids, self._where = ids, where
        self._row_type = np.result_type(np.int32, np.min_scalar_type(-len(ids) - 1))
        self._as_numbers: tuple[np.ndarray, IdIndex] | None = None
        for seed in count():  # A second is needed only if two texts share a hash.
            self._seed = seed
            keys = self._keys(ids)
            self._order = None if _increasing(keys) else np.argsort(keys).astype(self._row_type)
            self._sorted = keys if self._order is None else keys[self._order]
            if _increasing(self._sorted):
                break
            require_unique(ids, where)

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        """The row of each of the `ids`, or `NO_MATCH`. The integer 7 matches "7" and "007"."""
        rows = np.full(len(ids), NO_MATCH, self._row_type)
        if len(self._ids):
            for block in _blocks(len(ids)):
                rows[block] = self._rows_of_block(ids[block])
        return rows

    def _rows_of_block(self, ids: np.ndarray) -> np.ndarray:
        rows = np.full(len(ids), NO_MATCH)
        if ids.dtype.kind == self._ids.dtype.kind:
            keys = self._keys(ids)
            # Searches in increasing order find most of what they need in the cache.
            order = np.argsort(keys)
            places = np.minimum(np.searchsorted(self._sorted, keys[order]), len(self._ids) - 1)
            rows[order] = places if self._order is None else self._order[places]
            rows[self._ids[rows] != ids] = NO_MATCH
        elif ids.dtype.kind == "U":
            numeric = _spells_integer(ids)
            rows[numeric] = self.rows_of(ids[numeric].astype(np.int64))
        else:
            if self._as_numbers is None:
                own = np.flatnonzero(_spells_integer(self._ids))
                self._as_numbers = own, IdIndex(self._ids[own].astype(np.int64), self._where)
            own, index = self._as_numbers
            found = index.rows_of(ids)
            rows[found != NO_MATCH] = own[found[found != NO_MATCH]]
        return rows

    def _keys(self, ids: np.ndarray) -> np.ndarray:
        return _hashes(ids, self._seed) if ids.dtype.kind == "U" else ids


def _hashes(text: np.ndarray, seed: int) -> np.ndarray:
    """A random linear function of each cell's characters, whatever the width of the array."""
    width, hashes = text.dtype.itemsize // 4, np.empty(len(text), np.uint64)
    multipliers = np.random.PCG64(seed).random_raw(width)
    for block in _blocks(len(text)):
        hashes[block] = np.ascontiguousarray(text[block])[:, None].view(np.uint32) @ multipliers
    return hashes


def _blocks(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, n_rows, _BLOCK_ROWS))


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
    """Block by block, as NumPy's text takes four bytes a character and each step copies it."""
    numbers, width, clean = np.empty(len(ids), np.int64), 1, ids.dtype.kind == "U"
    numeric = True
    for block in _blocks(len(ids)):
        text = _stripped(ids[block])
        lengths = np.strings.str_len(text)
        if not lengths.all():
            raise InputError(
                f"{where}: the id in row {block.start + lengths.argmin() + 1} is empty"
            )
        width, clean = max(width, lengths.max()), clean and np.array_equal(text, ids[block])
        if numeric:
            padded = np.strings.startswith(np.strings.lstrip(text, "-"), "0") & (text != "0")
            if numeric := bool((_spells_integer(text) & ~padded).all()):
                numbers[block] = text.astype(np.int64)
    if numeric or (clean and ids.dtype.isnative):
        return numbers if numeric else ids
    whole = np.empty(len(ids), f"U{width}")
    for block in _blocks(len(ids)):
        whole[block] = _stripped(ids[block])
    return whole


def _stripped(ids: np.ndarray) -> np.ndarray:
    if ids.dtype.kind in "OT":
        ids = np.array([_as_text(value) for value in ids], dtype=str)
    elif ids.dtype.kind == "S":
        codes = np.ascontiguousarray(ids)[:, None].view(np.uint8)
        if codes.max() < 128:  # Widening ASCII is many times faster than decoding it.
            ids = codes.astype(np.uint32).view(f"U{ids.dtype.itemsize}")[:, 0]
        else:
            ids = np.strings.decode(ids, "utf-8", "replace")
    return np.strings.strip(ids.astype(str, copy=False))


def _as_text(value: object) -> str:
    if value is None or value != value:
        return ""
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def _spells_integer(text: np.ndarray) -> np.ndarray:
    digits = np.strings.lstrip(text, "-")
    length = np.strings.str_len(digits)
    fits = (length < 19) | ((length == 19) & (digits <= str(np.iinfo(np.int64).max)))
    return np.strings.isdecimal(digits) & fits & (np.strings.str_len(text) - length <= 1)
