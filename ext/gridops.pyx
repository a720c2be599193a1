"""Making and moving densities on a grid: normalising, tempering, resampling, mixtures."""

from libc.math cimport isfinite
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from rows cimport (
    nodes_below, row_add_gaussian, row_exp_from_peak, row_has_negative, row_log, row_max,
    row_multiply, row_normalise, row_resample, row_scale, row_weigh,
)


def scale_to_peak(float[:, ::1] p):
    """Give each row a peak of 1, in place. Returns the first row with a negative value, or -1."""
    cdef Py_ssize_t row, negative = -1, n = p.shape[1]
    with nogil:
        for row in range(p.shape[0]):
            if row_has_negative(&p[row, 0], n):
                negative = row
                break
            row_scale(&p[row, 0], 1 / max(row_max(&p[row, 0], n), <float> 1e-37), n)
    return negative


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


def temper(const float[:, ::1] values, bint is_log, const float[::1] power, float[:, ::1] out):
    """out = (p / max p)^power, row by row."""
    cdef Py_ssize_t row, n = values.shape[1]
    with nogil:
        for row in range(values.shape[0]):
            if is_log:
                row_exp_from_peak(&values[row, 0], power[row], &out[row, 0], n)
            else:
                row_log(&values[row, 0], &out[row, 0], n)
                row_exp_from_peak(&out[row, 0], power[row], &out[row, 0], n)


def resample(
    const float[:, ::1] p, const int32_t[::1] first, const int32_t[::1] starts,
    const float[:, ::1] factors, float[:, ::1] out,
):
    """Apply a banded matrix, in the form that resampling.py gives, to every row."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(p.shape[0]):
            row_resample(
                &p[row, 0], &first[0], &starts[0], &factors[0, 0], &out[row, 0], out.shape[1])


def mixture(
    const float[:, ::1] weights, const float[:, ::1] means, const float[:, ::1] sigmas,
    const float[::1] x, const float[::1] jacobian, float[:, ::1] out,
):
    """Sum Gaussians in x, a monotonic function of redshift with derivative `jacobian`."""
    cdef Py_ssize_t row, part, first, last, nearest, n = x.shape[0]
    cdef float mean, sigma, weight, reach
    with nogil:
        for row in range(out.shape[0]):
            memset(&out[row, 0], 0, n * sizeof(float))
            for part in range(weights.shape[1]):
                weight, mean, sigma = weights[row, part], means[row, part], sigmas[row, part]
                if not (weight > 1e-7 and isfinite(mean) and isfinite(sigma) and sigma >= 0):
                    continue
                # Narrower than this, the nodes would miss some of the probability.
                nearest = min(max(nodes_below(&x[0], n, mean), 1), n - 1)
                sigma = max(sigma, <float> 0.6 * (x[nearest] - x[nearest - 1]))
                # Minor components are cut sooner: their tails lie under the major ones.
                reach = sigma * (10 if weight > 0.2 else 6 if weight > 1e-3 else 4.5)
                first = nodes_below(&x[0], n, mean - reach)
                last = nodes_below(&x[0], n, mean + reach)
                if last > first:
                    row_add_gaussian(
                        &out[row, first], &x[first], weight / sigma, mean, sigma, last - first)
            row_multiply(&out[row, 0], &jacobian[0], n)
