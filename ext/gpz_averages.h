/* Means of Gaussian bases, and of their products, over the uncertain features of a strip of rows.
 *
 * A row's n uncertain features are x + scale t. A basis, or the density of t, is then
 * exp(-[t, 1]' B [t, 1] / 2), and a product of them has the sum of their B. Eliminating t from that
 * sum leaves q in its corner, and the mean is exp(-q / 2) sqrt(|density's B| / |sum|), where the
 * determinants are of the block for t. Matrices are packed lower triangles of lines.
 *
 * Rows with no noise that lack the same features are "alike": only the last row of each B differs
 * between them, so the rest is factorised once, into a table.
 *
 * All is in double precision, as a variance can be ten thousand times less than its terms.
 */
#include "simd.h"

#define STRIP_ROWS 16
#define EACH_ROW _Pragma("omp simd") for (int i = 0; i < STRIP_ROWS; i++)
#ifdef __clang__ /* which would rather gather from many lines than run along one */
#define BY_LINE _Pragma("clang loop vectorize(disable)")
#else
#define BY_LINE
#endif
#define UNROLLED _Pragma("GCC unroll 8")
#define MOST_TABULATED 32 /* missing features */

/* A row's sums. The first three are over pairs of bases, and each pair has a weight in them. */
enum { PHI_K_PHI, Z_SQUARED, LN_NOISE_SQUARED, Z, LN_NOISE, N_SUMS, N_WEIGHTS = Z };

typedef double Line[STRIP_ROWS];

/* The bases, and one component of the inputs' mixture. */
typedef struct {
    ptrdiff_t n, n_basis;
    Line *bases, *density;
    Line *pivots; /* those of the density's factorisation */
    Line *slopes; /* of the linear trend in t */
    const double *w, *v, *weights;
    Line *sums, *work;
} Strip;

/* This keeps products from underflow. Were it a plain constant, GCC would branch on it. */
static const volatile double MOST_Q = 400;

INLINE ptrdiff_t entry(ptrdiff_t a, ptrdiff_t b) { return a * (a + 1) / 2 + b; }

/* exp(-q / 2), to 1e-13. Only rounding can leave q below 0. */
INLINE double bell(double q, double most) {
    const double rounder = 6755399441055744.0 + 1023; /* leaves 2^k's exponent in the low bits */
    const double per_q = -0.72134752044448170;
    q = fabs(q) < most ? fabs(q) : most;
    double shifted = q * per_q + rounder, r = q * per_q - (shifted - rounder), power;
    uint64_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits <<= 52;
    memcpy(&power, &bits, sizeof power);
    /* (2^r - 1) / r, through the nine Chebyshev nodes of [-1/2, 1/2] */
    double series = 0.6931471805599453 + r * (0.2402265069581299 + r * (0.055504108664760424
        + r * (0.009618129159402558 + r * (0.0013333558179043112 + r * (0.00015403455852453838
        + r * (1.525268684626772e-05 + r * (1.3255224878668817e-06
        + r * 1.0203121063391729e-07)))))));
    return power * (1 + r * series);
}

INLINE void add(double *restrict line, const double *a, const double *b, const double *c) {
    EACH_ROW line[i] = a[i] + b[i] + c[i];
}

INLINE void subtract(double *restrict line, const double *restrict a, const double *restrict b) {
    EACH_ROW line[i] -= a[i] * b[i];
}

/* Eliminate the variables from `start` to `stop`. Their columns become those of L and 1 / D, in
 * L D L'. No pivot is truly below `least`, and `shrinkage` is multiplied by each least / pivot. */
