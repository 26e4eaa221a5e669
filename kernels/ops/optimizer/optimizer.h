/* The end of a training step: the gradients are clipped to a norm of 1, and AdamW moves the
 * weights. It is made of ops that are only ever parts.
 *
 * Master weights and both moments are f32 state, which setup starts from the parameters and at
 * zero. The step count advances on the device, so a replayed graph moves on. The constants are
 * PyTorch's defaults: betas 0.9 and 0.999, eps 1e-8, weight decay 0.01.
 *
 * A norm that is not finite turns all the state into NaN. A learning rate of zero leaves the
 * weights as they are, bit for bit, even then. */
#pragma once

#include "core/plan.h"

enum { FLAT_COLS = 1024 };

/* Both buffers are bf16, in the same number of rows of FLAT_COLS. The gradients stay as they are.
 */
bool add_optimizer(struct plan *plan, buffer_id parameters, buffer_id gradients,
                   double learning_rate, struct error *error);
