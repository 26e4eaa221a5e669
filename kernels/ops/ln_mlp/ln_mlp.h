/* ln_mlp: y = act(norm(x) w1^T + b1) w2^T + b2 and its gradients: a norm and two projections.
 *
 *     normed = norm(x)    z = normed w1^T + b1    h = act(z)    y = h w2^T + b2
 */
#pragma once

#include "ops/activation/function.h"
#include "ops/linear/projection.h"
#include "ops/norm/norm.h"

struct ln_mlp_shape {
    struct norm_keys norm;
    int64_t ffn; /* of the whole layer, which `tp` divides */
    enum activation activation;
    struct layer_keys layer; /* lora_groups is w1's; w2 has one group */
    bool skip;               /* pass fwd: add what the norm read (x, or sum) to y */
    bool inference;          /* frozen, in pass fwd: keep nothing for a backward */
    bool omits_y;            /* forward only makes what backward reads */
};

/* The keys that a model fills in. */
#define MLP_PROPERTIES NORM_PROPERTIES " ffn activation bias=mlp_bias"

struct ln_mlp_recipe {
    struct recipe common;
    bool recompute;
    bool bf16_fc1, bf16_fc2; /* internal: that projection stays in bf16 */
};

enum ln_mlp_operand {
    LN_MLP_X,
    LN_MLP_RESIDUAL,
    LN_MLP_GAMMA,
    LN_MLP_BETA,
    LN_MLP_Y,
    LN_MLP_SUM,
    LN_MLP_DY,
    LN_MLP_DSUM,
    LN_MLP_DX, /* the residual's gradient too */
    LN_MLP_DGAMMA,
    LN_MLP_DBETA,
    /* Saved for backward. The reference checks z, and starts from it. */
    LN_MLP_STATISTICS,
    LN_MLP_NORMED,
    LN_MLP_Z,
    LN_MLP_H,
    /* Add an `enum projection_operand`: w1 is LN_MLP_FC1 + PROJECTION_W. */
    LN_MLP_FC1,
    LN_MLP_FC2 = LN_MLP_FC1 + PROJECTION_OPERAND_COUNT,
};

static inline const struct ln_mlp_shape *ln_mlp_shape_of(const struct problem *problem)
{
    return (const struct ln_mlp_shape *)&problem->shape;
}

static inline const struct ln_mlp_recipe *ln_mlp_recipe_of(const struct problem *problem)
{
    return (const struct ln_mlp_recipe *)&problem->recipe;
}

/* These have the shard's sizes. fc2's `in` is the width of h, and fc1's `out` that of z. */
struct projection ln_mlp_fc1(const struct problem *problem);
struct projection ln_mlp_fc2(const struct problem *problem);

/* `lora_groups` and `tp` may be left at zero for one. */
struct problem ln_mlp_problem(enum precision precision, enum pass pass, struct ln_mlp_shape shape,
                              struct ln_mlp_recipe recipe);

extern const struct op ln_mlp_op;
extern const struct variant ln_mlp_fused, ln_mlp_unfused, ln_mlp_on_cpu;

bool ln_mlp_reference(struct reference *reference, enum phase phase);
int64_t ln_mlp_reference_bytes(const struct problem *problem, int slab_side);
