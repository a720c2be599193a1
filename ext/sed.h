/* The posterior of a mixture of factor analysers in ln flux. docs/sed.md has the equations.

A cell is one component at one redshift, or one kind of star. A block is LANES cells side by side,
and holds for each band 2 + rank vectors: the mean ln flux, the variance and the loadings. */
#ifndef PHOTZPLUG_SED_H
#define PHOTZPLUG_SED_H

#include "simd.h"

#define LANES 16
#define STRIDE 8 /* fine cells to a coarse one */
#define LOW_RANK 5
#define HIGH_RANK 8
#define N_CLASSES 3
#define NOTHING -1e30f
#define EACH_LANE _Pragma("omp simd") for (int i = 0; i < LANES; i++)
#define UNROLLED _Pragma("GCC unroll 8")

typedef struct {
    int n_bands, rank, n_components, n_nodes, n_star_blocks, n_magnitudes;
    const float *fine, *coarse; /* the stars' blocks follow the components' in `fine` */
    const float *ln_counts;     /* (blocks, magnitudes, LANES) */
    const int *classes;
    float ln_flux_step, freedom, strong, prior_floor, prior_cut, margin;
} Tables;

/* A source's bands, those of high signal-to-noise first. Fluxes are relative to the anchor's. */
typedef struct {
    int n_strong, n_observed, anchor;
    int *band;
    float *ln_scale; /* ln flux if strong, else ln error */
    float *ratio;    /* (error / flux)^2 if strong, else flux / error */
} Source;

/* ln prior of each cell at one magnitude, less `ln_peak`. */
typedef struct {
    float *fine, *coarse, *coarse_top;
    float ln_peak;
} Prior;

typedef struct {
    float *coarse, *coarse_sum, *fine, *misfit;
    int *blocks;
    int n_blocks;
} Scratch;

/* What scoring a block leaves, for those who go on to condition on the photometry. */
typedef struct {
    float *y, *weight;                    /* (observed bands, LANES) */
    float a[HIGH_RANK][HIGH_RANK][LANES]; /* Woodbury's A and g, after elimination */
    float g[HIGH_RANK][LANES];
} Terms;

INLINE int blocks_of_components(const Tables *t) { return t->n_components * t->n_nodes / LANES; }
INLINE size_t block_size(const Tables *t) { return (size_t)t->n_bands * (2 + t->rank) * LANES; }

/* By halves, which every compiler turns into vector code. */
INLINE float largest(const float *x) {
    float half[8], quarter[4];
    for (int i = 0; i < 8; i++) half[i] = larger(x[i], x[i + 8]);
    for (int i = 0; i < 4; i++) quarter[i] = larger(half[i], half[i + 4]);
    return larger(larger(quarter[0], quarter[2]), larger(quarter[1], quarter[3]));
}

INLINE float largest_of(const int n, const float *x) {
    float top = x[0];
    UNROLLED for (int i = 1; i < n; i++) top = larger(top, x[i]);
    return top;
}

INLINE float total(const float *x) {
    float sum = 0;
    for (int i = 0; i < LANES; i++) sum += x[i];
    return sum;
}

/* An error of zero marks a band that was not observed. */
INLINE void read_source(const Tables *t, const float *flux, const float *error, int anchor,
                        float ln_anchor, Source *s) {
    int n = 0;
    for (int strong = 1; strong >= 0; strong--) {
        for (int b = 0; b < t->n_bands; b++) {
            if (!(error[b] > 0) || (flux[b] > t->strong * error[b]) != strong) continue;
            float noise = error[b] / flux[b];
            s->band[n] = b;
            s->ln_scale[n] = fast_log(strong ? flux[b] : error[b]) - ln_anchor;
            s->ratio[n++] = strong ? noise * noise : flux[b] / error[b];
        }
        if (strong) s->n_strong = n;
    }
    s->n_observed = n;
    s->anchor = anchor;
}

