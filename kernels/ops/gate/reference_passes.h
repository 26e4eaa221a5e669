/* The formula of gate's reference. Compiled by C and by NVRTC. */
#pragma once

#include "reference/formula.h"

/* values sigmoid(g), or with `slope_factors` the product of both with sigmoid's slope. */
struct gated_formula {
    struct view g, values, slope_factors;
};

PORTABLE struct estimate gated_at(const struct gated_formula *formula, int row, int col)
{
    const float g = read_element(&formula->g, row, col);
    float value = read_element(&formula->values, row, col) / (1 + expf(-g));
    if (formula->slope_factors.data)
        value *= read_element(&formula->slope_factors, row, col) / (1 + expf(g));
    return estimate_of(value, 0);
}

OP_FORMULA(gated, "ops/gate/reference_passes.h")
