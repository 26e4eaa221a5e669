/* From the GPU's trace of a turn to the time of a launch and of each of its kernels. */
#pragma once

#include "measure/stopwatch.h"

/* The entry points in instruments.cu between which a lap's launches run. */
#define GATE_KERNEL "steptune_gate"
#define PROBE_KERNEL "steptune_probe_clock"

/* One kernel, memset or copy, in nanoseconds. */
struct span {
    uint64_t start, end;
    const char *name;
};

/* What a turn enqueued. */
struct itinerary {
    int uncounted_laps, counted_laps, launches_per_lap;
    /* The path of the part behind each span of a launch. Unused unless the trace has that many. */
    const char *const *parts;
    size_t part_count;
    const int *ops; /* optional, and as many: the index of each span's `op_us` */
};

/* Sets the turn's `time_us`, from a launch's first start to its last end, and its kernels, with
 * those of one name and part added up. An op's time includes the gap before each of its spans.
 * False if the trace lacks something. Reorders `spans`. */
bool timeline_read(struct span *spans, size_t count, const struct itinerary *itinerary,
                   struct turn *turn);
