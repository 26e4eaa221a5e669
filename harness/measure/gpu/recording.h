/* A course captured as a CUDA graph, so that the host has no part in the gaps between its steps. */
#pragma once

#include "cuda/driver.h"
#include "measure/stopwatch.h"

struct recording {
    CUgraphExec graph;
    const char **parts; /* for each node in order, the path of the part that it came from */
    int *ops;           /* and its op, if the course has a breakdown; else NULL */
    size_t node_count;
    double split_us[MAX_OPS]; /* the time by op, where the turns themselves cannot tell it */
};

struct recording *recording_create(const struct course *course, CUstream stream,
                                   struct error *error);
void recording_destroy(struct recording *recording);
