/* The conversion instructions in software, bit for bit, for cards that lack them. Compiled by NVRTC
 * for device/formats.cuh, and by the host's compiler for its tests. */
#pragma once

#include "core/scales.h"

/* One value of cvt.rn.satfinite to E4M3, E5M2 or E2M1. A NaN becomes the highest positive code. */
PORTABLE uint32_t converted_code(enum element element, float value)
{
    const int dropped_bits = element == E4M3 ? 20 : element == E5M2 ? 21 : 22;
    const float least_normal = element == E4M3 ? 0x1p-6f : element == E5M2 ? 0x1p-14f : 1.0f;
    const uint32_t sign = element == E2M1 ? 0x8 : 0x80;

    /* The last bit of `anchor` is worth one step, so adding it rounds, and counts the steps. */
    const float magnitude = fminf(fabsf(value), largest_code(element));
    const uint32_t binade = bits_of(fmaxf(magnitude, least_normal)) & 0x7F800000;
    const uint32_t anchor = binade + ((uint32_t)dropped_bits << 23);
    const uint32_t steps = bits_of(magnitude + float_from(anchor)) - anchor;
    const uint32_t code = ((binade - bits_of(least_normal)) >> dropped_bits) + steps;
    return value != value ? sign - 1 : code | (bits_of(value) >> 31) * sign;
}

/* The instruction's two operands, in its order: the first lands in the upper bits. */
PORTABLE uint32_t converted_pair(enum element element, float upper, float lower)
{
    return converted_code(element, upper) << (element == E2M1 ? 4 : 8) |
           converted_code(element, lower);
}

/* Of the lowest byte. Its bits, placed across the end of an f32's exponent, are the value times
 * 2^-120, subnormal or not. */
PORTABLE float e4m3_value(uint32_t code)
{
    const float scaled = float_from((code & 0x80) << 24 | (code & 0x7F) << 20);
    return (code & 0x7F) == 0x7F ? not_a_number() : scaled * 0x1p120f;
}

/* Likewise, times 2^-112. No conversion makes E5M2's infinities, so those are NaN too. */
PORTABLE float e5m2_value(uint32_t code)
{
    const float scaled = float_from((code & 0x80) << 24 | (code & 0x7F) << 21);
    return (code & 0x7C) == 0x7C ? not_a_number() : scaled * 0x1p112f;
}
