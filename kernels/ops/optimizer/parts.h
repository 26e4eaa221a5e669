/* The two ops of the optimizer. Their matrices have rows of FLAT_COLS. */
#pragma once

#include "ops/optimizer/optimizer.h"

#define OPTIMIZER_SOURCE "ops/optimizer/optimizer.cu"

/* gradient_norm: the gradients' L2 norm. It also counts the step, in f32 as PyTorch does: the count
 * stops at 2^24, long after bias correction has ceased to matter. */
enum gradient_norm_operand { NORM_GRADIENTS, NORM_RESULT, NORM_STEPS };

struct problem gradient_norm_problem(int64_t rows);

/* adamw: one update of some rows, given that norm and count. */
enum adamw_operand {
    ADAMW_GRADIENTS,
    ADAMW_NORM,
    ADAMW_STEPS,
    ADAMW_PARAMETERS,
    ADAMW_MASTER,
    ADAMW_FIRST_MOMENT,
    ADAMW_SECOND_MOMENT,
};

struct problem adamw_problem(int64_t rows, double learning_rate);
