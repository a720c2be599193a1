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

/* clang does not vectorise a running minimum of floats, so each lane keeps its own. */
enum { LANES = 16 };

#define DEFINE_LOOPS(real)                                                                        \
    /* The least and greatest values. Gives 0 if there is a NaN. */                               \
    CLONES static int extremes_##real(const real *restrict v, ptrdiff_t n, real *low, real *high) { \
        real least[LANES], most[LANES], nans[LANES] = {0};                                        \
        for (int k = 0; k < LANES; k++) least[k] = INFINITY, most[k] = -INFINITY;                 \
        for (ptrdiff_t start = 0; start < n; start += LANES) {                                    \
            const real *block = v + start;                                                        \
            real padded[LANES];                                                                   \
            if (n - start < LANES) {                                                              \
                for (int k = 0; k < LANES; k++) padded[k] = block[k < n - start ? k : 0];         \
                block = padded;                                                                   \
            }                                                                                     \
            _Pragma("omp simd")                                                                   \
            for (int k = 0; k < LANES; k++) {                                                     \
                least[k] = block[k] < least[k] ? block[k] : least[k];                             \
                most[k] = block[k] > most[k] ? block[k] : most[k];                                \
                nans[k] += block[k] == block[k] ? 0 : 1;                                          \
            }                                                                                     \
        }                                                                                         \
        for (int k = 1; k < LANES; k++) {                                                         \
            least[0] = least[k] < least[0] ? least[k] : least[0];                                 \
            most[0] = most[k] > most[0] ? most[k] : most[0];                                      \
            nans[0] += nans[k];                                                                   \
        }                                                                                         \
        *low = least[0], *high = most[0];                                                         \
        return nans[0] == 0;                                                                      \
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
