/* The end of an op without a reference: its results must be finite, and near its baseline's. */
#pragma once

#include "verify/trial.h"

/* Makes room in the checker for what follows. */
void slab_size_admit_results(struct slab_size *size, const struct part *whole);

/* After the whole plan has run: reads the loss into the verdict. Where the op has no reference, the
 * loss and the compared operands must be finite, and a baseline gives `error` and `cosine`. Fails
 * with WRONG. */
bool judge_results(struct court *court, struct error *error);
