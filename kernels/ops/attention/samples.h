/* Where attention's samples lie among the tokens. Compiled by C and by NVRTC.
 *
 * Packed tensors and backward's statistics keep tokens in padded places: each sample starts on a
 * multiple of 16, so that no block of scales spans two and TMA can start on any. The gaps are
 * zeros. */
#pragma once

#include "core/portable.h"

enum { SAMPLE_ALIGNMENT = 16 };

struct samples {
    int count;
    int length; /* of each; 0 if they are packed, and cu_seqlens says where each starts */
    int tokens;
};

struct sample {
    int start, length, padded_start;
};

/* These three are for padded places with any alignment. */

PORTABLE struct sample aligned_sample_at(struct samples samples, const int32_t *cu_seqlens,
                                         int index, int alignment)
{
    struct sample sample;
    if (samples.length > 0) {
        sample.start = index * samples.length;
        sample.length = samples.length;
        sample.padded_start = index * (int)round_up(samples.length, alignment);
    } else {
        sample.start = cu_seqlens[index];
        sample.length = cu_seqlens[index + 1] - sample.start;
        sample.padded_start = (int)round_up(sample.start, alignment) + index * alignment;
    }
    return sample;
}

PORTABLE int64_t aligned_tokens(struct samples samples, int alignment)
{
    if (samples.length > 0)
        return samples.count * round_up(samples.length, alignment);
    return round_up(samples.tokens, alignment) + (int64_t)samples.count * alignment;
}

/* The last sample that starts at or before a padded place. */
PORTABLE int aligned_sample_around(struct samples samples, const int32_t *cu_seqlens, int padded,
                                   int alignment)
{
    if (samples.length > 0)
        return padded / (int)round_up(samples.length, alignment);
    int low = 0, high = samples.count;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (aligned_sample_at(samples, cu_seqlens, middle, alignment).padded_start <= padded)
            low = middle;
        else
            high = middle;
    }
    return low;
}

PORTABLE struct sample sample_at(struct samples samples, const int32_t *cu_seqlens, int index)
{
    return aligned_sample_at(samples, cu_seqlens, index, SAMPLE_ALIGNMENT);
}

PORTABLE int64_t padded_tokens(struct samples samples)
{
    return aligned_tokens(samples, SAMPLE_ALIGNMENT);
}

PORTABLE int sample_around(struct samples samples, const int32_t *cu_seqlens, int padded)
{
    return aligned_sample_around(samples, cu_seqlens, padded, SAMPLE_ALIGNMENT);
}
