/* The product of a layer's weights and a batch. BLAS rounds a column differently according to its
   place in the batch, which could tip the merging of components. This treats all columns alike. */
#ifndef PHOTZPLUG_MIXTURE_PRODUCT_H
#define PHOTZPLUG_MIXTURE_PRODUCT_H

#include "simd.h"

#define BATCH_UNIT 16
#define TILE_ROWS 6 /* by two vectors: twelve sums, which AVX2 can keep in registers */

#ifdef __GNUC__
typedef float narrow __attribute__((vector_size(32), aligned(4), may_alias));
typedef float wide __attribute__((vector_size(64), aligned(4), may_alias));
#define UNROLLED _Pragma("GCC unroll 6")
#else
typedef float narrow, wide;
#define UNROLLED
#endif

/* Vectors wider than the processor's would be kept in memory. */
#ifdef HAS_CLONES
#define HAS_WIDE __builtin_cpu_supports("avx512vl")
#else
#define HAS_WIDE 0
#endif

/* Multiplies the columns from `i` on, two vectors at a time. Returns the first that is left. */
#define DEFINE_COLUMNS(lanes)                                                                     \
    INLINE void tile_##lanes(int rows, int inner, const float *a, ptrdiff_t row_step,             \
                             ptrdiff_t inner_step, const float *b, float *c, ptrdiff_t n) {       \
        const lanes zero = {0};                                                                   \
        lanes left[TILE_ROWS], right[TILE_ROWS];                                                  \
        UNROLLED for (int r = 0; r < rows; r++) left[r] = right[r] = zero;                        \
        for (int k = 0; k < inner; k++) {                                                         \
            const lanes *in = (const lanes *)(b + k * n);                                         \
            UNROLLED for (int r = 0; r < rows; r++) {                                             \
                float weight = a[r * row_step + k * inner_step];                                  \
                left[r] += weight * in[0];                                                        \
                right[r] += weight * in[1];                                                       \
            }                                                                                     \
        }                                                                                         \
        UNROLLED for (int r = 0; r < rows; r++) {                                                 \
            lanes *out = (lanes *)(c + r * n);                                                    \
            out[0] = left[r], out[1] = right[r];                                                  \
        }                                                                                         \
    }                                                                                             \
    INLINE ptrdiff_t columns_##lanes(ptrdiff_t i, int rows, int inner, const float *a,            \
                                     ptrdiff_t row_step, ptrdiff_t inner_step, const float *b,    \
                                     float *c, ptrdiff_t n) {                                     \
        for (const int width = 2 * sizeof(lanes) / sizeof(float); i + width <= n; i += width) {   \
            int r = 0;                                                                            \
            for (; r + TILE_ROWS <= rows; r += TILE_ROWS)                                         \
                tile_##lanes(TILE_ROWS, inner, a + r * row_step, row_step, inner_step, b + i,     \
                             c + r * n + i, n);                                                   \
            for (; r < rows; r++)                                                                 \
                tile_##lanes(1, inner, a + r * row_step, row_step, inner_step, b + i,             \
                             c + r * n + i, n);                                                   \
        }                                                                                         \
        return i;                                                                                 \
    }

DEFINE_COLUMNS(narrow)
DEFINE_COLUMNS(wide)

/* c[rows, n] = a[rows, inner] b[inner, n], for n a multiple of BATCH_UNIT. */
CLONES static void multiply_batch(int rows, int inner, const float *a, ptrdiff_t row_step,
                                  ptrdiff_t inner_step, const float *b, float *c, ptrdiff_t n) {
    ptrdiff_t done = HAS_WIDE ? columns_wide(0, rows, inner, a, row_step, inner_step, b, c, n) : 0;
    columns_narrow(done, rows, inner, a, row_step, inner_step, b, c, n);
}

#endif
