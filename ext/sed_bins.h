/* A source of many bands, as the mean fluxes in a few bins of wavelength. */
#ifndef PHOTZPLUG_SED_BINS_H
#define PHOTZPLUG_SED_BINS_H

#include "sed.h"

#define MOST_BINS 24
#define BIN_SCATTER 0.3f /* of a band's flux about its bin's, as a share of that */

typedef struct {
    int n;                    /* 0 if the bands are not binned */
    const int *bands, *edges; /* each bin's bands in turn, and where each bin starts among them */
} Bins;

/* The model's bins are plain means, so every band must count. One that is missing, or is noisier
than a guess would be, is guessed from the rest. */
INLINE void bin_mean(const int *bands, int n, const float *flux, const float *error, float *mean,
                     float *mean_error) {
    double sum = 0, weight = 0, variance = 0;
    for (int j = 0; j < n; j++) {
        const double own = error[bands[j]], inverse = own > 0 ? 1 / (own * own) : 0;
        sum += inverse * flux[bands[j]], weight += inverse;
    }
    *mean = *mean_error = 0;
    if (!(weight > 0)) return;
    const double guess = sum / weight, doubt = BIN_SCATTER * fabs(guess) + sqrt(n / weight);
    int n_guessed = 0;
    sum = 0;
    for (int j = 0; j < n; j++) {
        const double own = error[bands[j]];
        const int kept = own > 0 && own < 2 * doubt;
        sum += kept ? flux[bands[j]] : guess, variance += kept ? own * own : 0, n_guessed += !kept;
    }
    *mean = sum / n;
    *mean_error = sqrt(variance + n_guessed * n_guessed * doubt * doubt) / n;
}

/* As `read_source`. The best-detected bin is the anchor. */
INLINE void read_bins(const Bins *bins, float strong, const float *flux, const float *error,
                      Source *s) {
    const Tables t = {.n_bands = bins->n, .strong = strong};
    float means[MOST_BINS], errors[MOST_BINS], best = NOTHING;
    int anchor = 0;
    for (int b = 0; b < bins->n; b++) {
        const int first = bins->edges[b], n = bins->edges[b + 1] - first;
        bin_mean(bins->bands + first, n, flux, error, means + b, errors + b);
        if (errors[b] > 0 && means[b] / errors[b] > best) best = means[b] / errors[b], anchor = b;
    }
    read_source(&t, means, errors, anchor, fast_log(larger(means[anchor], errors[anchor])), s);
}

#endif
