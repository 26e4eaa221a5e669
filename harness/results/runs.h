/* Loading RESULTS: the rows of each run's folder or results.csv, and what is known of that run. */
#pragma once

#include <jansson.h>

#include "results/group.h"

struct stored_run {
    const char *path;  /* as it was given */
    const char *label; /* the name of the run's folder, or of a file that is not a run's own */
    json_t *manifest;  /* its run.json, or NULL */
    size_t first_row, end_row; /* among the results as they were loaded */
    size_t absent_rows;        /* how many of the manifest's candidates have none */
    bool torn;                 /* its rows.jsonl ends within a line */
};

/* Adds the rows of a run's folder, a rows.jsonl or a results.csv, and an entry of `results->runs`.
 * With `results->wants_kernels` the rows get their kernels from the run's rows.jsonl, if it has
 * one.
 */
bool load_results(const char *path, struct results *results, struct error *error);

static inline struct group rows_of_run(const struct results *results, const struct stored_run *run)
{
    return (struct group){results->rows + run->first_row, run->end_row - run->first_row};
}

static inline bool run_is_incomplete(const struct stored_run *run)
{
    return run->absent_rows > 0 || run->torn;
}

/* When the run started, as 2026-01-31T12:00:00Z; or NULL. */
const char *run_started(const struct stored_run *run);

/* The version of "steptune", "commit", "driver", "cuda" or a library; or NULL. */
const char *run_version(const struct stored_run *run, const char *component);

/* The folder of a run's results.csv or rows.jsonl; any other path is returned as it is. */
const char *folder_of_input(struct pool *pool, const char *path);
