"""Wiener filtering of rows with noisy or missing cells."""

from libc.math cimport INFINITY, isfinite

from rows cimport scratch_rows


cdef extern from "mixture_denoise.h" nogil:
    enum:
        SIDE_BY_SIDE
        BAND_GROUP
    ctypedef double Cell[SIDE_BY_SIDE]
    void filter_sources(
        Cell* x, const Cell* variance, const double* covariance, Cell* factor, Py_ssize_t d)


def denoise(double[:, ::1] x, const double[:, ::1] variance, const double[:, ::1] covariance):
    """Replace each row by its expectation under a centred Gaussian, given noise of `variance`.

    Cells whose variance is not finite are unknown, and are filled from the others.
    """
    cdef Py_ssize_t start = 0, i, band, count, d = x.shape[1]
    cdef float[:, ::1] room = scratch_rows((d + BAND_GROUP + 3) * d, 2 * SIDE_BY_SIDE)
    cdef Cell* values = <Cell*> &room[0, 0]
    cdef Cell* noise = values + d
    cdef bint known
    with nogil:
        while start < x.shape[0]:
            count = min(SIDE_BY_SIDE, x.shape[0] - start)
            for i in range(SIDE_BY_SIDE):
                for band in range(d):
                    known = i < count and isfinite(variance[start + i, band])
                    values[band][i] = x[start + i, band] if known else 0
                    noise[band][i] = variance[start + i, band] if known else INFINITY
            filter_sources(values, noise, &covariance[0, 0], noise + d, d)
            for i in range(count):
                for band in range(d):
                    x[start + i, band] = values[band][i]
            start += count
