from libc.stdint cimport int32_t


cdef extern from "rows.h" nogil:
    enum: RUN
    float row_dot(const float* a, const float* b, Py_ssize_t n)
    float row_max(const float* a, Py_ssize_t n)
    float row_min(const float* a, Py_ssize_t n)
    bint row_normalise(float* p, const float* weights, Py_ssize_t n)
    bint row_normalise_to(const float* p, const float* weights, float* out, Py_ssize_t n)
    void row_exp_from_peak(const float* ln_p, float power, int lift, float* p, Py_ssize_t n)
    void row_log(const float* p, float* ln_p, Py_ssize_t n)
    void row_multiply(float* p, const float* factor, Py_ssize_t n)
    void row_weigh(float* p, const float* factor, Py_ssize_t n)
    void row_scale(float* p, float factor, Py_ssize_t n)
    void row_add(float* p, const float* other, float factor, Py_ssize_t n)
    void row_copy_scaled(const float* p, float factor, float* out, Py_ssize_t n)
    float row_overlap(const float* a, const float* b, const float* weights, Py_ssize_t n)
    void row_resample(
        const float* p, const int32_t* first, const int32_t* starts, const float* factors,
        float* out, Py_ssize_t n_runs)
    void row_add_gaussian(
        float* p, const float* x, float height, float mean, float sigma, Py_ssize_t n_vectors)
    Py_ssize_t row_next_reaching(const float* p, float level, Py_ssize_t i, Py_ssize_t n)
    Py_ssize_t row_last_reaching(const float* p, float level, Py_ssize_t n)
    void row_coarse_cdf(const float* p, const float* steps, double* cdf, Py_ssize_t n_steps)
    float row_mass_above(const float* p, const float* steps, float level, Py_ssize_t n_steps)
    float row_mass_slope(const float* p, const float* steps, float level, Py_ssize_t n_steps)
    float row_mass(const float* p, const float* steps, Py_ssize_t n_steps)


cdef inline object empty_rows(Py_ssize_t n_rows, Py_ssize_t n):
    """A float32 table that starts on a cache line, so that no vector need straddle two."""
    import numpy as np

    cdef float[::1] flat = np.empty(n_rows * n + RUN, np.float32)
    cdef Py_ssize_t skip = (64 - <size_t> &flat[0] % 64) // sizeof(float)
    return flat.base[skip : skip + n_rows * n].reshape(n_rows, n)


cdef inline float[:, ::1] scratch_rows(Py_ssize_t n_rows, Py_ssize_t n):
    """Zeroed rows with room for n values, each starting on a cache line and filling its last."""
    rows = empty_rows(n_rows, (n + RUN - 1) // RUN * RUN)
    rows.fill(0)
    return rows
