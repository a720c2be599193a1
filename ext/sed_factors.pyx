"""Factor analysis for the SED model's tables. The arithmetic is in sed_factors.h."""

import numpy as np

from photzplug._ext.sed import aligned


cdef extern from "sed_factors.h" nogil:
    enum:
        LANES
        COLUMNS_AT_ONCE
        LOW_RANK
        HIGH_RANK

    ctypedef float Floats[LANES]
    ctypedef double Doubles[LANES]

    ctypedef struct Analysis:
        int n_bands, n_terms, rank
        Floats *left
        Floats *right
        Floats *own
        Floats *factors
        Doubles *room

    void into_lanes(const float *, Py_ssize_t, Py_ssize_t, Py_ssize_t, Floats *)
    void times_spread(const Floats *, const float *, Py_ssize_t, Py_ssize_t, Floats *)
    void out_of_lanes(const Floats *, Py_ssize_t, Py_ssize_t, float *)
    void lower_triangle(const Analysis *, Floats *)
    void analyse(const Analysis *, int)


def improved(
    factors, int n_steps, own, response, spread=None, common=None, float[:, :, ::1] triangles=None
):
    """Factors that are nearer to the covariances diag(own) + R S R' + K K'.

    Args:
        factors: (cells, bands, 1 + rank): each band's positive variance, and then its loadings.
        n_steps: Of EM.
        own: (cells, bands).
        response: R, of shape (cells, bands, n).
        spread: S, of shape (n, n). By default, the identity.
        common: K, of shape (bands, any), which all cells share. By default, none.
        triangles: (blocks, entries, lanes), to fill with the covariances' lower triangles.
    """
    result = np.array(factors, np.float32, order="C")
    cdef float[:, :, ::1] out = result
    cdef const float[:, ::1] variances = np.ascontiguousarray(own, np.float32)
    cdef const float[:, :, ::1] r = np.ascontiguousarray(response, np.float32)
    cdef Py_ssize_t n_cells = len(out), n_bands = out.shape[1], rank = out.shape[2] - 1
    cdef Py_ssize_t n = r.shape[2], width = n + (-n & (COLUMNS_AT_ONCE - 1)), block, first, b
    cdef Py_ssize_t n_blocks = (n_cells + LANES - 1) // LANES
    cdef bint plain = spread is None, whole = triangles is not None
    common = np.empty((n_bands, 0)) if common is None else common
    if not (
        rank in (LOW_RANK, HIGH_RANK)
        and min(n, n_bands) > 0
        and np.shape(r)[:2] == np.shape(variances) == (n_cells, n_bands)
        and not (whole and np.shape(triangles) != (n_blocks, n_bands * (n_bands + 1) // 2, LANES))
    ):
        raise ValueError("the factors and the covariances do not fit together")
    padded = np.zeros((n, width), np.float32)
    padded[:, :n] = 0 if plain else spread
    cdef const float[:, ::1] s = padded
    cdef Py_ssize_t m = n + common.shape[1], size = n_bands * (1 + rank)
    terms = aligned((2, n_bands, m, LANES))
    terms[:, :, n:] = common[..., None]
    cdef float[:, :, :, ::1] sides = terms
    cdef float[:, ::1] floats = aligned((n_bands + size, LANES))
    cdef double[:, ::1] room = aligned((size + (n_bands + m) * rank, 2 * LANES)).view(np.float64)
    cdef Analysis a = Analysis(
        n_bands, m, rank, <Floats *> &sides[0 if plain else 1, 0, 0, 0],
        <Floats *> &sides[0, 0, 0, 0], <Floats *> &floats[0, 0], <Floats *> &floats[n_bands, 0],
        <Doubles *> &room[0, 0],
    )
    with nogil:
        for block in range(n_blocks):
            first = block * LANES
            for b in range(n_bands):
                into_lanes(&r[first, b, 0], n_cells - first, n_bands * n, n, a.right + b * m)
                if not plain:
                    times_spread(a.right + b * m, &s[0, 0], n, width, a.left + b * m)
            into_lanes(&variances[first, 0], n_cells - first, n_bands, n_bands, a.own)
            into_lanes(&out[first, 0, 0], n_cells - first, size, size, a.factors)
            if whole:
                lower_triangle(&a, <Floats *> &triangles[block, 0, 0])
            analyse(&a, n_steps)
            out_of_lanes(a.factors, n_cells - first, size, &out[first, 0, 0])
    return result
