/* A walk through a plan, one step at a time. Scratch memory is reused, so a part must be judged as
 * soon as it has run. */
#pragma once

#include "verify/trial.h"

/* Poisons the buffers, fills the inputs, and runs the plan with the trials that the docket lists,
 * and those of the whole op. Even where it fails, `*steps_run` says how far the plan got. */
bool walk_plan(struct court *court, int *steps_run, struct error *error);
