/* The formula of fill's reference. Compiled by C and by NVRTC. */
#pragma once

#include "ops/fill/normal.h"
#include "reference/formula.h"

struct normal_formula {
    struct normal_source source;
    struct tensor tensor;
};

PORTABLE struct estimate normal_at(const struct normal_formula *formula, int row, int col)
{
    const uint64_t index = (uint64_t)(row * formula->tensor.cols + col);
    const struct normal_pair pair = normal_pair_at(formula->source, index / 2);
    const float value = index % 2 ? pair.odd : pair.even;
    return estimate_of(
        formula->tensor.format.element == BF16 ? bf16_value(bf16_code(value)) : value, 0);
}

OP_FORMULA(normal, "ops/fill/reference_passes.h")
