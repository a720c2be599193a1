"""The SED model's posterior over components and redshifts. The arithmetic is in sed.h."""

import numpy as np

from libc.math cimport expf, logf


cdef extern from "sed.h" nogil:
    enum:
        C_LANES "LANES"
        C_STRIDE "STRIDE"
        DENSE_BANDS
        LOW_RANK
        HIGH_RANK
        N_CLASSES

    ctypedef struct Tables:
        int n_bands, rank, n_components, n_nodes, n_star_blocks, n_magnitudes
        const float *fine
        const float *coarse
        const float *dense
        const float *ln_counts
        const int *classes
        float ln_flux_step, freedom, strong, prior_floor, prior_cut, margin

    ctypedef struct Source:
        int *band
        float *ln_scale
        float *ratio

    ctypedef struct Prior:
        float *fine
        float *coarse
        int *tried

    ctypedef struct Scratch:
        float *coarse
        float *coarse_sum
        float *fine
        float *misfit
        int *blocks
        int n_blocks

    void read_source(const Tables *, const float *, const float *, int, float, Source *)
    void set_prior(const Tables *, int, float, Prior *)
    float score_blocks(
        const Tables *, bint, const Prior *, const int *, int, const Source *, float *, float *
    )
    size_t dense_size(const Tables *)
    void expand(const Tables *, const float *, int, float *)
    float score_source(const Tables *, const Source *, const Prior *, Scratch *, float *, float *)
    float score_stars(const Tables *, const Source *, const Prior *, Scratch *)
    int likeliest(const float *, int)
    int drawn(const float *, int, float)


LANES, STRIDE, RANKS = C_LANES, C_STRIDE, (LOW_RANK, HIGH_RANK)


def aligned(shape):
    """An empty float32 array that starts a cache line, so that no block's vector straddles two."""
    size = np.prod(shape)
    room = np.empty(size + C_LANES, np.float32)
    start = -room.ctypes.data // room.itemsize % C_LANES
    return room[start : start + size].reshape(shape)


