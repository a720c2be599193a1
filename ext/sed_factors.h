/* Factor analysis of many covariances side by side.

A covariance is kept as C = diag(own) + left right', and need not be formed: that makes the cost
linear in the bands. The result is D and L, such that diag(D) + L L' is close to C. */
#ifndef PHOTZPLUG_SED_FACTORS_H
#define PHOTZPLUG_SED_FACTORS_H

#include "sed.h"

#define LEAST_VARIANCE 1e-5
#define COLUMNS_AT_ONCE 8

typedef float Floats[LANES];
typedef double Doubles[LANES]; /* the amplitude's variance is 1e4 times the least of the others */

typedef struct {
    int n_bands, n_terms, rank;
    Floats *left, *right; /* (bands, terms) */
    Floats *own;          /* (bands) */
    Floats *factors;      /* (bands, 1 + rank): D, then L */
    Doubles *room;        /* (bands (1 + 2 rank) + terms rank) */
} Analysis;

/* Puts `size` numbers of up to LANES rows, `stride` apart, into lanes. The last one pads. */
INLINE void into_lanes(const float *rows, ptrdiff_t n, ptrdiff_t stride, ptrdiff_t size,
                       Floats *restrict lanes) {
    for (ptrdiff_t i = 0; i < LANES; i++) {
        const float *row = rows + (i < n ? i : n - 1) * stride;
        for (ptrdiff_t j = 0; j < size; j++) lanes[j][i] = row[j];
    }
}

/* out = x S for one band. The n rows of S have `width` entries: a multiple of COLUMNS_AT_ONCE. */
CLONES static void times_spread(const Floats *x, const float *spread, ptrdiff_t n, ptrdiff_t width,
                                Floats *restrict out) {
    for (ptrdiff_t first = 0; first < n; first += COLUMNS_AT_ONCE) {
        Floats sum[COLUMNS_AT_ONCE];
        EACH_LANE UNROLLED for (int k = 0; k < COLUMNS_AT_ONCE; k++) sum[k][i] = 0;
        ptrdiff_t j = 0;
        do EACH_LANE UNROLLED for (int k = 0; k < COLUMNS_AT_ONCE; k++)
            sum[k][i] += x[j][i] * spread[j * width + first + k];
        while (++j < n);
        UNROLLED for (int k = 0; k < COLUMNS_AT_ONCE; k++)
            if (first + k < n) EACH_LANE out[first + k][i] = sum[k][i];
    }
}

INLINE void out_of_lanes(const Floats *lanes, ptrdiff_t n, ptrdiff_t size, float *restrict rows) {
    for (ptrdiff_t i = 0; i < LANES && i < n; i++)
        for (ptrdiff_t j = 0; j < size; j++) rows[i * size + j] = lanes[j][i];
}

/* The sum over j of x[j stride] times row j of y, whose rows have `rank` entries. */
INLINE void combine(const int rank, ptrdiff_t n, const Floats *x, ptrdiff_t stride,
                    const Doubles *y, Doubles *restrict out) {
    Doubles sum[HIGH_RANK];
    EACH_LANE UNROLLED for (int p = 0; p < rank; p++) sum[p][i] = 0;
    ptrdiff_t j = 0;
    do EACH_LANE UNROLLED for (int p = 0; p < rank; p++)
        sum[p][i] += x[j * stride][i] * y[j * rank + p][i];
    while (++j < n);
    EACH_LANE UNROLLED for (int p = 0; p < rank; p++) out[p][i] = sum[p][i];
}

/* Solves x by row p of a Cholesky `root`, whose diagonal holds inverses. */
INLINE void substitute(int p, const Doubles *root, Doubles *x) {
    for (int q = 0; q < p; q++) EACH_LANE x[p][i] -= root[AT(p, q)][i] * x[q][i];
    EACH_LANE x[p][i] *= root[AT(p, p)][i];
}

/* One step of parameter-expanded EM (Liu, Rubin & Wu 1998). With W = L / D it comes to
L <- C W R^-T, where R R' = I + W' (L + C W). */
INLINE void improve(const int rank, const Analysis *a, const Doubles *total_variance) {
    const ptrdiff_t n = a->n_bands, m = a->n_terms;
    Doubles *w = a->room + n, *cw = w + n * rank, *projected = cw + n * rank;
    Doubles root[AT(HIGH_RANK, 0)] = {{0}};
    for (ptrdiff_t b = 0; b < n; b++) {
        const Floats *factors = a->factors + b * (1 + rank);
        for (int p = 0; p < rank; p++)
            EACH_LANE w[b * rank + p][i] = factors[1 + p][i] / factors[0][i];
    }
    for (ptrdiff_t k = 0; k < m; k++) combine(rank, n, a->right + k, m, w, projected + k * rank);
    for (ptrdiff_t b = 0; b < n; b++) {
        Doubles *own_w = w + b * rank, *own_cw = cw + b * rank, both;
        combine(rank, m, a->left + b * m, 1, projected, own_cw);
        for (int p = 0; p < rank; p++) {
            EACH_LANE own_cw[p][i] += a->own[b][i] * own_w[p][i];
            EACH_LANE both[i] = own_cw[p][i] + a->factors[b * (1 + rank) + 1 + p][i];
            for (int q = 0; q <= p; q++) EACH_LANE root[AT(p, q)][i] += both[i] * own_w[q][i];
        }
    }
    for (int p = 0; p < rank; p++) {
        Doubles *row = root + AT(p, 0);
        for (int q = 0; q < p; q++) {
            substitute(q, root, row);
            EACH_LANE row[p][i] -= row[q][i] * row[q][i];
        }
        EACH_LANE row[p][i] = 1 / sqrt(1 + fabs(row[p][i]));
    }
    for (ptrdiff_t b = 0; b < n; b++) {
        Doubles *loadings = cw + b * rank, rest;
        Floats *factors = a->factors + b * (1 + rank);
        EACH_LANE rest[i] = total_variance[b][i];
        for (int p = 0; p < rank; p++) {
            substitute(p, root, loadings);
            EACH_LANE factors[1 + p][i] = loadings[p][i];
            EACH_LANE rest[i] -= loadings[p][i] * loadings[p][i];
        }
        EACH_LANE factors[0][i] = rest[i] > LEAST_VARIANCE ? rest[i] : LEAST_VARIANCE;
    }
}

/* Entry (p, q) of C. */
INLINE void entry_of(const Analysis *a, ptrdiff_t p, ptrdiff_t q, double *restrict out) {
    const Floats *left = a->left + p * a->n_terms, *right = a->right + q * a->n_terms;
    Doubles sum;
    EACH_LANE sum[i] = p == q ? a->own[p][i] : 0;
    ptrdiff_t k = 0;
    do EACH_LANE sum[i] += (double)left[k][i] * right[k][i];
    while (++k < a->n_terms);
    EACH_LANE out[i] = sum[i];
}

CLONES static void lower_triangle(const Analysis *a, Floats *restrict out) {
    for (ptrdiff_t p = 0; p < a->n_bands; p++)
        for (ptrdiff_t q = 0; q <= p; q++) {
            Doubles entry;
            entry_of(a, p, q, entry);
            EACH_LANE out[AT(p, q)][i] = entry[i];
        }
}

CLONES static void analyse(const Analysis *a, int n_steps) {
    Doubles *variance = a->room;
    for (ptrdiff_t b = 0; b < a->n_bands; b++) entry_of(a, b, b, variance[b]);
    for (int step = 0; step < n_steps; step++) {
        if (a->rank == LOW_RANK) improve(LOW_RANK, a, variance);
        else improve(HIGH_RANK, a, variance);
    }
}

#endif
