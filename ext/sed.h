/* The posterior of a mixture of factor analysers in ln flux. docs/sed.md has the equations.

A cell is one component at one redshift, or one kind of star. A block is LANES cells side by side,
and holds for each band 2 + rank vectors: the mean ln flux, the variance and the loadings.
A dense block holds the bands' means, and then the lower triangle of their covariance. */
#ifndef PHOTZPLUG_SED_H
#define PHOTZPLUG_SED_H

#include "simd.h"

#define LANES 16
#define STRIDE 8 /* fine cells to a coarse one */
#define BATCH 8 /* the most blocks that are scored together */
#define BANDS_AT_ONCE 12
#define LOW_RANK 5
#define HIGH_RANK 8
#define DENSE_BANDS 9 /* up to this many, a whole covariance takes no more work than its factors */
#define N_CLASSES 3
#define SHORT_CHORD 0.02f /* in ln flux */
#define NOTHING -1e30f
#define AT(p, q) ((p) * ((p) + 1) / 2 + (q)) /* in a lower triangle */
#define EACH_LANE _Pragma("omp simd") for (int i = 0; i < LANES; i++)
#define UNROLLED _Pragma("GCC unroll 9")

typedef struct {
    int n_bands, rank, n_components, n_nodes, n_star_blocks, n_magnitudes;
    const float *fine, *coarse; /* the stars' blocks follow the components' in `fine` */
    const float *dense;         /* both of those as dense blocks, or NULL */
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
    int entries[AT(DENSE_BANDS, 0)]; /* where a dense block has the covariances of these bands */
} Source;

/* ln prior of each cell at one magnitude, less `ln_peak`. */
typedef struct {
    float *fine, *coarse;
    int *tried, n_tried; /* the coarse blocks that pass the cut */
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

INLINE int fewer(int a, int b) { return a < b ? a : b; }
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
    for (int p = 0, *entry = s->entries; p < n && t->n_bands <= DENSE_BANDS; p++)
        for (int q = 0; q <= p; q++) {
            unsigned first = fewer(s->band[p], s->band[q]), last = s->band[p] + s->band[q] - first;
            *entry++ = (t->n_bands + AT(last, first)) * LANES;
        }
}

/* Scoring is a long chain of dependent steps. Each step is therefore taken for a batch of blocks
before the next, which lets the processor overlap them. */
typedef struct {
    float a[HIGH_RANK * (HIGH_RANK + 1) / 2][LANES]; /* the lower triangle of Woodbury's A - I */
    float g[HIGH_RANK][LANES], chi2[LANES];
    float precision[LANES]; /* 1 / det C is this times 2^exponent */
    int32_t exponent[LANES];
} Sums;

typedef struct {
    float weight[LANES], pull[LANES]; /* 1 / variance, and the residual times that */
} Weighed;

#ifdef __clang__ /* which would rather gather from many blocks than run along one */
#define EACH_BLOCK _Pragma("clang loop vectorize(disable)") for (int c = 0; c < n; c++)
#else
#define EACH_BLOCK for (int c = 0; c < n; c++)
#endif

/* Moves the product's exponent into a sum, so that it cannot overflow. */
INLINE void scale_precision(Sums *restrict sums, int i, float factor) {
    uint32_t bits = bits_of_float(sums->precision[i] * factor);
    sums->exponent[i] += (int32_t)(bits >> 23) - 127;
    sums->precision[i] = float_of_bits((bits & 0x007fffffu) | 0x3f800000u);
}

/* For |x| < 80, with a relative error under 4e-6: half the work of `fast_exp`. */
INLINE float rough_exp(float x) {
    const float rounder = 12582912.0f, power = x * 1.44269504f, shifted = power + rounder;
    const float r = power - (shifted - rounder);
    float series = 1 + r * (0.693124193f + r * (0.240240986f + r * (0.0559064247f
                   + r * 0.00958285303f)));
    return float_of_bits(bits_of_float(series) + (bits_of_float(shifted) << 23));
}

/* `band` and `anchor` are places within a block. */
INLINE void weigh_strong(const int n, const float *const *blocks, int band, int anchor,
                         float ln_flux, float noise, Weighed *restrict out, Sums *restrict sums) {
    EACH_BLOCK {
        const float *restrict own = blocks[c] + band, *restrict base = blocks[c] + anchor;
        EACH_LANE {
            float y = ln_flux - own[i] + base[i], weight = 1 / (own[LANES + i] + noise);
            out[c].weight[i] = weight, out[c].pull[i] = weight * y;
            sums[c].chi2[i] += weight * y * y;
            scale_precision(sums + c, i, weight);
        }
    }
}

