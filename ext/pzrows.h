/* Reading rows of other codes' P(z) files, and vectorised loops that convert one row. */
#ifndef PHOTZPLUG_PZROWS_H
#define PHOTZPLUG_PZROWS_H

#include "simd.h"

/* At most `count` bytes from `offset`. Gives how many were read, or -1. */
#ifdef _WIN32
#include <io.h>
static int64_t read_at(int file, void *into, int64_t count, int64_t offset) {
    return _lseeki64(file, offset, 0) < 0 ? -1 : _read(file, into, (unsigned)count);
}
#else
#include <unistd.h>
static int64_t read_at(int file, void *into, int64_t count, int64_t offset) {
    return pread(file, into, count, offset);
}
#endif

#define DEFINE_LOOPS(real)                                                                        \
    /* The least and greatest values. Gives 0 if there is a NaN. */                               \
    CLONES static int extremes_##real(const real *restrict v, ptrdiff_t n, real *low, real *high) { \
        real least = INFINITY, most = -INFINITY, nans = 0;                                        \
        _Pragma("omp simd reduction(min : least) reduction(max : most) reduction(+ : nans)")      \
        for (ptrdiff_t i = 0; i < n; i++) {                                                       \
            least = v[i] < least ? v[i] : least;                                                  \
            most = v[i] > most ? v[i] : most;                                                     \
            nans += v[i] == v[i] ? 0 : 1;                                                         \
        }                                                                                         \
        *low = least, *high = most;                                                               \
        return nans == 0;                                                                         \
    }                                                                                             \
    CLONES static void shift_##real(const real *restrict v, ptrdiff_t n, real origin, real factor, \
                                    float *restrict out) {                                        \
        for (ptrdiff_t i = 0; i < n; i++) out[i] = (float)((v[i] - origin) * factor);             \
    }                                                                                             \
    /* Shares of the peak. Those that are negative, or would be denormal, become 0. */            \
    CLONES static void shares_##real(const real *restrict v, ptrdiff_t n, real peak,              \
                                     float *restrict out) {                                       \
        real least = peak * (real)1e-30;                                                          \
        for (ptrdiff_t i = 0; i < n; i++) out[i] = (float)((v[i] > least ? v[i] : 0) / peak);     \
    }

DEFINE_LOOPS(float)
DEFINE_LOOPS(double)

/* total += ln(1 + a b), where a b is finite and not negative. */
CLONES static void add_log1p(float *restrict total, float a, const float *restrict b, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) total[i] += fast_log(1.0f + a * b[i]);
}

#endif
