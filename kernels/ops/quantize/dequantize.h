/* A part that users cannot name: a packed weight's values, with all their scales, in bf16. */
#pragma once

#include "core/plan.h"

struct dequantize_shape {
    int64_t rows, cols;
};

enum dequantize_operand { DEQUANTIZE_Q, DEQUANTIZE_X };

/* For the weights of `layer`, whose recipe starts with a `struct recipe`. */
struct problem dequantizer_for(const struct problem *layer, struct dequantize_shape shape);

/* Its kernel, as a step of another op. `plain` may have its rows padded to a multiple of 8. Without
 * `scales`, which only FP8 can do without, it gets the bare codes. */
void add_dequantization(struct plan *plan, buffer_id packed, buffer_id plain, bool scales);
