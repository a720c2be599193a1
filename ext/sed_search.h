/* The search for the cells that hold a source's probability: coarse ones first, then fine ones.

A coarse cell pools STRIDE nodes, so PAIR of them stand for a fine block. A coarse block holds such
pairs for any STRIDE fine blocks; those are chosen to have like priors. */
#ifndef PHOTZPLUG_SED_SEARCH_H
#define PHOTZPLUG_SED_SEARCH_H

#include "sed_bins.h"
#include "sed_dense.h"

#define STRIDE 8
#define PAIR (LANES / STRIDE)
#define N_CLASSES 3
#define NEAR_GAP 10.0f /* in ln probability */
#define LEAST_SLOPE 0.1f

/* Blocks of `size` floats. Their factors have this `rank`, which is 0 if they are dense. */
typedef struct {
    const float *blocks;
    size_t size;
    int rank;
    Bins bins;
} Table;

typedef struct {
    Tables tables;
    Table fine, coarse;
    Table rough; /* with many bands only: the coarse blocks and then the stars', in a few bins */
    const int *packing; /* the fine block of each pair */
    const int *tallies; /* each fine block's place among (classes, blocks of nodes) */
    float common_cut, rival_margin, prior_cut, margin, rough_margin, star_margin;
} Search;

/* ln prior at one magnitude, less its peak. The fine blocks are filled as they are needed. */
typedef struct {
    int anchor, serial;
    float ln_flux, ln_peak;
    const float *coarse, *ceilings; /* the largest in each coarse cell, and in each coarse block */
    float *fine;
    int *serials; /* of the prior that each fine block was filled for */
} Prior;

/* Blocks that were scored, with the ln posterior and chi^2 of their cells. */
typedef struct {
    int n, *blocks;
    float *scores, *misfits;
} Scored;

/* The line from scores in the bins to scores in all bands. It joins the best of each. */
typedef struct {
    float best_rough, best, slope;
} Line;

typedef struct {
    Source source, coarse_source, rough_source; /* as each table sees it */
    Scored coarse, fine, checked;
    Line line;
    float *tally;
} Scratch;

INLINE int blocks_of_pairs(const Tables *t) { return blocks_of_components(t) / STRIDE; }

/* A block's counts, at the luminosities that give this flux in the anchor band. */
INLINE void block_counts(const Tables *t, int block, int anchor, float ln_flux,
                         float *restrict out) {
    const float last = t->n_magnitudes - 1.001f, per_step = 1 / t->ln_flux_step;
    const float *mean = t->fine + block * block_size(t) + anchor * (2 + t->rank) * LANES;
    const float *counts = t->ln_counts + (size_t)block * t->n_magnitudes * LANES;
    EACH_LANE out[i] = counts_at(counts, i, (mean[i] - ln_flux) * per_step, last);
}

INLINE int outline_size(const Tables *t) { return blocks_of_pairs(t) * (LANES + 1) + 1; }

/* What is worth keeping of a prior: its coarse cells, their ceilings and its peak. */
CLONES static void outline_prior(const Search *m, int anchor, float ln_flux,
                                 float *restrict outline) {
    const Tables *t = &m->tables;
    const int n = blocks_of_pairs(t);
    float counts[LANES], peak = NOTHING, *ceilings = outline + n * LANES;
    for (int j = 0; j < n * STRIDE; j++) {
        block_counts(t, m->packing[j], anchor, ln_flux, counts);
        for (int i = 0; i < PAIR; i++)
            outline[j * PAIR + i] = largest_of(STRIDE, counts + i * STRIDE);
    }
    EACH_BLOCK peak = larger(peak, ceilings[c] = largest(outline + c * LANES));
    for (int i = 0; i < n * (LANES + 1); i++)
        outline[i] = floored(outline[i] - peak, t->prior_floor);
    ceilings[n] = peak;
}

INLINE void set_prior(const Tables *t, int anchor, float ln_flux, const float *outline,
                      Prior *prior) {
    prior->anchor = anchor, prior->ln_flux = ln_flux, prior->serial++;
    prior->coarse = outline, prior->ceilings = outline + blocks_of_pairs(t) * LANES;
    prior->ln_peak = prior->ceilings[blocks_of_pairs(t)];
}

