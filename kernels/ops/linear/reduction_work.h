/* The sizes of the double reduction, for its kernels and their launch. Compiled by C and by NVRTC.
 */
#pragma once

#include "core/portable.h"

enum {
    REDUCTION_ADAPTERS = 4,
    REDUCTION_RANK = 16, /* at most; the kernels fill it up with zeros */
    REDUCTION_THREADS = 256,
    REDUCTION_ROWS = 16,   /* of dy in a stage */
    REDUCTION_COLS = 1024, /* of dy in a strip */

    /* Rows are 16 bytes further apart than they are long, so that eight share no bank. */
    REDUCTION_STAGE_BYTES = REDUCTION_ROWS * (2 * (REDUCTION_COLS + REDUCTION_RANK) + 32),
    REDUCTION_SHARES_BYTES = 2 * REDUCTION_THREADS / 32 * REDUCTION_ROWS * REDUCTION_RANK * 4,
};

struct reduction_work {
    int first_cols[REDUCTION_ADAPTERS], widths[REDUCTION_ADAPTERS];
    int adapters, strips, bands, padded_rank;
    float alpha;
};
