/* What a sweep will take, worked out from its plans without running any. */
#pragma once

#include "config/sweep.h"

struct forecast {
    struct error refusal; /* OK, or why the candidate will get no time */
    double seconds;       /* zero for one that is refused */
    int64_t peak_bytes;
};

struct forecast forecast_candidate(const struct sweep *sweep, size_t index,
                                   const struct device *device);

/* A dry run: the candidates' names on standard output, and on standard error their totals and
 * each training step's memory. The time is that of so many workers. */
void preview_sweep(const struct sweep *sweep, const struct device *device, size_t workers);
