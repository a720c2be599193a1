/* Building blocks for loops that the compiler vectorises on any CPU. */
#ifndef PHOTZPLUG_SIMD_H
#define PHOTZPLUG_SIMD_H

#include <math.h> /* defines __GLIBC__ */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Older compilers do not know the levels of x86-64. Arm needs no clones: all of it has NEON. */
#if defined(__x86_64__) && defined(__GLIBC__) && (__GNUC__ >= 12 || __clang_major__ >= 19)
#define CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#define HAS_CLONES
#else
#define CLONES
#endif

#ifdef _MSC_VER
#define INLINE static __forceinline
#define restrict __restrict
#else
#define INLINE static inline __attribute__((always_inline))
#endif

INLINE float float_of_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

INLINE uint32_t bits_of_float(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

INLINE float larger(float a, float b) { return a > b ? a : b; }
INLINE float smaller(float a, float b) { return a < b ? a : b; }

/* Relative error under 3e-7. Zero below -87 and for NaN; clamped at 88. */
INLINE float fast_exp(float x) {
    const float rounder = 12582912.0f; /* 1.5 * 2^23: adding it leaves an integer in the low bits */
    float clamped = smaller(larger(x, -87.0f), 88.0f);
    float shifted = clamped * 1.44269504f + rounder;
    float k = shifted - rounder;
    float r = clamped - k * 0.693359375f + k * 2.12194440e-4f;
    float series = 1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24
                   + r * (1.0f / 120 + r * (1.0f / 720))))));
    float value = series * float_of_bits((bits_of_float(shifted) + 127u) << 23);
    return x > -87.0f ? value : 0.0f;
}

/* For positive, normal, finite x only: anything else gives finite nonsense. */
INLINE float fast_log(float x) {
    const uint32_t sqrt_half = 0x3f3504f3u;
    uint32_t offset = bits_of_float(x) - sqrt_half;
    float exponent = (float)((int32_t)offset >> 23);
    float mantissa = float_of_bits((offset & 0x007fffffu) + sqrt_half);
    float t = (mantissa - 1.0f) / (mantissa + 1.0f), t2 = t * t;
    float series = 2.0f + t2 * (2.0f / 3 + t2 * (2.0f / 5 + t2 * (2.0f / 7 + t2 * (2.0f / 9))));
    return exponent * 0.693147181f + t * series;
}

#endif
