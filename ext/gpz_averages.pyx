"""GPz's bases averaged over noisy and missing features. gpz_averages.h has the arithmetic."""

import numpy as np

from libc.math cimport INFINITY, exp, isnan
from libc.stdint cimport int64_t, uint8_t

from photzplug._ext.gpz import BLOCK_ROWS, scratch


cdef extern from "gpz_averages.h" nogil:
    enum: STRIP_ROWS, MOST_TABULATED, N_SUMS
    ctypedef double Line[STRIP_ROWS]
    ctypedef struct Strip:
        Py_ssize_t n, n_basis
        Line* bases
        Line* density
        Line* pivots
        Line* slopes
        const double* w
        const double* v
        const double* weights
        Line* sums
        Line* work
    Py_ssize_t entry(Py_ssize_t a, Py_ssize_t b)
    Py_ssize_t table_size(Py_ssize_t n, Py_ssize_t n_basis)
    void condition(const Strip*, Py_ssize_t n_lost, double least_pivot, double* ln_density)
    void sum_any(const Strip*)
    void tabulate(const Strip*, double* table)
    void sum_alike(const Strip*, const double* table)
    void combine(const double*, Py_ssize_t, const double*, Py_ssize_t, Py_ssize_t, double* out)

MOST_TABLE_VALUES = 1 << 23


