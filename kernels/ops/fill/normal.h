/* fill's values. Compiled by C and by NVRTC, both without fused multiply-adds, so that they agree
 * to the bit. */
#pragma once

#include "core/scales.h"

struct normal_source {
    uint64_t key;
    float mean, deviation;
};

struct normal_pair {
    float even, odd;
};

/* Both polynomials are within 4e-4, well under a rounding to bf16. With those of reference/draw.h,
 * arithmetic would hold a GPU to 1 TB/s. */

/* -2 ln(value), for value = (1 - x) 2^exponent in (0, 1] with x in [0, 1/2). */
PORTABLE float squared_radius(float value)
{
    const int exponent = (int)((bits_of(value) - 1) >> 23) - 126;
    const float x = 1 - float_from(bits_of(value) - ((uint32_t)exponent << 23));
    return x * (1.999376f + x * (1.037612f + x * (0.3286729f + x * 1.370989f))) -
           1.3862944f * (float)exponent;
}

/* Of up to a quarter turn either way, in quarter turns. */
PORTABLE float coarse_sine(float angle)
{
    const float s = angle * angle;
    return angle * (1.570626f + s * (-0.6432253f + s * 0.07270692f));
}

/* Elements 2 * pair and 2 * pair + 1: a point of Box and Muller's, whose angle is drawn within half
 * a turn and then mirrored or not. */
PORTABLE struct normal_pair normal_pair_at(struct normal_source source, uint64_t pair)
{
    struct normal_pair values = {source.mean, source.mean};
    if (source.deviation == 0)
        return values;

    const uint32_t radial = random_bits(source.key, 2 * pair);
    const uint32_t angular = random_bits(source.key, 2 * pair + 1);
    const float radius = source.deviation * sqrtf(squared_radius((float)(radial | 1) * 0x1p-32f));
    const float angle = float_from(0x40000000 | (angular & 0x7FFFFF)) - 3;
    const float cosine = coarse_sine(1 - fabsf(angle));
    values.even += radius * float_from(bits_of(cosine) ^ (angular & 0x80000000));
    values.odd += radius * coarse_sine(angle);
    return values;
}
