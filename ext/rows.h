/* Vectorised loops over one row of a P(z) table. */
#ifndef PHOTZPLUG_ROWS_H
#define PHOTZPLUG_ROWS_H

#include "simd.h"

/* Densities below this are stored as zero: denormal floats are a hundred times slower. */
#define NEGLIGIBLE 1e-30f

CLONES static float row_dot(const float *restrict a, const float *restrict b, ptrdiff_t n) {
    float sum = 0.0f;
#pragma omp simd reduction(+ : sum)
    for (ptrdiff_t i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

CLONES static float row_max(const float *restrict a, ptrdiff_t n) {
    float best = -INFINITY;
#pragma omp simd reduction(max : best)
    for (ptrdiff_t i = 0; i < n; i++) best = a[i] > best ? a[i] : best;
    return best;
}

/* Scales to unit integral. A row with no finite, positive integral is zeroed and gives 0. */
CLONES static int row_normalise(float *restrict p, const float *restrict weights, ptrdiff_t n) {
    float total = row_dot(p, weights, n);
    if (!(total > NEGLIGIBLE && total < INFINITY)) {
        memset(p, 0, n * sizeof *p);
        return 0;
    }
    float scale = 1.0f / total, least = NEGLIGIBLE * total;
    for (ptrdiff_t i = 0; i < n; i++) p[i] = (p[i] > least ? p[i] : 0.0f) * scale;
    return 1;
}

/* p = exp(power (ln_p - max ln_p)); may work in place. */
CLONES static void row_exp_from_peak(const float *ln_p, float power, float *p, ptrdiff_t n) {
    float peak = row_max(ln_p, n);
#pragma omp simd
    for (ptrdiff_t i = 0; i < n; i++) {
        float exponent = power * (ln_p[i] - peak);
        p[i] = exponent > -60.0f ? fast_exp(exponent) : 0.0f;
    }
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

CLONES static int row_has_negative(const float *restrict p, ptrdiff_t n) {
    int found = 0;
    for (ptrdiff_t i = 0; i < n; i++) found |= p[i] < 0.0f;
    return found;
}

CLONES static float row_overlap(const float *restrict a, const float *restrict b,
                                const float *restrict weights, ptrdiff_t n) {
    float sum = 0.0f;
#pragma omp simd reduction(+ : sum)
    for (ptrdiff_t i = 0; i < n; i++) sum += smaller(a[i], b[i]) * weights[i];
    return sum;
}

/* The integral of a b, over the lower of their two peaks. */
CLONES static float row_agreement(const float *restrict a, const float *restrict b,
                                  const float *restrict weights, ptrdiff_t n) {
    float sum = 0.0f, peak_a = NEGLIGIBLE, peak_b = NEGLIGIBLE;
#pragma omp simd reduction(+ : sum) reduction(max : peak_a, peak_b)
    for (ptrdiff_t i = 0; i < n; i++) {
        sum += larger(a[i], 1e-12f) * larger(b[i], 1e-12f) * weights[i];
        peak_a = a[i] > peak_a ? a[i] : peak_a;
        peak_b = b[i] > peak_b ? b[i] : peak_b;
    }
    return sum / smaller(peak_a, peak_b);
}

#define TILE 16

/* A banded matrix times p. Each tile of the output draws on a run of nodes from first[tile]. */
CLONES static void row_resample(const float *restrict p, const int32_t *first,
                                const int32_t *starts, const float *restrict factors,
                                float *restrict out, ptrdiff_t n) {
    for (ptrdiff_t tile = 0; tile * TILE < n; tile++) {
        float sum[TILE] = {0};
        const float *source = p + first[tile];
        for (ptrdiff_t entry = starts[tile]; entry < starts[tile + 1]; entry++, source++) {
#pragma omp simd
            for (int lane = 0; lane < TILE; lane++) sum[lane] += *source * factors[entry * TILE + lane];
        }
        if (n - tile * TILE >= TILE) memcpy(out + tile * TILE, sum, sizeof sum);
        else memcpy(out + tile * TILE, sum, (n - tile * TILE) * sizeof *out);
    }
}

CLONES static void row_add_gaussian(float *restrict p, const float *restrict x, float height,
                                    float mean, float sigma, ptrdiff_t n) {
    float curvature = -0.5f / (sigma * sigma);
    for (ptrdiff_t i = 0; i < n; i++) {
        float offset = x[i] - mean;
        p[i] += height * fast_exp(larger(curvature * offset * offset, -60.0f));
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