cdef class Averager:
    """A model and its work space, for one thread.

    `forms` stacks the bases and then the mixture's components, whose `ln_shares` include their
    normalisation. `weights` has K_jk, w_j w_k and v_j v_k for each k <= j, doubled where k < j.
    No row may have more than `most` uncertain features.
    """

    cdef Strip strip
    cdef double[:, :, ::1] forms  # with the forms on the last axis
    cdef const double[:, ::1] weights
    cdef const double[::1] ln_shares, w, v, trend
    cdef double[::1] row, scales, tables
    cdef Py_ssize_t[::1] places  # of the uncertain features in [1, x], the missing ones first
    cdef double least_pivot, negligible
    cdef Py_ssize_t n_forms, n_lost
    cdef list owners
    cdef Line* inputs
    cdef Line* pivots
    cdef Line* shares

    def __init__(self, forms, ln_shares, w, v, trend, weights, most, least_pivot, negligible):
        size, width = len(trend) + 1, (len(forms) + STRIP_ROWS - 1) // STRIP_ROWS * STRIP_ROWS
        padded = scratch(1 + size * size * width // BLOCK_ROWS, sizeof(double)).ravel()
        padded = padded[: size * size * width].reshape(size, size, width)
        padded[:, :, : len(forms)] = np.moveaxis(forms, 0, 2)
        self.forms, self.n_forms = padded, len(forms)
        self.ln_shares, self.w, self.v, self.trend, self.weights = ln_shares, w, v, trend, weights
        self.least_pivot, self.negligible = least_pivot, negligible
        self.row, self.scales, self.places = np.ones(size), np.empty(size), np.empty(size, np.intp)
        needed = len(ln_shares) * table_size(min(most, MOST_TABULATED), len(w))
        self.tables, self.owners = np.empty(min(needed, MOST_TABLE_VALUES)), []
        self.inputs, self.shares = self.lines(size), self.lines(len(ln_shares))
        self.pivots = self.lines(len(ln_shares) * most)
        self.strip.n_basis, self.strip.weights = len(w), &self.weights[0, 0]
        self.strip.w, self.strip.v = &self.w[0], &self.v[0]
        self.strip.bases = self.lines(len(forms) * entry(most + 1, 0))
        self.strip.slopes, self.strip.sums = self.lines(most), self.lines(N_SUMS)
        self.strip.work = self.lines(entry(most + 2, 0))

    cdef Line* lines(self, Py_ssize_t count) except NULL:
        cdef double[:, ::1] space = scratch(1 + count * STRIP_ROWS // BLOCK_ROWS, sizeof(double))
        self.owners.append(space)
        return <Line*> &space[0, 0]

    def average(
        self, const double[:, ::1] x, const double[:, ::1] sigma, const double[:, ::1] ln_phi,
        const int64_t[::1] bounds, const uint8_t[::1] alike, double[:, ::1] out,
    ):
        """Add the header's sums, averaged over the mixture, to out[sum, row].

        ln_phi[form, row] is with the missing features at zero. `bounds` cut the rows into groups
        that lack equally many features, and that may be `alike`.
        """
        cdef Py_ssize_t group, first, start, stop, a, i, j, row, size
        cdef bint noisy = sigma is not None, tabulated
        with nogil:
            for group in range(alike.shape[0]):
                first, stop, self.n_lost = bounds[group], bounds[group + 1], 0
                for a in range(x.shape[1]):
                    self.n_lost += isnan(x[first, a]) != 0
                self.strip.n = x.shape[1] if noisy else self.n_lost
                start, size = first, entry(self.strip.n + 1, 0)
                tabulated = alike[group] and self.tables_fit()
                while start < stop:
                    if tabulated and start > first:
                        self.load_alike(x, start, stop)
                    else:
                        for i in range(STRIP_ROWS):
                            row = min(start + i, stop - 1)
                            self.load(i, &x[row, 0], &sigma[row, 0] if noisy else <double*> NULL)
                    for j in range(self.n_forms):
                        for i in range(STRIP_ROWS):
                            row = min(start + i, stop - 1)
                            self.strip.bases[(j + 1) * size - 1][i] = -2 * ln_phi[j, row]
                    self.weigh_components()
                    self.add_components(tabulated, start == first, out, start, stop)
                    start += STRIP_ROWS

    cdef bint tables_fit(self) noexcept nogil:
        cdef Py_ssize_t each = table_size(self.strip.n, self.strip.n_basis)
        return self.strip.n <= MOST_TABULATED and (
            self.ln_shares.shape[0] * each <= self.tables.shape[0])

    cdef void load(self, Py_ssize_t i, const double* x, const double* sigma) noexcept nogil:
        """Put one row's matrices, but for their corners, in place i of the lines."""
        cdef Py_ssize_t n = self.strip.n, size = entry(n + 1, 0), d = self.trend.shape[0]
        cdef Py_ssize_t a, b, j, place, lost = 0, seen = self.n_lost
        cdef Line* matrices = self.strip.bases
        cdef Line gradients
        cdef const double* cells
        cdef double scale
        for a in range(d):
            if isnan(x[a]):
                self.row[1 + a], self.places[lost], self.scales[lost] = 0, 1 + a, 1
                lost += 1
            else:
                self.row[1 + a], self.places[seen] = x[a], 1 + a
                self.scales[seen] = sigma[a] if sigma else 0
                seen += 1
        for a in range(n):
            place, scale = self.places[a], self.scales[a]
            self.strip.slopes[a][i] = scale * self.trend[place - 1]
            for j in range(self.n_forms):
                if j % STRIP_ROWS == 0:
                    combine(&self.row[0], 1, &self.forms[place, 0, j], self.forms.shape[2], d + 1,
                            gradients)
                matrices[j * size + entry(n, a)][i] = scale * gradients[j % STRIP_ROWS]
            for b in range(a + 1):
                cells = &self.forms[place, self.places[b], 0]
                scale = self.scales[a] * self.scales[b]
                for j in range(self.n_forms):
                    matrices[j * size + entry(a, b)][i] = scale * cells[j]

    cdef void load_alike(
        self, const double[:, ::1] x, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """`load` a whole strip of rows that are like those of the last."""
        cdef Py_ssize_t a, i, j, n = self.strip.n, size = entry(n + 1, 0), d = x.shape[1]
        cdef const double* row
        for i in range(STRIP_ROWS):
            row, self.inputs[0][i] = &x[min(start + i, stop - 1), 0], 1
            for a in range(d):
                self.inputs[1 + a][i] = 0 if isnan(row[a]) else row[a]
        for a in range(n):
            for j in range(self.n_forms):
                combine(&self.forms[self.places[a], 0, j], self.forms.shape[2], self.inputs[0],
                        STRIP_ROWS, d + 1, self.strip.bases[j * size + entry(n, a)])

    cdef Py_ssize_t n_components(self) noexcept nogil:
        """With nothing missing, every component gives the same means."""
        return self.ln_shares.shape[0] if self.n_lost else 1

    cdef Strip* under(self, Py_ssize_t component) noexcept nogil:
        cdef Strip* strip = &self.strip
        strip.density = strip.bases + (strip.n_basis + component) * entry(strip.n + 1, 0)
        strip.pivots = self.pivots + component * strip.n
        return strip

    cdef void weigh_components(self) noexcept nogil:
        cdef Py_ssize_t c, i, count = self.n_components()
        cdef double most, total
        cdef Line* shares = self.shares
        for c in range(count):
            condition(self.under(c), self.n_lost, self.least_pivot, shares[c])
        for i in range(STRIP_ROWS):
            most, total = -INFINITY, 0
            for c in range(count):
                shares[c][i] += self.ln_shares[c]
                most = max(most, shares[c][i])
            for c in range(count):
                shares[c][i] = exp(shares[c][i] - most) if count > 1 else 1
                total += shares[c][i]
            for c in range(count):
                shares[c][i] /= total
                if shares[c][i] <= self.negligible:
                    shares[c][i] = 0

    cdef void add_components(
        self, bint tabulated, bint fresh, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef Py_ssize_t c, s, i, each = tabulated * table_size(self.strip.n, self.strip.n_basis)
        cdef double total
        for c in range(self.n_components()):
            if tabulated and fresh:
                tabulate(self.under(c), &self.tables[c * each])
            total = 0
            for i in range(STRIP_ROWS):
                total += self.shares[c][i]
            if total == 0:
                continue
            if tabulated:
                sum_alike(self.under(c), &self.tables[c * each])
            else:
                sum_any(self.under(c))
            for s in range(N_SUMS):
                for i in range(min(<Py_ssize_t> STRIP_ROWS, stop - start)):
                    out[s, start + i] += self.shares[c][i] * self.strip.sums[s][i]
