/* The portable GEMM's sizes, for the kernel and for its launch. Compiled by C and by NVRTC. */
#pragma once

#include "device/factor_tile.h"

enum {
    PIECE_ROWS = 16, /* of the unit in which a warp holds its sums */
    PIECE_COLS = 32,
    SLICE_BYTES = 32, /* of k in one instruction */
    MOST_THREADS = 256,
    CHORE_THREADS = 256,
};

/* One launch makes the columns of c from `first_col` up to `end_col`. */
struct portable_work {
    int m, first_col, end_col;
    int k, adapter_k;
    int share_k; /* of k for each of the blocks that divide a tile's: whole steps */
    int band;
    int by_rows; /* whether the scales that do not change along k are those of rows */
    float alpha;
};

/* How gemm's own kernel gets rid of its sums. */
enum way_out { OUT_IN_EIGHTS, OUT_SINGLY, OUT_ADDED, OUT_AS_SHARES };

struct portable_geometry {
    int tile_m, tile_n, step_bytes;
    enum element element; /* either side's will do */
    int most_warp_rows;   /* that the registers hold */
    bool aligned;         /* as in a FactorTile */
};

/* b's tile is one panel or two, and a warp has the columns of one piece in each. */
PORTABLE_CONSTANT int b_panels(struct portable_geometry geometry)
{
    return geometry.tile_n > PIECE_COLS ? 2 : 1;
}

PORTABLE_CONSTANT int warps_across(struct portable_geometry geometry)
{
    return geometry.tile_n / b_panels(geometry) / PIECE_COLS;
}

/* As many as leave the block four warps. */
PORTABLE_CONSTANT int warp_rows(struct portable_geometry geometry)
{
    const int most = geometry.most_warp_rows;
    const int rows = geometry.tile_m * warps_across(geometry) / 4;
    return rows < PIECE_ROWS ? PIECE_ROWS : rows > most ? most : rows;
}

PORTABLE_CONSTANT int block_threads(struct portable_geometry geometry)
{
    return 32 * geometry.tile_m / warp_rows(geometry) * warps_across(geometry);
}

PORTABLE_CONSTANT int step_elements(enum element element, int step_bytes)
{
    return step_bytes / SLICE_BYTES * slice_elements(element);
}

PORTABLE_CONSTANT int panel_bytes(struct portable_geometry geometry, int rows)
{
    return factor_tile_bytes(geometry.element, rows,
                             step_elements(geometry.element, geometry.step_bytes),
                             geometry.aligned);
}

/* A stage holds a's tile, and then b's panels. Shared memory holds nothing but stages. */
PORTABLE_CONSTANT int portable_stage_bytes(struct portable_geometry geometry)
{
    return panel_bytes(geometry, geometry.tile_m) +
           b_panels(geometry) * panel_bytes(geometry, geometry.tile_n / b_panels(geometry));
}