/* The sums of Woodbury's identity: the lower triangle of A, g, and the plain chi^2. */
#define ADD_BAND(y, weight)                                                       \
    if (kept) kept->y[j * LANES + i] = y, kept->weight[j * LANES + i] = weight;   \
    chi2[i] += weight * y * y;                                                    \
    UNROLLED for (int p = 0; p < rank; p++) {                                     \
        float weighted = weight * band[(2 + p) * LANES + i];                      \
        g[p][i] += weighted * y;                                                  \
        UNROLLED for (int q = 0; q <= p; q++)                                     \
            a[p][q][i] += weighted * band[(2 + q) * LANES + i];                   \
    }

/* Moves the exponent of a running product into a sum, so that the product cannot overflow. */
INLINE float carry_exponent(float product, int32_t *exponent) {
    uint32_t bits = bits_of_float(product);
    *exponent += (int32_t)(bits >> 23) - 127;
    return float_of_bits((bits & 0x007fffffu) | 0x3f800000u);
}

INLINE void score_at_rank(const int rank, const float *restrict block, const Source *s,
                          float freedom, const float *restrict ln_prior,
                          float *restrict ln_posterior, float *restrict misfit, Terms *kept) {
    float a[HIGH_RANK][HIGH_RANK][LANES], g[HIGH_RANK][LANES], chi2[LANES], det[LANES];
    int32_t exponent[LANES];
    const int width = (2 + rank) * LANES;
    const float *anchor = block + s->anchor * width;
    EACH_LANE {
        chi2[i] = 0, det[i] = 1, exponent[i] = 0;
        UNROLLED for (int p = 0; p < rank; p++) {
            g[p][i] = 0;
            UNROLLED for (int q = 0; q <= p; q++) a[p][q][i] = p == q;
        }
    }
    for (int j = 0; j < s->n_strong; j++) {
        const float *band = block + s->band[j] * width;
        const float ln_flux = s->ln_scale[j], noise = s->ratio[j];
        EACH_LANE {
            float y = ln_flux - band[i] + anchor[i], variance = band[LANES + i] + noise;
            float weight = 1 / variance;
            det[i] = carry_exponent(det[i] * variance, &exponent[i]);
            ADD_BAND(y, weight)
        }
    }
    for (int j = s->n_strong; j < s->n_observed; j++) {
        const float *band = block + s->band[j] * width;
        const float ln_error = s->ln_scale[j], flux = s->ratio[j];
        const float ln_flux = fast_log(larger(flux, 1e-6f));
        EACH_LANE { /* in units of the error */
            float ln_model = smaller(larger(band[i] - anchor[i] - ln_error, -9.0f), 20.0f);
            float model = fast_exp(ln_model);
            float gap = ln_model - larger(ln_flux, smaller(ln_model, 0.0f));
            float rise = model - larger(flux, smaller(model, 1.0f));
            int near = fabsf(gap) < 0.01f;
            float slope = (near ? model : rise) / (near ? 1 + gap / 2 : gap);
            float variance = band[LANES + i] * slope * slope + 1;
            float inverse = 1 / (variance * slope);
            float y = (flux - model) * variance * inverse, weight = slope * slope * slope * inverse;
            det[i] = carry_exponent(det[i] * variance, &exponent[i]);
            ADD_BAND(y, weight)
        }
    }
    const float tail = freedom + s->n_observed - 1, per_freedom = 1 / freedom;
    EACH_LANE {
        UNROLLED for (int p = 0; p < rank; p++) {
            float pivot = larger(a[p][p][i], 1.0f), inverse = 1 / pivot;
            det[i] = carry_exponent(det[i] * pivot, &exponent[i]);
            chi2[i] -= g[p][i] * g[p][i] * inverse;
            UNROLLED for (int q = p + 1; q < rank; q++) {
                float factor = a[q][p][i] * inverse;
                g[q][i] -= factor * g[p][i];
                UNROLLED for (int r = p + 1; r <= q; r++) a[q][r][i] -= factor * a[r][p][i];
            }
        }
        misfit[i] = smaller(larger(chi2[i], 0.0f), 1e30f);
        float ln_det = fast_log(det[i]) + 0.693147181f * (float)exponent[i];
        ln_posterior[i] = ln_prior[i] - (ln_det + tail * fast_log(1 + misfit[i] * per_freedom)) / 2;
    }
    if (kept) memcpy(kept->a, a, rank * sizeof a[0]), memcpy(kept->g, g, rank * sizeof g[0]);
}

