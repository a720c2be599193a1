"""Densities of the form exp(base + sum_j w_j term_j), and the derivatives of their log score."""

import numpy as np

from libc.math cimport log
from libc.stdint cimport uint8_t
from libc.string cimport memset

from rows cimport (
    empty_rows, row_copy_scaled, row_dot, row_exp_from_peak, row_max, row_multiply,
    row_normalise_to, row_scale, scratch_rows,
)
from tables cimport addresses_of


cdef extern from "loglinear.h" nogil:
    int N_SHAPE_TERMS
    void prior_term(const float* prior, float* out, Py_ssize_t n)
    void evidence_term(
        const float* p, const float* prior, float doubt, float floor, float* out, Py_ssize_t n)
    void shape_terms(
        const float* p, const float* prior, const float* weights, float floor, float peak,
        float* out, Py_ssize_t stride, Py_ssize_t n)
    void add_terms(
        const float* base, const float* terms, Py_ssize_t stride, const float* w,
        Py_ssize_t n_terms, float* out, Py_ssize_t n)
    void centre_term(float* term, const float* mass, float mean, float* weighted, Py_ssize_t n)


cdef class Terms:
    """Makes each row's base and terms on demand, so that they never leave the cache."""

    cdef readonly Py_ssize_t n_rows, n_nodes, n_terms
    cdef const float[:, ::1] prior
    cdef const float[::1] weights

    cdef inline Py_ssize_t stride(self) noexcept nogil:
        """How far apart the terms lie in `scratch_rows`."""
        return (self.n_nodes + 15) // 16 * 16

    cdef bint fill(self, Py_ssize_t row, float* base, float* terms) noexcept nogil:
        """Whether the row has a density."""
        return False

    cdef void density(
        self, const float* base, const float* terms, const float* w, Py_ssize_t first,
        Py_ssize_t last, float* room, float* p,
    ) noexcept nogil:
        """The normalised density on nodes first to last. `room` may be `p` itself."""
        cdef Py_ssize_t n = last - first
        add_terms(base + first, terms + first, self.stride(), w, self.n_terms, room + first, n)
        row_exp_from_peak(room + first, 1, 0, room + first, n)
        row_normalise_to(room + first, &self.weights[first], p + first, n)

    def evaluate(
        self, const float[:, ::1] w, const float[:, ::1] w_beyond=None, span=None,
        const float[::1] believed=None,
    ):
        """Each row's density. Outside the nodes of `span`, it follows `w_beyond` if not zero.

        Only the share `believed` of the probability outside stays there. The rest moves inside.
        """
        cdef Py_ssize_t row, term, n = self.n_nodes, first, last
        first, last = span or (0, n)
        cdef float[:, ::1] out = empty_rows(self.n_rows, n)
        cdef float[:, ::1] scratch = scratch_rows(self.n_terms + 2, n)
        cdef float* base = &scratch[0, 0]
        cdef float* inner = &scratch[1, 0]
        cdef float* terms = &scratch[2, 0]
        cdef float* p
        cdef float inside, trusted, kept
        with nogil:
            for row in range(self.n_rows):
                p = &out[row, 0]
                if not self.fill(row, base, terms):
                    memset(p, 0, n * sizeof(float))
                    continue
                trusted, kept = 0, 1 if believed is None else believed[row]
                if w_beyond is not None:
                    for term in range(self.n_terms):
                        trusted += w_beyond[row, term]
                self.density(
                    base, terms, &w_beyond[row, 0] if trusted else &w[row, 0], 0, n, inner, p)
                if not trusted and kept == 1:
                    continue
                inside = row_dot(p + first, &self.weights[first], last - first)
                if trusted or inside < 1e-10:
                    self.density(base, terms, &w[row, 0], first, last, inner, inner)
                    row_copy_scaled(inner + first, 1 - kept + kept * inside, p + first, last - first)
                else:
                    row_scale(p + first, (1 - kept) / inside + kept, last - first)
                row_scale(p, kept, first)
                row_scale(p + last, kept, n - last)
        return out.base

    def derivatives(
        self, const float[:, ::1] w, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] steps,
        const float[::1] along, span,
    ):
        """For each of `rows`, ln P at the true redshift, its gradient, and the terms' covariance.

        The truth lies a fraction `along` from node `steps` to the next, within `span`.
        """
        cdef Py_ssize_t i, j, k, step, n = self.n_nodes, m = self.n_terms, first, last
        first, last = span
        cdef Py_ssize_t width = last - first
        cdef double[::1] ln_p = np.zeros(rows.shape[0])
        cdef float[:, ::1] slope = np.zeros((rows.shape[0], m), np.float32)
        cdef float[:, :, ::1] cov = np.zeros((rows.shape[0], m, m), np.float32)
        cdef float[:, ::1] scratch = scratch_rows(m + 3, n)
        cdef float* base = &scratch[0, 0]
        cdef float* p = &scratch[1, 0]
        cdef float* weighted = &scratch[2, 0]
        cdef float* terms = &scratch[3, 0]
        cdef float* term
        cdef float below, above, mean
        with nogil:
            for i in range(rows.shape[0]):
                if not self.fill(rows[i], base, terms):
                    continue
                self.density(base, terms, &w[i, 0], first, last, p, p)
                step = steps[i]
                below = (1 - along[i]) * p[step] + <float> 1e-28
                above = along[i] * p[step + 1] + <float> 1e-28
                ln_p[i] = log(below + above)
                row_multiply(p + first, &self.weights[first], width)
                for j in range(m):
                    term = terms + j * self.stride()
                    mean = row_dot(term + first, p + first, width)
                    centre_term(term + first, p + first, mean, weighted, width)
                    slope[i, j] = (below * term[step] + above * term[step + 1]) / (below + above)
                    for k in range(j + 1):
                        cov[i, j, k] = row_dot(weighted, terms + k * self.stride() + first, width)
                        cov[i, k, j] = cov[i, j, k]
        return ln_p.base, slope.base, cov.base


