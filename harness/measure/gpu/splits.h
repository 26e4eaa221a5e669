/* The time by op where no trace tells it. */
#pragma once

#include "cuda/driver.h"
#include "measure/stopwatch.h"

/* Runs a course that has a breakdown once, outside any graph, with an event wherever the op
 * changes. Adds the times between them to `op_us`. */
bool take_splits(const struct course *course, CUstream stream, double op_us[MAX_OPS],
                 struct error *error);
