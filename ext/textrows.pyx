"""Splitting rows of text into fields, and reading numbers from them.

A row ends at a line feed or a carriage return. Any run of blanks, commas, semicolons, bars or
quotes separates its fields, so callers must check how many fields a row has.
"""

from libc.math cimport INFINITY, NAN, pow
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy

import numpy as np

ctypedef const uint8_t* Cursor

cdef enum:
    FIELD, SEPARATOR, LINE_END
    LARGEST_POWER = 308

cdef uint8_t[256] ROLE
cdef double[LARGEST_POWER + 1] POWER_OF_TEN
for code in range(256):
    ROLE[code] = LINE_END if code in b"\r\n" else SEPARATOR if code in b' \t,;|"' else FIELD
for code in range(LARGEST_POWER + 1):
    POWER_OF_TEN[code] = float(f"1e{code}")


cdef inline Cursor skip(Cursor at, Cursor end, uint8_t role) noexcept nogil:
    while at < end and ROLE[at[0]] == role:
        at += 1
    return at


cdef inline Cursor field_start(Cursor at, Cursor end, Py_ssize_t column) noexcept nogil:
    at = skip(at, end, SEPARATOR)
    for _ in range(column):
        at = skip(skip(at, end, FIELD), end, SEPARATOR)
    return at


cdef inline Cursor find(Cursor at, Cursor end, uint8_t byte) noexcept nogil:
    cdef Cursor found = <Cursor> memchr(at, byte, end - at)
    return found if found else end


cdef inline bint is_digit(Cursor at, Cursor end) noexcept nogil:
    return at < end and <uint8_t> (at[0] - 48) < 10


cdef inline bint spells(Cursor at, Cursor end, const char* word) noexcept nogil:
    return (
        end - at >= 3 and at[0] | 32 == word[0] and at[1] | 32 == word[1] and at[2] | 32 == word[2]
    )


cdef inline Cursor read_number(Cursor at, Cursor end, double* value) noexcept nogil:
    """Where the number ends, or NULL if the field is not one. It is right to a few ulps."""
    cdef uint64_t digits = 0, full = 100_000_000_000_000_000
    cdef int64_t power = 0, exponent = 0
    cdef double sign = 1
    cdef bint below_one
    if at < end and (at[0] == c"-" or at[0] == c"+"):
        sign = -1 if at[0] == c"-" else 1
        at += 1
    if not (is_digit(at, end) or (is_digit(at + 1, end) and at[0] == c".")):
        if not (spells(at, end, "nan") or spells(at, end, "inf")):
            return NULL
        value[0] = sign * INFINITY if at[0] | 32 == c"i" else NAN
        at += 3
        return at if at == end or ROLE[at[0]] != FIELD else NULL
    while is_digit(at, end):
        if digits < full:
            digits = 10 * digits + (at[0] - 48)
        else:
            power += 1
        at += 1
    if at < end and at[0] == c".":
        at += 1
        while is_digit(at, end):
            if digits < full:
                digits = 10 * digits + (at[0] - 48)
                power -= 1
            at += 1
    if at + 1 < end and at[0] | 32 == c"e":
        below_one = at[1] == c"-"
        at += 2 if below_one or at[1] == c"+" else 1
        if not is_digit(at, end):
            return NULL
        while is_digit(at, end):
            exponent = min(10 * exponent + (at[0] - 48), 1_000_000_000)
            at += 1
        power += -exponent if below_one else exponent
    if at < end and ROLE[at[0]] == FIELD:
        return NULL
    value[0] = sign * <int64_t> digits
    if -LARGEST_POWER <= power <= 0:
        value[0] /= POWER_OF_TEN[-power]
    elif power < 0:
        value[0] = value[0] * 1e-300 * pow(10, power + 300)
    elif digits:
        value[0] *= POWER_OF_TEN[power] if power <= LARGEST_POWER else INFINITY
    return at


def row_starts(const uint8_t[::1] text):
    """Where each line starts that is neither empty nor a comment."""
    if not text.shape[0]:
        return np.empty(0, np.int64)
    cdef int64_t[::1] starts = np.empty(text.shape[0] // 2 + 1, np.int64)
    cdef Cursor base = &text[0], end = base + text.shape[0], at = base, first
    cdef Cursor feed = find(at, end, 10), carriage = find(at, end, 13)
    cdef Py_ssize_t count = 0
    with nogil:
        while at < end:
            first = skip(at, end, SEPARATOR)
            if first < end and ROLE[first[0]] == FIELD and first[0] != c"#":
                starts[count] = at - base
                count += 1
            if feed < at:
                feed = find(at, end, 10)
            if carriage < at:
                carriage = find(at, end, 13)
            at = (feed if feed < carriage else carriage) + 1
    return np.array(starts[:count])


def integers(const uint8_t[::1] text, const int64_t[::1] starts, Py_ssize_t column):
    """One column as int64, or None unless each field is plain digits with no leading zero."""
    cdef int64_t[::1] out = np.empty(starts.shape[0], np.int64)
    cdef Cursor base = &text[0], end = base + text.shape[0], at, first
    cdef Py_ssize_t row
    cdef uint64_t value
    cdef bint plain = True
    with nogil:
        for row in range(starts.shape[0]):
            at = first = field_start(base + starts[row], end, column)
            value = 0
            while is_digit(at, end):
                value = 10 * value + (at[0] - 48)
                at += 1
            plain = (
                0 < at - first < 20 and value <= <uint64_t> INT64_MAX
                and (first[0] != c"0" or at - first == 1) and (at == end or ROLE[at[0]] != FIELD)
            )
            if not plain:
                break
            out[row] = value
    return np.asarray(out) if plain else None


def words(
    const uint8_t[::1] text, const int64_t[::1] starts, Py_ssize_t column, Py_ssize_t longest
):
    """One column as an array of bytes, or None if a field has more than `longest` of them."""
    cdef Cursor base = &text[0], end = base + text.shape[0], at
    cdef Py_ssize_t row, width = 1
    for row in range(starts.shape[0]):
        at = field_start(base + starts[row], end, column)
        width = max(width, skip(at, end, FIELD) - at)
    if width > longest:
        return None
    cdef uint8_t[:, ::1] out = np.zeros((starts.shape[0], width), np.uint8)
    for row in range(starts.shape[0]):
        at = field_start(base + starts[row], end, column)
        memcpy(&out[row, 0], at, skip(at, end, FIELD) - at)
    return np.asarray(out).view(f"S{width}")[:, 0]


def numbers(
    const uint8_t[::1] text, const int64_t[::1] starts, Py_ssize_t first_column, bint to_the_end,
    double[:, ::1] out,
):
    """Fill `out` from adjacent columns, which must be a row's last if `to_the_end`.

    Returns None, or the row and column of the first field that is missing, extra or no number.
    """
    cdef Cursor base = &text[0], end = base + text.shape[0], at
    cdef Py_ssize_t row, column
    with nogil:
        for row in range(starts.shape[0]):
            at = field_start(base + starts[row], end, first_column)
            for column in range(out.shape[1]):
                at = read_number(at, end, &out[row, column])
                if not at:
                    with gil:
                        return row, first_column + column
                at = skip(at, end, SEPARATOR)
            if to_the_end and at < end and ROLE[at[0]] == FIELD:
                with gil:
                    return row, first_column + out.shape[1]
    return None
