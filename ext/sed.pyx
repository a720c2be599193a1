"""The SED model's posterior over components and redshifts. The arithmetic is in sed_search.h."""

import math

import numpy as np

from libc.math cimport expf, logf

from photzplug._ext.gridops import empty


cdef extern from "sed_search.h" nogil:
    enum:
        C_LANES "LANES"
        C_STRIDE "STRIDE"
        C_DENSE_BANDS "DENSE_BANDS"
        C_MOST_BINS "MOST_BINS"
        LOW_RANK
        HIGH_RANK
        N_CLASSES

    ctypedef struct Tables:
        int n_bands, rank, n_components, n_nodes, n_star_blocks, n_magnitudes
        const float *fine
        const float *ln_counts
        float ln_flux_step, freedom, strong, prior_floor

    ctypedef struct Bins:
        int n
        const int *bands
        const int *edges

    ctypedef struct Table:
        const float *blocks
        size_t size
        int rank
        Bins bins

    ctypedef struct Search:
        Tables tables
        Table fine, coarse, rough
        const int *packing
        const int *tallies
        float common_cut, rival_margin, prior_cut, margin, rough_margin, star_margin

    ctypedef struct Source:
        int *band
        float *ln_scale
        float *ratio

    ctypedef struct Prior:
        float *fine
        int *serials

    ctypedef struct Scored:
        int n
        int *blocks
        float *scores
        float *misfits

    ctypedef struct Scratch:
        Source source, coarse_source, rough_source
        Scored coarse, fine, checked
        float *tally

    void read_row(const Search *, const float *, const float *, int, float, Scratch *)
    void expand(const Tables *, const float *, int, float *)
    int outline_size(const Tables *)
    void outline_prior(const Search *, int, float, float *)
    void set_prior(const Tables *, int, float, const float *, Prior *)
    void fill_prior(const Tables *, Prior *, const int *, int)
    float prior_at(const Tables *, const Prior *, int)
    void gather_node(const Search *, int, float *)
    void score_blocks(const Table *, const int *, int, const Source *, float, float *, float *)
    float score_source(const Search *, Prior *, Scratch *, float *, float *)
    float score_stars(const Search *, Prior *, Scratch *)
    int likeliest(const float *, int)
    int drawn(const float *, int, float)


LANES, STRIDE, DENSE_BANDS, MOST_BINS = C_LANES, C_STRIDE, C_DENSE_BANDS, C_MOST_BINS
RANKS = LOW_RANK, HIGH_RANK
MOST_OUTLINES = 1000  # of priors that a mixture keeps, each of 6 to 10 kB


def aligned(shape):
    """An empty float32 array that starts a cache line, so that no block's vector straddles two."""
    return empty(1, math.prod(shape)).reshape(shape)


