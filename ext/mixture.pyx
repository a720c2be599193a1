"""A small network whose outputs, gated by GPz's basis functions, are a mixture of Gaussians."""

import numpy as np

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint64_t
from libc.math cimport sqrt
from libc.string cimport memcpy

from rows cimport empty_rows, row_add, row_dot, row_multiply


cdef extern from "mixture.h" nogil:
    const int MAX_BATCH
    void activate(float* h, float* slope, Py_ssize_t n)
    void to_components(float* out, Py_ssize_t k, Py_ssize_t rank, float min_sigma, Py_ssize_t n)
    void start_kept(float* kept, const float* out, Py_ssize_t size)
    void absorb(float* kept, const float* out, Py_ssize_t k, Py_ssize_t n)
    float to_gradient(
        float* out, const float* y, float* share, Py_ssize_t k, Py_ssize_t rank, float min_sigma,
        Py_ssize_t n)
    void adam_direction(
        float* gradient, float* first, float* second, float first_rate, float second_rate,
        Py_ssize_t n)
    void orthonormalise(float* q, Py_ssize_t n)


cdef extern from "mixture_product.h" nogil:
    const int BATCH_UNIT
    void multiply_batch(
        int rows, int inner, const float* a, Py_ssize_t row_step, Py_ssize_t inner_step,
        const float* b, float* c, Py_ssize_t n)


cdef enum:
    MAX_LAYERS = 8
    NOISE_OFFSETS = 16384


cdef struct Layer:
    int source, n_in, target, n_out  # rows of the table of activations
    int start  # in the parameters


ctypedef void (*Sgemm)(
    char*, char*, int*, int*, int*, float*, const float*, int*, const float*, int*,
    float*, float*, int*) noexcept nogil
cdef Sgemm sgemm


cdef load_blas():
    """Call this before `product`. Only training does, so predicting never imports SciPy."""
    global sgemm
    from scipy.linalg import cython_blas

    capsule = cython_blas.__pyx_capi__["sgemm"]
    sgemm = <Sgemm> PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef inline void product(
    bint transpose_a, bint transpose_b, int rows, int columns, int inner,
    const float* a, const float* b, float keep, float* c,
) noexcept nogil:
    """c = op(a) op(b) + keep c, for matrices with no gaps between rows."""
    cdef char op_a = b"T" if transpose_a else b"N", op_b = b"T" if transpose_b else b"N"
    cdef float one = 1
    sgemm(&op_b, &op_a, &columns, &rows, &inner, &one, b, &inner if transpose_b else &columns,
          a, &rows if transpose_a else &inner, &keep, c, &columns)


include "mixture_optimiser.pxi"


