// Conversions between f32 and the narrow formats. In a packed word, the first value is the lowest.
#pragma once

#include "device/capability.cuh"
#include "device/conversions.h"

inline float low_bf16(uint32_t pair)
{
    return __uint_as_float(pair << 16);
}

inline float high_bf16(uint32_t pair)
{
    return __uint_as_float(pair & 0xFFFF0000);
}

inline void unpack_bf16(uint4 words, float *values)
{
    const uint32_t pairs[] = {words.x, words.y, words.z, words.w};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        values[2 * i] = low_bf16(pairs[i]);
        values[2 * i + 1] = high_bf16(pairs[i]);
    }
}

// The same words, by way of a sign bit that no compiler knows to be zero. Otherwise it would keep
// what it made of them the first time, in twice the registers, and spill that.
inline uint4 anew(uint4 words, float never_negative)
{
    const uint32_t zero = __float_as_int(never_negative) >> 31;  // the sign in every bit
    return {words.x ^ zero, words.y ^ zero, words.z ^ zero, words.w ^ zero};
}

inline uint32_t pack_bf16(float first, float second)
{
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

inline uint4 pack_bf16(const float *eight)
{
    return {pack_bf16(eight[0], eight[1]), pack_bf16(eight[2], eight[3]),
            pack_bf16(eight[4], eight[5]), pack_bf16(eight[6], eight[7])};
}

constexpr uint32_t BF16_SIGNS = 0x80008000;

// The larger magnitude of each half, or a NaN, with a sign that means nothing.
inline uint32_t larger_magnitudes(uint32_t a, uint32_t b)
{
    uint32_t pair;
    if constexpr (CAPABILITY >= 86)
        asm("max.NaN.xorsign.abs.bf16x2 %0, %1, %2;" : "=r"(pair) : "r"(a), "r"(b));
    else
        asm("max.NaN.bf16x2 %0, %1, %2;" : "=r"(pair) : "r"(a & ~BF16_SIGNS), "r"(b & ~BF16_SIGNS));
    return pair;
}

// Each half's exact sum, rounded once.
inline uint32_t add_bf16_pairs(uint32_t a, uint32_t b)
{
    uint32_t pair;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(0x3F803F80), "r"(b));
    return pair;
}

inline uint32_t multiply_bf16_pairs(uint32_t a, uint32_t b)
{
    uint32_t pair;
    if constexpr (CAPABILITY >= 90)
        asm("mul.rn.bf16x2 %0, %1, %2;" : "=r"(pair) : "r"(a), "r"(b));
    else  // adding -0 changes nothing, not even the sign of a zero
        asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(b), "r"(BF16_SIGNS));
    return pair;
}

// Each half of `pair`, held within +-`limit`'s and then multiplied by `factor`'s.
inline uint32_t clamp_and_scale_bf16(uint32_t pair, uint32_t limit, uint32_t factor)
{
    if constexpr (CAPABILITY >= 86) {
        asm("min.xorsign.abs.bf16x2 %0, %0, %1;" : "+r"(pair) : "r"(limit));
    } else {
        uint32_t magnitudes = pair & ~BF16_SIGNS;
        asm("min.bf16x2 %0, %0, %1;" : "+r"(magnitudes) : "r"(limit));
        pair = magnitudes | (pair & BF16_SIGNS);
    }
    return multiply_bf16_pairs(pair, factor);
}

// The larger of each half; a NaN loses to a number.
inline uint32_t larger_bf16_pair(uint32_t a, uint32_t b)
{
    uint32_t pair;
    asm("max.bf16x2 %0, %1, %2;" : "=r"(pair) : "r"(a), "r"(b));
    return pair;
}

// To nearest, saturating.
template <element ELEMENT>
uint32_t pack_fp8(float first, float second)
{
    uint16_t pair;
    if constexpr (CAPABILITY < 89)
        pair = converted_pair(ELEMENT, second, first);
    else if constexpr (ELEMENT == E4M3)
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(second), "f"(first));
    else
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(second), "f"(first));
    return pair;
}

template <element ELEMENT>
uint32_t pack_fp8(float first, float second, float third, float fourth)
{
    return pack_fp8<ELEMENT>(first, second) | pack_fp8<ELEMENT>(third, fourth) << 16;
}

// A 4x4 matrix of bytes, a row to a word.
inline void transpose_bytes(uint32_t (&words)[4])
{
    const uint32_t left[] = {__byte_perm(words[0], words[1], 0x5140),
                             __byte_perm(words[2], words[3], 0x5140)};
    const uint32_t right[] = {__byte_perm(words[0], words[1], 0x7362),
                              __byte_perm(words[2], words[3], 0x7362)};
    words[0] = __byte_perm(left[0], left[1], 0x5410);
    words[1] = __byte_perm(left[0], left[1], 0x7632);
    words[2] = __byte_perm(right[0], right[1], 0x5410);
    words[3] = __byte_perm(right[0], right[1], 0x7632);
}

inline float2 unpack_e4m3(uint32_t pair)
{
    float2 values;
    if constexpr (CAPABILITY < 89)
        values = {e4m3_value(pair), e4m3_value(pair >> 8)};
    else
        asm("{ .reg .b32 halves; .reg .b16 first, second;"
            "cvt.rn.f16x2.e4m3x2 halves, %2; mov.b32 {first, second}, halves;"
            "cvt.f32.f16 %0, first; cvt.f32.f16 %1, second; }"
            : "=f"(values.x), "=f"(values.y)
            : "h"(static_cast<uint16_t>(pair)));
    return values;
}

