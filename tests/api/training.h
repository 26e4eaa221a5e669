/* An op whose forward phase is a whole pass with a loss, launched several times. */
#pragma once

#include "steptune.h"

enum { STEPS = 3 };

/* Inputs that the plan gives no contents are zeros. The workspace is spoiled between launches. */
void take_steps(struct steptune_device *device, const char *problem, float losses[STEPS]);
