"""Rest-frame quantities from the SED model. The arithmetic is in sed_properties.h."""

import numpy as np


cdef extern from "sed_properties.h" nogil:
    enum:
        LANES
        LOW_RANK
        HIGH_RANK

    ctypedef struct Tables:
        int n_bands, rank, n_components, n_magnitudes
        const float *fine
        const float *ln_counts
        float ln_flux_step, freedom, strong, prior_floor

    ctypedef struct Source:
        int *band
        float *ln_scale
        float *ratio

    ctypedef struct Quantities:
        int n_quantities, n_blocks
        const float *slopes

    void read_source(const Tables *, const float *, const float *, int, float, Source *)
    int infer(
        const Tables *, const Quantities *, const Source *, float, int, float *, float *, float *,
        float *, float *, float *,
    )


def at_nodes(
    rows,
    const int[:, ::1] nodes,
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
    """Condition on each row's photometry at each of its `nodes`.

    The tables' first axes are nodes and blocks of components. `marks` has a number for each
    component.

    Returns:
        The means and the variances, each (rows, nodes of a row, quantities). Then, at each row's
        first node, the likeliest component, its chi^2, and the mean of `marks`.
    """
    cdef const float[:, ::1] flux = rows.flux, error = rows.error
    cdef const int[::1] anchor = rows.anchor
    cdef const float[::1] ln_anchor = rows.ln_anchor
    cdef Py_ssize_t n = nodes.shape[0], row, i
    cdef Tables t
    t.n_bands, t.rank, t.n_components = cells.shape[2], cells.shape[3] - 2, marks.shape[0]
    cdef Quantities q = Quantities(slopes.shape[2], slopes.shape[1], &slopes[0, 0, 0, 0, 0])
    if not (
        t.rank in (LOW_RANK, HIGH_RANK)
        and np.shape(cells)[:2] == np.shape(ln_counts)[:2] == np.shape(slopes)[:2]
        and cells.shape[4] == ln_counts.shape[3] == slopes.shape[4] == LANES
        and slopes.shape[3] == 3 + t.rank + t.n_bands
        and 0 < t.n_components <= q.n_blocks * LANES
        and min(q.n_quantities, nodes.shape[1], ln_counts.shape[2] - 1) > 0
        and rows.flux.shape == rows.error.shape == (n, t.n_bands)
        and len(anchor) == len(ln_anchor) == n
        and ((rows.anchor >= 0) & (rows.anchor < t.n_bands)).all()
        and np.isfinite(ln_anchor).all()
        and (n == 0 or 0 <= np.min(nodes) <= np.max(nodes) < cells.shape[0])
    ):
        raise ValueError("the photometry, the nodes and the SED tables do not fit together")
    t.fine, t.ln_counts = &cells[0, 0, 0, 0, 0], &ln_counts[0, 0, 0, 0]
    t.n_magnitudes, t.ln_flux_step = ln_counts.shape[2], ln_flux_step
    t.freedom, t.strong, t.prior_floor = freedom, strong, prior_floor

    cdef float[:, ::1] work = np.zeros((3 + 2 * q.n_quantities, q.n_blocks * LANES), np.float32)
    cdef float[:, ::1] floats = np.empty((4, t.n_bands * LANES), np.float32)
    cdef int[::1] bands = np.empty(t.n_bands, np.intc)
    cdef Source source
    source.band, source.ln_scale, source.ratio = &bands[0], &floats[0, 0], &floats[1, 0]
    results = (
        *np.empty((2, n, nodes.shape[1], q.n_quantities), np.float32),
        np.empty(n, np.intc),
        *np.empty((2, n), np.float32),
    )
    cdef float[:, :, ::1] means = results[0], variances = results[1]
    cdef int[::1] components = results[2]
    cdef float[::1] misfits = results[3], marked = results[4]
    # Rows at like redshifts share tables, which then stay in the cache.
    cdef const Py_ssize_t[::1] order = np.argsort(np.asarray(nodes)[:, 0])
    cdef int place, same, k, component
    cdef float chi2, total
    with nogil:
        for i in range(n):
            row = order[i]
            read_source(&t, &flux[row, 0], &error[row, 0], anchor[row], ln_anchor[row], &source)
            for place in range(nodes.shape[1]):
                same = 0
                while nodes[row, same] != nodes[row, place]:
                    same += 1
                if same < place:
                    for k in range(q.n_quantities):
                        means[row, place, k] = means[row, same, k]
                        variances[row, place, k] = variances[row, same, k]
                    continue
                component = infer(
                    &t, &q, &source, ln_anchor[row], nodes[row, place], &floats[2, 0],
                    &floats[3, 0], &work[0, 0], &means[row, place, 0], &variances[row, place, 0],
                    &chi2,
                )
                if place == 0:
                    components[row], misfits[row], marked[row], total = component, chi2, 0, 0
                    for k in range(t.n_components):
                        marked[row] += work[1, k] * marks[k]
                        total += work[1, k]
                    marked[row] /= total
    return results
