"""Gaussian basis functions on one block of rows.

A block holds one quantity per line and BLOCK rows along it, so every loop runs across rows.
Line 0 of `x` is 1, or 0 in the padding after the last row, and `size` counts it.
A basis is ln phi = sum_t c_t x_a x_b, over the terms t = (a, b) with b <= a in row-major order.
Diagonal bases keep only b = 0 and b = a.
"""

from cython cimport floating
from libc.math cimport exp, log
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemv


cdef extern from "simd.h" nogil:
    # As a return type, this has the function compiled once for each width of vector.
    ctypedef void vectorised "CLONES void"
    float fast_exp(float x)


cdef extern from "basis_products.h" nogil:
    enum: BLOCK
    Py_ssize_t dots_bytes(Py_ssize_t n_left, Py_ssize_t n_right)
    void mix_lines_float(const float*, Py_ssize_t, const float*, Py_ssize_t, float*)
    void mix_lines_double(const double*, Py_ssize_t, const double*, Py_ssize_t, double*)
    void add_dots_float(const float*, Py_ssize_t, const float*, Py_ssize_t, bint, float*)
    void add_dots_double(const double*, Py_ssize_t, const double*, Py_ssize_t, bint, double*)
    void take_dots_float(float*, Py_ssize_t, Py_ssize_t, double*)
    void take_dots_double(double*, Py_ssize_t, Py_ssize_t, double*)


cdef enum:
    # Noisy rows are taken a strip at a time, so that their `terms`, in lines this long, stay in
    # the fastest cache, and so that strips of padding can be skipped.
    STRIP = 32


cdef inline void mix_lines(
    const floating* factors, Py_ssize_t n_out, const floating* lines, Py_ssize_t n_lines,
    floating* out,
) noexcept nogil:
    if floating is float:
        mix_lines_float(factors, n_out, lines, n_lines, out)
    else:
        mix_lines_double(factors, n_out, lines, n_lines, out)


cdef inline floating exponential(floating x) noexcept nogil:
    if floating is float:
        return fast_exp(x)
    else:
        return exp(x)


