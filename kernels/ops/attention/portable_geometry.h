/* The shape of one of attention's portable kernels, and its shared memory. Compiled by C and by
 * NVRTC.
 *
 *                resident   streamed for scores   streamed for sums
 *     forward    q          k                     v
 *     dq         q, do      k, v                  k
 *     dkdv       k, v       q, do                 q, do
 *
 * In bf16, backward's sums read the tiles that its scores did. */
#pragma once

#include "device/factor_tile.h"

enum portable_kernel { PORTABLE_FORWARD, PORTABLE_DKDV, PORTABLE_DQ, PORTABLE_KERNEL_COUNT };

struct portable_geometry {
    enum portable_kernel kernel;
    int head_dim;     /* padded */
    int warps, bands; /* a band is 16 resident tokens; each warp has so many */
    int tile, stages; /* streamed tokens in a step, and steps in shared memory */
    bool holds;       /* the resident tokens are in registers */
    bool shares_tiles;
    enum element scores, sums; /* as they are multiplied */
};

/* For dk and dv, two warps work on the same keys. */
PORTABLE_CONSTANT int portable_rows(struct portable_geometry geometry)
{
    return 16 * geometry.bands * geometry.warps / (geometry.kernel == PORTABLE_DKDV ? 2 : 1);
}

PORTABLE_CONSTANT int score_tile_count(struct portable_geometry geometry)
{
    return geometry.kernel == PORTABLE_FORWARD ? 1 : 2;
}

PORTABLE_CONSTANT int score_tile_bytes(struct portable_geometry geometry, int tokens)
{
    return factor_tile_bytes(geometry.scores, tokens, geometry.head_dim, false);
}

PORTABLE_CONSTANT int sum_tile_bytes(struct portable_geometry geometry)
{
    return geometry.shares_tiles
               ? 0
               : factor_tile_bytes(geometry.sums, geometry.head_dim, geometry.tile, false);
}

/* A stage has the tiles for scores, those for sums, and for dkdv its queries' two statistics. */
PORTABLE_CONSTANT int portable_stage_bytes(struct portable_geometry geometry)
{
    const bool by_keys = geometry.kernel == PORTABLE_DKDV;
    return score_tile_count(geometry) * score_tile_bytes(geometry, geometry.tile) +
           (1 + by_keys) * sum_tile_bytes(geometry) + by_keys * 2 * geometry.tile * 4;
}

/* After the stages comes p, in f32, on its way from one warp of a pair to the other. */
PORTABLE_CONSTANT int portable_exchange_end(struct portable_geometry geometry)
{
    return geometry.stages * portable_stage_bytes(geometry) +
           (geometry.kernel == PORTABLE_DKDV ? portable_rows(geometry) * geometry.tile * 4 : 0);
}

/* Tokens that are held have left shared memory before the last stage is first filled. */
PORTABLE_CONSTANT int portable_resident_offset(struct portable_geometry geometry)
{
    return geometry.holds ? (geometry.stages - 1) * portable_stage_bytes(geometry)
                          : portable_exchange_end(geometry);
}

PORTABLE_CONSTANT int portable_shared_bytes(struct portable_geometry geometry)
{
    const int end =
        portable_resident_offset(geometry) +
        score_tile_count(geometry) * score_tile_bytes(geometry, portable_rows(geometry));
    return end > portable_exchange_end(geometry) ? end : portable_exchange_end(geometry);
}
