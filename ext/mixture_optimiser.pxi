# Included by mixture.pyx.

cdef enum:
    EARLY_STEPS = 8  # in these the axes turn at every step
    MOMENT_PERIOD = 4
    TURN_PERIOD = 16


cdef struct Block:
    int rows, columns, start
    float* left  # axes, one to a row, and after them the gradients' second moment
    float* right


cdef class Optimiser:
    """Adam along the principal axes of each matrix's gradients (SOAP: Vyas et al. 2024)."""

    cdef Block blocks[MAX_LAYERS]
    cdef int n_blocks, size, count
    cdef float[::1] first, second, scratch
    cdef list memory

    def __init__(self, shapes):
        cdef float[:, :, ::1] left, right
        self.memory = []
        for rows, columns in shapes:
            left, right = [
                np.array([np.eye(n), np.zeros((n, n))], np.float32) for n in (rows, columns)
            ]
            self.memory += [left, right]
            self.blocks[self.n_blocks] = Block(
                rows, columns, self.size, &left[0, 0, 0], &right[0, 0, 0])
            self.n_blocks += 1
            self.size += rows * columns
        self.first, self.second = np.zeros((2, self.size), np.float32)
        self.scratch = np.empty(np.max(shapes) ** 2, np.float32)

    cdef void rotate(self, Block block, float* matrix, bint back) noexcept nogil:
        cdef int m = block.rows, n = block.columns
        product(False, not back, m, n, n, matrix, block.right, 0, &self.scratch[0])
        product(back, False, m, n, m, block.left, &self.scratch[0], 0, matrix)

    cdef void turn_axes(self, float* axes, int n) noexcept nogil:
        """One step of orthogonal iteration towards the second moment's eigenvectors."""
        cdef float* moment = axes + n * n
        cdef float trace = 1e-12
        cdef int i
        for i in range(n):
            trace += moment[i * n + i]
        memcpy(&self.scratch[0], axes, n * n * sizeof(float))
        # The ridge keeps the axes independent where the gradients span too few directions.
        product(False, False, n, n, n, &self.scratch[0], moment, 1e-4 * trace, axes)
        orthonormalise(axes, n)

    cdef void step(
        self, float* parameters, float* gradient, float rate, float decay,
    ) noexcept nogil:
        cdef int i, m, n
        cdef Block block
        cdef float* g
        cdef float norm = sqrt(row_dot(gradient, gradient, self.size))
        cdef float scale = 2 / max(norm, 2)  # clips the gradient's length
        self.count += 1
        cdef bint early = self.count <= EARLY_STEPS
        for i in range(self.size):
            gradient[i] *= scale
            parameters[i] *= 1 - rate * decay
        for i in range(self.n_blocks):
            block = self.blocks[i]
            m, n, g = block.rows, block.columns, gradient + block.start
            if early or self.count % MOMENT_PERIOD == 0:
                product(False, True, m, m, n, g, g, 0.95, block.left + m * m)
                product(True, False, n, n, m, g, g, 0.95, block.right + n * n)
            if early or self.count % TURN_PERIOD == 0:
                self.rotate(block, &self.first[block.start], True)
                self.turn_axes(block.left, m)
                self.turn_axes(block.right, n)
                self.rotate(block, &self.first[block.start], False)
            self.rotate(block, g, False)
            adam_direction(g, &self.first[block.start], &self.second[block.start],
                           max(0.1, 1.0 / self.count), max(0.02, 1.0 / self.count), m * n)
            self.rotate(block, g, True)
        row_add(parameters, gradient, -rate, self.size)
