/* From a config file or an op's name, with overrides, to the candidates that it means. */
#pragma once

#include <jansson.h>

#include "config/candidate.h"
#include "measure/settings.h"

struct sweep;

/* `words[0]` is a config file or an op's name; the rest are `key=value` overrides. Every key and
 * value that is wrong in itself is found here, as BAD_INPUT. */
struct sweep *sweep_read(const char *const *words, int count, struct error *error);

/* A sweep of nothing, for `sweep_replace`. The overrides may be of measure keys only. */
struct sweep *sweep_create(const char *name, const struct measure_settings *settings,
                           const char *const *overrides, int count, struct error *error);

void sweep_free(struct sweep *sweep);

const char *sweep_name(const struct sweep *sweep);

/* Once the candidates are listed, the regime is `auto` only if they differ in it. */
const struct measure_settings *sweep_settings(const struct sweep *sweep);

/* A new reference to a config that means the same, with defaults and overrides worked in. */
json_t *sweep_resolved(const struct sweep *sweep);

/* A new object with the value, in its own type, of each key of `table` that users may set. */
json_t *keys_to_json(const struct key *table, const void *values);

/* Lists the distinct candidates for `device`, those of a case next to each other. A variant that
 * was asked for by name is listed even where it cannot run. Fails with BAD_INPUT, as for any one
 * combination whose keys contradict each other. */
bool sweep_expand(struct sweep *sweep, const struct device *device, struct error *error);

/* Lists these candidates in place of any others, with copies of their strings and users' kernels.
 * Data that has no file is looked up as an override's is. */
bool sweep_replace(struct sweep *sweep, const struct candidate *candidates, size_t count,
                   struct error *error);

/* Drops each candidate whose entry is false, which may leave none. */
void sweep_keep(struct sweep *sweep, const bool *is_kept);

/* After `sweep_expand`: what an import has to say, and a line for each override that leaves out a
 * sweep or changes nothing. */
const char *sweep_warnings(const struct sweep *sweep);

size_t sweep_size(const struct sweep *sweep);

/* The candidate's strings belong to the sweep. */
struct candidate sweep_candidate(const struct sweep *sweep, size_t index);
