/* The passes of the optimizer's references, in double precision. Compiled by C and by NVRTC. */
#pragma once

#include "ops/optimizer/constants.h"
#include "reference/formula.h"

/* A cell is strip x of a band of rows. */
struct squares_pass {
    struct view gradients;
    int band;
    double *total;
};

PORTABLE void squares_cell(const struct squares_pass *pass, int y, int x)
{
    const int end = (int)smaller((int64_t)(y + 1) * pass->band, pass->gradients.tensor.rows);
    double sum = 0;
    for (int row = y * pass->band; row < end; ++row) {
        for (int i = 0; i < STRIP; ++i) {
            const double gradient = read_element(&pass->gradients, row, x * STRIP + i);
            sum += gradient * gradient;
        }
    }
    SHARED_ADD(pass->total, sum);
}

OP_PASS(squares, "ops/optimizer/reference_passes.h")

struct constant_formula {
    struct estimate estimate;
};

PORTABLE struct estimate constant_at(const struct constant_formula *formula, int row, int col)
{
    (void)row;
    (void)col;
    return formula->estimate;
}

OP_FORMULA(constant, "ops/optimizer/reference_passes.h")

/* An update is a small part of a weight, so master weights are held to two units in their last
 * place. What has been through several roundings is allowed ROUNDINGS times as much. */
#define ADAMW_LIMIT 2.5e-7
enum { ROUNDINGS = 32 };

/* Each depends on the old values of itself and of those after it alone. */
enum adamw_result { NEW_PARAMETERS, NEW_MASTER, NEW_FIRST_MOMENT, NEW_SECOND_MOMENT, NEW_COUNT };

struct update_formula {
    enum adamw_result result;
    struct view gradients, master, first_moment, second_moment;
    double learning_rate, clip, first_correction, second_correction;
};

/* Exactly the nearest bf16, except where an error within the limit would give another. */
PORTABLE struct estimate rounded_weight(struct estimate weight)
{
    const float error = (float)ADAMW_LIMIT * max_magnitude(weight.value, weight.floor);
    const float spread =
        bf16_value(bf16_code(weight.value + error)) - bf16_value(bf16_code(weight.value - error));
    return estimate_of(bf16_value(bf16_code(weight.value)), spread * (2 / ADAMW_LIMIT));
}

PORTABLE struct estimate update_at(const struct update_formula *formula, int row, int col)
{
    const double gradient = formula->clip * read_element(&formula->gradients, row, col);
    const double kept = FIRST_BETA * read_element(&formula->first_moment, row, col);
    const double first = kept + (1 - FIRST_BETA) * gradient;
    const double first_floor = ROUNDINGS * (fabs(kept) + fabs(first - kept));
    const double second = SECOND_BETA * read_element(&formula->second_moment, row, col) +
                          (1 - SECOND_BETA) * gradient * gradient;
    if (formula->result == NEW_FIRST_MOMENT)
        return estimate_of(first, first_floor);
    if (formula->result == NEW_SECOND_MOMENT)
        return estimate_of(second, ROUNDINGS * second);

    const double rate = formula->learning_rate, old = read_element(&formula->master, row, col);
    const double stride = rate / (formula->first_correction *
                                  (sqrt(second / formula->second_correction) + ADAM_EPSILON));
    const double decay = rate * WEIGHT_DECAY * old;
    const struct estimate weight =
        rate == 0 ? estimate_of(old, 0)
                  : estimate_of(old - decay - stride * first,
                                stride * first_floor + ROUNDINGS * fabs(decay));
    return formula->result == NEW_MASTER ? weight : rounded_weight(weight);
}

OP_FORMULA(update, "ops/optimizer/reference_passes.h")
