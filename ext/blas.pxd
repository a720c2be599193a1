"""Matrix products on C-ordered arrays, through SciPy's column-major BLAS."""

from cython cimport floating
from scipy.linalg.cython_blas cimport dgemm, sgemm


cdef inline void gemm(
    bint transpose_a, bint transpose_b, int rows, int columns, int inner,
    floating alpha, const floating* a, int stride_a, const floating* b, int stride_b,
    floating beta, floating* c, int stride_c,
) noexcept nogil:
    """c[rows, columns] = alpha op(a) op(b) + beta c. Strides are those of the stored rows."""
    cdef char op_a = b"T" if transpose_a else b"N"
    cdef char op_b = b"T" if transpose_b else b"N"
    if floating is float:
        sgemm(&op_b, &op_a, &columns, &rows, &inner, &alpha, <float*> b, &stride_b,
              <float*> a, &stride_a, &beta, c, &stride_c)
    else:
        dgemm(&op_b, &op_a, &columns, &rows, &inner, &alpha, <double*> b, &stride_b,
              <double*> a, &stride_a, &beta, c, &stride_c)
