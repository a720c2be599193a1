"""Making and moving densities on a grid: normalising, tempering, resampling, mixtures."""

from libc.math cimport isfinite
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from rows cimport (
    nodes_below, row_add_gaussian, row_exp_from_peak, row_log, row_multiply, row_normalise,
)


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
    const float[:, ::1] p, const int32_t[::1] starts, const int32_t[::1] nodes,
    const float[::1] factors, float[:, ::1] out,
):
    """Apply a sparse matrix, in CSR form, to every row."""
    cdef Py_ssize_t row, target, entry
    cdef float total
    with nogil:
        for row in range(p.shape[0]):
            for target in range(out.shape[1]):
                total = 0
                for entry in range(starts[target], starts[target + 1]):
                    total += factors[entry] * p[row, nodes[entry]]
                out[row, target] = total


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
