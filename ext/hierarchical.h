/* A product of many densities, held as mantissa and exponent so that it cannot underflow. */
#ifndef PHOTZPLUG_HIERARCHICAL_H
#define PHOTZPLUG_HIERARCHICAL_H

#include "simd.h"

#define GROUP 4
#define HEADROOM 60 /* how many bits a product may pass the peak by */
/* With factors scaled and floored like this, a group's product stays a normal float. */
#define SCALE 1e3f
#define LEAST_FACTOR 1e-8f

/* Multiplies in f U + (1 - f) P for the first `count` (at most GROUP) of `members`. */
CLONES static void product_multiply(float *restrict mantissa, int32_t *restrict exponent,
                                    const float *const *members, int count, int fresh,
                                    const float *restrict bad, float f, ptrdiff_t n) {
    const float *restrict a = members[0], *restrict b = members[count > 1];
    const float *restrict c = members[count > 2 ? 2 : 0], *restrict d = members[count > 3 ? 3 : 0];
    const float good = SCALE * (1.0f - f), share = SCALE * f;
    const int two = count > 1, three = count > 2, four = count > 3;
    for (ptrdiff_t i = 0; i < n; i++) {
        float floor = share * bad[i] + LEAST_FACTOR;
        float fb = good * b[i] + floor, fc = good * c[i] + floor, fd = good * d[i] + floor;
        float product = (good * a[i] + floor) * (two ? fb : 1.0f)
                        * ((three ? fc : 1.0f) * (four ? fd : 1.0f));
        uint32_t bits = bits_of_float(fresh ? product : product * mantissa[i]);
        exponent[i] = (fresh ? 0 : exponent[i]) + (int32_t)(bits >> 23);
        mantissa[i] = float_of_bits((bits & 0x007fffffu) | 0x3f800000u);
    }
}

CLONES static int32_t product_peak(const int32_t *restrict exponent, ptrdiff_t n) {
    int32_t peak = 0;
    for (ptrdiff_t i = 0; i < n; i++) peak = exponent[i] > peak ? exponent[i] : peak;
    return peak;
}

/* out += weight (product / 2^peak)^power, to a relative error of 3e-5. */
CLONES static void product_add_power(const float *restrict mantissa,
                                     const int32_t *restrict exponent, int32_t peak, float power,
                                     float weight, float *restrict out, ptrdiff_t n) {
    const float rounder = 12582912.0f;
    for (ptrdiff_t i = 0; i < n; i++) {
        float t = mantissa[i] - 1.0f;
        float t2 = t * t, rest = (-0.70966143f + t * 0.41759159f)
                                 + t2 * (-0.19626464f + t * 0.04638330f);
        float x = power * (((float)(exponent[i] - peak) + t * 1.44196547f) + t2 * rest);
        x = larger(x, -100.0f);
        float shifted = x + rounder, r = x - (shifted - rounder);
        float r2 = r * r, series = (1.0f + r * 0.69312420f)
                                   + r2 * (0.24024099f + r * 0.05590642f + r2 * 0.00958285f);
        out[i] += weight * float_of_bits(bits_of_float(series) + (bits_of_float(shifted) << 23));
    }
}

#endif
