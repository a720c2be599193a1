"""Putting histograms and quantiles on a grid: each node gets the probability in its cell."""

from libc.math cimport isfinite
from libc.string cimport memset

import numpy as np

cdef extern from "simd.h" nogil:
    float fast_exp(float x)
    float fast_log(float x)

cdef double NARROWEST = 1e-7  # about what float32 resolves at z = 1


cdef inline Py_ssize_t edges_up_to(const double* edges, Py_ssize_t n, double z) noexcept nogil:
    cdef Py_ssize_t low = 0, high = n, middle
    while low < high:
        middle = (low + high) // 2
        if edges[middle] <= z:
            low = middle + 1
        else:
            high = middle
    return low


def from_histograms(
    const float[:, ::1] density, const Py_ssize_t[::1] bins, const Py_ssize_t[::1] cells,
    const float[::1] shares, float[:, ::1] out,
):
    """Add up pieces, each of which lies in one bin and covers a share of one cell."""
    cdef Py_ssize_t row, piece
    with nogil:
        for row in range(out.shape[0]):
            memset(&out[row, 0], 0, out.shape[1] * sizeof(float))
            for piece in range(bins.shape[0]):
                out[row, cells[piece]] += shares[piece] * density[row, bins[piece]]


def from_quantiles(
    const double[::1] levels, const double[:, ::1] redshifts, const double[::1] edges,
    float[:, ::1] out,
):
    """The mean density in each cell, from a monotone rational spline through the quantiles.

    The spline is that of Gregory & Delbourgo (1982). Unlike a cubic, it stays monotone when the
    density at an interval's ends is far above its mean, so a valley between peaks stays empty.
    """
    cdef Py_ssize_t n = levels.shape[0] - 1, n_edges = edges.shape[0], row, k, edge
    cdef float[:, ::1] scratch = np.empty((3, n + 1), np.float32)
    cdef float* width = &scratch[0, 0]
    cdef float* ln_mean = &scratch[1, 0]
    cdef float* ln_knot = &scratch[2, 0]
    cdef const double* z
    cdef double below, cumulative, left, right, t, bend, total
    with nogil:
        for row in range(out.shape[0]):
            memset(&out[row, 0], 0, out.shape[1] * sizeof(float))
            z, total = &redshifts[row, 0], 0
            for k in range(n):
                total += z[k + 1] - z[k]
                width[k] = min(max(z[k + 1] - z[k], NARROWEST), 1e6)
            if not isfinite(total):
                continue
            for k in range(n):
                ln_mean[k] = fast_log(max(levels[k + 1] - levels[k], 1e-30) / width[k])
            # ln p is taken as linear between the middles of intervals, and out to the two ends.
            for k in range(1, n):
                ln_knot[k] = (
                    (width[k] * ln_mean[k - 1] + width[k - 1] * ln_mean[k])
                    / (width[k - 1] + width[k])
                )
            ln_knot[0] = 2 * ln_mean[0] - ln_knot[1] if n > 1 else ln_mean[0]
            ln_knot[n] = 2 * ln_mean[n - 1] - ln_knot[n - 1]

            edge, below = edges_up_to(&edges[0], n_edges, z[0]), levels[0]
            for k in range(n):
                if edge == n_edges or edges[edge] >= z[k + 1]:
                    continue
                left = fast_exp(ln_knot[k] - ln_mean[k])
                right = fast_exp(ln_knot[k + 1] - ln_mean[k])
                while edge < n_edges and edges[edge] < z[k + 1]:
                    t = (edges[edge] - z[k]) / (z[k + 1] - z[k])
                    bend = t * (1 - t)
                    cumulative = levels[k] + (levels[k + 1] - levels[k]) * (
                        (t * t + left * bend) / (1 + (left + right - 2) * bend)
                    )
                    if edge:
                        out[row, edge - 1] = (
                            max(cumulative - below, 0) / (edges[edge] - edges[edge - 1])
                        )
                    below = cumulative
                    edge += 1
            if 0 < edge < n_edges:
                out[row, edge - 1] = max(levels[n] - below, 0) / (edges[edge] - edges[edge - 1])
