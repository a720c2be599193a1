"""Exact statistics of piecewise-linear densities: quantiles, HPD peaks and scores."""

import numpy as np

from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport uint8_t

from rows cimport (
    RUN, row_coarse_cdf, row_last_reaching, row_mass, row_mass_above, row_mass_slope, row_max,
    row_min, row_next_reaching,
)

# Rounding must not cut a plateau into many peaks, so densities this close count as tied.
cdef float TIE = 1 - 1e-5
cdef double LEAST_RISEN_AREA = 0.02
cdef float FIRST_LEVEL = 0.35  # as a share of the peak: a little under that of a Gaussian's 80%


cdef struct Density:
    Py_ssize_t n
    const double* z
    const float* steps
    const float* p
    double* cdf
    bint coarse  # only every RUN-th value of the cdf is known until `refine` is called


cdef struct Peak:
    double low, high, area, below


cdef class Row:
    """Owns the scratch space behind a Density."""

    cdef Density density
    cdef float[::1] steps
    cdef double[::1] cdf

    def __init__(self, const double[::1] z):
        self.steps = np.diff(z).astype(np.float32)
        self.cdf = np.zeros(z.shape[0])
        self.density = Density(z.shape[0], &z[0], &self.steps[0], NULL, &self.cdf[0], False)


