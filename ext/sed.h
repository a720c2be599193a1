/* The likelihood of a mixture of factor analysers in ln flux. docs/sed.md has the equations.

A cell is one component at one redshift, or one kind of star. A block is LANES cells side by side,
and holds for each band 2 + rank vectors: the mean ln flux, the variance and the loadings. */
#ifndef PHOTZPLUG_SED_H
#define PHOTZPLUG_SED_H

#include "simd.h"

#define LANES 16
#define BATCH 8 /* the most blocks that are scored together */
#define BANDS_AT_ONCE 12
#define LOW_RANK 5
#define HIGH_RANK 8
#define DENSE_BANDS 9 /* up to this many, a whole covariance takes no more work than its factors */
#define SHORT_CHORD 0.02f /* in ln flux */
#define NOTHING -1e30f
#define AT(p, q) ((p) * ((p) + 1) / 2 + (q)) /* in a lower triangle */
/* A narrower `i` could wrap under -fwrapv, with which Python builds, and GCC would then gather. */
#define EACH_LANE _Pragma("omp simd") for (ptrdiff_t i = 0; i < LANES; i++)
#define UNROLLED _Pragma("GCC unroll 9")
#ifdef __GNUC__
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
#define PREFETCH(address) (void)0
#endif

typedef struct {
    int n_bands, rank, n_components, n_nodes, n_star_blocks, n_magnitudes;
    const float *fine;      /* the stars' blocks follow the components' */
    const float *ln_counts; /* (blocks, magnitudes, LANES) */
    float ln_flux_step, freedom, strong, prior_floor;
} Tables;

/* A source's bands, those of high signal-to-noise first. Fluxes are relative to the anchor's. */
typedef struct {
    int n_strong, n_observed, anchor;
    int *band;
    float *ln_scale; /* ln flux if strong, else ln error */
    float *ratio;    /* (error / flux)^2 if strong, else flux / error */
    ptrdiff_t entries[AT(DENSE_BANDS, 0)]; /* where a dense block has these bands' covariances */
} Source;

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
    float half[8], quarter[4];
    for (int i = 0; i < 8; i++) half[i] = x[i] + x[i + 8];
    for (int i = 0; i < 4; i++) quarter[i] = half[i] + half[i + 4];
    return (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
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
    for (int p = 0, e = 0; p < n && t->n_bands <= DENSE_BANDS; p++)
        for (int q = 0; q <= p; q++) {
            unsigned first = fewer(s->band[p], s->band[q]), last = s->band[p] + s->band[q] - first;
            s->entries[e++] = (t->n_bands + AT(last, first)) * LANES;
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

INLINE int32_t exponent_of(float x) { return (int32_t)(bits_of_float(x) >> 23) - 127; }

INLINE float mantissa_of(float x) {
    return float_of_bits((bits_of_float(x) & 0x7fffffu) | 0x3f800000u);
}

/* Moves the product's exponent into a sum, so that it cannot overflow. */
INLINE void scale_precision(Sums *restrict sums, ptrdiff_t i, float factor) {
    const float product = sums->precision[i] * factor;
    sums->exponent[i] += exponent_of(product), sums->precision[i] = mantissa_of(product);
}

/* For |x| < 80, with a relative error under 4e-6: half the work of `fast_exp`. */
INLINE float rough_exp(float x) {
    const float rounder = 12582912.0f, power = x * 1.44269504f, shifted = power + rounder;
    const float r = power - (shifted - rounder);
    float series = 1 + r * (0.693124193f + r * (0.240240986f + r * (0.0559064247f
                   + r * 0.00958285303f)));
    return float_of_bits(bits_of_float(series) + (bits_of_float(shifted) << 23));
}

/* ln(x 2^exponent) for x in [1, 2), to within 2e-6, with no division. */
INLINE float ln_of_parts(float x, int32_t exponent) {
    const float r = x - 1;
    return 0.693147181f * exponent + r * (0.999888832f + r * (-0.497701632f + r * (0.316871039f
           + r * (-0.192223417f + r * (0.084183469f + r * -0.017872293f)))));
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
INLINE float rise_of(const Chords *chords, int c, ptrdiff_t i) {
    float model = chords->model[c][i], foot = smaller(larger(model, chords->flux), chords->cap);
    return fabsf(chords->gap[c][i]) < SHORT_CHORD ? model : model - foot;
}

INLINE float gap_of(const Chords *chords, int c, ptrdiff_t i) {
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
    EACH_BLOCK {
        float *restrict chi2 = misfit + c * LANES, *restrict out = ln_likelihood + c * LANES;
        EACH_LANE chi2[i] = smaller(larger(sums[c].chi2[i], 0.0f), 1e30f);
        EACH_LANE {
            const float base = 1 + chi2[i] * per_freedom;
            out[i] = ln_of_parts(sums[c].precision[i], sums[c].exponent[i]) / 2
                     - tail / 2 * ln_of_parts(mantissa_of(base), exponent_of(base));
        }
    }
}

/* Tables of many bands outgrow the cache, so a band is asked for well before its turn. */
INLINE void fetch_band(const int rank, const int n, const float *const *blocks, int band) {
    EACH_BLOCK for (ptrdiff_t k = 0; k < 2 + rank; k++) PREFETCH(blocks[c] + band + k * LANES);
}

/* The ln likelihood and chi^2 of up to BATCH blocks. */
INLINE void score_batch(const int rank, const int n, const float *const *blocks, const Source *s,
                        float freedom, float *restrict ln_likelihood, float *restrict misfit) {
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
            if (j + BANDS_AT_ONCE < s->n_observed)
                fetch_band(rank, n, blocks, s->band[j + BANDS_AT_ONCE] * width);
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

#endif