INLINE void eliminate(Line *restrict matrix, ptrdiff_t size, ptrdiff_t start, ptrdiff_t stop,
                      Line *restrict least, double *restrict shrinkage) {
    for (ptrdiff_t k = start; k < stop; k++) {
        Line inverse, ratio;
        double *pivot = matrix[entry(k, k)];
        EACH_ROW {
            pivot[i] = inverse[i] = 1 / (pivot[i] > least[k][i] ? pivot[i] : least[k][i]);
            shrinkage[i] *= least[k][i] * inverse[i];
        }
        BY_LINE for (ptrdiff_t a = size - 1; a > k; a--) {
            Line *row = matrix + entry(a, 0);
            EACH_ROW ratio[i] = row[k][i] * inverse[i];
            BY_LINE for (ptrdiff_t b = k + 1; b <= a; b++)
                subtract(row[b], ratio, matrix[entry(b, k)]);
            EACH_ROW row[k][i] = ratio[i];
        }
    }
}

/* Turn the component's B into the density of t, and give the observed features' ln density.
 * The first `n_lost` features are missing, and follow from the rest, which have unit noise. */
static CLONES void condition(const Strip *strip, ptrdiff_t n_lost, double least_pivot,
                             double *restrict ln_density) {
    Line *form = strip->density, *pivots = strip->pivots, *work = strip->work, product;
    ptrdiff_t n = strip->n;
    BY_LINE for (ptrdiff_t a = 0; a < n; a++)
        EACH_ROW pivots[a][i] = a < n_lost ? least_pivot : 1;
    memcpy(work, form, entry(n + 1, 0) * sizeof(Line));
    EACH_ROW product[i] = 0;
    eliminate(work, n + 1, 0, n_lost, pivots, product);
    BY_LINE for (ptrdiff_t a = n_lost; a <= n; a++)
        BY_LINE for (ptrdiff_t b = n_lost; b <= a; b++) {
            double noise = b == a && a < n, *marginal = work[entry(a, b)];
            EACH_ROW form[entry(a, b)][i] += noise - marginal[i];
            EACH_ROW marginal[i] += noise;
        }
    eliminate(work, n + 1, n_lost, n, pivots, product);
    BY_LINE for (ptrdiff_t a = 0; a < n_lost; a++)
        EACH_ROW pivots[a][i] = 1 / work[entry(a, a)][i];
    EACH_ROW ln_density[i] = -0.5 * work[entry(n, n)][i];
    for (ptrdiff_t start = 0; start < n; start += 8) { /* a longer product could overflow */
        EACH_ROW product[i] = 1;
        BY_LINE for (ptrdiff_t a = start; a < n && a < start + 8; a++)
            EACH_ROW product[i] *= work[entry(a, a)][i];
        double half_ln = 0;
        for (int i = 0; i < STRIP_ROWS; i++) {
            if (!i || product[i] != product[i - 1]) half_ln = 0.5 * log(product[i]);
            ln_density[i] += half_ln;
        }
    }
}

/* Eliminate t for basis j, or for no basis if j is -1. The slopes are one more row of the matrix,
 * whose last two entries then become the mean of slopes . t, and minus its variance. */
INLINE void eliminate_for_basis(const Strip *strip, ptrdiff_t j, double *restrict factor) {
    ptrdiff_t n = strip->n, size = entry(n + 1, 0);
    Line *work = strip->work;
    memcpy(work, strip->density, size * sizeof(Line));
    BY_LINE for (ptrdiff_t e = 0; e < size && j >= 0; e++)
        EACH_ROW work[e][i] += strip->bases[j * size + e][i];
    memcpy(work + size, strip->slopes, n * sizeof(Line));
    memset(work + size + n, 0, 2 * sizeof(Line));
    EACH_ROW factor[i] = 1;
    eliminate(work, n + 2, 0, n, strip->pivots, factor);
    EACH_ROW factor[i] = sqrt(factor[i]);
}