def expanded(const float[:, :, :, ::1] factors):
    """Blocks of factors as dense blocks."""
    cdef Tables t
    t.n_bands, t.rank = factors.shape[1], factors.shape[2] - 2
    if factors.shape[3] != C_LANES or t.rank < 0:
        raise ValueError("these are no blocks of factors")
    result = aligned((len(factors), t.n_bands * (t.n_bands + 3) // 2, C_LANES))
    cdef float[:, :, ::1] dense = result
    expand(&t, &factors[0, 0, 0, 0], len(factors), &dense[0, 0, 0])
    return result


cdef class Mixture:
    """Tables laid out as the headers describe. Threads may share it."""

    cdef Search search
    cdef list arrays
    cdef int n_blocks
    cdef dict outlines

    def __init__(
        self,
        tables,
        const float[:, :, ::1] ln_counts,
        const int[::1] classes,
        *,
        float ln_flux_step,
        float freedom,
        float strong,
        float prior_floor,
        cuts,
        margins,
    ):
        cdef const int[::1] packing = tables.packing
        cdef int n_components = len(classes), n_blocks = len(tables.fine), n_pairs = len(packing)
        cdef int n_bands = tables.fine.shape[1], n_star_blocks = n_blocks - n_pairs
        if not (
            min(n_components, n_star_blocks, n_pairs, n_bands) > 0
            and tables.fine.ndim == 4
            and (tables.rough is None) == (tables.rough_bins is None)
            and (tables.rough is not None or tables.coarse_bins is None)
            and n_pairs % (n_components * C_STRIDE) == 0
            and np.array_equal(np.sort(packing), np.arange(n_pairs))
            and np.shape(ln_counts)[::2] == (n_blocks, C_LANES)
            and ln_counts.shape[1] > 1
            and 0 <= np.min(classes) <= np.max(classes) < N_CLASSES
            and min(*cuts, *margins, ln_flux_step, freedom) > 0
        ):
            raise ValueError("the SED tables do not fit together")
        cdef int per_component = n_pairs // n_components
        cdef const int[::1] tallies = np.add.outer(
            np.multiply(classes, per_component), np.arange(per_component), dtype=np.intc
        ).ravel()
        self.arrays, self.outlines = [tables, ln_counts, tallies], {}
        self.n_blocks = n_blocks

        cdef Search *m = &self.search
        cdef Table factors = self.table(tables.fine, n_blocks, n_bands, None)
        m.tables = Tables(
            n_bands, factors.rank, n_components, per_component * C_LANES, n_star_blocks,
            ln_counts.shape[1], factors.blocks, &ln_counts[0, 0, 0], ln_flux_step, freedom, strong,
            prior_floor,
        )
        m.fine = factors
        if tables.dense is not None:
            m.fine = self.table(tables.dense, n_blocks, n_bands, None)
        m.coarse = self.table(tables.coarse, n_pairs // C_STRIDE, n_bands, tables.coarse_bins)
        if tables.rough is not None:
            n_rough = n_pairs // C_STRIDE + n_star_blocks
            m.rough = self.table(tables.rough, n_rough, n_bands, tables.rough_bins)
        m.packing, m.tallies = &packing[0], &tallies[0]
        m.common_cut, m.rival_margin, m.prior_cut = cuts
        m.margin, m.rough_margin, m.star_margin = margins

    cdef Table table(self, array, int n_blocks, int n_bands, bins) except *:
        """Blocks of factors have four axes, and dense ones three. `bins` numbers the bands."""
        cdef int rank = array.shape[2] - 2 if array.ndim == 4 else 0
        cdef int n = n_bands if bins is None else np.max(bins) + 1
        shape = [n, 2 + rank] if rank else [n * (n + 3) // 2]
        if not (
            array.shape == (n_blocks, *shape, C_LANES)
            and array.flags.c_contiguous
            and (rank in RANKS if rank else n <= C_DENSE_BANDS)
            and (bins is None or len(bins) == n_bands and n <= min(n_bands, C_MOST_BINS))
        ):
            raise ValueError("the SED tables do not fit together")
        cdef const float[:, ::1] blocks = array.reshape(n_blocks, -1)
        if bins is None:
            return Table(&blocks[0, 0], blocks.shape[1], rank, Bins(0, NULL, NULL))
        cdef const int[::1] bands = np.argsort(bins, kind="stable").astype(np.intc)
        cdef const int[::1] edges = np.cumsum([0, *np.bincount(bins)], dtype=np.intc)
        self.arrays += [bands, edges]
        return Table(&blocks[0, 0], blocks.shape[1], rank, Bins(n, &bands[0], &edges[0]))

    cdef outlines_at(self, const int[::1] anchors, const float[::1] ln_fluxes):
        """The priors' outlines, of which those that were made before are remembered."""
        keys = list(zip(np.asarray(anchors).tolist(), np.asarray(ln_fluxes).tolist()))
        result = np.empty((len(keys), outline_size(&self.search.tables)), np.float32)
        cdef float[:, ::1] out = result
        cdef unsigned char[::1] new = np.ones(len(keys), np.uint8)
        cdef Py_ssize_t i
        for i, key in enumerate(keys):
            if (known := self.outlines.get(key)) is not None:
                result[i], new[i] = known, False
        with nogil:
            for i in range(out.shape[0]):
                if new[i]:
                    outline_prior(&self.search, anchors[i], ln_fluxes[i], &out[i, 0])
        for i, key in enumerate(keys):
            if new[i] and len(self.outlines) < MOST_OUTLINES:
                self.outlines[key] = result[i].copy()
        return result

    def posterior(self, rows, const float[::1] quantiles=None):
        """Each row's probability by node, ln evidence by class (stars last), cell and its chi^2.

        The cell is the likeliest or, given `quantiles` (one a row, uniform), a draw.
        """
        cdef _Pass work = _Pass(self, rows)
        cdef const Search *m = &self.search
        cdef Scored *fine = &work.scratch.fine
        cdef const Py_ssize_t[::1] order = work.order
        cdef Py_ssize_t n = len(order), i, row
        cdef bint draw = quantiles is not None
        if draw and quantiles.shape[0] != n:
            raise ValueError("there must be one quantile for each row")
        results = (
            aligned((n, m.tables.n_nodes)),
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
                row = order[i]
                work.turn_to(row)
                ln_scale = score_source(m, &work.prior, &work.scratch, &density[row, 0], shares)
                total = 0
                for c in range(N_CLASSES):
                    total += shares[c]
                    ln_evidence[row, c] = ln_scale + logf(shares[c] + 1e-30)
                first, count = fine.n, m.tables.n_star_blocks
                ln_evidence[row, N_CLASSES] = score_stars(m, &work.prior, &work.scratch)
                p_star = 1 / (1 + total * expf(ln_scale - ln_evidence[row, N_CLASSES]))

                quantile = quantiles[row] if draw else 0.5
                if quantile < p_star:
                    quantile /= p_star
                else:
                    first, count, quantile = 0, first, (quantile - p_star) / (1 - p_star)
                place = first * C_LANES
                if draw:
                    place += drawn(fine.scores + place, count, quantile)
                else:
                    place += likeliest(fine.scores + place, count)
                cells[row] = fine.blocks[place // C_LANES] * C_LANES + place % C_LANES
                misfits[row] = fine.misfits[place]
        return results

    def at_nodes(self, rows, const int[::1] nodes):
        """The ln prior and ln posterior, each (rows, components), at one node for each row."""
        cdef _Pass work = _Pass(self, rows)
        cdef const Search *m = &self.search
        cdef const Tables *t = &m.tables
        cdef Py_ssize_t n = len(work.order), i, row
        if nodes.shape[0] != n or (n and not 0 <= np.min(nodes) <= np.max(nodes) < t.n_nodes):
            raise ValueError("there must be one node of the grid for each row")
        results = np.empty((2, n, t.n_components), np.float32)
        cdef float[:, :, ::1] out = results
        cdef int k, n_blocks = (t.n_components + C_LANES - 1) // C_LANES
        cdef float[:, ::1] gathered = aligned((n_blocks, m.fine.size))
        cdef Table table = m.fine
        table.blocks = &gathered[0, 0]
        cdef const int[::1] blocks = np.arange(n_blocks, dtype=np.intc)
        cdef const Py_ssize_t[::1] order = np.argsort(nodes)
        cdef Scored *fine = &work.scratch.fine
        with nogil:
            for i in range(n):
                row = order[i]
                if i == 0 or nodes[row] != nodes[order[i - 1]]:
                    gather_node(m, nodes[row], &gathered[0, 0])
                work.turn_to(row)
                score_blocks(
                    &table, &blocks[0], n_blocks, &work.scratch.source, t.freedom, fine.scores,
                    fine.misfits,
                )
                for k in range(t.n_components):
                    out[0, row, k] = prior_at(t, &work.prior, k * t.n_nodes + nodes[row])
                    out[1, row, k] = out[0, row, k] + fine.scores[k]
        return results

    def ln_prior(self, rows):
        """The ln prior of every cell, of shape (rows, cells), with a peak of about 0."""
        cdef _Pass work = _Pass(self, rows)
        cdef const int[::1] blocks = np.arange(self.n_blocks, dtype=np.intc)
        result = np.empty((len(work.order), len(blocks) * C_LANES), np.float32)
        cdef float[:, ::1] out = result
        cdef Py_ssize_t row
        for row in work.order:
            work.turn_to(row)
            fill_prior(&self.search.tables, &work.prior, &blocks[0], len(blocks))
            out[row, :] = work.floats[0, :]
        return result


cdef class _Pass:
    """One call's work space. In `order`, the rows that share a prior are neighbours."""

    cdef const Search *search
    cdef const float[:, ::1] flux, error, outlines
    cdef const int[::1] anchor
    cdef const float[::1] ln_anchor, ln_rounded
    cdef object order
    cdef Py_ssize_t[::1] outline_of
    cdef Py_ssize_t outline
    cdef float[:, ::1] floats, band_floats
    cdef int[:, ::1] ints
    cdef Prior prior
    cdef Scratch scratch

    def __init__(self, Mixture mixture, rows):
        self.search = &mixture.search
        cdef int n_bands = self.search.tables.n_bands, n_blocks = mixture.n_blocks
        self.flux, self.error, self.anchor = rows.flux, rows.error, rows.anchor
        self.ln_anchor, self.ln_rounded = rows.ln_anchor, rows.ln_rounded
        n = len(rows.anchor)
        if not (
            rows.flux.shape == rows.error.shape == (n, n_bands)
            and len(self.ln_anchor) == len(self.ln_rounded) == n
            and ((rows.anchor >= 0) & (rows.anchor < n_bands)).all()
            and np.isfinite(rows.ln_rounded).all()
        ):
            raise ValueError("the photometry does not fit the SED tables")
        self.order = np.lexsort((rows.ln_rounded, rows.anchor))
        anchors, ln_fluxes = rows.anchor[self.order], rows.ln_rounded[self.order]
        new = np.ones(n, bool)
        new[1:] = (anchors[1:] != anchors[: n - 1]) | (ln_fluxes[1:] != ln_fluxes[: n - 1])
        outline_of = np.empty(n, np.intp)
        outline_of[self.order] = new.cumsum() - 1
        self.outlines = mixture.outlines_at(anchors[new], ln_fluxes[new])
        self.outline_of, self.outline = outline_of, -1

        self.floats = aligned((8, n_blocks * C_LANES))
        self.band_floats = np.empty((6, n_bands), np.float32)
        self.ints = np.zeros((7, max(n_bands, n_blocks)), np.intc)
        self.prior.fine, self.prior.serials = &self.floats[0, 0], &self.ints[0, 0]
        cdef Scratch *w = &self.scratch
        w.coarse = Scored(0, &self.ints[1, 0], &self.floats[1, 0], &self.floats[2, 0])
        w.checked = Scored(0, &self.ints[2, 0], &self.floats[3, 0], &self.floats[4, 0])
        w.fine = Scored(0, &self.ints[3, 0], &self.floats[5, 0], &self.floats[6, 0])
        w.tally = &self.floats[7, 0]
        self.make_room(&w.source, 0)
        self.make_room(&w.coarse_source, 1)
        self.make_room(&w.rough_source, 2)

    cdef make_room(self, Source *source, int i):
        source.band = &self.ints[4 + i, 0]
        source.ln_scale, source.ratio = &self.band_floats[i, 0], &self.band_floats[3 + i, 0]

    cdef void turn_to(self, Py_ssize_t row) noexcept nogil:
        cdef const Search *m = self.search
        cdef int anchor = self.anchor[row]
        cdef const float *outline
        if self.outline != self.outline_of[row]:
            self.outline = self.outline_of[row]
            outline = &self.outlines[self.outline, 0]
            set_prior(&m.tables, anchor, self.ln_rounded[row], outline, &self.prior)
        read_row(
            m, &self.flux[row, 0], &self.error[row, 0], anchor, self.ln_anchor[row], &self.scratch
        )