CLONES static void fill_prior(const Tables *t, Prior *prior, const int *blocks, int n) {
    const float peak = prior->ln_peak, floor = t->prior_floor;
    EACH_BLOCK {
        if (prior->serials[blocks[c]] == prior->serial) continue;
        prior->serials[blocks[c]] = prior->serial;
        float *restrict own = prior->fine + blocks[c] * LANES;
        block_counts(t, blocks[c], prior->anchor, prior->ln_flux, own);
        EACH_LANE own[i] = floored(own[i] - peak, floor);
    }
}

/* The ln likelihood and chi^2 in the `chosen` blocks of a table. */
CLONES static void score_blocks(const Table *table, const int *chosen, int n_chosen,
                                const Source *s, float freedom, float *restrict ln_likelihood,
                                float *restrict misfit) {
    const int batch = table->rank ? BATCH / 2 : BATCH; /* more would not stay in the cache */
    for (int first = 0; first < n_chosen; first += batch) {
        const int n = fewer(batch, n_chosen - first);
        const float *blocks[BATCH];
        float *scores = ln_likelihood + first * LANES, *chi2 = misfit + first * LANES;
        EACH_BLOCK blocks[c] = table->blocks + chosen[first + c] * table->size;
        if (!table->rank)
            score_dense(n, blocks, s, freedom, scores, chi2);
        else if (table->rank == LOW_RANK)
            score_batch(LOW_RANK, n, blocks, s, freedom, scores, chi2);
        else
            score_batch(HIGH_RANK, n, blocks, s, freedom, scores, chi2);
    }
}

/* Scores the `n` blocks that wait at the end of a list, and returns their best score. `ln_prior`
is indexed as the table is. */
INLINE float extend(const Table *table, const float *ln_prior, const Source *s, float freedom,
                    int n, Scored *list) {
    const int *chosen = list->blocks + list->n;
    float *restrict scores = list->scores + list->n * LANES, top[LANES];
    score_blocks(table, chosen, n, s, freedom, scores, list->misfits + list->n * LANES);
    list->n += n;
    EACH_LANE top[i] = NOTHING;
    EACH_BLOCK {
        const float *own = ln_prior + chosen[c] * LANES;
        EACH_LANE top[i] = larger(top[i], scores[c * LANES + i] += own[i]);
    }
    return largest(top);
}

/* Queues the coarse blocks whose ceilings lie from `low` up to `high`, and returns their number. */
INLINE int queue_between(const Tables *t, const Prior *prior, float low, float high, Scored *list) {
    int n = 0, *blocks = list->blocks + list->n;
    for (int c = 0; c < blocks_of_pairs(t); c++) {
        blocks[n] = c;
        n += (prior->ceilings[c] >= low) & (prior->ceilings[c] < high);
    }
    return n;
}

INLINE int any_reaches(const float *cells, float threshold) {
    int found = 0;
    _Pragma("omp simd reduction(| : found)")
    for (int i = 0; i < LANES; i++) found |= cells[i] >= threshold;
    return found;
}

/* The place of the first cell that has the `best` score. */
INLINE int place_of(const Scored *list, float best) {
    int place = 0;
    while (place < (list->n - 1) * LANES && !any_reaches(list->scores + place, best))
        place += LANES;
    for (int i = 1; i < LANES && list->scores[place] < best; i++) place++;
    return place;
}

/* Scores the common cells, and then the rare ones that could rival the best of those by fitting
well. Returns the best score. */
INLINE float try_coarse(const Search *m, const Table *table, const Source *s, float freedom,
                        const Prior *prior, Scored *list) {
    list->n = 0;
    int n = queue_between(&m->tables, prior, -m->common_cut, 1, list);
    const float best = extend(table, prior->coarse, s, freedom, n, list);
    const int place = place_of(list, best);
    const float n_colours = larger(s->n_observed - 1, 0);
    const float good_fit = larger(n_colours - sqrtf(2 * n_colours), 0);
    const float room = larger((freedom + list->misfits[place]) / (freedom + good_fit), 1);
    const float ln_prior = prior->coarse[list->blocks[place / LANES] * LANES + place % LANES];
    const float cut = ln_prior - (freedom + n_colours) / 2 * fast_log(room) - m->rival_margin;
    n = queue_between(&m->tables, prior, larger(cut, -m->prior_cut), -m->common_cut, list);
    return larger(best, extend(table, prior->coarse, s, freedom, n, list));
}

