/* fill: gives a plain tensor seeded normal values, in setup. It is only ever a part. The values
 * depend on the plan's seed, the part's path and the element's index alone, and are the same on the
 * CPU and on a GPU. */
#pragma once

#include "core/plan.h"

/* Adds such a part for `buffer`, whose tensor is bf16 or f32. A deviation of zero is a constant. */
bool add_fill(struct plan *plan, const char *label, buffer_id buffer, double mean, double deviation,
              struct error *error);