/* Set the strip's sums, for any rows. Z lacks the trend's value at t = 0. */
static CLONES void sum_any(const Strip *strip) {
    ptrdiff_t n = strip->n, size = entry(n + 1, 0);
    Line *work = strip->work, sums[N_SUMS] = {{0}}, factor;
    const double *q = work[size - 1], *shift = work[size + n], *spread = work[size + n + 1];
    const double *weights = strip->weights, most = MOST_Q;
    eliminate_for_basis(strip, -1, factor);
    EACH_ROW sums[Z][i] = shift[i], sums[Z_SQUARED][i] = shift[i] * shift[i] - spread[i];
    for (ptrdiff_t j = 0; j < strip->n_basis; j++) {
        const double w = strip->w[j], v = strip->v[j];
        eliminate_for_basis(strip, j, factor);
        EACH_ROW {
            double phi = bell(q[i], most) * factor[i];
            sums[Z][i] += w * phi, sums[LN_NOISE][i] += v * phi;
            sums[Z_SQUARED][i] += 2 * w * phi * shift[i];
        }
        for (ptrdiff_t k = 0; k <= j; k++, weights += N_WEIGHTS) {
            Line *first = strip->bases + j * size, *second = strip->bases + k * size;
            BY_LINE for (ptrdiff_t e = 0; e < size; e++)
                add(work[e], strip->density[e], first[e], second[e]);
            EACH_ROW factor[i] = 1;
            eliminate(work, n + 1, 0, n, strip->pivots, factor);
            EACH_ROW {
                double product = bell(q[i], most) * sqrt(factor[i]);
                for (int s = 0; s < N_WEIGHTS; s++) sums[s][i] += weights[s] * product;
            }
        }
    }
    memcpy(strip->sums, sums, sizeof sums);
}

/* A table lists, for no basis and then for each: L and 1 / D, the slopes' row of L, minus their
 * variance, and the determinants' factor. Then for each pair: L and 1 / D, and the weights times
 * that factor. */
INLINE ptrdiff_t table_size(ptrdiff_t n, ptrdiff_t n_basis) {
    return (n_basis + 1) * (entry(n, 0) + n + 2) + entry(n_basis, 0) * (entry(n, 0) + N_WEIGHTS);
}

static CLONES void tabulate(const Strip *strip, double *restrict table) {
    ptrdiff_t n = strip->n, size = entry(n + 1, 0), inner = entry(n, 0), j, k;
    Line *work = strip->work, *bases = strip->bases, factor;
    const double *weights = strip->weights;
    for (j = -1; j < strip->n_basis; j++) {
        eliminate_for_basis(strip, j, factor);
        BY_LINE for (ptrdiff_t e = 0; e < inner; e++) *table++ = work[e][0];
        BY_LINE for (ptrdiff_t a = 0; a < n; a++) *table++ = work[size + a][0];
        *table++ = work[size + n + 1][0];
        *table++ = factor[0];
    }
    j = k = 0; /* From here a line runs across pairs. */
    for (ptrdiff_t left = entry(strip->n_basis, 0); left > 0; left -= STRIP_ROWS) {
        for (int i = 0; i < STRIP_ROWS; i++) {
            BY_LINE for (ptrdiff_t e = 0; e < inner; e++)
                work[e][i] = strip->density[e][0] + bases[j * size + e][0] + bases[k * size + e][0];
            if (i + 1 < left && k++ == j) j++, k = 0;
        }
        EACH_ROW factor[i] = 1;
        eliminate(work, n, 0, n, strip->pivots, factor);
        EACH_ROW factor[i] = sqrt(factor[i]);
        for (int i = 0; i < STRIP_ROWS && i < left; i++) {
            BY_LINE for (ptrdiff_t e = 0; e < inner; e++) *table++ = work[e][i];
            for (int s = 0; s < N_WEIGHTS; s++) *table++ = *weights++ * factor[i];
        }
    }
}

