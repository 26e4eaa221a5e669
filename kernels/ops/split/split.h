/* split: a bf16 matrix as pieces that lie side by side. Forward copies some of them out, and
 * backward joins the gradients of all. It is only ever a part. */
#pragma once

#include "core/plan.h"

enum { MAX_PIECES = 4 };

struct split_shape {
    int64_t rows;
    int64_t widths[MAX_PIECES]; /* a piece of width 0 is absent */
    bool copied[MAX_PIECES];    /* by forward; the others are read where they lie */
};

static inline int64_t first_col_of(const struct split_shape *shape, int piece)
{
    int64_t col = 0;
    for (int i = 0; i < piece; ++i)
        col += shape->widths[i];
    return col;
}

enum split_operand {
    SPLIT_X,
    SPLIT_DX,
    SPLIT_PIECE,                             /* add the piece's number */
    SPLIT_DPIECE = SPLIT_PIECE + MAX_PIECES, /* likewise */
};

struct problem split_problem(enum pass pass, struct split_shape shape);
