/* Wiener filtering of SIDE_BY_SIDE sources at once, each by its own Cholesky factor. */
#ifndef PHOTZPLUG_MIXTURE_DENOISE_H
#define PHOTZPLUG_MIXTURE_DENOISE_H

#include "simd.h"

#define SIDE_BY_SIDE 8
#define BAND_GROUP 6 /* rows of the factor that share each pass over the earlier ones */
#define EACH_SOURCE _Pragma("omp simd") for (int i = 0; i < SIDE_BY_SIDE; i++)
#define EACH_OF_GROUP _Pragma("GCC unroll 6") for (int k = 0; k < BAND_GROUP; k++)

typedef double Cell[SIDE_BY_SIDE];

/* x = C (C + diag(variance))^-1 x, for d bands. An infinite variance, with an x of 0, is a gap.
   `factor` is room for d + BAND_GROUP + 1 rows of d cells. */
CLONES static void filter_sources(Cell *restrict x, const Cell *restrict variance,
                                  const double *restrict covariance, Cell *restrict factor,
                                  ptrdiff_t d) {
    Cell *inverse = factor + (d + BAND_GROUP) * d; /* of the diagonal */
    /* Row d of the factor is the forward substitution of x. */
    for (ptrdiff_t first = 0; first <= d; first += BAND_GROUP) {
        Cell *rows = factor + first * d;
        for (ptrdiff_t b = 0; b < first + BAND_GROUP && b < d; b++) {
            const Cell *earlier = factor + b * d;
            Cell total[BAND_GROUP];
            EACH_OF_GROUP {
                const double entry = first + k < d ? covariance[(first + k) * d + b] : 0;
                const double of_x = first + k == d;
                EACH_SOURCE total[k][i] = entry + of_x * x[b][i];
            }
            for (ptrdiff_t c = 0; c < b; c++)
                EACH_OF_GROUP EACH_SOURCE total[k][i] -= rows[k * d + c][i] * earlier[c][i];
            EACH_OF_GROUP if (first + k == b)
                EACH_SOURCE inverse[b][i] = 1 / sqrt(total[k][i] + variance[b][i]);
            EACH_OF_GROUP EACH_SOURCE rows[k * d + b][i] = total[k][i] * inverse[b][i];
        }
    }
    Cell *solution = factor + d * d;
    for (ptrdiff_t a = d - 1; a >= 0; a--) {
        Cell own;
        EACH_SOURCE solution[a][i] = own[i] = solution[a][i] * inverse[a][i];
        for (ptrdiff_t c = 0; c < a; c++) EACH_SOURCE solution[c][i] -= factor[a * d + c][i] * own[i];
    }
    memset(x, 0, d * sizeof *x);
    for (ptrdiff_t b = 0; b < d; b++)
        for (ptrdiff_t a = 0; a < d; a++) EACH_SOURCE x[a][i] += covariance[b * d + a] * solution[b][i];
}

#endif
