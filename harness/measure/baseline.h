/* The run of a case's baseline, which its candidates' errors are measured against. */
#pragma once

#include "measure/bench.h"

/* Where the job verifies whole candidates of an op with a baseline: runs that in the arena, whose
 * contents are lost, and leaves the bench either its results or the reason why there are none. A
 * fault that ends the worker is reported as that of `entrant`, one of the candidates. */
void bench_run_baseline(struct bench *bench, struct entrant *entrant);

void bench_drop_baseline(struct bench *bench);
