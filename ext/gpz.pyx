"""GPz's two passes over the training rows, its validation score and its prediction.

Training arrays are packed in blocks (see basis.pxd). The rows of a block lack the same features,
and `pattern[block]`, which never falls, picks their `coefficients`. Padding has a weight of zero.
"""

import numpy as np

from cython cimport floating
from libc.math cimport exp, log, sqrt
from libc.stdint cimport int32_t

from basis cimport (
    BLOCK, add_dots_double, block_add_exact_moments, block_add_noisy_moments, block_log_values,
    dots_bytes, exponential, exponentiate, mix_lines, take_dots_double, vectorised,
)

BLOCK_ROWS = BLOCK


cpdef object scratch(Py_ssize_t n_lines, size_t item_size):
    """Zeroed lines that start on a cache line: split vector loads would halve the speed."""
    cdef Py_ssize_t n_bytes = n_lines * BLOCK * item_size
    cdef unsigned char[::1] raw = np.zeros(n_bytes + 64, np.uint8)
    cdef Py_ssize_t start = -<size_t> &raw[0] % 64
    return raw.base[start : start + n_bytes].view(f"f{item_size}").reshape(n_lines, BLOCK)


cdef object scratch_for_dots(Py_ssize_t n_left, Py_ssize_t n_right, size_t item_size):
    return scratch(1 + dots_bytes(n_left, n_right) // (BLOCK * item_size), item_size)


def log_values(const double[:, :, ::1] x, const double[:, ::1] coefficients, double[:, :, ::1] out):
    """out[block, basis, row] = ln phi, for exact rows."""
    cdef int n_basis = coefficients.shape[0], n_terms = coefficients.shape[1]
    cdef double[:, ::1] terms = scratch(n_terms, sizeof(double))
    cdef Py_ssize_t k
    with nogil:
        for k in range(x.shape[0]):
            block_log_values(&x[k, 0, 0], <const double*> NULL, x.shape[1], &coefficients[0, 0],
                             n_basis, n_terms, &terms[0, 0], &out[k, 0, 0])


cdef vectorised weigh_rows(
    const floating* phi, Py_ssize_t n_basis, const floating* v, floating b, const floating* y,
    const floating* weights, floating* precision, double* scaled, double* log_noise,
) noexcept nogil:
    """scaled = sqrt(precision) [phi; y], where precision = weight / noise variance."""
    cdef Py_ssize_t j, i
    cdef floating[BLOCK] s
    cdef double[BLOCK] root
    for i in range(BLOCK):
        s[i] = 0
    for j in range(n_basis):
        for i in range(BLOCK):
            s[i] += v[j] * phi[j * BLOCK + i]
    for i in range(BLOCK):
        s[i] += b
        precision[i] = weights[i] * exponential(-s[i])
    for i in range(BLOCK):
        log_noise[i] += weights[i] * s[i]
        root[i] = sqrt(precision[i])
        scaled[n_basis * BLOCK + i] = root[i] * y[i]
    for j in range(n_basis):
        for i in range(BLOCK):
            scaled[j * BLOCK + i] = root[i] * phi[j * BLOCK + i]


def forward(
    const floating[:, :, ::1] x, const floating[:, :, ::1] sigma, const int32_t[::1] pattern,
    const floating[:, :, ::1] coefficients, const floating[::1] v, double b,
    const floating[:, ::1] y, const floating[:, ::1] weights,
    floating[:, :, ::1] phi, floating[:, ::1] precision, double[:, ::1] gram,
):
    """Fill `phi` and `precision`, and return the weighted sum of ln(noise variance).

    The lower triangle of `gram` gets [phi, y]' precision [phi, y]. That is in double precision
    whatever the rest, since broad bases make it nearly singular.
    """
    cdef int n_basis = coefficients.shape[1], n_terms = coefficients.shape[2]
    cdef int n_lines = n_basis + 1
    cdef floating[:, ::1] terms = scratch(n_terms, sizeof(floating))
    cdef double[:, ::1] scaled = scratch(n_lines, sizeof(double))
    cdef double[:, ::1] sums = scratch_for_dots(n_lines, n_lines, sizeof(double))
    cdef double[BLOCK] log_noise
    cdef double total = 0
    cdef bint noisy = sigma is not None
    cdef Py_ssize_t k, i
    with nogil:
        for i in range(BLOCK):
            log_noise[i] = 0
        for k in range(x.shape[0]):
            block_log_values(
                &x[k, 0, 0], &sigma[k, 0, 0] if noisy else <const floating*> NULL, x.shape[1],
                &coefficients[pattern[k], 0, 0], n_basis, n_terms, &terms[0, 0], &phi[k, 0, 0])
            exponentiate(&phi[k, 0, 0], n_basis * BLOCK)
            weigh_rows(&phi[k, 0, 0], n_basis, &v[0], <floating> b, &y[k, 0], &weights[k, 0],
                       &precision[k, 0], &scaled[0, 0], &log_noise[0])
            add_dots_double(&scaled[0, 0], n_lines, &scaled[0, 0], n_lines, True, &sums[0, 0])
        take_dots_double(&sums[0, 0], n_lines, n_lines, &gram[0, 0])
        for i in range(BLOCK):
            total += log_noise[i]
    return total


cdef vectorised read_out(
    const floating* phi, int n_basis, const floating* readout, floating* lines, floating* variance
) noexcept nogil:
    """lines = [K; w; v] phi, and variance = phi' K phi."""
    cdef Py_ssize_t j, i
    mix_lines(readout, n_basis + 2, phi, n_basis, lines)
    for i in range(BLOCK):
        variance[i] = 0
    for j in range(n_basis):
        for i in range(BLOCK):
            variance[i] += lines[j * BLOCK + i] * phi[j * BLOCK + i]


cdef vectorised pull_on_bases(
    const floating* phi, int n_basis, const floating* readout, const floating* y,
    const floating* weights, const floating* precision, floating* pulls, floating* noise_slopes,
) noexcept nogil:
    """pulls = dL/dln phi. Each row adds its dL/dv, and then dL/db, to the `noise_slopes` lines."""
    cdef Py_ssize_t j, i
    cdef floating[BLOCK] residual, slope
    cdef floating w, v, half = 0.5
    read_out(phi, n_basis, readout, pulls, &slope[0])
    for i in range(BLOCK):
        residual[i] = pulls[n_basis * BLOCK + i] - y[i]
        slope[i] = half * (precision[i] * (residual[i] * residual[i] + slope[i]) - weights[i])
        noise_slopes[n_basis * BLOCK + i] += slope[i]
    for j in range(n_basis):
        w, v = readout[n_basis * n_basis + j], readout[(n_basis + 1) * n_basis + j]
        for i in range(BLOCK):
            noise_slopes[i] += slope[i] * phi[i]
            pulls[i] = phi[i] * (slope[i] * v - precision[i] * (pulls[i] + residual[i] * w))
        phi, pulls, noise_slopes = phi + BLOCK, pulls + BLOCK, noise_slopes + BLOCK


def backward(
    const floating[:, :, ::1] x, const floating[:, :, ::1] sigma, const int32_t[::1] pattern,
    const floating[:, :, ::1] coefficients, const floating[:, ::1] readout,
    const floating[:, ::1] y, const floating[:, ::1] weights,
    const floating[:, :, ::1] phi, const floating[:, ::1] precision, double[:, :, ::1] moments,
):
    """Put dL/dcoefficients in the zeroed `moments`; return the data's part of dL/dv, then dL/db.

    `readout` stacks K, w and v. `phi` and `precision` are as `forward` left them.
    """
    cdef int n_basis = coefficients.shape[1], n_terms = coefficients.shape[2]
    cdef floating[:, ::1] terms = scratch(n_terms, sizeof(floating))
    cdef floating[:, ::1] pulls = scratch(n_basis + 2, sizeof(floating))
    cdef floating[:, ::1] noise_slopes = scratch(n_basis + 1, sizeof(floating))
    cdef floating[:, ::1] sums = scratch_for_dots(n_basis, n_terms, sizeof(floating))
    cdef bint noisy = sigma is not None, ends_pattern
    cdef Py_ssize_t k
    with nogil:
        for k in range(x.shape[0]):
            pull_on_bases(&phi[k, 0, 0], n_basis, &readout[0, 0], &y[k, 0], &weights[k, 0],
                          &precision[k, 0], &pulls[0, 0], &noise_slopes[0, 0])
            if not noisy:
                ends_pattern = k + 1 == x.shape[0] or pattern[k + 1] != pattern[k]
                block_add_exact_moments(
                    &x[k, 0, 0], x.shape[1], n_basis, n_terms, &pulls[0, 0], &terms[0, 0],
                    &sums[0, 0], &moments[pattern[k], 0, 0] if ends_pattern else <double*> NULL)
            elif floating is double:
                block_add_noisy_moments(
                    &x[k, 0, 0], &sigma[k, 0, 0], x.shape[1], &coefficients[pattern[k], 0, 0],
                    n_basis, n_terms, &pulls[0, 0], &terms[0, 0], &moments[pattern[k], 0, 0])
    return noise_slopes.base.sum(axis=1, dtype=np.float64)


def deviance(
    const floating[:, :, ::1] x, const floating[:, :, ::1] sigma, const int32_t[::1] pattern,
    const floating[:, :, ::1] coefficients, const floating[:, ::1] readout, double b,
    const floating[:, ::1] y, const floating[:, ::1] weights,
):
    """The weighted sum of residual^2 / variance + ln variance, for density plus noise variance."""
    cdef int n_basis = coefficients.shape[1], n_terms = coefficients.shape[2]
    cdef floating[:, ::1] terms = scratch(n_terms, sizeof(floating))
    cdef floating[:, ::1] phi = scratch(n_basis, sizeof(floating))
    cdef floating[:, ::1] lines = scratch(n_basis + 2, sizeof(floating))
    cdef floating[BLOCK] density
    cdef double variance, residual, total = 0
    cdef bint noisy = sigma is not None
    cdef Py_ssize_t k, i
    with nogil:
        for k in range(x.shape[0]):
            block_log_values(
                &x[k, 0, 0], &sigma[k, 0, 0] if noisy else <const floating*> NULL, x.shape[1],
                &coefficients[pattern[k], 0, 0], n_basis, n_terms, &terms[0, 0], &phi[0, 0])
            exponentiate(&phi[0, 0], n_basis * BLOCK)
            read_out(&phi[0, 0], n_basis, &readout[0, 0], &lines[0, 0], &density[0])
            for i in range(BLOCK):
                if weights[k, i] > 0:
                    residual = lines[n_basis, i] - y[k, i]
                    variance = max(density[i], 0) + exp(b + lines[n_basis + 1, i])
                    total += weights[k, i] * (residual * residual / variance + log(variance))
    return total


cdef vectorised write_predictions(
    const floating* lines, const floating* variance, const floating* trend, double y0,
    floating b, Py_ssize_t n, double* mean, double* density, double* noise,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        # The trend is NaN or infinite if any feature is, and the difference is then NaN.
        mean[i] = y0 + lines[i] + trend[i] + (trend[i] - trend[i])
        density[i] = variance[i] if variance[i] > 0 else 0
        noise[i] = exponential(b + lines[BLOCK + i])


def predict(
    const double[:, ::1] features, const double[::1] offset, const double[::1] inverse_scale,
    const floating[:, ::1] projection, const floating[:, ::1] coefficients,
    const floating[:, ::1] readout, double y0, double b, double[:, ::1] out,
):
    """out = mean, density variance and noise variance. An incomplete row gets a NaN mean.

    `projection` stacks the rotation and the trend.
    """
    cdef int n_basis = coefficients.shape[0], n_terms = coefficients.shape[1]
    cdef int n_features = features.shape[1]
    cdef floating[:, ::1] standard = scratch(n_features, sizeof(floating))
    cdef floating[:, ::1] x = scratch(n_features + 2, sizeof(floating))
    cdef floating[:, ::1] terms = scratch(n_terms, sizeof(floating))
    cdef floating[:, ::1] phi = scratch(n_basis, sizeof(floating))
    cdef floating[:, ::1] lines = scratch(n_basis + 2, sizeof(floating))
    cdef floating[BLOCK] variance
    cdef Py_ssize_t start = 0, n, a, i
    with nogil:
        x[0, :] = 1
        while start < features.shape[0]:
            n = min(<Py_ssize_t> BLOCK, features.shape[0] - start)
            for a in range(n_features):
                for i in range(n):
                    standard[a, i] = (features[start + i, a] - offset[a]) * inverse_scale[a]
            mix_lines(&projection[0, 0], n_features + 1, &standard[0, 0], n_features, &x[1, 0])
            block_log_values(&x[0, 0], <const floating*> NULL, n_features + 1, &coefficients[0, 0],
                             n_basis, n_terms, &terms[0, 0], &phi[0, 0])
            exponentiate(&phi[0, 0], n_basis * BLOCK)
            read_out(&phi[0, 0], n_basis, &readout[0, 0], &lines[0, 0], &variance[0])
            write_predictions(&lines[n_basis, 0], &variance[0], &x[n_features + 1, 0], y0,
                              <floating> b, n, &out[0, start], &out[1, start], &out[2, start])
            start += BLOCK
