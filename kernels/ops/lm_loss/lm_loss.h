/* lm_loss: the mean cross-entropy of x w^T against labels, and its gradients. Labels of -100 are
 * ignored; if all are, the loss and the gradients are zero. Any other label that is no class makes
 * them NaN. Its one pass does everything in the forward phase. */
#pragma once

#include "ops/linear/projection.h"

struct lm_loss_shape {
    int64_t tokens, hidden, vocab;
    bool frozen;
    /* Internal. */
    int64_t padding; /* so many of w's last rows are no classes: they get no probability */
    enum base_mode base_mode;
};

/* The recipe is a `struct recipe`, as a linear layer's. */

enum lm_loss_operand {
    LM_LOSS_X,
    LM_LOSS_LABELS, /* i32 [1,tokens] */
    LM_LOSS_LOSS,   /* f32 [1,1] */
    LM_LOSS_DX,
    LM_LOSS_PROJECTION,
    /* [vocab,hidden]; its phase is SETUP where setup reads it */
    LM_LOSS_W = LM_LOSS_PROJECTION + PROJECTION_W,
    LM_LOSS_DW = LM_LOSS_PROJECTION + PROJECTION_DW, /* bf16 */
};

static inline const struct lm_loss_shape *lm_loss_shape_of(const struct problem *problem)
{
    return (const struct lm_loss_shape *)&problem->shape;
}

struct problem lm_loss_problem(enum precision precision, struct lm_loss_shape shape,
                               struct recipe recipe);

/* The head, as a layer that saves nothing. */
struct projection lm_loss_projection(const struct problem *problem);

extern const struct op lm_loss_op;
extern const struct variant lm_loss_chunked, lm_loss_materialized, lm_loss_on_cpu;

bool lm_loss_reference(struct reference *reference, enum phase phase);
int64_t lm_loss_reference_bytes(const struct problem *problem, int slab_side);
