/* fill's values. Compiled by C and by NVRTC, both without fused multiply-adds, so that they agree to
 * the bit. */
#pragma once

#include "reference/draw.h"

struct normal_source {
    uint64_t key;
    float mean, deviation;
};

struct normal_pair {
    float even, odd;
};

/* Elements 2 * pair and 2 * pair + 1: a point of Box and Muller's, whose angle is drawn within half
 * a turn and then mirrored or not. */
PORTABLE struct normal_pair normal_pair_at(struct normal_source source, uint64_t pair)
{
    struct normal_pair values = {source.mean, source.mean};
    if (source.deviation == 0)
        return values;

    const float quarter_turn = 1.5707963f;
    const uint64_t bits = mix64(source.key + pair * 0x9E3779B97F4A7C15u);
    const uint32_t high = (uint32_t)(bits >> 32), low = (uint32_t)bits;
    const float positive = ((float)(int)(low >> 2) + 0.5f) * 0x1p-30f;
    const float radius = source.deviation * sqrtf(-2.0f * logarithm(positive));
    const float angle = quarter_turn * (float_from(0x40000000 | (high & 0x7FFFFF)) - 3.0f);
    const float cosine = sine(quarter_turn - fabsf(angle));
    values.even += radius * float_from(bits_of(cosine) ^ (high & 0x80000000));
    values.odd += radius * sine(angle);
    return values;
}
