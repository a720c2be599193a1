/* Vectorised loops of the mixture estimator. Tables are (quantities, n), so loops run over rows. */
#ifndef PHOTZPLUG_MIXTURE_H
#define PHOTZPLUG_MIXTURE_H

#include "simd.h"

#define MAX_BATCH 1024
#define MAX_LN_SIGMA 1.5f

/* h becomes h sigmoid(h), and `slope` its derivative. */
CLONES static void activate(float *restrict h, float *restrict slope, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) {
        float gate = 1.0f / (1.0f + fast_exp(smaller(larger(-h[i], -20.0f), 20.0f)));
        h[i] *= gate;
        slope[i] = gate + h[i] * (1.0f - gate);
    }
}

/* Turns k rows of logits into probabilities, and gives the logarithm of each column's total. */
INLINE void softmax(float *restrict p, float *restrict ln_total, ptrdiff_t k, ptrdiff_t n) {
    float peak[MAX_BATCH], total[MAX_BATCH];
    for (ptrdiff_t i = 0; i < n; i++) peak[i] = p[i], total[i] = 0.0f;
    for (ptrdiff_t j = 1; j < k; j++)
        for (ptrdiff_t i = 0; i < n; i++) peak[i] = larger(peak[i], p[j * n + i]);
    for (ptrdiff_t j = 0; j < k; j++)
        for (ptrdiff_t i = 0; i < n; i++) {
            /* The floor keeps gradients, and their squares, clear of slow denormal floats. */
            p[j * n + i] = fast_exp(larger(p[j * n + i] - peak[i], -20.0f));
            total[i] += p[j * n + i];
        }
    for (ptrdiff_t i = 0; i < n; i++) {
        ln_total[i] = peak[i] + fast_log(total[i]);
        total[i] = 1.0f / total[i];
    }
    for (ptrdiff_t j = 0; j < k; j++)
        for (ptrdiff_t i = 0; i < n; i++) p[j * n + i] *= total[i];
}

/* Adds each basis function's exponent, -|G (x - p)|^2 / 2, to its logit. */
INLINE void add_bases(float *restrict logit, const float *restrict offsets, ptrdiff_t rank,
                      ptrdiff_t size) {
    for (ptrdiff_t r = 0; r < rank; r++)
        for (ptrdiff_t i = 0; i < size; i++)
            logit[i] -= 0.5f * offsets[r * size + i] * offsets[r * size + i];
}

/* `out` has blocks of k rows: logits, means, ln sigmas, then `rank` blocks of G (x - p).
   The first three become weights, means and sigmas. */
CLONES static void to_components(float *restrict out, ptrdiff_t k, ptrdiff_t rank, float min_sigma,
                                 ptrdiff_t n) {
    float ln_total[MAX_BATCH], *sigma = out + 2 * k * n;
    add_bases(out, out + 3 * k * n, rank, k * n);
    softmax(out, ln_total, k, n);
    for (ptrdiff_t i = 0; i < k * n; i++)
        sigma[i] = min_sigma + fast_exp(smaller(sigma[i], MAX_LN_SIGMA));
}

/* Merges each of the k components in `out` into the one of the k in `kept` where it loses least,
   by Runnalls' (2007) bound on the divergence. Total weight, mean and variance are unchanged.
   `out` holds weights, means and sigmas; `kept` weights, means, variances and w ln variance. */
CLONES static void absorb(float *restrict kept, const float *restrict out, ptrdiff_t k,
                          ptrdiff_t n) {
    ptrdiff_t size = k * n;
    float *restrict weight = kept, *restrict mean = kept + size;
    float *restrict variance = kept + 2 * size, *restrict entropy = kept + 3 * size;
    float least[MAX_BATCH], best[MAX_BATCH];
    for (const float *w = out; w < out + size; w += n) {
        const float *m = w + size, *s = w + 2 * size;
        for (ptrdiff_t i = 0; i < n; i++) least[i] = INFINITY, best[i] = 0.0f;
        for (ptrdiff_t j = 0; j < size; j += n)
#pragma omp simd
            for (ptrdiff_t i = 0; i < n; i++) {
                float total = weight[j + i] + w[i], share = w[i] / total, gap = m[i] - mean[j + i];
                float v = share * s[i] * s[i] + (1 - share) * (variance[j + i] + share * gap * gap);
                float cost = total * fast_log(v) - entropy[j + i];
                best[i] = cost < least[i] ? (float)j : best[i];
                least[i] = smaller(cost, least[i]);
            }
        for (ptrdiff_t i = 0; i < n; i++) {
            ptrdiff_t j = (ptrdiff_t)best[i] + i;
            float share = w[i] / (weight[j] + w[i]), gap = m[i] - mean[j];
            weight[j] += w[i];
            mean[j] += share * gap;
            variance[j] = share * s[i] * s[i] + (1 - share) * (variance[j] + share * gap * gap);
            entropy[j] += least[i];
        }
    }
}