cdef inline Py_ssize_t term(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return a * (a + 1) // 2 + b if b <= a else b * (b + 1) // 2 + a


cdef inline bint is_diagonal(Py_ssize_t size, Py_ssize_t n_terms) noexcept nogil:
    return n_terms < term(size, 0)


cdef inline vectorised expand(
    const floating* x, Py_ssize_t size, Py_ssize_t n_terms, floating* terms
) noexcept nogil:
    cdef Py_ssize_t a, b, i
    cdef bint diagonal = is_diagonal(size, n_terms)
    for a in range(size):
        for b in range(a + 1):
            if not diagonal or b == 0 or b == a:
                for i in range(BLOCK):
                    terms[i] = x[a * BLOCK + i] * x[b * BLOCK + i]
                terms += BLOCK


cdef inline vectorised exponentiate(floating* values, Py_ssize_t n) noexcept nogil:
    """ln phi to phi. Rounding can leave ln phi above 0; the floor keeps products from underflow."""
    cdef Py_ssize_t i
    cdef floating least = -30 if floating is float else -200, zero = 0, value, power
    for i in range(n):
        value = values[i]
        power = value if value > least else least
        power = exponential(power if power < zero else zero)
        values[i] = power if value > least else zero


cdef inline vectorised blur_diagonal(
    const double* x, const double* sigma, Py_ssize_t size, const double* c,
    bint want_terms, double* terms, double* q, double* determinant,
) noexcept nogil:
    """`blur_full` for a diagonal basis, whose features are independent."""
    cdef Py_ssize_t a, i
    cdef double linear, curvature, variance, slope, pivot
    for i in range(STRIP):
        q[i], determinant[i], terms[i] = -2 * c[0], 1, 1
    for a in range(1, size):
        linear, curvature = -c[2 * a - 1], -2 * c[2 * a]
        x, sigma, terms = x + BLOCK, sigma + BLOCK, terms + STRIP
        for i in range(STRIP):
            pivot = 1 + sigma[i] * sigma[i] * curvature
            variance = sigma[i] * sigma[i] / pivot
            slope = linear + curvature * x[i]
            q[i] += (linear + slope) * x[i] - variance * slope * slope
            determinant[i] *= pivot
            terms[i], terms[STRIP + i] = x[i] - variance * slope, variance
        if want_terms:
            for i in range(STRIP):
                terms[STRIP + i] += terms[i] * terms[i]
        terms += STRIP


cdef inline vectorised sweep(
    double* matrix, Py_ssize_t size, bint invert, double* determinant
) noexcept nogil:
    """Turn the packed [[q, u'], [u, M]] into q - u'M^-1 u and, if `invert`, M^-1 u and -M^-1."""
    cdef Py_ssize_t k, a, b, i
    cdef double[STRIP] inverse, ratio
    cdef double* line
    cdef double* other
    for i in range(STRIP):
        determinant[i] = 1
    for k in range(size - 1, 0, -1):
        line = matrix + term(k, k) * STRIP
        for i in range(STRIP):
            determinant[i] *= line[i]
            inverse[i] = 1 / line[i]
            line[i] = -inverse[i]
        # Going downwards, no later line needs the entry (a, k) that this one replaces.
        for a in range((size if invert else k) - 1, -1, -1):
            if a == k:
                continue
            line = matrix + term(a, k) * STRIP
            for i in range(STRIP):
                ratio[i] = line[i] * inverse[i]
            for b in range(a + 1):
                if b != k:
                    line, other = matrix + term(a, b) * STRIP, matrix + term(b, k) * STRIP
                    for i in range(STRIP):
                        line[i] -= ratio[i] * other[i]
            if invert:
                memcpy(matrix + term(a, k) * STRIP, &ratio[0], STRIP * sizeof(double))


cdef inline vectorised blur_full(
    const double* x, const double* sigma, Py_ssize_t size, const double* c,
    bint want_terms, double* terms, double* q, double* determinant,
) noexcept nogil:
    """One basis averaged over Normal(x, sigma^2), which is exp(-q/2) / sqrt(determinant).

    With A its curvature, the matrix to invert is M = I + sigma A sigma, which is never singular.
    If `want_terms`, `terms` gets their means under the product of the noise and the basis.
    """
    cdef Py_ssize_t a, b, i
    cdef double[STRIP] slope
    cdef double entry, unit
    cdef double* line
    for i in range(STRIP):
        terms[i] = 0
    for a in range(size):
        for i in range(STRIP):
            slope[i] = 0
        for b in range(size):
            entry, unit = -(1 + (a == b)) * c[term(a, b)], a == b
            for i in range(STRIP):
                slope[i] += entry * x[b * BLOCK + i]
            if 0 < b <= a:
                line = terms + term(a, b) * STRIP
                for i in range(STRIP):
                    line[i] = unit + entry * sigma[a * BLOCK + i] * sigma[b * BLOCK + i]
        for i in range(STRIP):
            terms[i] += slope[i] * x[a * BLOCK + i]
        if a:
            line = terms + term(a, 0) * STRIP
            for i in range(STRIP):
                line[i] = slope[i] * sigma[a * BLOCK + i]
    sweep(terms, size, want_terms, determinant)
    memcpy(q, terms, STRIP * sizeof(double))
    if want_terms:
        swept_to_terms(x, sigma, size, terms)


cdef inline vectorised swept_to_terms(
    const double* x, const double* sigma, Py_ssize_t size, double* terms
) noexcept nogil:
    cdef Py_ssize_t a, b, i
    cdef double* line
    cdef double* first
    cdef double* second
    for i in range(STRIP):
        terms[i] = 1
    for a in range(1, size):
        first = terms + term(a, 0) * STRIP
        for i in range(STRIP):
            first[i] = x[a * BLOCK + i] - sigma[a * BLOCK + i] * first[i]
        for b in range(1, a + 1):
            line, second = terms + term(a, b) * STRIP, terms + term(b, 0) * STRIP
            for i in range(STRIP):
                line[i] = (
                    first[i] * second[i] - sigma[a * BLOCK + i] * sigma[b * BLOCK + i] * line[i]
                )


cdef inline void blur(
    const double* x, const double* sigma, int size, const double* c, int n_terms,
    bint want_terms, double* terms, double* q, double* determinant,
) noexcept nogil:
    if is_diagonal(size, n_terms):
        blur_diagonal(x, sigma, size, c, want_terms, terms, q, determinant)
    else:
        blur_full(x, sigma, size, c, want_terms, terms, q, determinant)


cdef inline void block_log_values(
    const floating* x, const floating* sigma, int size, const floating* coefficients,
    int n_basis, int n_terms, floating* terms, floating* out,
) noexcept nogil:
    """out[basis, row] = ln phi. `sigma` is NULL for exact rows; noise needs double precision."""
    cdef Py_ssize_t strip, start, j, i
    cdef double[STRIP] q, determinant
    if sigma == NULL:
        expand(x, size, n_terms, terms)
        mix_lines(coefficients, n_basis, terms, n_terms, out)
    elif floating is double:
        memset(out, 0, n_basis * BLOCK * sizeof(double))
        for strip in range(BLOCK // STRIP):
            start = strip * STRIP
            for j in range(n_basis if x[start] else 0):
                blur(x + start, sigma + start, size, coefficients + j * n_terms, n_terms, False,
                     terms, q, determinant)
                for i in range(STRIP):
                    out[j * BLOCK + start + i] = -0.5 * (q[i] + log(determinant[i]))


cdef inline void block_add_exact_moments(
    const floating* x, int size, int n_basis, int n_terms, const floating* pulls, floating* terms,
    floating* sums, double* moments,
) noexcept nogil:
    """Given pulls[basis, row] = dL/dln phi, add dL/dcoefficients to the running `sums`.

    Unless `moments` is NULL, the totals are then moved there.
    """
    expand(x, size, n_terms, terms)
    if floating is float:
        add_dots_float(pulls, n_basis, terms, n_terms, False, sums)
        if moments != NULL:
            take_dots_float(sums, n_basis, n_terms, moments)
    else:
        add_dots_double(pulls, n_basis, terms, n_terms, False, sums)
        if moments != NULL:
            take_dots_double(sums, n_basis, n_terms, moments)


cdef inline void block_add_noisy_moments(
    const double* x, const double* sigma, int size, const double* coefficients,
    int n_basis, int n_terms, const double* pulls, double* terms, double* moments,
) noexcept nogil:
    """Given pulls[basis, row] = dL/dln phi, add dL/dcoefficients to `moments`."""
    cdef Py_ssize_t strip, start, j
    cdef int n = STRIP, step = 1
    cdef double one = 1
    cdef double[STRIP] q, determinant
    for strip in range(BLOCK // STRIP):
        start = strip * STRIP
        for j in range(n_basis if x[start] else 0):
            blur(x + start, sigma + start, size, coefficients + j * n_terms, n_terms, True,
                 terms, q, determinant)
            dgemv(b"T", &n, &n_terms, &one, terms, &n, <double*> pulls + j * BLOCK + start, &step,
                  &one, moments + j * n_terms, &step)
