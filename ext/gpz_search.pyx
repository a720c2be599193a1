"""The two-loop recursion of L-BFGS."""

import numpy as np

from scipy.linalg.cython_blas cimport saxpy, sdot, sscal


def apply_inverse_hessian(
    const float[:, ::1] steps, const float[:, ::1] changes, const double[::1] curvatures,
    Py_ssize_t n_seen, float[::1] vector,
):
    """Multiply `vector` in place. Pair k of the `n_seen` so far is in row k modulo the rows."""
    cdef Py_ssize_t n_rows = steps.shape[0], oldest = max(0, n_seen - n_rows), k, row
    cdef float[::1] shares = np.empty(n_rows, np.float32)
    cdef int n = vector.shape[0], one = 1
    cdef float factor
    cdef float* out = &vector[0]
    cdef float* step
    cdef float* change
    with nogil:
        for k in range(n_seen - 1, oldest - 1, -1):
            row = k % n_rows
            step, change = <float*> &steps[row, 0], <float*> &changes[row, 0]
            shares[row] = sdot(&n, step, &one, out, &one) / curvatures[row]
            factor = -shares[row]
            saxpy(&n, &factor, change, &one, out, &one)
        row = (n_seen - 1) % n_rows
        change = <float*> &changes[row, 0]
        factor = curvatures[row] / sdot(&n, change, &one, change, &one)
        sscal(&n, &factor, out, &one)
        for k in range(oldest, n_seen):
            row = k % n_rows
            step, change = <float*> &steps[row, 0], <float*> &changes[row, 0]
            factor = shares[row] - sdot(&n, change, &one, out, &one) / curvatures[row]
            saxpy(&n, &factor, step, &one, out, &one)
