"""Wiener filtering of rows with noisy or missing cells."""

import numpy as np

from libc.math cimport isfinite, sqrt


def denoise(double[:, ::1] x, const double[:, ::1] variance, const double[:, ::1] covariance):
    """Replace each row by its expectation under a centred Gaussian, given noise of `variance`.

    Cells whose variance is not finite are unknown, and are filled from the others.
    """
    cdef Py_ssize_t row, a, b, c, n, d = x.shape[1]
    cdef double[:, ::1] factor = np.empty((d, d))
    cdef double[::1] solution = np.empty(d)
    cdef Py_ssize_t[::1] known = np.empty(d, np.intp)
    cdef double total
    with nogil:
        for row in range(x.shape[0]):
            n = 0
            for a in range(d):
                if isfinite(variance[row, a]):
                    known[n] = a
                    n += 1
            # Cholesky's factor, with reciprocals on its diagonal, and the forward substitution.
            for a in range(n):
                for b in range(a + 1):
                    total = covariance[known[a], known[b]]
                    for c in range(b):
                        total -= factor[a, c] * factor[b, c]
                    if b < a:
                        factor[a, b] = total * factor[b, b]
                factor[a, a] = 1 / sqrt(total + variance[row, known[a]])
                total = x[row, known[a]]
                for c in range(a):
                    total -= factor[a, c] * solution[c]
                solution[a] = total * factor[a, a]
            for a in range(n - 1, -1, -1):
                solution[a] *= factor[a, a]
                for c in range(a):
                    solution[c] -= factor[a, c] * solution[a]
            for a in range(d):
                total = 0
                for b in range(n):
                    total += covariance[a, known[b]] * solution[b]
                x[row, a] = total