CLONES static void score_block(const Tables *t, const float *block, const Source *s,
                               const float *ln_prior, float *ln_posterior, float *misfit) {
    if (t->rank == LOW_RANK)
        score_at_rank(LOW_RANK, block, s, t->freedom, ln_prior, ln_posterior, misfit, NULL);
    else
        score_at_rank(HIGH_RANK, block, s, t->freedom, ln_prior, ln_posterior, misfit, NULL);
}

/* One lane's ln counts at a `place` among the magnitudes. Past either end of the table, counts fall
by e in each step. */
INLINE float counts_at(const float *counts, int lane, float place, float last) {
    float inside = smaller(larger(place, 0.0f), last);
    int below = (int)inside;
    float low = counts[below * LANES + lane], high = counts[(below + 1) * LANES + lane];
    return low + (inside - below) * (high - low) - fabsf(place - inside);
}

INLINE float floored(float ln_p, float floor) {
    return larger(ln_p, smaller(ln_p, 0.0f) / 4 - floor);
}

/* Each cell's counts, at the luminosity that gives this flux in the anchor band. */
CLONES static void set_prior(const Tables *t, int anchor, float ln_flux, Prior *prior) {
    const int n_blocks = blocks_of_components(t);
    const float last = t->n_magnitudes - 1.001f, per_step = 1 / t->ln_flux_step;
    float *restrict fine = prior->fine, top[LANES];
    EACH_LANE top[i] = NOTHING;
    for (int c = 0; c < n_blocks + t->n_star_blocks; c++) {
        const float *mean = t->fine + c * block_size(t) + anchor * (2 + t->rank) * LANES;
        const float *counts = t->ln_counts + (size_t)c * t->n_magnitudes * LANES;
        EACH_LANE {
            float value = counts_at(counts, i, (mean[i] - ln_flux) * per_step, last);
            fine[c * LANES + i] = value;
            top[i] = larger(top[i], c < n_blocks ? value : NOTHING);
        }
    }
    const float peak = prior->ln_peak = largest(top), floor = t->prior_floor;
    for (int i = 0; i < (n_blocks + t->n_star_blocks) * LANES; i++)
        fine[i] = floored(fine[i] - peak, floor);
    for (int c = 0; c < n_blocks / STRIDE; c++) {
        for (int i = c * LANES; i < (c + 1) * LANES; i++)
            prior->coarse[i] = largest_of(STRIDE, fine + i * STRIDE);
        prior->coarse_top[c] = largest(prior->coarse + c * LANES);
    }
}

