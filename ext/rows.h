/* Vectorised loops over one row of a P(z) table. */
#ifndef PHOTZPLUG_ROWS_H
#define PHOTZPLUG_ROWS_H

#include "simd.h"

/* Densities below this are stored as zero: denormal floats are a hundred times slower. */
#define NEGLIGIBLE 1e-30f

INLINE float plus(float a, float b) { return a + b; }

#define RUN 16 /* the widest vector */
#define EACH_LANE _Pragma("omp simd") for (int lane = 0; lane < RUN; lane++)

/* Sets `result` to TERM, an expression in i, folded by `with` over 0 <= i < n. It keeps two
   vectors of partial results: with one, each step would wait for the step before. The last vector
   ends with the row, and leaves out the lanes that were already folded. */
#define FOLD(result, with, start, n, TERM)                                                        \
    do {                                                                                          \
        float even[RUN], odd[RUN], half[8], quarter[4];                                           \
        ptrdiff_t at = 0;                                                                         \
        if ((n) < RUN) {                                                                          \
            result = start;                                                                       \
            for (ptrdiff_t i = 0; i < (n); i++) result = with(TERM, result);                      \
            break;                                                                                \
        }                                                                                         \
        EACH_LANE even[lane] = odd[lane] = start;                                                 \
        for (; at + 2 * RUN <= (n); at += 2 * RUN) {                                              \
            FOLD_VECTOR(even, with, at, TERM, 1) FOLD_VECTOR(odd, with, at + RUN, TERM, 1)        \
        }                                                                                         \
        if (at + RUN <= (n)) FOLD_VECTOR(even, with, at, TERM, 1)                                 \
        const int done = RUN - (int)((n) % RUN);                                                  \
        FOLD_VECTOR(odd, with, (n) - RUN, TERM, lane >= done)                                     \
        EACH_LANE even[lane] = with(even[lane], odd[lane]);                                       \
        _Pragma("omp simd") for (int k = 0; k < 8; k++) half[k] = with(even[k], even[k + 8]);     \
        _Pragma("omp simd") for (int k = 0; k < 4; k++) quarter[k] = with(half[k], half[k + 4]);  \
        result = with(with(quarter[0], quarter[2]), with(quarter[1], quarter[3]));                \
    } while (0)
#define FOLD_VECTOR(partial, with, first, TERM, COUNTS)                                           \
    EACH_LANE {                                                                                   \
        const ptrdiff_t i = (first) + lane;                                                       \
        const float before = partial[lane], after = with(TERM, before);                           \
        partial[lane] = (COUNTS) ? after : before;                                                \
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

/* A banded matrix times p. Each run of the output draws on the nodes of p from first[run]. They are
   taken in pairs, so p has a spare node, and `out` has room for whole runs. */
CLONES static void row_resample(const float *restrict p, const int32_t *first,
                                const int32_t *starts, const float *restrict factors,
                                float *restrict out, ptrdiff_t n_runs) {
    for (ptrdiff_t run = 0; run < n_runs; run++, out += RUN) {
        float even[RUN], odd[RUN];
        const float *source = p + first[run], *row = factors + RUN * (ptrdiff_t)starts[run];
        EACH_LANE even[lane] = odd[lane] = 0.0f;
        for (int count = starts[run + 1] - starts[run]; count > 0; count -= 2) {
            EACH_LANE even[lane] += source[0] * row[lane];
            EACH_LANE odd[lane] += source[1] * row[RUN + lane];
            source += 2, row += 2 * RUN;
        }
        EACH_LANE out[lane] = even[lane] + odd[lane];
    }
}

/* On whole vectors of 8 nodes. Where it is cut shows after tempering, so saved models rely on it. */
CLONES static void row_add_gaussian(float *restrict p, const float *restrict x, float height,
                                    float mean, float sigma, ptrdiff_t n_vectors) {
    float curvature = -0.5f * LOG2_E / (sigma * sigma);
    for (ptrdiff_t left = 8 * n_vectors; left > 0; left -= RUN, p += RUN, x += RUN) EACH_LANE {
        float offset = x[lane] - mean, term = height * lifted_exp2(curvature * offset * offset, 0);
        p[lane] += lane < (int)left ? term : 0.0f;
    }
}

INLINE int run_reaches(const float *restrict p, float level) {
    int32_t found[8];
    uint64_t any[4];
#pragma omp simd
    for (int k = 0; k < 8; k++) found[k] = -(larger(p[k], p[k + 8]) >= level);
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
#pragma omp simd
        for (int k = 0; k < 8; k++)
            a[k] = steps[k] * (p[k] + p[k + 1]) + steps[k + 8] * (p[k + 8] + p[k + 9]);
        for (int k = 0; k < 4; k++) a[k] += a[k + 4];
        cdf[i + RUN] = total += 0.5f * ((a[0] + a[2]) + (a[1] + a[3]));
    }
}

/* Twice the integral over one step of a piecewise-linear density, where it is at least `level`. */
INLINE float step_above(const float *p, float step, float level) {
    float low = smaller(p[0], p[1]), high = larger(p[0], p[1]);
    float crossed = larger(high - level, 0.0f) / larger(high - low, NEGLIGIBLE);
    return step * (low >= level ? 1.0f : crossed) * (high + larger(low, level));
}

CLONES static float row_mass_above(const float *restrict p, const float *restrict steps,
                                   float level, ptrdiff_t n_steps) {
    float mass;
    FOLD(mass, plus, 0.0f, n_steps, step_above(p + i, steps[i], level));
    return 0.5f * mass;
}

INLINE float step_crossing(const float *p, float step, float level) {
    float low = smaller(p[0], p[1]), high = larger(p[0], p[1]);
    return (low < level && level <= high ? step : 0.0f) / larger(high - low, NEGLIGIBLE);
}

/* How fast `row_mass_above` falls as the level rises. */
CLONES static float row_mass_slope(const float *restrict p, const float *restrict steps,
                                   float level, ptrdiff_t n_steps) {
    float width;
    FOLD(width, plus, 0.0f, n_steps, step_crossing(p + i, steps[i], level));
    return level * width;
}

/* The integral of a piecewise-linear density. */
CLONES static float row_mass(const float *restrict p, const float *restrict steps,
                             ptrdiff_t n_steps) {
    float mass;
    FOLD(mass, plus, 0.0f, n_steps, steps[i] * (p[i] + p[i + 1]));
    return 0.5f * mass;
}

#endif
