/* rope: rotate-half rotary embedding of each head, after an optional RMSNorm, as the matrix that
 * attention reads: bf16, or exactly what `quantize` makes of that bf16. See arithmetic.h. */
#pragma once

#include "core/plan.h"
#include "core/recipe.h"
#include "ops/rope/arithmetic.h"

struct rope_shape {
    int64_t seq, heads, head_dim, batch, rotary_dim;
    double theta;
    bool qk_norm, zero_centered_gamma;
    double eps;
    /* x has `projection` columns, of which head h takes head_dim from offset + h head_stride. */
    int64_t projection, offset, head_stride;
    /* Internal. */
    struct rope_stretch stretch;
    bool frozen; /* gamma has no gradient */
};

/* Rows are tokens, batch after batch. Except in x, columns are heads, one after another. */
enum rope_operand {
    ROPE_X,
    ROPE_GAMMA, /* one for all heads */
    ROPE_TABLE, /* f32 [seq, rotary_dim]: each position's cosines, then its sines */
    ROPE_Y,
    ROPE_DY, /* bf16 at any precision: rounding passes gradients unchanged */
    ROPE_DX,
    ROPE_DGAMMA,
};

static inline const struct rope_shape *rope_shape_of(const struct problem *problem)
{
    return (const struct rope_shape *)&problem->shape;
}

struct rope_geometry rope_geometry_of(const struct problem *problem);

extern const struct op rope_op;
extern const struct variant rope_fused, rope_unfused;

bool rope_reference(struct reference *reference, enum phase phase);