/* Scores the coarse cells, then the fine ones near the best. Fills `density` (nodes) and `shares`
(classes), which leave out the stars, and returns the ln evidence that they are relative to. */
CLONES static float score_source(const Tables *t, const Source *s, const Prior *prior, Scratch *w,
                                 float *restrict density, float *restrict shares) {
    const int per_component = t->n_nodes / (LANES * STRIDE);
    const int n_coarse = t->n_components * per_component;
    float top[LANES], sums[N_CLASSES][LANES] = {{0}};
    EACH_LANE top[i] = NOTHING;
    for (int c = 0; c < n_coarse; c++) {
        if (prior->coarse_top[c] < -t->prior_cut) continue;
        float *scores = w->coarse + c * LANES;
        score_block(t, t->coarse + c * block_size(t), s, prior->coarse + c * LANES, scores,
                    w->misfit);
        EACH_LANE top[i] = larger(top[i], scores[i]);
    }
    const float threshold = largest(top) - t->margin;
    int n = 0;
    for (int c = 0; c < n_coarse; c++) {
        if (prior->coarse_top[c] < -t->prior_cut || largest(w->coarse + c * LANES) < threshold)
            continue;
        for (int block = c * STRIDE; block < (c + 1) * STRIDE; block++) {
            float *cells = w->coarse + block * (LANES / STRIDE);
            if (largest_of(LANES / STRIDE, cells) < threshold) continue;
            for (int i = 0; i < LANES / STRIDE; i++) cells[i] = NOTHING;
            w->blocks[n++] = block;
        }
    }
    w->n_blocks = n;
    EACH_LANE top[i] = threshold;
    for (int j = 0; j < n; j++) {
        const int block = w->blocks[j];
        score_block(t, t->fine + block * block_size(t), s, prior->fine + block * LANES,
                    w->fine + j * LANES, w->misfit + j * LANES);
        EACH_LANE top[i] = larger(top[i], w->fine[j * LANES + i]);
    }
    const float peak = largest(top);

    memset(w->coarse_sum, 0, t->n_nodes / STRIDE * sizeof(float));
    for (int k = 0, c = 0; k < t->n_components; k++)
        for (int part = 0; part < per_component; part++, c++) {
            if (prior->coarse_top[c] < -t->prior_cut) continue;
            EACH_LANE {
                float p = fast_exp(larger(w->coarse[c * LANES + i] - peak, -60.0f));
                w->coarse_sum[part * LANES + i] += p;
                sums[t->classes[k]][i] += STRIDE * p;
            }
        }
    for (int i = 0; i < t->n_nodes / STRIDE; i++)
        for (int j = 0; j < STRIDE; j++) density[i * STRIDE + j] = w->coarse_sum[i];
    for (int j = 0; j < n; j++) {
        const int k = w->blocks[j] * LANES / t->n_nodes, node = w->blocks[j] * LANES % t->n_nodes;
        EACH_LANE {
            float p = fast_exp(larger(w->fine[j * LANES + i] - peak, -60.0f));
            w->fine[j * LANES + i] = p;
            density[node + i] += p;
            sums[t->classes[k]][i] += p;
        }
    }
    for (int c = 0; c < N_CLASSES; c++) shares[c] = total(sums[c]);
    return peak + prior->ln_peak;
}

/* Appends the stars' blocks to those that `score_source` left, on their own scale. Returns the
stars' ln evidence. */
CLONES static float score_stars(const Tables *t, const Source *s, const Prior *prior, Scratch *w) {
    float *scores = w->fine + w->n_blocks * LANES, top[LANES], sum[LANES];
    EACH_LANE top[i] = NOTHING, sum[i] = 0;
    for (int j = 0; j < t->n_star_blocks; j++) {
        const int block = w->blocks[w->n_blocks + j] = blocks_of_components(t) + j;
        score_block(t, t->fine + block * block_size(t), s, prior->fine + block * LANES,
                    scores + j * LANES, w->misfit + (w->n_blocks + j) * LANES);
        EACH_LANE top[i] = larger(top[i], scores[j * LANES + i]);
    }
    const float peak = largest(top);
    for (int j = 0; j < t->n_star_blocks; j++)
        EACH_LANE sum[i] += scores[j * LANES + i] = fast_exp(scores[j * LANES + i] - peak);
    return peak + fast_log(total(sum)) + prior->ln_peak;
}

/* The place of the likeliest cell in `n` blocks of probabilities. */
CLONES static int likeliest(const float *p, int n) {
    float top[LANES];
    int places[LANES], best = 0;
    EACH_LANE top[i] = -1, places[i] = 0;
    for (int j = 0; j < n; j++)
        EACH_LANE {
            places[i] = p[j * LANES + i] > top[i] ? j : places[i];
            top[i] = larger(top[i], p[j * LANES + i]);
        }
    for (int i = 1; i < LANES; i++) best = top[i] > top[best] ? i : best;
    return places[best] * LANES + best;
}

/* The place below which `quantile` of the probability in `n` blocks lies. */
INLINE int drawn(const float *p, int n, float quantile) {
    float left = 0;
    int place = 0;
    for (int j = 0; j < n; j++) left += total(p + j * LANES);
    for (left *= quantile; place < n * LANES - 1 && (left -= p[place]) >= 0;) place++;
    return place;
}

#endif
