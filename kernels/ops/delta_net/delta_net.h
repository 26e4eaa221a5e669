/* delta_net: a GatedDeltaNet layer between its input and output projections.
 *
 * A row of x is what the input projections give one token, side by side:
 *
 *     q, k   key_heads x head_dim each       v, z   value_heads x head_dim each
 *     b, a   value_heads each
 *
 * Within each sample, q, k and v pass a causal depthwise convolution of width 4, whose last tap
 * weighs the token itself, and then SiLU. Value head h reads key head h / (value_heads /
 * key_heads), and its state S[head_dim, head_dim] starts at zero:
 *
 *     k = k / sqrt(|k|^2 + 1e-6)        q likewise, and then over sqrt(head_dim)
 *     beta = sigmoid(b)                 alpha = exp(-exp(a_log) softplus(a + dt_bias))
 *     u = beta (v - alpha S^T k)        S = alpha S + k u^T
 *     o = S^T q                         y = gamma rmsnorm(o) silu(z)
 *
 * Nothing is saved: backward starts from x again. */
#pragma once

#include "core/plan.h"
#include "ops/attention/packing.h"
#include "ops/delta_net/geometry.h"

struct delta_net_shape {
    int64_t seq, key_heads, value_heads, batch, head_dim;
    double eps;  /* of the norm of o */
    bool frozen; /* only x has a gradient */
    char packed[PACKED_CAPACITY];
};

/* Rows are tokens, batch after batch. All but cu_seqlens are bf16. */
enum delta_net_operand {
    DELTA_X,
    DELTA_CU_SEQLENS, /* if packed, as attention's */
    DELTA_CONV,       /* [columns of q, k and v, TAPS] */
    DELTA_A_LOG,      /* value_heads values */
    DELTA_DT_BIAS,    /* likewise */
    DELTA_GAMMA,      /* head_dim values, for all heads */
    DELTA_Y,          /* [tokens, value_heads * head_dim] */
    DELTA_DY,
    DELTA_DX,
    DELTA_DCONV,
    DELTA_DA_LOG,
    DELTA_DDT_BIAS,
    DELTA_DGAMMA,
    /* Scratch of forward and of backward: o, with its heads padded. Where o nearly cancels its norm
     * magnifies any error, so the reference checks o and then starts from it. */
    DELTA_O,
    DELTA_O_AGAIN,
};

static inline const struct delta_net_shape *delta_net_shape_of(const struct problem *problem)
{
    return (const struct delta_net_shape *)&problem->shape;
}

struct problem delta_net_problem(enum pass pass, struct delta_net_shape shape);

struct delta_geometry delta_geometry_of(const struct problem *problem);

extern const struct op delta_net_op;
extern const struct variant delta_net_chunked;

bool delta_net_reference(struct reference *reference, enum phase phase);
int64_t delta_net_reference_bytes(const struct problem *problem, int slab_side);