cdef class EvidenceTerms(Terms):
    """The base is ln prior, and a member's term is ln(P / (prior + doubt) + floor), or 0."""

    cdef list members
    cdef size_t[::1] starts
    cdef const uint8_t[:, ::1] present
    cdef const float[::1] doubts, floors

    def __init__(self, list members, present, prior, doubts, floors, weights):
        self.n_rows, self.n_nodes = prior.shape
        self.n_terms = len(members)
        self.members, self.present, self.prior = members, present, prior
        self.doubts, self.floors, self.weights = doubts, floors, weights
        self.starts = np.array(addresses_of(members, self.n_rows, self.n_nodes), np.uintp)

    cdef bint fill(self, Py_ssize_t row, float* base, float* terms) noexcept nogil:
        cdef Py_ssize_t member, n = self.n_nodes
        cdef bint any_present = False
        prior_term(&self.prior[row, 0], base, n)
        for member in range(self.n_terms):
            if self.present[row, member]:
                any_present = True
                evidence_term(
                    <float*> self.starts[member] + row * n, &self.prior[row, 0], self.doubts[member],
                    self.floors[member], terms + member * self.stride(), n)
            else:
                memset(terms + member * self.stride(), 0, n * sizeof(float))
        return any_present


cdef class ShapeTerms(Terms):
    """Terms that widen, shift and skew one density. Weights of (1, 0, 0, 0, 0) leave it be."""

    cdef const float[:, ::1] p
    cdef float floor

    def __init__(self, p, prior, float floor, weights):
        if p.shape != prior.shape:
            raise ValueError("the density must have the rows and the grid of the prior")
        self.n_rows, self.n_nodes = prior.shape
        self.n_terms = N_SHAPE_TERMS
        self.p, self.prior, self.floor, self.weights = p, prior, floor, weights

    cdef bint fill(self, Py_ssize_t row, float* base, float* terms) noexcept nogil:
        cdef float peak = row_max(&self.p[row, 0], self.n_nodes)
        if not peak > 0:
            return False
        memset(base, 0, self.n_nodes * sizeof(float))
        shape_terms(
            &self.p[row, 0], &self.prior[row, 0], &self.weights[0], self.floor, peak, terms,
            self.stride(), self.n_nodes)
        return True
