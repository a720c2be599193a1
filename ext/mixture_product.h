/* The product of a layer's weights and a batch. BLAS rounds a column differently according to its
   place in the batch, which could tip the merging of components. This treats all columns alike. */
#ifndef PHOTZPLUG_MIXTURE_PRODUCT_H
#define PHOTZPLUG_MIXTURE_PRODUCT_H

#include "simd.h"

#define BATCH_UNIT 16
#define TILE_ROWS 6 /* by two vectors: twelve sums, which AVX2 can keep in registers */

#ifdef __GNUC__
typedef float lanes __attribute__((vector_size(32), aligned(4), may_alias));
#define UNROLLED _Pragma("GCC unroll 6")
#else
typedef float lanes;
#define UNROLLED
#endif

INLINE void multiply_tile(int rows, int inner, const float *a, ptrdiff_t row_step,
                          ptrdiff_t inner_step, const float *b, float *c, ptrdiff_t n) {
    const lanes zero = {0};
    lanes left[TILE_ROWS], right[TILE_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) left[r] = right[r] = zero;
    for (int k = 0; k < inner; k++) {
        const lanes *in = (const lanes *)(b + k * n);
        UNROLLED for (int r = 0; r < rows; r++) {
            float weight = a[r * row_step + k * inner_step];
            left[r] += weight * in[0];
            right[r] += weight * in[1];
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        lanes *out = (lanes *)(c + r * n);
        out[0] = left[r], out[1] = right[r];
    }
}

/* c[rows, n] = a[rows, inner] b[inner, n], for n a multiple of BATCH_UNIT. */
CLONES static void multiply_batch(int rows, int inner, const float *a, ptrdiff_t row_step,
                                  ptrdiff_t inner_step, const float *b, float *c, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i += 2 * sizeof(lanes) / sizeof(float)) {
        int r = 0;
        for (; r + TILE_ROWS <= rows; r += TILE_ROWS)
            multiply_tile(TILE_ROWS, inner, a + r * row_step, row_step, inner_step, b + i,
                          c + r * n + i, n);
        for (; r < rows; r++)
            multiply_tile(1, inner, a + r * row_step, row_step, inner_step, b + i, c + r * n + i, n);
    }
}

#endif
