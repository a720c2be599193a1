/* Quantities that are linear in a source's true ln fluxes, given its photometry and a redshift.

Here a block is LANES components at one node. A quantity's table has, for each block, the vectors
that are named below, `rank` loadings and then each band's slope times that band's variance.
docs/derived.md has the equations. */
#ifndef PHOTZPLUG_SED_PROPERTIES_H
#define PHOTZPLUG_SED_PROPERTIES_H

#include "sed.h"

#define HUGE_LN 1e4f
#define NEGLIGIBLE 7.0f /* in ln probability, below the best component */

/* TILT is the mean's change with ln(1 + z), and UNSEEN the variance that no photometry reduces. */
enum { MEAN, VARIANCE, TILT, N_MOMENTS, UNSEEN = N_MOMENTS, N_SCALARS };

typedef struct {
    int n_quantities, n_blocks; /* at each node */
    const float *slopes;        /* (nodes, blocks, quantities, N_SCALARS + rank + bands, LANES) */
    const float *marks;         /* (blocks, LANES) */
    float *scores, *misfits;    /* room for (blocks, LANES) each, */
    float *moments;             /* for (quantities, N_MOMENTS, LANES), */
    void *weighed;              /* and for (bands, BATCH) of `Weighed` */
} Quantities;

/* The likeliest component with its chi^2, and the mean of the components' marks. */
typedef struct {
    int component;
    float chi2, mark;
} Fit;

/* Each component's ln prior at one node. */
INLINE void weigh_components(const Tables *t, const int n, size_t first, int anchor,
                             float ln_anchor, float *restrict ln_prior) {
    const float last = t->n_magnitudes - 1.001f, per_step = 1 / t->ln_flux_step;
    const float floor = t->prior_floor;
    float top[LANES];
    EACH_LANE top[i] = NOTHING;
    EACH_BLOCK {
        const float *mean = t->fine + (first + c) * block_size(t) + anchor * (2 + t->rank) * LANES;
        const float *counts = t->ln_counts + (first + c) * t->n_magnitudes * LANES;
        float *own = ln_prior + c * LANES;
        EACH_LANE own[i] = counts_at(counts, i, (mean[i] - ln_anchor) * per_step, last);
        EACH_LANE top[i] = larger(top[i], own[i]);
    }
    const float peak = largest(top);
    EACH_BLOCK {
        float *own = ln_prior + c * LANES;
        const int n_real = t->n_components - c * LANES;
        EACH_LANE own[i] = i < n_real ? floored(own[i] - peak, floor) : NOTHING;
    }
}

/* Woodbury's terms for up to BATCH blocks, with every band's weight kept. */
INLINE void solve(const int rank, const int n, const float *const *blocks, const Source *s,
                  const int *places, Weighed *restrict weighed, Sums *restrict sums) {
    const int anchor = s->anchor * (2 + rank) * LANES;
    begin(n, sums);
    for (int j = 0; j < s->n_observed; j++) {
        const float scale = s->ln_scale[j], ratio = s->ratio[j];
        if (j < s->n_strong)
            weigh_strong(n, blocks, places[j], anchor, scale, ratio, weighed + j * BATCH, sums);
        else
            weigh_weak(n, blocks, places[j], anchor, scale, ratio, weighed + j * BATCH, sums);
    }
    EACH_BLOCK {
        add_bands(0, LOW_RANK, 1, blocks[c], places, s->n_observed, weighed + c, sums + c);
        if (rank > LOW_RANK)
            add_bands(LOW_RANK, rank, 1, blocks[c], places, s->n_observed, weighed + c, sums + c);
    }
    UNROLLED for (int p = 0; p < rank; p++) EACH_BLOCK eliminate(rank, p, sums + c);
}

/* One block's components, once they are solved and their probabilities are known. */
typedef struct {
    float p[LANES], widening[LANES], inverse[HIGH_RANK][LANES]; /* the last are of A's pivots */
} Shares;

/* Adds one block's share to the `moments` of one quantity, whose variance is still about 0. */
INLINE void condition(const int rank, const float *restrict block, const float *restrict table,
                      const Source *s, const int *places, const Weighed *restrict weighed,
                      const Sums *restrict sums, const Shares *restrict shares,
                      float *restrict moments) {
    const float *anchor = block + s->anchor * (2 + rank) * LANES;
    const float *slopes = table + (N_SCALARS + rank) * LANES;
    float h[HIGH_RANK][LANES], solved[HIGH_RANK][LANES], m[LANES], v[LANES];
    EACH_LANE {
        m[i] = table[MEAN * LANES + i] - anchor[i], v[i] = table[VARIANCE * LANES + i];
        UNROLLED for (int p = 0; p < rank; p++) h[p][i] = table[(N_SCALARS + p) * LANES + i];
    }
    int j = 0;
    do {
        const float *restrict loadings = block + places[j] + 2 * LANES;
        const float *restrict slope = slopes + s->band[j] * LANES;
        const Weighed *band = weighed + j * BATCH;
        EACH_LANE {
            float gain = slope[i] * band->weight[i];
            m[i] += slope[i] * band->pull[i], v[i] -= gain * slope[i];
            UNROLLED for (int p = 0; p < rank; p++) h[p][i] -= gain * loadings[p * LANES + i];
        }
    } while (places[++j] >= 0); /* given a count, GCC would merge turns and lose the vectors */
    EACH_LANE UNROLLED for (int p = 0; p < rank; p++) {
        UNROLLED for (int q = 0; q < p; q++) h[p][i] -= solved[q][i] * sums->a[AT(p, q)][i];
        solved[p][i] = h[p][i] * shares->inverse[p][i];
        m[i] += solved[p][i] * sums->g[p][i], v[i] += solved[p][i] * h[p][i];
    }
    EACH_LANE {
        float mean = smaller(larger(m[i], -HUGE_LN), HUGE_LN), p = shares->p[i];
        float variance = smaller(larger(v[i], 0.0f) * shares->widening[i], HUGE_LN);
        moments[MEAN * LANES + i] += p * mean;
        moments[VARIANCE * LANES + i] += p * (mean * mean + variance + table[UNSEEN * LANES + i]);
        moments[TILT * LANES + i] += p * table[TILT * LANES + i];
    }
}

