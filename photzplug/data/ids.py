"""Source ids, and joining by them. Ids are int64 or text, and never pass through a float."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from photzplug.data.packed_text import PackedText, from_utf8, to_utf8
from photzplug.errors import InputError

Ids = np.ndarray | PackedText  # as `as_ids` or `pack_ids` gives them

NO_MATCH = -1
_BLOCK_ROWS = 1 << 17
_TEXT_BLOCK_ROWS = 1 << 13
_USUAL_LENGTH = 40
_SLAB_BYTES = 32 << 20  # of packed ids that are unpacked at once, to confirm matches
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
    return _checked(values, where, 0)


def pack_ids(parts: Iterable[ArrayLike], where: str) -> Ids:
    """As `as_ids`, for a column that is read in parts. Text is kept compressed.

    Args:
        parts: The column's rows, in order.
        where: Its name, for messages.

    Returns:
        int64, or text that has a length, takes an index, and is unpacked by `np.asarray`.
    """
    numbers, text, n_rows = [np.zeros(0, np.int64)], PackedText(), 0
    for part in parts:
        ids = _checked(part, where, n_rows)
        n_rows += len(ids)
        numbers.append(ids)
        while numbers and (len(text) or ids.dtype.kind == "U"):
            text.append(numbers.pop(0).astype(str, copy=False))
    return text if len(text) else np.concatenate(numbers)


def _checked(values: ArrayLike, where: str, first_row: int) -> np.ndarray:
    if np.ma.is_masked(values):
        row = first_row + np.flatnonzero(np.ma.getmaskarray(np.ma.asarray(values)))[0]
        raise InputError(f"{where}: the id in row {row + 1} is empty")
    ids = np.asarray(values)
    if ids.ndim == 2 and ids.shape[1] == 1:
        ids = ids[:, 0]
    if ids.ndim != 1:
        raise InputError(f"{where}: ids must be one column, not an array of shape {ids.shape}")
    if ids.dtype.kind == "f":
        return _from_floats(ids, where, first_row)
    if ids.dtype.kind in "iu" and ids.max(initial=0) <= np.iinfo(np.int64).max:
        return ids.astype(np.int64, copy=False)
    return _from_text(ids, where, first_row)


def narrowed(ids: np.ndarray) -> np.ndarray:
    """Some rows' `ids`, without the padding for a far longer id in another row."""
    if ids.dtype.kind != "U" or ids.itemsize <= 4 * _USUAL_LENGTH:
        return ids
    return ids.astype(f"U{np.strings.str_len(ids).max(initial=1)}", copy=False)


def stored_blocks(ids: Ids) -> Iterator[tuple[slice, np.ndarray]]:
    """The `ids` a block at a time, as int64 or UTF-8 bytes, each with its span of rows."""
    if isinstance(ids, PackedText):
        for number, (start, stop) in enumerate(pairwise(ids.starts)):
            yield slice(start, stop), ids.block(number)
    else:
        for span in _spans(ids):
            yield span, to_utf8(ids[span]) if ids.dtype.kind == "U" else ids[span]


def blocks_of(ids: Ids) -> Iterator[tuple[slice, np.ndarray]]:
    """The `ids` a block at a time, as int64 or text, each with its span of rows."""
    return ((span, ids[span]) for span in _spans(ids))


def require_unique(ids: Ids, where: str) -> None:
    """Raise `InputError`, which names `where`, if one of the `ids` is repeated."""
    if _is_text(ids) or not _increasing(np.asarray(ids)):
        IdIndex(ids, where)


def same_ids(one: Ids, other: Ids) -> bool:
    """Whether two lists have the same ids, of the same kind and in the same order.

    Args:
        one: As `as_ids` or `pack_ids` gives them.
        other: Likewise.
    """
    if one.dtype.kind != other.dtype.kind or len(one) != len(other):
        return False
    return all(np.array_equal(block, other[span]) for span, block in blocks_of(one))


