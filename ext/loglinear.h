/* The terms of densities whose logarithm is linear in some weights. */
#ifndef PHOTZPLUG_LOGLINEAR_H
#define PHOTZPLUG_LOGLINEAR_H

#include "simd.h"

#define LEAST_PRIOR 1e-12f

CLONES static void prior_term(const float *restrict prior, float *restrict out, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = fast_log(larger(prior[i], LEAST_PRIOR));
}

/* ln(p / (prior + doubt) + floor) */
CLONES static void evidence_term(const float *restrict p, const float *restrict prior, float doubt,
                                 float floor, float *restrict out, ptrdiff_t n) {
    const float least = larger(doubt, LEAST_PRIOR);
    for (ptrdiff_t i = 0; i < n; i++) out[i] = fast_log(p[i] / (prior[i] + least) + floor);
}

/* out = base + the sum of w[j] times term j, four terms to a pass. */
CLONES static void add_terms(const float *base, const float *terms, ptrdiff_t stride,
                             const float *w, ptrdiff_t n_terms, float *out, ptrdiff_t n) {
    for (; n_terms > 0; n_terms -= 4, terms += 4 * stride, w += 4, base = out) {
        const float *a = terms, *b = a + (n_terms > 1) * stride, *c = b + (n_terms > 2) * stride;
        const float *d = c + (n_terms > 3) * stride;
        const float wa = w[0], wb = n_terms > 1 ? w[1] : 0, wc = n_terms > 2 ? w[2] : 0;
        const float wd = n_terms > 3 ? w[3] : 0;
#pragma omp simd
        for (ptrdiff_t i = 0; i < n; i++)
            out[i] = (base[i] + wa * a[i] + wb * b[i]) + (wc * c[i] + wd * d[i]);
    }
}

#define N_SHAPE_TERMS 5

/* With u = p / peak and c = cdf - 1/2: ln u, u, c, c^2 and c^3, the last two scaled to match. */
CLONES static void shape_terms(const float *restrict p, const float *restrict prior,
                               const float *restrict weights, float floor, float peak,
                               float *restrict out, ptrdiff_t stride, ptrdiff_t n) {
    float *restrict c = out + 2 * stride;
    float total = -0.5f, scale = 1.0f / peak;
    ptrdiff_t i = 0;
    /* Sums within a group of four do not wait for the running total. */
    for (; i + 4 <= n; i += 4) {
        float one = p[i] * weights[i], two = one + p[i + 1] * weights[i + 1];
        float three = two + p[i + 2] * weights[i + 2], four = three + p[i + 3] * weights[i + 3];
        c[i] = total + one, c[i + 1] = total + two, c[i + 2] = total + three;
        c[i + 3] = total += four;
    }
    for (; i < n; i++) c[i] = total += p[i] * weights[i];
#pragma omp simd
    for (i = 0; i < n; i++) {
        float u = scale * (p[i] + floor * larger(prior[i], LEAST_PRIOR));
        float middle = c[i] - 0.5f * p[i] * weights[i];
        out[i] = fast_log(u);
        out[stride + i] = u;
        c[i] = middle;
        out[3 * stride + i] = 4.0f * middle * middle;
        out[4 * stride + i] = middle * (12.0f * middle * middle - 1.8f);
    }
}

/* Centres a term on its mean under `mass`, and keeps mass times the centred term. */
CLONES static void centre_term(float *restrict term, const float *restrict mass, float mean,
                               float *restrict weighted, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) weighted[i] = mass[i] * (term[i] -= mean);
}

#endif