/* The colours within the bins are taken to fit, which pins the scale of Student's t. */
INLINE float freedom_of(const Search *m, const Scratch *w, const Source *s) {
    return m->tables.freedom + w->source.n_observed - s->n_observed;
}

/* Where a score in the bins may mean one within `margin` of the best. A source that fits badly has
a gentle slope, since Student's t then forgives much. */
INLINE float rough_threshold(const Line *line, float margin) {
    return line->best_rough - margin / smaller(line->slope, 1);
}

INLINE void from_rough(const Line *line, float *scores, int n) {
    const float slope = line->slope, level = line->best - slope * line->best_rough;
    EACH_BLOCK EACH_LANE scores[c * LANES + i] = level + slope * scores[c * LANES + i];
}

/* The ratio of the mean falls from the best, in which far cells count for little. */
INLINE float steepness(const Scratch *w) {
    float fall[LANES] = {0}, rough_fall[LANES] = {0};
    for (int c = 0; c < w->checked.n * LANES; c += LANES)
        EACH_LANE {
            const float gap = w->line.best_rough - w->coarse.scores[c + i];
            const float weight = 1 / (NEAR_GAP * NEAR_GAP + gap * gap);
            fall[i] += weight * (w->line.best - w->checked.scores[c + i]);
            rough_fall[i] += weight * gap;
        }
    return larger(total(fall) / larger(total(rough_fall), 1e-9f), LEAST_SLOPE);
}

/* Scores in all bands the further blocks that come within `margin` in the bins, and fits the line
again. They move forward in the coarse list, so that it starts with the checked ones. */
INLINE void check(const Search *m, const Prior *prior, float margin, Scratch *w) {
    const float threshold = rough_threshold(&w->line, margin);
    Scored *rough = &w->coarse;
    int end = w->checked.n;
    for (int j = end; j < rough->n; j++) {
        float *own = rough->scores + j * LANES, *other = rough->scores + end * LANES, kept[LANES];
        if (!any_reaches(own, threshold)) continue;
        memcpy(kept, own, sizeof kept), memmove(own, other, sizeof kept);
        memcpy(other, kept, sizeof kept);
        w->checked.blocks[end] = rough->blocks[j];
        rough->blocks[j] = rough->blocks[end];
        rough->blocks[end] = w->checked.blocks[end], end++;
    }
    const Source *s = m->coarse.bins.n ? &w->coarse_source : &w->source;
    const float best = extend(&m->coarse, prior->coarse, s, freedom_of(m, w, s), end - w->checked.n,
                              &w->checked);
    w->line.best = larger(w->line.best, best);
    w->line.slope = steepness(w);
}

/* As `try_coarse`, but first in the bins. The line gives the scores that are not checked. */
INLINE float try_rough(const Search *m, const Prior *prior, Scratch *w) {
    const float freedom = freedom_of(m, w, &w->rough_source);
    const float best = try_coarse(m, &m->rough, &w->rough_source, freedom, prior, &w->coarse);
    w->line = (Line){best, NOTHING, 1};
    w->checked.n = 0;
    check(m, prior, m->rough_margin / 3, w);
    check(m, prior, m->rough_margin, w);
    memcpy(w->coarse.scores, w->checked.scores, w->checked.n * LANES * sizeof(float));
    from_rough(&w->line, w->coarse.scores + w->checked.n * LANES, w->coarse.n - w->checked.n);
    return w->line.best;
}

