/* The formula of split's backward. Compiled by C and by NVRTC. */
#pragma once

#include "reference/formula.h"

/* An absent piece has no columns. */
struct joined_formula {
    struct view pieces[4];
};

PORTABLE struct estimate joined_at(const struct joined_formula *formula, int row, int col)
{
    float value = 0;
    int64_t start = 0;
    UNROLLED
    for (size_t i = 0; i < COUNT_OF(formula->pieces); ++i) {
        const struct view *piece = &formula->pieces[i];
        if (start <= col && col < start + piece->tensor.cols)
            value = read_element(piece, row, (int)(col - start));
        start += piece->tensor.cols;
    }
    return estimate_of(value, 0);
}

OP_FORMULA(joined, "ops/split/reference_passes.h")
