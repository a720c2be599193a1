/* Vectorised loops over one row of a P(z) table. */
#ifndef PHOTZPLUG_ROWS_H
#define PHOTZPLUG_ROWS_H

#include "simd.h"

/* Densities below this are stored as zero: denormal floats are a hundred times slower. */
#define NEGLIGIBLE 1e-30f

INLINE float plus(float a, float b) { return a + b; }

/* Sets `result` to TERM, an expression in i, folded by `with` over 0 <= i < n. It keeps four
   vectors of partial results: with one, each step would wait for the step before. */
#define FOLD(result, with, start, n, TERM)                                                        \
    do {                                                                                          \
        float a0[8], a1[8], a2[8], a3[8], rest = start;                                           \
        ptrdiff_t at = 0;                                                                         \
        EACH_LANE a0[lane] = a1[lane] = a2[lane] = a3[lane] = start;                              \
        for (; at + 32 <= (n); at += 32) {                                                        \
            FOLD_VECTOR(a0, with, at, TERM) FOLD_VECTOR(a1, with, at + 8, TERM)                   \
            FOLD_VECTOR(a2, with, at + 16, TERM) FOLD_VECTOR(a3, with, at + 24, TERM)             \
        }                                                                                         \
        for (; at + 8 <= (n); at += 8) FOLD_VECTOR(a0, with, at, TERM)                            \
        for (ptrdiff_t i = at; i < (n); i++) rest = with(TERM, rest);                             \
        EACH_LANE a0[lane] = with(with(a0[lane], a1[lane]), with(a2[lane], a3[lane]));            \
        for (int lane = 0; lane < 4; lane++) a0[lane] = with(a0[lane], a0[lane + 4]);             \
        result = with(with(with(a0[0], a0[2]), with(a0[1], a0[3])), rest);                        \
    } while (0)
#define EACH_LANE _Pragma("omp simd") for (int lane = 0; lane < 8; lane++)
#define FOLD_VECTOR(partial, with, first, TERM)                                                   \
    EACH_LANE {                                                                                   \
        ptrdiff_t i = (first) + lane;                                                             \
        partial[lane] = with(TERM, partial[lane]);                                                \
    }

#define LOG2_E 1.44269504f
#define LEAST_EXPONENT (-60.0f * LOG2_E)

/* 2^(x + lift) for x <= 0, to a relative error of 2e-7. Zero below LEAST_EXPONENT and for NaN. */
INLINE float lifted_exp2(float x, int lift) {
    const float rounder = 12582912.0f + lift; /* adding it leaves an integer in the low bits */
    float clamped = larger(x, LEAST_EXPONENT), shifted = clamped + rounder;
    float r = clamped - (shifted - rounder), r2 = r * r;
    float series = (1.0f + r * 0.693146978f) + r2 * ((0.240222421f + r * 0.0555073375f)
                   + r2 * (0.00967151287f + r * 0.00132647239f));
    float value = float_of_bits(bits_of_float(series) + (bits_of_float(shifted) << 23));
    return x > LEAST_EXPONENT ? value : 0.0f;
}

CLONES static float row_dot(const float *restrict a, const float *restrict b, ptrdiff_t n) {
    float sum;
    FOLD(sum, plus, 0.0f, n, a[i] * b[i]);
    return sum;
}

CLONES static float row_max(const float *restrict a, ptrdiff_t n) {
    float best;
    FOLD(best, larger, -INFINITY, n, a[i]);
    return best;
}

CLONES static float row_min(const float *restrict a, ptrdiff_t n) {
    float least;
    FOLD(least, smaller, INFINITY, n, a[i]);
    return least;
}

/* out = p at unit integral; may work in place. With no finite, positive integral: zeros, and 0. */
CLONES static int row_normalise_to(const float *p, const float *restrict weights, float *out,
                                   ptrdiff_t n) {
    float total = row_dot(p, weights, n);
    if (!(total > NEGLIGIBLE && total < INFINITY)) {
        memset(out, 0, n * sizeof *p);
        return 0;
    }
    float scale = 1.0f / total, least = NEGLIGIBLE * total;
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) out[i] = (p[i] > least ? p[i] : 0.0f) * scale;
    return 1;
}

#define row_normalise(p, weights, n) row_normalise_to(p, weights, p, n)

/* p = 2^lift exp(power (ln_p - max ln_p)); may work in place. */
CLONES static void row_exp_from_peak(const float *ln_p, float power, int lift, float *p,
                                     ptrdiff_t n) {
    float peak = row_max(ln_p, n), scale = power * LOG2_E;
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) p[i] = lifted_exp2(scale * (ln_p[i] - peak), lift);
}

CLONES static void row_log(const float *restrict p, float *restrict ln_p, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) ln_p[i] = p[i] > NEGLIGIBLE ? fast_log(p[i]) : -INFINITY;
}