/* Replaces each pair that reaches the threshold by its fine block, and returns their best score.
Scores in bins have a zero point of their own, so the other pairs then move as these did. */
INLINE float refine(const Search *m, Prior *prior, float threshold, Scratch *w) {
    int n = w->fine.n = 0, *blocks = w->fine.blocks;
    for (int j = 0; j < w->coarse.n; j++) {
        const float *cells = w->coarse.scores + j * LANES;
        if (!any_reaches(cells, threshold)) continue;
        for (int part = 0; part < STRIDE; part++)
            blocks[n] = j * STRIDE + part, n += largest_of(PAIR, cells + part * PAIR) >= threshold;
    }
    float gain = 0;
    EACH_BLOCK {
        const unsigned place = blocks[c];
        float *pair = w->coarse.scores + place * PAIR;
        gain -= largest_of(PAIR, pair);
        for (int i = 0; i < PAIR; i++) pair[i] = NOTHING;
        blocks[c] = m->packing[w->coarse.blocks[place / STRIDE] * STRIDE + place % STRIDE];
    }
    fill_prior(&m->tables, prior, blocks, n);
    const float best = extend(&m->fine, prior->fine, &w->source, m->tables.freedom, n, &w->fine);
    if (!m->coarse.bins.n) return larger(best, threshold);
    EACH_BLOCK gain += largest(w->fine.scores + c * LANES);
    gain /= n, w->line.best += gain;
    for (int i = 0; i < w->coarse.n * LANES; i++) w->coarse.scores[i] += gain;
    return larger(best, threshold + gain);
}

/* Turns `n` blocks of scores into probabilities, relative to a `peak` that none exceeds. */
INLINE void exponentiate(float *scores, int n, float peak) {
    const float least = peak - 60;
    EACH_BLOCK {
        float *block = scores + c * LANES;
        EACH_LANE block[i] = rough_exp(larger(block[i], least) - peak);
    }
}

/* Sums the probabilities by class, and by node to a total of 1. */
INLINE void add_up(const Search *m, Scratch *w, float *restrict density, float *restrict shares) {
    const ptrdiff_t n_pairs = m->tables.n_nodes / LANES, n_coarse = n_pairs * PAIR;
    float *restrict tally = w->tally, sums[N_CLASSES][LANES] = {{0}}, sum = 0;
    memset(tally, 0, N_CLASSES * n_coarse * sizeof(float));
    for (int j = 0; j < w->coarse.n; j++) {
        const int *fine = m->packing + w->coarse.blocks[j] * STRIDE;
        const float *restrict p = w->coarse.scores + j * LANES;
        for (ptrdiff_t part = 0; part < STRIDE; part++) {
            float *restrict pair = tally + (ptrdiff_t)m->tallies[fine[part]] * PAIR;
            const float first = pair[0] + p[part * PAIR], second = pair[1] + p[part * PAIR + 1];
            pair[0] = first, pair[1] = second;
        }
    }
    for (int j = 0; j < w->fine.n; j++) {
        const int place = m->tallies[w->fine.blocks[j]];
        float *own = sums[(place >= n_pairs) + (place >= 2 * n_pairs)];
        const float *p = w->fine.scores + j * LANES;
        EACH_LANE own[i] += p[i];
    }
    for (ptrdiff_t k = 0; k < N_CLASSES; k++) {
        for (ptrdiff_t c = 0; c < n_coarse; c += LANES)
            EACH_LANE sums[k][i] += STRIDE * tally[k * n_coarse + c + i];
        sum += shares[k] = total(sums[k]);
    }
    const float scale = 1 / sum;
    for (ptrdiff_t c = 0; c < n_coarse; c++) {
        const float level = scale * (tally[c] + tally[n_coarse + c] + tally[2 * n_coarse + c]);
        for (ptrdiff_t i = 0; i < STRIDE; i++) density[c * STRIDE + i] = level;
    }
    for (int j = 0; j < w->fine.n; j++) {
        const unsigned place = m->tallies[w->fine.blocks[j]];
        float *nodes = density + place % (unsigned)n_pairs * LANES;
        const float *p = w->fine.scores + j * LANES;
        EACH_LANE nodes[i] += scale * p[i];
    }
}

/* Fills `density` (nodes) and `shares` (classes), which leave out the stars, and returns the ln
evidence that the shares are relative to. Leaves probabilities in place of the scores. */
CLONES static float score_source(const Search *m, Prior *prior, Scratch *w, float *restrict density,
                                 float *restrict shares) {
    const float best = m->rough.blocks
        ? try_rough(m, prior, w)
        : try_coarse(m, &m->coarse, &w->source, m->tables.freedom, prior, &w->coarse);
    const float peak = refine(m, prior, best - m->margin, w);
    exponentiate(w->coarse.scores, w->coarse.n, peak);
    exponentiate(w->fine.scores, w->fine.n, peak);
    add_up(m, w, density, shares);
    return peak + prior->ln_peak;
}

