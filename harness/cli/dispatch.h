/* Handing a run's cases to its workers as they come free. */
#pragma once

#include "cli/running.h"

/* A case, as a range of the sweep, and the worker that has it. */
struct errand {
    struct run *run;
    struct supervisor *supervisor;
    size_t first, end;
};

typedef bool errand_runner(const struct errand *errand, void *context, struct error *error);

/* How many workers the cases that lack a row can keep busy; at least one. */
size_t count_busy_workers(const struct run *run);

/* Calls `runner` for each such case, on a thread for each worker, so it must hold interrupts around
 * whatever it shares. A case that has some rows goes to the card that measured those. After a
 * failure the cases under way are finished, and no other is begun. */
bool dispatch_cases(struct run *run, errand_runner *runner, void *context, struct error *error);
