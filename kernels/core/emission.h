/* Private to core: a plan while it is being written. */
#pragma once

#include "core/plan.h"

enum {
    PATH_BUCKETS = 1024,
    MOST_PARTS = 131072, /* which a step of the most layers stays below */
};

/* Until the phases are joined, spans count their steps within their `phase`. */
struct emission {
    struct step *steps[PHASE_COUNT];
    int step_counts[PHASE_COUNT];
    struct part_span current;
    struct error noted;                   /* by a function that cannot return a failure */
    struct listing *listed[PATH_BUCKETS]; /* the latest part for each hash of a path */
};

/* Writes "path.name", or just the name under an empty path. */
void name_under(char *text, size_t capacity, const char *path, const char *name);

/* Returns none where it fails. */
buffer_id plan_add_buffer(struct plan *plan, const struct part *part, const char *name,
                          enum buffer_kind kind, struct tensor tensor, struct error *error);

/* Adds a copy of `outline` to the plan's parts, with its index, seed and operands. */
struct part *directory_add(struct plan *plan, const struct part *outline, struct error *error);
void directory_drop_last(struct plan *plan);
const struct part *directory_find(const struct plan *plan, const char *path);
/* Frees the parts and their operands, at any time. */
void directory_free(struct plan *plan);

/* Once the steps are joined: sets each buffer's lifetime and phases. Fails with WRONG. */
bool plan_trace_lifetimes(struct plan *plan, struct error *error);
