"""Rest-frame quantities from the SED model. The arithmetic is in sed_properties.h."""

import numpy as np

from photzplug._ext.sed import aligned


cdef extern from "sed_properties.h" nogil:
    enum:
        LANES
        BATCH
        LOW_RANK
        HIGH_RANK
        N_MOMENTS
        N_SCALARS

    ctypedef struct Tables:
        int n_bands, rank, n_components, n_magnitudes
        const float *fine
        const float *ln_counts
        float ln_flux_step, freedom, strong, prior_floor

    ctypedef struct Source:
        int n_observed
        int *band
        float *ln_scale
        float *ratio

    ctypedef struct Weighed:
        pass

    ctypedef struct Quantities:
        int n_quantities, n_blocks
        const float *slopes
        const float *marks
        float *scores
        float *misfits
        float *moments
        void *weighed

    ctypedef struct Fit:
        int component
        float chi2, mark

    void read_source(const Tables *, const float *, const float *, int, float, Source *)
    void infer(
        const Tables *, const Quantities *, const Source *, float, int, int *, float *, size_t,
        Fit *,
    )


def at_nodes(
    rows,
    const short[:, ::1] nodes,
    const float[:, :, :, :, ::1] cells,
    const float[:, :, :, ::1] ln_counts,
    const float[:, :, :, :, ::1] slopes,
    const float[::1] marks,
    *,
    float ln_flux_step,
    float freedom,
    float strong,
    float prior_floor,
):
    """Condition on each row's photometry at each of its `nodes`, of shape (places, rows).

    The tables' first axes are nodes and blocks of components. `marks` has a number for each
    component. A row with no band, or a node of -1, gives NaN.

    Returns:
        The means, variances and tilts, of shape (3, places, quantities, rows). Then, at each
        row's first node, the likeliest component, its chi^2, and the mean of `marks`.
    """
    cdef const float[:, ::1] flux = rows.flux, error = rows.error
    cdef const int[::1] anchor = rows.anchor
    cdef const float[::1] ln_anchor = rows.ln_anchor
    cdef Py_ssize_t n = nodes.shape[1], n_places = nodes.shape[0], row, place, same, i
    cdef Tables t
    t.n_bands, t.rank, t.n_components = cells.shape[2], cells.shape[3] - 2, marks.shape[0]
    cdef Quantities q
    q.n_blocks, q.n_quantities, q.slopes = slopes.shape[1], slopes.shape[2], &slopes[0, 0, 0, 0, 0]
    flat = np.asarray(nodes).ravel()
    if not (
        t.rank in (LOW_RANK, HIGH_RANK)
        and cells.shape[0] == ln_counts.shape[0] == slopes.shape[0]
        and cells.shape[1] == ln_counts.shape[1] == slopes.shape[1]
        and cells.shape[4] == ln_counts.shape[3] == slopes.shape[4] == LANES
        and slopes.shape[3] == N_SCALARS + t.rank + t.n_bands
        and 0 < t.n_components <= q.n_blocks * LANES
        and min(q.n_quantities, n_places, ln_counts.shape[2] - 1) > 0
        and rows.flux.shape == rows.error.shape == (n, t.n_bands)
        and len(anchor) == len(ln_anchor) == n
        and ((rows.anchor >= 0) & (rows.anchor < t.n_bands)).all()
        and np.isfinite(rows.ln_anchor).all()
        and flat.max(initial=0) < cells.shape[0]
    ):
        raise ValueError("the photometry, the nodes and the SED tables do not fit together")
    t.fine, t.ln_counts = &cells[0, 0, 0, 0, 0], &ln_counts[0, 0, 0, 0]
    t.n_magnitudes, t.ln_flux_step = ln_counts.shape[2], ln_flux_step
    t.freedom, t.strong, t.prior_floor = freedom, strong, prior_floor

    cdef float[:, ::1] by_component = aligned((3, q.n_blocks * LANES))
    cdef float[::1] sums = aligned((q.n_quantities * N_MOMENTS * LANES,))
    cdef float[::1] weighed = aligned((t.n_bands * BATCH * sizeof(Weighed) // sizeof(float),))
    by_component[2, :] = 0
    by_component[2, : t.n_components] = marks
    q.scores, q.misfits, q.marks = &by_component[0, 0], &by_component[1, 0], &by_component[2, 0]
    q.moments, q.weighed = &sums[0], &weighed[0]
    cdef char[::1] room = np.empty((n + 1) * sizeof(Source), np.int8)
    cdef Source *sources = <Source *> &room[0]
    cdef int[:, ::1] bands = np.empty((n + 1, t.n_bands + 1), np.intc)
    cdef float[:, :, ::1] floats = np.empty((n, 2, t.n_bands), np.float32)

    moments = np.full((n_places, q.n_quantities, N_MOMENTS, n), np.nan, np.float32)
    of_fit = np.zeros(n, np.intc), *np.full((2, n), np.nan, np.float32)
    cdef float[:, :, ::1] found = moments.reshape(n_places, q.n_quantities * N_MOMENTS, n)
    cdef int[::1] components = of_fit[0]
    cdef float[::1] misfits = of_fit[1], marked = of_fit[2]
    # Taken node by node, each table is fetched into the cache only once.
    cdef const Py_ssize_t[::1] order = np.argsort(flat, kind="stable")
    cdef Fit fit
    cdef int k
    with nogil:
        for row in range(n):
            sources[row].band = &bands[row, 0]
            sources[row].ln_scale, sources[row].ratio = &floats[row, 0, 0], &floats[row, 1, 0]
            read_source(
                &t, &flux[row, 0], &error[row, 0], anchor[row], ln_anchor[row], sources + row
            )
        for i in range(n_places * n):
            place, row, same = order[i] // n, order[i] % n, 0
            if nodes[place, row] < 0 or not sources[row].n_observed:
                continue
            while nodes[same, row] != nodes[place, row]:
                same += 1
            if same < place:
                for k in range(found.shape[1]):
                    found[place, k, row] = found[same, k, row]
                continue
            infer(
                &t, &q, sources + row, ln_anchor[row], nodes[place, row], &bands[n, 0],
                &found[place, 0, row], n, NULL if place else &fit,
            )
            if place == 0:
                components[row], misfits[row], marked[row] = fit.component, fit.chi2, fit.mark
    return moments.transpose(2, 0, 1, 3), *of_fit