template <element ELEMENT>
float2 unpack_fp8(uint32_t pair)
{
    return ELEMENT == E4M3 ? unpack_e4m3(pair) : float2{e5m2_value(pair), e5m2_value(pair >> 8)};
}

// Before Blackwell, and in stochastic rounding, E2M1 is converted in software, on the multiply-add
// units, which are twice as fast as the others.
// Codes 0 to 7 stand for 0, 0.5, 1, 1.5, 2, 3, 4 and 6: the code climbs by 4 as the magnitude goes
// from 0 to 2, by 2 from there to 4, and by 1 from there to 6. Each ramp is exact.
inline float e2m1_ramp(float value, int index)
{
    return __saturatef(fmaf(fabsf(value), 0.5f, -index));
}

// Its last bit is worth 1, so a sum with it is whole, and holds the code in its low bits.
constexpr float WHOLE = 0x1.8p23f;

// Both return WHOLE plus the code of the value's magnitude.
inline float e2m1_nearest(float value)
{
    return fmaf(e2m1_ramp(value, 1), 2, fmaf(e2m1_ramp(value, 0), 4, WHOLE)) + e2m1_ramp(value, 2);
}

// Up where the fraction exceeds `threshold`: the ceiling of the code less the threshold.
inline float e2m1_stochastic(float value, float threshold)
{
    const float fine = __fmaf_ru(e2m1_ramp(value, 0), 4, -threshold);
    const float coarse = __fadd_ru(__fmaf_ru(e2m1_ramp(value, 1), 2, fine), e2m1_ramp(value, 2));
    return __fadd_ru(coarse, WHOLE);
}

// Eight values, of which `round(i)` is one of the above for value i.
template <class Round>
uint32_t pack_e2m1(const float *values, Round round)
{
    uint32_t codes = 0, signs = 0;
#pragma unroll
    for (int i = 7; i >= 0; --i) {
        codes = codes * 16 + __float_as_uint(round(i));
        signs = __funnelshift_l(__float_as_uint(values[i]), signs, 4);
    }
    return (codes - __float_as_uint(WHOLE) * 0x11111111) | (signs & 0x88888888);
}

// Blackwell's conversion for each byte of a word, or its model on a card that poses as one.
inline uint32_t convert_to_e2m1(float4 upper, float4 lower)
{
    uint32_t codes;
    if constexpr (COMPILED_CAPABILITY >= 100)
        asm("{ .reg .b8 x, y, z, w;"
            "cvt.rn.satfinite.e2m1x2.f32 x, %1, %5; cvt.rn.satfinite.e2m1x2.f32 y, %2, %6;"
            "cvt.rn.satfinite.e2m1x2.f32 z, %3, %7; cvt.rn.satfinite.e2m1x2.f32 w, %4, %8;"
            "mov.b32 %0, {x, y, z, w}; }"
            : "=r"(codes)
            : "f"(upper.x), "f"(upper.y), "f"(upper.z), "f"(upper.w), "f"(lower.x), "f"(lower.y),
              "f"(lower.z), "f"(lower.w));
    else
        codes = converted_pair(E2M1, upper.x, lower.x) |
                converted_pair(E2M1, upper.y, lower.y) << 8 |
                converted_pair(E2M1, upper.z, lower.z) << 16 |
                converted_pair(E2M1, upper.w, lower.w) << 24;
    return codes;
}

// Saturating. The code of a NaN means nothing: the scale has to carry it.
inline uint32_t pack_e2m1_nearest(const float *eight)
{
    if constexpr (CAPABILITY >= 100)
        return convert_to_e2m1({eight[1], eight[3], eight[5], eight[7]},
                               {eight[0], eight[2], eight[4], eight[6]});
    return pack_e2m1(eight, [&](int i) { return e2m1_nearest(eight[i]); });
}

// Where the values are wanted and not the codes. E2M1's step is half the power of two below the
// value, and at least 0.5; adding WHOLE steps and taking them away again rounds to one. What these
// give has yet to be clamped to 6.
inline float e2m1_double_step(float value)
{
    return fmaxf(__uint_as_float(__float_as_uint(value) & 0x7F800000), 1);
}

inline float round_to_e2m1(float value)
{
    const float steps = e2m1_double_step(value);
    return fmaf(steps, -WHOLE / 2, fmaf(steps, WHOLE / 2, value));
}

inline float dither_to_e2m1(float value, float threshold)
{
    const float steps = e2m1_double_step(value);
    const float lowered = __fmaf_ru(steps, -0.5f * threshold, fabsf(value));
    return copysignf(fmaf(steps, -WHOLE / 2, __fmaf_ru(steps, WHOLE / 2, lowered)), value);
}

// Code `index` of a word. Its bits, placed across the end of an f32's exponent, are the value
// times 2^-126, subnormal or not.
inline float unpack_e2m1(uint32_t codes, int index)
{
    const int32_t code_on_top = static_cast<int32_t>(codes << (28 - 4 * index));
    return __uint_as_float(code_on_top >> 6 & 0x81C00000) * 0x1p126f;
}
