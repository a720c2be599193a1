/* Products of a block's lines, held in registers a tile at a time.
 *
 * BLAS copies its operands into its own layout first, which for so few lines takes as long as the
 * arithmetic. This file includes itself once for each precision.
 */
#ifndef REAL

#include "simd.h"

#define BLOCK 128
#define VECTOR_BYTES 32
/* Tiles that fill 16 vector registers, and hide the latency of a multiply-add. */
#define MIX_ROWS 5
#define DOT_ROWS 3
#define DOT_COLUMNS 4
#define LANES (VECTOR_BYTES / (int)sizeof(REAL))
/* A tile that overhangs repeats the last line. */
#define AT_MOST_LAST(index, count) ((index) < (count) ? (index) : (count) - 1)

INLINE ptrdiff_t dots_width(ptrdiff_t n_right) {
    return (n_right + DOT_COLUMNS - 1) / DOT_COLUMNS * DOT_COLUMNS;
}

/* The size of the `sums` that add_dots needs. */
INLINE ptrdiff_t dots_bytes(ptrdiff_t n_left, ptrdiff_t n_right) {
    return (n_left + DOT_ROWS) * dots_width(n_right) * VECTOR_BYTES;
}

#define REAL float
#define NAMED(name) name##_float
#include "basis_products.h"
#undef REAL
#undef NAMED
#define REAL double
#define NAMED(name) name##_double
#include "basis_products.h"
#undef REAL
#undef NAMED

#else

/* out[j] = sum over k of factors[j, k] lines[k] */
static CLONES void NAMED(mix_lines)(const REAL *restrict factors, ptrdiff_t n_out,
                                    const REAL *restrict lines, ptrdiff_t n_lines,
                                    REAL *restrict out) {
    for (ptrdiff_t j = 0; j < n_out; j += MIX_ROWS) {
        const REAL *rows[MIX_ROWS];
        for (int r = 0; r < MIX_ROWS; r++) rows[r] = factors + AT_MOST_LAST(j + r, n_out) * n_lines;
        for (int i = 0; i < BLOCK; i += 2 * LANES) {
            REAL tile[MIX_ROWS][2][LANES] = {{{0}}};
            for (ptrdiff_t k = 0; k < n_lines; k++)
                for (int r = 0; r < MIX_ROWS; r++)
                    for (int c = 0; c < 2; c++) {
#pragma omp simd
                        for (int l = 0; l < LANES; l++)
                            tile[r][c][l] += rows[r][k] * lines[k * BLOCK + i + c * LANES + l];
                    }
            for (int r = 0; r < MIX_ROWS; r++)
                for (int c = 0; c < 2; c++) {
                    REAL *target = out + AT_MOST_LAST(j + r, n_out) * BLOCK + i + c * LANES;
#pragma omp simd
                    for (int l = 0; l < LANES; l++) target[l] = tile[r][c][l];
                }
        }
    }
}

/* sums[j, k, :] gains LANES parts of the dot product of left[j] and right[k].
 * Its sides are padded to whole tiles. If `lower`, tiles above the diagonal are skipped. */
static CLONES void NAMED(add_dots)(const REAL *restrict left, ptrdiff_t n_left,
                                   const REAL *restrict right, ptrdiff_t n_right, int lower,
                                   REAL *restrict sums) {
    ptrdiff_t width = dots_width(n_right);
    for (ptrdiff_t j = 0; j < n_left; j += DOT_ROWS)
        for (ptrdiff_t k = 0; k < n_right && !(lower && k >= j + DOT_ROWS); k += DOT_COLUMNS) {
            const REAL *rows[DOT_ROWS], *columns[DOT_COLUMNS];
            REAL tile[DOT_ROWS][DOT_COLUMNS][LANES] = {{{0}}};
            for (int r = 0; r < DOT_ROWS; r++) rows[r] = left + AT_MOST_LAST(j + r, n_left) * BLOCK;
            for (int c = 0; c < DOT_COLUMNS; c++)
                columns[c] = right + AT_MOST_LAST(k + c, n_right) * BLOCK;
            for (int i = 0; i < BLOCK; i += LANES)
                for (int c = 0; c < DOT_COLUMNS; c++)
                    for (int r = 0; r < DOT_ROWS; r++) {
#pragma omp simd
                        for (int l = 0; l < LANES; l++)
                            tile[r][c][l] += rows[r][i + l] * columns[c][i + l];
                    }
            for (int r = 0; r < DOT_ROWS; r++)
                for (int c = 0; c < DOT_COLUMNS; c++) {
                    REAL *target = sums + ((j + r) * width + k + c) * LANES;
#pragma omp simd
                    for (int l = 0; l < LANES; l++) target[l] += tile[r][c][l];
                }
        }
}

/* Move the finished dot products from `sums`, which is left zero, into out[j, k]. */
INLINE void NAMED(take_dots)(REAL *restrict sums, ptrdiff_t n_left, ptrdiff_t n_right,
                             double *restrict out) {
    for (ptrdiff_t j = 0; j < n_left; j++)
        for (ptrdiff_t k = 0; k < n_right; k++) {
            const REAL *parts = sums + (j * dots_width(n_right) + k) * LANES;
            double total = 0;
            for (int l = 0; l < LANES; l++) total += parts[l];
            out[j * n_right + k] = total;
        }
    memset(sums, 0, dots_bytes(n_left, n_right));
}

#endif
