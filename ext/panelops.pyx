"""Comparing members, and completing those whose redshift range is short."""

import numpy as np

from libc.stdint cimport uint8_t
from libc.string cimport memset

from rows cimport (
    row_add, row_dot, row_max, row_normalise, row_overlap, row_scale,
)
from tables cimport addresses_of

# What a member says within its range always keeps this share.
cdef float LEAST_OWN_SHARE = 1e-3


def overlap(const float[:, ::1] a, const float[:, ::1] b, const float[::1] weights):
    """The probability that two densities share, row by row."""
    cdef float[::1] out = np.empty(a.shape[0], np.float32)
    cdef Py_ssize_t row
    with nogil:
        for row in range(a.shape[0]):
            out[row] = row_overlap(&a[row, 0], &b[row, 0], &weights[0], a.shape[1])
    return out.base


def any_disagrees(
    list members, const uint8_t[:, ::1] present, const Py_ssize_t[::1] nodes, Py_ssize_t n,
    float least,
):
    """Whether some member is below `least` of its own peak at the row's one of the `n` nodes."""
    cdef Py_ssize_t row, member, n_rows = nodes.shape[0]
    cdef size_t[::1] starts = np.array(addresses_of(members, n_rows, n), np.uintp)
    cdef uint8_t[::1] out = np.zeros(n_rows, np.uint8)
    cdef const float* p
    with nogil:
        for row in range(n_rows):
            for member in range(starts.shape[0]):
                if present[row, member] and not out[row]:
                    p = <float*> starts[member] + row * n
                    out[row] = p[nodes[row]] < least * row_max(p, n)
    return out.base.view(bool)


def complete(
    list members, const uint8_t[:, ::1] present, const Py_ssize_t[::1] cuts,
    const uint8_t[:, ::1] covers, const float[::1] weights, float[:, ::1] prior,
):
    """Outside its range, give each member the mean of those that cover it, in place.

    `cuts` divide the nodes into spans, and covers[span, member] says who speaks for each.
    The prior is cleared in the spans that no present member covers.
    """
    cdef Py_ssize_t n_rows = prior.shape[0], n = prior.shape[1], n_spans = covers.shape[0]
    cdef size_t[::1] starts = np.array(addresses_of(members, n_rows, n), np.uintp)
    cdef float[::1] mean = np.empty(n, np.float32), masses = np.empty(n_spans, np.float32)
    cdef Py_ssize_t[::1] voices = np.empty(n_spans, np.intp)
    cdef Py_ssize_t row, span, member, first, width, n_present
    cdef float* p
    cdef float borrowed, own
    cdef bint cleared, short
    with nogil:
        for row in range(n_rows):
            n_present = 0
            for member in range(present.shape[1]):
                n_present += present[row, member]
            cleared = False
            for span in range(n_spans):
                first, width = cuts[span], cuts[span + 1] - cuts[span]
                voices[span] = 0
                for member in range(present.shape[1]):
                    voices[span] += present[row, member] and covers[span, member]
                if voices[span] == n_present:
                    continue
                if not voices[span]:
                    memset(&prior[row, first], 0, width * sizeof(float))
                    cleared = True
                    continue
                memset(&mean[first], 0, width * sizeof(float))
                for member in range(present.shape[1]):
                    if present[row, member] and covers[span, member]:
                        p = <float*> starts[member] + row * n
                        row_add(&mean[first], p + first, <float> 1 / voices[span], width)
                masses[span] = row_dot(&mean[first], &weights[first], width)
            if cleared:
                row_normalise(&prior[row, 0], &weights[0], n)

            for member in range(present.shape[1]):
                if not present[row, member]:
                    continue
                p = <float*> starts[member] + row * n
                borrowed, own, short = 0, 1, False
                for span in range(n_spans):
                    if voices[span] and not covers[span, member]:
                        first, width = cuts[span], cuts[span + 1] - cuts[span]
                        borrowed += masses[span]
                        own -= row_dot(p + first, &weights[first], width)
                        short = True
                if not short:
                    continue
                row_scale(p, max(1 - borrowed, LEAST_OWN_SHARE) / max(own, LEAST_OWN_SHARE), n)
                for span in range(n_spans):
                    if voices[span] and not covers[span, member]:
                        first, width = cuts[span], cuts[span + 1] - cuts[span]
                        memset(p + first, 0, width * sizeof(float))
                        row_add(p + first, &mean[first], 1, width)
                if borrowed > 1 - LEAST_OWN_SHARE or own < LEAST_OWN_SHARE:
                    row_normalise(p, &weights[0], n)
