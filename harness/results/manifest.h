/* run.json: what was run, on what, and with which versions. It names no host, and no absolute path
 * but those of the user's data files. */
#pragma once

#include "config/sweep.h"
#include "measure/fleet.h"

/* Describes a run that starts now. `command` is an array of words. Returns a new object, or fails
 * with BAD_INPUT if a data file cannot be read. */
json_t *manifest_create(const struct sweep *sweep, const struct fleet *fleet, json_t *command,
                        struct error *error);

/* The member that only a run of `tune` has. */
#define SEARCH_MEMBER "search"

static inline bool is_search(const json_t *manifest)
{
    return json_object_get(manifest, SEARCH_MEMBER) != NULL;
}

/* Fails with BAD_INPUT, also for a newer format. */
json_t *manifest_read(const char *path, struct error *error);
bool manifest_write(const json_t *manifest, const char *path, struct error *error);

/* Fails with BAD_ENVIRONMENT if `earlier` is of another device, and with BAD_INPUT for another
 * command, other measure settings, or other data or kernels. */
bool manifest_check_comparable(const json_t *manifest, const json_t *earlier, struct error *error);

/* Makes `manifest` the continuation of `earlier`. Fails in the same way, and for another shard. */
bool manifest_continue(json_t *manifest, const json_t *earlier, struct error *error);

/* The versions that differ between two starts, in words; or nothing. */
void describe_changed_versions(const json_t *before, const json_t *now, char *text,
                               size_t capacity);

/* The same for the first and the latest start of a continued run. */
void manifest_changed_versions(const json_t *manifest, char *text, size_t capacity);

/* A new manifest for the whole of a shard's sweep, to which every shard's is then added. */
json_t *manifest_start_merged(const json_t *shard, json_t *command);
void manifest_add_merged(json_t *manifest, const json_t *shard);
void manifest_add_data_files(json_t *manifest, const json_t *other);

size_t manifest_candidates(const json_t *manifest);

/* Records the candidates and rows that the run now has, and the seconds that it has just spent. */
void manifest_update(json_t *manifest, size_t candidates, size_t rows, double seconds);