cdef class Mixture:
    """Tables laid out as sed.h describes. It never changes, so threads may share it."""

    cdef Tables tables
    cdef object arrays

    def __init__(
        self,
        const float[:, :, :, ::1] fine,
        const float[:, :, :, ::1] coarse,
        const float[:, :, ::1] ln_counts,
        const int[::1] classes,
        *,
        float ln_flux_step,
        float freedom,
        float strong,
        float prior_floor,
        float prior_cut,
        float margin,
        bint may_expand=True,
    ):
        cdef int n_components = classes.shape[0], rank = fine.shape[2] - 2
        cdef int n_star_blocks = fine.shape[0] - coarse.shape[0] * C_STRIDE
        if not (
            rank in RANKS
            and min(n_components, n_star_blocks, coarse.shape[0], fine.shape[1]) > 0
            and coarse.shape[0] % n_components == 0
            and np.shape(coarse)[1:] == np.shape(fine)[1:]
            and fine.shape[3] == ln_counts.shape[2] == C_LANES
            and ln_counts.shape[0] == fine.shape[0]
            and ln_counts.shape[1] > 1
            and 0 <= np.min(classes) <= np.max(classes) < N_CLASSES
            and min(prior_cut, margin, ln_flux_step, freedom) > 0
        ):
            raise ValueError("the SED tables do not fit together")
        self.arrays = fine, coarse, ln_counts, classes
        self.tables = Tables(
            fine.shape[1], rank, n_components,
            coarse.shape[0] // n_components * C_LANES * C_STRIDE, n_star_blocks, ln_counts.shape[1],
            &fine[0, 0, 0, 0], &coarse[0, 0, 0, 0], NULL, &ln_counts[0, 0, 0], &classes[0],
            ln_flux_step, freedom, strong, prior_floor, prior_cut, margin,
        )
        if may_expand and fine.shape[1] <= DENSE_BANDS:
            self.expand(fine.shape[0], coarse.shape[0])

    cdef expand(self, int n_fine, int n_coarse):
        cdef Tables *t = &self.tables
        cdef float[:, ::1] dense = aligned((n_fine + n_coarse, dense_size(t)))
        expand(t, t.fine, n_fine, &dense[0, 0])
        expand(t, t.coarse, n_coarse, &dense[n_fine, 0])
        self.arrays += (dense,)
        t.dense = &dense[0, 0]

    def posterior(self, rows, const float[::1] quantiles=None):
        """Each row's probability by node, ln evidence by class (stars last), cell and its chi^2.

        The cell is the likeliest or, given `quantiles` (one a row, uniform), a draw.
        """
        cdef _Pass work = _Pass(self, rows)
        cdef const Tables *t = &self.tables
        cdef Scratch *scratch = &work.scratch
        cdef Py_ssize_t n = work.order.shape[0], i, row
        cdef bint draw = quantiles is not None
        if draw and quantiles.shape[0] != n:
            raise ValueError("there must be one quantile for each row")
        results = (
            np.empty((n, t.n_nodes), np.float32),
            np.empty((n, N_CLASSES + 1), np.float32),
            np.empty(n, np.intc),
            np.empty(n, np.float32),
        )
        cdef float[:, ::1] density = results[0], ln_evidence = results[1]
        cdef int[::1] cells = results[2]
        cdef float[::1] misfits = results[3]
        cdef float shares[N_CLASSES]
        cdef float ln_scale, total, p_star, quantile
        cdef int c, first, count, place
        with nogil:
            for i in range(n):
                row = work.advance(t, i)
                ln_scale = score_source(
                    t, &work.source, &work.prior, scratch, &density[row, 0], shares
                )
                total = 0
                for c in range(N_CLASSES):
                    total += shares[c]
                    ln_evidence[row, c] = ln_scale + logf(shares[c] + 1e-30)
                for c in range(t.n_nodes):
                    density[row, c] *= 1 / total
                ln_evidence[row, N_CLASSES] = score_stars(t, &work.source, &work.prior, scratch)
                p_star = 1 / (1 + total * expf(ln_scale - ln_evidence[row, N_CLASSES]))

                quantile = quantiles[row] if draw else 0.5
                if quantile < p_star:
                    first, count, quantile = scratch.n_blocks, t.n_star_blocks, quantile / p_star
                else:
                    first, count, quantile = 0, scratch.n_blocks, (quantile - p_star) / (1 - p_star)
                place = first * C_LANES
                if draw:
                    place += drawn(scratch.fine + place, count, quantile)
                else:
                    place += likeliest(scratch.fine + place, count)
                cells[row] = scratch.blocks[place // C_LANES] * C_LANES + place % C_LANES
                misfits[row] = scratch.misfit[place]
        return results

    def at_nodes(self, rows, const int[::1] nodes):
        """The ln prior and ln posterior, each (rows, components), at one node for each row."""
        cdef _Pass work = _Pass(self, rows)
        cdef const Tables *t = &self.tables
        cdef Py_ssize_t n = work.order.shape[0], i, row
        if nodes.shape[0] != n or (n and not 0 <= np.min(nodes) <= np.max(nodes) < t.n_nodes):
            raise ValueError("there must be one node of the grid for each row")
        results = np.empty((2, n, t.n_components), np.float32)
        cdef float[:, :, ::1] out = results
        cdef Scratch *scratch = &work.scratch
        cdef int k
        with nogil:
            for i in range(n):
                row = work.advance(t, i)
                for k in range(t.n_components):
                    scratch.blocks[k] = (k * t.n_nodes + nodes[row]) // C_LANES
                score_blocks(
                    t, False, &work.prior, scratch.blocks, t.n_components, &work.source,
                    scratch.fine, scratch.misfit,
                )
                for k in range(t.n_components):
                    out[0, row, k] = work.prior.fine[k * t.n_nodes + nodes[row]]
                    out[1, row, k] = scratch.fine[k * C_LANES + nodes[row] % C_LANES]
        return results

    def ln_prior(self, rows):
        """The ln prior of every cell, of shape (rows, cells), with a peak of about 0."""
        cdef _Pass work = _Pass(self, rows)
        result = np.empty((work.order.shape[0], work.floats.shape[1]), np.float32)
        cdef float[:, ::1] out = result
        cdef Py_ssize_t i, row
        for i in range(work.order.shape[0]):
            row = work.advance(&self.tables, i)
            out[row, :] = work.floats[0, :]
        return result


cdef class _Pass:
    """One call's work space. Rows are taken in an order in which neighbours share a prior."""

    cdef const float[:, ::1] flux, error
    cdef const int[::1] anchor
    cdef const float[::1] ln_anchor, ln_rounded
    cdef const Py_ssize_t[::1] order
    cdef float[:, ::1] floats, band_floats
    cdef int[::1] ints
    cdef Source source
    cdef Prior prior
    cdef Scratch scratch

    def __init__(self, Mixture mixture, rows):
        cdef int n_bands = mixture.tables.n_bands, n_blocks = mixture.arrays[0].shape[0]
        self.flux, self.error, self.anchor = rows.flux, rows.error, rows.anchor
        self.ln_anchor, self.ln_rounded = rows.ln_anchor, rows.ln_rounded
        n = len(rows.anchor)
        if not (
            rows.flux.shape == rows.error.shape == (n, n_bands)
            and len(self.ln_anchor) == len(self.ln_rounded) == n
            and ((rows.anchor >= 0) & (rows.anchor < n_bands)).all()
            and np.isfinite(self.ln_rounded).all()
        ):
            raise ValueError("the photometry does not fit the SED tables")
        self.order = np.lexsort((self.ln_rounded, self.anchor))
        self.floats = aligned((6, n_blocks * C_LANES))
        self.band_floats = np.empty((2, n_bands), np.float32)
        self.ints = np.zeros(n_bands + 2 * n_blocks, np.intc)
        self.source.band, self.scratch.blocks = &self.ints[0], &self.ints[n_bands]
        self.source.ln_scale, self.source.ratio = &self.band_floats[0, 0], &self.band_floats[1, 0]
        self.prior.fine, self.prior.coarse = &self.floats[0, 0], &self.floats[1, 0]
        self.scratch.misfit, self.scratch.coarse = &self.floats[2, 0], &self.floats[3, 0]
        self.scratch.coarse_sum, self.scratch.fine = &self.floats[4, 0], &self.floats[5, 0]
        self.prior.tried = &self.ints[n_bands + n_blocks]

    cdef Py_ssize_t advance(self, const Tables *t, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t row = self.order[i], last = self.order[i - 1 if i else 0]
        if (
            i == 0
            or self.anchor[row] != self.anchor[last]
            or self.ln_rounded[row] != self.ln_rounded[last]
        ):
            set_prior(t, self.anchor[row], self.ln_rounded[row], &self.prior)
        read_source(
            t, &self.flux[row, 0], &self.error[row, 0], self.anchor[row], self.ln_anchor[row],
            &self.source,
        )
        return row