cdef inline void accumulate(const Density* d, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = d.cdf[first]
    for i in range(first, last):
        total += <float> 0.5 * d.steps[i] * (d.p[i] + d.p[i + 1])
        d.cdf[i + 1] = total


cdef void load(Density* d, const float* p) noexcept nogil:
    d.p = p
    accumulate(d, 0, d.n - 1)


cdef void load_coarse(Density* d, const float* p) noexcept nogil:
    d.p, d.coarse = p, True
    row_coarse_cdf(p, d.steps, d.cdf, d.n - 1)
    accumulate(d, (d.n - 1) // RUN * RUN, d.n - 1)


cdef inline bint is_density(const Density* d) noexcept nogil:
    """Whether a loaded row is finite, nowhere negative, and has some probability."""
    return 0 < d.cdf[d.n - 1] < INFINITY and row_min(d.p, d.n) >= 0


cdef inline void refine(const Density* d, Py_ssize_t i) noexcept nogil:
    """Make the cdf known up to node i, from the start of its run."""
    accumulate(d, i // RUN * RUN, i)


cdef inline Py_ssize_t last_below(
    const double* edges, Py_ssize_t count, Py_ssize_t stride, double value,
) noexcept nogil:
    """Of `count` edges `stride` apart, the last below `value`, or else the first. No branches."""
    cdef Py_ssize_t low = 0, half
    while count > 1:
        half = count // 2
        low += half * stride * (edges[low + half * stride] < value)
        count -= half
    return low


cdef inline Py_ssize_t step_holding(const Density* d, double mass) noexcept nogil:
    if not d.coarse:
        return last_below(d.cdf, d.n - 1, 1, mass)
    cdef Py_ssize_t first = last_below(d.cdf, (d.n - 2) // RUN + 1, RUN, mass)
    cdef Py_ssize_t last = min(first + RUN, d.n - 1) - 1
    refine(d, last)
    return first + last_below(d.cdf + first, last - first + 1, 1, mass)


cdef inline double density_in(const Density* d, Py_ssize_t i, double z) noexcept nogil:
    return d.p[i] + (<double> d.p[i + 1] - d.p[i]) * (z - d.z[i]) / (d.z[i + 1] - d.z[i])


cdef inline double mass_in(const Density* d, Py_ssize_t i, double z) noexcept nogil:
    return 0.5 * (z - d.z[i]) * (d.p[i] + density_in(d, i, z))


cdef inline double cdf_in(const Density* d, Py_ssize_t i, double z) noexcept nogil:
    return d.cdf[i] + mass_in(d, i, z)


cdef inline double within_cdf(const Density* d, double mass) noexcept nogil:
    return min(max(mass, 1e-30), d.cdf[d.n - 1])


cdef inline double quantile_in(const Density* d, Py_ssize_t i, double mass) noexcept nogil:
    cdef double rest = mass - d.cdf[i], start = d.p[i]
    cdef double slope = (d.p[i + 1] - start) / d.steps[i]
    cdef double root = start + sqrt(max(start * start + 2 * slope * rest, 0))
    return min(d.z[i] + 2 * rest / root, d.z[i + 1]) if root > 0 else d.z[i]


cdef double quantile(const Density* d, double mass) noexcept nogil:
    mass = within_cdf(d, mass)
    return quantile_in(d, step_holding(d, mass), mass)


cdef float hpd_level(const Density* d, float peak, double mass) noexcept nogil:
    """The highest density whose upper region holds `mass`, by Newton's method in a bracket."""
    # Below this level lies at most 1 - mass, whatever the shape.
    cdef float low = min(<float> ((1 - mass) / (d.z[d.n - 1] - d.z[0])), peak), high = peak
    cdef Py_ssize_t first = min(max(row_next_reaching(d.p, low, 0, d.n) - 1, 0), d.n - 2)
    cdef Py_ssize_t last = max(min(row_last_reaching(d.p, low, d.n) + 1, d.n - 1), first + 1)
    cdef const float* p = d.p + first
    cdef const float* steps = d.steps + first
    cdef float level = max(FIRST_LEVEL * peak, low), excess
    cdef int attempt
    for attempt in range(80):
        excess = <float> (row_mass_above(p, steps, level, last - first) - mass)
        if fabs(excess) < 2e-6:
            return level
        if excess > 0:
            low = level
        else:
            high = level
        if high - low < 2e-6 * high:
            break
        level += excess / row_mass_slope(p, steps, level, last - first)
        # At a plateau the mass jumps, and only halving finds the place.
        if not low < level < high or (attempt > 6 and attempt % 2):
            level = (low + high) / 2
    return low


cdef inline double crossing(const Density* d, Py_ssize_t i, float level) noexcept nogil:
    return d.z[i] + d.steps[i] * (<double> level - d.p[i]) / (<double> d.p[i + 1] - d.p[i])


cdef void two_largest_peaks(const Density* d, float level, Peak* best) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef Peak peak
    best[0].area = best[1].area = 0
    while True:
        i = row_next_reaching(d.p, level, i, d.n)
        if i == d.n:
            return
        peak.low = crossing(d, i - 1, level) if i else d.z[0]
        refine(d, max(i - 1, 0))
        peak.below = cdf_in(d, i - 1, peak.low) if i else 0
        i += 1  # always, so that the search ends even if the level is NaN
        while i < d.n and d.p[i] >= level:
            i += 1
        peak.high = crossing(d, i - 1, level) if i < d.n else d.z[i - 1]
        refine(d, min(i, d.n - 1) - 1)
        peak.area = cdf_in(d, min(i, d.n - 1) - 1, peak.high) - peak.below
        if peak.area > best[0].area:
            best[1] = best[0]
            best[0] = peak
        elif peak.area > best[1].area:
            best[1] = peak


cdef void hpd_peaks(const Density* d, float highest, double mass, Peak* best) noexcept nogil:
    """Where the level meets a flat floor, the peaks are those that rise from it, if any do."""
    cdef float level = hpd_level(d, highest, mass)
    cdef Peak risen[2]
    two_largest_peaks(d, TIE * level, best)
    if best[0].area + best[1].area > mass + 0.01:
        two_largest_peaks(d, <float> 1.001 * level, risen)
        if risen[0].area > LEAST_RISEN_AREA:
            best[0], best[1] = risen[0], risen[1]


def summarise(
    const float[:, ::1] p, const uint8_t[::1] present, const double[::1] z, double mass,
    float[:, ::1] out,
):
    """Fill out[:, row]: median, low, high and area of two peaks; median, mode, l68, u68."""
    cdef Row scratch = Row(z)
    cdef Density* d = &scratch.density
    cdef Peak peaks[2]
    cdef Py_ssize_t row, rank, mode
    cdef float highest
    with nogil:
        out[:, :] = NAN
        for row in range(p.shape[0]):
            if not present[row]:
                continue
            load_coarse(d, &p[row, 0])
            if not is_density(d):
                continue
            highest = row_max(d.p, d.n)
            hpd_peaks(d, highest, mass, peaks)
            for rank in range(2):
                if peaks[rank].area > 0:
                    out[4 * rank, row] = quantile(d, peaks[rank].below + peaks[rank].area / 2)
                    out[4 * rank + 1, row] = peaks[rank].low
                    out[4 * rank + 2, row] = peaks[rank].high
                    out[4 * rank + 3, row] = peaks[rank].area
            mode = min(row_next_reaching(d.p, highest, 0, d.n), d.n - 1)
            out[8, row] = quantile(d, 0.5)
            out[9, row] = z[mode]
            out[10, row] = quantile(d, 0.158655)
            out[11, row] = quantile(d, 0.841345)


def quantiles(
    const float[:, ::1] p, const uint8_t[::1] present, const double[::1] z,
    const double[:, :] masses, double[:, ::1] out,
):
    """The redshifts below which each row holds masses[row, :]."""
    cdef Row scratch = Row(z)
    cdef Density* d = &scratch.density
    cdef Py_ssize_t row, column, count, half, n = out.shape[1]
    cdef Py_ssize_t[::1] steps = np.empty(n, np.intp)
    with nogil:
        for row in range(p.shape[0]):
            load(d, &p[row, 0])
            if not (present[row] and is_density(d)):
                out[row, :] = NAN
                continue
            for column in range(n):
                out[row, column], steps[column] = within_cdf(d, masses[row, column]), 0
            # As `last_below`, with the searches side by side, so that none waits for another.
            count = d.n - 1
            while count > 1:
                half = count // 2
                for column in range(n):
                    steps[column] += half * (d.cdf[steps[column] + half] < out[row, column])
                count -= half
            for column in range(n):
                out[row, column] = quantile_in(d, steps[column], out[row, column])


def between(
    const float[:, ::1] p, const uint8_t[::1] present, const double[::1] z,
    const double[::1] lows, const double[::1] highs,
):
    """The probability that each row holds between two redshifts."""
    cdef Row scratch = Row(z)
    cdef Density* d = &scratch.density
    cdef double[::1] out = np.full(p.shape[0], np.nan)
    cdef Py_ssize_t row, first, last
    cdef double low, high, mass
    with nogil:
        for row in range(p.shape[0]):
            low, high, d.p = lows[row], highs[row], &p[row, 0]
            if not (present[row] and low == low and high == high):
                continue
            low = min(max(low, z[0]), z[d.n - 1])
            high = min(max(high, low), z[d.n - 1])
            first, last = last_below(d.z, d.n - 1, 1, low), last_below(d.z, d.n - 1, 1, high)
            mass = row_mass(d.p + first, d.steps + first, last - first)
            out[row] = min(max(mass + mass_in(d, last, high) - mass_in(d, first, low), 0), 1)
    return out.base


cdef inline double squared_gap(
    const Density* d, Py_ssize_t i, double low, double high, double target,
) noexcept nogil:
    """The integral of (cdf - target)^2 within a step: three Gauss nodes are exact for it."""
    cdef double middle = (low + high) / 2, offset = 0.3872983346207417 * (high - low)
    cdef double left = cdf_in(d, i, middle - offset) - target
    cdef double centre = cdf_in(d, i, middle) - target
    cdef double right = cdf_in(d, i, middle + offset) - target
    return (high - low) * (5 * (left * left + right * right) + 8 * centre * centre) / 18


cdef double crps(const Density* d, Py_ssize_t holder, double truth) noexcept nogil:
    cdef double inside = min(max(truth, d.z[0]), d.z[d.n - 1])
    cdef double total = fabs(truth - inside), target, gap
    cdef Py_ssize_t i
    for i in range(d.n - 1):
        if i == holder:
            total += squared_gap(d, i, d.z[i], inside, 0) + squared_gap(d, i, inside, d.z[i + 1], 1)
            continue
        target = i > holder
        if d.cdf[i + 1] - d.cdf[i] < 1e-9:
            gap = d.cdf[i] - target
            total += gap * gap * d.steps[i]
        else:
            total += squared_gap(d, i, d.z[i], d.z[i + 1], target)
    return total


def score(
    const float[:, ::1] p, const uint8_t[::1] present, const double[::1] z,
    const double[::1] truth, double[:, ::1] out,
):
    """Fill out[:, row] with as many as fit of the density, credible level, PIT and CRPS."""
    cdef Row scratch = Row(z)
    cdef Density* d = &scratch.density
    cdef Py_ssize_t row, i
    cdef double true_z, density
    cdef bint on_grid
    with nogil:
        out[:, :] = NAN
        for row in range(p.shape[0]):
            true_z = truth[row]
            if not present[row] or true_z != true_z:
                continue
            load_coarse(d, &p[row, 0])
            if not is_density(d):
                continue
            i = last_below(d.z, d.n - 1, 1, true_z)
            on_grid = d.z[0] <= true_z <= d.z[d.n - 1]
            density = density_in(d, i, true_z) if on_grid else 0
            out[0, row] = density
            if out.shape[0] > 1:
                out[1, row] = min(row_mass_above(d.p, d.steps, <float> density, d.n - 1), 1)
            if out.shape[0] > 2:
                load(d, d.p)
                out[2, row] = min(cdf_in(d, i, true_z), 1) if on_grid else true_z > d.z[0]
            if out.shape[0] > 3:
                out[3, row] = crps(d, i, true_z)
