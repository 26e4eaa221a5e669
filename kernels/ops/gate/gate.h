/* gate: y = x sigmoid(g), where g is some columns of a wider matrix. It is only ever a part. */
#pragma once

#include "core/plan.h"

struct gate_shape {
    int64_t rows, cols;
    int64_t source_cols, offset; /* g is `cols` columns of the source, from `offset` on */
};

/* All are bf16, and all but the source are [rows,cols]. */
enum gate_operand { GATE_X, GATE_SOURCE, GATE_Y, GATE_DY, GATE_DX, GATE_DG };

struct problem gate_problem(enum pass pass, struct gate_shape shape);
