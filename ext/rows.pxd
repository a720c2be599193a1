from libc.stdint cimport int32_t


cdef extern from "rows.h" nogil:
    float row_dot(const float* a, const float* b, Py_ssize_t n)
    float row_max(const float* a, Py_ssize_t n)
    bint row_normalise(float* p, const float* weights, Py_ssize_t n)
    void row_exp_from_peak(const float* ln_p, float power, float* p, Py_ssize_t n)
    void row_log(const float* p, float* ln_p, Py_ssize_t n)
    void row_multiply(float* p, const float* factor, Py_ssize_t n)
    void row_weigh(float* p, const float* factor, Py_ssize_t n)
    void row_scale(float* p, float factor, Py_ssize_t n)
    void row_add(float* p, const float* other, float factor, Py_ssize_t n)
    bint row_has_negative(const float* p, Py_ssize_t n)
    float row_overlap(const float* a, const float* b, const float* weights, Py_ssize_t n)
    float row_agreement(const float* a, const float* b, const float* weights, Py_ssize_t n)
    void row_resample(
        const float* p, const int32_t* first, const int32_t* starts, const float* factors,
        float* out, Py_ssize_t n)
    void row_add_gaussian(
        float* p, const float* x, float height, float mean, float sigma, Py_ssize_t n)
    float row_mass_above(const float* p, const float* steps, float level, Py_ssize_t n_steps)


cdef inline Py_ssize_t nodes_below(const float* x, Py_ssize_t n, double value) noexcept nogil:
    """How many of the sorted x are less than value."""
    cdef Py_ssize_t low = 0, high = n, middle
    while low < high:
        middle = (low + high) // 2
        if x[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
