/* The forward's arithmetic, fixed to the bit, because one last bit can change a code of a pack.
 * Compiled by C and by NVRTC, both without fused multiply-adds other than fmaf.
 *
 * Channel c < half has the partner c + half, and the other way round. All in f32,
 *
 *     y[c] = turned(x[c], cos gain[c], x[partner], +-sin gain[partner]) inverse_rms
 *
 * with the minus in the first half. Past both halves, y[c] = x[c] gain[c] inverse_rms.
 *
 * A head's squares go into ROPE_SUMS sums, which take its pieces in turn and add each square by
 * fmaf. Neighbouring sums are then added in pairs until one is left. */
#pragma once

#include "core/scales.h"

enum { ROPE_PIECE = 8, ROPE_SUMS = 32 };

/* Llama 3's scaling of the wavelengths, or with no `original_length` a linear one. */
struct rope_stretch {
    double factor; /* 0 for none */
    double low_frequency_factor, high_frequency_factor;
    int64_t original_length;
};

struct rope_geometry {
    int tokens, seq, heads, head_dim, half;
    int offset, head_stride; /* of x */
    float per_channel;       /* 1 / head_dim */
    float eps;
    float gain_offset; /* gain = gamma + gain_offset */
    double theta;
};

/* A pair that makes few turns in the original length slows by the whole factor, one that makes many
 * keeps its frequency, and those between get a blend of the two. */
PORTABLE double stretched(const struct rope_stretch *stretch, double frequency)
{
    const double low = stretch->low_frequency_factor, high = stretch->high_frequency_factor;
    const double turns = (double)stretch->original_length * frequency / 6.283185307179586;
    if (stretch->factor == 0)
        return frequency;
    if (stretch->original_length == 0 || turns < low)
        return frequency / stretch->factor;
    const double kept = turns >= high ? 1 : (turns - low) / (high - low);
    return (1 - kept) * frequency / stretch->factor + kept * frequency;
}

/* In f32, an angle at position 131072 would be off by up to 0.008. */
PORTABLE double rope_angle(const struct rope_geometry *geometry, const struct rope_stretch *stretch,
                           int position, int pair)
{
    return position * stretched(stretch, pow(geometry->theta, -(double)pair / geometry->half));
}

/* Three of Newton's steps take a guess from the exponent to f32's last bits. The GPU's own inverse
 * root has no equal in C, and its IEEE root and quotient cost twice as much, with branches. */
PORTABLE float inverse_rms(const struct rope_geometry *geometry, float squares)
{
    const float mean = fmaf(squares, geometry->per_channel, geometry->eps);
    float inverse = float_from(0x5F3759DF - bits_of(mean) / 2);
    for (int step = 0; step < 3; ++step)
        inverse *= fmaf(-0.5f * mean * inverse, inverse, 1.5f);
    return inverse;
}

PORTABLE float turned(float own, float own_weight, float partner, float partner_weight)
{
    return fmaf(own, own_weight, partner * partner_weight);
}
