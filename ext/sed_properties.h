/* Quantities that are linear in a source's true ln fluxes, given its photometry and a redshift.

Here a block is LANES components at one node. A quantity's table has, for each block, a vector for
its mean, its variance, the variance that no photometry reduces, `rank` loadings and then each
band's slope times that band's variance. docs/derived.md has the equations. */
#ifndef PHOTZPLUG_SED_PROPERTIES_H
#define PHOTZPLUG_SED_PROPERTIES_H

#include "sed.h"

#define HUGE_LN 1e4f
#define NEGLIGIBLE 7.0f /* in ln probability, below the best component */

typedef struct {
    int n_quantities, n_blocks; /* at each node */
    const float *slopes;        /* (nodes, blocks, quantities, 3 + rank + bands, LANES) */
} Quantities;

INLINE void condition(const int rank, int n_bands, const float *restrict block,
                      const float *restrict table, const Source *s, const Terms *terms,
                      const float *restrict widening, float *restrict mean,
                      float *restrict variance) {
    const int width = (2 + rank) * LANES;
    const float *anchor = block + s->anchor * width, *slopes = table + (3 + rank) * LANES;
    float h[HIGH_RANK][LANES], m[LANES], v[LANES];
    EACH_LANE {
        m[i] = table[i] - anchor[i], v[i] = table[LANES + i];
        UNROLLED for (int p = 0; p < rank; p++) h[p][i] = table[(3 + p) * LANES + i];
    }
    for (int j = 0; j < s->n_observed; j++) {
        const float *band = block + s->band[j] * width, *slope = slopes + s->band[j] * LANES;
        const float *y = terms->y + j * LANES, *weight = terms->weight + j * LANES;
        EACH_LANE {
            float gain = slope[i] * weight[i];
            m[i] += gain * y[i];
            v[i] -= gain * slope[i];
            UNROLLED for (int p = 0; p < rank; p++) h[p][i] -= gain * band[(2 + p) * LANES + i];
        }
    }
    EACH_LANE {
        UNROLLED for (int p = 0; p < rank; p++) {
            float share = h[p][i] / larger(terms->a[p][p][i], 1.0f);
            m[i] += share * terms->g[p][i];
            v[i] += share * h[p][i];
            UNROLLED for (int q = p + 1; q < rank; q++) h[q][i] -= share * terms->a[q][p][i];
        }
        mean[i] = smaller(larger(m[i], -HUGE_LN), HUGE_LN);
        variance[i] = smaller(larger(v[i], 0.0f) * widening[i] + table[2 * LANES + i], HUGE_LN);
    }
}

/* `work` holds (3 + 2 quantities) vectors for each block. Returns the likeliest component. */
INLINE int infer_at_rank(const int rank, const Tables *t, const Quantities *q, const Source *s,
                         float ln_anchor, int node, Terms *terms, float *restrict work,
                         float *restrict means, float *restrict variances, float *chi2) {
    const int n = q->n_blocks * LANES, size = (3 + rank + t->n_bands) * LANES;
    const size_t first = (size_t)node * q->n_blocks;
    const float last = t->n_magnitudes - 1.001f, per_step = 1 / t->ln_flux_step;
    float *ln_prior = work, *p = work + n, *misfit = work + 2 * n, *found = work + 3 * n;
    float peak = NOTHING, best = NOTHING;
    for (int c = 0; c < q->n_blocks; c++) {
        const float *mean = t->fine + (first + c) * block_size(t) + s->anchor * (2 + rank) * LANES;
        const float *counts = t->ln_counts + (first + c) * t->n_magnitudes * LANES;
        EACH_LANE ln_prior[c * LANES + i] = counts_at(counts, i, (mean[i] - ln_anchor) * per_step, last);
        peak = larger(peak, largest(ln_prior + c * LANES));
    }
    for (int i = 0; i < n; i++)
        ln_prior[i] = i < t->n_components ? floored(ln_prior[i] - peak, t->prior_floor) : NOTHING;

    for (int c = 0; c < q->n_blocks; c++) {
        const float *block = t->fine + (first + c) * block_size(t);
        float widening[LANES];
        score_at_rank(rank, block, s, t->freedom, ln_prior + c * LANES, p + c * LANES,
                      misfit + c * LANES, terms);
        best = larger(best, peak = largest(p + c * LANES));
        if (peak < best - NEGLIGIBLE) continue;
        /* Student's t: a source that fits badly is also less well known. */
        EACH_LANE widening[i] = larger(
            (t->freedom + misfit[c * LANES + i]) / (t->freedom + s->n_observed - 1), 1.0f);
        for (int k = 0; k < q->n_quantities; k++)
            condition(rank, t->n_bands, block,
                      q->slopes + ((first + c) * q->n_quantities + k) * size, s, terms, widening,
                      found + 2 * k * n + c * LANES, found + (2 * k + 1) * n + c * LANES);
    }

    int likeliest_component = 0;
    float sum[LANES] = {0};
    for (int i = 0; i < n; i++) likeliest_component = p[i] == best ? i : likeliest_component;
    for (int c = 0; c < n; c += LANES)
        EACH_LANE sum[i] += p[c + i] = p[c + i] < best - NEGLIGIBLE ? 0 : fast_exp(p[c + i] - best);
    const float per_total = 1 / total(sum);
    for (int k = 0; k < q->n_quantities; k++) {
        const float *mean = found + 2 * k * n, *variance = mean + n;
        const float centre = mean[likeliest_component];
        float shift[LANES] = {0}, square[LANES] = {0};
        for (int c = 0; c < n; c += LANES)
            EACH_LANE {
                /* A block that was skipped holds another source's values, so they must be finite. */
                float gap = mean[c + i] - centre;
                shift[i] += p[c + i] * gap;
                square[i] += p[c + i] * (gap * gap + variance[c + i]);
            }
        const float gap = total(shift) * per_total;
        means[k] = ln_anchor + centre + gap;
        variances[k] = larger(total(square) * per_total - gap * gap, 0.0f);
    }
    *chi2 = misfit[likeliest_component];
    return likeliest_component;
}

/* Each quantity's mean and variance over the components at one node. Leaves the components'
probabilities, on any scale, in the second row of `work`. */
CLONES static int infer(const Tables *t, const Quantities *q, const Source *s, float ln_anchor,
                        int node, float *restrict y, float *restrict weight, float *work,
                        float *means, float *variances, float *chi2) {
    Terms terms[1];
    terms->y = y, terms->weight = weight;
    if (t->rank == LOW_RANK)
        return infer_at_rank(LOW_RANK, t, q, s, ln_anchor, node, terms, work, means, variances, chi2);
    return infer_at_rank(HIGH_RANK, t, q, s, ln_anchor, node, terms, work, means, variances, chi2);
}

#endif