CLONES static void row_multiply(float *restrict p, const float *restrict factor, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) p[i] *= factor[i];
}

/* p *= factor, where a factor of zero still leaves a trace of p to normalise. */
CLONES static void row_weigh(float *restrict p, const float *restrict factor, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) p[i] *= larger(factor[i], 1e-8f);
}

CLONES static void row_scale(float *restrict p, float factor, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) p[i] *= factor;
}

CLONES static void row_add(float *restrict p, const float *restrict other, float factor,
                           ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) p[i] += factor * other[i];
}

CLONES static void row_copy_scaled(const float *restrict p, float factor, float *restrict out,
                                   ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = factor * p[i];
}

CLONES static float row_overlap(const float *restrict a, const float *restrict b,
                                const float *restrict weights, ptrdiff_t n) {
    float sum;
    FOLD(sum, plus, 0.0f, n, smaller(a[i], b[i]) * weights[i]);
    return sum;
}

#define TILE 16

/* A banded matrix times p. Each tile of the output draws on a run of nodes from first[tile].
   `out` has room for whole tiles. */
CLONES static void row_resample(const float *restrict p, const int32_t *first,
                                const int32_t *starts, const float *restrict factors,
                                float *restrict out, ptrdiff_t n_tiles) {
    for (ptrdiff_t tile = 0; tile < n_tiles; tile++, out += TILE) {
        float left[8], right[8];
        const float *source = p + first[tile], *row = factors + TILE * (ptrdiff_t)starts[tile];
        EACH_LANE left[lane] = right[lane] = 0.0f;
        for (ptrdiff_t count = starts[tile + 1] - starts[tile]; count; count--, row += TILE) {
            float value = *source++;
            EACH_LANE left[lane] += value * row[lane];
            EACH_LANE right[lane] += value * row[8 + lane];
        }
        EACH_LANE out[lane] = left[lane];
        EACH_LANE out[8 + lane] = right[lane];
    }
}

/* On whole vectors of 8 nodes. */
CLONES static void row_add_gaussian(float *restrict p, const float *restrict x, float height,
                                    float mean, float sigma, ptrdiff_t n_vectors) {
    float curvature = -0.5f * LOG2_E / (sigma * sigma);
    for (ptrdiff_t i = 0; i < 8 * n_vectors; i++) {
        float offset = x[i] - mean;
        p[i] += height * lifted_exp2(curvature * offset * offset, 0);
    }
}

#define RUN 16

INLINE int run_reaches(const float *restrict p, float level) {
    int32_t found[8];
    uint64_t any[4];
    EACH_LANE found[lane] = -(larger(p[lane], p[lane + 8]) >= level);
    memcpy(any, found, sizeof any);
    return (any[0] | any[1] | any[2] | any[3]) != 0;
}

/* The first node from i on that is at least `level`, or else n. */
CLONES static ptrdiff_t row_next_reaching(const float *restrict p, float level, ptrdiff_t i,
                                          ptrdiff_t n) {
    while (i + RUN <= n && !run_reaches(p + i, level)) i += RUN;
    while (i < n && p[i] < level) i++;
    return i;
}

/* The last node that is at least `level`, or else -1. */
CLONES static ptrdiff_t row_last_reaching(const float *restrict p, float level, ptrdiff_t n) {
    while (n >= RUN && !run_reaches(p + n - RUN, level)) n -= RUN;
    while (n > 0 && p[n - 1] < level) n--;
    return n - 1;
}

/* The integral of a piecewise-linear density up to every RUN-th node. */
CLONES static void row_coarse_cdf(const float *restrict p, const float *restrict steps,
                                  double *restrict cdf, ptrdiff_t n_steps) {
    double total = 0;
    for (ptrdiff_t i = 0; i + RUN <= n_steps; i += RUN, p += RUN, steps += RUN) {
        float a[8];
        EACH_LANE a[lane] = steps[lane] * (p[lane] + p[lane + 1])
                            + steps[lane + 8] * (p[lane + 8] + p[lane + 9]);
        for (int lane = 0; lane < 4; lane++) a[lane] += a[lane + 4];
        cdf[i + RUN] = total += 0.5f * ((a[0] + a[2]) + (a[1] + a[3]));
    }
}

/* The integral of a piecewise-linear density over the region where it is at least `level`. */
CLONES static float row_mass_above(const float *restrict p, const float *restrict steps,
                                   float level, ptrdiff_t n_steps) {
    float mass = 0.0f;
#pragma omp simd reduction(+ : mass)
    for (ptrdiff_t i = 0; i < n_steps; i++) {
        float low = smaller(p[i], p[i + 1]), high = larger(p[i], p[i + 1]);
        float crossed = larger(high - level, 0.0f) / larger(high - low, NEGLIGIBLE);
        float share = low >= level ? 1.0f : crossed;
        mass += steps[i] * share * (high + larger(low, level));
    }
    return 0.5f * mass;
}

#endif