/* The chord from a weak band's data to the model. Fluxes are in units of the error, and the slope
against ln flux is rise / gap. */
typedef struct {
    float model[BATCH][LANES], gap[BATCH][LANES], flux, cap;
} Chords;

INLINE void draw_chords(const int n, const float *const *blocks, int band, int anchor,
                        float ln_error, float flux, Chords *restrict chords) {
    const float ln_flux = fast_log(larger(flux, 1e-6f));
    const float darkest = ln_error - 9, brightest = ln_error + 20, ln_cap = larger(ln_flux, 0);
    chords->flux = flux, chords->cap = larger(flux, 1);
    EACH_BLOCK {
        const float *restrict own = blocks[c] + band, *restrict base = blocks[c] + anchor;
        EACH_LANE {
            float ln_model = smaller(larger(own[i] - base[i], darkest), brightest) - ln_error;
            chords->model[c][i] = rough_exp(ln_model);
            chords->gap[c][i] = ln_model - smaller(larger(ln_model, ln_flux), ln_cap);
        }
    }
}

/* A short chord gives way to the tangent at its middle. */
INLINE float rise_of(const Chords *chords, int c, int i) {
    float model = chords->model[c][i], foot = smaller(larger(model, chords->flux), chords->cap);
    return fabsf(chords->gap[c][i]) < SHORT_CHORD ? model : model - foot;
}

INLINE float gap_of(const Chords *chords, int c, int i) {
    float gap = chords->gap[c][i];
    return fabsf(gap) < SHORT_CHORD ? 1 + gap / 2 : gap;
}

INLINE void weigh_weak(const int n, const float *const *blocks, int band, int anchor,
                       float ln_error, float flux, Weighed *restrict out, Sums *restrict sums) {
    Chords chords;
    draw_chords(n, blocks, band, anchor, ln_error, flux, &chords);
    EACH_BLOCK {
        const float *restrict variance = blocks[c] + band + LANES;
        EACH_LANE {
            float rise = rise_of(&chords, c, i), gap = gap_of(&chords, c, i);
            float inverse = 1 / (variance[i] * (rise * rise) + gap * gap);
            float miss = (flux - chords.model[c][i]) * gap;
            out[c].weight[i] = rise * rise * inverse, out[c].pull[i] = miss * rise * inverse;
            sums[c].chi2[i] += miss * miss * inverse;
            scale_precision(sums + c, i, gap * gap * inverse);
        }
    }
}

/* Adds some bands to rows `low` to `high` of A and g: as many as the registers hold. */
INLINE void add_bands(const int low, const int high, const int fresh, const float *restrict block,
                      const int *places, int n_bands, const Weighed *restrict weighed,
                      Sums *restrict sums) {
    float a[HIGH_RANK][HIGH_RANK][LANES], g[HIGH_RANK][LANES];
    EACH_LANE UNROLLED for (int p = low; p < high; p++) {
        g[p][i] = fresh ? 0 : sums->g[p][i];
        UNROLLED for (int q = 0; q <= p; q++) a[p][q][i] = fresh ? 0 : sums->a[AT(p, q)][i];
    }
    int j = 0;
    do {
        const float *restrict loadings = block + places[j] + 2 * LANES;
        const Weighed *band = weighed + j * BATCH;
        EACH_LANE UNROLLED for (int p = low; p < high; p++) {
            float weighted = band->weight[i] * loadings[p * LANES + i];
            g[p][i] += band->pull[i] * loadings[p * LANES + i];
            UNROLLED for (int q = 0; q <= p; q++) a[p][q][i] += weighted * loadings[q * LANES + i];
        }
    } while (++j < n_bands);
    EACH_LANE UNROLLED for (int p = low; p < high; p++) {
        sums->g[p][i] = g[p][i];
        UNROLLED for (int q = 0; q <= p; q++) sums->a[AT(p, q)][i] = a[p][q][i];
    }
}