cdef class Network:
    """The shape of a member, and the working memory for one batch. Not for sharing by threads.

    The parameters are the matrices of `shapes`, end to end: the hidden layers, the first on
    [1, x] and the others on [h, 1]; the logits, means and ln sigmas, on [h, 1, x]; and the bases'
    G (x - p), on [1, x].
    """

    cdef Layer layers[MAX_LAYERS]
    cdef int n_features, depth, n_bases, rank, batch, first_feature
    cdef float min_sigma
    cdef float[:, ::1] values, slopes, errors, share
    cdef float[::1] y
    cdef readonly list shapes
    cdef readonly int size

    def __init__(
        self, int n_features, int width, int depth, int n_bases, int rank, float min_sigma,
        int batch,
    ):
        if not (0 < depth <= MAX_LAYERS - 2 and 0 < batch <= MAX_BATCH) or batch % BATCH_UNIT:
            raise ValueError("the network's depth or batch size is out of range")
        if min(n_features, width, n_bases, rank) < 1:
            raise ValueError("the network's sizes must be positive")
        self.n_features, self.depth, self.n_bases, self.rank = n_features, depth, n_bases, rank
        self.min_sigma, self.batch = min_sigma, batch
        # The table's rows: each hidden layer with a 1 after it, the features, the outputs.
        self.first_feature = depth * (width + 1)
        one, out = self.first_feature - 1, self.first_feature + n_features
        spans = [(one, n_features + 1, 0, width)]
        for i in range(1, depth):
            spans += [((i - 1) * (width + 1), width + 1, i * (width + 1), width)]
        spans += [(one - width, width + 1 + n_features, out, 3 * n_bases)]
        spans += [(one, n_features + 1, out + 3 * n_bases, rank * n_bases)]
        self.shapes = []
        for i, (source, n_in, target, n_out) in enumerate(spans):
            self.layers[i] = Layer(source, n_in, target, n_out, self.size)
            self.shapes.append((n_out, n_in))
            self.size += n_out * n_in
        self.values = empty_rows(out + (3 + rank) * n_bases, batch)
        self.values[:, :] = 1
        self.slopes = empty_rows(self.first_feature, batch)
        self.errors = empty_rows(self.first_feature, batch)
        self.share = empty_rows(n_bases, batch)
        self.y = np.empty(batch, np.float32)

    cdef check(self, Py_ssize_t n_parameters, Py_ssize_t n_features):
        # Parameters may come from a file, and the loops have no bounds checks.
        if n_parameters != self.size or n_features != self.n_features:
            raise ValueError("the parameters or features do not fit the network's shape")

    cdef inline void load(self, int column, const float* row) noexcept nogil:
        cdef int feature
        cdef float* cell = &self.values[self.first_feature, column]
        for feature in range(self.n_features):
            cell[feature * self.batch] = row[feature]

    cdef float* forward(self, const float* parameters) noexcept nogil:
        cdef int i
        cdef Layer layer
        for i in range(self.depth + 2):
            layer = self.layers[i]
            multiply_batch(layer.n_out, layer.n_in, parameters + layer.start, layer.n_in, 1,
                           &self.values[layer.source, 0], &self.values[layer.target, 0], self.batch)
            if i < self.depth:
                activate(&self.values[layer.target, 0], &self.slopes[layer.target, 0],
                         layer.n_out * self.batch)
        return &self.values[self.layers[self.depth].target, 0]

    cdef float backward(self, const float* parameters, float* gradient) noexcept nogil:
        """The loss of the loaded batch, and its gradient."""
        cdef int i, n = self.batch, width = self.layers[0].n_out
        cdef Layer layer
        cdef float* error
        cdef float* earlier
        cdef float loss = to_gradient(self.forward(parameters), &self.y[0], &self.share[0, 0],
                                      self.n_bases, self.rank, self.min_sigma, n)
        for i in range(self.depth + 1, -1, -1):
            layer = self.layers[i]
            if i < self.depth:
                error = &self.errors[layer.target, 0]
            else:
                error = &self.values[layer.target, 0]
            product(False, True, layer.n_out, layer.n_in, n, error, &self.values[layer.source, 0],
                    0, gradient + layer.start)
            if 0 < i <= self.depth:
                earlier = &self.errors[layer.source, 0]
                multiply_batch(
                    width, layer.n_out, parameters + layer.start, 1, layer.n_in, error, earlier, n)
                row_multiply(earlier, &self.slopes[layer.source, 0], width * n)
        return loss

    def loss(self, const float[::1] parameters, const float[:, ::1] x, const float[::1] y):
        """The mean of -ln p(y | x) - ln sqrt(2 pi) over exactly one batch, and its gradient."""
        self.check(parameters.shape[0], x.shape[1])
        if not x.shape[0] == y.shape[0] == self.batch:
            raise ValueError(f"expected one batch of {self.batch} rows")
        load_blas()
        cdef float[::1] gradient = np.empty(self.size, np.float32)
        self.y[:] = y
        for row in range(self.batch):
            self.load(row, &x[row, 0])
        return self.backward(&parameters[0], &gradient[0]), np.asarray(gradient)

    def train(
        self, float[::1] parameters, const float[:, ::1] x, const float[::1] y,
        const int32_t[::1] rows, const float[::1] jitter, float rate, float decay, rng,
    ):
        """Take a step, in place, for each batch of `rows`. Features get noise of size `jitter`."""
        self.check(parameters.shape[0], x.shape[1])
        load_blas()
        cdef Optimiser optimiser = Optimiser(self.shapes)
        cdef float[::1] gradient = np.empty(self.size, np.float32)
        cdef float[::1] noise = rng.standard_normal(NOISE_OFFSETS + self.batch, np.float32)
        cdef uint64_t state = rng.integers(2**63)
        cdef Py_ssize_t step, row, n_steps = rows.shape[0] // self.batch
        cdef int i
        cdef float schedule
        with nogil:
            for step in range(n_steps):
                for i in range(self.batch):
                    row = rows[step * self.batch + i]
                    self.load(i, &x[row, 0])
                    self.y[i] = y[row]
                for i in range(self.n_features):
                    # A random stretch of one table of noise is far cheaper than fresh draws.
                    state = state * 6364136223846793005ULL + 1442695040888963407ULL
                    row_add(&self.values[self.first_feature + i, 0],
                            &noise[(state >> 33) % NOISE_OFFSETS], jitter[i], self.batch)
                self.backward(&parameters[0], &gradient[0])
                schedule = min((step + 1) / 20.0, 1 - step / <double> n_steps)
                optimiser.step(&parameters[0], &gradient[0], rate * schedule, decay)

    def predict(self, const float[:, ::1] members, const float[:, ::1] x):
        """The members' mean: weights, means and sigmas, of shape (3, rows, bases).

        Members mostly agree, and a grid is slow to fill, so their components are merged.
        """
        self.check(members.shape[1], x.shape[1])
        cdef int k = self.n_bases, member, i, j, count
        cdef float[:, :, ::1] parts = np.empty((3, x.shape[0], k), np.float32)
        cdef float[:, :, ::1] kept = empty_rows(4 * k, self.batch).reshape(4, k, self.batch)
        cdef Py_ssize_t start = 0
        cdef float* out
        with nogil:
            while start < x.shape[0]:
                count = min(self.batch, x.shape[0] - start)
                for i in range(count):
                    self.load(i, &x[start + i, 0])
                for member in range(members.shape[0]):
                    out = self.forward(&members[member, 0])
                    to_components(out, k, self.rank, self.min_sigma, self.batch)
                    if member:
                        absorb(&kept[0, 0, 0], out, k, self.batch)
                    else:
                        start_kept(&kept[0, 0, 0], out, k * self.batch)
                for i in range(count):
                    for j in range(k):
                        parts[0, start + i, j] = kept[0, j, i] / members.shape[0]
                        parts[1, start + i, j] = kept[1, j, i]
                        parts[2, start + i, j] = sqrt(kept[2, j, i])
                start += count
        return np.asarray(parts)