/* The stars' blocks wait at the end of the fine list. Scores them in the bins, and again in all
bands if they come near. Returns their best score. */
INLINE float try_rough_stars(const Search *m, const Prior *prior, Scratch *w) {
    const int n = m->tables.n_star_blocks, first = w->fine.n;
    const float threshold = rough_threshold(&w->line, m->star_margin);
    float peak = NOTHING;
    EACH_BLOCK w->checked.blocks[c] = blocks_of_pairs(&m->tables) + c;
    const Source *s = &w->rough_source;
    score_blocks(&m->rough, w->checked.blocks, n, s, freedom_of(m, w, s),
                 w->fine.scores + first * LANES, w->fine.misfits + first * LANES);
    for (int j = first; j < first + n; j++) {
        float *scores = w->fine.scores + j * LANES;
        const float *ln_prior = prior->fine + w->fine.blocks[j] * LANES;
        EACH_LANE scores[i] += ln_prior[i];
        if (any_reaches(scores, threshold))
            extend(&m->fine, prior->fine, &w->source, m->tables.freedom, 1, &w->fine);
        else
            from_rough(&w->line, scores, 1), w->fine.n++;
        peak = larger(peak, largest(scores));
    }
    return peak;
}

/* Appends the stars' blocks to the fine ones, on their own scale, and returns their ln evidence. */
CLONES static float score_stars(const Search *m, Prior *prior, Scratch *w) {
    const Tables *t = &m->tables;
    const int n = t->n_star_blocks;
    int *blocks = w->fine.blocks + w->fine.n;
    float *scores = w->fine.scores + w->fine.n * LANES, sum[LANES] = {0};
    EACH_BLOCK blocks[c] = blocks_of_components(t) + c;
    fill_prior(t, prior, blocks, n);
    const float peak = m->rough.blocks
        ? try_rough_stars(m, prior, w)
        : extend(&m->fine, prior->fine, &w->source, t->freedom, n, &w->fine);
    exponentiate(scores, n, peak);
    EACH_BLOCK EACH_LANE sum[i] += scores[c * LANES + i];
    return peak + fast_log(total(sum)) + prior->ln_peak;
}

INLINE void read_row(const Search *m, const float *flux, const float *error, int anchor,
                     float ln_anchor, Scratch *w) {
    const float strong = m->tables.strong;
    read_source(&m->tables, flux, error, anchor, ln_anchor, &w->source);
    if (m->coarse.bins.n) read_bins(&m->coarse.bins, strong, flux, error, &w->coarse_source);
    if (m->rough.bins.n) read_bins(&m->rough.bins, strong, flux, error, &w->rough_source);
}

/* Copies each component's cell at one node into the lanes of a few blocks. */
static void gather_node(const Search *m, int node, float *restrict blocks) {
    const Tables *t = &m->tables;
    for (int k = 0; k < t->n_components + (-t->n_components & (LANES - 1)); k++) {
        const size_t cell = (size_t)fewer(k, t->n_components - 1) * t->n_nodes + node;
        const float *from = m->fine.blocks + cell / LANES * m->fine.size + cell % LANES;
        float *to = blocks + k / LANES * m->fine.size + k % LANES;
        for (size_t i = 0; i < m->fine.size; i += LANES) to[i] = from[i];
    }
}

/* The ln prior of one cell. */
INLINE float prior_at(const Tables *t, const Prior *prior, int cell) {
    const size_t block = cell / LANES, lane = cell % LANES;
    const float *means = t->fine + block * block_size(t) + prior->anchor * (2 + t->rank) * LANES;
    const float place = (means[lane] - prior->ln_flux) / t->ln_flux_step;
    const float counts = counts_at(t->ln_counts + block * t->n_magnitudes * LANES, lane, place,
                                   t->n_magnitudes - 1.001f);
    return floored(counts - prior->ln_peak, t->prior_floor);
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