INLINE void infer_at_rank(const int rank, const Tables *t, const Quantities *q, const Source *s,
                          float ln_anchor, int node, int *places, float *found, size_t stride,
                          Fit *fit) {
    const int size = (N_SCALARS + rank + t->n_bands) * LANES, n_sums = N_MOMENTS * q->n_quantities;
    const size_t at_node = (size_t)node * q->n_blocks;
    const float freedom = t->freedom, per_freedom = 1 / (freedom + s->n_observed - 1);
    float best = NOTHING, odds[LANES] = {0}, mark[LANES] = {0}, *restrict moments = q->moments;
    Weighed *weighed = q->weighed;
    weigh_components(t, q->n_blocks, at_node, s->anchor, ln_anchor, q->scores);
    for (int j = 0; j < s->n_observed; j++) places[j] = s->band[j] * (2 + rank) * LANES;
    places[s->n_observed] = -1;
    memset(moments, 0, n_sums * LANES * sizeof(float));

    for (int first = 0; first < q->n_blocks; first += BATCH) {
        const int n = fewer(BATCH, q->n_blocks - first);
        const float *blocks[BATCH], earlier = best;
        float *scores = q->scores + first * LANES, *chi2 = q->misfits + first * LANES;
        float ln_likelihood[BATCH * LANES], peaks[BATCH];
        Sums sums[BATCH];
        EACH_BLOCK blocks[c] = t->fine + (at_node + first + c) * block_size(t);
        solve(rank, n, blocks, s, places, weighed, sums);
        finish(n, sums, s, freedom, ln_likelihood, chi2);
        EACH_BLOCK {
            EACH_LANE scores[c * LANES + i] += ln_likelihood[c * LANES + i];
            best = larger(best, peaks[c] = largest(scores + c * LANES));
        }
        if (first) {
            const float fade = fast_exp(earlier - best);
            for (int i = 0; i < n_sums * LANES; i++) moments[i] *= fade;
            EACH_LANE odds[i] *= fade, mark[i] *= fade;
        }
        EACH_BLOCK {
            if (peaks[c] < best - NEGLIGIBLE) continue;
            const float *marks = q->marks + (first + c) * LANES;
            const float *tables = q->slopes + (at_node + first + c) * q->n_quantities * size;
            Shares shares;
            EACH_LANE {
                float gap = scores[c * LANES + i] - best, p = rough_exp(larger(gap, -NEGLIGIBLE));
                shares.p[i] = p = gap < -NEGLIGIBLE ? 0 : p;
                odds[i] += p, mark[i] += p * marks[i];
                /* Student's t: a source that fits badly is also less well known. */
                shares.widening[i] = larger((freedom + chi2[c * LANES + i]) * per_freedom, 1.0f);
            }
            UNROLLED for (int p = 0; p < rank; p++)
                EACH_LANE shares.inverse[p][i] = 1 / (1 + fabsf(sums[c].a[AT(p, p)][i]));
            for (int k = 0; k < q->n_quantities; k++)
                condition(rank, blocks[c], tables + k * size, s, places, weighed + c, sums + c,
                          &shares, moments + k * N_MOMENTS * LANES);
        }
    }

    const float per_total = 1 / total(odds);
    for (int k = 0; k < n_sums; k += N_MOMENTS) {
        const float *sums = moments + k * LANES, mean = total(sums) * per_total;
        const float square = total(sums + VARIANCE * LANES) * per_total;
        found[(k + MEAN) * stride] = ln_anchor + mean;
        found[(k + VARIANCE) * stride] = larger(square - mean * mean, 0.0f);
        found[(k + TILT) * stride] = total(sums + TILT * LANES) * per_total;
    }
    if (!fit) return;
    int component = 0;
    for (int i = 0; i < q->n_blocks * LANES; i++) {
        const int place = q->scores[i] == best ? i : 0;
        component = place > component ? place : component;
    }
    *fit = (Fit){component, q->misfits[component], total(mark) * per_total};
}

/* Each quantity's moments over the components at one node, `stride` apart in `found`. The source
must have a band. `places` is room for one more than those, and `fit` may be NULL. */
CLONES static void infer(const Tables *t, const Quantities *q, const Source *s, float ln_anchor,
                         int node, int *places, float *found, size_t stride, Fit *fit) {
    if (t->rank == LOW_RANK)
        infer_at_rank(LOW_RANK, t, q, s, ln_anchor, node, places, found, stride, fit);
    else
        infer_at_rank(HIGH_RANK, t, q, s, ln_anchor, node, places, found, stride, fit);
}

#endif
