/* How the `chunked` variant cuts up its work. Compiled by C and by NVRTC.
 *
 * Each sample is cut into chunks from its own start. A chunk has a slot, under which what is known
 * of it is kept; between packed samples some slots stay empty. */
#pragma once

#include "ops/delta_net/geometry.h"

enum { CHUNK = 64 };

struct chunk {
    int start, count; /* its tokens; none or fewer in an empty slot */
    int sample_start, sample_end;
};

PORTABLE int64_t slot_count(struct samples samples)
{
    return aligned_tokens(samples, CHUNK) / CHUNK;
}

PORTABLE struct chunk chunk_in_slot(struct samples samples, const int32_t *cu_seqlens, int slot)
{
    const int index = aligned_sample_around(samples, cu_seqlens, slot * CHUNK, CHUNK);
    const struct sample sample = aligned_sample_at(samples, cu_seqlens, index, CHUNK);
    const int before = slot * CHUNK - sample.padded_start;
    const struct chunk chunk = {sample.start + before, (int)smaller(sample.length - before, CHUNK),
                                sample.start, sample.start + sample.length};
    return chunk;
}

/* Of each token of a chunk, for one value head. Places past the last token decay by nothing and
 * write nothing. */
struct gates {
    float log_decay[CHUNK]; /* G: log2 of the product of alpha up to here */
    float beta[CHUNK];
    float since_start[CHUNK]; /* 2^G */
    float until_end[CHUNK];   /* 2^(G of the last - G) */
};

enum { WALK_THREADS = 128, SOLVE_THREADS = 128, GRADIENT_THREADS = 256 };

/* The value channels that the gradients' kernel takes at a time. */
enum { SLICE = 32 };

/* `width` is head_dim with its padding. */

PORTABLE_CONSTANT int scan_shared_bytes(int width, int warps)
{
    return 2 * (2 * CHUNK * (2 * width + CHUNK + 16 * warps) + (int)sizeof(struct gates));
}

PORTABLE_CONSTANT int gradient_shared_bytes(int width, int stages)
{
    const int stage = 2 * SLICE * (3 * CHUNK + 2 * width), sums = 6 * CHUNK * 4 + 128;
    return 2 * CHUNK * 2 * width + stages * stage + (int)sizeof(struct gates) + sums;
}
