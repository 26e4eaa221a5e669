/* A part that users cannot name: both products that adapters take of dy, from one read of it. With
 * dy_g the columns of adapter g, and t_g and dt_g its padded rank of columns,
 *
 *     dt_g = alpha dy_g B_g      dB_g = dy_g^T t_g
 */
#pragma once

#include "ops/linear/projection.h"
#include "ops/linear/reduction_work.h"

struct reduction_shape {
    int64_t tokens, out, rank;
    /* Up to a zero width. Their rows of B follow each other. */
    int64_t first_cols[REDUCTION_ADAPTERS], widths[REDUCTION_ADAPTERS];
    double alpha;
    bool accumulate; /* add into an f32 dB */
};

enum reduction_operand { REDUCTION_DY, REDUCTION_T, REDUCTION_B, REDUCTION_DT, REDUCTION_DB };

/* Whether the projection's adapters are few, of low rank, and on whole 16 bytes of dy. */
bool reduction_suits(const struct projection *projection);

/* For a projection that it suits. */
struct problem reduction_problem(const struct projection *projection);
