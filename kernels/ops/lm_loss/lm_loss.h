/* lm_loss: the mean cross-entropy of x w^T against labels, and its gradients. Labels of -100 are
 * ignored; if all are, the loss and the gradients are zero. Its one pass does everything in the
 * forward phase. */
#pragma once

#include "ops/linear/projection.h"

enum { IGNORED_LABEL = -100 };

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
    LM_LOSS_W,      /* [vocab,hidden]; its phase is SETUP where only setup reads it */
    LM_LOSS_LOSS,   /* f32 [1,1] */
    LM_LOSS_DX,
    LM_LOSS_DW, /* bf16 */
};

static inline const struct lm_loss_shape *lm_loss_shape_of(const struct problem *problem)
{
    return (const struct lm_loss_shape *)&problem->shape;
}

struct problem lm_loss_problem(enum precision precision, struct lm_loss_shape shape,
                               struct recipe recipe);

extern const struct op lm_loss_op;