/* One step of Gaussian elimination. Only rounding can make a diagonal of A - I negative. */
INLINE void eliminate(const int rank, const int p, Sums *restrict sums) {
    EACH_LANE {
        float inverse = 1 / (1 + fabsf(sums->a[AT(p, p)][i])), g = sums->g[p][i];
        scale_precision(sums, i, inverse);
        sums->chi2[i] -= g * g * inverse;
        UNROLLED for (int q = p + 1; q < rank; q++) {
            float factor = sums->a[AT(q, p)][i] * inverse;
            sums->g[q][i] -= factor * g;
            UNROLLED for (int r = p + 1; r <= q; r++)
                sums->a[AT(q, r)][i] -= factor * sums->a[AT(r, p)][i];
        }
    }
}

INLINE void begin(const int n, Sums *sums) {
    EACH_BLOCK EACH_LANE sums[c].chi2[i] = 0, sums[c].precision[i] = 1, sums[c].exponent[i] = 0;
}

/* Student's t, from chi^2 and the determinant. */
INLINE void finish(const int n, const Sums *restrict sums, const Source *s, float freedom,
                   float *restrict ln_likelihood, float *restrict misfit) {
    const float tail = freedom + s->n_observed - 1, per_freedom = 1 / freedom;
    EACH_BLOCK EACH_LANE misfit[c * LANES + i] = smaller(larger(sums[c].chi2[i], 0.0f), 1e30f);
    EACH_BLOCK EACH_LANE {
        float ln_precision = fast_log(sums[c].precision[i]) + 0.693147181f * sums[c].exponent[i];
        float ln_misfit = fast_log(1 + misfit[c * LANES + i] * per_freedom);
        ln_likelihood[c * LANES + i] = (ln_precision - tail * ln_misfit) / 2;
    }
}

/* The ln likelihood and chi^2 of up to BATCH blocks. `kept` is for the first of them. */
INLINE void score_batch(const int rank, const int n, const float *const *blocks, const Source *s,
                        float freedom, float *restrict ln_likelihood, float *restrict misfit,
                        Terms *kept) {
    const int width = (2 + rank) * LANES, anchor = s->anchor * width;
    Sums sums[BATCH];
    Weighed weighed[BANDS_AT_ONCE][BATCH];
    begin(n, sums);
    if (!s->n_observed) EACH_BLOCK memset(sums + c, 0, offsetof(Sums, chi2));
    for (int first = 0; first < s->n_observed; first += BANDS_AT_ONCE) {
        int places[BANDS_AT_ONCE], m = 0;
        for (int j = first; m < BANDS_AT_ONCE && j < s->n_observed; j++, m++) {
            const int band = places[m] = s->band[j] * width;
            const float scale = s->ln_scale[j], ratio = s->ratio[j];
            if (j < s->n_strong)
                weigh_strong(n, blocks, band, anchor, scale, ratio, weighed[m], sums);
            else
                weigh_weak(n, blocks, band, anchor, scale, ratio, weighed[m], sums);
            if (kept) EACH_LANE {
                kept->weight[j * LANES + i] = weighed[m]->weight[i];
                kept->y[j * LANES + i] = weighed[m]->pull[i] / weighed[m]->weight[i];
            }
        }
        EACH_BLOCK {
            if (first) add_bands(0, LOW_RANK, 0, blocks[c], places, m, *weighed + c, sums + c);
            else add_bands(0, LOW_RANK, 1, blocks[c], places, m, *weighed + c, sums + c);
            if (rank == LOW_RANK) continue;
            if (first) add_bands(LOW_RANK, rank, 0, blocks[c], places, m, *weighed + c, sums + c);
            else add_bands(LOW_RANK, rank, 1, blocks[c], places, m, *weighed + c, sums + c);
        }
    }
    UNROLLED for (int p = 0; p < rank; p++) EACH_BLOCK eliminate(rank, p, sums + c);
    finish(n, sums, s, freedom, ln_likelihood, misfit);
    if (kept) for (int p = 0; p < rank; p++) EACH_LANE {
        kept->g[p][i] = sums->g[p][i];
        for (int q = 0; q < p; q++) kept->a[p][q][i] = sums->a[AT(p, q)][i];
        kept->a[p][p][i] = 1 + fabsf(sums->a[AT(p, p)][i]);
    }
}

INLINE void score_at_rank(const int rank, const float *block, const Source *s, float freedom,
                          const float *restrict ln_prior, float *restrict ln_posterior,
                          float *restrict misfit, Terms *kept) {
    score_batch(rank, 1, &block, s, freedom, ln_posterior, misfit, kept);
    EACH_LANE ln_posterior[i] += ln_prior[i];
}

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

