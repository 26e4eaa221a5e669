/* The shape of one of attention's Hopper kernels, and its shared memory. Compiled by C and by
 * NVRTC.
 *
 * Every kernel keeps a tile of tokens resident and streams the tokens of the other kind past it:
 *
 *                   resident   streamed   sums
 *     forward       q          k, v       o  += p v
 *     by queries    q, do      k, v       dq += ds k
 *     by keys       k, v       q, do      dk += ds^T q,  dv += p^T do,  and perhaps dq by atomics
 *
 * Products that make scores contract head_dim. Those that make sums contract tokens, and unless
 * everything is bf16 they read a copy of their own. */
#pragma once

#include "core/tensor.h"

enum { MAX_RING_STAGES = 8, TASK_BYTES = 64 };

struct geometry {
    bool forward, by_keys;
    bool makes_ds, makes_dv, adds_dq; /* of backward; with ds comes dq or dk */
    int head_dim;                     /* padded: 64, 128 or 256 */
    int consumers;                    /* warpgroups, with 64 resident tokens each */
    int tile;                         /* streamed tokens in a step */
    int stages, residents;            /* depths of the two rings */
    enum element scores, sums;        /* the recipe's format for each kind: BF16, E4M3 or E2M1 */
};

/* NVFP4 is multiplied as bf16. */
PORTABLE_CONSTANT int operand_bytes(enum element format)
{
    return format == E4M3 ? 1 : 2;
}

PORTABLE_CONSTANT int resident_rows(struct geometry geometry)
{
    return 64 * geometry.consumers;
}

PORTABLE_CONSTANT bool sums_share_tiles(struct geometry geometry)
{
    return geometry.makes_ds && geometry.scores == BF16;
}

/* Of `tokens` in the tiles for scores, and in `sum_tiles` more unless the sums can do without. */
PORTABLE_CONSTANT int tiles_bytes(struct geometry geometry, int tokens, int sum_tiles)
{
    const int scores = (1 + geometry.makes_ds) * operand_bytes(geometry.scores);
    const int sums = sums_share_tiles(geometry) ? 0 : sum_tiles * operand_bytes(geometry.sums);
    return tokens * geometry.head_dim * (scores + sums);
}

PORTABLE_CONSTANT int resident_bytes(struct geometry geometry)
{
    return tiles_bytes(geometry, resident_rows(geometry), geometry.adds_dq);
}

/* In forward a stage is one tile, of k and of v in turn. */
PORTABLE_CONSTANT int stage_bytes(struct geometry geometry)
{
    return tiles_bytes(geometry, geometry.tile, geometry.makes_ds + geometry.makes_dv);
}

/* lse and delta of the streamed queries. */
PORTABLE_CONSTANT int statistics_bytes(struct geometry geometry)
{
    return geometry.by_keys ? 2 * geometry.tile * 4 : 0;
}

/* Whether a step's dq waits in shared memory for TMA to add it. At head_dim 256 there is no room.
 */
PORTABLE_CONSTANT bool has_outbox(struct geometry geometry)
{
    return geometry.adds_dq && geometry.head_dim < 256;
}

/* Shared memory holds, in this order: resident tiles, stages, two tiles of ds on their way to dq,
 * the outbox, statistics, tasks and barriers. */
PORTABLE_CONSTANT int stages_offset(struct geometry geometry)
{
    return geometry.residents * resident_bytes(geometry);
}

PORTABLE_CONSTANT int exchange_offset(struct geometry geometry)
{
    return stages_offset(geometry) + geometry.stages * stage_bytes(geometry);
}

PORTABLE_CONSTANT int outbox_offset(struct geometry geometry)
{
    const int tile = resident_rows(geometry) * geometry.tile * operand_bytes(geometry.sums);
    return exchange_offset(geometry) + (geometry.adds_dq ? 2 * tile : 0);
}

PORTABLE_CONSTANT int statistics_offset(struct geometry geometry)
{
    return outbox_offset(geometry) + has_outbox(geometry) * geometry.tile * geometry.head_dim * 4;
}

PORTABLE_CONSTANT int tasks_offset(struct geometry geometry)
{
    return statistics_offset(geometry) + geometry.stages * statistics_bytes(geometry);
}

PORTABLE_CONSTANT int barriers_offset(struct geometry geometry)
{
    return tasks_offset(geometry) + geometry.residents * TASK_BYTES;
}

PORTABLE_CONSTANT int shared_bytes(struct geometry geometry)
{
    return barriers_offset(geometry) + (geometry.residents + geometry.stages) * 2 * 8;
}

/* What a consumer thread has, and what it holds of them at once. */
PORTABLE_CONSTANT int consumer_registers(struct geometry geometry)
{
    return geometry.consumers == 2 ? 240 : 160;
}

PORTABLE_CONSTANT int sum_registers(struct geometry geometry)
{
    return geometry.head_dim / 2 * (geometry.forward + geometry.makes_ds + geometry.makes_dv);
}

PORTABLE_CONSTANT int score_registers(struct geometry geometry)
{
    return geometry.tile / 2 * (1 + geometry.makes_ds);
}

PORTABLE_CONSTANT int weight_registers(struct geometry geometry)
{
    return geometry.tile * operand_bytes(geometry.sums) / 8;
}

/* What is left for them after addresses and temporaries, of which rounding to NVFP4 needs more. */
PORTABLE_CONSTANT int register_budget(struct geometry geometry)
{
    return consumer_registers(geometry) - (geometry.sums == E2M1 ? 48 : 28);
}