def hash_ids(ids: np.ndarray) -> np.ndarray:
    """An odd 64-bit number for each of the `ids`. Models save sums of them: never change it."""
    keys = _hashes(ids) if _is_text(ids) else ids.astype(np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64
        keys = (keys ^ (keys >> np.uint64(29))) * np.uint64(multiplier) + np.uint64(1)
    return (keys ^ (keys >> np.uint64(31))) | np.uint64(1)


class IdIndex:
    """Finds the rows of given ids in a list of unique ids.

    Each row is one 64-bit entry, a hash of its id above its number, and the entries are sorted.
    A match by hash is then confirmed against the id itself. `pyarrow.compute.index_in` would pass
    1 GiB for 1e7 ids, and builds its table at every call.

    Args:
        ids: As `as_ids` or `pack_ids` gives them.
        where: Their name, for the message if one is repeated.
    """

    def __init__(self, ids: Ids, where: str) -> None:
        self._where = where
        self._ids = to_utf8(ids) if isinstance(ids, np.ndarray) and _is_text(ids) else ids
        self._row_type = np.result_type(np.int32, np.min_scalar_type(-len(ids) - 1))
        self._as_numbers: tuple[np.ndarray, IdIndex] | None = None
        self._row_mask = np.uint64((1 << len(ids).bit_length()) - 1)
        self._entries = np.empty(len(ids), np.uint64)
        for span, block in stored_blocks(self._ids):
            rows = np.arange(span.start, span.stop, dtype=np.uint64)
            self._entries[span] = hash_ids(block) & ~self._row_mask | rows
        self._entries.sort()
        # The few ids that share a hash with another are found by their value.
        self._sharing: dict[object, int] = {}
        for start in range(0, len(ids), _BLOCK_ROWS):
            entries = self._entries[start : start + _BLOCK_ROWS + 1]
            first = np.flatnonzero(entries[1:] ^ entries[:-1] <= self._row_mask)
            rows = entries[np.union1d(first, first + 1)] & self._row_mask
            for row in rows.tolist():
                value = ids[row].item()
                if self._sharing.setdefault(value, row) != row:
                    self._refuse_repeats(ids, value, row)

    def _refuse_repeats(self, ids: Ids, value: object, row: int) -> NoReturn:
        keys = np.empty(len(ids), np.uint64)
        for span, block in stored_blocks(ids):
            keys[span] = hash_ids(block)
        keys.sort()
        first, second = sorted((self._sharing[value] + 1, row + 1))
        raise InputError(
            f"{self._where}: duplicate ids ({(keys[1:] == keys[:-1]).sum():,} in all). Id {value} "
            f"is in rows {first} and {second}; each source must appear once"
        )

    def rows_of(self, ids: Ids) -> np.ndarray:
        """The row of each of the `ids`, or `NO_MATCH`. The integer 7 matches "7" and "007"."""
        rows = np.full(len(ids), NO_MATCH, self._row_type)
        if not len(self._ids):
            return rows
        if _is_text(ids) == _is_text(self._ids):
            for span, block in stored_blocks(ids):
                rows[span] = self._rows_by_hash(block)
            self._confirm(rows, ids)
        elif _is_text(ids):
            for span, block in blocks_of(ids):
                numeric = _spells_integer(block)
                rows[span][numeric] = self.rows_of(block[numeric].astype(np.int64))
        else:
            own, index = self._as_numbers = self._as_numbers or self._index_of_numbers()
            found = index.rows_of(ids)
            rows[found != NO_MATCH] = own[found[found != NO_MATCH]]
        return rows

    def pair_with(self, ids: Ids, where: str) -> np.ndarray:
        """As `rows_of`, for the unique `ids` of `where`, no two of which may share a row."""
        rows = self.rows_of(ids)
        if _is_text(ids) and not _is_text(self._ids):
            counts = np.bincount(rows[rows != NO_MATCH], minlength=1)
            if counts.max() > 1:
                one, other = ids[np.flatnonzero(rows == counts.argmax())[:2]].tolist()
                raise InputError(
                    f"{where} has the ids {one!r} and {other!r}, which are one number in "
                    f"{self._where}. Give both files the same ids, as text"
                )
        return rows

    def _rows_by_hash(self, block: np.ndarray) -> np.ndarray:
        keys, rows = hash_ids(block) & ~self._row_mask, np.empty(len(block), self._row_type)
        # Searches in increasing order find most of what they need in the cache.
        order = np.argsort(keys)
        keys = keys[order]
        places = np.searchsorted(self._entries, keys)
        # An entry with the same hash leaves just its row.
        found = self._entries.take(places, mode="clip") ^ keys
        rows[order] = np.where(found <= self._row_mask, found.astype(self._row_type), NO_MATCH)
        if self._sharing:
            shared = order[self._entries.take(places + 1, mode="clip") ^ keys <= self._row_mask]
            values = from_utf8(block[shared]) if _is_text(block) else block[shared]
            for place, value in zip(shared, values.tolist(), strict=True):
                rows[place] = self._sharing.get(value, rows[place])
        return rows

    def _confirm(self, rows: np.ndarray, ids: Ids) -> None:
        """Unmatch the `rows` whose id is not the one in `ids`."""
        own = self._ids
        for first, slab in own.slabs(_SLAB_BYTES) if isinstance(own, PackedText) else [(0, own)]:
            for span, block in stored_blocks(ids):
                found = rows[span]
                inside = np.flatnonzero((found >= first) & (found < first + len(slab)))
                found[inside[slab[found[inside] - first] != block[inside]]] = NO_MATCH
            del slab  # before the next is made

    def _index_of_numbers(self) -> tuple[np.ndarray, IdIndex]:
        """The rows whose text spells an integer, and an index of those integers."""
        rows, numbers = [], []
        for span, block in stored_blocks(self._ids):
            numeric = np.flatnonzero(_spells_integer(text := from_utf8(block)))
            rows.append((span.start + numeric).astype(self._row_type))
            numbers.append(text[numeric].astype(np.int64))
        return np.concatenate(rows), IdIndex(np.concatenate(numbers), self._where)


def _is_text(ids: Ids) -> bool:
    return ids.dtype.kind in "SU"


def _hashes(text: np.ndarray) -> np.ndarray:
    """A random linear function of each cell's characters or bytes, whatever its padding."""
    codes = np.ascontiguousarray(text)[:, None].view("u4" if text.dtype.kind == "U" else "u1")
    return np.einsum("rc,c->r", codes, np.random.PCG64(0).random_raw(codes.shape[1]))


def _spans(ids: Ids) -> Iterator[slice]:
    step = _BLOCK_ROWS if ids.dtype.kind == "i" else _TEXT_BLOCK_ROWS
    return (slice(start, min(start + step, len(ids))) for start in range(0, len(ids), step))


def _increasing(ids: np.ndarray) -> bool:
    return bool((ids[1:] > ids[:-1]).all())


def _from_floats(ids: np.ndarray, where: str, first_row: int) -> np.ndarray:
    exact = (np.abs(ids) < 2.0 ** (np.finfo(ids.dtype).nmant + 1)) & (ids == np.round(ids))
    if not exact.all():
        row = np.flatnonzero(~exact)[0]
        raise InputError(
            f"{where}: ids are stored as floats, and {ids[row]} in row {first_row + row + 1} is "
            "not surely a whole number with all its digits. Store ids as integers or text"
        )
    return ids.astype(np.int64)


def _from_text(ids: np.ndarray, where: str, first_row: int) -> np.ndarray:
    """Block by block, as NumPy's text takes four bytes a character and each step copies it."""
    numbers, width, clean = np.empty(len(ids), np.int64), 1, ids.dtype.kind == "U"
    numeric = True
    for block in _spans(ids):
        text = _stripped(ids[block])
        lengths = np.strings.str_len(text)
        if not lengths.all():
            row = first_row + block.start + lengths.argmin()
            raise InputError(f"{where}: the id in row {row + 1} is empty")
        width, clean = max(width, lengths.max()), clean and np.array_equal(text, ids[block])
        if numeric := numeric and text[0].lstrip("-").isdecimal():
            padded = np.strings.startswith(np.strings.lstrip(text, "-"), "0") & (text != "0")
            if numeric := bool((_spells_integer(text) & ~padded).all()):
                numbers[block] = text.astype(np.int64)
    if numeric or (clean and ids.dtype.isnative):
        return numbers if numeric else ids
    whole = np.empty(len(ids), f"U{width}")
    for block in _spans(ids):
        whole[block] = _stripped(ids[block])
    return whole


def _stripped(ids: np.ndarray) -> np.ndarray:
    if ids.dtype.kind in "OT":
        ids = np.array([_as_text(value) for value in ids], dtype=str)
    elif ids.dtype.kind == "S":
        ids = from_utf8(ids)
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
