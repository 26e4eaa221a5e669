/* The formula of soft_cap's reference. Compiled by C and by NVRTC. */
#pragma once

#include "reference/formula.h"

/* cap tanh(x / cap), or with `dy` its product with the slope of that. */
struct capped_formula {
    double cap;
    struct view x, dy;
};

PORTABLE struct estimate capped_at(const struct capped_formula *formula, int row, int col)
{
    const double t = read_element(&formula->x, row, col) / formula->cap;
    if (!formula->dy.data)
        return estimate_of(formula->cap * tanh(t), 0);
    return estimate_of(read_element(&formula->dy, row, col) / (cosh(t) * cosh(t)), 0);
}

OP_FORMULA(capped, "ops/soft_cap/reference_passes.h")
