/* The host's side of hopper_loop.cuh, for any kernel that is built around it. */
#pragma once

#include "ops/gemm/hopper_tuning.h"

/* Adds any decoding to the plan, and gives the launch that is to follow, with the loop's macros and
 * arguments. Fails with UNSUPPORTED. */
bool loop_prepare_launch(struct plan *plan, const struct part *part, const struct loop_user *user,
                         struct launch *launch, struct error *error);
