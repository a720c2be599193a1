"""The hierarchical Bayesian combination of Dahlen et al. (2013)."""

import numpy as np

from libc.math cimport exp2f
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from rows cimport row_min, row_normalise_to, row_scale, scratch_rows
from tables cimport addresses_of


cdef extern from "hierarchical.h" nogil:
    int GROUP, HEADROOM
    void product_multiply(
        float* mantissa, int32_t* exponent, const float* const* members, int count, int fresh,
        const float* bad, float f, Py_ssize_t n)
    int32_t product_peak(const int32_t* exponent, Py_ssize_t n)
    void product_add_power(
        const float* mantissa, const int32_t* exponent, int32_t peak, float power, float weight,
        float* out, Py_ssize_t n)


cdef void clear_unclaimed(
    float* total, const float* const* members, int count, const float* bad, Py_ssize_t n,
) noexcept nogil:
    """Where U and every member are zero, only the floor of the factors was left."""
    cdef Py_ssize_t i, member
    for i in range(n):
        if bad[i] == 0:
            member = 0
            while member < count and members[member][i] == 0:
                member += 1
            if member == count:
                total[i] = 0


def combine(
    list members, const uint8_t[:, ::1] present, const float[:, ::1] bad,
    const Py_ssize_t[::1] rules, const float[::1] betas, const float[:, ::1] fractions,
    const float[:, ::1] shares, const float[::1] weights, float[:, ::1] out,
):
    """out = sum over f of share(f) prod_i (f bad + (1 - f) P_i)^(1/beta), normalised.

    Each row follows one of the rules: a beta, and a quadrature in f.
    """
    cdef Py_ssize_t n_rows = out.shape[0], n = out.shape[1], row, member, node, rule
    cdef size_t[::1] starts = np.array(addresses_of(members, n_rows, n), np.uintp)
    cdef size_t[::1] speaking = np.empty(len(members), np.uintp)
    cdef float[:, ::1] scratch = scratch_rows(3, n)
    cdef float* total = &scratch[0, 0]
    cdef float* mantissa = &scratch[1, 0]
    cdef int32_t* exponent = <int32_t*> &scratch[2, 0]
    cdef int count, done
    cdef int32_t peak = 0, highest
    with nogil:
        for row in range(n_rows):
            memset(total, 0, n * sizeof(float))
            count, rule = 0, rules[row]
            for member in range(starts.shape[0]):
                if present[row, member]:
                    speaking[count] = starts[member] + row * n * sizeof(float)
                    count += 1
            for node in range(fractions.shape[1] if count else 0):
                if not shares[rule, node]:
                    continue
                done = 0
                while done < count:
                    product_multiply(
                        mantissa, exponent, <const float* const*> &speaking[done],
                        count - done, not done, &bad[row, 0], fractions[rule, node], n)
                    done += GROUP
                highest = product_peak(exponent, n)
                if not node:
                    peak = highest
                elif highest > peak + HEADROOM:
                    row_scale(total, exp2f(max((peak - highest) / betas[rule], -120)), n)
                    peak = highest
                product_add_power(
                    mantissa, exponent, peak, 1 / betas[rule], shares[rule, node], total, n)
            if row_min(&bad[row, 0], n) == 0:
                clear_unclaimed(total, <const float* const*> &speaking[0], count, &bad[row, 0], n)
            row_normalise_to(total, &weights[0], &out[row, 0], n)