/* C = L D L', with 1 / D on the diagonal of `l`, and the residuals solved by L. */
typedef struct {
    float l[AT(DENSE_BANDS, 0)][LANES], y[DENSE_BANDS][LANES];
} Cholesky;

/* Adds row p, whose noise and residual are waiting in it. `entries` are the row's places. */
INLINE void add_row(const int p, const float *restrict block, const int *entries,
                    Cholesky *restrict f, Sums *restrict sums) {
    float row[DENSE_BANDS][LANES];
    EACH_LANE {
        float pivot = block[entries[p] + i] + f->l[AT(p, p)][i], y = f->y[p][i];
        UNROLLED for (int q = 0; q < p; q++) {
            float entry = block[entries[q] + i];
            UNROLLED for (int k = 0; k < q; k++) entry -= row[k][i] * f->l[AT(q, k)][i];
            float factor = f->l[AT(p, q)][i] = entry * f->l[AT(q, q)][i];
            row[q][i] = entry, pivot -= entry * factor, y -= factor * f->y[q][i];
        }
        float inverse = 1 / (fabsf(pivot) + 1e-9f); /* in case of rounding */
        f->l[AT(p, p)][i] = inverse, f->y[p][i] = y;
        sums->chi2[i] += y * y * inverse;
        scale_precision(sums, i, inverse);
    }
}

/* As `score_batch`, for dense blocks. */
INLINE void score_dense(const int n, const float *const *blocks, const Source *s,
                        float freedom, float *restrict ln_likelihood, float *restrict misfit) {
    const int anchor = s->anchor * LANES;
    Sums sums[BATCH];
    Cholesky f[BATCH];
    begin(n, sums);
    for (int j = 0; j < s->n_strong; j++) {
        const float ln_flux = s->ln_scale[j], noise = s->ratio[j];
        EACH_BLOCK {
            const float *restrict own = blocks[c] + s->band[j] * LANES;
            const float *restrict base = blocks[c] + anchor;
            float y[LANES]; /* plainly apart from the block */
            EACH_LANE y[i] = ln_flux - own[i] + base[i];
            EACH_LANE f[c].y[j][i] = y[i];
            EACH_LANE f[c].l[AT(j, j)][i] = noise;
        }
    }
    for (int j = s->n_strong; j < s->n_observed; j++) {
        Chords chords;
        draw_chords(n, blocks, s->band[j] * LANES, anchor, s->ln_scale[j], s->ratio[j], &chords);
        EACH_BLOCK EACH_LANE {
            float error = gap_of(&chords, c, i) / rise_of(&chords, c, i);
            f[c].y[j][i] = (chords.flux - chords.model[c][i]) * error;
            scale_precision(sums + c, i, f[c].l[AT(j, j)][i] = error * error);
        }
    }
    UNROLLED for (int p = 0; p < DENSE_BANDS; p++)
        if (p < s->n_observed)
            EACH_BLOCK add_row(p, blocks[c], s->entries + AT(p, 0), f + c, sums + c);
    finish(n, sums, s, freedom, ln_likelihood, misfit);
}

/* Scores the `chosen` fine or coarse blocks, side by side. Returns the best score. */
CLONES static float score_blocks(const Tables *t, int coarse, const Prior *prior,
                                 const int *chosen, int n_chosen, const Source *s,
                                 float *restrict ln_posterior, float *restrict misfit) {
    const size_t size = t->dense ? dense_size(t) : block_size(t);
    const float *table = coarse ? t->coarse : t->fine;
    if (t->dense) table = t->dense + coarse * size * (blocks_of_components(t) + t->n_star_blocks);
    const int batch = t->dense ? BATCH : BATCH / 2; /* more would not stay in the cache */
    const float *ln_prior = coarse ? prior->coarse : prior->fine;
    float top[LANES];
    EACH_LANE top[i] = NOTHING;
    for (int first = 0; first < n_chosen; first += batch) {
        const int n = fewer(batch, n_chosen - first);
        const float *blocks[BATCH];
        float *scores = ln_posterior + first * LANES, *chi2 = misfit + first * LANES;
        EACH_BLOCK blocks[c] = table + chosen[first + c] * size;
        if (t->dense)
            score_dense(n, blocks, s, t->freedom, scores, chi2);
        else if (t->rank == LOW_RANK)
            score_batch(LOW_RANK, n, blocks, s, t->freedom, scores, chi2, NULL);
        else
            score_batch(HIGH_RANK, n, blocks, s, t->freedom, scores, chi2, NULL);
        EACH_BLOCK {
            const float *own = ln_prior + chosen[first + c] * LANES;
            EACH_LANE top[i] = larger(top[i], scores[c * LANES + i] += own[i]);
        }
    }
    return largest(top);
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
    prior->n_tried = 0;
    for (int c = 0; c < n_blocks / STRIDE; c++) {
        for (int i = c * LANES; i < (c + 1) * LANES; i++)
            prior->coarse[i] = largest_of(STRIDE, fine + i * STRIDE);
        if (largest(prior->coarse + c * LANES) >= -t->prior_cut)
            prior->tried[prior->n_tried++] = c;
    }
}

