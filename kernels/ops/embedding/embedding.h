/* embedding: y = the rows of w that the tokens name, plus those of their positions. It is only ever
 * a part. Backward sums in f32 and in a fixed order, and rounds once. A token or position that has
 * no row gives a row of NaNs in y, and adds to no gradient of that table. */
#pragma once

#include "core/plan.h"

struct embedding_shape {
    int64_t tokens, hidden, vocab;
    int64_t seq;       /* a token's position is its index modulo this, or within its sample */
    int64_t samples;   /* if packed, else 0; only with `positions` */
    int64_t positions; /* rows of p, or 0 for none */
    bool accumulate;   /* dw is state to add to, as where the head's gradient is there already */
};

enum embedding_operand {
    EMBEDDING_TOKENS, /* i32 [1,tokens] */
    EMBEDDING_CU_SEQLENS,
    EMBEDDING_W, /* "w" [vocab,hidden], a WEIGHT without a fan_in */
    EMBEDDING_P, /* "p" [positions,hidden], likewise */
    EMBEDDING_Y,
    EMBEDDING_DY,
    EMBEDDING_DW, /* "dw", in bf16 */
    EMBEDDING_DP, /* "dp" */
};

static inline const struct embedding_shape *embedding_shape_of(const struct problem *problem)
{
    return (const struct embedding_shape *)&problem->shape;
}

/* In pass `fwd` it is frozen. */
struct problem embedding_problem(enum pass pass, struct embedding_shape shape);

bool embedding_reference(struct reference *reference, enum phase phase);
int64_t embedding_reference_bytes(const struct problem *problem, int slab_side);