/* Starts `absorb`'s table from one member's components. */
CLONES static void start_kept(float *restrict kept, const float *restrict out, ptrdiff_t size) {
    memcpy(kept, out, 2 * size * sizeof *kept);
    for (ptrdiff_t i = 0; i < size; i++) {
        kept[2 * size + i] = out[2 * size + i] * out[2 * size + i];
        kept[3 * size + i] = out[i] * fast_log(kept[2 * size + i]);
    }
}

/* Gives the mean of -ln p(y), less ln sqrt(2 pi), and replaces `out` by its gradient. */
CLONES static float to_gradient(float *restrict out, const float *restrict y, float *restrict share,
                                ptrdiff_t k, ptrdiff_t rank, float min_sigma, ptrdiff_t n) {
    float ln_gates[MAX_BATCH], ln_joint[MAX_BATCH], loss = 0.0f, per_row = 1.0f / n;
    ptrdiff_t size = k * n;
    float *mean = out + size, *width = out + 2 * size, *offsets = out + 3 * size;
    add_bases(out, offsets, rank, size);
    for (ptrdiff_t j = 0; j < size; j += n)
#pragma omp simd
        for (ptrdiff_t i = 0; i < n; i++) {
            float free = fast_exp(smaller(larger(width[j + i], -20.0f), MAX_LN_SIGMA));
            float precision = 1.0f / (min_sigma + free), pull = (y[i] - mean[j + i]) * precision;
            share[j + i] = out[j + i] - 0.5f * pull * pull + fast_log(precision);
            mean[j + i] = -pull * precision;
            free = width[j + i] < MAX_LN_SIGMA ? free : 0.0f;
            width[j + i] = (1.0f - pull * pull) * precision * free;
        }
    softmax(out, ln_gates, k, n);
    softmax(share, ln_joint, k, n);
#pragma omp simd
    for (ptrdiff_t i = 0; i < size; i++) {
        float weight = share[i] > 1e-8f ? per_row * share[i] : 0.0f;
        out[i] = per_row * out[i] - weight;
        mean[i] *= weight;
        width[i] *= weight;
    }
    for (ptrdiff_t r = 0; r < rank; r++)
#pragma omp simd
        for (ptrdiff_t i = 0; i < size; i++) offsets[r * size + i] *= -out[i];
#pragma omp simd reduction(+ : loss)
    for (ptrdiff_t i = 0; i < n; i++) loss += ln_gates[i] - ln_joint[i];
    return loss * per_row;
}

/* Updates Adam's moments with the gradient, which becomes the step's direction. */
CLONES static void adam_direction(float *restrict gradient, float *restrict first,
                                  float *restrict second, float first_rate, float second_rate,
                                  ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) {
        float g = fabsf(gradient[i]) > 1e-12f ? gradient[i] : 1e-12f; /* no denormals */
        first[i] += first_rate * (g - first[i]);
        second[i] += second_rate * (g * g - second[i]);
        gradient[i] = smaller(larger(first[i] / (sqrtf(second[i]) + 1e-7f), -1.0f), 1.0f);
    }
}

/* Gram-Schmidt on the rows of a square matrix. */
CLONES static void orthonormalise(float *q, ptrdiff_t n) {
    for (ptrdiff_t a = 0; a < n; a++) {
        float *row = q + a * n, norm = 1e-30f;
#pragma omp simd reduction(+ : norm)
        for (ptrdiff_t i = 0; i < n; i++) norm += row[i] * row[i];
        norm = 1.0f / sqrtf(norm);
        for (ptrdiff_t i = 0; i < n; i++) row[i] = fabsf(row[i] * norm) > 1e-9f ? row[i] * norm : 0;
        for (float *later = row + n; later < q + n * n; later += n) {
            float overlap = 0.0f;
#pragma omp simd reduction(+ : overlap)
            for (ptrdiff_t i = 0; i < n; i++) overlap += row[i] * later[i];
#pragma omp simd
            for (ptrdiff_t i = 0; i < n; i++) later[i] -= overlap * row[i];
        }
    }
}

#endif