/* Turns `n` blocks of scores into probabilities, relative to a `peak` that none exceeds. */
INLINE void exponentiate(float *scores, int n, float peak) {
    const float least = peak - 60;
    EACH_BLOCK {
        float *block = scores + c * LANES;
        EACH_LANE block[i] = rough_exp(larger(block[i], least) - peak);
    }
}

/* Scores the coarse cells, then the fine ones near the best. Fills `density` (nodes) and `shares`
(classes), which leave out the stars, and returns the ln evidence that they are relative to. */
CLONES static float score_source(const Tables *t, const Source *s, const Prior *prior, Scratch *w,
                                 float *restrict density, float *restrict shares) {
    const int per_component = t->n_nodes / LANES, pair = LANES / STRIDE;
    const float threshold = score_blocks(t, 1, prior, prior->tried, prior->n_tried, s, w->coarse,
                                         w->misfit) - t->margin;
    int n = 0;
    for (int j = 0; j < prior->n_tried; j++) {
        float *cells = w->coarse + j * LANES;
        int near = 0;
        _Pragma("omp simd reduction(| : near)")
        for (int i = 0; i < LANES; i++) near |= cells[i] >= threshold;
        if (!near) continue;
        for (int part = 0; part < STRIDE; part++, cells += pair) {
            const int refined = largest_of(pair, cells) >= threshold;
            for (int i = 0; i < pair; i++) cells[i] += refined * NOTHING;
            w->blocks[n] = prior->tried[j] * STRIDE + part;
            n += refined;
        }
    }
    w->n_blocks = n;
    const float peak = larger(
        threshold, score_blocks(t, 0, prior, w->blocks, n, s, w->fine, w->misfit));

    float sums[N_CLASSES][LANES] = {{0}};
    exponentiate(w->coarse, prior->n_tried, peak);
    exponentiate(w->fine, n, peak);
    memset(w->coarse_sum, 0, t->n_nodes / STRIDE * sizeof(float));
    for (int j = 0, k = 0; j < prior->n_tried; j++) {
        const int block = prior->tried[j] * STRIDE;
        while (block >= (k + 1) * per_component) k++;
        float *sum = w->coarse_sum + (block - k * per_component) * pair;
        float *share = sums[t->classes[k]];
        const float *p = w->coarse + j * LANES;
        EACH_LANE sum[i] += p[i], share[i] += STRIDE * p[i];
    }
    for (int i = 0; i < t->n_nodes / STRIDE; i++)
        for (int j = 0; j < STRIDE; j++) density[i * STRIDE + j] = w->coarse_sum[i];
    for (int j = 0; j < n; j++) {
        const int k = w->blocks[j] / per_component;
        float *sum = density + w->blocks[j] % per_component * LANES, *share = sums[t->classes[k]];
        const float *p = w->fine + j * LANES;
        EACH_LANE sum[i] += p[i], share[i] += p[i];
    }
    for (int c = 0; c < N_CLASSES; c++) shares[c] = total(sums[c]);
    return peak + prior->ln_peak;
}

/* Appends the stars' blocks to those that `score_source` left, on their own scale. Returns the
stars' ln evidence. */
CLONES static float score_stars(const Tables *t, const Source *s, const Prior *prior, Scratch *w) {
    float *scores = w->fine + w->n_blocks * LANES, sum[LANES] = {0};
    int *blocks = w->blocks + w->n_blocks;
    for (int j = 0; j < t->n_star_blocks; j++) blocks[j] = blocks_of_components(t) + j;
    const float peak = score_blocks(t, 0, prior, blocks, t->n_star_blocks, s, scores,
                                    w->misfit + w->n_blocks * LANES);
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
