/* The Hopper GEMM's sizes, for the kernel and for its launch. Compiled by C and by NVRTC. */
#pragma once

#include "core/tensor.h"

enum {
    CONSUMERS = 2, /* warpgroups; a third is the producer */
    THREADS = 128 * (1 + CONSUMERS),
    MAX_STAGES = 8,
    MAX_ACCUMULATOR_REGISTERS = 192,

    STEP_BYTES = 128, /* of k in one stage: 64 bf16 or 128 FP8 values, one swizzled row */
    PANEL_WIDTH = 64, /* bf16 values in one swizzled row */
    WARP_ROWS = 16,   /* of an accumulator */

    /* gemm's own output area: one or two panels for each warp, then for row sums eight rows of
     * ones. */
    OUTPUT_PANEL_BYTES = 4 * CONSUMERS * WARP_ROWS * 128, /* one for each */
    ONES_BYTES = 8 * STEP_BYTES,

    /* TMA moves at least 16 bytes, so b's 128x128 scales come for four steps at a time. A tile
     * has two rows of them, which come in one box unless the tile is paired. */
    SQUARE_BOX_COLS = 4,

    PAIRED_COLS = 128, /* of each half of c, in a tile that pairs them */
};

struct gemm_sizes {
    int m, n;
    int steps, adapter_steps;
    int band, bands_of_columns;
    float alpha;
};

struct geometry {
    int tile_m, tile_n, stages;
    enum blocking b_blocking;
    bool b_in_panels; /* b, or an adapter's, is not k-major */
    bool paired;
    int output_bytes; /* for whatever takes the finished tiles */
};

PORTABLE_CONSTANT bool has_block_scales(struct geometry geometry)
{
    return geometry.b_blocking == PER_1X128 || geometry.b_blocking == PER_128X128;
}

/* An operand that is not k-major comes in whole panels, of which the tile may not need all. */
PORTABLE_CONSTANT int loaded_cols(int tile_n, bool in_panels)
{
    return in_panels ? (tile_n + PANEL_WIDTH - 1) / PANEL_WIDTH * PANEL_WIDTH : tile_n;
}

PORTABLE_CONSTANT int operand_bytes(struct geometry geometry)
{
    return (geometry.tile_m + loaded_cols(geometry.tile_n, geometry.b_in_panels)) * STEP_BYTES;
}

/* Floats that a stage has for b's scales; TMA writes to multiples of 128 bytes. */
PORTABLE_CONSTANT int b_scale_slots(struct geometry geometry)
{
    if (geometry.b_blocking == PER_1X128)
        return (geometry.tile_n + 31) / 32 * 32;
    return geometry.paired ? 64 : 32;
}

/* Shared memory holds, in this order: operand tiles, the output area, scales, barriers. */
PORTABLE_CONSTANT int output_offset(struct geometry geometry)
{
    return geometry.stages * operand_bytes(geometry);
}

PORTABLE_CONSTANT int scales_offset(struct geometry geometry)
{
    return output_offset(geometry) + geometry.output_bytes;
}

PORTABLE_CONSTANT int barriers_offset(struct geometry geometry)
{
    const int floats = has_block_scales(geometry) ? geometry.tile_m + b_scale_slots(geometry) : 0;
    return scales_offset(geometry) + geometry.stages * floats * 4;
}

PORTABLE_CONSTANT int shared_bytes(struct geometry geometry)
{
    return barriers_offset(geometry) + geometry.stages * 2 * 8;
}

/* Where a cluster splits k, each block has a run of the steps, from this one. */
PORTABLE int share_start(int steps, int rank, int split)
{
    return (int)((int64_t)steps * rank / split);
}

/* One block then finishes a consumer warp's rows, and has a slot for each other's share of them. */
PORTABLE_CONSTANT int share_owner(int warp, int split)
{
    return warp % split;
}

PORTABLE_CONSTANT int share_slot(int warp, int rank, int split)
{
    return warp / split * (split - 1) + rank - (rank > share_owner(warp, split));
}

PORTABLE_CONSTANT int share_slots(int split)
{
    return (4 * CONSUMERS + split - 1) / split * (split - 1);
}

PORTABLE_CONSTANT int share_bytes(struct geometry geometry)
{
    return geometry.tile_m / (4 * CONSUMERS) * geometry.tile_n * 4;
}

/* The width of one wgmma. Promotion needs a second accumulator of that width. */
PORTABLE_CONSTANT int chunk_cols(struct geometry geometry, bool promotes)
{
    return promotes && geometry.tile_n == 256 ? 128 : geometry.tile_n;
}

PORTABLE_CONSTANT int accumulator_registers(struct geometry geometry, bool promotes)
{
    const int totals = geometry.tile_m * geometry.tile_n / (128 * CONSUMERS);
    return totals + (promotes ? chunk_cols(geometry, promotes) / 2 : 0);
}
