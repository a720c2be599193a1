"""Reading rows of other codes' P(z) files, and converting them to float32."""

from cython cimport floating
from libc.errno cimport EINTR, errno
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

import os

cdef extern from "pzrows.h" nogil:
    int64_t read_at(int file, void* into, int64_t count, int64_t offset)
    bint extremes_float(const float* v, Py_ssize_t n, float* low, float* high)
    bint extremes_double(const double* v, Py_ssize_t n, double* low, double* high)
    void shift_float(const float* v, Py_ssize_t n, float origin, float factor, float* out)
    void shift_double(const double* v, Py_ssize_t n, double origin, double factor, float* out)
    void shares_float(const float* v, Py_ssize_t n, float peak, float* out)
    void shares_double(const double* v, Py_ssize_t n, double peak, float* out)
    void add_log1p(float* total, float a, const float* b, Py_ssize_t n)

cdef double NEGATIVE_TOLERANCE = 0.01  # as a share of the peak


def read_spans(int file, const int64_t[:] starts, const int64_t[:] lengths, uint8_t[::1] out):
    """Fill `out`, whose size is the sum of `lengths`. False if the file ends too soon."""
    cdef Py_ssize_t span = 0, n = starts.shape[0]
    cdef int64_t start, end, got, filled = 0
    cdef int failure = 0
    with nogil:
        while span < n and not failure:
            start = end = starts[span]
            while span < n and starts[span] == end:
                end += lengths[span]
                span += 1
            while start < end and not failure:
                got = read_at(file, &out[filled], min(end - start, 1 << 30), start)
                if got > 0:
                    start += got
                    filled += got
                elif got == 0 or errno != EINTR:
                    failure = errno if got else -1
    if failure > 0:
        raise OSError(failure, os.strerror(failure))
    return not failure


cdef inline bint extremes(
    const floating* row, Py_ssize_t n, bint keep_flat, floating* low, floating* high
) noexcept nogil:
    """Whether the row is usable: no NaN, and not one value throughout."""
    cdef bint clean
    if floating is float:
        clean = extremes_float(row, n, low, high)
    else:
        clean = extremes_double(row, n, low, high)
    return clean and (keep_flat or low[0] < high[0])


def ln_likelihoods(
    const floating[:, ::1] values, double factor, float[:, ::1] out, uint8_t[::1] present
):
    """out = factor * values, less each row's peak. Unusable rows become absent, and zero."""
    cdef Py_ssize_t row, n = values.shape[1]
    cdef floating low = 0, high = 0, best
    with nogil:
        for row in range(values.shape[0]):
            present[row] = present[row] and extremes(&values[row, 0], n, False, &low, &high)
            best = high if factor > 0 else low
            if not (present[row] and isfinite(best)):
                present[row] = False
                memset(&out[row, 0], 0, n * sizeof(float))
            elif floating is float:
                shift_float(&values[row, 0], n, best, factor, &out[row, 0])
            else:
                shift_double(&values[row, 0], n, best, factor, &out[row, 0])


def densities(
    const floating[:, ::1] values, bint keep_flat, float[:, ::1] out, uint8_t[::1] present
):
    """out = values over each row's peak. Unusable rows become absent, and zero.

    Returns None, or the first row that is further below zero than interpolation can explain.
    """
    cdef Py_ssize_t row, n = values.shape[1]
    cdef floating low = 0, high = 0
    with nogil:
        for row in range(values.shape[0]):
            present[row] = present[row] and extremes(&values[row, 0], n, keep_flat, &low, &high)
            if present[row] and low < -NEGATIVE_TOLERANCE * high:
                with gil:
                    return row
            if not (present[row] and high > 0 and isfinite(high)):
                present[row] = False
                memset(&out[row, 0], 0, n * sizeof(float))
            elif floating is float:
                shares_float(&values[row, 0], n, high, &out[row, 0])
            else:
                shares_double(&values[row, 0], n, high, &out[row, 0])
    return None


def sum_log1p(const float[:, ::1] a, const float[:, ::1] b, float[:, ::1] out):
    """out[row, node] = the sum over bands of ln(1 + a[row, band] b[band, node])."""
    cdef Py_ssize_t row, band, n = out.shape[1]
    with nogil:
        for row in range(a.shape[0]):
            memset(&out[row, 0], 0, n * sizeof(float))
            for band in range(a.shape[1]):
                if a[row, band] > 0:
                    add_log1p(&out[row, 0], a[row, band], &b[band, 0], n)
