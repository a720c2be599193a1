/* The likelihood by Cholesky's decomposition, which is quicker with few bands.

A dense block holds the bands' means, and then the lower triangle of their covariance. */
#ifndef PHOTZPLUG_SED_DENSE_H
#define PHOTZPLUG_SED_DENSE_H

#include "sed.h"

#define LEAST_PIVOT 1e-6f /* in case of rounding */

INLINE size_t dense_size(const Tables *t) { return (t->n_bands + AT(t->n_bands, 0)) * LANES; }

/* Writes `n` blocks of factors as dense ones. */
CLONES static void expand(const Tables *t, const float *factors, int n, float *restrict dense) {
    const int width = (2 + t->rank) * LANES;
    EACH_BLOCK for (int p = 0; p < t->n_bands; p++) {
        const float *block = factors + c * block_size(t), *band = block + p * width;
        float *out = dense + c * dense_size(t);
        EACH_LANE out[p * LANES + i] = band[i];
        for (int q = 0; q <= p; q++) {
            float *entry = out + (t->n_bands + AT(p, q)) * LANES;
            EACH_LANE entry[i] = p == q ? band[LANES + i] : 0;
            for (int r = 2 * LANES; r < width; r += LANES)
                EACH_LANE entry[i] += band[r + i] * block[q * width + r + i];
        }
    }
}

/* A block's residuals, and the variance of their noise. */
typedef struct {
    float y[DENSE_BANDS][LANES], noise[DENSE_BANDS][LANES];
} Residuals;

/* C = L D L', for `n` bands, which must be a constant so that all of it can be unrolled. */
INLINE void decompose(const int n, const float *restrict block, const ptrdiff_t *restrict entries,
                      const Residuals *restrict r, Sums *restrict sums) {
    float c[AT(DENSE_BANDS, 0)][LANES], l[AT(DENSE_BANDS, 0)][LANES];
    float y[DENSE_BANDS][LANES], inverse[DENSE_BANDS][LANES];
    EACH_LANE {
        float chi2 = 0, product = 1;
        UNROLLED for (int p = 0; p < n; p++) {
            float pivot = block[entries[AT(p, p)] + i] + r->noise[p][i], own = r->y[p][i];
            UNROLLED for (int q = 0; q < p; q++) {
                float entry = block[entries[AT(p, q)] + i];
                UNROLLED for (int k = 0; k < q; k++) entry -= c[k][i] * l[AT(q, k)][i];
                const float factor = l[AT(p, q)][i] = entry * inverse[q][i];
                c[q][i] = entry, pivot -= entry * factor, own -= factor * y[q][i];
            }
            inverse[p][i] = 1 / larger(pivot, LEAST_PIVOT), y[p][i] = own;
            chi2 += own * own * inverse[p][i], product *= inverse[p][i];
            if (p % 4 == 3 || p == n - 1) scale_precision(sums, i, product), product = 1;
        }
        sums->chi2[i] = chi2;
    }
}

/* The copy shows clang that the places do not change from lane to lane. */
INLINE void decompose_each(const int n_bands, const int n, const float *const *blocks,
                           const Source *s, const Residuals *r, Sums *sums) {
    ptrdiff_t entries[AT(DENSE_BANDS, 0)];
    UNROLLED for (int p = 0; p < n_bands; p++)
        UNROLLED for (int q = 0; q <= p; q++) entries[AT(p, q)] = s->entries[AT(p, q)];
    EACH_BLOCK decompose(n_bands, blocks[c], entries, r + c, sums + c);
}

/* As `score_batch`, for dense blocks. */
INLINE void score_dense(const int n, const float *const *blocks, const Source *s,
                        float freedom, float *restrict ln_likelihood, float *restrict misfit) {
    const int anchor = s->anchor * LANES;
    Sums sums[BATCH];
    Residuals r[BATCH];
    begin(n, sums);
    for (int j = 0; j < s->n_strong; j++) {
        const float ln_flux = s->ln_scale[j], noise = s->ratio[j];
        EACH_BLOCK {
            const float *restrict own = blocks[c] + s->band[j] * LANES;
            const float *restrict base = blocks[c] + anchor;
            float y[LANES]; /* plainly apart from the block */
            EACH_LANE y[i] = ln_flux - own[i] + base[i];
            EACH_LANE r[c].y[j][i] = y[i];
            EACH_LANE r[c].noise[j][i] = noise;
        }
    }
    for (int j = s->n_strong; j < s->n_observed; j++) {
        Chords chords;
        draw_chords(n, blocks, s->band[j] * LANES, anchor, s->ln_scale[j], s->ratio[j], &chords);
        EACH_BLOCK EACH_LANE {
            float error = gap_of(&chords, c, i) / rise_of(&chords, c, i);
            r[c].y[j][i] = (chords.flux - chords.model[c][i]) * error;
            scale_precision(sums + c, i, r[c].noise[j][i] = error * error);
        }
    }
#define WITH(bands) case bands: decompose_each(bands, n, blocks, s, r, sums); break;
    switch (s->n_observed) {
        WITH(1) WITH(2) WITH(3) WITH(4) WITH(5) WITH(6) WITH(7) WITH(8) WITH(9)
    }
#undef WITH
    finish(n, sums, s, freedom, ln_likelihood, misfit);
}

#endif
