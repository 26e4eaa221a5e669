/* Where regroup's blocks lie. Compiled by C and by NVRTC. */
#pragma once

#include "core/portable.h"

struct regroup_offset {
    int64_t row, col;
};

struct regroup_side {
    int64_t rows, cols; /* of the whole matrix */
    struct regroup_offset step, half_step;
};

enum { MAX_RUNS = 4 };

struct regroup_run {
    int64_t from_row, to_row, rows;
};

struct regroup_map {
    struct regroup_side from, to;
    struct regroup_offset origin;
    int64_t blocks, halves; /* halves is 1 or 2 */
    /* With block_rows = 0 the blocks share out the rows: on both sides, block i has those from
     * run_start(rows, blocks, i) up to the next block's, and steps are along columns only. */
    int64_t block_rows, block_cols;
    /* Optional, with block_rows = 0: each block's rows, in place of those shares. */
    struct regroup_run runs[MAX_RUNS];
};

/* The first of `length` things in the run with this index, when they are divided into `runs`. */
PORTABLE int64_t run_start(int64_t length, int64_t runs, int64_t index)
{
    return index * length / runs;
}
