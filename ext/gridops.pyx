"""Making and moving densities on a grid: normalising, tempering, resampling, mixtures."""

import numpy as np

from libc.math cimport isfinite
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from rows cimport (
    RUN, empty_rows, row_add_gaussian, row_copy_scaled, row_exp_from_peak, row_log, row_max,
    row_min, row_multiply, row_normalise, row_normalise_to, row_resample, row_weigh, scratch_rows,
)

# Tempered rows peak at 2^LIFT, so that their tails stay normal floats until they are normalised.
cdef enum:
    LIFT = 60
    BUCKETS_PER_NODE = 4


def empty(Py_ssize_t n_rows, Py_ssize_t n):
    return empty_rows(n_rows, n)


def adopt(
    const float[:, ::1] p, const float[::1] weights, float[:, ::1] out, uint8_t[::1] present
):
    """Normalise rows on any scale. Returns the first row with a negative value, or -1."""
    cdef Py_ssize_t row, negative = -1, n = p.shape[1]
    cdef float[:, ::1] scaled = scratch_rows(1, n)
    cdef float scale
    with nogil:
        for row in range(p.shape[0]):
            if row_min(&p[row, 0], n) < 0:
                negative = row
                break
            scale = present[row] / max(row_max(&p[row, 0], n), <float> 1e-37)
            row_copy_scaled(&p[row, 0], scale, &scaled[0, 0], n)
            present[row] = row_normalise_to(&scaled[0, 0], &weights[0], &out[row, 0], n)
    return negative


def peaks(const float[:, ::1] p):
    cdef float[::1] out = np.empty(p.shape[0], np.float32)
    cdef Py_ssize_t row
    with nogil:
        for row in range(p.shape[0]):
            out[row] = row_max(&p[row, 0], p.shape[1])
    return out.base


def weigh(float[:, ::1] p, const float[:, ::1] prior):
    """Multiply each row by its prior, in place."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(p.shape[0]):
            row_weigh(&p[row, 0], &prior[row, 0], p.shape[1])


def normalise(float[:, ::1] p, const float[::1] weights, uint8_t[::1] present):
    """Give each present row a unit integral, in place. Rows that have none become absent."""
    cdef Py_ssize_t row, n = p.shape[1]
    with nogil:
        for row in range(p.shape[0]):
            if present[row]:
                present[row] = row_normalise(&p[row, 0], &weights[0], n)
            else:
                memset(&p[row, 0], 0, n * sizeof(float))


def carry(
    const float[:, ::1] values, bint is_log, const Py_ssize_t[::1] rows, const float[::1] power,
    tuple matrix, const float[:, ::1] prior, const float[::1] weights, float[:, ::1] out,
):
    """Temper, resample, weigh and normalise each row while it is in the cache.

    out[i] comes from values[rows[i]], and is absent if that is -1. Any of `power` (needed if
    `is_log`), `matrix` (as resampling.py gives it) and `prior` may be None. Returns who is present.
    """
    cdef Py_ssize_t i, n_own = values.shape[1], n = out.shape[1]
    cdef bint resampled = matrix is not None
    cdef const int32_t[::1] first = None, starts = None
    cdef const float[:, ::1] factors = None
    if resampled:
        first, starts, factors = matrix
    cdef float[:, ::1] scratch = scratch_rows(2, max(n, n_own + 1))  # see `row_resample`
    cdef uint8_t[::1] present = np.zeros(out.shape[0], np.uint8)
    cdef float* own = &scratch[0, 0]
    cdef float* moved = &scratch[1, 0] if resampled else own
    cdef const float* p
    with nogil:
        for i in range(out.shape[0]):
            if rows[i] < 0:
                memset(&out[i, 0], 0, n * sizeof(float))
                continue
            p = &values[rows[i], 0]
            if power is None:
                row_copy_scaled(p, 1, own, n_own)
            elif is_log:
                row_exp_from_peak(p, power[i], LIFT, own, n_own)
            else:
                row_log(p, own, n_own)
                row_exp_from_peak(own, power[i], LIFT, own, n_own)
            if resampled:
                row_resample(own, &first[0], &starts[0], &factors[0, 0], moved, first.shape[0])
            if prior is not None:
                row_weigh(moved, &prior[i, 0], n)
            present[i] = row_normalise_to(moved, &weights[0], &out[i, 0], n)
    return present.base.view(bool)


cdef class Axis:
    """Increasing nodes, and a table that finds a value's place among them without a search."""

    cdef float[:, ::1] padded
    cdef int32_t[::1] below
    cdef float* x
    cdef Py_ssize_t n
    cdef double scale

    def __init__(self, nodes):
        self.n = len(nodes)
        self.padded = scratch_rows(1, self.n + RUN)
        np.asarray(self.padded)[0, : self.n] = nodes
        self.x = &self.padded[0, 0]
        edges = np.linspace(self.x[0], self.x[self.n - 1], BUCKETS_PER_NODE * self.n + 1)
        self.below = np.searchsorted(nodes, edges).astype(np.int32)
        self.scale = BUCKETS_PER_NODE * self.n / max(edges[len(edges) - 1] - edges[0], 1e-30)

    cdef inline Py_ssize_t roughly_below(self, double value) noexcept nogil:
        """How many nodes are below the start of the value's bucket."""
        cdef double place = (value - self.x[0]) * self.scale
        return self.below[<Py_ssize_t> min(place if place > 0 else 0, self.below.shape[0] - 1)]

    cdef inline Py_ssize_t nodes_below(self, double value) noexcept nogil:
        cdef Py_ssize_t count = self.roughly_below(value)
        while count < self.n and self.x[count] < value:
            count += 1
        return count


def mixture(
    const float[:, ::1] weights, const float[:, ::1] means, const float[:, ::1] sigmas,
    Axis axis, const float[::1] jacobian, const float[::1] node_weights, float[:, ::1] out,
):
    """Sum Gaussians in x, a function of redshift with derivative `jacobian`, and normalise.

    Returns who is present.
    """
    cdef Py_ssize_t row, part, first, last, nearest, n = axis.n
    cdef float[:, ::1] scratch = scratch_rows(1, n + RUN)
    cdef uint8_t[::1] present = np.empty(out.shape[0], np.uint8)
    cdef float* p = &scratch[0, 0]
    cdef const float* x = axis.x
    cdef float mean, sigma, weight, reach
    with nogil:
        for row in range(out.shape[0]):
            memset(p, 0, scratch.shape[1] * sizeof(float))
            for part in range(weights.shape[1]):
                weight, mean, sigma = weights[row, part], means[row, part], sigmas[row, part]
                if not (weight > 1e-7 and isfinite(mean) and isfinite(sigma) and sigma >= 0):
                    continue
                # Narrower than this, the nodes would miss some of the probability.
                nearest = min(max(axis.nodes_below(mean), 1), n - 1)
                sigma = max(sigma, <float> 0.6 * (x[nearest] - x[nearest - 1]))
                # Minor components are cut sooner: their tails lie under the major ones.
                reach = sigma * (10 if weight > 0.2 else 6 if weight > 1e-3 else 4.5)
                first, last = axis.roughly_below(mean - reach), axis.nodes_below(mean + reach)
                if last > first and mean - reach <= x[n - 1]:
                    first -= first % 8
                    row_add_gaussian(
                        p + first, x + first, weight / sigma, mean, sigma, (last - first + 7) // 8)
            row_multiply(p, &jacobian[0], n)
            present[row] = row_normalise_to(p, &node_weights[0], &out[row, 0], n)
    return present.base.view(bool)
