/* exp and log from additions, multiplications and divisions alone. The C library's give other bits on
 * processors with fused multiply-add. These have no branches, so loops over them vectorize. */
#ifndef SG_BASE_EXP_LOG_H
#define SG_BASE_EXP_LOG_H

#include <float.h>
#include <math.h>

#include "common/base/cpu.h"
#include "common/base/sort.h"

/* ln 2 in two parts. The first is short, so its product with an exponent is exact. */
#define SG_LN2_HEAD 0x1.62e42fee00000p-1
#define SG_LN2_TAIL 0x1.a39ef35793c76p-33

SG_INLINE uint64_t sg_double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SG_INLINE double sg_double_of_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Both keep a NaN. */
SG_INLINE float sg_clampf(float x, float least, float most)
{
    x = x < least ? least : x;
    return x > most ? most : x;
}

SG_INLINE double sg_clamp(double x, double least, double most)
{
    x = x < least ? least : x;
    return x > most ? most : x;
}

/* Features are clamped to this, infinities too, so that -FLT_MAX and FLT_MAX, as thresholds of
 * "less than", send no value left and every value left. */
SG_INLINE float sg_clamp_feature(float x)
{
    return sg_clampf(x, -FLT_MAX, 0x1.fffffcp127F);
}

/* e^x = 2^k e^r with |r| <= ln(2) / 2. Adding 1.5 * 2^23 rounds to k and leaves it in the low bits.
 * Saturates outside [-87, 87]. */
SG_INLINE float sg_expf(float x)
{
    x = sg_clampf(x, -87, 87);
    float shifted = x * 1.44269504F + 0x1.8p23F, k = shifted - 0x1.8p23F;
    float r = x - k * 0x1.62ep-1F - k * 0x1.0bfbe8p-15F;
    float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
    float series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * tail)));
    return series * sg_float_of_bits((sg_float_bits(shifted) + 127) << 23);
}

/* Saturates outside [-708, 708]. */
SG_INLINE double sg_exp(double x)
{
    x = sg_clamp(x, -708, 708);
    double shifted = x * M_LOG2E + 0x1.8p52, k = shifted - 0x1.8p52;
    double r = x - k * SG_LN2_HEAD - k * SG_LN2_TAIL, series = 1;
#pragma GCC unroll 13
    for (int term = 13; term > 0; term--)
        series = 1 + series * (r * (1.0 / term));
    return series * sg_double_of_bits((sg_double_bits(shifted) + 1023) << 52);
}

/* ln x = k ln 2 + 2 atanh((m - 1) / (m + 1)) with m within a factor of sqrt(2) of 1. For normal, positive x.
 */
SG_INLINE double sg_ln(double x)
{
    uint64_t exponent = (sg_double_bits(x) + (sg_double_bits(1.0) - sg_double_bits(M_SQRT1_2))) >> 52;
    double k = sg_double_of_bits(sg_double_bits(0x1p52) | exponent) - (0x1p52 + 1023);
    double m = sg_double_of_bits(sg_double_bits(x) - ((exponent - 1023) << 52));
    double s = (m - 1) / (m + 1), square = s * s, series = 0;
#pragma GCC unroll 11
    for (int odd = 21; odd > 0; odd -= 2)
        series = 2.0 / odd + series * square;
    return k * SG_LN2_HEAD + (s * series + k * SG_LN2_TAIL);
}

/* ln(1 + e^x) */
SG_INLINE double sg_softplus(double x)
{
    return (x > 0 ? x : 0) + sg_ln(1 + sg_exp(-fabs(x)));
}

#endif