/* Eliminate t from the last row of a B, which is first + second. solved[n] is then q. */
INLINE void substitute(const ptrdiff_t n, Line *restrict first, Line *restrict second,
                       const double *restrict factors, Line *restrict solved) {
    Line q, sum;
    EACH_ROW q[i] = first[n][i] + second[n][i];
    UNROLLED for (ptrdiff_t a = 0; a < n; a++) {
        EACH_ROW sum[i] = first[a][i] + second[a][i];
        UNROLLED for (ptrdiff_t b = 0; b < a; b++)
            EACH_ROW sum[i] -= factors[entry(a, b)] * solved[b][i];
        EACH_ROW solved[a][i] = sum[i], q[i] -= factors[entry(a, a)] * sum[i] * sum[i];
    }
    EACH_ROW solved[n][i] = q[i];
}

INLINE void sum_alike_of(const ptrdiff_t n, const Strip *strip, const double *restrict table) {
    static Line no_basis[MOST_TABULATED + 1];
    const ptrdiff_t size = entry(n + 1, 0), inner = entry(n, 0);
    const double most = MOST_Q;
    Line *density = strip->density + inner, *bases = strip->bases + inner;
    Line sums[N_SUMS] = {{0}}, first[MOST_TABULATED + 1], solved[MOST_TABULATED + 1], shift;
    for (ptrdiff_t j = -1; j < strip->n_basis; j++, table += inner + n + 2) {
        substitute(n, density, j < 0 ? no_basis : bases + j * size, table, solved);
        EACH_ROW shift[i] = 0;
        UNROLLED for (ptrdiff_t a = 0; a < n; a++)
            EACH_ROW shift[i] -= table[inner + a] * solved[a][i];
        if (j < 0) {
            EACH_ROW sums[Z][i] = shift[i];
            EACH_ROW sums[Z_SQUARED][i] = shift[i] * shift[i] - table[inner + n];
            continue;
        }
        const double factor = table[inner + n + 1];
        const double w = strip->w[j] * factor, v = strip->v[j] * factor;
        EACH_ROW {
            double phi = bell(solved[n][i], most);
            sums[Z][i] += w * phi, sums[LN_NOISE][i] += v * phi;
            sums[Z_SQUARED][i] += 2 * w * phi * shift[i];
        }
    }
    for (ptrdiff_t j = 0; j < strip->n_basis; j++) {
        BY_LINE for (ptrdiff_t a = 0; a <= n; a++)
            EACH_ROW first[a][i] = density[a][i] + bases[j * size + a][i];
        for (ptrdiff_t k = 0; k <= j; k++, table += inner + N_WEIGHTS) {
            substitute(n, first, bases + k * size, table, solved);
            EACH_ROW {
                double product = bell(solved[n][i], most);
                for (int s = 0; s < N_WEIGHTS; s++) sums[s][i] += table[inner + s] * product;
            }
        }
    }
    memcpy(strip->sums, sums, sizeof sums);
}

/* `sum_any` for rows that are alike. With n fixed when compiled, a pair stays in registers.
 * A band is one feature, or two with its error. */
static CLONES void sum_alike(const Strip *strip, const double *restrict table) {
    switch (strip->n) {
    case 1: sum_alike_of(1, strip, table); break;
    case 2: sum_alike_of(2, strip, table); break;
    case 3: sum_alike_of(3, strip, table); break;
    case 4: sum_alike_of(4, strip, table); break;
    case 6: sum_alike_of(6, strip, table); break;
    case 8: sum_alike_of(8, strip, table); break;
    default: sum_alike_of(strip->n, strip, table);
    }
}

/* out = the sum of factors[b factor_step] times the line at lines + b line_step */
static CLONES void combine(const double *restrict factors, ptrdiff_t factor_step,
                           const double *restrict lines, ptrdiff_t line_step, ptrdiff_t count,
                           double *restrict out) {
    Line total = {0};
    BY_LINE for (ptrdiff_t b = 0; b < count; b++)
        EACH_ROW total[i] += factors[b * factor_step] * lines[b * line_step + i];
    EACH_ROW out[i] = total[i];
}
